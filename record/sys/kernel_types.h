/* SPDX-License-Identifier: Apache-2.0 */
/* What the BPF programs read of the kernel. The loading kernel finds each member by its name. */
#ifndef PERFREEL_RECORD_SYS_KERNEL_TYPES_H
#define PERFREEL_RECORD_SYS_KERNEL_TYPES_H

#include <linux/types.h>

#define MAX_RT_PRIO 100

enum cgroup_subsys_id {
	cpu_cgrp_id,
	perf_event_cgrp_id,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[2];
	struct cgroup *dfl_cgrp;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
};

struct task_struct {
	int prio;
	struct sched_entity se;
	int pid;
	struct css_set *cgroups;
};

#pragma clang attribute pop

#endif
