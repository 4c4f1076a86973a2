// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/timeline.h"

#include "analyze/replay/moves.h"

static void send_gap(struct timeline *timeline, struct event_gap gap)
{
	gap.end_ns = min_u64(gap.end_ns, timeline->counting_edge_ns);
	results_send_event(&timeline->core->results,
			   &(struct event){ .type = EVENT_GAP, .gap = &gap }, 0);
}

static void send_span(struct core *core, enum result_type type, uint32_t window,
		      struct time_span span)
{
	struct result *result = results_new(&core->results, type, 0);

	if (!result)
		return;
	result->window = window;
	result->span = span;
	results_send(&core->results, result);
}

/* The first of the caller's spans that ends after @ns. */
static struct time_span span_after(const struct timeline *timeline, uint64_t ns)
{
	const struct replay_options *options = &timeline->options;

	for (size_t i = 0; i < options->span_count; i++)
		if (ns < options->spans[i].to_ns)
			return options->spans[i];
	return (struct time_span){ options->span_count ? NEVER : 0, NEVER };
}

/* Whether the present is wanted, and until when that holds. */
static bool is_wanted(const struct timeline *timeline, uint64_t *until_ns)
{
	uint64_t now_ns = timeline->core->clock.now_ns;
	struct time_span span = span_after(timeline, now_ns);

	if (now_ns >= timeline->to_ns)
		*until_ns = NEVER;
	else if (now_ns < timeline->from_ns)
		*until_ns = timeline->from_ns;
	else if (now_ns < span.from_ns)
		*until_ns = span.from_ns;
	else {
		*until_ns = min_u64(span.to_ns, timeline->to_ns);
		return true;
	}
	return false;
}

static void send_counting(struct timeline *timeline, uint64_t from_ns, bool warm)
{
	struct core *core = timeline->core;
	struct result *result = results_new(&core->results, RESULT_COUNTING, 0);

	if (!result)
		return;
	result->counting = (struct result_counting){
		.now_ns = core->clock.now_ns,
		.span = { max_u64(from_ns, max_u64(timeline->windows.origin_ns, timeline->from_ns)),
			  min_u64(timeline->counting_edge_ns, timeline->options.end_ns) },
		.warm = warm,
		/* What a replay of its own left open, it has counted itself if a gap cut it. */
		.continues = warm && (core->clock.counting || !timeline_lacks_trace(timeline)),
		.waits_were_cut = !core->clock.counting && timeline->cut_ns == core->clock.now_ns,
	};
	results_send(&core->results, result);
}

static void start_counting(struct timeline *timeline)
{
	struct core *core = timeline->core;
	struct replay_clock *clock = &core->clock;
	uint64_t now_ns = clock->now_ns, from_ns = span_after(timeline, now_ns).from_ns;
	bool warm = from_ns == now_ns && clock->started_ns < now_ns;

	send_counting(timeline, from_ns, warm);
	moves_credit_cpus(core);
	windows_clock(&timeline->windows);
	clock->counting = true;
	clock->counting_since_ns = now_ns;
	timeline->covered_since_ns = max_u64(now_ns, timeline->absent_until_ns);
	groups_announce_all(&core->groups);
	windows_start_counting(&timeline->windows, warm);
	if (warm)
		measures_call(resume, core);
	if (clock->blind)
		send_gap(timeline, timeline->last_gap);
}

static void stop_counting(struct timeline *timeline, uint64_t to_ns)
{
	struct core *core = timeline->core;

	/* A wait is counted where it ends, if only as unmeasured, and what follows a span has been.
	 */
	if (span_after(timeline, core->clock.counting_since_ns).to_ns != to_ns)
		moves_count_open(core);
	measures_call(settle, core, true);
	windows_stop_counting(&timeline->windows);
	send_span(core, RESULT_COVERED, core->window->number,
		  (struct time_span){ timeline->covered_since_ns, to_ns });
	core->clock.counting = false;
}

/* That time is not covered, and the waits under way stay open, for a later replay to go on. */
void timeline_lack_trace(struct timeline *timeline, uint64_t end_ns)
{
	struct core *core = timeline->core;
	uint64_t now_ns = core->clock.now_ns;
	bool counting = core->clock.counting;

	if (counting && timeline->covered_since_ns < now_ns) {
		moves_credit_cpus(core);
		moves_count_open(core);
		measures_call(settle, core, true);
		core_window_number(core, core->window);
		send_span(core, RESULT_COVERED, core->window->number,
			  (struct time_span){ timeline->covered_since_ns, now_ns });
	}
	core->clock.counting = false;
	moves_lose(core, -1, now_ns);
	core->clock.counting = counting;
	timeline->absent_until_ns = max_u64(timeline->absent_until_ns, end_ns);
	timeline->covered_since_ns = timeline->absent_until_ns;
}

/* Sends all that is not by window, and then @type. */
static void flush_all(struct timeline *timeline, enum result_type type)
{
	struct core *core = timeline->core;
	struct result *result;

	measures_release_groups(core);
	measures_call(flush, core);
	threads_flush(core, type == RESULT_END);
	for (struct group *group = core->groups.all; group; group = group->next)
		measures_call(flush_group, core, group);
	result = results_new(&core->results, type, 0);
	if (!result)
		return;
	result->end = (struct result_end){ timeline->epoch, core->omitted_switches };
	results_send(&core->results, result);
	core->omitted_switches = 0;
}

/* To the sink, it is as if the input ended here and an append went on. */
static void sync_all(struct timeline *timeline)
{
	struct core *core = timeline->core;
	uint64_t now_ns = core->clock.now_ns;

	send_span(core, RESULT_COVERED, timeline->windows.to_sync,
		  (struct time_span){ min_u64(timeline->covered_since_ns, now_ns), now_ns });
	timeline->covered_since_ns = max_u64(timeline->covered_since_ns, now_ns);
	timeline->windows.to_sync = 0;
	flush_all(timeline, RESULT_SYNC);
	send_counting(timeline, now_ns, true);
}

void timeline_catch_up(struct timeline *timeline)
{
	struct replay_clock *clock = &timeline->core->clock;

	if (timeline->windows.to_sync)
		sync_all(timeline);
	timeline->is_dark = clock->now_ns < clock->dark_until_ns;
	clock_set_traced(clock, clock->counting && clock->tracing && !timeline->is_dark &&
					!timeline_lacks_trace(timeline));
}

/* Does what is due at the present, on the way to an event at @next_ns. */
static void cross_edge(struct timeline *timeline, uint64_t next_ns)
{
	struct replay_clock *clock = &timeline->core->clock;
	bool wanted = clock->counting;

	windows_clock(&timeline->windows);
	if (clock->now_ns >= clock->blind_until_ns)
		clock->blind = false;
	if (clock->now_ns >= timeline->counting_edge_ns)
		wanted = is_wanted(timeline, &timeline->counting_edge_ns);
	if (clock->counting && !wanted)
		stop_counting(timeline, clock->now_ns);
	windows_cross(&timeline->windows, min_u64(next_ns, timeline->counting_edge_ns));
	if (!clock->counting && wanted)
		start_counting(timeline);
	timeline_catch_up(timeline);
}

static uint64_t next_edge_ns(const struct timeline *timeline)
{
	const struct replay_clock *clock = &timeline->core->clock;
	uint64_t edge_ns = min_u64(windows_edge_ns(&timeline->windows), timeline->counting_edge_ns);

	if (timeline->is_dark)
		edge_ns = min_u64(edge_ns, clock->dark_until_ns);
	return min_u64(edge_ns, clock->blind ? clock->blind_until_ns : NEVER);
}

uint64_t timeline_quiet_until_ns(const struct timeline *timeline)
{
	bool quiet = timeline->core->clock.tracing && !timeline_lacks_trace(timeline);

	return quiet ? next_edge_ns(timeline) : 0;
}

static void start_timeline(struct timeline *timeline, uint64_t now_ns)
{
	const struct replay_options *options = &timeline->options;
	struct core *core = timeline->core;
	int64_t wall_offset_ns = core->clock.wall_offset_ns;

	if (!timeline->epoch &&
	    (options->from.kind == MOMENT_DATE || options->to.kind == MOMENT_DATE))
		core->results.status =
			error_set(core->results.err, -EINVAL,
				  "it does not tell the date; give --from and --to as "
				  "offsets, such as 90s, or say when it began with --start");
	timeline->started = true;
	core->clock.now_ns = core->clock.started_ns = now_ns;
	timeline->from_ns = moment_resolve(options->from, now_ns, wall_offset_ns, 0);
	timeline->to_ns = moment_resolve(options->to, now_ns, wall_offset_ns, NEVER);
	windows_start(&timeline->windows, core, options, timeline->from_ns);
	cross_edge(timeline, now_ns);
}

/*
 * Windows are half-open, so a scheduler event at an edge lies beyond it. Anything else there, such
 * as a window's samples, sums up the time before.
 */
void timeline_advance(struct timeline *timeline, const struct event *event)
{
	struct core *core = timeline->core;
	struct replay_clock *clock = &core->clock;
	uint64_t time_ns = max_u64(event->time_ns, clock->now_ns), edge_ns;

	/* Once the stream goes on past the end of tracing, the waits that were under way are cut.
	 */
	if (timeline->tracing_ends && time_ns > clock->now_ns) {
		timeline->tracing_ends = false;
		moves_lose(core, -1, clock->now_ns);
	}
	if (!timeline->started)
		start_timeline(timeline, time_ns);
	while (!core->results.status &&
	       (edge_ns = next_edge_ns(timeline)) < time_ns + event_is_sched(event)) {
		clock_set(clock, max_u64(clock->now_ns, edge_ns));
		cross_edge(timeline, time_ns);
	}
	clock_set(clock, time_ns);
	if (event_is_sched(event) && !clock->tracing_is_stated) {
		windows_clock(&timeline->windows);
		clock->tracing = true;
		timeline_catch_up(timeline);
	}
}

void timeline_take_gap(struct timeline *timeline, const struct event_gap *given)
{
	struct replay_clock *clock = &timeline->core->clock;
	struct event_gap gap = *given;

	gap.end_ns = max_u64(gap.end_ns, clock->now_ns);
	if (clock->counting)
		send_gap(timeline, gap);
	/* The waits under way at the end stay open, for a later replay to finish. */
	if (gap.reason == GAP_UNFINISHED)
		return;
	windows_clock(&timeline->windows);
	if (gap.reason == GAP_MISSING)
		timeline_lack_trace(timeline, gap.end_ns);
	moves_lose(timeline->core, gap.cpu, gap.end_ns);
	timeline->cut_ns = clock->now_ns;
	if (gap.cpu < 0)
		clock->dark_until_ns = max_u64(clock->dark_until_ns, gap.end_ns);
	if (gap.end_ns >= clock->blind_until_ns) {
		clock->blind_until_ns = gap.end_ns;
		timeline->last_gap = gap;
		timeline->last_gap.lost_events = 0;
	}
	clock->blind = clock->now_ns < clock->blind_until_ns;
}

void timeline_take_tracing(struct timeline *timeline, bool on)
{
	struct core *core = timeline->core;
	struct replay_clock *clock = &core->clock;

	windows_clock(&timeline->windows);
	clock->tracing_is_stated = true;
	if (on && !clock->tracing) {
		if (clock->counting && !timeline->from_ns)
			send_span(core, RESULT_TRACE_START, 0,
				  (struct time_span){ timeline->windows.origin_ns, clock->now_ns });
		moves_lose(core, -1, clock->now_ns);
		clock->dark_until_ns = max_u64(clock->dark_until_ns, clock->now_ns);
	}
	timeline->tracing_ends = clock->tracing && !on;
	clock->tracing = on;
}

void timeline_finish(struct timeline *timeline)
{
	const struct replay_clock *clock = &timeline->core->clock;
	bool ends_with_event = clock->tracing || (clock->now_ns == timeline->covered_since_ns &&
						  !timeline->options.end_ns);

	/* Unless the input says where it ends, its last event is part of what it covers. */
	if (clock->counting)
		stop_counting(timeline,
			      clock->now_ns + (ends_with_event && !clock->tracing_is_stated));
	flush_all(timeline, RESULT_END);
}
