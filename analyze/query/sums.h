/* SPDX-License-Identifier: Apache-2.0 */
/* The figures of any paths over any windows, added up exactly. */
#ifndef PERFREEL_ANALYZE_QUERY_SUMS_H
#define PERFREEL_ANALYZE_QUERY_SUMS_H

#include "analyze/query/rows.h"

/* The order in which outputs list them. */
extern const enum cause causes_shown[CAUSES];
extern const enum thread_state states_shown[THREAD_STATES];

/* Starts zeroed. */
struct sums {
	struct histogram waits;
	uint64_t unmeasured, censored, max_censored_ns, run_ns;
	uint64_t cause_ns[CAUSES];
	uint64_t state_ns[THREAD_STATES];
	struct intmap culprits; /* nanoseconds by the index of their row */
};

/* Adds the waits of @path in the summary's range. Failures go to summary->sql. */
void sums_add_path(struct sums *sums, struct summary *summary, const struct row_path *path);

/* The same for a @row of v_window_latency that has SUMS_COLUMNS from @column on. */
#define SUMS_WAIT_COLUMNS                                                        \
	DB_HISTOGRAM ", unmeasured, all_censored, longest_censored_ns, run_ns, " \
		     "running_ns, waiting_ns, sleeping_ns, blocked_ns, stopped_ns, unseen_ns"
#define SUMS_BLAME_COLUMNS "self_ns, throttled_ns, idle_ns, unknown_ns, culprits"
#define SUMS_COLUMNS SUMS_WAIT_COLUMNS ", " SUMS_BLAME_COLUMNS
void sums_add_window(struct sums *sums, struct summary *summary, const struct row_path *path,
		     sqlite3_stmt *row, int column);

/* Returns 0 or -ENOMEM. */
int sums_merge(struct sums *sums, const struct sums *more);
/* Whether the blame adds up to the waits, as it does in any sound database. */
bool sums_agree(const struct sums *sums);

void sums_clear(struct sums *sums);
void sums_done(struct sums *sums);

#endif
