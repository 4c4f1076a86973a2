// SPDX-License-Identifier: Apache-2.0
/* Passes on the samples of counters and of pressure, and fills in those left to the trace. */
#include "analyze/replay/measures.h"

struct usage {
	uint64_t run_ns;
	uint64_t switches;
	uint64_t migrations;
};

struct trace_counters {
	uint64_t window;    /* how many the input has opened */
	uint64_t summed_ns; /* when a sample last had the usage summed */
	bool whole;	    /* and whether every CPU's thread was known then */
	bool has_early;	    /* some cgroup has, in this window */
};

struct group_usage {
	uint64_t window; /* the one that the next two are of */
	struct usage own, subtree;
	struct usage fresh; /* not yet added to those */
	struct usage early; /* likewise, from time that does not count, when no cgroup is busy */
};

static inline struct trace_counters *counters_of(struct core *core)
{
	return measure_state(counters, core);
}

static struct group_usage *usage_of(struct core *core, const struct group *group)
{
	uint64_t window = counters_of(core)->window;
	struct group_usage *usage = measure_group(counters, group);

	if (usage->window != window)
		*usage = (struct group_usage){ .window = window, .fresh = usage->fresh };
	return usage;
}

/* A sample is of its whole window, also of the part that an earlier replay has counted. */
static rarely_called struct usage *early_usage(struct core *core, const struct group *group)
{
	counters_of(core)->has_early = true;
	return &usage_of(core, group)->early;
}

static inline struct usage *fresh_usage(struct core *core, const struct thread *thread)
{
	struct group_usage *usage;

	if (unlikely(!core->clock.counting))
		return early_usage(core, thread_group(thread));
	usage = measure_group(counters, group_make_busy(&core->groups, thread_group(thread)));
	return &usage->fresh;
}

static inline void counters_ran(struct core *core, struct thread *thread, uint64_t ns)
{
	fresh_usage(core, thread)->run_ns += ns;
}

static inline void counters_switch_out(struct core *core, struct thread *thread)
{
	fresh_usage(core, thread)->switches++;
}

static inline void counters_migrate(struct core *core, struct thread *thread)
{
	fresh_usage(core, thread)->migrations++;
}

static void usage_add(struct usage *usage, const struct usage *other)
{
	usage->run_ns += other->run_ns;
	usage->switches += other->switches;
	usage->migrations += other->migrations;
}

static void counters_sum_group(struct core *core, struct group *group)
{
	struct group_usage *usage = usage_of(core, group);
	uint64_t steps = 0;

	usage_add(&usage->fresh, &usage->early);
	for (const struct group *above = group; above; above = above->parent, steps++)
		usage_add(&usage_of(core, above)->subtree, &usage->fresh);
	usage_add(&usage->own, &usage->fresh);
	usage->fresh = usage->early = (struct usage){ 0 };
	results_spend(&core->results, steps);
}

static void sum_busy_groups(struct core *core)
{
	for (struct group *group = core->groups.busy; group; group = group->next_busy)
		counters_sum_group(core, group);
}

static void counters_sum_early(struct core *core, struct group *group)
{
	if (counters_of(core)->has_early)
		counters_sum_group(core, group);
}

static void counters_cross_recorded(struct core *core, bool opens)
{
	struct trace_counters *counters = counters_of(core);

	if (!opens)
		return;
	sum_busy_groups(core);
	counters->window++;
	counters->has_early = false;
}

static void count_from_trace(struct core *core, struct event_sample *sample)
{
	struct trace_counters *counters = counters_of(core);
	const struct group *group = groups_find(&core->groups, sample->cgroup);
	const struct window *window = core->recorded;
	uint64_t since_ns = max_u64(window->start_ns, group->defined_ns);
	uint64_t now_ns = core->clock.now_ns;
	const struct usage *usage;

	/* The trace has counted since then, even in a cgroup that the recorder matched later. */
	if (sample->start_ns > since_ns) {
		sample->duration_ns += sample->start_ns - since_ns;
		sample->start_ns = since_ns;
	}
	if (counters->summed_ns != now_ns) {
		counters->summed_ns = now_ns;
		counters->whole = true;
		/* The pause after a window may come before its counts, at the same instant. */
		core_for_each_cpu(cpu, core)
			counters->whole &= cpu->known || cpu->lost_ns == now_ns;
		sum_busy_groups(core);
		for (struct group *any = core->groups.all; any && counters->has_early;
		     any = any->next)
			counters_sum_group(core, any);
		counters->has_early = false;
	}
	usage = sample->flags & SAMPLE_SELF_ONLY ? &usage_of(core, group)->own :
						   &usage_of(core, group)->subtree;
	if (!strcmp(sample->event, "context-switches"))
		sample->count = usage->switches;
	else if (!strcmp(sample->event, "cpu-migrations"))
		sample->count = usage->migrations;
	else
		sample->count = usage->run_ns;
	if (!window->seen_ns)
		sample->status = SAMPLE_NOT_COUNTED;
	else if (window->seen_ns < now_ns - window->result.key_ns || !counters->whole)
		sample->status = SAMPLE_PARTIAL;
}

static rarely_called void take_sample(struct core *core, struct event_sample sample)
{
	if (core->recorded->clipped) {
		/* A count cannot be divided at --from. */
		sample.status = SAMPLE_SKIPPED;
		sample.flags &= SAMPLE_GAUGE | SAMPLE_SELF_ONLY;
	} else if (sample.origin == ORIGIN_TRACE &&
		   (sample.status == SAMPLE_OK || sample.status == SAMPLE_PARTIAL)) {
		count_from_trace(core, &sample);
	}
	groups_announce(&core->groups, groups_find(&core->groups, sample.cgroup));
	results_send_event(&core->results,
			   &(struct event){ .type = EVENT_SAMPLE, .sample = &sample },
			   core_window_number(core, core->recorded));
}

static rarely_called void take_pressure(struct core *core, const struct event *event)
{
	struct group *group = groups_find(&core->groups, event->pressure->cgroup);

	if (group != core->groups.unknown && core->recorded->open && !core->recorded->clipped)
		results_send_event(&core->results, event, core_window_number(core, core->recorded));
}

static inline void counters_take(struct core *core, const struct event *event)
{
	if (event->type == EVENT_SAMPLE && core->clock.counting)
		take_sample(core, *event->sample);
	else if (event->type == EVENT_PRESSURE && core->clock.counting)
		take_pressure(core, event);
}

const struct measure_ops counters_measure = {
	.size = sizeof(struct trace_counters),
	.group_size = sizeof(struct group_usage),
	.ran = counters_ran,
	.switch_out = counters_switch_out,
	.migrate = counters_migrate,
	.take = counters_take,
	.cross_recorded = counters_cross_recorded,
	.send_group = counters_sum_group,
	.flush_group = counters_sum_early,
};
