// SPDX-License-Identifier: Apache-2.0
/* Gives the parts of a finished wait their causes, and keeps each cgroup's worst waits. */
#include <stdlib.h>

#include "analyze/replay/state.h"
#include "format/base/limits.h"

/* Waits are deferred until the window ends, or until they or their parts are this many. */
#define MAX_DEFERRED (1 << 16)
#define MAX_DEFERRED_PARTS (1 << 22)

static inline enum cause cause_of(const struct wait *wait, uint32_t owner)
{
	if (owner == OWNER_IDLE)
		return CAUSE_IDLE;
	/* Two threads of no known cgroup need not share one. */
	if (owner == OWNER_UNKNOWN || owner == CGROUP_UNKNOWN)
		return CAUSE_UNKNOWN;
	return owner == wait->group->id ? CAUSE_SELF : CAUSE_NEIGHBOR;
}

static void rank_part(struct worst_wait *worst, struct worst_part part)
{
	size_t at = worst->part_count;

	if (!part.ns)
		return;
	for (; at && worst->parts[at - 1].ns < part.ns; at--)
		if (at < WORST_PARTS)
			worst->parts[at] = worst->parts[at - 1];
	if (at < WORST_PARTS)
		worst->parts[at] = part;
	if (worst->part_count < WORST_PARTS)
		worst->part_count++;
}

static rarely_called void keep_worst(struct replay *replay, struct wait *wait,
				     uint64_t throttled_ns)
{
	struct group *group = wait->group;
	struct worst_wait *worst;

	if (!group->worst)
		group->worst = malloc(WORST_WAITS * sizeof(*group->worst));
	if (!group->worst) {
		replay_fail(replay, -ENOMEM);
		return;
	}
	if (group->worst_count < WORST_WAITS)
		group->worst_count++;
	worst = &group->worst[group->worst_count - 1];
	for (; worst > group->worst && worst[-1].wait_ns < wait->wait_ns; worst--)
		*worst = worst[-1];
	*worst = (struct worst_wait){
		.start_ns = wait->label_ns,
		.wait_ns = wait->wait_ns,
		.cgroup = group->id,
		.tid = wait->tid,
		.name = wait->name,
		.cpu = wait->cpu,
		.kind = wait->kind,
	};
	parts_compact(&wait->parts);
	rank_part(worst, (struct worst_part){ .cause = CAUSE_THROTTLED, .ns = throttled_ns });
	for (uint32_t i = 0; i < wait->parts.count; i++) {
		const struct part *part = &wait->parts.items[i];

		rank_part(worst, (struct worst_part){ cause_of(wait, part->owner), part->owner,
						      part->name, part->ns });
	}
	if (group->worst_count == WORST_WAITS)
		group->worst_floor_ns = group->worst[WORST_WAITS - 1].wait_ns;
}

void blame_send_worst(struct replay *replay, struct group *group)
{
	for (size_t i = 0; i < group->worst_count; i++) {
		struct result *result = replay_result(replay, RESULT_WORST, 0);

		if (!result)
			return;
		result->worst = group->worst[i];
		replay_send(replay, result);
	}
}

static inline void account(struct replay *replay, struct wait *wait, uint64_t throttled_ns)
{
	struct figures *figures = &wait->group->figures;
	size_t culprits = figures->culprits.count;

	figures->tallies.blame_ns[CAUSE_THROTTLED] += throttled_ns;
	for (uint32_t i = 0; i < wait->parts.count; i++) {
		const struct part *part = &wait->parts.items[i];
		enum cause cause = cause_of(wait, part->owner);

		if (cause != CAUSE_NEIGHBOR)
			figures->tallies.blame_ns[cause] += part->ns;
		else if (part->ns)
			replay_check(replay, pairs_add(&figures->culprits, part->owner, part->ns));
	}
	replay->effort.shares += figures->culprits.count - culprits;
	if (unlikely(replay->effort.shares > LIMIT_BLAME_SHARES))
		replay_fail(replay, -E2BIG);
	if (unlikely(wait->wait_ns > wait->group->worst_floor_ns))
		keep_worst(replay, wait, throttled_ns);
}

/* Takes up to @wanted_ns from the parts whose cause is in @causes, in proportion and exactly. */
static uint64_t carve(struct wait *wait, unsigned int causes, uint64_t wanted_ns)
{
	struct part *end = wait->parts.items + wait->parts.count;
	uint64_t pool_ns = 0, taken_ns;

	for (struct part *part = wait->parts.items; part < end; part++)
		if (causes >> cause_of(wait, part->owner) & 1)
			pool_ns += part->ns;
	taken_ns = wanted_ns = min_u64(wanted_ns, pool_ns);
	for (struct part *part = wait->parts.items; part < end && wanted_ns; part++) {
		uint64_t share_ns;

		if (!(causes >> cause_of(wait, part->owner) & 1))
			continue;
		share_ns = (uint64_t)((double)wanted_ns * (double)part->ns / (double)pool_ns);
		pool_ns -= part->ns;
		share_ns = max_u64(share_ns, sub_or_zero(wanted_ns, pool_ns));
		share_ns = min_u64(share_ns, min_u64(part->ns, wanted_ns));
		part->ns -= share_ns;
		wanted_ns -= share_ns;
	}
	return taken_ns;
}

/* While a thread is throttled its CPU is idle, or runs others, and least likely its own kind. */
static void account_deferred(struct replay *replay, struct wait *wait)
{
	uint64_t throttled_ns = 0, taken_ns;

	for (const struct group *group = wait->quota_group; group; group = group->parent)
		if (group->quota)
			throttled_ns = max_u64(throttled_ns,
					       quota_throttled_ns(group->quota, wait->longest_cpu,
								  wait->start_ns,
								  wait->start_ns + wait->wait_ns));
	taken_ns = carve(wait, 1 << CAUSE_IDLE, throttled_ns);
	taken_ns += carve(wait, 1 << CAUSE_NEIGHBOR | 1 << CAUSE_UNKNOWN, throttled_ns - taken_ns);
	taken_ns += carve(wait, 1 << CAUSE_SELF, throttled_ns - taken_ns);
	account(replay, wait, taken_ns);
}

static void judge_later(struct replay *replay, struct group *group)
{
	if (group->to_judge)
		return;
	group->to_judge = true;
	group->next_to_judge = replay->to_judge;
	replay->to_judge = group_get(group);
}

void blame_settle(struct replay *replay)
{
	while (replay->to_judge) {
		struct group *group = replay->to_judge;

		replay->to_judge = group->next_to_judge;
		group->to_judge = false;
		replay_spend(replay, quota_judge(group->quota, replay->now_ns));
		group_put(replay, group);
	}
	for (size_t i = 0; i < replay->deferred_count; i++) {
		struct wait *wait = &replay->deferred[i];

		account_deferred(replay, wait);
		group_put(replay, wait->quota_group);
		free(wait->parts.items);
	}
	replay->deferred_count = replay->deferred_parts = 0;
}

static bool is_suspect(struct replay *replay, const struct wait *wait)
{
	bool suspect = false;

	for (struct group *group = wait->quota_group; group; group = group->parent) {
		if (group->quota &&
		    quota_is_suspect(group->quota, wait->start_ns, replay->now_ns)) {
			judge_later(replay, group);
			suspect = true;
		}
	}
	return suspect && wait->parts.count;
}

/* The wait's own group is dirty, which keeps it until the window is settled. */
static rarely_called void defer(struct replay *replay, const struct wait *wait)
{
	size_t size = wait->parts.count * sizeof(*wait->parts.items);
	struct part *items = malloc(size);
	struct wait *copy;

	if (!items || array_reserve(&replay->deferred, &replay->deferred_capacity,
				    replay->deferred_count + 1)) {
		free(items);
		replay_fail(replay, -ENOMEM);
		return;
	}
	copy = &replay->deferred[replay->deferred_count++];
	*copy = *wait;
	copy->parts.items = memcpy(items, wait->parts.items, size);
	group_get(copy->quota_group);
	replay->deferred_parts += wait->parts.count;
	if (replay->deferred_count == MAX_DEFERRED || replay->deferred_parts >= MAX_DEFERRED_PARTS)
		blame_settle(replay);
}

void blame_wait(struct replay *replay, struct wait *wait)
{
	if (wait->quota_group && is_suspect(replay, wait))
		defer(replay, wait);
	else
		account(replay, wait, 0);
}

void blame_track(struct replay *replay, struct thread *thread, const struct cpu *cpu, int waiting,
		 int running)
{
	struct quota_place place = { cpu->id, replay->now_ns, cpu->idle_ns };
	struct group *group = thread->groups[thread->quota_role];

	if (cpu->known && !cpu->current)
		place.idle_ns += replay->now_ns - cpu->since_ns;
	for (; group; group = group->parent)
		if (group->quota && group->quota_serial <= thread->quota_serial)
			replay_check(replay, quota_change(group->quota, &place, waiting, running));
}

void blame_read_stat(struct replay *replay, const struct record_cpu_stat *stat)
{
	struct group *group = groups_find(replay, stat->cgroup);
	bool traced = replay->tracing && replay->now_ns > replay->dark_until_ns;
	struct window *window = &replay->recorded;
	struct record_cpu_stat gain;
	struct result *result;
	uint64_t last_ns;

	if (group == replay->unknown)
		return;
	if (!group->quota) {
		group->quota = quota_new(stat, replay->now_ns);
		group->quota_serial = ++replay->quota_serial;
		replay_check(replay, group->quota ? 0 : -ENOMEM);
		return;
	}
	last_ns = quota_read(group->quota, stat, replay->now_ns, traced, &gain);
	judge_later(replay, group);
	if (!replay->counting || !window->open || last_ns < window->start_ns)
		return;
	result = replay_result(replay, RESULT_CPU_STAT, 0);
	if (result) {
		result->window = window_id(replay, window);
		result->cpu_stat = gain;
		replay_send(replay, result);
	}
}

void blame_done(struct replay *replay)
{
	for (size_t i = 0; i < replay->deferred_count; i++)
		free(replay->deferred[i].parts.items);
	free(replay->deferred);
}
