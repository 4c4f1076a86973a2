/* SPDX-License-Identifier: Apache-2.0 */
/* One matched cgroup, with a tally for each event. */
#ifndef PERFREEL_RECORD_COUNTERS_TARGET_H
#define PERFREEL_RECORD_COUNTERS_TARGET_H

#include "record/counters/lineage.h"
#include "record/counters/tally.h"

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
	bool stale;	 /* some descriptors are to be opened */
	bool parked;	 /* it is empty, and its events would block its removal */
	bool following;	 /* the lineage describes its per-thread events */
	size_t threads;	 /* at the last survey */
	size_t followed; /* how many of them those events were opened on */
	struct lineage lineage;

	struct tally tallies[];
};

static inline size_t target_size(const struct counter_plan *plan)
{
	return sizeof(struct target) + plan->list.count * sizeof(struct tally);
}

/* Returns NULL when memory runs out. */
struct target *target_new(const struct meter *meter, struct cgroup *cgroup);
void target_free(struct meter *meter, struct target *target);

/* The descriptors that it needs. */
size_t target_cost(const struct meter *meter, const struct target *target);

/*
 * On kernels that need it, reads its threads, closes the events that no longer suit them, and
 * leaves it stale if others are due. @census may be NULL.
 */
void target_survey(struct meter *meter, struct target *target, const struct census *census);
/* Whether it holds other threads than the last survey found, going by somebody else's list. */
bool target_suspects(const struct target *target, const uint32_t *tids, size_t count);
/* Closes the events of the CPUs in @gone. Leaves it stale if there are others @added. */
void target_change_cpus(struct meter *meter, struct target *target, const struct cpus *gone,
			bool added);

/* If it is stale, opens what it lacks, disabled. */
void target_open(struct meter *meter, struct target *target);
void target_start(struct meter *meter, struct target *target);

/*
 * Journals a sample of each event, stamped @end_ns, for the window that began at @start_ns.
 * @partial says that the cgroup was not matched for all of it.
 */
void target_report(struct meter *meter, struct target *target, uint64_t start_ns, uint64_t end_ns,
		   bool partial);

/* Stops counting until the next target_open() and target_start(). Call it after a report. */
void target_pause(struct meter *meter, struct target *target);
/* Closes all descriptors. */
void target_release(struct meter *meter, struct target *target);

#endif
