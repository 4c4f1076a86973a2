/* SPDX-License-Identifier: Apache-2.0 */
/* The chain behind a trouble's longest delay: A waited for B, which was itself queued behind C. */
#ifndef PERFREEL_ANALYZE_QUERY_CHAIN_H
#define PERFREEL_ANALYZE_QUERY_CHAIN_H

#include "analyze/query/trouble.h"

/* Appends sentences, or nothing if there is no more to tell. Failures go to summary->sql. */
void chain_say(struct buf *out, struct summary *summary, const struct trouble *trouble);

#endif
