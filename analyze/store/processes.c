// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/processes.h"

#include "analyze/store/lists.h"

#define MAX_CACHED (1 << 17)

void processes_done(struct processes *processes)
{
	intmap_done(&processes->name_ids);
	intmap_done(&processes->name_paths);
	intmap_done(&processes->ids);
	intmap_done(&processes->process_names);
}

void processes_clock(struct processes *processes, int64_t label_ns)
{
	if (processes->hour != label_ns / HOUR_NS)
		intmap_clear(&processes->ids);
	processes->hour = label_ns / HOUR_NS;
}

/* Gives where the value of @key is cached, which is 0 at first; or NULL. */
static uint64_t *cached(struct processes *processes, struct intmap *cache, uint64_t key)
{
	struct intmap_entry *entry;

	if (cache->count == MAX_CACHED)
		intmap_clear(cache);
	entry = intmap_obtain(cache, key);
	sql_check(processes->sql, entry ? 0 : -ENOMEM);
	return entry ? &entry->value : NULL;
}

int64_t processes_name_id(struct processes *processes, int64_t path_id, uint32_t name)
{
	uint64_t *id = cached(processes, &processes->name_ids, (uint64_t)path_id << 32 | name);
	const char *text;

	if (!id || *id)
		return id ? (int64_t)*id : 0;
	text = name == NAME_UNKNOWN ? "" : names_text(processes->names, name);
	*id = (uint64_t)sql_find_or_add(processes->sql,
					"SELECT id FROM t_name WHERE path_id = ? AND text = ?",
					"INSERT INTO t_name VALUES (NULL, ?, ?)",
					SQL_VALUES(SQL_INT(path_id), SQL_NAME(text)));
	return (int64_t)*id;
}

int64_t processes_id(struct processes *processes, int64_t name_id, const struct task_blame_row *row)
{
	uint64_t *id =
		cached(processes, &processes->ids,
		       (((uint64_t)name_id << 22 | row->pid) << 8 | row->prio) << 1 | row->pinned);

	if (id && !*id)
		*id = (uint64_t)sql_find_or_add(
			processes->sql,
			"SELECT id FROM t_process"
			" WHERE hour = ? AND name_id = ? AND pid = ? AND prio = ? AND pinned = ?",
			"INSERT INTO t_process VALUES (NULL, ?, ?, ?, ?, ?)",
			SQL_VALUES(SQL_INT(processes->hour), SQL_INT(name_id), SQL_INT(row->pid),
				   SQL_INT(row->prio), SQL_INT(row->pinned)));
	return id ? (int64_t)*id : 0;
}

static uint64_t look_up(struct processes *processes, struct intmap *cache, const char *text,
			uint64_t id)
{
	uint64_t *value = cached(processes, cache, id);

	if (value && !*value)
		*value = (uint64_t)sql_integer(sql_run(processes->sql, text, SQL_INT(id)));
	return value ? *value : 0;
}

int64_t processes_name_of(struct processes *processes, int64_t process_id)
{
	return (int64_t)look_up(processes, &processes->process_names,
				"SELECT name_id FROM t_process WHERE id = ?", (uint64_t)process_id);
}

static uint64_t path_of(struct processes *processes, uint64_t name_id)
{
	return look_up(processes, &processes->name_paths, "SELECT path_id FROM t_name WHERE id = ?",
		       name_id) &
	       INT64_MAX;
}

static void sum_by_path(struct processes *processes, struct intmap *sums, uint64_t path_id,
			uint64_t ns)
{
	struct intmap_entry *entry = intmap_obtain(sums, path_id);

	if (entry)
		entry->value += ns;
	else
		sql_check(processes->sql, -ENOMEM);
}

void processes_balance(struct processes *processes, struct pairs *names,
		       const struct pairs *culprits)
{
	struct intmap has = { 0 }, due = { 0 };
	size_t count;

	list_tidy(processes->sql, names);
	count = names->count;
	for (size_t i = 0; i < culprits->count; i++)
		sum_by_path(processes, &due, culprits->items[i].key, culprits->items[i].value);
	for (size_t i = 0; i < count; i++)
		sum_by_path(processes, &has, path_of(processes, names->items[i].key),
			    names->items[i].value);
	/* Both sums shrink as the names are passed, so the last of a path takes the rounding. */
	for (size_t i = 0; i < count && !processes->sql->status; i++) {
		struct pair *name = &names->items[i];
		uint64_t path_id = path_of(processes, name->key), ns = name->value;
		struct intmap_entry *left = intmap_find(&has, path_id), none = { 0 };
		struct intmap_entry *room = intmap_find(&due, path_id) ?: &none;

		if (left && left->value > room->value)
			name->value =
				min_u64(room->value, (uint64_t)((double)ns / (double)left->value *
								(double)room->value));
		if (left)
			left->value -= ns;
		room->value -= name->value;
	}
	for (size_t i = 0; i < culprits->count && !processes->sql->status; i++) {
		uint64_t path_id = culprits->items[i].key,
			 rest_ns = intmap_find(&due, path_id)->value;

		if (rest_ns)
			list_add(processes->sql, names,
				 (uint64_t)processes_name_id(processes, (int64_t)path_id,
							     NAME_UNKNOWN),
				 rest_ns);
	}
	intmap_done(&has);
	intmap_done(&due);
}
