/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The figures over time that a page carries, in a size that depends neither on the length of the
 * recording nor, past a point, on the number of cgroups. Windows are merged into bins, and a line
 * has a cell for each bin in which anything happened. data.js reads the cells back.
 *
 * A cell is varints: its bin; waits, total_ns, max_ns, min_ns, run_ns, unmeasured, censored and
 * max_censored_ns; the wait for each enum cause; a count of culprits, each a line and a wait; and
 * a count of buckets, each the step from the one before and a count. A counter's cell is its bin,
 * event, marks and windows as varints, then its value and its duration as 32-bit floats.
 */
#ifndef PERFREEL_ANALYZE_QUERY_SERIES_H
#define PERFREEL_ANALYZE_QUERY_SERIES_H

#include "analyze/query/summary.h"

#define SERIES_MAX_BINS 240
#define SERIES_MAX_LINES 2000
#define SERIES_MAX_EVENTS 12

struct bin {
	int64_t start_ns, end_ns;
	uint64_t traced_ns; /* summed over its hosts */
	uint32_t hosts;
};

/* A row. The last line is all the rows that have none of their own, and is usually empty. */
struct line {
	struct row *row;  /* NULL for the rest */
	bool coarse;	  /* its @cells have fewer buckets and culprits */
	struct buf whole; /* one cell for all the time, never coarse */
	struct buf cells, counter_cells;
};

/* Starts zeroed. */
struct series {
	struct bin bins[SERIES_MAX_BINS];
	size_t bin_count;
	struct line *lines; /* line i is the summary's row i */
	size_t line_count;
	size_t selected;    /* lines from here on are only culprits */
	size_t event_count; /* the summary's first so many */
};

/* Reorders the summary's rows, the worst first, and loads their counters. */
int series_load(struct series *series, struct summary *summary, struct error *err);
void series_done(struct series *series);

#endif
