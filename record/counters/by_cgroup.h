/* SPDX-License-Identifier: Apache-2.0 */
/* Counts with the kernel's cgroup events: one for each cgroup, event and CPU. */
#ifndef PERFREEL_RECORD_COUNTERS_BY_CGROUP_H
#define PERFREEL_RECORD_COUNTERS_BY_CGROUP_H

#include "record/counters/counter.h"

/* Starts zeroed but for what it borrows. */
struct by_cgroup {
	struct counter *counters; /* one for each event */
	const char *directory;
	bool parked; /* the cgroup is empty, and its events would block its removal */
};

/* Opens what is lacking, disabled. */
void by_cgroup_open(struct counter_ctx *ctx, struct by_cgroup *method);
/* Returns whether events are to be opened again. */
bool by_cgroup_set_parked(struct counter_ctx *ctx, struct by_cgroup *method, bool parked);
/* Closes the events of the CPUs in @gone. */
void by_cgroup_change_cpus(struct counter_ctx *ctx, struct by_cgroup *method,
			   const struct cpus *gone, bool added);

#endif
