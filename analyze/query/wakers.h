/* SPDX-License-Identifier: Apache-2.0 */
/* Who ended a row's sleeps, over all the data: this is not kept by window. */
#ifndef PERFREEL_ANALYZE_QUERY_WAKERS_H
#define PERFREEL_ANALYZE_QUERY_WAKERS_H

#include "analyze/query/rows.h"

/* Valid during the call. */
struct waker_sum {
	const char *label; /* "/db (postgres)", or "timers and interrupts" */
	uint64_t wakeups, slept_ns;
};

typedef void waker_fn(void *context, const struct waker_sum *waker);

/* Calls @fn for up to @limit, the longest sleeps first, if @row is one path. Returns the status. */
int wakers_walk(struct summary *summary, const struct row *row, size_t limit, waker_fn *fn,
		void *context);

#endif
