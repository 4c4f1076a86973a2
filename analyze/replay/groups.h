/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The cgroups of a replay. One outlives its removal for as long as anything holds a reference to
 * it, and is then left on a list for its owner to release.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_GROUPS_H
#define PERFREEL_ANALYZE_REPLAY_GROUPS_H

#include "analyze/replay/results.h"
#include "format/base/intmap.h"

/* The measures' parts follow it in memory. */
struct group {
	struct group *parent;
	struct group *prev, *next;
	struct group *next_busy; /* or next unused */
	struct event_cgroup definition;
	uint64_t defined_ns;
	size_t refs;
	uint32_t weight; /* these two as in struct event_cgroup_info */
	char *name;
	uint32_t id;
	bool busy; /* a thread ran or waited in it in this window */
	bool frozen;
	bool announced; /* the sink knows it */
};

/* Starts zeroed but for the first two. */
struct groups {
	struct results *results;
	size_t group_size;
	struct intmap by_id; /* those not removed */
	struct group *all;   /* oldest first */
	struct group *unknown;
	struct group *busy;
	struct group *unused;
	size_t frozen_count;
	enum tree_role quota_role; /* the tree that has the quotas */
};

int groups_init(struct groups *groups);
void groups_done(struct groups *groups);

void groups_define(struct groups *groups, const struct event_cgroup *definition);
void groups_describe(struct groups *groups, const struct event_cgroup_info *info);
void groups_set_frozen(struct groups *groups, struct group *group, bool frozen);
void groups_remove(struct groups *groups, uint32_t id);
/* Gives "(unknown)" for an id that is not defined. */
struct group *groups_find(const struct groups *groups, uint32_t id);
void groups_announce_all(struct groups *groups);
void groups_announce(struct groups *groups, struct group *group);

/* By its own freezer or an ancestor's. */
static inline bool group_is_frozen(const struct groups *groups, const struct group *group)
{
	for (; unlikely(groups->frozen_count) && group; group = group->parent)
		if (group->frozen)
			return true;
	return false;
}

static inline struct group *group_get(struct group *group)
{
	group->refs++;
	return group;
}

void group_put(struct groups *groups, struct group *group);
/* Tells the sink, and frees the first of the unused. */
void groups_release_unused(struct groups *groups);

void groups_add_busy(struct groups *groups, struct group *group);
void groups_clear_busy(struct groups *groups);

/* Only while counting. */
static inline struct group *group_make_busy(struct groups *groups, struct group *group)
{
	if (unlikely(!group->busy))
		groups_add_busy(groups, group);
	return group;
}

#endif
