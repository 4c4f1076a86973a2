/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What replay finds, as plain data. Cgroups have the ids of the event stream. Stints and windows
 * are numbered from 1 in each replay. All three are announced before any other result names them.
 *
 * Figures add to those that came before for the same thing. A correction is a sum that wraps
 * around, and is negative when read as signed.
 *
 * A label is a time as users see it: on the input's own clock, plus the wall clock's offset.
 */
#ifndef PERFREEL_ANALYZE_MODEL_RESULT_H
#define PERFREEL_ANALYZE_MODEL_RESULT_H

#include "analyze/model/event.h"
#include "analyze/model/figures.h"
#include "format/base/queue.h"

#define NOT_SEEN UINT64_MAX
#define WORST_WAITS 10 /* kept for each cgroup */
#define WORST_PARTS 5

/* A half-open stretch of the input's own clock. */
struct time_span {
	uint64_t from_ns;
	uint64_t to_ns;
};

enum wait_kind {
	WAIT_WAKEUP,
	WAIT_NEW,
	WAIT_PREEMPT,
};

/* A wait and the run that followed it. Either length may be NOT_SEEN. */
struct wait_row {
	int64_t start_ns; /* a label */
	uint64_t wait_ns;
	uint64_t run_ns;
	uint64_t stint;
	uint32_t window;
	uint32_t waker_tid; /* 0 if no thread is known to have woken it */
	uint32_t waker_cgroup;
	uint16_t cpu;
	uint8_t kind;
};

struct result_waits {
	size_t count;
	struct wait_row *rows;
};

/* A stretch in which a thread was blocked or stopped. */
struct off_cpu_row {
	int64_t start_ns; /* a label */
	uint64_t duration_ns;
	uint64_t stint;
	uint32_t window;    /* the one that it ended in */
	uint32_t function;  /* a name, or NAME_UNKNOWN */
	uint32_t waker_tid; /* as in a wait_row */
	uint32_t waker_cgroup;
	uint32_t waker_name;
	uint8_t state; /* enum thread_state */
	uint8_t io;    /* enum blocked_io */
	/* Its end was not seen. If the data ended there, an append sends the row again, longer. */
	bool cut;
};

struct result_off_cpu {
	size_t count;
	struct off_cpu_row *rows;
};

struct stint_figures {
	uint64_t switch_ins;
	uint64_t waits;
	uint64_t total_ns;
	uint64_t max_ns;
	uint64_t run_ns;
	uint64_t unmeasured;
	uint64_t state_ns[THREAD_STATES];
};

/* A stretch of a thread's life in one cgroup under one name. */
struct stint {
	uint64_t id;
	uint64_t task; /* the id of the thread's first stint */
	uint32_t tid;
	uint32_t name;
	uint32_t cgroup;
	uint32_t pid; /* or 0 */
	uint8_t prio; /* the latest, as an event has it */
	bool forked;  /* the thread was born in time that counts, so no earlier replay knows it */
	bool last;    /* this id will not be named again */
	bool exited;  /* nor will the task */
	struct stint_figures figures;
};

/* Some of a cgroup's struct figures, for the window that the next RESULT_WINDOW closes. */
struct result_figures {
	uint32_t cgroup;
	uint32_t bucket_count;
	uint32_t culprit_count;
	struct wait_totals totals;
	uint64_t waits;
	uint64_t total_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	const struct pair *pairs; /* the buckets, then the culprits; either may repeat */
};

struct state_row {
	uint32_t cgroup;
	uint64_t ns[THREAD_STATES];
};

/* For that same window, the time of the threads directly in each cgroup that has any. */
struct result_states {
	size_t count;
	struct state_row *rows;
};

/* What the processes of one name in one cgroup, perhaps the victim's own, cost a victim. */
struct task_blame_row {
	uint32_t culprit;
	uint32_t name;
	uint32_t pid; /* of one of them, or 0 */
	uint8_t prio; /* the most urgent that one of their threads had, as an event has it */
	bool pinned;  /* that thread may not use every CPU */
	uint64_t ns;
};

/* For that same window, largest first. What is left of neighbor and self has no name. */
struct result_task_blame {
	uint32_t cgroup;
	size_t count;
	struct task_blame_row *rows;
};

/* The sleeps of a cgroup's threads that the threads of one name in one cgroup ended. */
struct waker_row {
	uint32_t cgroup;
	uint32_t waker_cgroup;
	uint32_t waker_name;
	bool by_thread; /* or else by an interrupt, and the two above mean nothing */
	uint64_t wakeups;
	uint64_t slept_ns;
};

/* For no window in particular. */
struct result_wakers {
	size_t count;
	struct waker_row *rows;
};

/* Some of a quota's struct demand, for the window that the next RESULT_WINDOW closes. */
struct result_demand {
	uint32_t cgroup; /* as in RESULT_CPU_STAT */
	uint32_t used_count;
	uint32_t excess_count;
	uint64_t quota_ns;
	uint64_t period_ns;
	uint64_t suppressed;
	const struct pair *pairs; /* the buckets of used, then of excess; either may repeat */
};

enum window_kind {
	WINDOW_RECORDED,
	WINDOW_BETWEEN,
	WINDOW_INTERVAL,
};

/* The result's label is that of its start. */
struct result_window {
	enum window_kind kind;
	bool has_latency; /* or else only counters, and others divide the same time for latency */
	uint64_t key_ns;  /* its start before any clipping, or NOT_SEEN */
	uint64_t skipped_ns; /* its first part, which lay before the span that counts */

	/* Known when it closes. */
	bool complete;
	bool amends;	      /* it has closed before, and comes again only to take more figures */
	uint64_t duration_ns; /* from its start */
	uint64_t traced_ns;
	uint64_t gap_ns;
	uint64_t switches;
	uint64_t events; /* of the scheduler */
};

struct worst_part {
	enum cause cause;
	uint32_t culprit;
	uint32_t name; /* of one of the threads that ran */
	uint64_t ns;
};

/* A candidate for a cgroup's WORST_WAITS. */
struct worst_wait {
	int64_t start_ns; /* a label */
	uint64_t wait_ns;
	uint32_t cgroup;
	uint32_t tid;
	uint32_t name;
	uint16_t cpu;
	uint8_t kind;
	uint8_t part_count;
	struct worst_part parts[WORST_PARTS]; /* the largest, in order */
};

/* Counting starts. */
struct result_counting {
	uint64_t now_ns;
	/* What is wanted, as far as the input may have it. It may begin before the first event. */
	struct time_span span;
	bool warm;	     /* the time just before was replayed, though it did not count */
	bool continues;	     /* with its trace, so the waits then open will be counted in full */
	bool waits_were_cut; /* but for a gap that starts just here */
};

struct result_end {
	bool epoch;
	uint64_t omitted_switches;
};

enum result_type {
	/*
	 * As it was sent: CGROUP, CGROUP_INFO, CGROUP_GONE, GAP, ERROR, SOURCE or FACT; and SAMPLE
	 * or PRESSURE, which belong to @window.
	 */
	RESULT_EVENT,
	RESULT_COUNTING,
	RESULT_TRACE_START, /* @span: from the input's start to now; not sent with a --from */
	RESULT_WINDOW_BEGIN,
	RESULT_STINT_BEGIN,
	RESULT_WAITS,
	RESULT_OFF_CPU,
	RESULT_WAKERS,
	RESULT_FIGURES,
	RESULT_STATES,
	RESULT_TASK_BLAME,
	RESULT_DEMAND,
	RESULT_CPU_STAT, /* what the totals gained in @window */
	RESULT_WINDOW,
	RESULT_STINT,
	RESULT_WORST,
	RESULT_RELEASE, /* the cgroup will have no more figures, though it may still be named */
	RESULT_COVERED, /* @span was counted; @window, if any, holds the waits left open */
	RESULT_SYNC,	/* a live replay has sent all that it knows; comes with @end */
	RESULT_END,
};

/* One block of the heap, with all that it points to. */
struct result {
	struct queue_link link;
	enum result_type type;
	uint32_t window;
	int64_t label_ns;	/* of its time, or of a window's start */
	int64_t wall_offset_ns; /* turns the other times in it into labels */
	union {
		struct event event;
		struct result_counting counting;
		struct time_span span;
		struct result_window closed; /* or begun */
		struct stint stint;
		struct result_waits waits;
		struct result_off_cpu off_cpu;
		struct result_wakers wakers;
		struct result_figures figures;
		struct result_states states;
		struct result_task_blame task_blame;
		struct result_demand demand;
		struct record_cpu_stat cpu_stat;
		struct worst_wait worst;
		uint32_t cgroup;
		struct result_end end;
	};
};

struct result_sink {
	/* Takes @result, whatever it returns: 0, or a -errno that stops the replay. */
	int (*put)(struct result_sink *sink, struct result *result);
};

#endif
