// SPDX-License-Identifier: Apache-2.0
#include "analyze/replay/groups.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

#include "format/base/limits.h"

/* The stream's own reference, dropped at the removal, is the first. */
static struct group *group_new(struct groups *groups, const struct event_cgroup *definition)
{
	size_t path_size = strlen(definition->path) + 1;
	struct group *group = calloc(1, groups->group_size + path_size);

	if (!group || intmap_set(&groups->by_id, definition->id, group) < 0) {
		free(group);
		return NULL;
	}
	group->id = definition->id;
	group->refs = 1;
	group->defined_ns = groups->results->clock->now_ns;
	group->definition = *definition;
	group->definition.path =
		memcpy((char *)group + groups->group_size, definition->path, path_size);
	if (definition->parent != CGROUP_UNKNOWN)
		group->parent = group_get(groups_find(groups, definition->parent));
	DL_APPEND(groups->all, group);
	return group;
}

static void group_free(struct groups *groups, struct group *group)
{
	DL_DELETE(groups->all, group);
	groups_set_frozen(groups, group, false);
	free(group->name);
	free(group);
}

int groups_init(struct groups *groups)
{
	static const struct event_cgroup unknown = { .key = UINT64_MAX, .path = "(unknown)" };

	groups->unknown = group_new(groups, &unknown);
	return groups->unknown ? 0 : -ENOMEM;
}

void groups_done(struct groups *groups)
{
	while (groups->all)
		group_free(groups, groups->all);
	intmap_done(&groups->by_id);
}

struct group *groups_find(const struct groups *groups, uint32_t id)
{
	struct group *group = intmap_get(&groups->by_id, id);

	return group ? group : groups->unknown;
}

static void send_info(struct groups *groups, const struct group *group)
{
	struct event_cgroup_info info = { group->id, group->weight, group->name };

	if (info.weight || info.name)
		results_send_event(
			groups->results,
			&(struct event){ .type = EVENT_CGROUP_INFO, .cgroup_info = &info }, 0);
}

rarely_called void groups_announce(struct groups *groups, struct group *group)
{
	struct event event = { .type = EVENT_CGROUP, .new_cgroup = &group->definition };

	if (group->announced)
		return;
	group->announced = true;
	results_send_event(groups->results, &event, 0);
	send_info(groups, group);
}

/* "(unknown)" is left until it is needed. */
void groups_announce_all(struct groups *groups)
{
	struct group *group;

	DL_FOREACH(groups->all, group) {
		if (group->announced)
			send_info(groups, group);
		else if (group != groups->unknown)
			groups_announce(groups, group);
	}
}

void groups_define(struct groups *groups, const struct event_cgroup *definition)
{
	struct group *group = intmap_get(&groups->by_id, definition->id);

	if (!group && groups->by_id.count > LIMIT_LIVE_CGROUPS) {
		results_over_limit(groups->results, "cgroups alive at once", LIMIT_LIVE_CGROUPS);
		return;
	}
	if (!group)
		group = group_new(groups, definition);
	if (!group) {
		results_fail(groups->results, -ENOMEM);
		return;
	}
	group->definition.matched |= definition->matched;
	if (definition->role == TREE_QUOTAS)
		groups->quota_role = TREE_QUOTAS;
	if (groups->results->clock->counting) {
		group->announced = false;
		groups_announce(groups, group);
	}
}

void groups_describe(struct groups *groups, const struct event_cgroup_info *info)
{
	struct group *group = groups_find(groups, info->cgroup);
	bool renamed = info->name && (!group->name || strcmp(group->name, info->name));

	if (group == groups->unknown ||
	    (!renamed && (info->weight ?: group->weight) == group->weight))
		return;
	group->weight = info->weight ?: group->weight;
	if (renamed) {
		free(group->name);
		group->name = strdup(info->name);
		results_check(groups->results, group->name ? 0 : -ENOMEM);
	}
	if (groups->results->clock->counting)
		send_info(groups, group);
}

void groups_set_frozen(struct groups *groups, struct group *group, bool frozen)
{
	groups->frozen_count += (size_t)frozen - group->frozen;
	group->frozen = frozen;
}

void groups_remove(struct groups *groups, uint32_t id)
{
	struct group *group = groups_find(groups, id);
	struct event event = { .type = EVENT_CGROUP_GONE, .cgroup = id };

	if (group == groups->unknown)
		return;
	if (groups->results->clock->counting)
		results_send_event(groups->results, &event, 0);
	intmap_remove(&groups->by_id, id);
	group_put(groups, group);
}

void group_put(struct groups *groups, struct group *group)
{
	assert(group->refs);
	if (--group->refs)
		return;
	assert(!group->busy);
	LL_PREPEND2(groups->unused, group, next_busy);
}

void groups_release_unused(struct groups *groups)
{
	struct group *group = groups->unused;
	struct result *result =
		group->announced ? results_new(groups->results, RESULT_RELEASE, 0) : NULL;

	if (result) {
		result->cgroup = group->id;
		results_send(groups->results, result);
	}
	groups->unused = group->next_busy;
	if (group->parent)
		group_put(groups, group->parent);
	group_free(groups, group);
}

rarely_called void groups_add_busy(struct groups *groups, struct group *group)
{
	assert(groups->results->clock->counting);
	groups_announce(groups, group);
	group_get(group)->busy = true;
	LL_PREPEND2(groups->busy, group, next_busy);
}

void groups_clear_busy(struct groups *groups)
{
	while (groups->busy) {
		struct group *group = groups->busy;

		groups->busy = group->next_busy;
		group->busy = false;
		group_put(groups, group);
	}
}
