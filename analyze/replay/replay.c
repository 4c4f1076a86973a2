// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/replay.h"

#include <stdlib.h>

#include "analyze/replay/lives.h"
#include "analyze/replay/moves.h"
#include "analyze/replay/sched.h"
#include "analyze/replay/timeline.h"

#define CACHE_LINE_BYTES 64
#define CACHED_THREADS 2048 /* no more than this stay in the cache by themselves */
#define PREFETCH_EVENTS 12
#define HOT_GROUP_LINES 4 /* the measures keep what every wait touches at the front */

struct replay {
	uint64_t quiet_until_ns;
	struct timeline timeline;
	struct core core; /* last, for the measures' parts */
};

/* What little is seen of a time that is not covered must not count, or it would count again. */
static void take_sched(struct replay *replay, const struct event *event)
{
	struct replay_clock *clock = &replay->core.clock;
	bool counting = clock->counting;

	windows_clock(&replay->timeline.windows);
	clock->counting &= !timeline_lacks_trace(&replay->timeline);
	if (clock->tracing)
		sched_take(&replay->core, event);
	windows_clock(&replay->timeline.windows);
	clock->counting = counting;
}

static void prepare_sample(struct replay *replay, const struct event_sample *sample)
{
	if (!replay->core.recorded->open)
		windows_open(&replay->timeline.windows, sample->start_ns);
	if (sample->origin != ORIGIN_TRACE)
		return;
	windows_clock(&replay->timeline.windows);
	moves_credit_cpus(&replay->core);
}

static void dispatch(struct replay *replay, const struct event *event)
{
	struct timeline *timeline = &replay->timeline;
	struct core *core = &replay->core;

	switch ((enum event_type)event->type) {
	case EVENT_MEMBER:
	case EVENT_THREAD:
	case EVENT_FREEZER:
	case EVENT_RETIRE:
	case EVENT_UNSEEN:
	case EVENT_CPU_UNTRACED:
		return lives_take(core, event);
	case EVENT_CGROUP_INFO:
		return groups_describe(&core->groups, event->cgroup_info);
	case EVENT_CGROUP:
		return groups_define(&core->groups, event->new_cgroup);
	case EVENT_CGROUP_GONE:
		return groups_remove(&core->groups, event->cgroup);
	case EVENT_CLOCK:
		timeline->epoch = true;
		core->clock.wall_offset_ns = event->wall_offset_ns;
		return;
	case EVENT_TRACING:
		return timeline_take_tracing(timeline, event->state);
	case EVENT_TRACE_CUT:
		return timeline_lack_trace(timeline, NEVER);
	case EVENT_GAP:
		return timeline_take_gap(timeline, event->gap);
	case EVENT_WINDOW_OPEN:
		return windows_open(&timeline->windows, event->window->start_ns);
	case EVENT_WINDOW_CLOSE:
		return windows_close(&timeline->windows, event->window);
	case EVENT_ERROR:
		if (core->clock.counting)
			results_send_event(&core->results, event, 0);
		return;
	case EVENT_SOURCE:
	case EVENT_FACT:
		return results_send_event(&core->results, event, 0);
	case EVENT_SAMPLE:
		prepare_sample(replay, event->sample);
		break;
	default:
		if (event_is_sched(event))
			return take_sched(replay, event);
	}
	measures_call(take, core, event);
}

/* What only describes the host may come before the stream's start, at any time. */
static bool moves_the_clock(const struct replay *replay, const struct event *event)
{
	uint32_t timeless = EVENT_BIT(SOURCE) | EVENT_BIT(FACT);

	if (!replay->timeline.started)
		timeless |= EVENT_BIT(CLOCK) | EVENT_BIT(CGROUP) | EVENT_BIT(MEMBER) |
			    EVENT_BIT(CGROUP_INFO) | EVENT_BIT(THREAD) | EVENT_BIT(FREEZER);
	return !(timeless >> event->type & 1);
}

static out_of_line void take_slowly(struct replay *replay, const struct event *event)
{
	if (moves_the_clock(replay, event))
		timeline_advance(&replay->timeline, event);
	dispatch(replay, event);
	if (!replay->core.clock.counting)
		measures_release_groups(&replay->core);
	timeline_catch_up(&replay->timeline);
	replay->quiet_until_ns = timeline_quiet_until_ns(&replay->timeline);
}

static inline uint32_t tid_needed(const struct event *event)
{
	return event->type == EVENT_SWITCH ? event->next_tid : event->tid;
}

/* Asks for the memory that the events after @event need, one link of the chain at a time. */
static inline void prefetch(const struct core *core, const struct event *event)
{
	const struct intmap *threads = &core->threads;
	const char *at;

	__builtin_prefetch(
		&threads->slots[intmap_home(threads, tid_needed(event + PREFETCH_EVENTS))]);
	at = intmap_get(threads, tid_needed(event + PREFETCH_EVENTS * 2 / 3));
	for (size_t offset = 0; at && offset < THREAD_BYTES; offset += CACHE_LINE_BYTES)
		__builtin_prefetch(at + offset);
	at = intmap_get(threads, tid_needed(event + PREFETCH_EVENTS / 3));
	if (!at)
		return;
	at = (const char *)&thread_group((const struct thread *)at)->id;
	for (size_t line = 0; line < HOT_GROUP_LINES; line++)
		__builtin_prefetch(at + line * CACHE_LINE_BYTES);
}

flattened int replay_feed(struct replay *replay, const struct event *events, size_t count)
{
	struct core *core = &replay->core;

	for (const struct event *event = events; count-- && !core->results.status; event++) {
		core->results.effort.events++;
		if (core->threads.count > CACHED_THREADS && count >= PREFETCH_EVENTS)
			prefetch(core, event);
		if (unlikely(event->time_ns >= replay->quiet_until_ns || !event_is_sched(event))) {
			take_slowly(replay, event);
			continue;
		}
		clock_set(&core->clock, max_u64(core->clock.now_ns, event->time_ns));
		sched_take(core, event);
	}
	results_spend(&core->results, 0); /* the run logs only count their steps */
	return core->results.status;
}

int replay_finish(struct replay *replay)
{
	timeline_finish(&replay->timeline);
	return replay->core.results.status;
}

int replay_new(const struct replay_options *options, struct result_sink *sink, struct error *err,
	       struct replay **out)
{
	struct replay *replay = calloc(1, offsetof(struct replay, core) + CORE_BYTES);
	struct core *core;

	if (!replay)
		return error_nomem(err);
	core = &replay->core;
	core->results = (struct results){ .clock = &core->clock, .sink = sink, .err = err };
	core->groups.results = &core->results;
	core->groups.group_size = GROUP_BYTES;
	core->clock.traced_since_ns = NEVER;
	core->min_wait_ns = options->min_wait_ns;
	replay->timeline = (struct timeline){ .core = core, .options = *options };
	if (groups_init(&core->groups) < 0) {
		replay_free(replay);
		return error_nomem(err);
	}
	*out = replay;
	return 0;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	threads_done(&replay->core);
	measures_done(&replay->core);
	core_free_cpus(&replay->core);
	groups_done(&replay->core.groups);
	free(replay->core.past);
	free(replay);
}
