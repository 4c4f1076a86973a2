/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Lets a writer and its readers go on side by side, through a write-ahead log that exists only
 * while it is needed.
 *
 * A file whose header says WAL cannot be read from a folder that the reader may not write. But
 * SQLite also takes to a log that it finds beside a file, whatever the header says, and the last
 * connection to close merges the log and deletes it. So a writer makes the log itself, and at rest
 * the database is one plain file.
 */
#ifndef PERFREEL_ANALYZE_STORE_WAL_H
#define PERFREEL_ANALYZE_STORE_WAL_H

#include "analyze/store/sql.h"

/*
 * Has @db write through the log from now on. Returns 0 or -errno. That is -ETXTBSY if a reader
 * that began before there was a log is still reading, and so needs the file to stay as it is.
 * After a failure, close @db.
 */
int wal_start(sqlite3 *db, struct error *err);

/* Merges as much of the log as readers allow, without making any of them wait. */
void wal_merge(sqlite3 *db);

/* Gives the file's free pages back, by rewriting it. No transaction may be open. */
int wal_vacuum(sqlite3 *db, struct error *err);

/* Whether the file of @db asks for a log in its header, and has none. */
bool wal_is_missing(sqlite3 *db);

/* Fails unless the file that @sql has locked has no log, and still has its name. */
void wal_check_absent(struct sql *sql);

/* These look for, and delete, the log or journal of @path. */
bool wal_has_leftovers(const char *path);
void wal_remove(const char *path);

#endif
