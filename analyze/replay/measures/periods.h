/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a quota's threads would have used in each period if it had not stopped them. Time in which
 * they all wait and the quota looks spent is taken out, so that the work done afterwards falls
 * where it was wanted. The clock catches up when they have nothing left to do.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_PERIODS_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_PERIODS_H

#include "analyze/replay/results.h"

/* Where the periods of another run will begin is not known, so each of this many places is tried.
 */
#define PERIOD_PHASES 4

/* Starts zeroed. */
struct periods {
	uint64_t quota_ns, period_ns;
	uint32_t running, waiting;
	bool spent;
	uint64_t now_ns;
	uint64_t lag_ns;      /* what has been taken out since the threads last had nothing to do */
	uint64_t step_end_ns; /* on the clock that lags; a period has PERIOD_PHASES steps */
	uint32_t phase;
	uint64_t used_ns[PERIOD_PHASES];   /* in the last steps */
	uint64_t excess_ns[PERIOD_PHASES]; /* over the quota, and not made up for since */

	/* As in struct demand, and yet to be sent. */
	struct pairs used, excess;
	uint64_t suppressed;
};

/* Moves on to the present. The caller then changes the threads, and whether it looks spent. */
void periods_advance(struct periods *periods, struct results *results);
void periods_set_limit(struct periods *periods, const struct record_cpu_stat *stat);
void periods_send(struct periods *periods, uint32_t cgroup, struct results *results);
void periods_done(struct periods *periods);

#endif
