// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/windows.h"

#include "analyze/replay/moves.h"

/* Windows without an event, beyond this many and one for each event, are joined into one. */
#define FREE_EMPTY_WINDOWS 4096
/* What the rows for one cgroup and window cost, in the steps of results_spend(). */
#define FIGURES_STEPS 256
/* What lies between two windows that all but touch is not worth a sync. */
#define MIN_SYNCED_BETWEEN_NS (100 * NS_PER_MS)

static void clock_window(const struct windows *windows, struct window *window)
{
	const struct replay_clock *clock = &windows->core->clock;

	if (clock->blind)
		window->result.gap_ns += clock->now_ns - windows->clocked_ns;
	else if (clock->tracing)
		window->result.traced_ns += clock->now_ns - windows->clocked_ns;
	window->result.events += windows->core->events - windows->clocked_events;
	window->result.switches += windows->core->switches - windows->clocked_switches;
}

void windows_clock(struct windows *windows)
{
	const struct replay_clock *clock = &windows->core->clock;

	if (clock->tracing && !clock->blind)
		windows->recorded.seen_ns += clock->now_ns - windows->clocked_ns;
	if (clock->counting) {
		clock_window(windows, &windows->recorded);
		clock_window(windows, &windows->slice);
	}
	windows->clocked_ns = clock->now_ns;
	windows->clocked_events = windows->core->events;
	windows->clocked_switches = windows->core->switches;
}

static void open_window(struct windows *windows, struct window *window, enum window_kind kind,
			uint64_t start_ns, uint64_t end_ns)
{
	struct core *core = windows->core;

	windows_clock(windows);
	*window = (struct window){
		.open = true,
		.clipped = start_ns < windows->from_ns,
		.start_ns = max_u64(start_ns, min_u64(windows->from_ns, core->clock.now_ns)),
		.end_ns = end_ns,
		.wall_offset_ns = core->clock.wall_offset_ns,
		.result = { .kind = kind,
			    .has_latency = window == &windows->slice || !windows->interval_ns,
			    .key_ns = start_ns },
	};
	if (window->result.has_latency)
		core->window = window;
}

static void send_busy_groups(struct core *core)
{
	if (core->groups.busy)
		core_window_number(core, core->window);
	for (struct group *group = core->groups.busy; group; group = group->next_busy) {
		results_spend(&core->results, FIGURES_STEPS);
		measures_call(send_group, core, group);
	}
	groups_clear_busy(&core->groups);
}

/* Sends what @window holds so far. A slice in which nothing was traced is left out. */
static void send_window(struct windows *windows, struct window *window)
{
	struct core *core = windows->core;

	windows_clock(windows);
	if (!core->clock.counting || !window->open)
		return;
	if (window == &windows->recorded && core->clock.now_ns > window->start_ns)
		core_window_number(core, window);
	if (window == core->window) {
		measures_call(end_window, core);
		send_busy_groups(core);
		core_remember_window(core);
	}
	window->result.complete &= !window->clipped;
	window->result.duration_ns = core->clock.now_ns - window->start_ns;
	if (window->number)
		core_send_window(core, window, RESULT_WINDOW);
	if (window == core->window)
		measures_release_groups(core);
}

static void close_window(struct windows *windows, struct window *window)
{
	struct core *core = windows->core;
	bool syncs = windows->live && core->clock.counting && window == core->window &&
		     (window->result.kind != WINDOW_BETWEEN ||
		      core->clock.now_ns - window->start_ns >= MIN_SYNCED_BETWEEN_NS);

	if (syncs) {
		measures_call(settle, core, false);
		moves_count_open(core);
	}
	send_window(windows, window);
	if (syncs)
		windows->to_sync = window->number;
	window->open = false;
	window->end_ns = NEVER;
}

static void open_slice(struct windows *windows, uint64_t next_ns)
{
	uint64_t interval_ns = windows->interval_ns, now_ns = windows->core->clock.now_ns;
	uint64_t events = windows->core->results.effort.events, start_ns, count;

	if (!interval_ns) {
		open_window(windows, &windows->slice, WINDOW_BETWEEN, now_ns, NEVER);
		return;
	}
	start_ns = now_ns - (now_ns - windows->origin_ns) % interval_ns;
	count = (next_ns - start_ns) / interval_ns;
	if (count + windows->slices <= FREE_EMPTY_WINDOWS + events || !count)
		count = 1;
	windows->slices++;
	open_window(windows, &windows->slice, WINDOW_INTERVAL, start_ns,
		    start_ns + count * interval_ns);
}

void windows_start(struct windows *windows, struct core *core, const struct replay_options *options,
		   uint64_t from_ns)
{
	uint64_t now_ns = core->clock.now_ns;

	*windows = (struct windows){
		.core = core,
		.recorded.end_ns = NEVER,
		.interval_ns = options->interval_ns,
		.origin_ns = options->origin_ns ? min_u64(options->origin_ns, now_ns) : now_ns,
		.from_ns = from_ns,
		.live = options->live,
	};
	core->recorded = &windows->recorded;
	open_slice(windows, now_ns);
	if (!windows->interval_ns)
		windows->slice.result.key_ns = NOT_SEEN;
}

static void close_recorded(struct windows *windows)
{
	moves_credit_cpus(windows->core);
	measures_call(cross_recorded, windows->core, false);
	close_window(windows, &windows->recorded);
	if (!windows->interval_ns)
		open_slice(windows, windows->core->clock.now_ns);
}

void windows_open(struct windows *windows, uint64_t start_ns)
{
	struct window *recorded = &windows->recorded;

	start_ns = min_u64(start_ns, windows->core->clock.now_ns);
	if (recorded->open && recorded->end_ns == NEVER && recorded->result.key_ns == start_ns)
		return;
	if (recorded->open)
		close_recorded(windows);
	moves_credit_cpus(windows->core);
	measures_call(cross_recorded, windows->core, true);
	if (!windows->interval_ns)
		close_window(windows, &windows->slice);
	open_window(windows, recorded, WINDOW_RECORDED, start_ns, NEVER);
}

/* It stays open for the rest of this instant, in case tracing ends with it. */
void windows_close(struct windows *windows, const struct record_window *closed)
{
	if (!windows->recorded.open)
		windows_open(windows, closed->start_ns);
	windows->recorded.end_ns = windows->core->clock.now_ns;
	windows->recorded.result.complete = closed->complete;
}

uint64_t windows_edge_ns(const struct windows *windows)
{
	return min_u64(windows->recorded.end_ns, windows->slice.end_ns);
}

void windows_cross(struct windows *windows, uint64_t next_ns)
{
	uint64_t now_ns = windows->core->clock.now_ns;

	if (windows->recorded.end_ns <= now_ns)
		close_recorded(windows);
	if (windows->slice.end_ns <= now_ns) {
		windows->slice.result.complete = true;
		close_window(windows, &windows->slice);
		open_slice(windows, next_ns);
	}
}

static void restart_window(struct core *core, struct window *window, bool warm)
{
	uint64_t now_ns = core->clock.now_ns;

	window->number = 0;
	window->result.traced_ns = window->result.gap_ns = 0;
	window->result.events = window->result.switches = 0;
	if (!warm && now_ns > core->clock.started_ns)
		window->start_ns = now_ns;
	window->result.skipped_ns = warm && window->open ? now_ns - window->start_ns : 0;
	/* The rest of a window adds its traced time to the first part, even if nothing happens. */
	if (window->result.skipped_ns && (core->clock.tracing || core->clock.blind))
		core_begin_window(core, window);
}

void windows_start_counting(struct windows *windows, bool warm)
{
	windows->core->sent_ns = windows->core->clock.now_ns;
	restart_window(windows->core, &windows->recorded, warm);
	restart_window(windows->core, &windows->slice, warm);
}

void windows_stop_counting(struct windows *windows)
{
	windows->slice.result.complete = windows->slice.end_ns == windows->core->clock.now_ns;
	send_window(windows, &windows->recorded);
	send_window(windows, &windows->slice);
}
