/* SPDX-License-Identifier: Apache-2.0 */
/* An event of a foreign trace as it was read, free of pointers so that it can go to a file. */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_ITEM_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_ITEM_H

#include "analyze/model/event.h"

/* A scheduler event, or an EVENT_GAP whose @event.state is its reason. */
struct sched_item {
	struct event event;
	union {
		struct {
			uint32_t seen_in; /* the running thread's cgroup: see placement.h */
			uint32_t tgid;	  /* of the thread that a switch takes off, or 0 */
			/* Without a format, what prev_state means shows only in the whole trace. */
			bool has_prev_state;
			uint16_t prev_state;
		};
		struct {
			uint64_t end_ns;
			uint64_t lost_events;
		};
	};
};

static inline void item_set_prev_state(struct sched_item *item, uint64_t bits)
{
	item->has_prev_state = true;
	/* Higher bits only qualify a sleep. */
	item->prev_state = (uint16_t)bits ?: bits != 0;
}

#endif
