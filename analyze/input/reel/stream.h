/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Turns a run into the stream of events. Four things advance together in time:
 *
 *	the agenda	what the headers imply, and gaps as they come to light (reel_plan.c)
 *	the scout	reads the state lane ahead, for membership and for repairs (reel_state.c)
 *	the player	reads it again, and sends it on time (reel_state.c)
 *	the trace	decodes chunks as they fall due, and merges their CPUs (reel_trace.c)
 *
 * A chunk is loaded before the time of anything in it, so its damage is a gap still ahead.
 */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_STREAM_H
#define PERFREEL_ANALYZE_INPUT_REEL_STREAM_H

#include "analyze/input/membership/membership.h"
#include "analyze/input/reel/merge.h"
#include "analyze/input/reel/setup.h"

#define STREAM_BATCH_EVENTS 512

/* In the order that they take at one time. The state lane's records come before a window's. */
enum agenda_type {
	AGENDA_CLOCK,
	AGENDA_TRACING_ON,
	AGENDA_TRACE_CUT,
	AGENDA_GAP,
	AGENDA_TRACING_OFF,
	AGENDA_WINDOW_CLOSE,
	AGENDA_WINDOW_OPEN,
};

struct agenda_item {
	uint64_t time_ns;
	enum agenda_type type;
	union {
		int64_t wall_offset_ns;
		struct event_gap gap;
		struct record_window window;
	};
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
	struct sink *sink;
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
	bool is_unfinished;
	int64_t wall_offset_ns;

	struct state_cursor scout;
	struct state_cursor player;
	size_t next_key;       /* a chunk that the scout has not passed */
	uint64_t urgent_ns;    /* the scout goes this far at once */
	uint64_t last_hole_ns; /* when the state lane's latest hole ended */
	size_t state_checked;  /* the chunks that the scout has searched for breaks */
	size_t trace_checked;
	struct reel_trace *trace;

	size_t batch_count;
	struct event batch[STREAM_BATCH_EVENTS];
};

/* As input_ops.run. All the calls below return 0 or -errno in the same way. */
int reel_stream(struct reel_run *run, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
		struct error *err);
int reel_stream_flush(struct reel_stream *stream);
/* Sends @event now, after the batch, so that its detail need not outlive the call. */
int reel_stream_send(struct reel_stream *stream, struct event event);

/* Fails if a quick count shows more windows or cgroups in that time than the limits allow. */
int reel_census(struct reel_run *run, uint64_t from_ns, uint64_t to_ns, struct error *err);

void reel_plan_extent(const struct reel_run *run, uint64_t *start_ns, uint64_t *end_ns);
/* Sets the stream's times and where its cursors begin, and fills the agenda from the headers. */
int reel_plan(struct reel_stream *stream, uint64_t from_ns);
/* Copies @items into the agenda. */
int reel_plan_add(struct reel_stream *stream, const struct agenda_item *items, size_t count);
/* The gap that the damaged payload of chunk @index leaves. */
struct agenda_item reel_plan_damage(const struct reel_lane *lane, size_t index);

/* The next time at which each has work, or UINT64_MAX. They load what that takes. */
int reel_scout_due(struct reel_stream *stream, uint64_t *due_ns);
int reel_player_due(struct reel_stream *stream, uint64_t *due_ns);
/* These take one record. */
int reel_scout_step(struct reel_stream *stream);
int reel_player_step(struct reel_stream *stream);
/* Takes the scout to the end of the next key at once. */
int reel_scout_to_key(struct reel_stream *stream);
/* Opens or closes a window now, unless that has been done. */
int reel_player_open(struct reel_stream *stream, uint64_t start_ns);
int reel_player_close(struct reel_stream *stream, struct record_window window);
void state_cursor_done(struct state_cursor *cursor);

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
