/* SPDX-License-Identifier: Apache-2.0 */
/* Moves the clock on, and keeps the gaps and the spans of time that count. */
#ifndef PERFREEL_ANALYZE_REPLAY_TIMELINE_H
#define PERFREEL_ANALYZE_REPLAY_TIMELINE_H

#include "analyze/replay/options.h"
#include "analyze/replay/windows.h"

/* Starts zeroed but for the first two. */
struct timeline {
	struct core *core;
	struct replay_options options;
	struct windows windows;
	bool started;
	bool epoch;
	bool is_dark;	   /* now is in a gap on all CPUs */
	bool tracing_ends; /* it did at the present */
	uint64_t from_ns, to_ns;
	uint64_t counting_edge_ns; /* when counting next starts or stops */
	uint64_t covered_since_ns;
	uint64_t absent_until_ns;  /* the trace is in data that a later replay may have */
	uint64_t cut_ns;	   /* when a gap last cut the waits under way */
	struct event_gap last_gap; /* the one that ends last */
};

/* Moves the present to @event, and does what is due on the way. */
void timeline_advance(struct timeline *timeline, const struct event *event);
/* Does what the event just taken has made due. */
void timeline_catch_up(struct timeline *timeline);
/* Until when scheduler events need nothing but the clock to be set. May be 0. */
uint64_t timeline_quiet_until_ns(const struct timeline *timeline);

void timeline_take_gap(struct timeline *timeline, const struct event_gap *given);
void timeline_take_tracing(struct timeline *timeline, bool on);
/* The trace up to @end_ns is in data that was not given. */
void timeline_lack_trace(struct timeline *timeline, uint64_t end_ns);
void timeline_finish(struct timeline *timeline);

static inline bool timeline_lacks_trace(const struct timeline *timeline)
{
	return timeline->core->clock.now_ns < timeline->absent_until_ns;
}

#endif
