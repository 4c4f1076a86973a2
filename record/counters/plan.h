/* SPDX-License-Identifier: Apache-2.0 */
/* Decides at start-up how each event is counted on this kernel, and what that costs. */
#ifndef PERFREEL_RECORD_COUNTERS_PLAN_H
#define PERFREEL_RECORD_COUNTERS_PLAN_H

#include <stdio.h>

#include "record/counters/config.h"
#include "record/counters/events/events.h"

/* The memory that one descriptor takes here, and roughly in the kernel. */
#define COUNTER_FD_BYTES 32
#define KERNEL_BYTES_PER_FD 2048

/* What cannot be probed. */
enum counter_quirk {
	QUIRK_SELF_ONLY = 1 << 0,      /* a cgroup event leaves out descendants */
	QUIRK_BLOCKS_RMDIR = 1 << 1,   /* rmdir sleeps until a cgroup's events are closed */
	QUIRK_HIDES_SWITCHES = 1 << 2, /* a software cgroup event makes any trace lose switches */
	/* A tick that rotates a thread's groups while it forks gives the child one twice, or not at
	 * all. */
	QUIRK_INHERIT_RACE = 1 << 3,
	/* A migration counts for the thread that happens to run, and not for the one that moves. */
	QUIRK_CHARGES_MOVER = 1 << 4,
	/* A tracing program with a hash map that is not allocated in advance makes the kernel warn.
	 */
	QUIRK_BPF_WARNS = 1 << 5,
};

/* Starts zeroed. */
struct counter_plan {
	struct event_list list;
	struct cpus online;
	uint32_t quirks;
	bool can_count_cgroups;
	size_t allowed_fds;
	size_t cpu_clocks; /* one for each CPU, or none where no cgroup would fit beside them */
	size_t max_fds;	   /* what they leave for counting */
	size_t shared_fds; /* set aside as well */
	size_t fds_per_cgroup;
	size_t fds_per_thread;
	bool shares;	       /* some event is COUNT_SHARED */
	uint32_t shared_reads; /* how many of those BPF has to read */
};

/* With @share it makes what events it can COUNT_SHARED, or gives -EOPNOTSUPP. The plan needs its
 * _done() even after a failure. */
int counter_plan_init(struct counter_plan *plan, struct kernel *kernel,
		      const struct counters_config *config, bool share, struct error *err);
void counter_plan_done(struct counter_plan *plan);
/* Says on stderr which events will not be counted in full. */
void counter_plan_warn(const struct counter_plan *plan);

void counter_plan_set_cpus(struct counter_plan *plan, struct kernel *kernel,
			   const struct cpus *online);

/* Whether the threads of each cgroup have to be watched. */
static inline bool counter_plan_watches(const struct counter_plan *plan)
{
	return plan->fds_per_thread || (plan->fds_per_cgroup && plan->quirks & QUIRK_BLOCKS_RMDIR);
}

/* @bytes_each is the memory that a cgroup takes apart from its descriptors. */
void counter_plan_print(const struct counter_plan *plan, size_t cgroups, size_t bytes_each,
			FILE *out);

#endif
