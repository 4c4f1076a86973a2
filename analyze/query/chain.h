/* SPDX-License-Identifier: Apache-2.0 */
/* The chain behind a trouble's longest delay: A waited for B, which was itself queued behind C. */
#ifndef PERFREEL_ANALYZE_QUERY_CHAIN_H
#define PERFREEL_ANALYZE_QUERY_CHAIN_H

#include "analyze/query/trouble.h"

/* The last waker behind a block. */
struct chain_end {
	const struct row_path *path; /* NULL if there is none, or it was off its queue itself */
	bool waited;		     /* for a CPU */
};

/* Appends sentences, or nothing if there is no more to tell. Failures go to summary->sql. */
struct chain_end chain_say(struct buf *out, struct summary *summary, const struct trouble *trouble);

#endif
