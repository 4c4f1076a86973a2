/* SPDX-License-Identifier: Apache-2.0 */
/* Journals the CPU quota and cpu.stat of each cgroup that has, or has had, a quota. */
#ifndef PERFREEL_RECORD_CGROUPS_QUOTAS_H
#define PERFREEL_RECORD_CGROUPS_QUOTAS_H

#include "record/cgroups/files.h"
#include "record/cgroups/mirror.h"
#include "record/cgroups/pace.h"
#include "record/output/journal.h"

/* Starts zeroed but for the first block, which it borrows. Failures go to the mirror's owner. */
struct quotas {
	struct mirror *mirror;
	struct cgroup_files *files;
	struct journal *journal; /* must be set before anything is read */
	enum tree_role role;	 /* of the tree with the cpu controller */

	bool has_quotas;
	bool has_throttled;
	uint64_t written_ns; /* the stamp of the last quotas_write() */
	struct last_run throttled;
};

/* Reads the quota of @node, and journals it if it has changed. */
void quotas_check(struct quotas *quotas, struct node *node);
/* Journals all, with the time @stamp_ns. */
void quotas_write(struct quotas *quotas, uint64_t stamp_ns);
/* Journals the figures of @node, which has emptied and may soon be removed. */
void quotas_write_last(struct quotas *quotas, struct node *node);

/* When quotas_work() next has something to do, or UINT64_MAX. */
uint64_t quotas_deadline_ns(const struct quotas *quotas);
void quotas_work(struct quotas *quotas, uint64_t now_ns);

#endif
