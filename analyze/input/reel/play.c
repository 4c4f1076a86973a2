// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/play.h"

#include <stdlib.h>

#include "analyze/input/reel/plan.h"
#include "analyze/input/reel/precheck.h"
#include "analyze/input/reel/state.h"
#include "analyze/input/reel/trace.h"

/* What may be next, in the order that they take at one time. Trace events come last. */
enum turn {
	TURN_LOOKAHEAD,
	TURN_LOAD,
	TURN_AGENDA,
	TURN_PLAYER,
	TURN_REPAIR, /* the agenda's windows */
	TURN_MEMBERSHIP,
	TURNS,
};

static int send_clock(struct reel_stream *stream)
{
	return reel_stream_send(stream, (struct event){ .type = EVENT_CLOCK,
							.wall_offset_ns = stream->wall_offset_ns });
}

static int send_gap(struct reel_stream *stream, const struct agenda_item *item)
{
	int ret;

	/* After a seek, some gaps are over before the stream starts. */
	if (item->gap.end_ns < stream->now_ns)
		return 0;
	if (item->gap.reason == GAP_PAUSED)
		stream->pause_end_ns = item->gap.end_ns;
	ret = reel_stream_send(stream, (struct event){ .type = EVENT_GAP, .gap = &item->gap });
	return ret < 0 ? ret : membership_gap(stream->membership, stream->now_ns, item->gap.end_ns);
}

static int step_agenda(struct reel_stream *stream)
{
	struct agenda_item item = *merge_peek(&stream->agenda, struct agenda_item, time_ns);

	merge_pop(&stream->agenda);
	switch (item.type) {
	case AGENDA_CLOCK:
		stream->wall_offset_ns = item.wall_offset_ns;
		return send_clock(stream);
	case AGENDA_TRACE_CUT:
		return reel_stream_send(stream, (struct event){ .type = EVENT_TRACE_CUT });
	case AGENDA_GAP:
		return send_gap(stream, &item);
	case AGENDA_WINDOW_CLOSE:
		return reel_player_close(stream, item.window);
	case AGENDA_WINDOW_OPEN:
		return reel_player_open(stream, item.window.start_ns);
	default:
		return reel_stream_send(stream,
					(struct event){ .type = EVENT_TRACING,
							.state = item.type == AGENDA_TRACING_ON });
	}
}

static void show_progress(const struct reel_stream *stream, uint64_t to_ns)
{
	uint64_t total = sub_or_zero(min_u64(stream->end_ns, to_ns), stream->start_ns);

	if (stream->batch.sink->progress && total)
		stream->batch.sink->progress(stream->batch.sink,
					     min_u64(stream->now_ns - stream->start_ns, total),
					     total);
}

static int step_membership(struct reel_stream *stream)
{
	int ret = batch_flush(&stream->batch);

	membership_set_time(stream->membership, stream->now_ns);
	if (!ret && membership_lacks_scan(stream->membership, stream->now_ns))
		ret = reel_lookahead_to_keyframe(stream);
	if (!ret)
		ret = reel_trace_foresee(stream);
	return ret < 0 ? ret : membership_advance(stream->membership, stream->now_ns);
}

static int take_turn(struct reel_stream *stream, enum turn turn)
{
	switch (turn) {
	case TURN_LOOKAHEAD:
		return reel_lookahead_step(stream);
	case TURN_LOAD:
		return reel_trace_load(stream);
	case TURN_PLAYER:
		return reel_player_step(stream);
	case TURN_MEMBERSHIP:
		return step_membership(stream);
	default:
		return step_agenda(stream);
	}
}

static bool is_repair(const struct agenda_item *item)
{
	return item->type == AGENDA_WINDOW_CLOSE || item->type == AGENDA_WINDOW_OPEN;
}

/* Returns the turn, and sets its time, which is UINT64_MAX once nothing is left. */
static int next_turn(struct reel_stream *stream, uint64_t *next_ns)
{
	uint64_t due_ns[TURNS];
	int turn = 0, ret = reel_lookahead_due(stream, &due_ns[TURN_LOOKAHEAD]);

	if (ret < 0 || (ret = reel_player_due(stream, &due_ns[TURN_PLAYER])) < 0)
		return ret;
	due_ns[TURN_LOAD] = reel_trace_due(stream);
	due_ns[TURN_AGENDA] = due_ns[TURN_REPAIR] = merge_next_ns(&stream->agenda);
	if (stream->agenda.count &&
	    is_repair(merge_peek(&stream->agenda, struct agenda_item, time_ns)))
		due_ns[TURN_AGENDA] = UINT64_MAX;
	due_ns[TURN_MEMBERSHIP] = membership_deadline_ns(stream->membership);
	if (due_ns[TURN_MEMBERSHIP] > max_u64(stream->end_ns, stream->now_ns))
		due_ns[TURN_MEMBERSHIP] = UINT64_MAX;

	for (int i = 0; i < TURNS; i++) {
		due_ns[i] = max_u64(due_ns[i], stream->now_ns);
		if (due_ns[i] < due_ns[turn])
			turn = i;
	}
	*next_ns = due_ns[turn];
	return turn;
}

/* Sends all up to and including @to_ns. */
static int send_events(struct reel_stream *stream, uint64_t to_ns)
{
	for (;;) {
		uint64_t next_ns;
		int ret, turn = next_turn(stream, &next_ns);

		if (turn < 0)
			return turn;
		ret = reel_trace_play(stream,
				      min_u64(min_u64(next_ns, to_ns + 1), stream->trace_end_ns));
		if (ret > 0)
			continue;
		if (ret < 0 || next_ns > to_ns)
			return ret;
		stream->now_ns = next_ns;
		ret = take_turn(stream, turn);
		if (ret < 0)
			return ret;
		if (turn == TURN_LOAD || (turn == TURN_PLAYER && !stream->player.records.count))
			show_progress(stream, to_ns);
	}
}

static bool can_follow(struct reel_stream *stream)
{
	return stream->run->follow_until &&
	       (!stream->run->is_traced || reel_setup_can_decode(&stream->setup)) &&
	       reel_follower_init(&stream->follower, stream->run);
}

static int begin(struct reel_stream *stream, uint64_t from_ns, uint64_t to_ns)
{
	struct reel_setup *setup = &stream->setup;
	int ret = reel_setup_read(setup, stream->run, stream->batch.sink->names, stream->err);

	if (ret < 0 || (ret = reel_precheck(stream->run, from_ns, to_ns, stream->err)) < 0)
		return ret;
	reel_plan_seek(stream, from_ns);
	if ((ret = reel_plan(stream, can_follow(stream))) < 0 ||
	    (ret = reel_trace_new(stream, to_ns)) < 0)
		return ret;
	stream->run->input.result.has_wakeups =
		!setup->tracepoints || tracepoints_has(setup->tracepoints, "sched_wakeup") ||
		tracepoints_has(setup->tracepoints, "sched_waking");
	ret = membership_new(stream->batch.sink,
			     setup->tracepoints && tracepoints_has_attach(setup->tracepoints),
			     stream->err, &stream->membership);
	if (ret < 0)
		return ret == -ENOMEM ? error_nomem(stream->err) : ret;

	stream->now_ns = stream->start_ns;
	ret = send_clock(stream);
	for (const struct reel_fact *fact = setup->facts; fact && !ret; fact = fact->hh.next)
		ret = reel_stream_send(stream,
				       (struct event){ .type = EVENT_FACT, .fact = &fact->fact });
	return ret < 0 ?
		       ret :
		       membership_gap(stream->membership, stream->start_ns, stream->trace_start_ns);
}

/* Tells of the files that have been read, and that reach @from_ns. */
static int send_sources(struct reel_stream *stream, uint64_t from_ns)
{
	int ret = 0;

	for (struct reel_part *part = stream->run->parts; part && !ret; part = part->next) {
		struct event_source source = part->source;

		if (!part->was_read || source.end_ns < from_ns)
			continue;
		source.kernel = reel_setup_fact(&stream->setup, "kernel", "");
		source.end_ns = max_u64(min_u64(source.end_ns, stream->end_ns), source.start_ns);
		ret = reel_stream_send(stream,
				       (struct event){ .type = EVENT_SOURCE, .source = &source });
	}
	return ret;
}

/* Sends what is settled, and leaves none of it waiting in a buffer. */
static int send_planned(struct reel_stream *stream, uint64_t to_ns)
{
	struct sink *sink = stream->batch.sink;
	uint64_t before_ns = stream->now_ns;
	uint64_t last_ns = min_u64(to_ns, sub_or_zero(stream->planned_ns, 1));
	int ret = stream->planned_ns ? send_events(stream, last_ns) : 0;

	/* A window is over only once time has passed its end, and the next event may be far off. */
	if (!ret && last_ns > before_ns) {
		stream->now_ns = max_u64(stream->now_ns, last_ns);
		ret = send_clock(stream) ?: send_sources(stream, before_ns);
	}
	if (!ret)
		ret = batch_flush(&stream->batch);
	return ret < 0 ? ret : sink->put(sink, NULL, 0);
}

/* Plays a run as it grows. The rest is then planned as if the run had been opened just now. */
static int follow(struct reel_stream *stream, uint64_t to_ns)
{
	struct reel_follower *follower = &stream->follower;
	int ret = 0;

	while (!ret && !*stream->run->follow_until && !(ret = send_planned(stream, to_ns))) {
		size_t known = follower->chunks;

		ret = reel_follower_poll(follower, stream->planned_ns, stream->err);
		if (ret <= 0)
			break;
		ret = follower->chunks > known ? reel_plan(stream, true) : 0;
	}
	return ret < 0 ? ret : reel_plan(stream, false);
}

static int finish(struct reel_stream *stream, uint64_t to_ns)
{
	struct record_window cut_short = { stream->player.window.start_ns, false };
	int ret;

	stream->now_ns = max_u64(stream->now_ns, min_u64(stream->end_ns, to_ns));
	/* Restating the clock tells the sink that the run goes on past what it wanted. */
	ret = to_ns < stream->end_ns ? send_clock(stream) : reel_player_close(stream, cut_short);
	if (!ret)
		ret = send_sources(stream, 0);
	show_progress(stream, to_ns);
	return ret < 0 ? ret : batch_flush(&stream->batch);
}

int reel_play(struct reel_run *run, struct sink *sink, uint64_t from_ns, uint64_t to_ns,
	      struct error *err)
{
	struct reel_stream *stream = calloc(1, sizeof(*stream));
	int ret;

	if (!stream)
		return error_nomem(err);
	stream->run = run;
	stream->batch.sink = sink;
	stream->err = err;
	stream->agenda.stride = sizeof(struct agenda_item);
	stream->lookahead.records.stride = stream->player.records.stride = sizeof(struct record);
	to_ns = min_u64(to_ns, UINT64_MAX - 1);

	ret = begin(stream, from_ns, to_ns);
	if (!ret && stream->planned_ns != UINT64_MAX)
		ret = follow(stream, to_ns);
	if (stream->is_unfinished)
		to_ns = min_u64(to_ns, stream->end_ns);
	if (!ret)
		ret = send_events(stream, to_ns);
	if (!ret)
		ret = finish(stream, to_ns);

	reel_trace_free(stream->trace);
	state_cursor_done(&stream->lookahead);
	state_cursor_done(&stream->player);
	merge_done(&stream->agenda);
	membership_free(stream->membership);
	reel_setup_done(&stream->setup);
	free(stream);
	return ret;
}
