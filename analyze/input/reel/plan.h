/* SPDX-License-Identifier: Apache-2.0 */
/* What the chunk headers alone say: which time the lanes vouch for, and why the rest is a gap. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_PLAN_H
#define PERFREEL_ANALYZE_INPUT_REEL_PLAN_H

#include "analyze/input/reel/stream.h"

void reel_plan_extent(const struct reel_run *run, uint64_t *start_ns, uint64_t *end_ns);
/* Sets the stream's times and where its cursors begin, and fills the agenda from the headers. */
int reel_plan(struct reel_stream *stream, uint64_t from_ns);

#endif
