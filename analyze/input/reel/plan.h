/* SPDX-License-Identifier: Apache-2.0 */
/* What the chunk headers alone say: which time the lanes vouch for, and why the rest is a gap. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_PLAN_H
#define PERFREEL_ANALYZE_INPUT_REEL_PLAN_H

#include "analyze/input/reel/stream.h"

void reel_plan_extent(const struct reel_run *run, uint64_t *start_ns, uint64_t *end_ns);

/* Whether chunks were lost before the first. That the run's earlier files are gone is no loss. */
bool reel_plan_head_is_lost(const struct reel_run *run, const struct reel_lane *lane);
/* Whether junk follows the last chunk of a lane that has not ended. */
bool reel_plan_tail_is_lost(const struct reel_run *run, const struct reel_lane *lane);
/* Whether the last file has its index. */
bool reel_plan_is_closed(const struct reel_run *run);

/* Where a replay must begin, so as to know all that matters by @from_ns. */
struct reel_start reel_plan_start(const struct reel_run *run, uint64_t from_ns);
/* Puts the stream and its cursors there. */
void reel_plan_seek(struct reel_stream *stream, uint64_t from_ns);
/*
 * Sets the stream's other times, and adds to the agenda what the headers imply from planned_ns on.
 * If the run @may_grow, it moves planned_ns only as far as is certain, and must be called again.
 */
int reel_plan(struct reel_stream *stream, bool may_grow);

#endif
