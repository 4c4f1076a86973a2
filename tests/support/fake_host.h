/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A whole host on the fake kernel: /proc, a cgroup v2 tree with /web and /batch, and a tracefs that
 * has instances. Its switches are numbered, so a recording can be checked against what happened.
 */
#ifndef PERFREEL_TESTS_SUPPORT_FAKE_HOST_H
#define PERFREEL_TESTS_SUPPORT_FAKE_HOST_H

#include "format/base/error.h"
#include "record/sys/self_pipe.h"
#include "tests/support/fake_kernel.h"

#define FAKE_TRACEFS "/sys/kernel/tracing"

struct fake_switch {
	uint64_t time_ns;
	uint32_t cpu;
};

struct fake_ring {
	uint64_t *serials;
	size_t capacity;
	size_t head;
	size_t tail;
	uint64_t missed;  /* since the last page was read */
	uint64_t overrun; /* in all */
	uint64_t perf_hits;
};

struct fake_host {
	struct fake_kernel *fake;
	struct self_pipe signals;
	bool has_bpf;
	bool full_pages;	 /* with no room to say how many events they missed */
	bool old_instances;	 /* with no options or monotonic clock of their own */
	bool eager_poll;	 /* a ring is readable with one event in it */
	size_t lock_limit_bytes; /* of perf rings; 0 for none */

	struct fake_switch *switches; /* by serial number */
	size_t switch_count;
	size_t switch_capacity;
	uint64_t load_period_ns;

	char instance[PATH_MAX]; /* "" if there is none */
	bool hooked;		 /* sched_switch is enabled in it */
	bool tracing_on;
	bool record_cmd_changed;
	size_t ring_bytes;
	struct fake_ring *rings;
	uint32_t cpus;
};

struct fake_host *fake_host_new(uint32_t cpus);
void fake_host_free(struct fake_host *host);

void fake_host_switch(struct fake_host *host, uint32_t cpu);
/* From now on, a switch on every online CPU at this period. Call it once. */
void fake_host_load(struct fake_host *host, uint64_t period_ns);
/* Lists a process in /proc. */
void fake_host_process(struct fake_host *host, const char *name, int pid, char state, int started);

/* Runs the recorder with @flags, which are split at spaces, and -o @target. */
int fake_host_record(struct fake_host *host, const char *flags, const char *target,
		     struct error *err);

#endif
