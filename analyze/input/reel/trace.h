/* SPDX-License-Identifier: Apache-2.0 */
/* The trace lane: loads each chunk when it falls due, and plays their steps merged by time. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_TRACE_H
#define PERFREEL_ANALYZE_INPUT_REEL_TRACE_H

#include "analyze/input/reel/stream.h"

int reel_trace_new(struct reel_stream *stream, uint64_t to_ns);
void reel_trace_free(struct reel_trace *trace); /* accepts NULL */
/* When the next chunk must be loaded, or UINT64_MAX. */
uint64_t reel_trace_due(const struct reel_stream *stream);
int reel_trace_load(struct reel_stream *stream);
/* Tells membership of the forks and gaps ahead, as far as it wants to know. */
int reel_trace_foresee(struct reel_stream *stream);
/* Sends the events before @limit_ns. Returns 1 early if membership's deadline has come forward. */
int reel_trace_play(struct reel_stream *stream, uint64_t limit_ns);

#endif
