/* SPDX-License-Identifier: Apache-2.0 */
/* The figures that a rule can name, beside counted events. */
#ifndef PERFREEL_ANALYZE_MODEL_METRIC_H
#define PERFREEL_ANALYZE_MODEL_METRIC_H

#include "analyze/model/figures.h"

enum metric_source {
	METRIC_PERCENTILE, /* these three are lengths of waits */
	METRIC_MEAN,
	METRIC_LONGEST,
	METRIC_WAITS, /* these four are for each second traced */
	METRIC_TOTAL,
	METRIC_CAUSE,
	METRIC_CPU,
	METRIC_IPC,
};

struct metric {
	const char *name;
	const char *unit;
	enum metric_source source;
	uint32_t which;	    /* a percentile in thousandths, or an enum cause */
	uint32_t min_waits; /* with fewer, a percentile is the longest wait by another name */
};

/* In the order in which outputs list them. Ends with one that has no name. */
extern const struct metric metrics[];

/* NULL for any other name, which is then a counted event's. */
const struct metric *metric_find(const char *name);

static inline bool metric_is_length(const struct metric *metric)
{
	return metric && metric->min_waits;
}

/* Whether it changes its meaning without wakeups. */
static inline bool metric_is_of_waits(const struct metric *metric)
{
	return metric && metric->source != METRIC_CPU && metric->source != METRIC_IPC;
}

#endif
