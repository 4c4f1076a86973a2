/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One event in one cgroup: its descriptors, one in each slot, and what they have gained in the
 * window. A slot is a CPU, or with per-thread events a thread and a kind of core.
 */
#ifndef PERFREEL_RECORD_COUNTERS_COUNTER_H
#define PERFREEL_RECORD_COUNTERS_COUNTER_H

#include "record/counters/plan.h"
#include "record/output/journal.h"

/* What all counters share. */
struct counter_ctx {
	struct kernel *kernel;
	struct journal *journal;
	struct counter_plan plan;
	struct shared *shared; /* NULL unless an event is COUNT_SHARED */
	size_t open_fds;

	int32_t *packages; /* of each CPU, if an event needs them */
	size_t package_capacity;
	struct reading *readings; /* of the counter that was read last */
	size_t reading_capacity;
};

/* Starts zeroed but for the first three members. */
struct counter {
	const struct evsel *event;
	uint32_t cgroup;
	uint32_t id; /* of the event, in the journal */

	struct counter_slot *fds;
	uint32_t slots;
	bool missing;	   /* the last round of opens left some out */
	bool flawed;	   /* some of this window is lost */
	bool counted;	   /* and some is not */
	bool opened;	   /* a slot, since the last counter_start() */
	uint64_t start_ns; /* of its sample; 0 while it is not counting */
	uint64_t whole_ns; /* when its last slot began to count; 0 if all ran on from the last
			      sample */
};

/* Goes through those of a cgroup's @counters, one for each event, that are counted as @how says. */
/* clang-format off */
#define for_each_counter(counter, ctx, counters, how)                          \
	for (struct counter *(counter) = (counters);                           \
	     (counter) < (counters) + (ctx)->plan.list.count; (counter)++)     \
		if ((counter)->event->method == (how))
/* clang-format on */

/* Notes a failure in the journal, and that the counter lacks something. */
void counter_fail(struct counter_ctx *ctx, struct counter *counter, const char *operation,
		  int code);
void counter_fail_each(struct counter_ctx *ctx, struct counter *counters, enum count_method method,
		       const char *operation, int code);

/* Makes room for @slots. Returns 0 or -ENOMEM. */
int counter_reserve(struct counter *counter, size_t slots);
/* The descriptor in @slot, or -1. */
int counter_fd(const struct counter *counter, uint32_t slot);

/*
 * Opens @slot in the group of the same slot of @leader if it can, else alone and disabled.
 * With a @cpu, @pid is a cgroup's directory or -1 for the whole CPU; with none, a thread. Returns 0
 * or -errno.
 */
int counter_open(struct counter_ctx *ctx, struct counter *counter, const struct counter *leader,
		 uint32_t slot, const struct event_part *part, int pid, int cpu);

/* Enables what is open and disabled. */
void counter_start(struct counter_ctx *ctx, struct counter *counter, uint64_t now_ns);
/* Disables all, and forgets what was gained since the last read. */
void counter_stop(struct counter_ctx *ctx, struct counter *counter);

/* Closes the slots from @first up to @end, and keeps what they gained for the sample. */
void counter_retire(struct counter_ctx *ctx, struct counter *counter, uint32_t first, uint32_t end);
/* Closes the slots whose group has lost its @leader, to be opened again. */
void counter_retire_orphans(struct counter_ctx *ctx, struct counter *counter,
			    const struct counter *leader);
/* Closes all, and forgets what was gained. */
void counter_release(struct counter_ctx *ctx, struct counter *counter);

/* Sets the status and the readings of @counts, and begins the next sample. */
void counter_read(struct counter_ctx *ctx, struct counter *counter, struct record_counts *counts);

/* Reads which package each online CPU is in, if an event needs that. */
void counter_ctx_read_packages(struct counter_ctx *ctx);
void counter_ctx_done(struct counter_ctx *ctx);

#endif
