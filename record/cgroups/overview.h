/* SPDX-License-Identifier: Apache-2.0 */
/* Tells the user which hierarchies are followed, and what -G has matched in them. */
#ifndef PERFREEL_RECORD_CGROUPS_OVERVIEW_H
#define PERFREEL_RECORD_CGROUPS_OVERVIEW_H

#include "record/cgroups/forest.h"
#include "record/cgroups/sideband.h"

size_t overview_matches(const struct forest *forest);
/* For --dry-run. @sideband may be NULL. */
void overview_print_plan(const struct mounts *mounts, const struct forest *forest,
			 const struct sideband *sideband, FILE *out);
/* Warns on stderr of what the recording will lack. */
void overview_print_notices(const struct mounts *mounts, const struct forest *forest);

#endif
