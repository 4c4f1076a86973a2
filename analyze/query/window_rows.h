/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Walks the database one cgroup and window at a time: by host, then time, then path. Where a path
 * was removed and made again within a window, its lives share the row.
 */
#ifndef PERFREEL_ANALYZE_QUERY_WINDOW_ROWS_H
#define PERFREEL_ANALYZE_QUERY_WINDOW_ROWS_H

#include "analyze/query/selection.h"

enum window_choice {
	WINDOWS_SUBTREE, /* latency includes descendants; none for the time between windows */
	WINDOWS_LAST,	 /* of those, one for each live cgroup */
	WINDOWS_DIRECT,	 /* latency of the threads directly in the cgroup, in all kinds of window */
};

struct window_event {
	char *name;
	char *unit;
	bool gauge;
};

/* As in the view counter_samples. */
struct window_counter {
	struct window_event event;
	const char *status;
	const char *origin;
	bool has_value;
	bool self_only;
	bool exact; /* @count is the exact value; @real is always set */
	uint64_t count;
	double real;
	uint64_t duration_ns;
	uint64_t enabled_ns; /* these two are 0 unless the input gave both */
	uint64_t running_ns;
};

/* As in the view window_latency, with 0 for NULL. */
struct window_latency {
	uint64_t waits, total_ns, mean_ns, min_ns, max_ns;
	uint64_t p50_ns, p90_ns, p95_ns, p99_ns, p999_ns;
	uint64_t unmeasured, censored, max_censored_ns, run_ns;
	uint64_t open; /* of the censored, those that an --append may yet complete */
};

/* As in the view cpu_stats, with 0 for NULL. */
struct window_cpu_stat {
	uint64_t quota_ns, period_ns, periods, throttled_periods, throttled_ns, burst_ns;
};

struct window_blame {
	char *cause;
	char *culprit;
	uint64_t wait_ns;
	bool estimated;
};

/* All text is clean. */
struct window_row {
	char *host;
	char *run;
	char *cgroup;
	char *kind;	   /* of window */
	int64_t window_id; /* 0 before a cgroup's first window, when @start_ns is its birth */
	int64_t path_id;
	uint64_t key_ns; /* the window's start on the run's own clock, however it was read */
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t traced_ns;
	uint64_t gap_ns;
	bool has_key;
	bool merged; /* by compact */
	bool complete;
	bool dated;
	bool unknown_duration;
	bool has_wakeups;
	bool traced; /* so a cgroup with no latency figures had no waits */
	bool has_cpu_stat;
	struct window_latency latency;
	struct window_cpu_stat cpu_stat;
	struct window_counter *counters; /* by name */
	size_t counter_count;

	/* Only with WINDOWS_DIRECT. */
	struct histogram histogram;
	struct window_blame *blame;
	size_t blame_count;
};

/* Starts zeroed but for the first two. Only one walk of a selection may be under way. */
struct window_rows {
	struct selection *selection;
	enum window_choice choice;
	sqlite3_stmt *stmt;
	struct window_row row;
	size_t counter_capacity, blame_capacity;
};

/* The next row, valid until the next call. NULL at the end, or once the selection has failed. */
const struct window_row *window_rows_next(struct window_rows *rows);
void window_rows_done(struct window_rows *rows);

/* Calls @fn for each event of the database, in the order of a row's counters. */
void window_events_each(struct selection *selection,
			void (*fn)(const struct window_event *event, void *context), void *context);

bool window_event_equals(const struct window_event *a, const struct window_event *b);

/* Whether the value is an estimate, scaled up from the time that the counter had a slot. */
static inline bool window_counter_is_scaled(const struct window_counter *counter)
{
	return counter->has_value && counter->running_ns < counter->enabled_ns;
}

#endif
