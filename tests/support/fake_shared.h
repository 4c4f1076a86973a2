/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Shared counters for a fake kernel. It runs the recorder's own counters.bpf.c, compiled as plain
 * C, on one thread for each cgroup. Cgroups are named by their inode numbers, and 1 is the root.
 */
#ifndef PERFREEL_TESTS_SUPPORT_FAKE_SHARED_H
#define PERFREEL_TESTS_SUPPORT_FAKE_SHARED_H

#include "tests/support/fake_kernel.h"

#define FAKE_SHARED_CPUS 4
#define FAKE_SHARED_CGROUPS 8

/* Takes the kernel's hook. Each CPU is idle, and each cgroup is a child of the root. */
void fake_shared_start(struct fake_kernel *fake);
void fake_shared_set_parent(uint32_t cgroup, uint32_t parent);

/* Gives @cpu to the thread of @cgroup. With @unseen, no tracepoint fires. */
void fake_shared_switch(uint32_t cpu, uint32_t cgroup, bool unseen);
/* Moves the thread of @from, with no tracepoint, as if it ran on another CPU than the mover. */
void fake_shared_move(uint32_t from, uint32_t to);
void fake_shared_fault(uint32_t cpu);

/* How many tracepoints and perf events the programs hold. */
size_t fake_shared_held(void);

#endif
