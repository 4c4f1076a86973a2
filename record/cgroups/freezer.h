/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Journals which cgroups are frozen. v1's freezer is often a hierarchy of its own, which is then
 * mirrored too: a cgroup there speaks for the one with the same path and the same threads.
 */
#ifndef PERFREEL_RECORD_CGROUPS_FREEZER_H
#define PERFREEL_RECORD_CGROUPS_FREEZER_H

#include "record/cgroups/mirror.h"
#include "record/output/journal.h"

/* Starts zeroed but for the first block, which it borrows. Failures go to the owner of @names. */
struct freezer {
	struct mirror *names;
	struct cgroup_files *files;
	struct journal *journal; /* must be set before anything is read */

	struct mirror v1; /* empty unless that freezer is apart */
};

/* @v1 may be NULL. */
void freezer_init(struct freezer *freezer, const struct mount *v1);
void freezer_done(struct freezer *freezer);

/* Acts on the writes that both mirrors have heard of. With @all, it reads every cgroup. */
void freezer_check(struct freezer *freezer, bool all);
void freezer_write_keyframe(struct freezer *freezer);

#endif
