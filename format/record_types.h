/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The records of the state lane: all that a recording holds apart from tracepoint payloads. They
 * say what the recorder saw, and leave the meaning to replay. Records are nearly in time order; a
 * reader sorts them stably by time_ns. A keyframe restates every record marked so, unchanged.
 */
#ifndef PERFREEL_FORMAT_RECORD_TYPES_H
#define PERFREEL_FORMAT_RECORD_TYPES_H

#include "format/base/util.h"

enum record_type {
	RECORD_FACT = 1,    /* keyframe */
	RECORD_FORMAT = 2,  /* keyframe */
	RECORD_COUNTER = 3, /* keyframe */
	RECORD_TREE = 4,    /* keyframe */
	RECORD_CGROUP = 5,  /* keyframe, for each live cgroup, parents first */
	RECORD_CGROUP_GONE = 6,
	RECORD_MEMBERS = 7, /* a keyframe holds a fresh scan while tracing is on */
	RECORD_SIGHTING = 8,
	RECORD_CPU_STAT = 9,	 /* a keyframe holds fresh readings */
	RECORD_WINDOW_OPEN = 10, /* keyframe, while it is open */
	RECORD_WINDOW_CLOSE = 11,
	RECORD_COUNTS = 12,
	RECORD_ERROR = 13,
	RECORD_CLOCK = 14,
	RECORD_PRESSURE = 15,
	RECORD_CGROUP_INFO = 16, /* keyframe */
	RECORD_FREEZER = 17,	 /* keyframe, while frozen */
};

/*
 * The host, the plan and what the kernel offered. Keys that replay needs: "host", "kernel",
 * "cpus" (how many are possible), "byte_order" ("little" or "big"), "trace_source" and "sched"
 * ("window", "always" or "off"). The result of each probe is "feature.NAME", "yes" or "no".
 */
struct record_fact {
	const char *key;
	const char *value;
};

/* The kernel's own description of a tracepoint. */
struct record_format {
	const char *system;
	const char *name;
	const char *text;
};

enum counter_flag {
	COUNTER_GAUGE = 1 << 0,	      /* a level, not a count */
	COUNTER_PER_PACKAGE = 1 << 1, /* read on one CPU of each package */
};

/* An event that is counted. */
struct record_counter {
	uint32_t id; /* from 1 */
	uint32_t flags;
	const char *name;
	const char *unit;  /* "" for a plain count */
	const char *scale; /* the multiplier as sysfs spells it, or "" */
};

enum tree_role {
	TREE_NAMES = 0,	 /* the hierarchy that names cgroups */
	TREE_QUOTAS = 1, /* the cpu hierarchy, where that is another one */
	TREE_ROLES,
};

struct record_tree {
	uint32_t role;
	uint32_t version;      /* 1 or 2 */
	uint32_t hierarchy_id; /* as in /proc/cgroups and the attach event's dst_root */
	const char *controllers;
};

/* Written again when @matched changes. */
struct record_cgroup {
	uint32_t id;	 /* from 1, across both trees; never used again in a run */
	uint32_t parent; /* 0 for a root */
	uint32_t role;
	bool matched;	    /* chosen for counting */
	uint64_t kernel_id; /* the directory's inode number */
	uint64_t first_ns;  /* when it was first seen */
	const char *path;
};

struct record_cgroup_gone {
	uint32_t id;
};

enum members_flag {
	MEMBERS_FULL_SCAN = 1 << 0,   /* part of a scan of the whole tree */
	MEMBERS_SCAN_END = 1 << 1,    /* its last record */
	MEMBERS_AFTER_WRITE = 1 << 2, /* prompted by a write that moved threads into the cgroup */
};

/* The threads directly in a cgroup, read between @begin_ns and the record's time. */
struct record_members {
	uint32_t cgroup;
	uint32_t flags;
	uint64_t begin_ns;
	uint32_t count;
	const uint32_t *tids; /* ascending */
	uint64_t unaware_ns;  /* for how long before @begin_ns the recorder was not watching */
};

/* One thread seen at the record's time. Fields that the source did not give are 0. */
struct record_sighting {
	uint32_t tid;
	uint32_t tgid;
	uint32_t cgroup;
	uint64_t kernel_id; /* of its cgroup in the perf_event hierarchy */
};

/* A cgroup's own CPU limit, and the totals of its cpu.stat since it was made. */
struct record_cpu_stat {
	uint32_t cgroup;
	uint64_t quota_ns; /* 0 for no limit */
	uint64_t period_ns;
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
	uint64_t burst_ns; /* how much unused quota may be saved up */
};

enum pressure_resource {
	PRESSURE_CPU = 0,
	PRESSURE_MEMORY = 1,
	PRESSURE_IO = 2,
	PRESSURE_RESOURCES,
};

/* What a cgroup's PSI totals gained from @start_ns to the record's time, the end of a window. */
struct record_pressure {
	uint32_t cgroup;
	uint32_t resource;
	uint64_t start_ns;
	uint64_t some_ns; /* some of its threads were stalled */
	bool has_full;
	uint64_t full_ns; /* all were */
};

/* Written when either changes. What is not known is 0 or "". */
struct record_cgroup_info {
	uint32_t cgroup;
	uint32_t weight;  /* on the scale of cpu.weight, where 100 is the default */
	const char *name; /* what its container runtime calls it */
};

/* The cgroup itself was told to freeze or to thaw. That holds for all below it. */
struct record_freezer {
	uint32_t cgroup;
	bool frozen;
};

/*
 * A window closes at its record's time. What was read for it (counts, cpu.stat) carries that same
 * time and comes before the close; the next window may open at that time too, after the close.
 */
struct record_window {
	uint64_t start_ns;
	bool complete; /* on close: it ran its full length */
};

/* Why there are or are not readings. Replay refines COUNTS_READ from the times. */
enum counts_status {
	COUNTS_READ = 0,
	COUNTS_PARTIAL = 1, /* some CPUs, or part of the window, are missing */
	COUNTS_NOT_COUNTED = 2,
	COUNTS_NOT_SUPPORTED = 3,
	COUNTS_SKIPPED = 4,
	COUNTS_FAILED = 5,
};

enum counts_origin {
	ORIGIN_CGROUP = 0,  /* the kernel's cgroup events */
	ORIGIN_THREADS = 1, /* inherited per-thread events */
	ORIGIN_TRACE = 2,   /* no readings: replay takes the value from the trace */
};

/* What the kernel's three figures gained in the window, unscaled. A gauge's value is its level. */
struct reading {
	uint32_t cpu; /* with ORIGIN_THREADS, only a number for the reading */
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct record_counts {
	uint32_t cgroup;
	uint32_t counter;
	uint32_t status;
	uint32_t origin;
	bool self_only;	   /* descendants are left out */
	uint64_t start_ns; /* when this cgroup's counters were really started and read */
	uint64_t end_ns;
	uint32_t count;
	const struct reading *readings; /* those that are all zero are left out */
};

/* Something failed @count times, and recording went on. */
struct record_error {
	uint32_t cgroup;  /* or 0 */
	uint32_t counter; /* or 0 */
	uint32_t errnum;  /* or 0 */
	uint32_t count;
	const char *operation;
};

/*
 * Where the trace cannot use CLOCK_MONOTONIC, its stamps are mapped onto it by straight lines
 * between knots. This is one: the kernel's stamp @trace_ns became the record's time.
 */
struct record_clock {
	uint64_t trace_ns;
};

struct record {
	enum record_type type;
	uint64_t time_ns;
	union {
		struct record_fact fact;
		struct record_format format;
		struct record_counter counter;
		struct record_tree tree;
		struct record_cgroup cgroup;
		struct record_cgroup_gone gone;
		struct record_members members;
		struct record_sighting sighting;
		struct record_cpu_stat cpu_stat;
		struct record_window window;
		struct record_counts counts;
		struct record_error error;
		struct record_clock clock;
		struct record_pressure pressure;
		struct record_cgroup_info info;
		struct record_freezer freezer;
	};
};

#endif
