/* SPDX-License-Identifier: Apache-2.0 */
/* Reading rows whose values nobody has vouched for. */
#ifndef PERFREEL_ANALYZE_QUERY_QUERY_H
#define PERFREEL_ANALYZE_QUERY_QUERY_H

#include "analyze/store/db.h"

/* Returns 0 to go on, 1 to stop, or -errno. */
typedef int query_row_fn(void *context, sqlite3_stmt *stmt, struct error *err);

/* Calls @fn for each row of @sql, with @text as its parameter unless that is NULL. */
int query_each(sqlite3 *db, const char *sql, const char *text, query_row_fn *fn, void *context,
	       struct error *err);
/* The same for a statement that is used again and again, with @id as its parameter. */
int query_again(sqlite3_stmt *stmt, int64_t id, query_row_fn *fn, void *context, struct error *err);

/* Fills @err to say that @column holds what no replay writes. Returns -EBADMSG. */
int query_damaged(sqlite3_stmt *stmt, int column, struct error *err);

/* Reads @count columns of ids, counts or durations. NULL is 0. */
int query_amounts(sqlite3_stmt *stmt, int first, int count, uint64_t *out, struct error *err);
/* Reads a point in time, which a clock offset may have made negative. */
int query_time(sqlite3_stmt *stmt, int column, int64_t *out, struct error *err);

/* Appends a column, cleaned, to the string in @out. */
void query_say(struct buf *out, sqlite3_stmt *stmt, int column);

/*
 * The large tables are keyed by window first. For a few cgroups it is quicker to seek each in each
 * window, and for many to read on. Put before a column, this makes SQLite do the quicker.
 */
static inline const char *query_plan(size_t wanted)
{
	return wanted > 64 ? "+" : "";
}

#endif
