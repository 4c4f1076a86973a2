// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/measures/quota.h"

#include <stdlib.h>

#include "analyze/replay/measures/stalls.h"

struct quotas {
	struct measure m;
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
	uint64_t serial;
	bool to_judge;
	struct group *next_to_judge;
};

static inline struct quotas *quotas_of(struct measure *m)
{
	return container_of(m, struct quotas, m);
}

/* NULL for a cgroup without one. */
static inline struct quota *quota_of(struct measure *m, const struct group *group)
{
	return *(struct quota **)measure_group(m, group);
}

static out_of_line void count_thread(struct measure *m, struct thread *thread, int sign)
{
	const struct thread_quota *own = measure_thread(m, thread);
	const struct cpu *cpu = m->core->cpus[thread->cpu];
	struct stall_place place = { cpu->id, m->core->clock.now_ns, cpu->idle_ns };
	int running = thread->state == THREAD_RUNNING;

	if (cpu->known && !cpu->current)
		place.idle_ns += place.now_ns - cpu->since_ns;
	for (const struct group *group = thread->groups[own->role]; group; group = group->parent) {
		struct quota *quota = quota_of(m, group);

		if (quota && quota->serial <= own->serial)
			results_check(&m->core->results,
				      stalls_change(quota->stalls, &place, sign * !running,
						    sign * running));
	}
}

static inline void quota_enter(struct measure *m, struct thread *thread)
{
	struct thread_quota *own = measure_thread(m, thread);

	if (likely(!quotas_of(m)->serial) || thread->cpu == CPU_UNKNOWN ||
	    (thread->state != THREAD_RUNNING && thread->state != THREAD_WAITING))
		return;
	*own = (struct thread_quota){ quotas_of(m)->serial, m->core->groups.quota_role };
	count_thread(m, thread, 1);
}

static inline void quota_leave(struct measure *m, struct thread *thread, enum thread_state next)
{
	struct thread_quota *own = measure_thread(m, thread);

	(void)next;
	if (likely(!quotas_of(m)->serial) || !own->serial)
		return;
	count_thread(m, thread, -1);
	own->serial = 0;
}

static void judge_later(struct measure *m, struct group *group)
{
	struct quota *quota = quota_of(m, group);

	if (quota->to_judge)
		return;
	quota->to_judge = true;
	quota->next_to_judge = quotas_of(m)->to_judge;
	quotas_of(m)->to_judge = group_get(group);
}

void quota_judge(struct measure *m)
{
	struct core *core = m->core;
	struct group *group;

	while ((group = quotas_of(m)->to_judge)) {
		struct quota *quota = quota_of(m, group);

		quotas_of(m)->to_judge = quota->next_to_judge;
		quota->to_judge = false;
		results_spend(&core->results, stalls_judge(quota->stalls, core->clock.now_ns));
		group_put(&core->groups, group);
	}
}

struct group *quota_over(struct measure *m, const struct thread *thread)
{
	struct group *group =
		quotas_of(m)->serial ? thread->groups[m->core->groups.quota_role] : NULL;

	while (group && !quota_of(m, group))
		group = group->parent;
	return group;
}

bool quota_is_suspect(struct measure *m, struct group *group, uint64_t start_ns)
{
	bool suspect = false;

	for (; group; group = group->parent) {
		struct quota *quota = quota_of(m, group);

		if (quota && stalls_is_suspect(quota->stalls, start_ns, m->core->clock.now_ns)) {
			judge_later(m, group);
			suspect = true;
		}
	}
	return suspect;
}

uint64_t quota_throttled_ns(struct measure *m, const struct group *group, uint32_t cpu,
			    struct time_span wait)
{
	uint64_t ns = 0;

	for (; group; group = group->parent)
		if (quota_of(m, group))
			ns = max_u64(ns, stalls_throttled_ns(quota_of(m, group)->stalls, cpu,
							     wait.from_ns, wait.to_ns));
	return ns;
}

static int add_quota(struct measure *m, struct group *group, const struct record_cpu_stat *stat)
{
	struct quota *quota = calloc(1, sizeof(*quota));

	if (!quota || !(quota->stalls = stalls_new(stat, m->core->clock.now_ns))) {
		free(quota);
		return -ENOMEM;
	}
	quota->serial = ++quotas_of(m)->serial;
	*(struct quota **)measure_group(m, group) = quota;
	return 0;
}

static void read_cpu_stat(struct measure *m, const struct record_cpu_stat *stat)
{
	struct core *core = m->core;
	const struct replay_clock *clock = &core->clock;
	struct group *group = groups_find(&core->groups, stat->cgroup);
	bool traced = clock->tracing && clock->now_ns > clock->dark_until_ns;
	struct record_cpu_stat gain;
	struct result *result;
	uint64_t last_ns;

	if (group == core->groups.unknown)
		return;
	if (!quota_of(m, group)) {
		results_check(&core->results, add_quota(m, group, stat));
		return;
	}
	last_ns = stalls_read(quota_of(m, group)->stalls, stat, clock->now_ns, traced, &gain);
	judge_later(m, group);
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

static void quota_take(struct measure *m, const struct event *event)
{
	if (event->type == EVENT_CPU_STAT)
		read_cpu_stat(m, event->cpu_stat);
}

static void quota_free_group(struct measure *m, struct group *group)
{
	struct quota *quota = quota_of(m, group);

	if (quota)
		stalls_free(quota->stalls);
	free(quota);
}

const struct measure_ops quota_measure = {
	.size = sizeof(struct quotas),
	.thread_size = sizeof(struct thread_quota),
	.group_size = sizeof(struct quota *),
	.leave = quota_leave,
	.enter = quota_enter,
	.take = quota_take,
	.free_group = quota_free_group,
};
