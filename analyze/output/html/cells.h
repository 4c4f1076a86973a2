/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Figures over time as bytes, within a budget. A node has a cell for each bin in which anything
 * happened. What finds no room is left out in such a way that script/sums.mjs can still bound it.
 *
 * A cell is varints:
 *  - its bin; waits, total_ns, min_ns, max_ns, run_ns, unmeasured, censored and max_censored_ns;
 *  - the wait for each cause, and the time in each state, in the order in which they are shown;
 *  - the greatest wait behind a culprit that is left out; a count of culprits; a node and a wait
 *    for each;
 *  - how many low bits were dropped from the numbers of its buckets; a count of buckets; for each,
 *    twice its count, plus 1 if a step from the one before follows. The step is otherwise 1, and
 *    the first is from -1.
 *
 * A counter's cell is its bin, event, marks, windows and duration_ns, and then its value plus 1, or
 * a 0 and a little-endian double.
 */
#ifndef PERFREEL_ANALYZE_OUTPUT_HTML_CELLS_H
#define PERFREEL_ANALYZE_OUTPUT_HTML_CELLS_H

#include "analyze/query/counters.h"
#include "analyze/query/tree.h"

#define CELL_SHIFTS 9

/* One cell to be written. Starts zeroed, and may be used again. */
struct cell {
	const struct sums *sums;
	struct buf *out;
	size_t weight; /* its share of the room, against that of the others */
	struct tree_blame blame;
	uint32_t buckets[CELL_SHIFTS]; /* how many it has with so many bits dropped */
};

/*
 * Appends each of @cells, whose first three members and blame are set, to its buffer, in as much
 * detail as about @room bytes allow. Returns how many it took.
 */
size_t cells_put(struct cell *cells, size_t count, size_t bin, size_t room);

void cell_put_counter(struct buf *out, size_t bin, size_t event, const struct counter *counter);

#endif
