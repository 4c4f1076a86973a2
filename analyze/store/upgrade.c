// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/upgrade.h"

#include <stdlib.h>

#include "analyze/model/event_scope.h"
#include "analyze/store/lists.h"
#include "analyze/store/samples.h"
#include "analyze/store/schema.h"
#include "format/base/text.h"

static const unsigned char script[] = {
#include "analyze/store/upgrade.sql.inc"
};

/* A row of sqlite_master. They are copied, since the schema cannot change while one is read. */
struct entry {
	char *type;
	char *name;
	char *text;
};

struct entries {
	struct entry *items;
	size_t count;
	size_t capacity;
};

static void entries_load(struct entries *entries, struct sql *sql)
{
	sql_for_each(row, sql, "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL") {
		struct entry *entry;

		if (array_reserve(&entries->items, &entries->capacity, entries->count + 1))
			return sql_check(sql, -ENOMEM);
		entry = &entries->items[entries->count++];
		*entry = (struct entry){ strdup(sql_text(row, 0)), strdup(sql_text(row, 1)),
					 strdup(sql_text(row, 2)) };
		sql_check(sql, entry->type && entry->name && entry->text ? 0 : -ENOMEM);
	}
}

static void entries_done(struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++) {
		free(entries->items[i].type);
		free(entries->items[i].name);
		free(entries->items[i].text);
	}
	free(entries->items);
}

static bool exists(struct sql *sql, const struct entry *entry)
{
	return sql_exists(sql_run(sql, "SELECT 1 FROM sqlite_master WHERE type = ? AND name = ?",
				  SQL_TEXT(entry->type), SQL_TEXT(entry->name)));
}

static bool schema_needs(const char *name)
{
	for (struct schema_object object = { 0 }; schema_next(SCHEMA_VERSION, &object);)
		if (!strncasecmp(name, object.name, (size_t)object.name_size) &&
		    !name[object.name_size])
			return true;
	return false;
}

/* Views follow the table, unless one of them is broken: then SQLite renames only in its old way. */
static void rename_table(struct sql *sql, const char *name, const char *spare)
{
	if (sql->status)
		return;
	sql_runf(sql, "ALTER TABLE \"%w\" RENAME TO \"%w\"", name, spare);
	if (!sql->status || sqlite3_errcode(sql->db) != SQLITE_ERROR)
		return;
	sql->status = 0;
	sql_script(sql, "PRAGMA legacy_alter_table = ON");
	sql_runf(sql, "ALTER TABLE \"%w\" RENAME TO \"%w\"", name, spare);
	sql_script(sql, "PRAGMA legacy_alter_table = OFF");
}

/* SQLite can rename only a table, so anything else is made again from its text. */
static void rename_users(struct sql *sql, const struct entry *entry)
{
	const char *name = entry->name, *after = strcasestr(entry->text, name);
	char spare[96];
	int nth = 0;

	do
		snprintf(spare, sizeof(spare), "%s_user%.0d", name, nth++);
	while (sql_exists(
		sql_run(sql, "SELECT 1 FROM sqlite_master WHERE name LIKE ?", SQL_TEXT(spare))));
	if (!strcmp(entry->type, "table")) {
		rename_table(sql, name, spare);
	} else if (after) {
		sql_runf(sql, "DROP %s \"%w\"", entry->type, name);
		sql_runf(sql, "%.*s%s%s", (int)(after - entry->text), entry->text, spare,
			 after + strlen(name));
	}
	if (!sql->status)
		message("your %s %s is renamed %s, since perfreel needs its name", entry->type,
			name, spare);
}

static void free_names(struct sql *sql, bool keep_users)
{
	struct entries entries = { 0 };

	entries_load(&entries, sql);
	for (size_t i = 0; i < entries.count && !sql->status; i++) {
		const struct entry *entry = &entries.items[i];

		if (schema_has(1, entry->text) || !schema_needs(entry->name) ||
		    !strcmp(entry->type, "trigger"))
			continue;
		if (keep_users)
			rename_users(sql, entry);
		else
			sql_runf(sql, "DROP %s IF EXISTS \"%w\"", entry->type, entry->name);
	}
	entries_done(&entries);
}

static bool is_replaced(const struct entry *entry)
{
	return schema_has(1, entry->text) && !schema_has(SCHEMA_VERSION, entry->text);
}

/* A table that changes becomes "NAME 1" for upgrade.sql. Users' views go on naming the new one. */
static void set_aside(struct sql *sql, const struct entries *entries)
{
	sql_script(sql, "PRAGMA legacy_alter_table = ON");
	for (size_t i = 0; i < entries->count && !sql->status; i++) {
		const struct entry *entry = &entries->items[i];

		if (is_replaced(entry) && !strcmp(entry->type, "table"))
			sql_runf(sql, "ALTER TABLE %s RENAME TO \"%s 1\"", entry->name,
				 entry->name);
		else if (is_replaced(entry) ||
			 (schema_has(1, entry->text) && !strcmp(entry->type, "index")))
			sql_runf(sql, "DROP %s %s", entry->type, entry->name);
	}
	sql_script(sql, "PRAGMA legacy_alter_table = OFF");
}

static void drop_set_aside(struct sql *sql, const struct entries *entries)
{
	sql_end_rows(sql);
	for (size_t i = 0; i < entries->count && !sql->status; i++)
		if (is_replaced(&entries->items[i]) && !strcmp(entries->items[i].type, "table"))
			sql_runf(sql, "DROP TABLE \"%s 1\"", entries->items[i].name);
}

/* The indexes and triggers that users had on what was replaced. */
static void restore_users(struct sql *sql, const struct entries *entries)
{
	for (size_t i = 0; i < entries->count && !sql->status; i++) {
		const struct entry *entry = &entries->items[i];
		char *text;

		if (schema_has(1, entry->text) || exists(sql, entry) || sql->status)
			continue;
		sql_runf(sql, "%s", entry->text);
		if (!sql->status || sqlite3_errcode(sql->db) != SQLITE_ERROR)
			continue;
		text = text_clean_dup(entry->text);
		sql->status = text ? 0 : error_nomem(sql->err);
		if (text)
			message("this is left out, as it names a private column that is gone: %s",
				text);
		free(text);
	}
}

/* The aggregate pack(KEY, VALUE). */
static void pack_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct pairs *list = sqlite3_aggregate_context(context, sizeof(*list));

	(void)argc;
	if (!list || pairs_add(list, (uint64_t)sqlite3_value_int64(argv[0]),
			       (uint64_t)sqlite3_value_int64(argv[1])) < 0)
		sqlite3_result_error_nomem(context);
}

static void pack_final(sqlite3_context *context)
{
	struct pairs empty = { 0 }, *list = sqlite3_aggregate_context(context, 0) ?: &empty;
	struct buf room = { 0 };
	struct value packed = list_pack(sqlite3_user_data(context), list, &room);

	if (packed.size)
		sqlite3_result_blob(context, packed.blob, (int)packed.size, SQLITE_TRANSIENT);
	buf_done(&room);
	pairs_done(list);
}

static void add_scopes(struct sql *sql)
{
	sql_for_each(row, sql, "SELECT id, name FROM t_event") {
		struct event_scope scope = event_scope_of(sql_text(row, 1));

		sql_run(sql, "UPDATE t_event SET generic = ?, pmu = ?, modes = ? WHERE id = ?",
			SQL_TEXT(scope.generic), SQL_NAME(scope.pmu), SQL_TEXT(scope.modes),
			SQL_INT(sqlite3_column_int64(row, 0)));
	}
}

void upgrade_run(struct sql *sql, bool keep_users)
{
	struct entries entries = { 0 };

	if (!sql->status &&
	    sqlite3_create_function(sql->db, "pack", 2, SQLITE_UTF8 | SQLITE_DIRECTONLY, sql, NULL,
				    pack_step, pack_final))
		sql_check(sql, sql_error(sql->db, sql->err));
	free_names(sql, keep_users);
	entries_load(&entries, sql);
	set_aside(sql, &entries);
	schema_create(sql);
	sql_script(sql, (const char *)script);
	add_scopes(sql);
	samples_copy(sql, "SELECT * FROM \"t_sample 1\"");
	sql_for_each(row, sql, "SELECT id FROM t_window")
		samples_index_window(sql, sqlite3_column_int64(row, 0));
	drop_set_aside(sql, &entries);
	if (keep_users)
		restore_users(sql, &entries);
	entries_done(&entries);
}
