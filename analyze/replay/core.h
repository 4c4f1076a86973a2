/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a replay knows of the host at the present: its threads, CPUs and cgroups, and the open
 * windows. sched.c, threads.c and windows.c change that. The measures only look.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_CORE_H
#define PERFREEL_ANALYZE_REPLAY_CORE_H

#include "analyze/replay/groups.h"

#define MAX_MEASURES 8

enum thread_flag {
	THREAD_DOUBTFUL = 1 << 0, /* waiting, unless a wakeup comes first */
	THREAD_CENSORED = 1 << 1, /* its wait was counted, so its switch-in is not unmeasured */
	THREAD_UNWOKEN = 1 << 2,  /* running, and its wakeup may yet come, stamped late */
	THREAD_WOKEN = 1 << 3,	  /* running, and a sched_waking may be for its next sleep */
	THREAD_REWOKEN = 1 << 4,  /* waiting, and woken once more since */
	THREAD_EXITING = 1 << 5,
	THREAD_HEIR = 1 << 6, /* it has its leader's tid, under which the leader may yet die */
};

/* The measures' parts follow it in memory. */
struct thread {
	uint8_t state; /* enum thread_state */
	uint8_t flags;
	uint8_t kind;	     /* of its wait */
	uint16_t cpu;	     /* where it runs, is queued or last ran; or CPU_UNKNOWN */
	uint32_t known_slot; /* its place among the core's known threads plus one, or 0 */
	uint64_t since_ns;   /* in this state */
	struct group *groups[TREE_ROLES];
	struct stint stint; /* has no id until a measure needs one */
};

/* Likewise. */
struct cpu {
	bool known; /* who runs is */
	bool untraced;
	uint16_t id;
	uint32_t unborn_tid; /* the last thread to die here that was never seen to wake, and when */
	uint64_t unborn_ns;
	struct thread *current; /* NULL for the idle task */
	uint64_t since_ns;	/* the last switch, or since when none can have been missed */
	uint64_t credited_ns;	/* run time is accounted up to here */
	uint64_t idle_ns;	/* up to since_ns */
};

struct window {
	bool open;
	bool clipped;	 /* it began before --from */
	uint32_t number; /* 0 until something needs it */
	uint64_t start_ns;
	uint64_t end_ns; /* NEVER until it is known */
	int64_t wall_offset_ns;
	struct result_window result;
};

struct core {
	struct replay_clock clock;
	struct results results;
	struct measure *measures[MAX_MEASURES];
	uint64_t min_wait_ns;

	struct intmap threads;
	size_t thread_size;
	/* All whose state is known, and a few more: those that a gap has to visit. */
	struct thread **known;
	size_t known_count, known_capacity;
	uint64_t stints;

	struct cpu **cpus; /* by id; NULL for one that was never seen */
	size_t cpu_size, cpu_capacity;
	bool lacks_cpus; /* so a thread may leave a queue unseen */
	uint64_t events, switches, omitted_switches;
	uint64_t omitted_ns; /* when the last was noticed */

	struct groups groups;

	struct window *window;	 /* the one that latency is counted in */
	struct window *recorded; /* the input's own, which may be the same, or closed */
	uint32_t windows;
};

#define core_for_each_cpu(each, core)                                                            \
	for (struct cpu **at = (core)->cpus, *(each); at != (core)->cpus + (core)->cpu_capacity; \
	     at++)                                                                               \
		if (((each) = *at))

static inline struct group *thread_group(const struct thread *thread)
{
	return thread->groups[TREE_NAMES];
}

void core_begin_stint(struct core *core, struct thread *thread);
void core_begin_window(struct core *core, struct window *window);

/* These two announce what they give. Only while counting. */

static inline struct stint *core_stint(struct core *core, struct thread *thread)
{
	if (unlikely(!thread->stint.id))
		core_begin_stint(core, thread);
	return &thread->stint;
}

static inline uint32_t core_window_number(struct core *core, struct window *window)
{
	if (unlikely(!window->number))
		core_begin_window(core, window);
	return window->number;
}

/* @type is RESULT_WINDOW_BEGIN or RESULT_WINDOW. */
void core_send_window(struct core *core, const struct window *window, enum result_type type);
void core_send_stint(struct core *core, const struct stint *stint, enum result_type type);

#endif
