/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The cgroups of a recording, from when their records are foreseen until their removal is sent,
 * and the events that membership sends. Calls return 0 or -errno.
 */
#ifndef PERFREEL_ANALYZE_INPUT_MEMBERSHIP_REGISTRY_H
#define PERFREEL_ANALYZE_INPUT_MEMBERSHIP_REGISTRY_H

#include "analyze/input/tracepoint/tracepoint.h"
#include "analyze/model/batch.h"
#include "format/base/intmap.h"

struct namesakes;
struct pending_record;
struct place;

struct member_cgroup {
	uint32_t id;	    /* the recorder's */
	uint32_t stream_id; /* CGROUP_UNKNOWN until its definition is sent */
	uint32_t role;
	uint32_t depth;
	uint64_t kernel_id;
	uint64_t stated_in; /* the last keyframe that had it */
	bool matched;
	const char *path;
	struct member_cgroup *parent;
	struct member_cgroup *children;
	struct member_cgroup *prev, *next;		     /* siblings */
	struct member_cgroup *prev_namesake, *next_namesake; /* of one path, the oldest first */
	struct member_cgroup *prev_stated, *next_stated;     /* of one tree, by @stated_in */
	struct namesakes *namesakes;

	/* These are for the other files of this folder. */
	struct place *places;			    /* the threads in it */
	struct pending_record *scans, *latest_scan; /* its scans that are still ahead */
};

struct group_tree {
	bool known;
	uint32_t version;
	uint32_t hierarchy_id;
	uint64_t keyframes; /* how many have begun */
	struct namesakes *by_path;
	struct intmap by_kernel_id;
	struct member_cgroup *stated;
};

/* Starts zeroed but for its batch's sink and @err. */
struct registry {
	struct error *err;
	uint64_t now_ns;   /* of the events that are sent */
	bool in_namespace; /* paths are not those of the attach events */
	struct group_tree trees[TREE_ROLES];
	struct intmap by_id;
	struct intmap gone; /* a bit for each id, 64 to an entry */
	uint32_t added;
	uint32_t last_stream_id;
	struct batch batch;
};

void registry_done(struct registry *registry);

/* Queues an event that has no detail, at the time @now_ns. */
int registry_send(struct registry *registry, struct event event);

/* Learns of a cgroup, or hears of it again. One whose parent is not known is left out. */
int registry_state(struct registry *registry, const struct record_cgroup *record);
/* Begins a keyframe's part for the tree. */
void registry_state_tree(struct registry *registry, const struct record_tree *record);
/* Gives, once each, the cgroups of @role whose removal was lost, as keyframes lack them. */
struct member_cgroup *registry_next_forgotten(struct registry *registry, uint32_t role);

static inline struct member_cgroup *registry_find(const struct registry *registry, uint32_t id)
{
	return intmap_get(&registry->by_id, id);
}

struct member_cgroup *registry_find_inode(const struct registry *registry, uint32_t role,
					  uint64_t kernel_id);
/* Where an attach event leads, or NULL. @hint, if not NULL, decides among namesakes. */
struct member_cgroup *registry_find_attached(const struct registry *registry, uint32_t role,
					     const struct tracepoint_note *note,
					     struct member_cgroup *hint);

/* Sends the definitions that are missing for @group to have a stream id. */
int registry_define(struct registry *registry, struct member_cgroup *group);
int registry_set_matched(struct registry *registry, struct member_cgroup *group, bool matched);
/* Sends the removal of @group, which has no children and no places, and frees it. */
int registry_remove(struct registry *registry, struct member_cgroup *group);

#endif
