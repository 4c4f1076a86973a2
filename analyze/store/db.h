/* SPDX-License-Identifier: Apache-2.0 */
/* Opens, creates and shares the database. tables.sql and views.sql describe what it holds. */
#ifndef PERFREEL_ANALYZE_STORE_DB_H
#define PERFREEL_ANALYZE_STORE_DB_H

#include "analyze/store/sql.h"

#define DB_PAGE_BYTES 8192

/* Returns 1 if the file @path starts like an SQLite database, 0 if not, or -errno. */
int db_is_database(const char *path, struct error *err);

/*
 * Opens somebody's database, defensively: its tables and views must be ours to the letter, so no
 * foreign SQL ever runs. Its values are still untrusted.
 *
 * A reader sees one state until it closes, and an older schema as the present one. A writer holds
 * no reader up; -ETXTBSY means that it would have to wait for one, and should use db_copy().
 *
 * Queries can use cgroup_match(PATTERN, PATH), which is true for any path if PATTERN is NULL.
 */
int db_open(const char *path, bool writable, sqlite3 **out, struct error *err);

/* Whether a reader was given an upgraded copy, which may be written; or db_create() no file. */
bool db_is_temporary(sqlite3 *db);

/*
 * Lays the schema into the empty file @fd, which it borrows and which needs no name, or into a
 * temporary database if @fd is negative. There is no journal: after a failure, discard the file.
 */
int db_create(int fd, sqlite3 **out, struct error *err);
/* The same in two steps, of which the second takes milliseconds. */
int db_create_blank(int fd, sqlite3 **out, struct error *err);
int db_add_schema(sqlite3 *db, struct error *err);

/*
 * Like db_create(), but with all that @path holds. *@out_lock keeps other writers from @path: close
 * it once the copy has taken that name, or has failed.
 */
int db_copy(const char *path, int fd, sqlite3 **out_lock, sqlite3 **out, struct error *err);

/* Call it before a new file takes the name @path: SQLite would apply the old one's log to it. */
void db_retire(const char *path);

/* Turns a writer that has committed into a reader. */
int db_settle(sqlite3 *db, struct error *err);

/* Accepts NULL. */
void db_close(sqlite3 *db);

/* Begins a transaction that writes. Gives true if it had to upgrade the schema, as part of it. */
bool db_begin(struct sql *sql);
/* Commits, or after a failure rolls back. Returns the status. */
int db_end(struct sql *sql);

#endif
