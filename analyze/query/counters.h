/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The counters of a summary's rows. A counter includes a cgroup's descendants, so where a row has
 * both a cgroup and one below it, only the upper one counts.
 */
#ifndef PERFREEL_ANALYZE_QUERY_COUNTERS_H
#define PERFREEL_ANALYZE_QUERY_COUNTERS_H

#include "analyze/query/rows.h"

enum counter_mark {
	MARK_PARTIAL,
	MARK_STARVED, /* partial, and multiplexed */
	MARK_NOT_COUNTED,
	MARK_NOT_SUPPORTED,
	MARK_SKIPPED,
	MARK_FAILED,
	MARK_SELF_ONLY,
	MARK_FROM_THREADS,
	MARK_FROM_TRACE,
	MARK_DESCENDANTS,
	MARK_UNTIMED,
	MARKS,
};

extern const struct counter_mark_text {
	char letter;
	const char *word, *meaning;
} counter_marks[MARKS];

struct counter_event {
	struct buf name, unit;
	bool gauge;
	size_t by_name; /* the event that has this one's index in the order of their names */
};

/* Over one window or many. */
struct counter {
	double value;
	uint64_t duration_ns;
	uint64_t windows; /* that gave a value */
	uint32_t marks;	  /* a bit for each enum counter_mark */
};

/* One heap block with just the events that a row has, since that may be one of thousands. */
struct row_counters {
	size_t count, capacity;
	struct row_counter {
		size_t event;
		struct counter sum;
	} items[]; /* in the order of their events */
};

/* Returns 0 or -ENOMEM. */
typedef int counter_fn(void *context, uint64_t window_id, struct row *row, size_t event,
		       const struct counter *counter);

/* Parts of summary_load() and summary_done(). */
void counters_load_events(struct summary *summary);
void counters_done(struct summary *summary);

/* The index of an event, or -1. */
int counters_find(const struct summary *summary, const char *name);

/* Calls @fn for each event of each wanted row, window by window in the order of their starts. */
int counters_walk(struct summary *summary, counter_fn *fn, void *context);
/* The same for one row, at a cost that does not grow with the others. */
int counters_walk_row(struct summary *summary, const struct row *row, counter_fn *fn,
		      void *context);

/* Sums the counters of each wanted row into row->counters, by calling counters_sum(summary). */
int counters_load(struct summary *summary);
counter_fn counters_sum;

/* Adds @counter to the sum of @event in *@counters, which starts as NULL. Returns 0 or -ENOMEM. */
int row_counters_add(struct row_counters **counters, size_t event, const struct counter *counter);
/* The sum of @event in @counters, which is all zero if it has none or @event is -1. */
struct counter row_counters_get(const struct row_counters *counters, int event);

static inline struct counter counters_get(const struct row *row, int event)
{
	return row_counters_get(row->counters, event);
}

void counter_add(struct counter *sum, const struct counter *more);

/* For each second counted, or a gauge's mean. NAN if there is none. */
double counter_rate(const struct counter_event *event, const struct counter *counter);
/* "1.50 CPUs", "12.3 k/s" or "4.10 M Bytes". */
struct units_text counter_rate_text(const struct counter_event *event, double rate);

#endif
