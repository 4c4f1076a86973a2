/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Maps perf's own clock onto CLOCK_MONOTONIC, for kernels that cannot stamp with that. Events are
 * mapped as they are read, before the next measurement is known, so a measurement never moves the
 * line: it bends it, to close the error over the time to come.
 */
#ifndef PERFREEL_RECORD_TRACE_CLOCK_H
#define PERFREEL_RECORD_TRACE_CLOCK_H

#include "record/sys/kernel.h"

/* The two clocks at one moment. */
struct clock_pair {
	uint64_t trace_ns;
	uint64_t mono_ns;
};

struct clock_line {
	struct clock_pair knot;
	double skew; /* the slope, less 1 */
};

/* An error beyond this is a jump of one of the clocks. */
#define TRACE_CLOCK_MAX_ERROR_NS (40 * NS_PER_MS)

struct trace_clock {
	bool set;
	struct clock_pair first; /* measured, for the long-run rate */
	struct clock_line previous;
	struct clock_line current;
};

/* Returns 0 or -errno. */
int trace_clock_measure(struct kernel *kernel, struct clock_pair *out);

void trace_clock_reset(struct trace_clock *clock, struct clock_pair measured);
/* Starts a new line. Returns false if one clock has jumped, so that the map had to as well. */
bool trace_clock_steer(struct trace_clock *clock, struct clock_pair measured);

static inline uint64_t trace_clock_map(const struct trace_clock *clock, uint64_t trace_ns)
{
	const struct clock_line *line =
		trace_ns >= clock->current.knot.trace_ns ? &clock->current : &clock->previous;
	int64_t delta_ns = (int64_t)(trace_ns - line->knot.trace_ns);

	return line->knot.mono_ns + (uint64_t)delta_ns +
	       (uint64_t)(int64_t)((double)delta_ns * line->skew);
}

#endif
