/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A metric over blocks, and how it would vary from one run to the next. Waits come in bursts, so
 * it is whole blocks that are drawn again at random (a block bootstrap), and where there are
 * several runs, whole runs first.
 */
#ifndef PERFREEL_ANALYZE_QUERY_ESTIMATE_H
#define PERFREEL_ANALYZE_QUERY_ESTIMATE_H

#include "analyze/query/blocks.h"

#define ESTIMATE_DRAWS 2000
#define ESTIMATE_MIN_BLOCKS 3

struct estimate {
	double value;			   /* NAN if there is none at all */
	const char *obstacle;		   /* why it cannot be compared, or NULL */
	bool is_lower_bound;		   /* a censored wait is the longest */
	uint32_t marks;			   /* of a counter */
	const struct counter_event *event; /* of a counter */
};

/*
 * Reads the metric or the counter called @name. @min_waits replaces the number of waits that the
 * metric needs, unless it is 0. Returns 0 or -ENOMEM.
 */
int estimate_read(const struct blocks *blocks, const char *name, uint64_t min_waits,
		  struct estimate *out);

/* The same @seed gives the same draws. Returns 1, 0 if there are too few blocks, or -ENOMEM. */
int estimate_draw(const struct blocks *blocks, const char *name, unsigned short seed,
		  double out[ESTIMATE_DRAWS]);

#endif
