// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/query.h"

#include "analyze/query/words.h"
#include "format/base/limits.h"

static int step_all(sqlite3_stmt *stmt, query_row_fn *fn, void *context, struct error *err)
{
	int ret;

	while ((ret = db_step(stmt, err)) > 0) {
		ret = fn(context, stmt, err);
		if (ret)
			break;
	}
	return ret < 0 ? ret : 0;
}

int query_each(sqlite3 *db, const char *sql, const char *text, query_row_fn *fn, void *context,
	       struct error *err)
{
	sqlite3_stmt *stmt = NULL;
	int ret = db_query(db, &stmt, err, sql, text ? "s" : "", text);

	if (ret < 0)
		return ret;
	ret = step_all(stmt, fn, context, err);
	sqlite3_finalize(stmt);
	return ret;
}

int query_again(sqlite3_stmt *stmt, int64_t id, query_row_fn *fn, void *context, struct error *err)
{
	sqlite3_reset(stmt);
	sqlite3_bind_int64(stmt, 1, id);
	return step_all(stmt, fn, context, err);
}

int query_damaged(sqlite3_stmt *stmt, int column, struct error *err)
{
	return error_set(err, -EBADMSG,
			 "the database is damaged: %s holds an impossible value; "
			 "analyze the recording again",
			 sqlite3_column_name(stmt, column) ?: "a column");
}

int query_time(sqlite3_stmt *stmt, int column, int64_t *out, struct error *err)
{
	int type = sqlite3_column_type(stmt, column);

	*out = sqlite3_column_int64(stmt, column);
	if ((type != SQLITE_INTEGER && type != SQLITE_NULL) || *out <= -(int64_t)LIMIT_TIME_NS)
		return query_damaged(stmt, column, err);
	return 0;
}

int query_amounts(sqlite3_stmt *stmt, int first, int count, uint64_t *out, struct error *err)
{
	for (int i = 0; i < count; i++) {
		int64_t value;

		if (query_time(stmt, first + i, &value, err) < 0 || value < 0) {
			query_damaged(stmt, first + i, err);
			return -EBADMSG;
		}
		out[i] = (uint64_t)value;
	}
	return 0;
}

void query_say(struct buf *out, sqlite3_stmt *stmt, int column)
{
	const char *text =
		db_is_null(stmt, column) ? "" : (const char *)sqlite3_column_text(stmt, column);

	out->failed |= !text && sqlite3_errcode(sqlite3_db_handle(stmt)) == SQLITE_NOMEM;
	say_clean(out, text ?: "");
}
