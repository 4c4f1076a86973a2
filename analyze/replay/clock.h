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
	/* A clock that runs only in time that counts and in which some CPU is traced. */
	uint64_t traced_ns;
	uint64_t traced_since_ns; /* by now_ns, or NEVER while it stands */
};

static inline void clock_set(struct replay_clock *clock, uint64_t now_ns)
{
	if (likely(clock->traced_since_ns != NEVER))
		clock->traced_ns += now_ns - clock->now_ns;
	clock->now_ns = now_ns;
}

static inline void clock_set_traced(struct replay_clock *clock, bool traced)
{
	clock->traced_since_ns = traced ? min_u64(clock->traced_since_ns, clock->now_ns) : NEVER;
}

static inline int64_t clock_label(const struct replay_clock *clock, uint64_t ns)
{
	return (int64_t)ns + clock->wall_offset_ns;
}

#endif
