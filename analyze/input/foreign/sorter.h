/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A stable sort by time in a few megabytes, however long or disordered a trace is: sorted runs go
 * to a temporary file and are merged. Old perf writes whole per-CPU buffers one after another, so
 * no window of fixed size would do.
 */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_SORTER_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_SORTER_H

#include "format/base/error.h"

#define SORTER_RUN_ITEMS (1 << 17)

/* A scheduler event with the members of struct event, or an EVENT_GAP, free of pointers. */
struct sched_item {
	uint64_t time_ns;
	uint8_t type;
	uint8_t state;
	uint16_t cpu;
	uint32_t tid;
	union {
		struct {
			uint32_t name;
			uint32_t other; /* next_tid, other_tid or target_cpu */
			uint32_t next_name;
			uint32_t seen_in; /* the running thread's cgroup: see placement.h */
		};
		struct {
			uint64_t end_ns;
			uint64_t lost_events;
		};
	};
};

struct sorter;

/* Borrows @err. Returns NULL when memory runs out. */
struct sorter *sorter_new(struct error *err);
void sorter_free(struct sorter *sorter); /* accepts NULL */

int sorter_add(struct sorter *sorter, const struct sched_item *item);
/* Ends the adding. */
int sorter_finish(struct sorter *sorter);
/* Returns 1, 0 at the end, or -errno. */
int sorter_next(struct sorter *sorter, struct sched_item *item);

#endif
