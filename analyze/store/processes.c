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
	intmap_done(&processes->places);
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

/* A culprit's path, as far as its names have been passed. */
struct path_share {
	uint64_t named_ns, due_ns;
};

/* Gives each of @names the index of its path among @culprits, or else their count. */
static void match_paths(struct processes *processes, const struct pairs *names,
			const struct pairs *culprits, uint32_t *indices)
{
	struct intmap *places = &processes->places;

	intmap_clear(places);
	for (size_t i = 0; i < culprits->count; i++) {
		struct intmap_entry *entry = intmap_obtain(places, culprits->items[i].key);

		if (!entry)
			return sql_check(processes->sql, -ENOMEM);
		entry->value = i;
	}
	for (size_t i = 0; i < names->count; i++) {
		const struct intmap_entry *entry =
			intmap_find(places, path_of(processes, names->items[i].key));

		indices[i] = (uint32_t)(entry ? entry->value : culprits->count);
	}
}

/* Both sums shrink as the names are passed, so the last of a path takes the rounding. */
static void scale_names(struct pairs *names, const uint32_t *indices, struct path_share *shares)
{
	for (size_t i = 0; i < names->count; i++)
		shares[indices[i]].named_ns += names->items[i].value;
	for (size_t i = 0; i < names->count; i++) {
		struct path_share *left = &shares[indices[i]];
		struct pair *name = &names->items[i];
		uint64_t ns = name->value;

		if (left->named_ns > left->due_ns)
			name->value = min_u64(left->due_ns,
					      (uint64_t)((double)ns / (double)left->named_ns *
							 (double)left->due_ns));
		left->named_ns -= ns;
		left->due_ns -= name->value;
	}
}

void processes_balance(struct processes *processes, struct pairs *names,
		       const struct pairs *culprits)
{
	struct path_share *shares = calloc(culprits->count + 1, sizeof(*shares));
	uint32_t *indices = calloc(names->count + 1, sizeof(*indices));
	struct sql *sql = processes->sql;

	list_tidy(sql, names);
	if (shares && indices) {
		for (size_t i = 0; i < culprits->count; i++)
			shares[i].due_ns = culprits->items[i].value;
		match_paths(processes, names, culprits, indices);
		scale_names(names, indices, shares);
	} else {
		sql_check(sql, -ENOMEM);
	}
	for (size_t i = 0; shares && i < culprits->count && !sql->status; i++) {
		int64_t path_id = (int64_t)culprits->items[i].key;

		if (shares[i].due_ns)
			list_add(sql, names,
				 (uint64_t)processes_name_id(processes, path_id, NAME_UNKNOWN),
				 shares[i].due_ns);
	}
	free(shares);
	free(indices);
}
