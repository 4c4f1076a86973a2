/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/*
 * The memory that sched.bpf.c shares with the recorder: for each CPU a ring of slots, which that
 * CPU alone writes. A slot's record is laid out as a tracepoint's, and goes into the file as it is.
 */
#ifndef PERFREEL_RECORD_TRACE_BPF_RING_H
#define PERFREEL_RECORD_TRACE_BPF_RING_H

#include <linux/types.h>

/* Stamps are multiples of this. The bits below are noise, and would be a third of the file. */
#define SLOT_RESOLUTION_NS 64

/* A record's common_type. */
enum slot_type {
	SLOT_SWITCH = 1,
	SLOT_WAKEUP,
	SLOT_WAKEUP_NEW,
	SLOT_MIGRATE,
	SLOT_FORK,
	SLOT_EXEC,
	SLOT_EXIT,
	SLOT_ATTACH,
	SLOT_THREAD,
	SLOT_BLOCKED,
	SLOT_LOST, /* for the recorder alone */
};

/* prev_state, as the kernel's own tracepoint has it. */
enum slot_state {
	SLOT_RUNNING = 0,
	SLOT_SLEEPING = 0x1,
	SLOT_UNINTERRUPTIBLE = 0x2,
	SLOT_STOPPED = 0x4, /* frozen too, which the kernel calls S or D */
	SLOT_TRACED = 0x8,
	SLOT_DEAD = 0x10,
	SLOT_PARKED = 0x40,
	SLOT_IDLE = 0x80,
	SLOT_PREEMPTED = 0x100,
};

enum slot_waker {
	SLOT_WAKER_UNKNOWN,
	SLOT_WAKER_THREAD,
	SLOT_WAKER_INTERRUPT,
};

struct slot_task {
	__u64 comm[2];
	__s32 pid;
	__s32 prio;
};

union slot_record {
	__u16 type;
	struct slot_switch {
		__u16 type;
		__u32 prev_state;
		struct slot_task prev;
		struct slot_task next;
	} sched_switch;
	/* Also a migration, a fork and an exit, each of which uses what it needs. */
	struct slot_wakeup {
		__u16 type;
		__u16 waker_context;
		__s32 waker;
		struct slot_task task;
		__s32 cpu;
	} wakeup;
	struct slot_exec {
		__u16 type;
		__s32 pid;
		__s32 old_pid;
	} exec;
	struct slot_attach {
		__u16 type;
		__u16 path_slots; /* how many slots follow, each with a piece of the path */
		__s32 pid;
		__u64 id;
		__s32 root;
		__u32 path; /* the recorder makes this a __data_loc */
	} attach;
	struct slot_thread {
		__u16 type;
		__u16 allowed_cpus;
		__s32 tgid;
		struct slot_task task;
		__u32 perf_root;
		__u32 cpu_root;
		__u64 perf_cgroup;
		__u64 cpu_cgroup;
	} thread;
	struct slot_blocked {
		__u16 type;
		__u16 io;
		__s32 pid;
		char function[48];
	} blocked;
	struct slot_lost {
		__u16 type;
		__u64 total;
	} lost;
};

#define SLOT_BYTES 64
/* Each piece ends with a NUL, and the kernel's paths have at most 1023 other bytes. */
#define SLOT_MAX_PATH_SLOTS 17

union slot {
	struct {
		__u64 time_ns;
		union slot_record record;
	};
	char text[SLOT_BYTES];
};

_Static_assert(sizeof(union slot) == SLOT_BYTES, "a slot is one cache line");

/* Where the scheduler's own functions lie, or zeros. */
struct slot_text {
	__u64 start;
	__u64 size;
};

/* One CPU's. Positions count slots, and only grow. */
struct slot_ring {
	/* The recorder writes these. */
	__u64 tail;
	__u64 bells_heard;
	__u32 first; /* its place in the array of all slots */
	__u32 size;  /* a power of two */
	__u32 epoch; /* 0 stops the trace; each other value has every thread described anew */
	__u32 interrupt_mask;	    /* the bits of preempt_count that mean an interrupt, or 0 */
	__s64 preempt_count_offset; /* on x86, from the CPU's run queue */
	struct slot_text sched_text;
	__u64 padding; /* the rest is another cache line */

	/* The programs write these. */
	__u64 head;
	__u64 lost;  /* tracepoints that found no room */
	__u64 bells; /* records put into the ring buffer that wakes the recorder */

	/* These are the programs' own. */
	__u64 end; /* of what is being written */
	__u64 now_ns;
	__u64 lost_told;
	__u64 unwound_ns;
	__u64 running;
	__s32 running_pid;
	__u32 busy;
	__u32 running_epoch;
	__u64 scratch;
	__u64 more_padding[5];
};

_Static_assert(sizeof(struct slot_ring) == 3 * SLOT_BYTES, "CPUs must not share a cache line");

/* A bell is an 8-byte header and 8 bytes that nobody reads. */
#define SLOT_BELL_BYTES 16

#endif
