// SPDX-License-Identifier: Apache-2.0
#include "analyze/model/demand.h"

#define MIN_SAMPLES 40
/* A CPU takes this much of the quota at a time, and may sit on it while another runs out. */
#define SLICE_NS (5 * NS_PER_MS)

static uint64_t count_samples(const struct histogram *histogram)
{
	uint64_t count = 0;

	histogram_for_each(bucket, histogram)
		count += histogram_at(histogram, bucket);
	return count;
}

/* The least value that at most @allowed samples exceed. */
static uint64_t ceiling_ns(const struct histogram *histogram, uint64_t allowed)
{
	uint64_t above = count_samples(histogram), ns = 0;

	histogram_for_each(bucket, histogram) {
		if (above <= allowed)
			break;
		above -= histogram_at(histogram, bucket);
		ns = histogram_lo_ns(bucket + 1);
	}
	return ns;
}

/* Bursts are often all of one size, so a limit that is a hair short would throttle every one. */
static uint64_t with_margin_ns(uint64_t ns)
{
	return ns ? (ns + ns / 20 + SLICE_NS) / NS_PER_MS * NS_PER_MS : 0;
}

struct demand_advice demand_advise(const struct demand *demand, uint64_t quota_ns)
{
	uint64_t samples = count_samples(&demand->used), allowed = samples / 100;
	struct demand_advice advice = { .suppressed = demand->suppressed > allowed };

	if (samples < MIN_SAMPLES || advice.suppressed)
		return advice;
	advice.known = true;
	advice.quota_ns = with_margin_ns(ceiling_ns(&demand->used, allowed));
	advice.burst_ns = with_margin_ns(ceiling_ns(&demand->excess, allowed));
	/* The kernel refuses a burst that is larger than the quota. */
	advice.burst_helps = advice.burst_ns && advice.burst_ns <= quota_ns;
	return advice;
}

void demand_done(struct demand *demand)
{
	histogram_done(&demand->used);
	histogram_done(&demand->excess);
}
