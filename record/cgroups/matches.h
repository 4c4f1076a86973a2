/* SPDX-License-Identifier: Apache-2.0 */
/* Which cgroups are chosen for counting, and telling that to the journal, the observer and the
 * user. */
#ifndef PERFREEL_RECORD_CGROUPS_MATCHES_H
#define PERFREEL_RECORD_CGROUPS_MATCHES_H

#include <stdio.h>

#include "record/cgroups/mirror.h"
#include "record/cgroups/sideband.h"
#include "record/output/journal.h"

/* Starts zeroed but for the first two. It borrows all. */
struct matches {
	const struct mounts *mounts;
	struct mirror *mirror;
	struct journal *journal;	  /* NULL until the start */
	struct cgroup_observer *observer; /* likewise */
	bool keep_emptied;		  /* a leaf that empties stays a match */
	bool has_untold;		  /* the observer could not take note of one */
};

/* Journals @node, which is new, and matches it if a pattern says so. */
void matches_add(struct matches *matches, struct node *node);
/* Without -G, the matches are the populated leaves. Call it when @node may have changed in that. */
void matches_review_leaf(struct matches *matches, struct node *node);
/* Tells the observer of every match, or with @untold_only of those that it has missed. */
void matches_tell(struct matches *matches, bool untold_only);
/* Journals the trees and all their cgroups. */
void matches_write_trees(struct matches *matches);

size_t matches_count(const struct matches *matches);
/* For --dry-run. @sideband may be NULL. */
void matches_print_plan(const struct matches *matches, const struct sideband *sideband, FILE *out);
/* Says on stderr what the recording will lack. */
void matches_print_warnings(const struct matches *matches);

#endif
