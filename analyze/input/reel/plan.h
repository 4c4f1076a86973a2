/* SPDX-License-Identifier: Apache-2.0 */
/* What the chunk headers alone say: which time the lanes vouch for, and why the rest is a gap. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_PLAN_H
#define PERFREEL_ANALYZE_INPUT_REEL_PLAN_H

#include "analyze/input/reel/stream.h"

void reel_plan_extent(const struct reel_run *run, uint64_t *start_ns, uint64_t *end_ns);
/* Sets where the stream and its cursors begin, so as to know all that matters by @from_ns. */
void reel_plan_seek(struct reel_stream *stream, uint64_t from_ns);
/*
 * Sets the stream's other times, and adds to the agenda what the headers imply from planned_ns on.
 * If the run @may_grow, it moves planned_ns only as far as is certain, and must be called again.
 */
int reel_plan(struct reel_stream *stream, bool may_grow);

#endif
