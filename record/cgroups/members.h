/* SPDX-License-Identifier: Apache-2.0 */
/* Reads which threads each cgroup holds, for the journal while tracing and for the matches. */
#ifndef PERFREEL_RECORD_CGROUPS_MEMBERS_H
#define PERFREEL_RECORD_CGROUPS_MEMBERS_H

#include "record/cgroups/matches.h"

/* Starts zeroed but for the first block, which it borrows. Failures go to the mirror's owner. */
struct members {
	struct mirror *mirror;
	struct matches *matches;
	struct cgroup_files *files;

	bool tracing;
	bool scan_wanted;  /* a full one, ahead of the safety net */
	uint64_t aware_ns; /* every write that was heard of before this has had its scan */
};

void members_scan(struct members *members, struct node *node);
void members_scan_all(struct members *members);
/* Tells replay that threads may have passed through @node unseen. */
void members_write_missed(struct members *members, const struct node *node);

#endif
