// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/sql.h"

#include <stdlib.h>

#include "analyze/store/pair_text.h"
#include "format/base/limits.h"
#include "format/base/text.h"

void sql_check(struct sql *sql, int ret)
{
	if (ret < 0 && !sql->status)
		sql->status = ret == -ENOMEM ? error_nomem(sql->err) : ret;
}

sqlite3_stmt *sql_prepare(struct sql *sql, const char *text)
{
	struct intmap_entry *entry;
	sqlite3_stmt *stmt = NULL;

	if (sql->status)
		return NULL;
	entry = intmap_obtain(&sql->statements, (uintptr_t)text);
	if (!entry) {
		sql_check(sql, -ENOMEM);
		return NULL;
	}
	if (!entry->ptr || strcmp(sqlite3_sql(entry->ptr), text)) {
		sqlite3_finalize(entry->ptr);
		sql_check(sql, db_query(sql->db, &stmt, sql->err, text, ""));
		entry->ptr = stmt;
	}
	sqlite3_reset(entry->ptr);
	return entry->ptr;
}

static int bind(sqlite3_stmt *stmt, int index, const struct value *value)
{
	char *clean;

	switch (value->type) {
	case VALUE_INT:
		return sqlite3_bind_int64(stmt, index, value->integer);
	case VALUE_REAL:
		return sqlite3_bind_double(stmt, index, value->real);
	case VALUE_TEXT:
		return sqlite3_bind_text(stmt, index, value->text, -1, SQLITE_STATIC);
	case VALUE_UNTRUSTED:
		clean = text_clean_dup(value->text);
		return clean ? sqlite3_bind_text(stmt, index, clean, -1, free) : SQLITE_NOMEM;
	default:
		return sqlite3_bind_null(stmt, index);
	}
}

sqlite3_stmt *sql_next(struct sql *sql, sqlite3_stmt *row)
{
	int ret = row && !sql->status ? db_step(row, sql->err) : 0;

	sql_check(sql, ret);
	return ret > 0 ? row : NULL;
}

sqlite3_stmt *sql_step(struct sql *sql, const char *text, const struct value *values, size_t count)
{
	sqlite3_stmt *stmt = sql_prepare(sql, text);

	count = min_u64(count, (size_t)sqlite3_bind_parameter_count(stmt));
	for (size_t i = 0; i < count && !sql->status; i++) {
		int code = bind(stmt, (int)i + 1, &values[i]);

		if (code != SQLITE_OK)
			sql_check(sql,
				  code == SQLITE_NOMEM ? -ENOMEM : db_error(sql->db, sql->err));
	}
	return sql_next(sql, stmt);
}

bool sql_exists(sqlite3_stmt *row)
{
	sqlite3_reset(row);
	return row;
}

int64_t sql_integer(sqlite3_stmt *row)
{
	int64_t value = row ? sqlite3_column_int64(row, 0) : 0;

	sqlite3_reset(row);
	return value;
}

void sql_damaged(struct sql *sql, sqlite3_stmt *row, int column)
{
	if (!sql->status)
		sql->status = error_set(sql->err, -EBADMSG,
					"the database is damaged: %s holds an impossible value; "
					"analyze the recording again",
					sqlite3_column_name(row, column) ?: "a column");
}

static int64_t read_integer(struct sql *sql, sqlite3_stmt *row, int column, int64_t least)
{
	int type = sqlite3_column_type(row, column);
	int64_t value = sqlite3_column_int64(row, column);

	if ((type == SQLITE_INTEGER || type == SQLITE_NULL) && value >= least)
		return value;
	sql_damaged(sql, row, column);
	return 0;
}

uint64_t sql_amount(struct sql *sql, sqlite3_stmt *row, int column)
{
	return (uint64_t)read_integer(sql, row, column, 0);
}

int64_t sql_time(struct sql *sql, sqlite3_stmt *row, int column)
{
	return read_integer(sql, row, column, 1 - (int64_t)LIMIT_TIME_NS);
}

const char *sql_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column) ?: "";
}

const char *sql_clean(struct sql *sql, sqlite3_stmt *row, int column, char **text)
{
	const char *raw =
		sql_is_null(row, column) ? "" : (const char *)sqlite3_column_text(row, column);

	if (raw && *text && !strcmp(raw, *text))
		return *text;
	free(*text);
	*text = raw ? text_clean_dup(raw) : NULL;
	sql_check(sql, *text ? 0 : -ENOMEM);
	return *text ?: "";
}

void sql_histogram(struct sql *sql, sqlite3_stmt *row, int column, struct histogram *histogram)
{
	if (!sql->status)
		sql_check(sql, db_merge_histogram(row, column, histogram, sql->err));
}

bool sql_next_culprit(struct sql *sql, sqlite3_stmt *row, int column, size_t *at,
		      uint64_t *out_path_id, uint64_t *out_ns)
{
	const char *start = sql_text(row, column), *text = start + *at;
	int ret = sql_is_null(row, column) ? 0 : pair_text_next(&text, out_path_id, out_ns);

	if (ret < 0)
		sql_damaged(sql, row, column);
	*at = (size_t)(text - start);
	return ret > 0 && !sql->status;
}

int sql_done(struct sql *sql)
{
	intmap_for_each(entry, &sql->statements)
		sqlite3_finalize(entry->ptr);
	intmap_done(&sql->statements);
	return sql->status;
}
