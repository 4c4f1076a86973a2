// SPDX-License-Identifier: Apache-2.0
/* Dispatches events, and keeps the clock, the gaps and the stretches of time that count. */
#include <stdlib.h>

#include "analyze/replay/state.h"
#include "format/base/limits.h"

#define CACHE_LINE_BYTES 64
#define CACHED_THREADS 2048 /* no more than this stay in the cache by themselves */
#define PREFETCH_EVENTS 12

void replay_fail(struct replay *replay, int code)
{
	if (replay->status)
		return;
	replay->status = code;
	if (code == -ENOMEM)
		error_format(replay->err, "out of memory");
	else if (code == -E2BIG)
		error_format(
			replay->err,
			"so many cgroups wait for each other that their blame has more than %d "
			"shares at once, which is the limit; a shorter --interval may make fewer",
			LIMIT_BLAME_SHARES);
}

void replay_spend(struct replay *replay, uint64_t steps)
{
	replay->effort.steps += steps;
	if (!replay->status &&
	    replay->effort.steps > LIMIT_FREE_STEPS + replay->events * LIMIT_STEPS_PER_EVENT)
		replay->status = error_set(
			replay->err, -E2BIG,
			"it has too few events for so many busy cgroups and windows, and is past the "
			"limit of %d steps for each; a longer --interval may take fewer",
			LIMIT_STEPS_PER_EVENT);
}

void replay_over_limit(struct replay *replay, const char *what, long limit)
{
	if (!replay->status)
		replay->status = error_set(replay->err, -E2BIG,
					   "more than %ld %s, which is past the limit; "
					   "check that the input is sound",
					   limit, what);
}

struct result *replay_result(struct replay *replay, enum result_type type, size_t extra)
{
	struct result *result = replay->status ? NULL : malloc(sizeof(*result) + extra);

	if (!result) {
		replay_fail(replay, -ENOMEM);
		return NULL;
	}
	*result = (struct result){
		.link.size_bytes = sizeof(*result) + extra,
		.type = type,
		.label_ns = replay_label(replay, replay->now_ns),
		.wall_offset_ns = replay->wall_offset_ns,
	};
	return result;
}

void replay_send(struct replay *replay, struct result *result)
{
	replay_check(replay, replay->sink->put(replay->sink, result));
}

void replay_send_event(struct replay *replay, const struct event *event, int32_t window)
{
	struct event unused;
	struct result *result =
		replay_result(replay, RESULT_EVENT, event_copy(&unused, event, NULL));

	if (!result)
		return;
	event_copy(&result->event, event, result + 1);
	result->window = window;
	replay_send(replay, result);
}

void replay_send_rows(struct replay *replay)
{
	size_t size = replay->row_count * sizeof(*replay->rows);
	struct result *result = size ? replay_result(replay, RESULT_WAITS, size) : NULL;

	if (result) {
		result->waits.count = replay->row_count;
		result->waits.rows = memcpy(result + 1, replay->rows, size);
		replay_send(replay, result);
	}
	replay->row_count = 0;
}

static void send_gap(struct replay *replay, struct event_gap gap)
{
	gap.end_ns = min_u64(gap.end_ns, replay->counting_edge_ns);
	replay_send_event(replay, &(struct event){ .type = EVENT_GAP, .gap = &gap }, 0);
}

/* Whether the present is wanted, and until when that holds. */
static bool is_wanted(const struct replay *replay, uint64_t *until_ns)
{
	uint64_t now_ns = replay->now_ns;

	*until_ns = now_ns < replay->from_ns ? replay->from_ns : NEVER;
	if (now_ns < replay->from_ns || now_ns >= replay->to_ns)
		return false;
	*until_ns = replay->to_ns;
	for (size_t i = 0; i < replay->options.held_count; i++) {
		const struct held *held = &replay->options.held[i];

		if (now_ns < held->from_ns) {
			*until_ns = min_u64(*until_ns, held->from_ns);
			break;
		}
		if (now_ns < held->to_ns) {
			*until_ns = held->to_ns;
			return false;
		}
	}
	return true;
}

/* The held stretch that ends now, if this replay has seen how it ended. */
static const struct held *find_resumed(const struct replay *replay)
{
	for (size_t i = 0; i < replay->options.held_count; i++)
		if (replay->options.held[i].to_ns == replay->now_ns &&
		    replay->started_ns < replay->now_ns)
			return &replay->options.held[i];
	return NULL;
}

static bool trace_is_absent(const struct replay *replay)
{
	return replay->now_ns < replay->absent_until_ns;
}

/* When the present stretch of wanted time began, which may be before the first event. */
static uint64_t wanted_since_ns(const struct replay *replay)
{
	uint64_t since_ns = max_u64(replay->options.origin_ns, replay->from_ns);

	for (size_t i = 0; i < replay->options.held_count; i++)
		if (replay->options.held[i].to_ns <= replay->now_ns)
			since_ns = max_u64(since_ns, replay->options.held[i].to_ns);
	return since_ns;
}

/* An earlier replay may have stored, without holding it, some of what now follows. */
static void send_redo(struct replay *replay)
{
	uint64_t to_ns = min_u64(replay->counting_edge_ns, replay->options.end_ns);
	struct result *result =
		to_ns > replay->now_ns ? replay_result(replay, RESULT_REDO, 0) : NULL;

	if (result) {
		result->held = (struct held){ .from_ns = wanted_since_ns(replay), .to_ns = to_ns };
		result->label_ns = replay_label(replay, result->held.from_ns);
		replay_send(replay, result);
	}
}

static void start_counting(struct replay *replay)
{
	const struct held *resumed = find_resumed(replay);
	struct result *result = NULL;

	if (replay->options.held_count)
		send_redo(replay);
	if (resumed && !trace_is_absent(replay))
		result = replay_result(replay, RESULT_RESUME, 0);
	if (result) {
		result->window = -resumed->last_window;
		result->waits_were_cut = replay->cut_ns == replay->now_ns;
		replay_send(replay, result);
	}
	sched_credit_all(replay);
	windows_clock(replay);
	replay->counting = true;
	replay->counting_since_ns = replay->now_ns;
	replay->held_since_ns = max_u64(replay->now_ns, replay->absent_until_ns);
	groups_announce(replay);
	windows_start_counting(replay, resumed);
	if (replay->blind)
		send_gap(replay, replay->last_gap);
}

static void send_held(struct replay *replay, uint64_t to_ns, int32_t window)
{
	struct result *result = replay_result(replay, RESULT_HELD, 0);

	if (result) {
		result->held = (struct held){ replay->held_since_ns, to_ns, .last_window = window };
		replay_send(replay, result);
	}
}

static bool held_begins_at(const struct replay *replay, uint64_t time_ns)
{
	for (size_t i = 0; i < replay->options.held_count; i++)
		if (replay->options.held[i].from_ns == time_ns)
			return true;
	return false;
}

static void stop_counting(struct replay *replay, uint64_t to_ns)
{
	/* A wait is counted where it ends, if only as unmeasured. */
	if (!held_begins_at(replay, to_ns))
		sched_count_open(replay);
	sched_stop_counting(replay);
	send_held(replay, to_ns, windows_stop_counting(replay));
	replay->counting = false;
}

/*
 * The trace up to @end_ns is in data that was not given. That time is not held, and the waits
 * under way stay open, so that --append can go on from here.
 */
static void lack_trace(struct replay *replay, uint64_t end_ns)
{
	bool counting = replay->counting;

	if (counting && replay->held_since_ns < replay->now_ns) {
		sched_credit_all(replay);
		sched_count_open(replay);
		sched_stop_counting(replay);
		send_held(replay, replay->now_ns, window_id(replay, replay->window));
	}
	replay->counting = false;
	sched_lose(replay, -1, replay->now_ns);
	replay->counting = counting;
	replay->held_since_ns = replay->absent_until_ns = max_u64(replay->absent_until_ns, end_ns);
}

/* Does what is due at the present, on the way to an event at @next_ns. */
static void cross_edge(struct replay *replay, uint64_t next_ns)
{
	bool wanted = replay->counting;

	windows_clock(replay);
	if (replay->now_ns >= replay->blind_until_ns)
		replay->blind = false;
	if (replay->now_ns >= replay->counting_edge_ns)
		wanted = is_wanted(replay, &replay->counting_edge_ns);
	if (replay->counting && !wanted)
		stop_counting(replay, replay->now_ns);
	windows_cross(replay, min_u64(next_ns, replay->counting_edge_ns));
	if (!replay->counting && wanted)
		start_counting(replay);
}

static uint64_t next_edge_ns(const struct replay *replay)
{
	return min_u64(min_u64(windows_edge_ns(replay), replay->counting_edge_ns),
		       replay->blind ? replay->blind_until_ns : NEVER);
}

static void start(struct replay *replay, uint64_t now_ns)
{
	const struct replay_options *options = &replay->options;

	if (!replay->epoch &&
	    (options->from.kind == MOMENT_DATE || options->to.kind == MOMENT_DATE))
		replay->status =
			error_set(replay->err, -EINVAL,
				  "it does not tell the date; give --from and --to as "
				  "offsets, such as 90s, or say when it began with --start");
	replay->started = true;
	replay->now_ns = replay->started_ns = now_ns;
	replay->from_ns = moment_resolve(options->from, now_ns, replay->wall_offset_ns, 0);
	replay->to_ns = moment_resolve(options->to, now_ns, replay->wall_offset_ns, NEVER);
	windows_start(replay);
	cross_edge(replay, now_ns);
}

/*
 * Moves the present to @event. Windows are half-open, so a scheduler event at an edge lies beyond
 * it. Anything else there, such as a window's samples, sums up the time before.
 */
static void advance(struct replay *replay, const struct event *event)
{
	uint64_t time_ns = max_u64(event->time_ns, replay->now_ns), edge_ns;

	if (!replay->started)
		start(replay, time_ns);
	while (!replay->status &&
	       (edge_ns = next_edge_ns(replay)) < time_ns + event_is_sched(event)) {
		replay->now_ns = max_u64(replay->now_ns, edge_ns);
		cross_edge(replay, time_ns);
	}
	replay->now_ns = time_ns;
	if (event_is_sched(event) && !replay->tracing_is_stated) {
		windows_clock(replay);
		replay->tracing = true;
	}
}

static void take_gap(struct replay *replay, const struct event *event)
{
	struct event_gap gap = *event->gap;

	gap.end_ns = max_u64(gap.end_ns, replay->now_ns);
	if (replay->counting)
		send_gap(replay, gap);
	/* The waits under way at the end stay open, for --append to finish. */
	if (gap.reason == GAP_UNFINISHED)
		return;
	windows_clock(replay);
	if (gap.reason == GAP_MISSING)
		lack_trace(replay, gap.end_ns);
	sched_lose(replay, gap.cpu, gap.end_ns);
	replay->cut_ns = replay->now_ns;
	if (gap.cpu < 0)
		replay->dark_until_ns = max_u64(replay->dark_until_ns, gap.end_ns);
	if (gap.end_ns >= replay->blind_until_ns) {
		replay->blind_until_ns = gap.end_ns;
		replay->last_gap = gap;
		replay->last_gap.lost_events = 0;
	}
	replay->blind = replay->now_ns < replay->blind_until_ns;
}

/* The trace starts now. If an earlier part of the run is held, what lies between is a gap. */
static void send_seam(struct replay *replay)
{
	struct event_gap gap = { .end_ns = replay->now_ns, .reason = GAP_MISSING, .cpu = -1 };
	const struct held *held = replay->options.held;
	size_t count = replay->options.held_count;

	while (count && held[count - 1].from_ns > gap.end_ns)
		count--;
	if (!count || held[count - 1].to_ns >= gap.end_ns || !replay->counting || replay->from_ns)
		return;
	/* What is held is nothing, or the part of this input before its trace. */
	if (!held[count - 1].to_ns || held[count - 1].from_ns >= replay->options.origin_ns)
		return;
	/* A gap is sent at its start. */
	replay->now_ns = held[count - 1].to_ns;
	send_gap(replay, gap);
	replay->now_ns = gap.end_ns;
}

/* Once the stream goes on past the end of tracing, the waits that were under way are cut. */
static void take_tracing(struct replay *replay, bool on)
{
	windows_clock(replay);
	replay->tracing_is_stated = true;
	if (on && !replay->tracing) {
		send_seam(replay);
		sched_lose(replay, -1, replay->now_ns);
		replay->dark_until_ns = max_u64(replay->dark_until_ns, replay->now_ns);
	}
	replay->tracing_ends = replay->tracing && !on;
	replay->tracing = on;
}

static void take_error(struct replay *replay, const struct event *event)
{
	if (replay->counting)
		replay_send_event(replay, event, 0);
}

static inline void dispatch_sched(struct replay *replay, const struct event *event)
{
	if (event->type == EVENT_SWITCH)
		sched_switch(replay, event);
	else if (event->type == EVENT_WAKEUP)
		sched_wakeup(replay, event);
	else if (event->type == EVENT_MIGRATE)
		sched_migrate(replay, event);
	else if (event->type == EVENT_FORK)
		sched_fork(replay, event);
	else if (event->type == EVENT_EXEC)
		sched_exec(replay, event);
	else if (event->type == EVENT_EXIT)
		sched_exit(replay, event);
}

/* What little is seen of a time that is not held must not count, or it would count again. */
static void take_sched(struct replay *replay, const struct event *event)
{
	bool counting = replay->counting;

	replay->counting &= !trace_is_absent(replay);
	if (replay->tracing)
		dispatch_sched(replay, event);
	replay->counting = counting;
}

static void dispatch(struct replay *replay, const struct event *event)
{
	switch ((enum event_type)event->type) {
	case EVENT_MEMBER:
		return sched_member(replay, event);
	case EVENT_RETIRE:
		return sched_retire(replay, event->tid);
	case EVENT_CGROUP:
		return groups_define(replay, event->new_cgroup);
	case EVENT_CGROUP_GONE:
		return groups_remove(replay, event->cgroup);
	case EVENT_CLOCK:
		replay->epoch = true;
		replay->wall_offset_ns = event->wall_offset_ns;
		return;
	case EVENT_TRACING:
		return take_tracing(replay, event->state);
	case EVENT_TRACE_CUT:
		return lack_trace(replay, NEVER);
	case EVENT_CPU_UNTRACED:
		return sched_lack_cpu(replay, event->cpu);
	case EVENT_CPU_STAT:
		return blame_read_stat(replay, event->cpu_stat);
	case EVENT_GAP:
		return take_gap(replay, event);
	case EVENT_WINDOW_OPEN:
		return windows_open(replay, event->window);
	case EVENT_SAMPLE:
		return windows_sample(replay, event);
	case EVENT_WINDOW_CLOSE:
		return windows_close(replay, event->window);
	case EVENT_ERROR:
		return take_error(replay, event);
	case EVENT_SOURCE:
	case EVENT_FACT:
		return replay_send_event(replay, event, 0);
	default:
		return take_sched(replay, event);
	}
}

/* What only describes the host may come before the stream's start, at any time. */
static bool moves_the_clock(const struct replay *replay, const struct event *event)
{
	if (event->type == EVENT_SOURCE || event->type == EVENT_FACT)
		return false;
	return replay->started || (event->type != EVENT_CLOCK && event->type != EVENT_CGROUP &&
				   event->type != EVENT_MEMBER);
}

static void take_slowly(struct replay *replay, const struct event *event)
{
	if (moves_the_clock(replay, event)) {
		if (replay->tracing_ends && event->time_ns > replay->now_ns) {
			replay->tracing_ends = false;
			sched_lose(replay, -1, replay->now_ns);
		}
		advance(replay, event);
	}
	dispatch(replay, event);
	replay->edge_ns = replay->tracing && !trace_is_absent(replay) ? next_edge_ns(replay) : 0;
}

static inline uint32_t tid_needed(const struct event *event)
{
	return event->type == EVENT_SWITCH ? event->next_tid : event->tid;
}

/* Asks for the memory that the events after @event need, one link of the chain at a time. */
static inline void prefetch(const struct replay *replay, const struct event *event)
{
	const struct intmap *threads = &replay->threads;
	const struct thread *thread;

	__builtin_prefetch(
		&threads->slots[intmap_home(threads, tid_needed(event + PREFETCH_EVENTS))]);
	thread = intmap_get(threads, tid_needed(event + PREFETCH_EVENTS * 2 / 3));
	for (size_t at = 0; thread && at < sizeof(*thread); at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)thread + at);
	thread = intmap_get(threads, tid_needed(event + PREFETCH_EVENTS / 3));
	if (!thread)
		return;
	__builtin_prefetch(thread->groups[TREE_NAMES]);
	__builtin_prefetch(&thread->groups[TREE_NAMES]->figures.culprits);
}

int replay_feed(struct replay *replay, const struct event *events, size_t count)
{
	for (const struct event *event = events; count-- && !replay->status; event++) {
		replay->events++;
		if (replay->threads.count > CACHED_THREADS && count >= PREFETCH_EVENTS)
			prefetch(replay, event);
		if (unlikely(event->time_ns >= replay->edge_ns || !event_is_sched(event))) {
			take_slowly(replay, event);
			continue;
		}
		replay->now_ns = max_u64(replay->now_ns, event->time_ns);
		dispatch_sched(replay, event);
	}
	replay_spend(replay, 0); /* the ledgers only count */
	return replay->status;
}

int replay_finish(struct replay *replay)
{
	bool ends_with_event = replay->tracing ||
			       (replay->now_ns == replay->held_since_ns && !replay->options.end_ns);
	struct result *result;

	/* Unless the input says where it ends, its last event is part of what it holds. */
	if (replay->counting)
		stop_counting(replay,
			      replay->now_ns + (ends_with_event && !replay->tracing_is_stated));
	replay_send_rows(replay);
	threads_finish(replay);
	groups_finish(replay);
	result = replay_result(replay, RESULT_END, 0);
	if (result) {
		result->end = (struct result_end){ replay->epoch, replay->omitted_switches };
		replay_send(replay, result);
	}
	return replay->status;
}

int replay_new(const struct replay_options *options, struct result_sink *sink, struct error *err,
	       struct replay **out)
{
	struct replay *replay = calloc(1, sizeof(*replay));

	if (!replay || groups_init(replay) < 0) {
		replay_free(replay);
		return error_nomem(err);
	}
	replay->options = *options;
	replay->sink = sink;
	replay->err = err;
	replay->recorded.end_ns = replay->slice.end_ns = NEVER;
	*out = replay;
	return 0;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	sched_done(replay);
	threads_done(replay);
	blame_done(replay);
	groups_done(replay);
	free(replay);
}
