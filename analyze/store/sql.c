// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/sql.h"

#include <stdlib.h>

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
	if (!entry->ptr) {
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

sqlite3_stmt *sql_next(struct sql *sql, sqlite3_stmt *stmt)
{
	int ret = stmt && !sql->status ? db_step(stmt, sql->err) : 0;

	sql_check(sql, ret);
	return ret > 0 ? stmt : NULL;
}

sqlite3_stmt *sql_step(struct sql *sql, const char *text, const struct value *values, size_t count)
{
	sqlite3_stmt *stmt = sql_prepare(sql, text);

	for (size_t i = 0; stmt && i < count && !sql->status; i++) {
		int code = bind(stmt, (int)i + 1, &values[i]);

		if (code != SQLITE_OK)
			sql_check(sql,
				  code == SQLITE_NOMEM ? -ENOMEM : db_error(sql->db, sql->err));
	}
	return sql_next(sql, stmt);
}

int64_t sql_integer(sqlite3_stmt *stmt)
{
	int64_t value = stmt ? sqlite3_column_int64(stmt, 0) : 0;

	sqlite3_reset(stmt);
	return value;
}

void sql_done(struct sql *sql)
{
	intmap_for_each(entry, &sql->statements)
		sqlite3_finalize(entry->ptr);
	intmap_done(&sql->statements);
}
