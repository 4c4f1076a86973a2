/* SPDX-License-Identifier: Apache-2.0 */
/* What the BPF programs read of the kernel. The loading kernel finds each member by its name. */
#ifndef PERFREEL_RECORD_SYS_KERNEL_TYPES_H
#define PERFREEL_RECORD_SYS_KERNEL_TYPES_H

#include <linux/types.h>

/* These have kept their values since Linux 5.18, or were unused. */
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000
#define PF_EXITING 0x4
#define MAX_RT_PRIO 100
#define CSD_FLAG_TYPE_MASK 0xf0
#define CSD_TYPE_TTWU 0x30

enum special_kfunc_type {
	KF_bpf_rdonly_cast,
};

enum cgroup_subsys_id {
	cpu_cgrp_id,
	perf_event_cgrp_id,
};

#ifdef __bpf__
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#endif

/* It serves as a cast to a plain word. */
struct ida_bitmap {
	unsigned long bitmap[1];
};

struct __call_single_node { /* NOLINT(bugprone-reserved-identifier) */
	unsigned int u_flags;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct kernfs_node *kn;
	struct cgroup_root *root;
	struct cgroup_subsys_state self;
};

struct css_set {
	struct cgroup_subsys_state *subsys[2];
	struct cgroup *dfl_cgrp;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct thread_info {
	__u32 cpu;
	__u64 preempt_count; /* arm64 */
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier) */
	unsigned int flags;
	struct __call_single_node wake_entry;
	int prio;
	struct sched_entity se;
	int nr_cpus_allowed;
	unsigned int in_iowait : 1;
	unsigned int frozen : 1;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	char comm[16] __attribute__((aligned(8)));
	struct css_set *cgroups;
};

#ifdef __bpf__
#pragma clang attribute pop
#endif

#endif
