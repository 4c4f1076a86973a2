/* SPDX-License-Identifier: Apache-2.0 */
/* The longest waits of the selected rows, and what held the CPU meanwhile. */
#ifndef PERFREEL_ANALYZE_QUERY_WORST_H
#define PERFREEL_ANALYZE_QUERY_WORST_H

#include "analyze/query/rows.h"

/* Valid during the call. */
struct long_wait {
	const struct row_path *path;
	struct row *row;
	int64_t start_ns;
	bool epoch;
	uint64_t wait_ns;
	uint64_t cpu, tid;
	const char *thread;    /* "nginx[123]" */
	const char *kind;      /* as in the waits view */
	const char *meanwhile; /* "90% /batch (gzip), 10% idle" */
};

typedef void worst_fn(void *context, const struct long_wait *wait);

/* Calls @fn, the longest first, for up to @limit waits, of which one row has up to @per_row. */
int worst_walk(struct summary *summary, size_t limit, size_t per_row, worst_fn *fn, void *context);

#endif
