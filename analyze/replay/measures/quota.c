// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures/quota.h"

#include <stdlib.h>

#include "analyze/replay/measures/periods.h"
#include "analyze/replay/measures/stalls.h"

struct quotas {
	uint64_t serial; /* how many there have been */
	struct group *to_judge;
};

/* A thread leaves just the quotas that it entered, though more may have appeared since. */
struct thread_quota {
	uint64_t serial : 56; /* it is counted in those up to this one */
	uint64_t role : 8;    /* the tree that they are in */
};

struct quota {
	struct stalls *stalls;
	struct periods periods;
	uint64_t serial;
	bool to_judge;
	struct group *next_to_judge;
};

static inline struct quotas *quotas_of(struct core *core)
{
	return measure_state(quota, core);
}

/* NULL for a cgroup without one. */
static inline struct quota *quota_of(const struct group *group)
{
	return *(struct quota **)measure_group(quota, group);
}

static out_of_line void count_thread(struct core *core, struct thread *thread, enum stall_move move,
				     int change)
{
	const struct thread_quota *own = measure_thread(quota, thread);
	const struct cpu *cpu = core->cpus[thread->cpu];
	struct stall_place place = { cpu->id, core->clock.now_ns, cpu->idle_ns };
	struct results *results = &core->results;

	if (cpu->known && !cpu->current)
		place.idle_ns += place.now_ns - cpu->since_ns;
	for (const struct group *group = thread->groups[own->role]; group; group = group->parent) {
		struct quota *quota = quota_of(group);
		struct periods *periods;

		if (!quota || quota->serial > own->serial)
			continue;
		results_check(results, stalls_move(quota->stalls, &place, move));
		periods = &quota->periods;
		periods_advance(periods, results);
		*(thread->state == THREAD_RUNNING ? &periods->running : &periods->waiting) +=
			change;
		periods->spent = stalls_look_spent(quota->stalls);
	}
}

static inline void quota_enter(struct core *core, struct thread *thread, enum thread_state state)
{
	struct thread_quota *own = measure_thread(quota, thread);

	if (likely(!quotas_of(core)->serial) || thread->cpu == CPU_UNKNOWN ||
	    (state != THREAD_RUNNING && state != THREAD_WAITING))
		return;
	*own = (struct thread_quota){ quotas_of(core)->serial, core->groups.quota_role };
	if (state == THREAD_WAITING)
		count_thread(core, thread, STALL_ENQUEUE, 1);
	else
		count_thread(core, thread,
			     thread->kind == WAIT_PREEMPT ? STALL_RUN : STALL_RUN_WOKEN, 1);
}

static inline void quota_leave(struct core *core, struct thread *thread, enum thread_state state,
			       enum thread_state next)
{
	struct thread_quota *own = measure_thread(quota, thread);

	if (likely(!quotas_of(core)->serial) || !own->serial)
		return;
	if (state == THREAD_WAITING)
		count_thread(core, thread, STALL_DEQUEUE, -1);
	else
		count_thread(core, thread, next == THREAD_WAITING ? STALL_PREEMPT : STALL_SLEEP,
			     -1);
	own->serial = 0;
}

static void judge_later(struct core *core, struct group *group)
{
	struct quota *quota = quota_of(group);

	if (quota->to_judge)
		return;
	quota->to_judge = true;
	quota->next_to_judge = quotas_of(core)->to_judge;
	quotas_of(core)->to_judge = group_get(group);
}

void quota_judge(struct core *core)
{
	struct group *group;

	while ((group = quotas_of(core)->to_judge)) {
		struct quota *quota = quota_of(group);

		quotas_of(core)->to_judge = quota->next_to_judge;
		quota->to_judge = false;
		results_check(&core->results, stalls_judge(quota->stalls, core->clock.now_ns,
							   &core->results.effort.steps));
		group_put(&core->groups, group);
	}
}

static out_of_line struct group *find_suspect(struct core *core, struct group *group,
					      uint64_t start_ns)
{
	struct group *innermost = NULL;
	bool suspect = false;

	for (; group; group = group->parent) {
		struct quota *quota = quota_of(group);

		if (!quota)
			continue;
		innermost = innermost ?: group;
		if (stalls_is_suspect(quota->stalls, start_ns, core->clock.now_ns)) {
			judge_later(core, group);
			suspect = true;
		}
	}
	return suspect ? innermost : NULL;
}

struct group *quota_suspect(struct core *core, const struct thread *thread, uint64_t start_ns)
{
	if (likely(!quotas_of(core)->serial))
		return NULL;
	return find_suspect(core, thread->groups[core->groups.quota_role], start_ns);
}

uint64_t quota_throttled_ns(const struct group *group, uint32_t cpu, struct time_span wait)
{
	uint64_t ns = 0;

	for (; group; group = group->parent)
		if (quota_of(group))
			ns = max_u64(ns, stalls_throttled_ns(quota_of(group)->stalls, cpu,
							     wait.from_ns, wait.to_ns));
	return ns;
}

static int add_quota(struct core *core, struct group *group, const struct record_cpu_stat *stat)
{
	struct quota *quota = calloc(1, sizeof(*quota));

	if (!quota || !(quota->stalls = stalls_new(stat, core->clock.now_ns))) {
		free(quota);
		return -ENOMEM;
	}
	periods_advance(&quota->periods, &core->results);
	periods_set_limit(&quota->periods, stat);
	quota->serial = ++quotas_of(core)->serial;
	*(struct quota **)measure_group(quota, group) = quota;
	return 0;
}

static out_of_line void read_cpu_stat(struct core *core, const struct record_cpu_stat *stat)
{
	const struct replay_clock *clock = &core->clock;
	struct group *group = groups_find(&core->groups, stat->cgroup);
	bool traced = clock->tracing && clock->now_ns > clock->dark_until_ns;
	struct record_cpu_stat gain;
	struct result *result;
	uint64_t last_ns;

	if (group == core->groups.unknown)
		return;
	if (!quota_of(group)) {
		results_check(&core->results, add_quota(core, group, stat));
		return;
	}
	last_ns = stalls_read(quota_of(group)->stalls, stat, clock->now_ns, traced, &gain);
	periods_advance(&quota_of(group)->periods, &core->results);
	periods_set_limit(&quota_of(group)->periods, stat);
	judge_later(core, group);
	if (!clock->counting || !core->recorded->open || last_ns < core->recorded->start_ns)
		return;
	core_window_number(core, core->recorded);
	result = results_new(&core->results, RESULT_CPU_STAT, 0);
	if (!result)
		return;
	result->window = core->recorded->number;
	result->cpu_stat = gain;
	results_send(&core->results, result);
}

static void quota_take(struct core *core, const struct event *event)
{
	if (event->type == EVENT_CPU_STAT)
		read_cpu_stat(core, event->cpu_stat);
}

static void quota_end_window(struct core *core)
{
	for (struct group *group = core->groups.all; quotas_of(core)->serial && group;
	     group = group->next) {
		struct quota *quota = quota_of(group);

		if (!quota)
			continue;
		periods_advance(&quota->periods, &core->results);
		if (quota->periods.used.count)
			core_window_number(core, core->window);
		periods_send(&quota->periods, group->id, &core->results);
	}
	results_spend(&core->results, quotas_of(core)->serial ? core->groups.by_id.count : 0);
}

static void quota_free_group(struct group *group)
{
	struct quota *quota = quota_of(group);

	if (!quota)
		return;
	stalls_free(quota->stalls);
	periods_done(&quota->periods);
	free(quota);
}

const struct measure_ops quota_measure = {
	.size = sizeof(struct quotas),
	.thread_size = sizeof(struct thread_quota),
	.group_size = sizeof(struct quota *),
	.leave = quota_leave,
	.enter = quota_enter,
	.take = quota_take,
	.end_window = quota_end_window,
	.free_group = quota_free_group,
};
