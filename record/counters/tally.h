/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One event in one cgroup: its descriptors, one in each slot, and what they have gained in the
 * window. A slot is a CPU, or with per-thread events a thread and a kind of core.
 */
#ifndef PERFREEL_RECORD_COUNTERS_TALLY_H
#define PERFREEL_RECORD_COUNTERS_TALLY_H

#include "record/counters/plan.h"

/* What all tallies share. */
struct meter {
	struct kernel *kernel;
	struct journal *journal;
	struct counter_plan plan;
	size_t open_fds;

	int32_t *packages; /* of each CPU, if an event needs them */
	size_t package_capacity;
	struct reading *readings; /* of the tally that was read last */
	size_t reading_capacity;
};

/* Starts zeroed but for the first three members. */
struct tally {
	const struct counter_event *event;
	uint32_t cgroup;
	uint32_t counter;

	struct probe *probes;
	uint32_t slots;
	bool missing;	   /* the last round of opens left some out */
	bool flawed;	   /* some of this window is lost */
	bool counted;	   /* and some is not */
	bool opened;	   /* a slot, since the last tally_start() */
	uint64_t start_ns; /* of its sample; 0 while it is not counting */
	uint64_t whole_ns; /* when its last slot began to count; 0 if all ran on from the last
			      sample */
};

/* Notes a failure in the journal, and that the tally lacks something. */
void tally_fail(struct meter *meter, struct tally *tally, const char *operation, int code);

/* Makes room for @slots. Returns 0 or -ENOMEM. */
int tally_reserve(struct tally *tally, size_t slots);
bool tally_is_open(const struct tally *tally, uint32_t slot);

/*
 * Opens @slot in the group of the same slot of @leader if it can, else alone and disabled.
 * @pid is a cgroup's directory if @cpu is one, else a thread. Returns 0 or -errno.
 */
int tally_open(struct meter *meter, struct tally *tally, const struct tally *leader, uint32_t slot,
	       const struct event_part *part, int pid, int cpu);

/* Enables what is open and disabled. */
void tally_start(struct meter *meter, struct tally *tally, uint64_t now_ns);
/* Disables all, and forgets what was gained since the last read. */
void tally_stop(struct meter *meter, struct tally *tally);

/* Closes the slots from @first up to @end, and keeps what they gained for the sample. */
void tally_retire(struct meter *meter, struct tally *tally, uint32_t first, uint32_t end);
/* Closes the slots whose group has lost its @leader, to be opened again. */
void tally_retire_orphans(struct meter *meter, struct tally *tally, const struct tally *leader);
/* Closes all, and forgets what was gained. */
void tally_release(struct meter *meter, struct tally *tally);

/* Sets the status and the readings of @counts, and begins the next sample. */
void tally_read(struct meter *meter, struct tally *tally, struct record_counts *counts);

/* Reads which package each online CPU is in, if an event needs that. */
void meter_read_packages(struct meter *meter);
void meter_done(struct meter *meter);

#endif
