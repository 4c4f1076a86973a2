/* SPDX-License-Identifier: Apache-2.0 */
/* Recurring work that grows with the host, paced by what it last cost. */
#ifndef PERFREEL_RECORD_CGROUPS_PACE_H
#define PERFREEL_RECORD_CGROUPS_PACE_H

#include "record/sys/kernel.h"

/* It waits at least @min_ns, and longer where it would take over 1/@share of a CPU. */
struct pace {
	uint64_t min_ns;
	uint64_t share;
};

struct last_run {
	uint64_t done_ns;
	uint64_t cost_ns;
};

/* The clock that costs are measured on. */
static inline uint64_t thread_cpu_ns(struct kernel *kernel)
{
	return kernel->clock_ns(kernel, CLOCK_THREAD_CPUTIME_ID);
}

static inline uint64_t pace_due_ns(const struct last_run *last, const struct pace *pace)
{
	return last->done_ns + max_u64(pace->min_ns, last->cost_ns * pace->share);
}

/* Work on demand is done at once for a burst, and then with a twentieth of a CPU. */
#define BUDGET_SHARE 20
#define BUDGET_BURST_NS NS_PER_S
#define BUDGET_MIN_COST_NS (50 * NS_PER_US)
#define BUDGET_MAX_HOLD_NS (100 * NS_PER_MS)

/* Starts zeroed. */
struct cpu_budget {
	uint64_t debt_ns; /* when the CPU time that was spent will have been earned */
	uint64_t hold_ns; /* no work is done before this; 0 for no hold */
};

static inline void cpu_budget_charge(struct cpu_budget *budget, uint64_t cost_ns, uint64_t now_ns)
{
	uint64_t debt_ns = max_u64(budget->debt_ns, sub_or_zero(now_ns, BUDGET_BURST_NS));

	debt_ns += max_u64(cost_ns, BUDGET_MIN_COST_NS) * BUDGET_SHARE;
	budget->debt_ns = min_u64(debt_ns, now_ns + BUDGET_MAX_HOLD_NS);
	budget->hold_ns = budget->debt_ns > now_ns ? budget->debt_ns : 0;
}

#endif
