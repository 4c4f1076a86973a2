// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/cut/selection.h"

#include "analyze/input/reel/plan.h"

static int discard(struct sink *sink, const struct event *events, size_t count)
{
	(void)sink, (void)events, (void)count;
	return 0;
}

/* Opening a run loads the chunks of which it has several copies. */
static void forget_wanted(struct reel_lane *lane)
{
	for (size_t i = 0; i < lane->count; i++)
		lane->chunks[i].was_wanted = false;
}

static int read_once(struct reel_run *run, uint64_t from_ns, uint64_t to_ns, struct error *err)
{
	struct sink sink = { .put = discard, .names = names_new() };
	int ret;

	if (!sink.names)
		return error_nomem(err);
	forget_wanted(&run->state);
	forget_wanted(&run->trace);
	ret = run->input.ops->run(&run->input, &sink, from_ns, to_ns, err);
	names_free(sink.names);
	return ret;
}

/* Takes in what was read, and the header that ends the last one's gap. */
static void extend_over_read(struct lane_selection *part)
{
	const struct reel_lane *lane = part->lane;

	part->end = part->first;
	for (size_t i = part->first; i < lane->count; i++)
		if (lane->chunks[i].was_wanted)
			part->end = min_u64(i + 1 + lane->chunks[i].damaged, lane->count);
}

/* Takes in chunks until they vouch for more than @time_ns. Returns false if none does. */
static bool extend_past(struct lane_selection *part, uint64_t time_ns)
{
	const struct reel_lane *lane = part->lane;

	for (size_t i = part->first; i < lane->count; i++) {
		if (lane->chunks[i].until_ns > time_ns) {
			part->end = max_u64(part->end, i + 1);
			return true;
		}
	}
	return false;
}

/* A pause or a hole ahead keeps membership from trusting the scans behind it. */
static void extend_over_breaks(struct lane_selection *trace, uint64_t horizon_ns)
{
	const struct reel_chunk *chunks = trace->lane->chunks;

	for (size_t i = max_u64(trace->end, 1);
	     i < trace->lane->count && chunks[i - 1].until_ns <= horizon_ns; i++)
		if (chunks[i].from_ns > chunks[i - 1].until_ns)
			trace->end = i + 1;
}

static bool has_sound_keyframe(const struct lane_selection *state)
{
	for (size_t i = state->first; i < state->end; i++)
		if (state->lane->chunks[i].flags & CHUNK_KEYFRAME &&
		    !state->lane->chunks[i].damaged)
			return true;
	return false;
}

static void mark_lost_ends(struct lane_selection *part, const struct reel_run *run, bool to_the_end)
{
	const struct reel_lane *lane = part->lane;

	part->junk_before = part->end && !part->first && reel_plan_head_is_lost(run, lane) &&
			    !(lane->chunks->flags & CHUNK_AFTER_DROP);
	part->junk_after = to_the_end && reel_plan_tail_is_lost(run, lane);
}

int selection_find(struct selection *selection, struct reel_run *run, uint64_t from_ns,
		   uint64_t to_ns, struct error *err)
{
	struct lane_selection *state = &selection->state, *trace = &selection->trace;
	struct reel_start start = reel_plan_start(run, from_ns);
	int ret = read_once(run, from_ns, to_ns, err);
	bool to_the_end;

	if (ret < 0)
		return ret;
	*state = (struct lane_selection){ &run->state, .first = start.state_chunk };
	*trace = (struct lane_selection){ &run->trace, .first = start.trace_chunk };
	extend_over_read(state);
	extend_over_read(trace);

	/* What becomes of the time after a lane's end depends on how the whole run ends. */
	to_the_end = !extend_past(state, to_ns) || (run->is_traced && !extend_past(trace, to_ns));
	if (to_the_end) {
		state->end = run->state.count;
		trace->end = run->trace.count;
	}
	extend_over_breaks(trace, run->state.chunks[state->end - 1].until_ns);
	if (!has_sound_keyframe(state))
		state->first = 0;
	mark_lost_ends(state, run, to_the_end);
	mark_lost_ends(trace, run, to_the_end && run->is_traced);
	selection->is_closed = !to_the_end || reel_plan_is_closed(run);
	return 0;
}
