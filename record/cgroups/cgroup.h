/* SPDX-License-Identifier: Apache-2.0 */
/* A cgroup, as those who count in it see it. */
#ifndef PERFREEL_RECORD_CGROUPS_CGROUP_H
#define PERFREEL_RECORD_CGROUPS_CGROUP_H

#include "format/base/util.h"

/* What the naming hierarchy is. */
enum hierarchy_kind {
	HIERARCHY_OTHER,
	HIERARCHY_V2,
	HIERARCHY_V1_PERF_EVENT,
	HIERARCHY_V1_CPU,
};

/* A cgroup of the naming hierarchy. It lives until the observer has heard that it is unmatched. */
struct cgroup {
	uint32_t id;
	uint64_t inode;	       /* 0 if the directory was gone before it could be read */
	const char *path;      /* from the hierarchy's root */
	const char *directory; /* for kernel->open() */
	void *observer_data;
};

/* Is told at once of the cgroups to be counted. */
struct cgroup_observer {
	/* Returns whether it took note. If not, it is told again shortly. */
	bool (*matched)(struct cgroup_observer *observer, struct cgroup *cgroup);
	/* It was removed, or is no longer chosen. Comes before the journal hears of a removal. */
	void (*unmatched)(struct cgroup_observer *observer, struct cgroup *cgroup, bool removed);
	/* A scan read these threads in a matched cgroup. May be NULL. */
	void (*members)(struct cgroup_observer *observer, struct cgroup *cgroup,
			const uint32_t *tids, size_t count);
	/* A write has moved threads between some cgroups. May be NULL. */
	void (*moved)(struct cgroup_observer *observer);
};

#endif
