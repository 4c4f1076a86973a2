// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/demand.h"

#define MIN_SAMPLES 40

static uint64_t count_samples(const struct histogram *histogram)
{
	uint64_t count = 0;

	histogram_for_each(bucket, histogram)
		count += histogram_at(histogram, bucket);
	return count;
}

/* The least value that at most @allowed samples exceed, rounded up to a whole millisecond. */
static uint64_t ceiling_ns(const struct histogram *histogram, uint64_t allowed)
{
	uint64_t above = count_samples(histogram), ns = 0;

	histogram_for_each(bucket, histogram) {
		if (above <= allowed)
			break;
		above -= histogram_at(histogram, bucket);
		ns = histogram_lo_ns(bucket + 1);
	}
	return (ns + NS_PER_MS - 1) / NS_PER_MS * NS_PER_MS;
}

struct demand_advice demand_advise(const struct demand *demand, uint64_t quota_ns)
{
	uint64_t samples = count_samples(&demand->used), allowed = samples / 100;
	struct demand_advice advice = { .suppressed = demand->suppressed > allowed };

	if (samples < MIN_SAMPLES || advice.suppressed)
		return advice;
	advice.known = true;
	advice.quota_ns = ceiling_ns(&demand->used, allowed);
	advice.burst_ns = ceiling_ns(&demand->excess, allowed);
	/* The kernel refuses a burst that is larger than the quota. */
	advice.burst_helps = advice.burst_ns && advice.burst_ns <= quota_ns;
	return advice;
}

void demand_done(struct demand *demand)
{
	histogram_done(&demand->used);
	histogram_done(&demand->excess);
}
