/* SPDX-License-Identifier: Apache-2.0 */
/* The processes that held the CPU while a cgroup waited. */
#ifndef PERFREEL_ANALYZE_QUERY_HOLDERS_H
#define PERFREEL_ANALYZE_QUERY_HOLDERS_H

#include "analyze/query/timeline.h"

/* Valid during the call. */
struct cpu_holder {
	const struct row_path *path;
	const char *comm;
	uint64_t pid; /* 0 if not known */
	bool realtime, pinned;
	uint64_t wait_ns;
	uint64_t most_ns; /* more, if in some window it may be among the smallest, which have no
			     name */
};

typedef void holder_fn(void *context, const struct cpu_holder *holder);

/* Calls @fn for up to @limit, the worst first, over the windows that start in @span. */
void holders_walk(struct summary *summary, const struct row_path *victim, struct time_span span,
		  size_t limit, holder_fn *fn, void *context);

#endif
