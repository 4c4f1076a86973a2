/* SPDX-License-Identifier: Apache-2.0 */
/* What each CPU of a host ran around the longest time that one of a cgroup's threads did not. */
#ifndef PERFREEL_ANALYZE_QUERY_LANES_H
#define PERFREEL_ANALYZE_QUERY_LANES_H

#include "analyze/query/timeline.h"

struct lane_thread {
	char *name; /* "nginx[123]" */
	const struct row_path *path;
};

struct lane_run {
	struct time_span span; /* cut to that of the lanes */
	uint64_t cpu;
	size_t thread;
};

/* Starts zeroed. */
struct lanes {
	struct time_span focus; /* of no length if there is none */
	char *thread;
	char *state; /* "waiting", "blocked" or "stopped" */
	int64_t cpu; /* that the thread then got, or -1 */

	struct time_span span;
	struct lane_run *runs; /* the longest */
	size_t run_count, run_capacity;
	struct lane_thread *threads;
	size_t thread_count, thread_capacity;
	uint64_t left_out_ns; /* the longest run that found no room */
	uint64_t horizon_ns; /* unless 0, runs that began so long before the span were not sought */
	uint64_t min_wait_ns; /* analyze left out the runs after shorter waits */
};

/*
 * Takes the longest stretch in @state of a thread in @path that overlaps @within, and up to @limit
 * runs around it. Failures go to summary->sql.
 */
void lanes_load(struct lanes *lanes, struct summary *summary, const struct row_path *path,
		const char *state, struct time_span within, size_t limit);
void lanes_done(struct lanes *lanes);

#endif
