/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which cgroup each thread of a foreign trace is in: from the cgroup ids on its samples, or else
 * from --tasks. A thread is placed just before it is first needed.
 */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_PLACEMENT_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_PLACEMENT_H

#include "analyze/input/foreign/cgroup_ids.h"
#include "analyze/input/foreign/item.h"
#include "analyze/input/foreign/tasks.h"
#include "format/base/intmap.h"

/* Starts zeroed but for what @cgroups needs and @tasks, which may be NULL. */
struct placement {
	struct cgroup_ids cgroups;
	const struct task_table *tasks;
	struct intmap numbers; /* a kernel's cgroup id to its number here, from 1 */
	char **paths;	       /* by number; NULL where the file does not name it */
	size_t path_capacity;
	struct intmap first_numbers; /* a tid to the cgroup of its earliest sample */
	struct intmap first_times;
	struct intmap placed; /* a tid to the number last sent, or 0 */
	bool has_paths;
	bool any_placed;
};

void placement_done(struct placement *placement);

/* While the file is read, in any order. They return 0 or -errno. */

/* Gives the value for sched_item.seen_in. */
int placement_number(struct placement *placement, uint64_t kernel_id, uint32_t *out);
/* Returns -EBADMSG for a path that is no cgroup's. */
int placement_name(struct placement *placement, uint64_t kernel_id, const char *path);
int placement_learn(struct placement *placement, const struct sched_item *item);

/* In time order: queues the membership that @item needs, and then its @event. */
int placement_prepare(struct placement *placement, const struct sched_item *item);
int placement_put(struct placement *placement, const struct event *event);

#endif
