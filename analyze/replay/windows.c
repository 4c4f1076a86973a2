// SPDX-License-Identifier: Apache-2.0
/*
 * Opens and closes windows. Counters belong to the input's own, the recorded window. So does
 * latency, unless that one is closed or an interval was asked for: then it goes to a slice.
 */
#include "analyze/replay/state.h"
#include "format/base/limits.h"

/* Windows without an event, beyond this many and one for each event, are joined into one. */
#define FREE_EMPTY_WINDOWS 4096

/* The stored window that holds another part of @window, or 0. */
static int32_t find_stored(const struct replay *replay, const struct window *window)
{
	int64_t label_ns = (int64_t)window->start_ns + window->wall_offset_ns;

	for (size_t i = 0; window == replay->window && i < replay->options.held_count; i++) {
		const struct held *held = &replay->options.held[i];

		if (held->first_window && held->first_window_ns == label_ns &&
		    window->result.kind != WINDOW_BETWEEN)
			return held->first_window;
	}
	return 0;
}

int32_t window_number(struct replay *replay, struct window *window)
{
	window->id = -find_stored(replay, window);
	if (window->id)
		return window->id;
	if (replay->windows == LIMIT_WINDOWS)
		replay_over_limit(replay, "windows (a longer --interval makes fewer)",
				  LIMIT_WINDOWS);
	else
		window->id = ++replay->windows;
	return window->id;
}

static void clock_window(const struct replay *replay, struct window *window, uint64_t ns)
{
	if (replay->blind)
		window->result.gap_ns += ns;
	else if (replay->tracing)
		window->result.traced_ns += ns;
}

void windows_clock(struct replay *replay)
{
	if (replay->counting) {
		clock_window(replay, &replay->recorded, replay->now_ns - replay->clocked_ns);
		clock_window(replay, &replay->slice, replay->now_ns - replay->clocked_ns);
	}
	replay->clocked_ns = replay->now_ns;
}

static void open_window(struct replay *replay, struct window *window, enum window_kind kind,
			uint64_t start_ns, uint64_t end_ns)
{
	windows_clock(replay);
	*window = (struct window){
		.open = true,
		.clipped = start_ns < replay->from_ns,
		.start_ns = max_u64(start_ns, min_u64(replay->from_ns, replay->now_ns)),
		.end_ns = end_ns,
		.wall_offset_ns = replay->wall_offset_ns,
		.result = { .kind = kind, .key_ns = start_ns },
	};
	if (window == &replay->slice || !replay->options.interval_ns)
		replay->window = window;
}

/* Sends what @window holds so far. A slice in which nothing happened is left out. */
static void send_window(struct replay *replay, struct window *window)
{
	bool has_latency = window == replay->window;
	struct result *result;

	windows_clock(replay);
	if (has_latency) {
		sched_credit_all(replay);
		blame_settle(replay);
	}
	if (!replay->counting || !window->open)
		return;
	if (window->id || (has_latency && replay->dirty) ||
	    (window == &replay->recorded && replay->now_ns > window->start_ns))
		window_id(replay, window);
	if (has_latency)
		groups_send_figures(replay);
	result = window->id ? replay_result(replay, RESULT_WINDOW, 0) : NULL;
	if (!result)
		return;
	result->window = window->id;
	result->label_ns = (int64_t)window->start_ns + window->wall_offset_ns;
	result->closed = window->result;
	result->closed.complete &= !window->clipped;
	result->closed.duration_ns = replay->now_ns - window->start_ns;
	replay_send(replay, result);
}

static void close_window(struct replay *replay, struct window *window)
{
	send_window(replay, window);
	window->open = false;
	window->end_ns = NEVER;
}

static void open_slice(struct replay *replay, uint64_t next_ns)
{
	uint64_t interval_ns = replay->options.interval_ns, now_ns = replay->now_ns;
	uint64_t start_ns, count;

	if (!interval_ns) {
		open_window(replay, &replay->slice, WINDOW_BETWEEN, now_ns, NEVER);
		return;
	}
	start_ns = now_ns - (now_ns - replay->options.origin_ns) % interval_ns;
	count = (next_ns - start_ns) / interval_ns;
	if (count + replay->slices <= FREE_EMPTY_WINDOWS + replay->events || !count)
		count = 1;
	replay->slices++;
	open_window(replay, &replay->slice, WINDOW_INTERVAL, start_ns,
		    start_ns + count * interval_ns);
}

void windows_start(struct replay *replay)
{
	if (!replay->options.origin_ns || replay->options.origin_ns > replay->now_ns)
		replay->options.origin_ns = replay->now_ns;
	replay->clocked_ns = replay->now_ns;
	open_slice(replay, replay->now_ns);
	if (!replay->options.interval_ns)
		replay->slice.result.key_ns = NOT_SEEN;
}

static void close_recorded(struct replay *replay)
{
	close_window(replay, &replay->recorded);
	if (!replay->options.interval_ns)
		open_slice(replay, replay->now_ns);
}

void windows_open(struct replay *replay, const struct record_window *opened)
{
	uint64_t start_ns = min_u64(opened->start_ns, replay->now_ns);

	if (replay->recorded.open && replay->recorded.end_ns == NEVER &&
	    replay->recorded_start_ns == start_ns)
		return;
	if (replay->recorded.open)
		close_recorded(replay);
	if (!replay->options.interval_ns)
		close_window(replay, &replay->slice);
	sched_credit_all(replay);
	groups_add_usage(replay);
	replay->recorded_count++;
	replay->recorded_start_ns = start_ns;
	open_window(replay, &replay->recorded, WINDOW_RECORDED, start_ns, NEVER);
}

/* It stays open for the rest of this instant, in case tracing ends with it. */
void windows_close(struct replay *replay, const struct record_window *closed)
{
	if (!replay->recorded.open)
		windows_open(replay, closed);
	replay->recorded.end_ns = replay->now_ns;
	replay->recorded.result.complete = closed->complete;
}

uint64_t windows_edge_ns(const struct replay *replay)
{
	return min_u64(replay->recorded.end_ns, replay->slice.end_ns);
}

void windows_cross(struct replay *replay, uint64_t next_ns)
{
	if (replay->recorded.end_ns <= replay->now_ns)
		close_recorded(replay);
	if (replay->slice.end_ns <= replay->now_ns) {
		replay->slice.result.complete = true;
		close_window(replay, &replay->slice);
		open_slice(replay, next_ns);
	}
}

/* Fills in a counter that the recorder left to the trace. */
static void count_from_trace(struct replay *replay, struct event_sample *sample)
{
	const struct window *window = &replay->recorded;
	const struct group *group = groups_find(replay, sample->cgroup);
	uint64_t since_ns = max_u64(window->start_ns, group->defined_ns);
	struct usage usage;

	/* The trace has counted since then, even in a cgroup that the recorder matched later. */
	if (sample->start_ns > since_ns) {
		sample->duration_ns += sample->start_ns - since_ns;
		sample->start_ns = since_ns;
	}
	if (replay->usage_ns != replay->now_ns) {
		replay->usage_is_whole = sched_credit_all(replay);
		groups_add_usage(replay);
	}
	windows_clock(replay);
	usage = group_usage(replay, group, sample->flags & SAMPLE_SELF_ONLY);
	if (!strcmp(sample->event, "context-switches"))
		sample->count = usage.switches;
	else if (!strcmp(sample->event, "cpu-migrations"))
		sample->count = usage.migrations;
	else
		sample->count = usage.run_ns;
	if (!window->result.traced_ns)
		sample->status = SAMPLE_NOT_COUNTED;
	else if (window->result.traced_ns < replay->now_ns - window->start_ns ||
		 !replay->usage_is_whole)
		sample->status = SAMPLE_PARTIAL;
}

void windows_sample(struct replay *replay, const struct event *event)
{
	struct event_sample sample = *event->sample;

	if (!replay->recorded.open)
		windows_open(replay, &(struct record_window){ .start_ns = sample.start_ns });
	if (!replay->counting)
		return;
	if (replay->recorded.clipped) {
		/* A count cannot be divided at --from. */
		sample.status = SAMPLE_SKIPPED;
		sample.flags &= SAMPLE_GAUGE | SAMPLE_SELF_ONLY;
	} else if (sample.origin == ORIGIN_TRACE && sample.status <= SAMPLE_PARTIAL) {
		count_from_trace(replay, &sample);
	}
	groups_ensure_announced(replay, groups_find(replay, sample.cgroup));
	replay_send_event(replay, &(struct event){ .type = EVENT_SAMPLE, .sample = &sample },
			  window_id(replay, &replay->recorded));
}

static void start_counting(struct replay *replay, struct window *window, const struct held *resumed)
{
	window->id = 0;
	window->result.traced_ns = window->result.gap_ns = 0;
	if (resumed && resumed->last_window && window == replay->window &&
	    (int64_t)window->start_ns + window->wall_offset_ns == resumed->last_window_ns)
		window->id = -resumed->last_window;
	else if (replay->now_ns > replay->started_ns)
		window->start_ns = replay->now_ns;
}

void windows_start_counting(struct replay *replay, const struct held *resumed)
{
	start_counting(replay, &replay->recorded, resumed);
	start_counting(replay, &replay->slice, resumed);
}

int32_t windows_stop_counting(struct replay *replay)
{
	replay->slice.result.complete = replay->slice.end_ns == replay->now_ns;
	send_window(replay, &replay->recorded);
	send_window(replay, &replay->slice);
	return replay->window->id;
}
