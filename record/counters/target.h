/* SPDX-License-Identifier: Apache-2.0 */
/* One matched cgroup, with a counter for each event, whatever its method. */
#ifndef PERFREEL_RECORD_COUNTERS_TARGET_H
#define PERFREEL_RECORD_COUNTERS_TARGET_H

#include "record/counters/by_cgroup.h"
#include "record/counters/by_thread/by_thread.h"

struct target {
	struct cgroup *cgroup;

	/* Its place in the turns. */
	struct target *prev, *next;
	bool admitted;	 /* it may hold descriptors */
	bool served;	 /* it was admitted in the last window */
	bool reported;	 /* it has had its samples for this window */
	size_t reserved; /* descriptors set aside for it */
	uint64_t matched_ns;

	bool counting;
	bool stale; /* some descriptors are to be opened */
	struct by_cgroup by_cgroup;
	struct by_thread by_thread;
	uint64_t shared_ns; /* since when the shared counters credit it, or 0 */

	struct counter counters[];
};

static inline size_t target_size(const struct counter_plan *plan)
{
	return sizeof(struct target) + plan->list.count * sizeof(struct counter);
}

/* Returns NULL when memory runs out. */
struct target *target_new(const struct counter_ctx *ctx, struct cgroup *cgroup);
void target_free(struct counter_ctx *ctx, struct target *target);

/* The descriptors that it needs. */
size_t target_cost(const struct counter_ctx *ctx, const struct target *target);

/*
 * On kernels that need it, reads its threads, closes the events that no longer suit them, and
 * leaves it stale if others are due. @scan may be NULL.
 */
void target_check_threads(struct counter_ctx *ctx, struct target *target,
			  const struct process_scan *scan);
/* Closes the events of the CPUs in @gone. Leaves it stale if there are others @added. */
void target_change_cpus(struct counter_ctx *ctx, struct target *target, const struct cpus *gone,
			bool added);

/* Has the shared counters credit it, if they do not yet. That needs no turn. */
void target_share(struct counter_ctx *ctx, struct target *target);

/* If it is stale, opens what it lacks, disabled. */
void target_open(struct counter_ctx *ctx, struct target *target);
void target_start(struct counter_ctx *ctx, struct target *target);

/*
 * Journals a sample of each event, stamped @end_ns, for the window that began at @start_ns.
 * @partial says that the cgroup was not matched for all of it.
 */
void target_report(struct counter_ctx *ctx, struct target *target, uint64_t start_ns,
		   uint64_t end_ns, bool partial);

/* Stops counting until the next target_open() and target_start(). Call it after a report. */
void target_pause(struct counter_ctx *ctx, struct target *target);
/* Closes all descriptors. */
void target_release(struct counter_ctx *ctx, struct target *target);

#endif
