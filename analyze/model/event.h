/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The one stream that every input becomes: kernel-neutral events in time order. Kernel and perf
 * quirks end before it. Times are nanoseconds on the input's own clock, below LIMIT_TIME_NS; tids
 * and CPUs are within format/base/limits.h. The input stage checks all that, and replay relies on
 * it.
 */
#ifndef PERFREEL_ANALYZE_MODEL_EVENT_H
#define PERFREEL_ANALYZE_MODEL_EVENT_H

#include "format/kernel/prev_state.h"
#include "format/record.h"

#define CGROUP_UNKNOWN 0 /* the cgroup "(unknown)", which needs no EVENT_CGROUP */
#define NAME_UNKNOWN 0
#define CPU_UNKNOWN UINT16_MAX
#define WAKER_UNKNOWN 0
#define WAKER_INTERRUPT UINT32_MAX /* a hard or soft interrupt, or the idle task */
#define PRIO_UNKNOWN 0
#define PRESSURE_UNKNOWN UINT64_MAX

/*
 * The kernel's priorities run from -1 (deadline) through 0 to 99 (real time) to 139 (nice 19).
 * Events hold them shifted, so that a zeroed event has none.
 */
static inline uint8_t prio_from_kernel(int64_t prio)
{
	return prio >= -1 && prio <= 139 ? (uint8_t)(prio + 2) : PRIO_UNKNOWN;
}

static inline int prio_to_kernel(uint8_t prio)
{
	return prio - 2;
}

enum event_type {
	/* These carry their data inline. */
	EVENT_SWITCH,  /* @tid leaves @cpu in @state, and @next_tid gets it */
	EVENT_WAKEUP,  /* @tid becomes runnable on @target_cpu; @state is an enum wakeup_kind */
	EVENT_MIGRATE, /* @tid moves to @target_cpu */
	EVENT_FORK,    /* @tid is born, in the cgroups of @other_tid (0: in none that is known) */
	EVENT_EXEC,    /* @other_tid executes a program, and is called @tid from now on */
	EVENT_EXIT,    /* @tid starts to exit; it may yet sleep and wake */
	EVENT_WAKING,  /* @waker begins to wake @tid; an EVENT_WAKEUP follows */
	/*
	 * @tid blocked in the kernel function @name (or NAME_UNKNOWN); @state is an enum
	 * blocked_io. It may come at any time from just after the switch-out to just before the
	 * next switch-in.
	 */
	EVENT_BLOCKED,
	EVENT_THREAD, /* @tid is in process @tgid and may use @allowed_cpus CPUs; 0 tells nothing */
	EVENT_FREEZER, /* @cgroup, with all below it, is frozen (@state 1) or thawed (0) */
	EVENT_MEMBER,  /* @tid is in @cgroup from now on, in the tree whose role is @state */
	EVENT_RETIRE,  /* @tid is known to be gone, though its death was not seen */
	/* @tid may run unseen, so its state is unknown. With 0, so may any thread that waits. */
	EVENT_UNSEEN,
	EVENT_CGROUP_GONE, /* @cgroup was removed; no later event names it */
	EVENT_CLOCK,	   /* from now on, a time plus @wall_offset_ns is since the epoch */
	/*
	 * Tracing starts (@state 1) or ends for good (@state 0); in between, a pause is a gap. For
	 * an input that sends neither, tracing runs from its first scheduler event to its last.
	 */
	EVENT_TRACING,
	EVENT_TRACE_CUT, /* the trace goes on in data that was not given; only the rest follows */
	EVENT_CPU_UNTRACED, /* @cpu runs threads, and none of its events is in the stream */

	/* These point to a detail. */
	EVENT_CGROUP, /* before any other event names it, and again if @matched changes */
	EVENT_CGROUP_INFO,
	EVENT_CPU_STAT,
	EVENT_PRESSURE,
	EVENT_GAP, /* at its start */
	EVENT_WINDOW_OPEN,
	EVENT_SAMPLE, /* belongs to the open window */
	EVENT_WINDOW_CLOSE,
	EVENT_ERROR,
	EVENT_SOURCE, /* one for each file, once it has been read; its time is ignored */
	EVENT_FACT,   /* likewise timeless */
};

enum wakeup_kind {
	WAKEUP_PLAIN,
	WAKEUP_NEW,
	WAKEUP_WAKING, /* sched_waking, sent only for an input that has no sched_wakeup */
	WAKEUP_QUEUED, /* success=0: the thread had not left its run queue */
};

enum blocked_io {
	BLOCKED_IO_UNKNOWN,
	BLOCKED_IO_NO,
	BLOCKED_IO_YES,
};

/* Ancestors come first: a parent is always defined, and is removed after its children. */
struct event_cgroup {
	uint32_t id;	 /* from 1 and dense in this stream, across both trees */
	uint32_t parent; /* CGROUP_UNKNOWN for a root */
	uint32_t role;	 /* enum tree_role */
	bool matched;	 /* chosen for counting by -G or by default */
	uint64_t key;	 /* the same whenever this cgroup of this run is read, as by --append */
	const char *path;
};

/* What is not told stays as it was. */
struct event_cgroup_info {
	uint32_t cgroup;
	uint32_t weight;  /* on cpu.weight's scale, or 0 */
	const char *name; /* what its runtime calls it, or NULL */
};

enum event_resource {
	RESOURCE_CPU,
	RESOURCE_MEMORY,
	RESOURCE_IO,
	RESOURCES,
};

/* The stall time gained from @start_ns until now. It comes just before a window's close. */
struct event_pressure {
	uint32_t cgroup;
	enum event_resource resource;
	uint64_t start_ns;
	uint64_t some_ns;
	uint64_t full_ns; /* or PRESSURE_UNKNOWN */
};

enum gap_reason {
	GAP_LOST,     /* the kernel's ring was full */
	GAP_STALLED,  /* so, because the recorder did not run */
	GAP_UNTRACED, /* a CPU had no ring, or its ring could not be read */
	GAP_PAUSED,   /* between windows */
	GAP_DROPPED,  /* the disk was too slow, or full */
	GAP_MISSING,  /* a file of the run was not given */
	GAP_DAMAGED,
	GAP_UNFINISHED, /* the recorder was killed or is still running; has no length */
	GAP_REASONS,
};

/* No wait is measured across or within a gap, on any CPU: a lost event may concern any thread. */
struct event_gap {
	uint64_t end_ns;
	enum gap_reason reason;
	int32_t cpu;	      /* or -1 for all */
	uint64_t lost_events; /* 0 when unknown */
};

enum sample_status {
	SAMPLE_OK,
	SAMPLE_PARTIAL,
	SAMPLE_NOT_COUNTED,
	SAMPLE_NOT_SUPPORTED,
	SAMPLE_SKIPPED,
	SAMPLE_FAILED,
};

enum sample_flag {
	SAMPLE_GAUGE = 1 << 0,
	SAMPLE_SELF_ONLY = 1 << 1, /* descendants are left out */
	SAMPLE_REAL = 1 << 2,	   /* the value is @real, not @count */
	SAMPLE_HAS_RAW = 1 << 3,
	SAMPLE_HAS_ENABLED = 1 << 4,
	SAMPLE_HAS_RUNNING = 1 << 5,
};

/* One counter's value for a cgroup and a window: scaled, and summed over CPUs. */
struct event_sample {
	uint32_t cgroup;
	enum sample_status status;
	enum counts_origin origin; /* with ORIGIN_TRACE, replay supplies the value */
	uint32_t flags;
	uint64_t start_ns;
	uint64_t duration_ns; /* 0 when the input does not tell */
	uint64_t count;
	double real;
	uint64_t raw;
	uint64_t enabled_ns;
	uint64_t running_ns;
	const char *event; /* canonical where it has an alias */
	const char *unit;  /* "ns" for the two clocks, "" for a plain count */
};

struct event_error {
	uint32_t cgroup; /* CGROUP_UNKNOWN for none */
	uint32_t errnum;
	uint32_t count;
	const char *event; /* or "" */
	const char *operation;
};

struct event_source {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t events;
	uint64_t switches;
	uint64_t lost_events;
	const char *path;
	const char *kernel; /* its release, or "" */
};

/* Members that a type does not use are ignored. Names come from names_intern(). */
struct event {
	uint64_t time_ns;
	uint8_t type;
	uint8_t state;
	uint16_t cpu;
	uint32_t tid;
	union {
		struct {
			uint32_t name; /* of @tid, or NAME_UNKNOWN */
			union {
				uint32_t next_tid;
				uint32_t other_tid;
				uint32_t target_cpu; /* or CPU_UNKNOWN */
				uint32_t cgroup;
				uint32_t tgid;
			};
			union {
				uint32_t next_name;
				uint32_t waker; /* of a wakeup or a waking: a tid, or WAKER_* */
				uint32_t allowed_cpus;
			};
			uint8_t prio; /* these two of a switch, from prio_from_kernel() */
			uint8_t next_prio;
		};
		int64_t wall_offset_ns;
		const struct event_cgroup *new_cgroup;
		const struct event_cgroup_info *cgroup_info;
		const struct event_pressure *pressure;
		const struct record_cpu_stat *cpu_stat; /* its cgroup is an id of this stream */
		const struct event_gap *gap;
		const struct record_window *window; /* an open may come after its start_ns */
		const struct event_sample *sample;
		const struct event_error *error;
		const struct event_source *source;
		const struct record_fact *fact;
	};
};

#define EVENT_BIT(type) (UINT32_C(1) << EVENT_##type)

/* Whether a scheduler tracepoint fired, which shows that tracing is on. */
static inline bool event_is_sched(const struct event *event)
{
	return (EVENT_BIT(SWITCH) | EVENT_BIT(WAKEUP) | EVENT_BIT(MIGRATE) | EVENT_BIT(FORK) |
		EVENT_BIT(EXEC) | EVENT_BIT(EXIT) | EVENT_BIT(WAKING) | EVENT_BIT(BLOCKED)) >>
		       event->type &
	       1;
}

static inline bool event_has_detail(const struct event *event)
{
	return (EVENT_BIT(CGROUP) | EVENT_BIT(CGROUP_INFO) | EVENT_BIT(CPU_STAT) |
		EVENT_BIT(PRESSURE) | EVENT_BIT(GAP) | EVENT_BIT(WINDOW_OPEN) | EVENT_BIT(SAMPLE) |
		EVENT_BIT(WINDOW_CLOSE) | EVENT_BIT(ERROR) | EVENT_BIT(SOURCE) | EVENT_BIT(FACT)) >>
		       event->type &
	       1;
}

/*
 * Copies @event, and all that it points to into @room. Returns how much room that takes; with a
 * @room of NULL it only measures.
 */
size_t event_copy(struct event *copy, const struct event *event, void *room);

#endif
