/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Who held one CPU while each of its queued threads waited.
 *
 * The log has the last few turns on the CPU, which settles a short wait. When the log is full
 * it is folded into running totals for each runner, and the waits that began in it get a mark: a
 * copy of those totals, to subtract when they end. So a wait costs a bounded walk of the log and
 * one step for each runner, however many threads are queued and however long it lasts.
 */
#ifndef PERFREEL_ANALYZE_REPLAY_MEASURES_RUNLOG_H
#define PERFREEL_ANALYZE_REPLAY_MEASURES_RUNLOG_H

#include "analyze/replay/results.h"

#define RUNLOG_TURNS 16
#define MAX_SPARE_PARTS 512

/* An owner is a cgroup's id, or one of these. */
#define OWNER_IDLE UINT32_MAX
#define OWNER_UNKNOWN (UINT32_MAX - 1)

/* A runner is an owner with a name, which tells its processes apart. */
static inline uint64_t runner_key(uint32_t owner, uint32_t name)
{
	return (uint64_t)owner << 32 | name;
}

static inline uint32_t runner_owner(uint64_t runner)
{
	return (uint32_t)(runner >> 32);
}

struct part {
	uint64_t runner;
	uint64_t ns;
};

/* How a wait divides. A runner may appear more than once. Starts zeroed. */
struct parts {
	struct part *items;
	uint32_t count;
	uint32_t capacity;
};

/* A waiting thread's place in a log. */
struct waiter {
	uint64_t since_ns;
	struct mark *mark; /* or NULL while the wait's start is in the log */
	uint32_t slot;
	uint32_t shares;    /* what it adds to the effort */
	struct parts parts; /* from the CPUs that the wait has left, and from folds */
};

/* Arrays that waits have done with, so that the next need not allocate. Starts zeroed. */
struct spare_parts {
	size_t count;
	struct parts parts[MAX_SPARE_PARTS];
};

/* Starts zeroed but for the first two. */
struct runlog {
	struct effort *effort;
	struct spare_parts *spares;
	uint32_t waiters;
	uint32_t turn_count;
	uint64_t charged_ns;   /* the end of the last turn */
	struct waiter **young; /* those without a mark; NULL where one has left */
	size_t young_count;
	size_t young_capacity;
	struct part turns[RUNLOG_TURNS];
	uint64_t folds;
	struct mark *marks;	  /* oldest first */
	struct account *accounts; /* by runner */
	size_t account_count;
	size_t account_capacity;
};

/* All of these return 0, -ENOMEM, or -E2BIG past LIMIT_BLAME_SHARES. */

int parts_add(struct parts *parts, struct part part);
/* Sorts by runner, and leaves each once. */
void parts_compact(struct parts *parts);

int runlog_fold(struct runlog *log);
int runlog_make_room(struct runlog *log);

/* @runner held the CPU from the last charge until @now_ns. Only while there are waiters. */
static inline int runlog_charge(struct runlog *log, uint64_t now_ns, uint64_t runner)
{
	struct part *turn = log->turns + log->turn_count;
	uint64_t ns = now_ns - log->charged_ns;

	if (!ns)
		return 0;
	log->charged_ns = now_ns;
	if (log->turn_count && turn[-1].runner == runner) {
		turn[-1].ns += ns;
		return 0;
	}
	*turn = (struct part){ runner, ns };
	/* Now, while every waiter began within the log: a mark cannot hold part of a turn. */
	return unlikely(++log->turn_count == RUNLOG_TURNS) ? runlog_fold(log) : 0;
}

static inline int runlog_join(struct runlog *log, struct waiter *waiter, uint64_t now_ns)
{
	if (!log->waiters) {
		log->turn_count = 0;
		log->young_count = 0;
		log->charged_ns = now_ns;
	}
	if (unlikely(log->young_count == log->young_capacity) && runlog_make_room(log) < 0)
		return -ENOMEM;
	waiter->since_ns = now_ns;
	waiter->mark = NULL;
	waiter->slot = (uint32_t)log->young_count;
	log->young[log->young_count++] = waiter;
	log->waiters++;
	return 0;
}

/* Adds the time up to the last charge to the waiter's parts. It leaves even on failure. */
int runlog_leave(struct runlog *log, struct waiter *waiter);

/* Whether the log holds all that is known of the waiter's wait, as it does of most. */
static inline bool waiter_is_brief(const struct waiter *waiter)
{
	return !waiter->mark && !waiter->parts.count;
}

/* Lets a brief waiter leave. Its parts stay in the log until that is next joined or charged. */
static inline void runlog_leave_brief(struct runlog *log, const struct waiter *waiter)
{
	log->young[waiter->slot] = NULL;
	log->waiters--;
}

/* Takes the next of those parts, from the last, out of the *@left_ns that they sum to. */
static inline struct part runlog_brief_part(const struct runlog *log, uint32_t nth,
					    uint64_t *left_ns)
{
	struct part part = log->turns[log->turn_count - 1 - nth];

	part.ns = min_u64(part.ns, *left_ns);
	*left_ns -= part.ns;
	return part;
}

/* Empties the parts of a waiter that is in no log. */
void waiter_clear(struct waiter *waiter, struct spare_parts *spares, struct effort *effort);
void spare_parts_done(struct spare_parts *spares);

/* Forgets its waiters without touching them. */
void runlog_done(struct runlog *log);

#endif
