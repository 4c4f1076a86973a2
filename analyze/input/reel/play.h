/* SPDX-License-Identifier: Apache-2.0 */
/* Turns a run into the stream of events. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_PLAY_H
#define PERFREEL_ANALYZE_INPUT_REEL_PLAY_H

#include "analyze/input/reel/run.h"

/* As input_ops.run. */
int reel_play(struct reel_run *run, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
	      struct error *err);

#endif
