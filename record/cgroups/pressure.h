/* SPDX-License-Identifier: Apache-2.0 */
/* Journals the time that each cgroup was stalled for CPU, memory and I/O, from the PSI files of v2.
 */
#ifndef PERFREEL_RECORD_CGROUPS_PRESSURE_H
#define PERFREEL_RECORD_CGROUPS_PRESSURE_H

#include "record/cgroups/mirror.h"
#include "record/cgroups/pace.h"
#include "record/output/journal.h"

/* Starts zeroed but for the first block, which it borrows. Failures go to the mirror's owner. */
struct pressure {
	struct mirror *mirror;
	struct cgroup_files *files;
	struct journal *journal;

	bool available;
	bool running; /* the totals that nodes hold were read since the last pause */
	struct last_run reading;
};

/* Finds out whether the kernel has PSI, and journals that as a fact. */
void pressure_start(struct pressure *pressure, struct journal *journal);
/* Takes the totals from which the first window after a pause starts, if a reading is due. */
void pressure_resume(struct pressure *pressure, uint64_t start_ns);
/* Journals the gains. Where that is dear it waits for a later window, unless a @pause follows. */
void pressure_close_window(struct pressure *pressure, uint64_t end_ns, bool pause);
/* Reads just @node: it is new, or has emptied and may soon be removed. */
void pressure_read(struct pressure *pressure, struct node *node);

#endif
