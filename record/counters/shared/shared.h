/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Counts with one set of events for each CPU, which BPF credits to cgroups at switches and at the
 * ends of windows. Neither descriptors nor the cost of a switch grow with the number of cgroups.
 */
#ifndef PERFREEL_RECORD_COUNTERS_SHARED_SHARED_H
#define PERFREEL_RECORD_COUNTERS_SHARED_SHARED_H

#include "record/cgroups/cgroup.h"
#include "record/counters/counter.h"

struct shared;

/* Loads the programs for the COUNT_SHARED events of @ctx, which it borrows. */
int shared_new(struct counter_ctx *ctx, const struct counters_config *config, struct shared **out,
	       struct error *err);
void shared_free(struct shared *shared); /* accepts NULL */

/* Has @cgroup credited from now on. Returns 0 or -errno. */
int shared_add(struct shared *shared, const struct cgroup *cgroup);
void shared_remove(struct shared *shared, const struct cgroup *cgroup);

/* Hooks the programs, and opens what is lacking, disabled. This is the slow part. */
void shared_prepare(struct shared *shared);
/* Enables it. After a pause, a window starts here; else it started at the last close. */
void shared_start(struct shared *shared);
/* Credits what each CPU has gained so far, and has it look again at whose thread it runs. */
void shared_flush(struct shared *shared);
/* Ends the window. Until shared_start(), that is the one that shared_read() gives. */
void shared_close_window(struct shared *shared);
/* Closes the events and unhooks the programs. */
void shared_pause(struct shared *shared);
/* Closes the events of the CPUs in @gone. Call shared_prepare() if there are others @added. */
void shared_change_cpus(struct shared *shared, const struct cpus *gone, bool added);

/* Sets the status, times and readings of @counts, for the event at @index. */
void shared_read(struct shared *shared, const struct cgroup *cgroup, size_t index,
		 struct record_counts *counts);

#endif
