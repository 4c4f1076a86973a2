// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/reel/plan.h"

#include <inttypes.h>
#include <stdlib.h>

/* A replay from a later time starts so much earlier, to see the waits then under way begin. */
#define SEEK_MARGIN_NS (10 * NS_PER_S)
/* The lanes start and end a little apart, and are cut into files up to a chunk apart. */
#define LANE_SLACK_NS (100 * NS_PER_MS)
#define ROTATION_SLACK_NS (1500 * NS_PER_MS)
/* How far a growing run's state lane must reach past what is played, for membership's sake. */
#define FOLLOW_LOOKAHEAD_NS (750 * NS_PER_MS)

struct reel_plan {
	struct reel_run *run;
	uint64_t start_ns;
	uint64_t end_ns;
	struct agenda_item *items;
	size_t count;
	size_t capacity;
	bool is_repeat; /* its faults have been reported */
	bool failed;	/* memory ran out */
};

static void add(struct reel_plan *plan, struct agenda_item item)
{
	if (array_reserve(&plan->items, &plan->capacity, plan->count + 1) < 0)
		plan->failed = true;
	else
		plan->items[plan->count++] = item;
}

static uint64_t lane_end_ns(const struct reel_lane *lane)
{
	uint64_t end_ns = 0;

	for (size_t i = 0; i < lane->count; i++)
		end_ns = max_u64(end_ns, lane->chunks[i].until_ns);
	return end_ns;
}

/* From when a lane is whole again if the chunks before @chunk are not there. */
static uint64_t resume_ns(const struct reel_chunk *chunk)
{
	return max_u64(chunk->from_ns, chunk->whole_ns);
}

bool reel_plan_head_is_lost(const struct reel_run *run, const struct reel_lane *lane)
{
	const struct reel_chunk *first = lane->chunks;

	if (first->flags & CHUNK_AFTER_DROP)
		return true;
	if (!first->seq)
		return false;
	if (!first->file_seq || (first->part->has_junk && first->part->first_junk < first->offset))
		return true;
	/* Each file starts with a keyframe, and no chunk comes before a run's first file. */
	return lane == &run->state ? !(first->flags & CHUNK_KEYFRAME) : !first->files_missing;
}

bool reel_plan_tail_is_lost(const struct reel_run *run, const struct reel_lane *lane)
{
	const struct reel_chunk *last = lane->count ? &lane->chunks[lane->count - 1] : NULL;

	if (reel_lane_has_ended(lane))
		return false;
	for (const struct reel_part *part = run->parts; part; part = part->next)
		if (part->has_junk && (!last || part->last_file_seq > last->file_seq ||
				       (part == last->part && part->last_junk > last->offset)))
			return true;
	return false;
}

bool reel_plan_is_closed(const struct reel_run *run)
{
	for (const struct reel_part *part = run->parts; part; part = part->next)
		if (part->last_file_seq >= run->closed_files)
			return false;
	return true;
}

/* Whether the recorder was killed or is still running, with nothing lost that it wrote. */
static bool is_unfinished(const struct reel_run *run)
{
	if (reel_plan_is_closed(run) || reel_plan_tail_is_lost(run, &run->state))
		return false;
	if (!run->is_traced || reel_lane_has_ended(&run->trace))
		return !reel_lane_has_ended(&run->state);
	return !reel_plan_tail_is_lost(run, &run->trace);
}

void reel_plan_extent(const struct reel_run *run, uint64_t *start_ns, uint64_t *end_ns)
{
	*start_ns = min_u64(run->state.chunks[0].from_ns, run->state.chunks[0].first_ns);
	if (run->trace.count && reel_plan_head_is_lost(run, &run->state))
		*start_ns = min_u64(*start_ns, run->trace.chunks[0].from_ns);
	*end_ns = max_u64(lane_end_ns(&run->state), lane_end_ns(&run->trace));
	/* Stopping where both lanes are whole lets a later replay go on from exactly there. */
	if (is_unfinished(run) && !reel_lane_has_ended(&run->state))
		*end_ns = lane_end_ns(&run->state);
	if (is_unfinished(run) && run->is_traced && !reel_lane_has_ended(&run->trace))
		*end_ns = min_u64(*end_ns, lane_end_ns(&run->trace));
	*end_ns = max_u64(*end_ns, *start_ns);
}

/* Why chunks are absent between @before, which may be NULL, and @chunk. */
static enum gap_reason explain_hole(const struct reel_plan *plan, const struct reel_chunk *before,
				    const struct reel_chunk *chunk)
{
	if (before && before->files_missing != chunk->files_missing)
		return GAP_MISSING;
	if (chunk->flags & CHUNK_AFTER_DROP)
		return GAP_DROPPED;
	/* Junk has been reported already. */
	if (!plan->is_repeat && !chunk->part->has_junk && !(before && before->part->has_junk))
		message("%s: chunks are missing before the one at offset %" PRIu64,
			chunk->part->file->path, chunk->offset);
	plan->run->input.result.damaged = true;
	return GAP_DAMAGED;
}

static void plan_lane(struct reel_plan *plan, const struct reel_lane *lane)
{
	uint64_t vouched_ns = plan->start_ns;

	for (size_t i = 0; i < lane->count; i++) {
		const struct reel_chunk *chunk = &lane->chunks[i];
		const struct reel_chunk *before = i ? chunk - 1 : NULL;

		if (i ? !reel_chunk_follows_on(chunk) : reel_plan_head_is_lost(plan->run, lane))
			add(plan, agenda_gap(vouched_ns, resume_ns(chunk),
					     explain_hole(plan, before, chunk)));
		else if (i && chunk->from_ns > vouched_ns)
			add(plan, agenda_gap(vouched_ns, chunk->from_ns, GAP_PAUSED));
		vouched_ns = max_u64(vouched_ns, chunk->until_ns);
	}
	if (reel_plan_tail_is_lost(plan->run, lane))
		add(plan, agenda_gap(vouched_ns, plan->end_ns, GAP_DAMAGED));
}

/* Whether the trace ran to the end, however long the recorder then took to close its counters. */
static bool traced_to_the_end(const struct reel_stream *stream)
{
	const struct reel_setup *setup = &stream->setup;
	const char *window_ns = reel_setup_fact(setup, "window_ns", NULL);

	return reel_lane_has_ended(&stream->run->trace) && window_ns &&
	       (!strcmp(reel_setup_fact(setup, "sched", ""), "always") ||
		!strcmp(window_ns, reel_setup_fact(setup, "interval_ns", "")));
}

static void cut_trace(struct reel_plan *plan, uint64_t time_ns)
{
	const struct reel_run *run = plan->run;

	if (time_ns < plan->end_ns || reel_plan_tail_is_lost(run, &run->trace))
		add(plan, (struct agenda_item){ time_ns, .type = AGENDA_TRACE_CUT });
}

/* The trace counts only where the state lane can say whose threads it shows. */
static void plan_tracing(struct reel_plan *plan, struct reel_stream *stream)
{
	const struct reel_run *run = plan->run;
	const struct reel_chunk *first = run->trace.chunks;
	uint64_t start_ns = max_u64(plan->start_ns, first->seq ? resume_ns(first) : first->from_ns);
	uint64_t end_ns = lane_end_ns(&run->trace);
	uint64_t slack_ns = reel_lane_has_ended(&run->trace) ? LANE_SLACK_NS : ROTATION_SLACK_NS;

	if (reel_plan_head_is_lost(run, &run->trace)) {
		start_ns = plan->start_ns;
	} else if (first->seq && first->from_ns > plan->start_ns + LANE_SLACK_NS) {
		add(plan, agenda_gap(plan->start_ns, start_ns, GAP_PAUSED));
		start_ns = plan->start_ns;
	}
	if (plan->end_ns > end_ns + slack_ns && !traced_to_the_end(stream) &&
	    !reel_plan_tail_is_lost(run, &run->trace) &&
	    (reel_lane_has_ended(&run->trace) || reel_plan_is_closed(run)))
		add(plan, agenda_gap(max_u64(end_ns, start_ns), plan->end_ns, GAP_PAUSED));
	if (!reel_lane_has_ended(&run->state))
		end_ns = min_u64(end_ns, lane_end_ns(&run->state));
	stream->trace_start_ns = max_u64(start_ns, stream->seek.trace_ns);
	stream->trace_end_ns = max_u64(end_ns, stream->trace_start_ns);
	if (!(reel_lane_has_ended(&run->trace) && end_ns == lane_end_ns(&run->trace)))
		cut_trace(plan, max_u64(end_ns, stream->start_ns));
	if (stream->trace_end_ns == stream->trace_start_ns)
		return;
	add(plan, (struct agenda_item){ stream->trace_start_ns, .type = AGENDA_TRACING_ON });
	add(plan, (struct agenda_item){ stream->trace_end_ns, .type = AGENDA_TRACING_OFF });
}

static void plan_trace(struct reel_plan *plan, struct reel_stream *stream)
{
	struct reel_run *run = plan->run;

	stream->trace_start_ns = stream->trace_end_ns = stream->start_ns;
	if (!run->is_traced)
		return;
	plan_lane(plan, &run->trace);
	if (!run->trace.count) {
		if (reel_plan_tail_is_lost(run, &run->trace))
			cut_trace(plan, stream->start_ns);
		return;
	}
	if (reel_setup_can_decode(&stream->setup)) {
		plan_tracing(plan, stream);
		return;
	}
	/* A recorder that could not trace may still have ended the lane. */
	if (!run->input.info.events)
		return;
	message("%s: the trace is left out, since no sound copy of its formats is left",
		run->input.info.path);
	run->input.result.damaged = true;
	add(plan, agenda_gap(plan->start_ns, plan->end_ns, GAP_DAMAGED));
}

/* Both lanes show the same missing file or drop, which is one gap. */
static void join_gaps(struct reel_plan *plan)
{
	struct agenda_item *latest[GAP_REASONS] = { NULL };
	size_t kept = 0;

	agenda_sort(plan->items, plan->count);
	for (size_t i = 0; i < plan->count; i++) {
		struct agenda_item item = plan->items[i];
		struct agenda_item **same =
			item.type == AGENDA_GAP ? &latest[item.gap.reason] : NULL;

		if (same && *same && item.time_ns <= (*same)->gap.end_ns) {
			(*same)->gap.end_ns = max_u64((*same)->gap.end_ns, item.gap.end_ns);
			continue;
		}
		if (same)
			*same = &plan->items[kept];
		plan->items[kept++] = item;
	}
	plan->count = kept;
}

/* Of the trace lane: steps over the chunks that hold nothing from @time_ns on. */
static size_t first_needed(const struct reel_lane *lane, uint64_t time_ns)
{
	size_t i = 0;

	while (i + 1 < lane->count && lane->chunks[i + 1].whole_ns <= time_ns &&
	       lane->chunks[i].until_ns <= time_ns)
		i++;
	/* The chunk before a pause or a hole tells which of the two it is. */
	return i && lane->chunks[i].from_ns > time_ns ? i - 1 : i;
}

struct reel_start reel_plan_start(const struct reel_run *run, uint64_t from_ns)
{
	struct reel_start start = { 0 };
	bool scan_follows = false;
	uint64_t end_ns;

	reel_plan_extent(run, &start.state_ns, &end_ns);
	for (size_t i = 1; i < run->state.count; i++) {
		const struct reel_chunk *chunk = &run->state.chunks[i];

		if (!(chunk->flags & CHUNK_KEYFRAME) || chunk->first_ns >= end_ns ||
		    chunk->first_ns > from_ns)
			continue;
		scan_follows = chunk->first_ns + SEEK_MARGIN_NS > from_ns;
		if (!scan_follows) {
			start.state_chunk = i;
			start.state_ns = max_u64(start.state_ns, chunk->first_ns);
		}
	}
	/* The forks before the margin are needed only if no later scan places their threads. */
	start.trace_ns = start.state_ns;
	if (scan_follows)
		start.trace_ns = max_u64(start.state_ns, sub_or_zero(from_ns, SEEK_MARGIN_NS));
	if (start.state_chunk || start.trace_ns > start.state_ns)
		start.trace_chunk = first_needed(&run->trace, start.trace_ns);
	return start;
}

void reel_plan_seek(struct reel_stream *stream, uint64_t from_ns)
{
	struct reel_start start = reel_plan_start(stream->run, from_ns);

	stream->start_ns = start.state_ns;
	stream->seek = start;
	stream->lookahead.next = stream->player.next = stream->state_checked = start.state_chunk;
	stream->trace_checked = start.trace_chunk;
	stream->wall_offset_ns = stream->run->state.chunks[start.state_chunk].wall_offset_ns;
}

static void plan_clocks(struct reel_plan *plan, size_t first_chunk)
{
	const struct reel_lane *state = &plan->run->state;

	for (size_t i = first_chunk + 1; i < state->count; i++) {
		const struct reel_chunk *chunk = &state->chunks[i];

		if (chunk->wall_offset_ns != chunk[-1].wall_offset_ns)
			add(plan, (struct agenda_item){ chunk->from_ns, AGENDA_CLOCK,
							.wall_offset_ns = chunk->wall_offset_ns });
	}
}

/* The time before which no chunk that is still to come can change the plan. */
static uint64_t settled_ns(const struct reel_plan *plan)
{
	const struct reel_run *run = plan->run;
	uint64_t limit_ns = sub_or_zero(lane_end_ns(&run->state), FOLLOW_LOOKAHEAD_NS);

	if (run->is_traced && !reel_lane_has_ended(&run->trace))
		limit_ns = min_u64(limit_ns, lane_end_ns(&run->trace));
	/* The other lane may yet lengthen a gap. */
	for (size_t i = plan->count; i--;)
		if (plan->items[i].type == AGENDA_GAP && plan->items[i].gap.end_ns >= limit_ns)
			limit_ns = min_u64(limit_ns, plan->items[i].time_ns);
	return limit_ns;
}

static void keep_between(struct reel_plan *plan, uint64_t from_ns, uint64_t to_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i].time_ns >= from_ns && plan->items[i].time_ns < to_ns)
			plan->items[kept++] = plan->items[i];
	plan->count = kept;
}

int reel_plan(struct reel_stream *stream, bool may_grow)
{
	struct reel_plan plan = { .run = stream->run, .is_repeat = stream->was_planned };
	uint64_t from_ns = stream->planned_ns;
	int ret;

	reel_plan_extent(plan.run, &plan.start_ns, &plan.end_ns);
	stream->end_ns = plan.end_ns;
	plan_lane(&plan, &plan.run->state);
	plan_trace(&plan, stream);
	stream->is_unfinished = is_unfinished(plan.run);
	if (stream->is_unfinished)
		add(&plan, agenda_gap(plan.end_ns, plan.end_ns, GAP_UNFINISHED));
	join_gaps(&plan);
	plan_clocks(&plan, stream->seek.state_chunk);

	stream->was_planned = true;
	stream->planned_ns = may_grow ? max_u64(from_ns, settled_ns(&plan)) : UINT64_MAX;
	if (may_grow && !reel_lane_has_ended(&plan.run->trace))
		stream->trace_end_ns = UINT64_MAX;
	keep_between(&plan, from_ns, stream->planned_ns);
	ret = plan.failed ? error_nomem(stream->err) :
			    agenda_add(&stream->agenda, plan.items, plan.count, stream->err);
	free(plan.items);
	return ret;
}
