/* SPDX-License-Identifier: Apache-2.0 */
/* The cells of every node of a tree, in a size that depends neither on it nor on the time. */
#ifndef PERFREEL_ANALYZE_OUTPUT_HTML_LINES_H
#define PERFREEL_ANALYZE_OUTPUT_HTML_LINES_H

#include "analyze/query/timeline.h"

#define LINES_MAX_EVENTS 12

/* A node with an only_child has just its counters here. */
struct node_line {
	struct buf whole; /* one cell for all the time */
	struct buf cells;
	struct buf counters;
	bool favored; /* set by the caller, for more detail than the others get */
};

/* How many bins leave each cell of @tree enough room. */
size_t lines_bins(const struct summary *summary, const struct tree *tree);

/* Fills one of @lines for each node. Failures go to summary->sql. */
void lines_fill(struct node_line *lines, struct summary *summary, const struct tree *tree,
		const struct timeline *timeline);
/* Accepts NULL. */
void lines_free(struct node_line *lines, size_t count);

#endif
