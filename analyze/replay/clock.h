/* SPDX-License-Identifier: Apache-2.0 */
/* The present of a replay, and what is true of it. */
#ifndef PERFREEL_ANALYZE_REPLAY_CLOCK_H
#define PERFREEL_ANALYZE_REPLAY_CLOCK_H

#include "format/base/util.h"

#define NEVER UINT64_MAX

struct replay_clock {
	uint64_t now_ns;
	bool counting; /* now is in a span that is wanted */
	bool tracing;
	bool blind;		/* now is in a gap */
	bool tracing_is_stated; /* by EVENT_TRACING */
	int64_t wall_offset_ns;
	uint64_t started_ns;
	uint64_t counting_since_ns;
	uint64_t blind_until_ns; /* the end of the latest gap */
	uint64_t dark_until_ns;	 /* and of the latest on all CPUs */
	/* See clock_traced_ns(). */
	uint64_t traced_since_ns, traced_until_ns, untraced_ns;
};

/* A clock that runs only in time that counts and in which some CPU is traced. */
static inline uint64_t clock_traced_ns(const struct replay_clock *clock)
{
	return min_u64(clock->now_ns, clock->traced_until_ns) - clock->untraced_ns;
}

static inline void clock_set_traced(struct replay_clock *clock, bool traced)
{
	if (traced == (clock->traced_until_ns == NEVER))
		return;
	clock->untraced_ns = clock->now_ns - clock_traced_ns(clock);
	clock->traced_since_ns = traced ? clock->now_ns : NEVER;
	clock->traced_until_ns = traced ? NEVER : clock->now_ns;
}

static inline int64_t clock_label(const struct replay_clock *clock, uint64_t ns)
{
	return (int64_t)ns + clock->wall_offset_ns;
}

#endif
