/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Who began a wakeup, where its tracepoint tells for certain. From Linux 3.0 a wakeup may be
 * relayed to the CPU that it is for, and sched_wakeup then fires there: in the interrupt that
 * brings it, in the idle loop, or in the migration thread.
 */
#ifndef PERFREEL_ANALYZE_INPUT_TRACEPOINT_WAKER_H
#define PERFREEL_ANALYZE_INPUT_TRACEPOINT_WAKER_H

#include "analyze/model/event.h"

/* Where a tracepoint fired. With none of these, it was in a thread. */
enum wake_context {
	WAKE_UNTOLD = 1 << 0,
	WAKE_IN_HARDIRQ = 1 << 1,
	WAKE_IN_SOFTIRQ = 1 << 2,
	/* Before 4.13, a thread that has turned softirqs off is marked as one. */
	WAKE_SOFTIRQ_IS_VAGUE = 1 << 3,
	/* It is sched_waking or sched_wakeup_new, the kernel relays nothing, or BPF followed it. */
	WAKE_NEVER_RELAYED = 1 << 4,
	WAKE_IN_MIGRATION_THREAD = 1 << 5,
};

/* Gives a tid or WAKER_*. @pid was current. @on_target: the woken thread may be for this CPU. */
static inline uint32_t waker_of(unsigned int context, uint32_t pid, bool on_target)
{
	bool may_be_relayed = on_target && !(context & WAKE_NEVER_RELAYED);

	if (context & WAKE_UNTOLD)
		return WAKER_UNKNOWN;
	if (context & WAKE_IN_HARDIRQ)
		return may_be_relayed ? WAKER_UNKNOWN : WAKER_INTERRUPT;
	if (context & WAKE_IN_SOFTIRQ)
		return pid && context & WAKE_SOFTIRQ_IS_VAGUE ? WAKER_UNKNOWN : WAKER_INTERRUPT;
	if (may_be_relayed && (!pid || context & WAKE_IN_MIGRATION_THREAD))
		return WAKER_UNKNOWN;
	return pid ? pid : WAKER_INTERRUPT;
}

#endif
