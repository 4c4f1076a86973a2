/* SPDX-License-Identifier: Apache-2.0 */
/* The figures of one cgroup on one side, in parts that can be added up in any mix. */
#ifndef PERFREEL_ANALYZE_QUERY_BLOCKS_H
#define PERFREEL_ANALYZE_QUERY_BLOCKS_H

#include "analyze/query/side.h"

struct block {
	const struct summary *summary;
	uint64_t run; /* among those of @summary; the blocks of a run are adjacent */
	uint64_t traced_ns;
	struct sums sums;
	struct row_counters *counters; /* or NULL */
};

/* Starts zeroed. */
struct blocks {
	struct block *items;
	size_t count, capacity;
};

/* A block for each database, or else for each slot. They return 0, or fill the summaries' error. */
int blocks_load_totals(struct blocks *blocks, const struct side_row *row);
int blocks_load_slots(struct blocks *blocks, const struct side_row *row);
void blocks_done(struct blocks *blocks);

/* All zero if it has none of the event called @name. */
struct counter block_counter(const struct block *block, const char *name,
			     const struct counter_event **out_event);

#endif
