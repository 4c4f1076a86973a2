/* SPDX-License-Identifier: Apache-2.0 */
/* How well a cgroup used the CPU with a neighbor, and without. */
#ifndef PERFREEL_ANALYZE_QUERY_CONTRAST_H
#define PERFREEL_ANALYZE_QUERY_CONTRAST_H

#include "analyze/query/rows.h"

/* Means over windows, weighted by the CPU used. NAN if none has the counts. */
struct efficiency {
	uint64_t windows;
	double ipc;
	double misses_per_k; /* cache misses for each thousand instructions */
};

/*
 * The @victim's efficiency in the windows in which @culprit did not run [0], and did [1]. Of a long
 * range it reads a sample. Returns the summary's status.
 */
int contrast_load(struct summary *summary, const struct row_path *victim,
		  const struct row_path *culprit, struct efficiency out[2]);

#endif
