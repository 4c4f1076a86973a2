/* SPDX-License-Identifier: Apache-2.0 */
/* Recurring work that grows with the host, paced by what it last cost. */
#ifndef PERFREEL_RECORD_CGROUPS_CHORE_H
#define PERFREEL_RECORD_CGROUPS_CHORE_H

#include "record/sys/kernel.h"

/* It waits at least @min_ns, and longer where it would take over 1/@share of a CPU. */
struct pace {
	uint64_t min_ns;
	uint64_t share;
};

struct chore {
	uint64_t done_ns;
	uint64_t cost_ns;
};

/* The clock that costs are measured on. */
static inline uint64_t chore_cpu_ns(struct kernel *kernel)
{
	return kernel->clock_ns(kernel, CLOCK_THREAD_CPUTIME_ID);
}

static inline uint64_t chore_due_ns(const struct chore *chore, const struct pace *pace)
{
	return chore->done_ns + max_u64(pace->min_ns, chore->cost_ns * pace->share);
}

#endif
