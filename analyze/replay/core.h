/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a replay knows of the host at the present: its threads, CPUs and cgroups, and the open
 * windows. sched.c, threads.c and windows.c change that. The measures only look.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_CORE_H
#define PERFREEL_ANALYZE_REPLAY_CORE_H

#include "analyze/replay/groups.h"

#define RECENT_THREADS 512
/* How far back what is learnt later corrects what was counted. */
#define HINDSIGHT_NS (600 * NS_PER_S)

enum thread_flag {
	THREAD_DOUBTFUL = 1 << 0,  /* waiting, unless a wakeup comes first */
	THREAD_CENSORED = 1 << 1,  /* its wait was counted, so its switch-in is not unmeasured */
	THREAD_UNWOKEN = 1 << 2,   /* running, and its wakeup may yet come, stamped late */
	THREAD_WOKEN = 1 << 3,	   /* running, and a sched_waking may be for its next sleep */
	THREAD_REWOKEN = 1 << 4,   /* waiting, and woken once more since */
	THREAD_PREEMPTED = 1 << 5, /* waiting, and it may have been on its way to sleep */
	THREAD_FROZEN = 1 << 6,	   /* stopped, because its cgroup is */

	/* These outlast a change of state. */
	THREAD_EXITING = 1 << 7,
	THREAD_HEIR = 1 << 8,	 /* it has its leader's tid, under which the leader may yet die */
	THREAD_WAKING = 1 << 9,	 /* its waker is that of a wakeup that is still to come */
	THREAD_WAITED = 1 << 10, /* a wait of its has been measured */
	THREAD_UNMEASURED = 1 << 11, /* and one has not */
	THREAD_LASTING_FLAGS =
		THREAD_EXITING | THREAD_HEIR | THREAD_WAKING | THREAD_WAITED | THREAD_UNMEASURED,
};

struct waker {
	uint32_t tid; /* or WAKER_UNKNOWN, or WAKER_INTERRUPT */
	uint32_t cgroup;
	uint32_t name;
};

/* The measures' parts follow it in memory. */
struct thread {
	uint8_t state;	 /* enum thread_state */
	uint8_t left_as; /* its state if it turns out not to wait, or is thawed */
	uint8_t kind;	 /* of its wait */
	uint16_t flags;
	uint16_t cpu;	       /* where it runs, is queued or last ran; or CPU_UNKNOWN */
	uint32_t known_slot;   /* its place among the core's known threads plus one, or 0 */
	uint32_t allowed_cpus; /* or 0 */
	uint64_t since_ns;     /* in this state */
	struct group *groups[TREE_ROLES];
	struct waker waker; /* the latest */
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
	uint64_t lost_ns;	/* when a gap last hid a thread that was known */
	uint64_t idle_ns;	/* up to since_ns */
};

struct window {
	bool open;
	bool clipped;	 /* it began before --from */
	uint32_t number; /* 0 until something needs it */
	uint64_t start_ns;
	uint64_t end_ns;  /* NEVER until it is known */
	uint64_t seen_ns; /* traced, in time that counts or not */
	int64_t wall_offset_ns;
	struct result_window result;
};

/* A window of latency that has been sent. */
struct past_window {
	struct time_span span;
	uint32_t number;
};

/* The measures' parts follow it in memory. */
struct core {
	struct replay_clock clock;
	struct results results;
	uint64_t min_wait_ns;

	struct intmap threads;
	/* All whose state is known, and a few more: those that a gap has to visit. */
	struct thread **known;
	size_t known_count, known_capacity;
	uint64_t stints;

	struct cpu **cpus; /* by id; NULL for one that was never seen */
	size_t cpu_capacity;
	uint32_t cpu_count, idle_cpus;
	bool lacks_cpus; /* so a thread may leave a queue unseen */
	uint64_t events, switches, omitted_switches;
	uint64_t omitted_ns; /* when the last was noticed, or may have been */

	struct groups groups;

	struct window *window;	 /* the one that latency is counted in */
	struct window *recorded; /* the input's own, which may be the same, or closed */
	uint32_t windows;
	struct past_window *past; /* oldest first, at least as far back as HINDSIGHT_NS */
	size_t past_count, past_capacity;
	uint64_t sent_ns; /* the end of the last window of latency, sent or not */

	/* A cache of @threads, by the low bits of the tid. */
	struct {
		uint32_t tid;
		struct thread *thread;
	} recent[RECENT_THREADS];
};

#define core_for_each_cpu(each, core)                              \
	for (struct cpu * (each) = core_next_cpu(core, 0); (each); \
	     (each) = core_next_cpu(core, (each)->id + 1U))

static inline struct cpu *core_next_cpu(const struct core *core, size_t id)
{
	while (id < core->cpu_capacity && !core->cpus[id])
		id++;
	return id < core->cpu_capacity ? core->cpus[id] : NULL;
}

static inline struct group *thread_group(const struct thread *thread)
{
	return thread->groups[TREE_NAMES];
}

static inline bool thread_is_off_queue(const struct thread *thread)
{
	return thread->state == THREAD_SLEEPING || thread->state == THREAD_BLOCKED ||
	       thread->state == THREAD_STOPPED;
}

static inline bool thread_is_pinned(const struct core *core, const struct thread *thread)
{
	return thread->allowed_cpus && thread->allowed_cpus < core->cpu_count;
}

/* As results give it. */
static inline uint32_t waker_tid(const struct waker *waker)
{
	return waker->tid == WAKER_INTERRUPT ? 0 : waker->tid;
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
/* The figures that were just sent belong to this window, which has closed. */
void core_amend_window(struct core *core, uint32_t number);
/* The window of latency has ended. */
void core_remember_window(struct core *core);
void core_send_stint(struct core *core, const struct stint *stint, enum result_type type);

#endif
