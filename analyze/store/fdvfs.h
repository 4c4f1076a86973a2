/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Lets SQLite write a database through a descriptor. A new database is built in a file that has
 * no name until it is whole, and SQLite by itself can open only what has one.
 */
#ifndef PERFREEL_ANALYZE_STORE_FDVFS_H
#define PERFREEL_ANALYZE_STORE_FDVFS_H

#include <sqlite3.h>

/* Borrows @fd. Nobody else may use the file, and it gets no journal. Returns an SQLite code. */
int fdvfs_open(int fd, sqlite3 **out);

#endif
