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

/*
 * Borrows @db and @err, and begins the transaction, in which it upgrades an older schema. @is_new
 * promises that db_create() has just made the database in a file, which allows faster writes.
 */
int store_new(sqlite3 *db, bool is_new, struct error *err, struct store **out);
/* Undoes what was not committed. Accepts NULL. */
void store_free(struct store *store);

/* What the database has of a run. */
struct stored_run {
	struct time_span *missing; /* the spans that it lacks, to free(); NULL if it has nothing */
	size_t missing_count;
	uint64_t interval_ns; /* of the windows that were cut for it, or 0 */
	bool knows_interval;
};

int store_find_run(struct store *store, const struct input_info *info, struct stored_run *out);

/* How a run is replayed. */
struct store_plan {
	uint64_t interval_ns;
	uint64_t min_wait_ns;
	uint64_t from_ns; /* the input is not asked for what comes before */
	bool has_range;	  /* --from or --to */
};

/* Borrows @names until the run ends. */
int store_begin_run(struct store *store, const struct input_info *info, const struct names *names,
		    const struct store_plan *plan);
/* After a RESULT_SYNC or a RESULT_END, all that was put is written. */
int store_put(struct store *store, const struct result *result);
int store_end_run(struct store *store, const struct input_result *result);

/*
 * The earliest start of a window that this transaction has written: INT64_MAX for none, and
 * INT64_MIN after an upgrade.
 */
int64_t store_changed_from_ns(const struct store *store);

int store_commit(struct store *store);
/* After a commit, begins another transaction. Fails with -EAGAIN if others have written since. */
int store_go_on(struct store *store);

#endif
