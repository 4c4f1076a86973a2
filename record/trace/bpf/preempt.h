/* SPDX-License-Identifier: Apache-2.0 */
/* How a BPF program can tell an interrupt from the thread that it has interrupted. */
#ifndef PERFREEL_RECORD_TRACE_BPF_PREEMPT_H
#define PERFREEL_RECORD_TRACE_BPF_PREEMPT_H

#include "record/sys/kernel.h"

struct preempt_layout {
	uint32_t interrupt_mask; /* of preempt_count; 0 if nothing is known */
	int64_t offset;		 /* from a CPU's run queue to its count; 0 where threads have it */
};

/* From the kernel's BTF. */
struct preempt_layout preempt_layout_read(struct kernel *kernel);

#endif
