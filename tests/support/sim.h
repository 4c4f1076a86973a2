/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A seeded scheduler whose true waits are known. Threads sleep, wake, preempt each other, migrate
 * while queued, fork and exit. It tells what a tracer would see, and what really happened.
 */
#ifndef PERFREEL_TESTS_SUPPORT_SIM_H
#define PERFREEL_TESTS_SUPPORT_SIM_H

#include "analyze/model/event.h"

struct sim_wait {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t tid;
	uint32_t cgroup;
};

struct sim {
	uint64_t seed;
	uint32_t cpus;
	uint32_t cgroups; /* their ids run from 1 */
	uint32_t threads; /* alive at any time */
	uint64_t start_ns;
	uint64_t step_ns;      /* the mean time between steps on the whole host */
	uint32_t busy_percent; /* the share of threads that are runnable */
	uint32_t exit_percent; /* of steps, at most; a new thread then takes the tid */

	/*
	 * A scheduler event, or at the start an EVENT_MEMBER. A thread's name is its cgroup's id.
	 * No two events have the same time, but for those at the start.
	 */
	void (*event)(struct sim *sim, const struct event *event);
	/* A wait that has just ended. May be NULL. */
	void (*wait)(struct sim *sim, const struct sim_wait *wait);
	/*
	 * @tid was queued for @ns behind @cgroup, or 0 for an idle CPU. May be NULL, and should be
	 * with long queues: it is called for every queued thread at every switch.
	 */
	void (*behind)(struct sim *sim, uint32_t tid, uint32_t cgroup, uint64_t ns);

	uint64_t now_ns;
	struct sim_state *state;
};

/* Fill the settings and callbacks first. All threads start asleep. */
void sim_start(struct sim *sim);
/* Runs until about @end_ns. */
void sim_run(struct sim *sim, uint64_t end_ns);
/* The tid (0 while it is dead) and cgroup of a thread, for @index below sim->threads. */
uint32_t sim_thread(const struct sim *sim, uint32_t index, uint32_t *out_cgroup);
void sim_done(struct sim *sim);

#endif
