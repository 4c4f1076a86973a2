/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a cgroup would have used in each period of its quota if it had not been throttled, and the
 * limits that would do for that. docs/blame.md gives the method. Demands merge exactly.
 */
#ifndef PERFREEL_ANALYZE_MODEL_DEMAND_H
#define PERFREEL_ANALYZE_MODEL_DEMAND_H

#include "analyze/model/histogram.h"

/* Starts zeroed. Only the buckets of its histograms are used, and not their totals. */
struct demand {
	struct histogram used;	 /* over the periods that had any */
	struct histogram excess; /* what a burst would have had to cover, where that is not 0 */
	uint64_t suppressed;	 /* how many of @used came so far behind that they tell little */
};

/* Estimates of what would have left 1% of periods throttled. */
struct demand_advice {
	bool known;	   /* there were periods enough, and few were suppressed */
	bool suppressed;   /* it is not known for that last reason */
	uint64_t quota_ns; /* with no burst */
	bool burst_helps;  /* the present quota would do, with the burst below */
	uint64_t burst_ns;
};

struct demand_advice demand_advise(const struct demand *demand, uint64_t quota_ns);
void demand_done(struct demand *demand);

#endif
