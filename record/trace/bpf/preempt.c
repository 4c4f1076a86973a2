// SPDX-License-Identifier: Apache-2.0
#include "record/trace/bpf/preempt.h"

#include "format/kernel/btf.h"

/* Serving a soft interrupt, a hard one, or an NMI. */
#define INTERRUPT_MASK 0x00ff0100
/* A kernel that counts how often interrupts were disabled puts that before the last two. */
#define COUNTED_INTERRUPT_MASK 0x7f000100

/* From Linux 6.2 to 6.14 the count follows a pointer, in a structure of such variables. */
#define HOT_COUNT_AT 8

struct preempt_layout preempt_layout_read(struct kernel *kernel)
{
	enum {
		QUEUE,
		COUNT,
		HOT,
		COUNTED,
		VARIABLES
	};
	struct btf_variable found[VARIABLES] = {
		[QUEUE] = { .name = "runqueues" },
		[COUNT] = { .name = "__preempt_count" },
		[HOT] = { .name = "pcpu_hot" },
		[COUNTED] = { .name = "local_interrupt_disable_state" },
	};
	struct preempt_layout layout = { 0 };
	struct buf btf = { 0 };
	int ret = kernel_read_file(kernel, &btf, "/sys/kernel/btf/vmlinux");

	if (ret == 0)
		ret = btf_find_percpu(btf.data, btf.size, found, VARIABLES);
	buf_done(&btf);
	if (ret < 0 || !found[QUEUE].present)
		return layout;
	layout.interrupt_mask = found[COUNTED].present ? COUNTED_INTERRUPT_MASK : INTERRUPT_MASK;
	if (found[COUNT].present)
		layout.offset = (int64_t)found[COUNT].offset - found[QUEUE].offset;
	else if (found[HOT].present)
		layout.offset = (int64_t)found[HOT].offset + HOT_COUNT_AT - found[QUEUE].offset;
	return layout;
}
