/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Estimates when one CPU quota throttled its threads. docs/blame.md gives the method.
 *
 * A stall is a time in which the quota's threads wait on a CPU and none of them gets anywhere
 * there. Those that come when the quota looks spent are suspects, and are judged later, with
 * hindsight: by the period boundary that they share, and by how much throttling cpu.stat admits.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_STALLS_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_STALLS_H

#include "format/record.h"

struct stalls;

/* To the kernel's own bounds. */
static inline uint64_t clamp_period_ns(uint64_t ns)
{
	return min_u64(max_u64(ns, NS_PER_MS), NS_PER_S);
}

/* A CPU at one moment. */
struct stall_place {
	uint32_t cpu;
	uint64_t now_ns;
	uint64_t idle_ns; /* its idle time so far */
};

/* @stat is the first reading. Returns NULL when memory runs out. */
struct stalls *stalls_new(const struct record_cpu_stat *stat, uint64_t now_ns);
void stalls_free(struct stalls *stalls); /* accepts NULL */

/*
 * Takes the next reading, and sets @gain to it with its totals less those of the last. @traced says
 * whether any of the time since then was traced. Returns the time of the last reading.
 */
uint64_t stalls_read(struct stalls *stalls, const struct record_cpu_stat *stat, uint64_t now_ns,
		     bool traced, struct record_cpu_stat *gain);

enum stall_move {
	STALL_ENQUEUE,
	STALL_DEQUEUE,
	STALL_RUN,
	STALL_RUN_WOKEN, /* for the first time since its wakeup */
	STALL_SLEEP,
	STALL_PREEMPT, /* it stops running, and a STALL_ENQUEUE follows */
};

/* Takes what one thread does at @place. Returns 0 or -ENOMEM. */
int stalls_move(struct stalls *stalls, const struct stall_place *place, enum stall_move move);

/* Whether enough of the quota had been used, as of the last move, that it may have run out. */
bool stalls_look_spent(const struct stalls *stalls);

/* Whether a wait from @start_ns until now may have been throttled. */
bool stalls_is_suspect(struct stalls *stalls, uint64_t start_ns, uint64_t now_ns);

/* Judges the suspects so far, and adds about how many steps that took. Returns 0 or -ENOMEM. */
int stalls_judge(struct stalls *stalls, uint64_t now_ns, uint64_t *steps);

/* How much of a wait on @cpu was throttled. Valid from stalls_judge() until the next change. */
uint64_t stalls_throttled_ns(const struct stalls *stalls, uint32_t cpu, uint64_t start_ns,
			     uint64_t end_ns);

#endif
