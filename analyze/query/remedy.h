/* SPDX-License-Identifier: Apache-2.0 */
/* What decides the remedy for a trouble, and the remedy that fits. */
#ifndef PERFREEL_ANALYZE_QUERY_REMEDY_H
#define PERFREEL_ANALYZE_QUERY_REMEDY_H

#include "analyze/query/chain.h"

/* The process that cost a trouble's cgroup most, in its culprit or else in its own cgroup. */
struct culprit_process {
	char *comm; /* for the caller to free; NULL if none is known */
	uint64_t pid;
	bool real_time, pinned;
};

struct culprit_process remedy_find_process(struct summary *summary, const struct trouble *trouble);

/* Appends sentences to both. Failures go to summary->sql. */
void remedy_say(struct buf *facts, struct buf *remedy, struct summary *summary,
		const struct trouble *trouble, const struct culprit_process *process);
/* For a block, which the end of its chain decides. Call it after remedy_say(). */
void remedy_say_for_block(struct buf *remedy, struct summary *summary,
			  const struct trouble *trouble, struct chain_end end);

#endif
