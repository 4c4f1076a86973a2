/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Walks the database one cgroup and window at a time: by host, then time, then path. Where a path
 * was removed and made again within a window, its lives share the row.
 */
#ifndef PERFREEL_ANALYZE_OUTPUT_EXPORT_ROWS_H
#define PERFREEL_ANALYZE_OUTPUT_EXPORT_ROWS_H

#include "analyze/model/event.h"
#include "analyze/output/export/export.h"

enum rows_choice {
	ROWS_SUBTREE, /* latency includes descendants; none for the time between windows */
	ROWS_LAST,    /* of those, one for each live cgroup */
	ROWS_DIRECT,  /* latency of the threads directly in the cgroup, in all kinds of window */
};

struct row_counter {
	char *name;
	char *unit;
	enum sample_status status; /* there is a value up to SAMPLE_PARTIAL */
	enum counts_origin origin;
	bool gauge;
	bool self_only;
	bool whole; /* @count is the exact value; @real is always set */
	uint64_t count;
	double real;
	uint64_t duration_ns;
	uint64_t enabled_ns; /* these two are 0 unless the input gave both */
	uint64_t running_ns;
};

/* All text is clean. */
struct row {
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
	bool complete;
	bool dated;
	bool unknown_duration;
	bool has_wakeups;
	bool traced;		      /* so a cgroup with no latency figures had no waits */
	struct row_counter *counters; /* by name */
	size_t counter_count;
};

/* Calls @visit for each row that the glob selects, until it gives other than 0. Returns that. */
int rows_walk(struct exporter *ex, enum rows_choice choice,
	      int (*visit)(const struct row *row, void *context), void *context);

/* Resets @stmt, and binds ?1 to the row's window and ?2 to its path. */
void row_bind(const struct row *row, sqlite3_stmt *stmt);

const char *row_status_name(const struct row_counter *counter);
const char *row_origin_name(const struct row_counter *counter);

static inline bool row_has_value(const struct row_counter *counter)
{
	return counter->status <= SAMPLE_PARTIAL;
}

/* Whether the value is an estimate, scaled up from the time that the counter had a slot. */
static inline bool row_is_scaled(const struct row_counter *counter)
{
	return row_has_value(counter) && counter->running_ns < counter->enabled_ns;
}

#endif
