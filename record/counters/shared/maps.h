/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/* What counters.bpf.c and the recorder tell each other. */
#ifndef PERFREEL_RECORD_COUNTERS_SHARED_MAPS_H
#define PERFREEL_RECORD_COUNTERS_SHARED_MAPS_H

#include <linux/types.h>

#define SHARED_MAX_READS 32
#define SHARED_MAX_LEVELS 64

/* What the programs count by themselves, with no perf read. */
enum own_count {
	OWN_CLOCK,
	OWN_SWITCHES,
	OWN_MIGRATIONS,
	OWN_FAULTS,
	OWN_COUNTS,
};

enum read_value {
	READ_VALUE,
	READ_ENABLED,
	READ_RUNNING,
};

/* Which of a thread's cgroups it counts for. */
enum shared_hierarchy {
	SHARED_UNIFIED,
	SHARED_PERF_EVENT,
	SHARED_CPU,
};

/* The recorder adds the keys of each cgroup that it counts. The programs never do. */
struct gains_key {
	__u32 cgroup; /* the low half of its id, which no other live cgroup has */
	__u32 slot;   /* 0 for the own counts, and from 1 the events that are read */
};

/*
 * A cgroup's gains on one CPU. Windows take the two halves in turn, so the recorder reads a
 * window's half while nobody writes to it. One with another window's number stands for zeros.
 */
struct gains {
	struct gains_half {
		__u64 window;
		__u64 doubt_ns;		  /* time that it may have been given or denied wrongly */
		__u64 values[OWN_COUNTS]; /* by enum own_count in slot 0, else by enum read_value */
	} halves[2];
};

/* The arguments of perfreel_flush(). It returns the low half of the window that the CPU was in. */
struct flush_order {
	__u64 window;	 /* that the CPU is to count in from now on */
	__u64 discard;	 /* whether what it has not yet credited is nobody's */
	__u64 hierarchy; /* enum shared_hierarchy */
	__u64 levels;	 /* how many cgroups to credit, from a thread's own upwards */
	__u64 reads;	 /* how many events to read; each CPU has that many places in their array */
};

#endif
