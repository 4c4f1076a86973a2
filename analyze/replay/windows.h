/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Opens and closes windows. Counters belong to the input's own, the recorded window. So does
 * latency, unless that one is closed or an interval was asked for: then it goes to a slice.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_WINDOWS_H
#define PERFREEL_ANALYZE_REPLAY_WINDOWS_H

#include "analyze/replay/core.h"
#include "analyze/replay/options.h"

struct windows {
	struct core *core;
	struct window recorded;
	struct window slice;
	uint64_t interval_ns; /* of the slices, or 0 */
	uint64_t origin_ns;   /* where those start */
	uint64_t from_ns;     /* no window starts before it */
	bool live;
	uint32_t to_sync; /* the window that has just closed, if it calls for a sync */
	uint64_t slices;
	uint64_t clocked_ns; /* traced and gap time is accounted up to here */
	uint64_t clocked_events, clocked_switches;
};

/* Opens the first slice. */
void windows_start(struct windows *windows, struct core *core, const struct replay_options *options,
		   uint64_t from_ns);
/* Adds the time since the last call to the open windows, as traced or as a gap. */
void windows_clock(struct windows *windows);
void windows_open(struct windows *windows, uint64_t start_ns);
void windows_close(struct windows *windows, const struct record_window *closed);

/* When the next window ends, and what happens then. @next_ns is the time of the next event. */
uint64_t windows_edge_ns(const struct windows *windows);
void windows_cross(struct windows *windows, uint64_t next_ns);

/* If @warm, the time just before was replayed, and counted elsewhere. */
void windows_start_counting(struct windows *windows, bool warm);
void windows_stop_counting(struct windows *windows);

#endif
