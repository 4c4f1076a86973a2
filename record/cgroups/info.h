/* SPDX-License-Identifier: Apache-2.0 */
/* Journals each cgroup's CPU weight, and the name that its container runtime gives it. */
#ifndef PERFREEL_RECORD_CGROUPS_INFO_H
#define PERFREEL_RECORD_CGROUPS_INFO_H

#include "record/cgroups/mirror.h"
#include "record/cgroups/pace.h"
#include "record/output/journal.h"

/* Starts zeroed but for the first block, which it borrows. Failures go to the mirror's owner. */
struct cgroup_info {
	struct mirror *mirror;
	struct cgroup_files *files;
	struct journal *journal; /* must be set before anything is read */

	uint64_t names_due_ns; /* UINT64_MAX while no name is sought */
	struct last_run naming;
};

/* Reads the weight of @node, and journals it if it has changed. */
void info_check_weight(struct cgroup_info *info, struct node *node);

/* Has the name of @node, which is new, looked for. */
void info_add(struct cgroup_info *info, const struct node *node);
/* When info_work() next has something to do, or UINT64_MAX. */
uint64_t info_deadline_ns(const struct cgroup_info *info);
void info_work(struct cgroup_info *info, uint64_t now_ns);

void info_write_keyframe(struct cgroup_info *info);

#endif
