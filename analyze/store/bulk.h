/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Fills an empty WITHOUT ROWID table of integers from rows that come in the order of its key, by
 * writing its b-tree as https://www.sqlite.org/fileformat2.html lays it out. SQLite takes longer to
 * insert a row than replay takes to find it, and has no call that loads many.
 *
 * It is only for a database that db_create() has just made in a file: one that nobody else can
 * see, and that is discarded on failure. It commits the open transaction now and then, and begins
 * another. Failures go to the struct sql.
 */
#ifndef PERFREEL_ANALYZE_STORE_BULK_H
#define PERFREEL_ANALYZE_STORE_BULK_H

#include "analyze/store/sql.h"

#define BULK_MAX_COLUMNS 8
#define BULK_NULL INT64_MIN

struct bulk;

/* Borrows @sql and @table. Gives NULL on failure. */
struct bulk *bulk_new(struct sql *sql, const char *table, size_t columns);
void bulk_free(struct bulk *bulk); /* accepts NULL */

/* @row has the table's columns, those of the key first. It must sort after the row before. */
void bulk_add(struct bulk *bulk, const int64_t *row);

/* Puts the rows into the table, which must have been left alone until now. */
void bulk_finish(struct bulk *bulk);

#endif
