/* SPDX-License-Identifier: Apache-2.0 */
/* Reads and writes t_window_latency, t_latency and t_blame. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_FIGURE_ROWS_H
#define PERFREEL_ANALYZE_STORE_FIGURE_ROWS_H

#include "analyze/store/lists.h"
#include "analyze/store/processes.h"

/* How many processes a window names among a cgroup's culprits. */
#define WINDOW_PROCESSES 3
#define ROW_PERCENTILES 5

/* Of t_window_latency.row_id: the condition that takes a window's rows, and the parts of one. */
#define ROW_WINDOW_SHIFT 28
#define ROWS_OF(window) "row_id >= " window " << 28 AND row_id < " window " + 1 << 28"
#define ROW_PATH "(row_id >> 1 & (1 << 27) - 1)"
#define ROW_SUBTREE "(~row_id & 1)"

/* What a row holds. Starts zeroed. */
struct row_figures {
	struct figures figures;
	uint64_t blank; /* times that a thread ran and left no other figure */
	uint64_t state_ns[THREAD_STATES];
	struct pairs processes; /* nanoseconds by t_process.id, or in a total by t_name.id */
};

/* What is directly in a path, and what is in its descendants. */
struct tree_figures {
	struct row_figures own;
	struct row_figures below;
	bool has_own;
	bool has_below;
};

struct row_key {
	int64_t path_id;
	int64_t cgroup_id;
};

/* Starts zeroed but for the first two. */
struct figure_rows {
	struct sql *sql;
	struct processes *processes;
	bool more_follows; /* at once, as in a live replay */
	struct row_figures scratch;
	uint64_t percentiles_ns[ROW_PERCENTILES]; /* of the scratch figures */
	struct buf buckets;
	struct buf culprits;
	struct buf names;
};

void figure_rows_done(struct figure_rows *rows);

/* Leaves the blame by culprit and by process out, unless @with_culprits. */
void row_figures_merge(struct sql *sql, struct row_figures *figures,
		       const struct row_figures *other, bool with_culprits);
void row_figures_clear(struct row_figures *figures);
void row_figures_done(struct row_figures *figures);

/* The columns of t_window_latency that figure_rows_read() takes. Others may follow them. */
#define ROW_COLUMNS                                                                     \
	DB_HISTOGRAM                                                                    \
	", unmeasured, censored, max_censored_ns, run_ns, pinned_ns, blank, unseen_ns," \
	" running_ns, waiting_ns, sleeping_ns, blocked_ns, stopped_ns"
#define WINDOW_ROW_COLUMNS \
	ROW_COLUMNS        \
	", self_ns, idle_ns, unknown_ns, throttled_ns, culprits, processes, open, max_open_ns"
#define WINDOW_ROW_COLUMN_COUNT 25
void figure_rows_read(struct sql *sql, sqlite3_stmt *row, struct row_figures *figures);

/*
 * Writes a path's rows for a window. If that is @stored, they add to those that it has; but a
 * subtree's row has no buckets, so it keeps its percentiles.
 */
void figure_rows_put_window(struct figure_rows *rows, int64_t window_id, bool stored,
			    struct row_key key, const struct tree_figures *given);

/* Adds to a path's totals; or takes from them what has been deleted from its windows. */
void figure_rows_put_latency(struct figure_rows *rows, struct row_key key,
			     const struct tree_figures *given, enum list_sign sign);
/* The same for the blame in @own, which it leaves empty. */
void figure_rows_put_blame(struct figure_rows *rows, int64_t path_id, struct row_figures *own,
			   enum list_sign sign);

/* Brings the totals' open waits in step with the windows'. */
void figure_rows_sum_open(struct sql *sql);

#endif
