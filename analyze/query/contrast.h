/* SPDX-License-Identifier: Apache-2.0 */
/* How well a cgroup used the CPU with a neighbor, and without. */
#ifndef PERFREEL_ANALYZE_QUERY_CONTRAST_H
#define PERFREEL_ANALYZE_QUERY_CONTRAST_H

#include "analyze/query/rows.h"

/* Ratios of two events, over the windows in which both have a whole value. NAN if none has. */
struct efficiency {
	uint64_t windows;
	double ipc;
	double misses_per_k; /* cache misses for each thousand instructions */
};

/* The @victim's efficiency in the windows in which @culprit did not run [0], and did [1]. */
int contrast_load(struct summary *summary, struct row *victim, const struct row *culprit,
		  struct efficiency out[2]);

#endif
