/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Estimates when one CPU quota throttled its threads. docs/blame.md gives the method.
 *
 * A stall is a time in which the quota's threads wait on a CPU and none of them runs there. Those
 * that come when the quota looks spent are suspects, and are judged later, with hindsight: by the
 * period boundary that they share, and by how much throttling cpu.stat admits.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_STALLS_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_STALLS_H

#include "format/record.h"

struct stalls;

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

/* Changes the numbers of threads that wait and run at @place. Returns 0 or -ENOMEM. */
int stalls_change(struct stalls *stalls, const struct stall_place *place, int waiting, int running);

/* Whether a wait from @start_ns until now may have been throttled. */
bool stalls_is_suspect(struct stalls *stalls, uint64_t start_ns, uint64_t now_ns);

/* Judges the suspects so far. Returns about how many steps that took. */
uint64_t stalls_judge(struct stalls *stalls, uint64_t now_ns);

/* How much of a wait on @cpu was throttled. Valid from stalls_judge() until the next change. */
uint64_t stalls_throttled_ns(const struct stalls *stalls, uint32_t cpu, uint64_t start_ns,
			     uint64_t end_ns);

#endif
