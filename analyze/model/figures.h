/* SPDX-License-Identifier: Apache-2.0 */
/* What is known of a cgroup's waits over some stretch of time. Figures merge exactly. */
#ifndef PERFREEL_ANALYZE_MODEL_FIGURES_H
#define PERFREEL_ANALYZE_MODEL_FIGURES_H

#include "analyze/model/histogram.h"

/* Why a thread waited. */
enum cause {
	CAUSE_SELF,
	CAUSE_IDLE,
	CAUSE_UNKNOWN,
	CAUSE_THROTTLED,
	CAUSE_NEIGHBOR,
	CAUSES
};

enum thread_state {
	THREAD_UNKNOWN,
	THREAD_RUNNING,
	THREAD_WAITING,
	THREAD_SLEEPING,
	THREAD_BLOCKED,
	THREAD_STOPPED,
	THREAD_STATES
};

/* As the views spell them. */
const char *cause_name(enum cause cause);
const char *thread_state_name(enum thread_state state);

/* The figures that are plain numbers. */
struct wait_totals {
	uint64_t run_ns;
	uint64_t blame_ns[CAUSES]; /* a neighbor's is kept by culprit instead */
	/* Of the waits of threads that may not use every CPU, those that ended while one was idle.
	 */
	uint64_t pinned_ns;
	uint64_t unmeasured;
	uint64_t censored;
	uint64_t max_censored_ns;
	uint64_t open; /* censored by the end of the data, which a later --append may extend */
	uint64_t max_open_ns;
};

struct pair {
	uint64_t key;
	uint64_t value;
};

/*
 * A sum for each key. New amounts are appended, and repeats are summed only when room runs out:
 * with a thousand cgroups, a lookup for every part of every wait would miss the cache.
 */
struct pairs {
	struct pair *items;
	size_t count;
	size_t capacity;
};

/* Starts zeroed. */
struct figures {
	struct wait_totals totals;
	struct pairs culprits;	/* nanoseconds for each neighbor */
	struct pairs uncounted; /* buckets in the totals of @waits, and not yet in its rows */
	struct histogram waits;
};

void wait_totals_merge(struct wait_totals *totals, const struct wait_totals *other);

/* These return 0 or -ENOMEM. */

/* Leaves each key once, where it first stood. */
int pairs_compact(struct pairs *pairs);
int pairs_make_room(struct pairs *pairs, size_t extra);

/* Saying how many are to come spares a list the steps of its growth, and the room left over. */
static inline int pairs_reserve(struct pairs *pairs, size_t extra)
{
	return likely(extra <= pairs->capacity - pairs->count) ? 0 : pairs_make_room(pairs, extra);
}

static inline int pairs_add(struct pairs *pairs, uint64_t key, uint64_t value)
{
	if (pairs_reserve(pairs, 1) < 0)
		return -ENOMEM;
	pairs->items[pairs->count++] = (struct pair){ key, value };
	return 0;
}

/* Counts what @other has left uncounted. Leaves the culprits out, unless @with_culprits. */
int figures_merge(struct figures *figures, const struct figures *other, bool with_culprits);

void pairs_clear(struct pairs *pairs);
void pairs_done(struct pairs *pairs);
void figures_clear(struct figures *figures);
void figures_done(struct figures *figures);

#endif
