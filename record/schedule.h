/* SPDX-License-Identifier: Apache-2.0 */
/* When windows are due. They lie on a fixed grid, so lateness never adds up. */
#ifndef PERFREEL_RECORD_SCHEDULE_H
#define PERFREEL_RECORD_SCHEDULE_H

#include "format/base/util.h"

struct schedule {
	uint64_t origin_ns;
	uint64_t interval_ns;
	uint64_t window_ns;
};

struct slot {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* The window that holds @now_ns, or else the next. */
static inline struct slot schedule_slot(const struct schedule *schedule, uint64_t now_ns)
{
	uint64_t phase_ns = (now_ns - schedule->origin_ns) % schedule->interval_ns;
	uint64_t start_ns = now_ns - phase_ns;

	if (phase_ns >= schedule->window_ns)
		start_ns += schedule->interval_ns;
	return (struct slot){ start_ns, start_ns + schedule->window_ns };
}

/* The time between two windows. */
static inline uint64_t schedule_gap_ns(const struct schedule *schedule)
{
	return schedule->interval_ns - schedule->window_ns;
}

#endif
