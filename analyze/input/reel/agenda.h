/* SPDX-License-Identifier: Apache-2.0 */
/* What a stream must do at a later time: what the headers imply, and gaps as they come to light. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_AGENDA_H
#define PERFREEL_ANALYZE_INPUT_REEL_AGENDA_H

#include "analyze/input/reel/merge.h"
#include "analyze/input/reel/run.h"

/* In the order that they take at one time. The state lane's records come before a window's. */
enum agenda_type {
	AGENDA_CLOCK,
	AGENDA_TRACING_ON,
	AGENDA_TRACE_CUT,
	AGENDA_GAP,
	AGENDA_TRACING_OFF,
	AGENDA_WINDOW_CLOSE,
	AGENDA_WINDOW_OPEN,
};

struct agenda_item {
	uint64_t time_ns;
	enum agenda_type type;
	union {
		int64_t wall_offset_ns;
		struct event_gap gap;
		struct record_window window;
	};
};

/* By type, then by time. The order is total, so that it does not depend on the C library. */
void agenda_sort(struct agenda_item *items, size_t count);
/* Copies @items into @agenda, which merges struct agenda_item. Returns 0 or -errno. */
int agenda_add(struct merge *agenda, const struct agenda_item *items, size_t count,
	       struct error *err);

struct agenda_item agenda_gap(uint64_t start_ns, uint64_t end_ns, enum gap_reason reason);
/* The gap that the damaged payload of chunk @index leaves. */
struct agenda_item agenda_damage(const struct reel_lane *lane, size_t index);

#endif
