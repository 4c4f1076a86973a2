// SPDX-License-Identifier: Apache-2.0
/* The cgroups of a replay, and their figures. */
#include <stdlib.h>
#include <utlist.h>

#include "analyze/replay/state.h"
#include "format/base/limits.h"

/* What the rows for one cgroup and window cost, in the steps of replay_spend(). */
#define FIGURES_STEPS 256

/* The stream's own reference, dropped at the removal, is the first. */
static struct group *group_new(struct replay *replay, const struct event_cgroup *definition)
{
	size_t path_size = strlen(definition->path) + 1;
	struct group *group = calloc(1, sizeof(*group) + path_size);

	if (!group || intmap_set(&replay->groups_by_id, definition->id, group) < 0) {
		free(group);
		return NULL;
	}
	group->id = definition->id;
	group->refs = 1;
	group->definition = *definition;
	group->definition.path = memcpy(group + 1, definition->path, path_size);
	if (definition->parent != CGROUP_UNKNOWN)
		group->parent = group_get(groups_find(replay, definition->parent));
	DL_APPEND(replay->groups, group);
	replay->group_count++;
	return group;
}

static void group_free(struct replay *replay, struct group *group)
{
	DL_DELETE(replay->groups, group);
	replay->group_count--;
	figures_done(&group->figures);
	quota_free(group->quota);
	free(group->worst);
	free(group);
}

int groups_init(struct replay *replay)
{
	static const struct event_cgroup unknown = { .key = UINT64_MAX, .path = "(unknown)" };

	replay->unknown = group_new(replay, &unknown);
	return replay->unknown ? 0 : -ENOMEM;
}

struct group *groups_find(const struct replay *replay, uint32_t id)
{
	struct group *group = intmap_get(&replay->groups_by_id, id);

	return group ? group : replay->unknown;
}

static void announce(struct replay *replay, struct group *group)
{
	group->announced = true;
	replay_send_event(replay,
			  &(struct event){ .type = EVENT_CGROUP, .new_cgroup = &group->definition },
			  0);
}

void groups_ensure_announced(struct replay *replay, struct group *group)
{
	if (!group->announced)
		announce(replay, group);
}

/* "(unknown)" is left until it is needed. */
void groups_announce(struct replay *replay)
{
	struct group *group;

	DL_FOREACH(replay->groups, group)
		if (group != replay->unknown)
			groups_ensure_announced(replay, group);
}

void groups_define(struct replay *replay, const struct event_cgroup *definition)
{
	struct group *group = intmap_get(&replay->groups_by_id, definition->id);

	if (group) {
		group->definition.matched |= definition->matched;
	} else if (replay->groups_by_id.count > LIMIT_LIVE_CGROUPS) {
		replay_over_limit(replay, "cgroups alive at once", LIMIT_LIVE_CGROUPS);
		return;
	} else {
		group = group_new(replay, definition);
		if (group)
			group->defined_ns = replay->now_ns;
	}
	if (!group) {
		replay_fail(replay, -ENOMEM);
		return;
	}
	if (definition->role == TREE_QUOTAS)
		replay->quota_role = TREE_QUOTAS;
	if (replay->counting)
		announce(replay, group);
}

void groups_remove(struct replay *replay, uint32_t id)
{
	struct group *group = groups_find(replay, id);

	if (group == replay->unknown)
		return;
	if (replay->counting)
		replay_send_event(replay,
				  &(struct event){ .type = EVENT_CGROUP_GONE, .cgroup = id }, 0);
	intmap_remove(&replay->groups_by_id, id);
	group_put(replay, group);
}

static void release(struct replay *replay, struct group *group)
{
	struct result *result;

	if (!group->announced)
		return;
	blame_send_worst(replay, group);
	result = replay_result(replay, RESULT_RELEASE, 0);
	if (result) {
		result->cgroup = group->id;
		replay_send(replay, result);
	}
}

void group_put(struct replay *replay, struct group *group)
{
	while (group && !--group->refs) {
		struct group *parent = group->parent;

		release(replay, group);
		group_free(replay, group);
		group = parent;
	}
}

void group_make_dirty(struct replay *replay, struct group *group)
{
	groups_ensure_announced(replay, group);
	group->dirty = true;
	group->next_dirty = replay->dirty;
	replay->dirty = group_get(group);
}

static void add_usage(struct usage *usage, const struct usage *other)
{
	usage->run_ns += other->run_ns;
	usage->switches += other->switches;
	usage->migrations += other->migrations;
}

void groups_add_usage(struct replay *replay)
{
	uint64_t steps = 0;

	for (struct group *group = replay->dirty; group; group = group->next_dirty) {
		for (struct group *above = group; above; above = above->parent, steps++) {
			if (above->usage_window != replay->recorded_count) {
				above->usage_window = replay->recorded_count;
				above->own_usage = above->tree_usage = (struct usage){ 0 };
			}
			add_usage(&above->tree_usage, &group->fresh);
		}
		add_usage(&group->own_usage, &group->fresh);
		group->fresh = (struct usage){ 0 };
	}
	replay->usage_ns = replay->now_ns;
	replay_spend(replay, steps);
}

struct usage group_usage(const struct replay *replay, const struct group *group, bool self_only)
{
	if (group->usage_window != replay->recorded_count)
		return (struct usage){ 0 };
	return self_only ? group->own_usage : group->tree_usage;
}

void group_count_pending(struct replay *replay, struct group *group)
{
	for (size_t i = 0; i < group->pending_count; i++)
		replay_check(replay,
			     histogram_add_bucket(&group->figures.waits, group->pending[i], 1));
	group->pending_count = 0;
}

static void send_figures(struct replay *replay, struct group *group)
{
	const struct histogram *waits = &group->figures.waits;
	const struct pairs *culprits = &group->figures.culprits;
	uint32_t buckets = group->pending_count;
	struct result *result;
	struct pair *pair;

	histogram_for_each(bucket, waits)
		buckets++;
	result = replay_result(replay, RESULT_FIGURES, (buckets + culprits->count) * sizeof(*pair));
	if (!result)
		return;
	pair = (struct pair *)(result + 1);
	result->figures = (struct result_figures){
		.cgroup = group->id,
		.bucket_count = buckets,
		.culprit_count = (uint32_t)culprits->count,
		.tallies = group->figures.tallies,
		.waits = waits->count,
		.total_ns = waits->total_ns,
		.min_ns = waits->min_ns,
		.max_ns = waits->max_ns,
		.pairs = pair,
	};
	histogram_for_each(bucket, waits)
		*pair++ = (struct pair){ bucket, histogram_at(waits, bucket) };
	for (size_t i = 0; i < group->pending_count; i++)
		*pair++ = (struct pair){ group->pending[i], 1 };
	for (size_t i = 0; i < culprits->count; i++)
		*pair++ = culprits->items[i];
	replay_send(replay, result);
}

void groups_send_figures(struct replay *replay)
{
	groups_add_usage(replay);
	while (replay->dirty) {
		struct group *group = replay->dirty;

		replay->dirty = group->next_dirty;
		replay_spend(replay, FIGURES_STEPS);
		replay->effort.shares -= group->figures.culprits.count;
		send_figures(replay, group);
		group->pending_count = 0;
		figures_clear(&group->figures);
		group->dirty = false;
		group_put(replay, group);
	}
}

void groups_finish(struct replay *replay)
{
	struct group *group;

	DL_FOREACH(replay->groups, group)
		blame_send_worst(replay, group);
}

void groups_done(struct replay *replay)
{
	while (replay->groups)
		group_free(replay, replay->groups);
	intmap_done(&replay->groups_by_id);
}
