/* SPDX-License-Identifier: Apache-2.0 */
/* The database as its readers see it. analyze/store/schema.sql describes it. */
#ifndef PERFREEL_ANALYZE_STORE_DB_H
#define PERFREEL_ANALYZE_STORE_DB_H

#include <sqlite3.h>

#include "analyze/model/histogram.h"
#include "format/base/error.h"

#define DB_APPLICATION_ID 0x5265656c /* "Reel" */
#define DB_VERSION 1

/* Returns 1 if the file @path starts like an SQLite database, 0 if not, or -errno. */
int db_is_database(const char *path, struct error *err);

/*
 * Opens somebody's database, defensively: its tables and views must be ours to the letter, so no
 * foreign SQL ever runs. Its values are still untrusted. Close it with sqlite3_close().
 *
 * Queries can use cgroup_match(PATTERN, PATH), which is true for any path if PATTERN is NULL.
 */
int db_open(const char *path, bool writable, sqlite3 **out, struct error *err);

/*
 * Lays the schema into the empty file @fd, which it borrows and which needs no name, or into a
 * temporary database if @fd is negative. There is no journal: after a failure, discard the file.
 */
int db_create(int fd, sqlite3 **out, struct error *err);

/* Fills @err from the last failure of @db. Returns a -errno. */
int db_error(sqlite3 *db, struct error *err);
int db_exec(sqlite3 *db, const char *sql, struct error *err);

/*
 * Prepares @sql and binds a parameter for each letter of @types: 'i' an int64_t, 's' a string or
 * NULL, which must outlive the statement. Finish with sqlite3_finalize().
 */
int db_query(sqlite3 *db, sqlite3_stmt **out, struct error *err, const char *sql, const char *types,
	     ...);
/* Returns 1 for a row, 0 at the end, or -errno. */
int db_step(sqlite3_stmt *stmt, struct error *err);

/* A column as text, "" for NULL. */
const char *db_text(sqlite3_stmt *stmt, int column);

static inline bool db_is_null(sqlite3_stmt *stmt, int column)
{
	return sqlite3_column_type(stmt, column) == SQLITE_NULL;
}

/* Merges the columns DB_HISTOGRAM, from @column on, into @histogram. */
#define DB_HISTOGRAM "waits, total_ns, min_ns, max_ns, buckets"
int db_merge_histogram(sqlite3_stmt *stmt, int column, struct histogram *histogram,
		       struct error *err);

#endif
