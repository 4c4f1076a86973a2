/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run on its way to becoming the stream of events. Four things advance together in time, and
 * play.c gives them their turns:
 *
 *	the agenda	what the headers imply, and gaps as they come to light (plan.c)
 *	the lookahead	reads the state lane early, for membership and for repairs (state.c)
 *	the player	reads it again, and sends it on time (state.c)
 *	the trace	decodes chunks as they fall due, and merges their CPUs (trace.c)
 *
 * A chunk is loaded before the time of anything in it, so its damage is a gap still ahead. Calls
 * that take a stream return 0 or -errno, as input_ops.run does.
 */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_STREAM_H
#define PERFREEL_ANALYZE_INPUT_REEL_STREAM_H

#include "analyze/input/membership/membership.h"
#include "analyze/input/reel/agenda.h"
#include "analyze/input/reel/follow.h"
#include "analyze/input/reel/setup.h"
#include "analyze/model/batch.h"

/* In each lane, the first chunk that is read, and the time from which it is played. */
struct reel_start {
	size_t state_chunk;
	size_t trace_chunk;
	uint64_t state_ns;
	uint64_t trace_ns;
};

struct window_state {
	bool is_open;
	bool has_begun;
	uint64_t start_ns; /* of the latest */
};

struct state_cursor {
	size_t next; /* chunk */
	struct reel_loader loader;
	struct merge records;
	struct window_state window;
};

struct reel_stream {
	struct reel_run *run;
	struct error *err;
	struct reel_setup setup;
	struct membership *membership;
	struct merge agenda;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t trace_start_ns; /* trace events count in [trace_start_ns, trace_end_ns) */
	uint64_t trace_end_ns;
	uint64_t pause_end_ns;
	uint64_t now_ns;
	uint64_t planned_ns; /* the agenda has all that the headers imply before this */
	bool was_planned;
	bool is_unfinished;
	struct reel_start seek;
	int64_t wall_offset_ns;

	struct state_cursor lookahead;
	struct state_cursor player;
	size_t next_keyframe;  /* a chunk that the lookahead has not passed */
	uint64_t urgent_ns;    /* the lookahead goes this far at once */
	uint64_t last_hole_ns; /* when the state lane's latest hole ended */
	size_t state_checked;  /* the chunks that the lookahead has searched for breaks */
	size_t trace_checked;
	struct reel_trace *trace;
	struct reel_follower follower;

	struct batch batch;
};

/* Sends @event now, after the batch, so that its detail need not outlive the call. */
static inline int reel_stream_send(struct reel_stream *stream, struct event event)
{
	event.time_ns = stream->now_ns;
	return batch_send(&stream->batch, &event);
}

#endif
