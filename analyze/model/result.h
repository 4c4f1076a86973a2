/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What replay finds, as plain data. Cgroups have the ids of the event stream. Stints and windows
 * are numbered from 1 in each replay; a negative window is minus the id of one that the database
 * already holds and that goes on.
 */
#ifndef PERFREEL_ANALYZE_MODEL_RESULT_H
#define PERFREEL_ANALYZE_MODEL_RESULT_H

#include "analyze/model/event.h"
#include "analyze/model/figures.h"
#include "format/base/queue.h"

#define NOT_SEEN UINT64_MAX
#define WORST_WAITS 10 /* kept for each cgroup */
#define WORST_PARTS 5

enum wait_kind {
	WAIT_WAKEUP,
	WAIT_NEW,
	WAIT_PREEMPT,
};

/* A wait and the run that followed it. Either length may be NOT_SEEN. */
struct wait_row {
	int64_t start_ns;
	uint64_t wait_ns;
	uint64_t run_ns;
	uint64_t stint;
	int32_t window;
	uint16_t cpu;
	uint8_t kind;
};

struct result_waits {
	size_t count;
	struct wait_row *rows;
};

/* A stretch of a thread's life in one cgroup under one name. */
struct stint {
	uint64_t id;
	uint64_t task; /* the id of the thread's first stint */
	uint64_t switch_ins;
	uint64_t waits;
	uint64_t total_ns;
	uint64_t max_ns;
	uint64_t run_ns;
	uint64_t unmeasured;
	uint32_t tid;
	uint32_t name;
	uint32_t cgroup;
};

/* A cgroup's struct figures for the window that the next RESULT_WINDOW closes. */
struct result_figures {
	uint32_t cgroup;
	uint32_t bucket_count;
	uint32_t culprit_count;
	struct tallies tallies;
	uint64_t waits;
	uint64_t total_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	const struct pair *pairs; /* the buckets, then the culprits; either may repeat */
};

enum window_kind {
	WINDOW_RECORDED,
	WINDOW_BETWEEN,
	WINDOW_INTERVAL,
};

struct result_window {
	enum window_kind kind;
	bool complete;
	uint64_t key_ns; /* its start before any clipping, or NOT_SEEN */
	uint64_t duration_ns;
	uint64_t traced_ns;
	uint64_t gap_ns;
};

struct worst_part {
	enum cause cause;
	uint32_t culprit;
	uint32_t name; /* of one of the threads that ran */
	uint64_t ns;
};

struct worst_wait {
	int64_t start_ns;
	uint64_t wait_ns;
	uint32_t cgroup;
	uint32_t tid;
	uint32_t name;
	uint16_t cpu;
	uint8_t kind;
	uint8_t part_count;
	struct worst_part parts[WORST_PARTS]; /* the largest, in order */
};

/* A stretch of the input's own clock. */
struct held {
	uint64_t from_ns;
	uint64_t to_ns;
	int32_t last_window;	/* the one that it ends in, or 0 */
	int64_t last_window_ns; /* the label of that window's start */
	int32_t first_window;	/* likewise for one that began before it */
	int64_t first_window_ns;
};

struct result_end {
	bool epoch;
	uint64_t omitted_switches;
};

enum result_type {
	/* CGROUP, CGROUP_GONE, GAP, SAMPLE, ERROR, SOURCE or FACT, as the input sent it. */
	RESULT_EVENT,
	RESULT_WAITS,
	RESULT_FIGURES,
	RESULT_CPU_STAT, /* what the totals gained in the window */
	RESULT_WINDOW,
	RESULT_STINT,
	RESULT_WORST,
	RESULT_RELEASE, /* the cgroup will have no more figures, though it may still be named */
	RESULT_RESUME,	/* the waits left open in the window will now be counted in full */
	RESULT_REDO,	/* what was stored within @held, and not held, will now come again */
	RESULT_HELD,
	RESULT_END,
};

/* One block of the heap, with all that it points to. */
struct result {
	struct queue_link link;
	enum result_type type;
	int32_t window;
	int64_t label_ns;	/* of its time, or of a window's start */
	int64_t wall_offset_ns; /* turns the other times in it into labels */
	union {
		struct event event;
		struct result_waits waits;
		struct result_figures figures;
		struct record_cpu_stat cpu_stat;
		struct result_window closed;
		struct stint stint;
		struct worst_wait worst;
		uint32_t cgroup;
		bool waits_were_cut; /* of a RESULT_RESUME: by a gap that starts just there */
		struct held held;
		struct result_end end;
	};
};

struct result_sink {
	/* Takes @result, whatever it returns: 0, or a -errno that stops the replay. */
	int (*put)(struct result_sink *sink, struct result *result);
};

#endif
