/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Which threads a trace follows. A wait is false if its thread ran and slept meanwhile, unseen, so
 * it can be trusted only if all that thread's switch-outs are recorded. A file does not say that it
 * was filtered, but it shows it: a switch takes off another thread than the last one put on. That
 * last thread has vanished.
 */
#ifndef PERFREEL_ANALYZE_INPUT_FOREIGN_COVERAGE_H
#define PERFREEL_ANALYZE_INPUT_FOREIGN_COVERAGE_H

#include "analyze/input/foreign/item.h"
#include "format/base/intmap.h"
#include "format/base/limits.h"

struct covered_cpu {
	uint64_t events;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t longest_silence_ns;
	uint64_t arrival_ns; /* of the first thread that was sent to it since @last_ns, or 0 */
	uint64_t switch_ns;
	uint64_t idle_vanished;
	uint32_t current;
	bool is_known;	   /* @current is */
	bool follows_hole; /* the switch to @current showed that a thread had vanished */
	bool follows_idle;
	bool idle_left;
	bool began_busy; /* its first switch took a thread off */
};

/* Starts zeroed. */
struct coverage {
	struct intmap threads;
	uint64_t gap_end_ns;  /* of those that concern all CPUs */
	uint64_t returned_ns; /* when a thread was last moved to where it seemed to be */
	uint64_t switches;
	uint64_t holes;
	uint32_t cpu_count;
	/* Set by coverage_judge(): */
	bool is_filtered;    /* to some threads, which must prove to be among them */
	bool has_subjects;   /* those that do prove it account for the switches */
	bool is_one_sided;   /* it has only what happened while some threads ran */
	uint64_t unfollowed; /* how many threads */
	struct covered_cpu cpus[LIMIT_CPUS];
};

void coverage_done(struct coverage *coverage);

/* Takes all items in time order. Returns 0 or -ENOMEM. */
int coverage_learn(struct coverage *coverage, const struct sched_item *item);
void coverage_judge(struct coverage *coverage);

bool coverage_follows(const struct coverage *coverage, uint32_t tid);
/* Whether the last thread on CPU @id went on elsewhere, with no switch-out. Ask before rewinding.
 */
bool coverage_outlived(const struct coverage *coverage, uint32_t id);

void coverage_rewind(struct coverage *coverage);
/* Takes all items again. Returns whether @item shows that any thread may have run unseen. */
bool coverage_shows_loss(struct coverage *coverage, const struct sched_item *item);

#endif
