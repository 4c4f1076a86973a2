/* SPDX-License-Identifier: Apache-2.0 */
/* The cgroup hierarchies that are mounted, and the choice among them. */
#ifndef PERFREEL_RECORD_CGROUPS_MOUNTS_H
#define PERFREEL_RECORD_CGROUPS_MOUNTS_H

#include <sys/stat.h>

#include "format/base/error.h"
#include "record/sys/kernel.h"

/* Stands for an id that /proc does not give. No attach event carries it. */
#define HIERARCHY_ID_UNKNOWN 0xffff

/* How much of its hierarchy a mount shows, the best first. */
enum mount_view {
	VIEW_WHOLE,
	VIEW_SUBTREE,	/* a bind mount of one cgroup, whose path is known */
	VIEW_NAMESPACE, /* paths start at the root of a cgroup namespace */
};

struct mount {
	struct mount *next;
	const char *device; /* the same for all mounts of a hierarchy */
	const char *directory;
	const char *root;	 /* the path of the cgroup at @directory; "" for the root */
	const char *controllers; /* with commas; "" on v2 */
	uint32_t version;
	uint32_t hierarchy_id;
	enum mount_view view;
	bool has_perf_event;
	bool has_cpu;
	bool has_freezer;
};

/* Starts zeroed. */
struct mounts {
	struct buf mountinfo; /* holds the strings of @list */
	struct mount *list;
	const struct mount *names;   /* NULL on a host without cgroups */
	const struct mount *quotas;  /* NULL unless the cpu hierarchy is another one */
	const struct mount *freezer; /* NULL unless v1's freezer is in another hierarchy */
	char **patterns;	     /* -G, as paths from the root of @names */
	size_t pattern_count;
};

/* Finds the mounts and chooses among them, given the -G arguments @patterns. */
int mounts_init(struct mounts *mounts, struct kernel *kernel, const char *const *patterns,
		size_t count, struct error *err);
void mounts_done(struct mounts *mounts);

/* Cuts up @text, the content of a mountinfo file, into @mounts->list. Returns 0 or -ENOMEM. */
int mounts_parse(struct mounts *mounts, char *text);

/* What follows @prefix in @path if that is "" or starts with a slash, else NULL. */
const char *path_below(const char *path, const char *prefix);

/* stat() of @directory followed by @name, under the kernel's root. Returns 0 or -errno. */
int path_stat(struct kernel *kernel, const char *directory, const char *name, struct stat *out);

#endif
