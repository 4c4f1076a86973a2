// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/trace.h"

#include <stdlib.h>

#include "analyze/input/reel/steps.h"
#include "format/base/limits.h"

/* A chunk that reaches back further than this is taken to report an old loss. */
#define LATE_NS NS_PER_S

void reel_trace_free(struct reel_trace *trace)
{
	if (!trace)
		return;
	merge_done(&trace->steps);
	reel_loader_done(&trace->loader);
	trace_chunk_done(&trace->chunk);
	free(trace->plans);
	free(trace->tasks);
	free(trace->gaps);
	free(trace);
}

static enum gap_reason gap_reason_of(enum loss_reason reason)
{
	if (reason == LOSS_CPU_UNTRACED || reason == LOSS_READ_FAILED)
		return GAP_UNTRACED;
	return reason == LOSS_STALLED ? GAP_STALLED : GAP_LOST;
}

static int plan_losses(struct reel_stream *stream, struct reel_chunk *chunk)
{
	struct reel_trace *trace = stream->trace;
	uint64_t lost = 0;

	if (chunk->gaps_known)
		return 0;
	if (array_reserve(&trace->gaps, &trace->gap_capacity, trace->chunk.loss_count) < 0)
		return error_nomem(stream->err);
	for (size_t i = 0; i < trace->chunk.loss_count; i++) {
		const struct trace_loss *loss = &trace->chunk.losses[i];

		if (loss->start_ns < chunk->first_ns || loss->end_ns >= LIMIT_TIME_NS ||
		    loss->events > UINT64_MAX >> 24)
			return error_set(stream->err, -EBADMSG, "a loss is out of range");
		trace->gaps[i] =
			(struct agenda_item){ loss->start_ns, AGENDA_GAP,
					      .gap = { loss->end_ns, gap_reason_of(loss->reason),
						       (int32_t)loss->cpu, loss->events } };
		lost += loss->events;
	}
	chunk->gaps_known = true;
	chunk->part->source.lost_events =
		min_u64(chunk->part->source.lost_events + min_u64(lost, INT64_MAX), INT64_MAX);
	return agenda_add(&stream->agenda, trace->gaps, trace->chunk.loss_count, stream->err);
}

/* Takes all of an open payload, or nothing. */
static int decode_chunk(struct reel_stream *stream, struct reel_chunk *chunk)
{
	struct reel_trace *trace = stream->trace;
	struct merge_block *blocks;
	int ret = steps_decode(stream, chunk, &blocks);

	if (ret < 0)
		return ret;
	ret = plan_losses(stream, chunk);
	if (ret < 0) {
		merge_blocks_release(blocks);
		return ret;
	}
	chunk->part->source.events += trace->chunk.record_count;
	chunk->part->source.switches += trace->switches;
	return merge_add(&trace->steps, blocks, stream->err);
}

/*
 * A loss may be reported long after it began. Taking the losses out early lets the chunk wait for
 * its first record, and with it all the chunks in between.
 */
static int preview_chunk(struct reel_stream *stream, struct reel_chunk *chunk)
{
	uint64_t first_ns = chunk->from_ns;
	int ret;

	while ((ret = steps_read(stream)) > 0)
		while (ret--)
			first_ns = min_u64(first_ns, stream->trace->items[ret].time_ns);
	if (ret < 0 || (ret = plan_losses(stream, chunk)) < 0)
		return ret;
	chunk->first_ns = max_u64(chunk->first_ns, first_ns);
	return 0;
}

/* Opens a chunk for @use, and turns damage into a gap. */
static int with_chunk(struct reel_stream *stream, size_t index,
		      int (*use)(struct reel_stream *stream, struct reel_chunk *chunk))
{
	struct reel_chunk *chunk = &stream->run->trace.chunks[index];
	struct agenda_item gap;
	int ret;

	if (chunk->damaged)
		return 0;
	ret = reel_loader_load(&stream->trace->loader, stream->run, chunk, stream->err);
	if (!ret && !(ret = steps_open(stream)))
		ret = use(stream, chunk);
	if (ret != -EBADMSG)
		return ret;
	if (!chunk->damaged)
		reel_run_damage(stream->run, chunk, stream->err->text);
	gap = agenda_damage(&stream->run->trace, index);
	chunk->first_ns = max_u64(chunk->first_ns, chunk->from_ns);
	return agenda_add(&stream->agenda, &gap, 1, stream->err);
}

int reel_trace_new(struct reel_stream *stream, uint64_t to_ns)
{
	struct reel_lane *lane = &stream->run->trace;
	struct reel_trace *trace = calloc(1, sizeof(*trace));
	int ret = 0;

	if (!trace)
		return error_nomem(stream->err);
	stream->trace = trace;
	trace->steps.stride = sizeof(union step);
	trace->next =
		reel_setup_can_decode(&stream->setup) ? stream->seek.trace_chunk : lane->count;
	trace->foreseen = trace->next;
	for (size_t i = trace->next; !ret && i < lane->count; i++)
		if (lane->chunks[i].first_ns + LATE_NS < lane->chunks[i].from_ns &&
		    lane->chunks[i].first_ns <= to_ns)
			ret = with_chunk(stream, i, preview_chunk);
	reel_lane_schedule(lane);
	return ret;
}

uint64_t reel_trace_due(const struct reel_stream *stream)
{
	const struct reel_lane *lane = &stream->run->trace;

	return stream->trace->next < lane->count ? lane->chunks[stream->trace->next].due_ns :
						   UINT64_MAX;
}

int reel_trace_load(struct reel_stream *stream)
{
	stream->run->trace.chunks[stream->trace->next].part->was_read = true;
	return with_chunk(stream, stream->trace->next++, decode_chunk);
}

static int foresee_record(struct reel_stream *stream, const struct trace_item *item)
{
	struct trace_chunk *chunk = &stream->trace->chunk;
	struct event event = { 0 };
	struct tracepoint_note note;

	if (tracepoints_decode(stream->setup.tracepoints, trace_chunk_record(chunk, item),
			       chunk->shapes[item->shape].size, &event,
			       &note) != TRACEPOINT_EVENT ||
	    event.type != EVENT_FORK)
		return 0;
	return membership_foresee_fork(stream->membership, stream->now_ns, item->time_ns,
				       event.tid);
}

static int foresee_chunk(struct reel_stream *stream, struct reel_chunk *chunk)
{
	const struct reel_trace *trace = stream->trace;
	int count = 0, ret = steps_interpret(stream);

	(void)chunk;
	if (ret < 0)
		return ret;
	for (size_t i = 0; i < trace->chunk.loss_count; i++)
		membership_foresee_gap(stream->membership, stream->now_ns,
				       trace->chunk.losses[i].start_ns);
	while (!ret && (count = steps_read(stream)) > 0)
		for (const struct trace_item *item = trace->items; !ret && count--; item++)
			if (unlikely(trace->plans[item->shape].plan == PLAN_DECODE))
				ret = foresee_record(stream, item);
	return ret < 0 ? ret : count;
}

int reel_trace_foresee(struct reel_stream *stream)
{
	const struct reel_lane *lane = &stream->run->trace;
	struct reel_trace *trace = stream->trace;
	uint64_t now_ns = stream->now_ns;
	int ret = 0;

	if (!reel_setup_can_decode(&stream->setup))
		return 0;
	while (!ret && trace->foreseen < lane->count &&
	       lane->chunks[trace->foreseen].due_ns <
		       membership_trace_wanted_ns(stream->membership, now_ns)) {
		const struct reel_chunk *chunk = &lane->chunks[trace->foreseen++];

		/* Step over those that hold nothing new enough. */
		if (trace->foreseen < lane->count && chunk[1].whole_ns <= now_ns &&
		    chunk->until_ns <= now_ns)
			continue;
		ret = with_chunk(stream, trace->foreseen - 1, foresee_chunk);
		if (chunk->damaged)
			membership_foresee_gap(stream->membership, now_ns, chunk->first_ns);
	}
	return ret;
}

static int tell_membership(struct reel_stream *stream, const union step *step)
{
	int ret = batch_flush(&stream->batch);

	if (ret < 0)
		return ret;
	if (step->type != STEP_NOTE)
		return membership_lifecycle(stream->membership, &step->event);
	return membership_note(stream->membership, step->time_ns, step->note->type,
			       &step->note->note);
}

/* Whether replay takes it as it is, and membership has no use for it. */
static inline bool is_plain(const union step *step)
{
	return step->type != STEP_NOTE && step->type != EVENT_FORK && step->type != EVENT_EXEC &&
	       step->type != EVENT_EXIT;
}

/* Batches the earliest step, which is plain, and those of its run that may follow it at once. */
static inline int play_plain(struct reel_stream *stream, struct merge *steps, uint64_t limit_ns)
{
	const union step *first = merge_peek(steps, union step, time_ns), *step = first;
	size_t room = BATCH_EVENTS - stream->batch.count;
	const union step *end = first + min_u64(merge_run_left(steps), room);
	struct event *start = stream->batch.events + stream->batch.count, *event = start;

	limit_ns = min_u64(limit_ns, merge_lead_ns(steps));
	/* Tracing starts a little before a window, and stops a little after. */
	if (unlikely(step->time_ns < stream->pause_end_ns)) {
		step++;
	} else {
		do
			*event++ = step++->event;
		while (step < end && step->time_ns < limit_ns && is_plain(step));
	}
	stream->now_ns = step[-1].time_ns;
	merge_skip(steps, (size_t)(step - first));
	return batch_commit(&stream->batch, (size_t)(event - start));
}

int reel_trace_play(struct reel_stream *stream, uint64_t limit_ns)
{
	struct merge *steps = &stream->trace->steps;
	int ret = 0;

	while (!ret && merge_next_ns(steps) < limit_ns) {
		const union step *step = merge_peek(steps, union step, time_ns);

		if (likely(is_plain(step))) {
			ret = play_plain(stream, steps, limit_ns);
			continue;
		}
		stream->now_ns = step->time_ns;
		ret = tell_membership(stream, step) ?:
			      membership_deadline_ns(stream->membership) < limit_ns;
		merge_pop(steps);
	}
	return ret;
}
