// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/*
 * Each CPU has one set of running totals. Whenever the CPU passes to another cgroup, and when the
 * recorder asks, what they have gained is credited to the cgroup that had it.
 *
 * No two credits on a CPU overlap: the tracepoints fire with interrupts off, and perfreel_flush()
 * runs in an interrupt or with preemption off. It may interrupt a total's increment, and so only
 * reads totals.
 */
#ifdef __bpf__ /* else a test runs it, and supplies the helpers */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#endif

#include "record/counters/shared/maps.h"
#include "record/sys/kernel_types.h"

/*
 * The loader clears this if no event is to be read, and the verifier then skips credit_read().
 * Some kernels, such as Debian's 6.12.122, refuse the helper that it calls.
 */
const volatile __u32 reads_events = 1;

struct cpu_state {
	struct flush_order order;
	__u64 totals[OWN_COUNTS];
	__u64 gain[OWN_COUNTS]; /* that is being credited */
	__u64 counted;		/* a bit for each of @cgroups that the recorder has added */
	__u64 doubt_ns;		/* these two are set only in repair() */
	__u32 withhold;
	int pid; /* of the thread that was seen to arrive */
	/* Ids are taken when a thread arrives, since it may be moved before it leaves. */
	__u32 depth;
	__u32 cgroups[SHARED_MAX_LEVELS];
	__u64 credited[1 + SHARED_MAX_READS][OWN_COUNTS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct gains_key);
	__type(value, struct gains);
} gains SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} events SEC(".maps");

static __always_inline struct cpu_state *state_here(void)
{
	__u32 index = 0;

	return bpf_map_lookup_elem(&states, &index);
}

static __always_inline struct cgroup *cgroup_of(const struct cpu_state *cpu,
						struct task_struct *task)
{
	struct css_set *set = task->cgroups;

	if (cpu->order.hierarchy == SHARED_PERF_EVENT &&
	    bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
		return set->subsys[bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id)]
			->cgroup;
	if (cpu->order.hierarchy == SHARED_CPU &&
	    bpf_core_enum_value_exists(enum cgroup_subsys_id, cpu_cgrp_id))
		return set->subsys[bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id)]->cgroup;
	return set->dfl_cgrp;
}

static __always_inline void enter(struct cpu_state *cpu, struct cgroup *cgroup)
{
	for (__u32 level = 0; level < SHARED_MAX_LEVELS; level++) {
		struct cgroup_subsys_state *parent = cgroup->self.parent;

		cpu->cgroups[level] = cgroup->kn->id;
		cpu->depth = level + 1;
		if (!parent || cpu->depth >= cpu->order.levels)
			break;
		cgroup = parent->cgroup;
	}
}

static __always_inline void add(struct cpu_state *cpu, __u32 slot, __u32 level)
{
	struct gains_key key = { cpu->cgroups[level], slot };
	struct gains *entry = bpf_map_lookup_elem(&gains, &key);
	__u64 window = cpu->order.window;
	struct gains_half *half;

	if (!entry) {
		cpu->counted &= ~(1ULL << level);
		return;
	}
	half = &entry->halves[window & 1];
	if (half->window != window)
		*half = (struct gains_half){ .window = window };
	half->doubt_ns += cpu->doubt_ns;
	for (int i = 0; i < OWN_COUNTS; i++)
		half->values[i] += cpu->gain[i];
}

/* An event that cannot be read has totals of 0, from which the one that replaces it starts. */
static __always_inline void take_gain(struct cpu_state *cpu, __u32 slot, const __u64 *totals)
{
	for (int i = 0; i < OWN_COUNTS; i++) {
		__u64 before = cpu->credited[slot][i];
		__u64 now = cpu->withhold ? before : *(volatile __u64 *)&totals[i];

		cpu->gain[i] = now > before ? now - before : 0;
		cpu->credited[slot][i] = now;
	}
}

/* This and the next are global, so that the verifier goes through each just once. */
__noinline int add_from_level(__u32 slot, __u32 first)
{
	struct cpu_state *cpu = state_here();

	for (__u32 level = 0; cpu && level < SHARED_MAX_LEVELS && level < cpu->depth; level++)
		if (level >= first && cpu->counted >> level & 1)
			add(cpu, slot, level);
	return 0;
}

__noinline int credit_read(__u32 slot)
{
	struct cpu_state *cpu = state_here();
	struct bpf_perf_event_value read;
	__u64 totals[OWN_COUNTS] = { 0 };

	if (!cpu || slot > SHARED_MAX_READS)
		return 0;
	if (!bpf_perf_event_read_value(&events,
				       bpf_get_smp_processor_id() * cpu->order.reads + slot - 1,
				       &read, sizeof(read))) {
		totals[READ_VALUE] = read.counter;
		totals[READ_ENABLED] = read.enabled;
		totals[READ_RUNNING] = read.running;
	}
	take_gain(cpu, slot, totals);
	return add_from_level(slot, 0);
}

/* A call is dear where returns are guarded against speculation, so the usual case makes none. */
static __always_inline void credit(struct cpu_state *cpu)
{
	cpu->totals[OWN_CLOCK] = bpf_ktime_get_ns();
	take_gain(cpu, 0, cpu->totals);
	cpu->counted = ~0ULL;
	if (cpu->depth)
		add(cpu, 0, 0);
	if (cpu->depth > 1)
		add_from_level(0, 1);
	if (!reads_events)
		return;
	for (__u32 slot = 1; slot <= SHARED_MAX_READS && slot <= cpu->order.reads; slot++)
		credit_read(slot);
}

/*
 * Some kernels fire no tracepoint when certain threads leave a CPU, so @task may have arrived
 * unseen. Whichever of the two cgroups had the CPU for longer gets all, and both note the other's
 * time.
 */
static __always_inline void repair(struct cpu_state *cpu, struct task_struct *task)
{
	__u64 all_ns, own_ns = 0;
	struct cgroup *cgroup;

	if (task->pid == cpu->pid)
		return;
	cgroup = cgroup_of(cpu, task);
	if ((__u32)cgroup->kn->id == cpu->cgroups[0])
		return;
	all_ns = bpf_ktime_get_ns() - cpu->credited[0][OWN_CLOCK];
	cpu->doubt_ns = all_ns;
	/* Only the fair class keeps the start of a thread's turn. */
	if (task->pid && task->prio >= MAX_RT_PRIO)
		own_ns = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
	if (own_ns && own_ns <= all_ns)
		cpu->doubt_ns = own_ns < all_ns / 2 ? own_ns : all_ns - own_ns;
	cpu->withhold = own_ns >= all_ns / 2;
	credit(cpu);
	cpu->withhold = 0;
	enter(cpu, cgroup);
	credit(cpu);
	cpu->doubt_ns = 0;
}

static __always_inline int follow(struct cpu_state *cpu, struct task_struct *task)
{
	struct cgroup *cgroup = cgroup_of(cpu, task);

	cpu->pid = task->pid;
	if ((__u32)cgroup->kn->id != cpu->cgroups[0]) {
		credit(cpu);
		enter(cpu, cgroup);
	}
	return 0;
}

/* As in perf, a switch counts for the cgroup that leaves. */
SEC("tp_btf/sched_switch")
int perfreel_credit(struct task_struct **ctx)
{
	struct cpu_state *cpu = state_here();

	if (!cpu)
		return 0;
	repair(cpu, ctx[1]);
	cpu->totals[OWN_SWITCHES]++;
	return follow(cpu, ctx[2]);
}

/* For a thread that moves itself. The recorder flushes for those that run elsewhere. */
SEC("tp_btf/cgroup_attach_task")
int perfreel_moved(void)
{
	struct cpu_state *cpu = state_here();

	return cpu ? follow(cpu, bpf_get_current_task_btf()) : 0;
}

/* The recorder runs this on each CPU. */
SEC("raw_tp/")
int perfreel_flush(struct flush_order *ctx)
{
	struct cpu_state *cpu = state_here();
	struct task_struct *task = bpf_get_current_task_btf();
	struct flush_order order = *ctx;
	__u32 window;

	if (!cpu)
		return 0;
	window = cpu->order.window;
	if (order.discard) {
		cpu->order = order;
		cpu->depth = 0;
	} else {
		repair(cpu, task);
	}
	credit(cpu);
	cpu->order.window = order.window;
	cpu->pid = task->pid;
	enter(cpu, cgroup_of(cpu, task));
	return window;
}

static __always_inline int count_one(enum own_count count)
{
	struct cpu_state *cpu = state_here();

	if (cpu)
		cpu->totals[count]++;
	return 0;
}

/*
 * perf's own software events call these, so they count just what perf does. A thread's min_flt
 * would not: it also has the pages that MAP_POPULATE and mlock() bring in.
 */
SEC("perf_event")
int perfreel_fault(void)
{
	return count_one(OWN_FAULTS);
}

SEC("perf_event")
int perfreel_arrive(void)
{
	return count_one(OWN_MIGRATIONS);
}

/* The kernel keeps the helper that reads perf events for programs under this licence. */
char licence[] SEC("license") = "GPL";
