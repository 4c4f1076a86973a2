/* SPDX-License-Identifier: Apache-2.0 */
/* Merges a run's old windows, and thins their waits and runs. Failures go to the struct sql. */
#ifndef PERFREEL_ANALYZE_STORE_MERGE_H
#define PERFREEL_ANALYZE_STORE_MERGE_H

#include "analyze/store/old_run.h"

struct merge_counts {
	uint64_t merged; /* windows, which became */
	uint64_t made;
};

/* Takes the windows that end by @edge_ns, by the multiple of @interval_ns in which they start. */
void merge_run(const struct old_run *run, int64_t edge_ns, int64_t interval_ns,
	       struct merge_counts *counts);

#endif
