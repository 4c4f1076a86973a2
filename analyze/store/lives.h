/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps t_cgroup, and what became of each cgroup of the event stream. */
#ifndef PERFREEL_ANALYZE_STORE_LIVES_H
#define PERFREEL_ANALYZE_STORE_LIVES_H

#include "analyze/store/paths.h"

struct life {
	int64_t id; /* in t_cgroup; 0 for one of the quota tree, or one never announced */
	int64_t path_id;
	struct path *path; /* until it is released */
	bool removed;
};

/* Starts zeroed but for the first two. Failures go to the struct sql of @paths. */
struct lives {
	struct paths *paths;
	int64_t run_id;
	struct life *by_cgroup;
	size_t capacity;
};

void lives_done(struct lives *lives);

/* All zeros for a cgroup that is not known. */
static inline const struct life *lives_at(const struct lives *lives, uint32_t cgroup)
{
	static const struct life none;

	return cgroup < lives->capacity ? &lives->by_cgroup[cgroup] : &none;
}

/* Of a cgroup of either tree that has not been released, or 0. */
int64_t lives_path_id(const struct lives *lives, uint32_t cgroup);

/*
 * Blame is by path, so an earlier life of the victim's own is itself. A culprit that was gone
 * before --from has no row to name.
 */
static inline enum cause lives_cause(const struct lives *lives, uint32_t victim, uint32_t culprit)
{
	int64_t path_id = lives_at(lives, culprit)->path_id;

	if (!path_id)
		return CAUSE_UNKNOWN;
	return path_id == lives_at(lives, victim)->path_id ? CAUSE_SELF : CAUSE_NEIGHBOR;
}

void lives_put_cgroup(struct lives *lives, const struct result *result);
void lives_put_info(struct lives *lives, const struct event_cgroup_info *info);
void lives_put_gone(struct lives *lives, const struct result *result);
void lives_release(struct lives *lives, uint32_t cgroup);

/* Notes that all which are alive still were at @label_ns. */
void lives_mark_seen(struct lives *lives, int64_t label_ns);

#endif
