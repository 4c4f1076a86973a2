/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A CPU that goes offline stops its events for good, and nothing says so. If it is back before
 * anybody looks, they seem to belong to idle cgroups. So each CPU gets a clock, which stops
 * with them.
 */
#ifndef PERFREEL_RECORD_COUNTERS_CPU_CLOCKS_H
#define PERFREEL_RECORD_COUNTERS_CPU_CLOCKS_H

#include "record/counters/counter.h"

/* Starts zeroed. */
struct cpu_clocks {
	struct cpu_clock *each; /* by CPU */
	size_t capacity;
};

/* Keeps one on each online CPU and on no other, if the plan has room for them. */
void cpu_clocks_open(struct cpu_clocks *clocks, struct counter_ctx *ctx);
/* Closes those that have stopped, and adds their CPUs to @stopped. */
void cpu_clocks_check(struct cpu_clocks *clocks, struct counter_ctx *ctx, struct cpus *stopped);
void cpu_clocks_done(struct cpu_clocks *clocks, struct counter_ctx *ctx);

#endif
