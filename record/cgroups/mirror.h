/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A mirror of the directories of the hierarchies that are followed. inotify keeps it current, and
 * a walk repairs it. It notes which cgroups need reading, and leaves the reading to its owner.
 */
#ifndef PERFREEL_RECORD_CGROUPS_MIRROR_H
#define PERFREEL_RECORD_CGROUPS_MIRROR_H

#include "format/base/hash.h"
#include "format/base/intmap.h"
#include "format/record.h"
#include "record/cgroups/cgroup.h"
#include "record/cgroups/files.h"
#include "record/cgroups/mounts.h"

enum node_change {
	CHANGE_MEMBERS = 1 << 0,  /* it is new, or filled or emptied */
	CHANGE_MOVED_IN = 1 << 1, /* a write moved threads into it */
	CHANGE_QUOTA = 1 << 2,
	CHANGE_STAT = 1 << 3, /* its removal may be near */
	CHANGE_WEIGHT = 1 << 4,
	CHANGE_FREEZER = 1 << 5,
};

enum frozen_by {
	FROZEN_BY_ITSELF = 1 << 0,
	FROZEN_BY_NAMESAKE = 1 << 1, /* in the hierarchy of v1's freezer */
};

struct node {
	struct cgroup cgroup; /* its directory is NULL above a bind mount's root */
	enum tree_role role;
	struct node *parent;
	struct node *children;
	struct node *prev, *next; /* siblings */
	UT_hash_handle hh;
	uint64_t first_ns;
	unsigned int depth;
	unsigned int changes; /* enum node_change; the owner clears them */
	int watch;	      /* or -1 */
	bool listed;

	/* The rest is the owner's, and starts zeroed. */
	bool matched;
	bool untold; /* matched, but the observer could not take note */
	bool populated;
	bool had_quota;
	uint64_t throttled_until_ns; /* taken to be throttled until then */
	struct record_cpu_stat stat;
	uint32_t weight;
	unsigned int frozen_by;
	char *name; /* on the heap, and freed with the node; or NULL */
	unsigned int name_tries;
	uint64_t stalls_ns; /* when @stalls were read; 0 for never */
	struct stall_totals stalls[PRESSURE_RESOURCES];
	uint64_t gained_ns[PRESSURE_RESOURCES]; /* the last reading that found each changed */

	char strings[];
};

/* Starts zeroed but for the first block. */
struct mirror {
	struct kernel *kernel;
	const struct mount *mounts[TREE_ROLES]; /* NULL for a tree that is not followed */
	void (*defined)(struct mirror *mirror, struct node *node);  /* new, or its inode is */
	void (*removing)(struct mirror *mirror, struct node *node); /* children first */
	void (*failed)(struct mirror *mirror, struct node *node, const char *operation, int code);

	struct node *nodes[TREE_ROLES]; /* by path */
	bool births_are_told;		/* mirror_note_birth() hears of every naming cgroup */
	bool needs_walk;		/* inotify lost events */
	bool partial;			/* the last walk, or an addition since, failed somewhere */
	bool unwatched;			/* inotify does not cover every directory */
	int inotify_fd;			/* or -1 */
	size_t max_watches;
	struct intmap by_watch;
	uint32_t last_id;
};

/* Parents come first. No node may be removed meanwhile. */
#define mirror_for_each(node, mirror, role) \
	for (struct node * (node) = (mirror)->nodes[role]; (node); (node) = (node)->hh.next)

void mirror_init(struct mirror *mirror);
void mirror_done(struct mirror *mirror); /* calls nothing back */

struct node *mirror_find(const struct mirror *mirror, enum tree_role role, const char *path);

/* Compares the whole mirror with the directories. */
void mirror_walk(struct mirror *mirror);
/* Whether inotify has queued anything. */
bool mirror_has_events(const struct mirror *mirror);
/* Acts on what inotify has queued, and says if that was all. After @removals_only, walk. */
bool mirror_read_events(struct mirror *mirror, bool removals_only);
/* The kernel made the naming cgroup @path with this @inode. It may be gone again. */
void mirror_note_birth(struct mirror *mirror, const char *path, uint64_t inode);

#endif
