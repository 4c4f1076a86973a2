/* SPDX-License-Identifier: Apache-2.0 */
/*
 * BPF for a fake host. It runs the recorder's own sched.bpf.c, compiled as plain C, on threads that
 * a test makes up. One host at a time may have it.
 */
#ifndef PERFREEL_TESTS_SUPPORT_FAKE_BPF_H
#define PERFREEL_TESTS_SUPPORT_FAKE_BPF_H

#include "tests/support/fake_kernel.h"

struct task_struct; /* record/sys/kernel_types.h */

/* The state of the fake CPU on which a tracepoint fires. */
struct fake_context {
	uint32_t cpu;
	struct task_struct *current;
	uint32_t preempt_count;
	const char *const *stack; /* function names, the innermost first, up to a NULL */
};

/* Answers the calls that concern the trace's programs and maps, or returns FAKE_PASS. */
long fake_bpf_hook(struct fake_kernel *fake, const struct fake_call *call);
bool fake_bpf_readable(const char *path);
bool fake_bpf_is_hooked(void); /* to any tracepoint */
/* Makes the kernel one that lacks @tracepoint, or none with NULL. */
void fake_bpf_lack(const char *tracepoint);

/* Runs the program that is hooked to @tracepoint, if one is. Returns whether. */
bool fake_bpf_fire(const char *tracepoint, const struct fake_context *context, const __u64 args[4]);
/* A sched_switch that leaves @prev in the state that it has. */
void fake_bpf_switch(const struct fake_context *context, struct task_struct *prev,
		     struct task_struct *next);
/* One from the idle task to itself, which is named with the bytes of @serial. */
void fake_bpf_numbered_switch(uint32_t cpu, uint64_t serial);

/* A thread in the root cgroup, on no particular CPU. */
struct task_struct fake_bpf_task(int pid, const char *comm);

#endif
