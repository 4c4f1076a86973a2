/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The state of a replay, shared by its parts and by nobody else:
 *
 *   replay.c    dispatches events, and keeps the clock, the gaps and the stretches that count
 *   sched.c     the thread state machine
 *   threads.c   the table of threads, and their stints
 *   groups.c    the cgroups and their figures
 *   blame.c     gives a finished wait's parts their causes
 *   windows.c   opens and closes windows
 *
 * A failure is sticky: the part that meets it calls replay_fail() and leaves the state safe to use
 * and to free, and the event loop stops.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_STATE_H
#define PERFREEL_ANALYZE_REPLAY_STATE_H

#include "analyze/replay/ledger.h"
#include "analyze/replay/quota.h"
#include "analyze/replay/replay.h"
#include "format/base/intmap.h"

#define NEVER UINT64_MAX
#define WAIT_ROW_BATCH 1024

/* What the trace can tell in place of a counter. */
struct usage {
	uint64_t run_ns;
	uint64_t switches;
	uint64_t migrations;
};

#define PENDING_BUCKETS 512

/* A cgroup. It outlives its removal for as long as a thread or a wait refers to it. */
struct group {
	uint32_t id;
	bool dirty; /* it has figures for this window */
	uint16_t pending_count;
	uint64_t worst_floor_ns; /* a wait must be longer to be among the worst */
	struct usage fresh;	 /* not yet added to the two below */
	struct figures figures;
	/* Buckets yet to be counted in @figures. A quiet group's never are, which spares the cache.
	 */
	uint16_t pending[PENDING_BUCKETS];

	struct group *parent;
	struct quota *quota;
	uint64_t quota_serial;
	size_t refs;
	bool announced; /* the sink knows it */
	struct group *prev, *next, *next_dirty, *next_to_judge;
	bool to_judge;
	struct usage own_usage, tree_usage;
	uint64_t defined_ns;
	uint64_t usage_window; /* the recorded window that those two are of */
	struct worst_wait *worst;
	size_t worst_count;
	struct event_cgroup definition;
};

enum thread_state {
	THREAD_UNKNOWN,
	THREAD_ASLEEP,
	THREAD_WAITING,
	THREAD_RUNNING,
};

enum thread_flag {
	THREAD_DOUBTFUL = 1 << 0, /* waiting, unless a wakeup comes first */
	THREAD_CENSORED = 1 << 1, /* its wait was counted, so its switch-in is not unmeasured */
	THREAD_UNWOKEN = 1 << 2,  /* running, and its wakeup may yet come, stamped late */
	THREAD_WOKEN = 1 << 3,	  /* running, and a sched_waking may be for its next sleep */
	THREAD_REWOKEN = 1 << 4,  /* waiting, and woken once more since */
	THREAD_EXITING = 1 << 5,
	THREAD_HEIR = 1 << 6, /* it has its leader's tid, under which the leader may yet die */
};

struct thread {
	uint8_t state;
	uint8_t flags;
	uint8_t kind;	      /* of its wait */
	uint16_t cpu;	      /* where it runs, is queued or last ran; or CPU_UNKNOWN */
	uint16_t longest_cpu; /* where most of its wait was spent so far, and how much */
	uint64_t longest_ns;
	uint64_t since_ns; /* in this state */
	uint32_t waiter_slot;
	uint64_t quota_serial; /* it is counted in the quotas up to this one; 0 for none */
	uint8_t quota_role;    /* the tree that those are in */
	struct group *groups[TREE_ROLES];
	struct claim claim;
	struct stint stint; /* has no id until it counts something */
};

struct cpu {
	bool known;   /* who runs is */
	bool has_row; /* the row awaits the end of the run */
	bool untraced;
	uint16_t id;
	struct thread *current; /* NULL for the idle task */
	uint64_t since_ns;	/* the last switch, or since when none can have been missed */
	uint64_t credited_ns;	/* run time is accounted up to here */
	uint64_t idle_ns;
	struct wait_row row;
	struct ledger ledger;
	uint32_t unborn_tid; /* the last thread to die here that was never seen to wake, and when */
	uint64_t unborn_ns;
};

/* A measured wait that has ended. */
struct wait {
	struct group *group;
	struct group *quota_group; /* NULL where no quota applied */
	uint64_t start_ns;
	uint64_t wait_ns;
	int64_t label_ns;
	uint32_t tid;
	uint32_t name;
	uint16_t cpu;
	uint16_t longest_cpu;
	uint8_t kind;
	struct parts parts;
};

struct window {
	bool open;
	bool clipped; /* it began before the stretch that counts */
	int32_t id;   /* 0 until something needs it */
	uint64_t start_ns;
	uint64_t end_ns; /* NEVER until it is known */
	int64_t wall_offset_ns;
	struct result_window result;
};

struct replay {
	uint64_t now_ns;
	uint64_t edge_ns; /* nothing but events happens before this */
	int status;
	bool counting; /* now is in a stretch that is wanted */
	bool tracing;
	bool blind;		 /* now is in a gap */
	bool lacks_cpus;	 /* so a thread may leave a queue unseen */
	uint64_t quota_serial;	 /* how many quotas there have been */
	uint64_t cut_ns;	 /* when a gap last cut the waits under way */
	uint64_t blind_until_ns; /* the end of the latest gap, and of the latest on all CPUs */
	uint64_t dark_until_ns;
	int64_t wall_offset_ns;
	struct replay_options options;

	struct intmap threads;
	struct thread **waiters; /* with holes, whose slots are on a stack */
	size_t waiter_count, waiter_capacity;
	uint32_t *free_slots;
	size_t free_count, free_capacity;
	struct cpu **cpus; /* by id; NULL for one that was never seen */
	size_t cpu_capacity;
	uint64_t stints;
	uint64_t omitted_switches;
	uint64_t omitted_ns; /* when the last was noticed */

	struct intmap groups_by_id; /* those not removed */
	struct group *groups;	    /* oldest first */
	struct group *unknown;
	struct group *dirty;
	size_t group_count;
	enum tree_role quota_role;
	uint64_t usage_ns;   /* when usage was last added up */
	bool usage_is_whole; /* and whether every CPU's thread was known then */

	struct wait *deferred; /* until their quotas are judged */
	size_t deferred_count, deferred_capacity, deferred_parts;
	struct group *to_judge;

	struct window recorded; /* the input's own */
	struct window slice;	/* ours, where latency is not counted in that one */
	struct window *window;	/* the one of the two that it is counted in */
	uint64_t recorded_count;
	uint64_t recorded_start_ns; /* as the input gave it */
	uint64_t slices;
	uint64_t clocked_ns; /* traced and gap time is accounted up to here */
	int32_t windows;
	uint64_t events;
	struct effort effort;

	bool started;
	bool epoch;
	bool tracing_is_stated; /* by EVENT_TRACING */
	bool tracing_ends;	/* it did at the present */
	uint64_t started_ns;
	uint64_t from_ns, to_ns;
	uint64_t counting_since_ns;
	uint64_t held_since_ns;
	uint64_t absent_until_ns;  /* the trace is in data that a later replay may have */
	uint64_t counting_edge_ns; /* when counting next starts or stops */
	struct event_gap last_gap; /* the one that ends last */

	struct result_sink *sink;
	struct error *err;
	size_t row_count;
	struct wait_row rows[WAIT_ROW_BATCH];
};

static inline int64_t replay_label(const struct replay *replay, uint64_t ns)
{
	return (int64_t)ns + replay->wall_offset_ns;
}

/* replay.c */

/* Takes 0, -ENOMEM, -E2BIG for LIMIT_BLAME_SHARES, or the sink's error. */
void replay_fail(struct replay *replay, int code);
void replay_over_limit(struct replay *replay, const char *what, long limit);
/* Counts work that is not bounded for each event, and fails if there is too much of it. */
void replay_spend(struct replay *replay, uint64_t steps);

static inline void replay_check(struct replay *replay, int ret)
{
	if (unlikely(ret < 0))
		replay_fail(replay, ret);
}

/* A result of the present, zeroed, with @extra bytes behind it. Or NULL. */
struct result *replay_result(struct replay *replay, enum result_type type, size_t extra);
void replay_send(struct replay *replay, struct result *result);
void replay_send_event(struct replay *replay, const struct event *event, int32_t window);
void replay_send_rows(struct replay *replay);

/* sched.c */

void sched_switch(struct replay *replay, const struct event *event);
void sched_wakeup(struct replay *replay, const struct event *event);
void sched_migrate(struct replay *replay, const struct event *event);
void sched_fork(struct replay *replay, const struct event *event);
void sched_exec(struct replay *replay, const struct event *event);
void sched_exit(struct replay *replay, const struct event *event);
void sched_member(struct replay *replay, const struct event *event);
void sched_retire(struct replay *replay, uint32_t tid);
void sched_lack_cpu(struct replay *replay, uint32_t id);
/* Accounts the run time so far, on every CPU. Returns whether each one's thread is known. */
bool sched_credit_all(struct replay *replay);
/* Events of @cpu, or of all if it is negative, may be missing from now until @end_ns. */
void sched_lose(struct replay *replay, int32_t cpu, uint64_t end_ns);
/* Counts the waits under way as open. */
void sched_count_open(struct replay *replay);
/* Ends the rows of the runs under way. */
void sched_stop_counting(struct replay *replay);
void sched_done(struct replay *replay);

/* threads.c */

struct thread *threads_add(struct replay *replay, uint32_t tid);
/* @thread must neither run nor wait. */
void threads_remove(struct replay *replay, struct thread *thread);
void threads_renumber(struct replay *replay, struct thread *thread, uint32_t tid);
void thread_set_group(struct replay *replay, struct thread *thread, enum tree_role role,
		      struct group *group);
void thread_end_stint(struct replay *replay, struct thread *thread);
void threads_finish(struct replay *replay);
void threads_done(struct replay *replay);

/* groups.c */

int groups_init(struct replay *replay);
void groups_define(struct replay *replay, const struct event_cgroup *definition);
void groups_remove(struct replay *replay, uint32_t id);
struct group *groups_find(const struct replay *replay, uint32_t id);
void groups_announce(struct replay *replay);
void groups_ensure_announced(struct replay *replay, struct group *group);
void group_put(struct replay *replay, struct group *group);
void group_make_dirty(struct replay *replay, struct group *group);
/* Adds the fresh usage to that of the recorded window. */
void groups_add_usage(struct replay *replay);
struct usage group_usage(const struct replay *replay, const struct group *group, bool self_only);
void group_count_pending(struct replay *replay, struct group *group);
/* Sends and clears the figures of the window that is closing. */
void groups_send_figures(struct replay *replay);
void groups_finish(struct replay *replay);
void groups_done(struct replay *replay);

static inline struct group *group_get(struct group *group)
{
	group->refs++;
	return group;
}

/* The figures of @group for the present window. Only while counting. */
static inline struct figures *group_figures(struct replay *replay, struct group *group)
{
	if (unlikely(!group->dirty))
		group_make_dirty(replay, group);
	return &group->figures;
}

/* blame.c */

/* May rearrange the parts, which stay the caller's. */
void blame_wait(struct replay *replay, struct wait *wait);
/* Tells the quotas over @thread that it starts or stops waiting or running on @cpu. */
void blame_track(struct replay *replay, struct thread *thread, const struct cpu *cpu, int waiting,
		 int running);
void blame_read_stat(struct replay *replay, const struct record_cpu_stat *stat);
/* Judges the quotas, and blames the waits that were deferred for that. */
void blame_settle(struct replay *replay);
void blame_send_worst(struct replay *replay, struct group *group);
void blame_done(struct replay *replay);

/* windows.c */

int32_t window_number(struct replay *replay, struct window *window);

static inline int32_t window_id(struct replay *replay, struct window *window)
{
	return likely(window->id) ? window->id : window_number(replay, window);
}

/* Adds the time since the last call to the open windows, as traced or as a gap. */
void windows_clock(struct replay *replay);
void windows_start(struct replay *replay);
void windows_open(struct replay *replay, const struct record_window *opened);
void windows_close(struct replay *replay, const struct record_window *closed);
void windows_sample(struct replay *replay, const struct event *event);
/* When the next window ends, and what happens then. @next_ns is the time of the next event. */
uint64_t windows_edge_ns(const struct replay *replay);
void windows_cross(struct replay *replay, uint64_t next_ns);
/* @resumed is the held stretch that ends now, or NULL. */
void windows_start_counting(struct replay *replay, const struct held *resumed);
/* Returns the id of the window that holds the open waits, or 0. */
int32_t windows_stop_counting(struct replay *replay);

#endif
