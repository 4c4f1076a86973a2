/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Writes synthetic recordings for tests, through the real journal, codec and writer. A failure
 * aborts. Times are the host's monotonic nanoseconds.
 *
 *	struct synth *s = synth_new(&(struct synth_options){ .path = path, .start_ns = 1000 });
 *	uint32_t web = synth_cgroup(s, 1000, "/web");
 *
 *	synth_member(s, 1000, web, 100);
 *	synth_window_open(s, 1000);
 *	synth_wakeup(s, 0, 2000, 100, 0);
 *	synth_switch(s, 0, 2500, 0, SYNTH_RUNNING, 100);
 *	synth_finish(s, 9000);
 */
#ifndef PERFREEL_TESTS_SUPPORT_SYNTH_H
#define PERFREEL_TESTS_SUPPORT_SYNTH_H

#include "format/codec/codec.h"
#include "format/record.h"

/* Whose tracepoints, field layouts and state bits to imitate. */
enum synth_kernel {
	SYNTH_LINUX_6_1,
	SYNTH_LINUX_4_19,
	SYNTH_LINUX_EL7,    /* no attach event */
	SYNTH_LINUX_EL6,    /* nor newtask or exec; preemption is not marked */
	SYNTH_LINUX_2_6_32, /* the same, with older field names and no "signed:" */
	SYNTH_KERNELS,
};

enum synth_state {
	SYNTH_RUNNING,
	SYNTH_PREEMPTED,
	SYNTH_SLEEPING,
	SYNTH_BLOCKED,
	SYNTH_DEAD,
};

/* How a kernel that is none of the above writes sched_switch's prev_state. */
struct synth_encoding {
	const char *release;
	const char *switch_print; /* the print fmt */
	uint64_t states[SYNTH_DEAD + 1];
};

/* All but @path may be left zero. */
struct synth_options {
	const char *path;
	const char *host; /* "synth" */
	uint32_t run;	  /* the run id is made of this and the host, the boot id of the host */
	uint32_t cpus;	  /* 2 */
	uint64_t start_ns;
	int64_t wall_offset_ns;
	enum synth_kernel kernel;
	bool big_endian;
	bool short_longs;		       /* of 4 bytes */
	bool dynamic_comms;		       /* __data_loc, in fork and migrate events */
	const struct synth_encoding *encoding; /* replaces that of @kernel */
	/* Holds records back for up to this long, and packs them CPU by CPU as the recorder does.
	 */
	uint64_t drain_ns;
};

#define SYNTH_ROOT 1 /* the id of "/" */

struct synth;

/* Starts with a key that holds the facts, the formats, a cgroup v2 tree and its root. */
struct synth *synth_new(const struct synth_options *options);
/* Closes an open window as incomplete, ends both lanes, writes the index and frees @synth. */
void synth_finish(struct synth *synth, uint64_t now_ns);
/* Frees @synth as kill -9 would: what was not flushed is lost. */
void synth_kill(struct synth *synth);

/* Seals a chunk in each lane, vouching for the time up to @now_ns. */
void synth_flush(struct synth *synth, uint64_t now_ns);
/* Flushes, then restates the state, with a full scan of the members that are known by now. */
void synth_key(struct synth *synth, uint64_t now_ns);
/* The same, with the key starting the run's next file. */
void synth_rotate(struct synth *synth, uint64_t now_ns, const char *path);
/* Flushes and stops tracing, or starts it again. */
void synth_pause(struct synth *synth, uint64_t now_ns);
void synth_resume(struct synth *synth, uint64_t now_ns);
/* While @dropping, sealed chunks are lost as they would be behind a stalled disk. */
void synth_drop(struct synth *synth, bool dropping);
/* Events on the CPUs of this mask still happen, and later scans show it, but are not traced. */
void synth_deafen(struct synth *synth, uint64_t cpus);
/* Steps the wall clock for the chunks sealed from now on. */
void synth_wall_offset(struct synth *synth, int64_t wall_offset_ns);
/* The size of the current file, which is the offset of the next chunk. */
uint64_t synth_offset(const struct synth *synth);

/* Any record. Those that a key restates are remembered. */
void synth_record(struct synth *synth, const struct record *record);
/* The same, but forgotten at once, which is faster where there are very many. */
void synth_record_once(struct synth *synth, const struct record *record);
void synth_fact(struct synth *synth, uint64_t now_ns, const char *key, const char *value);
/* These return the new id. A cgroup's missing ancestors are made too. Its kernel id is its id. */
uint32_t synth_cgroup(struct synth *synth, uint64_t now_ns, const char *path);
uint32_t synth_counter(struct synth *synth, uint64_t now_ns, const char *name, const char *unit);
void synth_cgroup_gone(struct synth *synth, uint64_t now_ns, uint32_t cgroup);
/* Puts @tid into @cgroup, and writes all of that cgroup's members. */
void synth_member(struct synth *synth, uint64_t now_ns, uint32_t cgroup, uint32_t tid);
/* The same, but writes nothing before the next key. */
void synth_place(struct synth *synth, uint32_t cgroup, uint32_t tid);
/* Writes the members of @cgroup as a recorder does that has seen a thread written to it. */
void synth_scan_after_write(struct synth *synth, uint64_t now_ns, uint32_t cgroup);
void synth_window_open(struct synth *synth, uint64_t now_ns);
void synth_window_close(struct synth *synth, uint64_t now_ns);
/* One reading, on CPU 0 and never multiplexed, from the start of the open window to @now_ns. */
void synth_count(struct synth *synth, uint64_t now_ns, uint32_t cgroup, uint32_t counter,
		 uint64_t value);
/* The same with times of its own. */
void synth_reading(struct synth *synth, uint64_t now_ns, uint32_t cgroup, uint32_t counter,
		   struct reading *reading);

/* Names a thread in later events. The defaults are "task-TID" and "swapper". */
void synth_comm(struct synth *synth, uint32_t tid, const char *comm);

/* Trace events. One that the kernel lacks is left out. */
void synth_switch(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t prev,
		  enum synth_state state, uint32_t next);
void synth_wakeup(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid,
		  uint32_t target_cpu);
void synth_wakeup_new(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid,
		      uint32_t target_cpu);
void synth_migrate(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid,
		   uint32_t from_cpu, uint32_t to_cpu);
/* task_newtask, then sched_process_fork. In later keys the child is in its parent's cgroup. */
void synth_fork(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t parent, uint32_t child,
		uint64_t clone_flags);
void synth_exec(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid, uint32_t old_tid);
void synth_exit(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid);
void synth_attach(struct synth *synth, uint32_t cpu, uint64_t now_ns, uint32_t tid,
		  uint32_t cgroup);
void synth_raw(struct synth *synth, uint32_t cpu, uint64_t now_ns, const void *data, size_t size);
void synth_loss(struct synth *synth, const struct trace_loss *loss);

#endif
