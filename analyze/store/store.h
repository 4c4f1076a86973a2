/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Writes the results of replays into a database, one run after another, in one transaction. Calls
 * return 0, or -errno with the error filled; after a failure, only store_free() is of use.
 */
#ifndef PERFREEL_ANALYZE_STORE_STORE_H
#define PERFREEL_ANALYZE_STORE_STORE_H

#include "analyze/model/input_info.h"
#include "analyze/model/names.h"
#include "analyze/model/result.h"
#include "analyze/store/db.h"

struct store;

/* Borrows @db and @err, and begins the transaction. */
int store_new(sqlite3 *db, struct error *err, struct store **out);
/* Undoes what was not committed. Accepts NULL. */
void store_free(struct store *store);

/* The spans of the run @info that the database lacks, as an array to free(); none for a new run. */
int store_find_missing(struct store *store, const struct input_info *info, struct time_span **out,
		       size_t *out_count);

/* Borrows @names until the run ends. */
int store_begin_run(struct store *store, const struct input_info *info, const struct names *names,
		    uint64_t min_wait_ns);
int store_put(struct store *store, const struct result *result);
int store_end_run(struct store *store, const struct input_result *result);

int store_commit(struct store *store);

#endif
