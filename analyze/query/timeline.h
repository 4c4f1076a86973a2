/* SPDX-License-Identifier: Apache-2.0 */
/* Windows merged into a bounded number of bins, and what each host saw of them. */
#ifndef PERFREEL_ANALYZE_QUERY_TIMELINE_H
#define PERFREEL_ANALYZE_QUERY_TIMELINE_H

#include "analyze/query/tree.h"

#define TIMELINE_MAX_BINS 240

struct time_span {
	int64_t start_ns, end_ns;
};

/* By @margin_ns at each end, but not past the ends of time. */
struct time_span time_span_widen(struct time_span span, uint64_t margin_ns);

/* Has the windows that start from its own start up to that of the next. */
struct timeline_bin {
	struct time_span span;
	size_t first_window;
};

/* One gap, or several that lie too close to be told apart. */
struct timeline_gap {
	struct time_span span;
	char *reason; /* of the first */
	uint64_t count, lost_events;
	bool uncounted; /* some do not tell how many events they lost */
};

struct timeline_host {
	const struct host *host;
	uint64_t covered_ns[TIMELINE_MAX_BINS]; /* traced, with or without loss */
	uint64_t gap_ns[TIMELINE_MAX_BINS];
	int64_t seen_until_ns;
	struct time_span *holes; /* in which it has no window, if they are long enough to show */
	size_t hole_count, hole_capacity;
	struct timeline_gap *gaps; /* other than pauses */
	size_t gap_count, gap_capacity;
};

/* Starts zeroed. */
struct timeline {
	struct timeline_bin bins[TIMELINE_MAX_BINS];
	size_t bin_count;
	uint64_t *windows; /* ids, by start */
	size_t window_count, window_capacity;
	struct intmap bin_of;	     /* by window id */
	struct timeline_host *hosts; /* by name */
	size_t host_count;
	struct time_span middle; /* the windows that timeline_load_around() was asked about */
	bool epoch;		 /* all its times are dates */
};

/* Failures of all these go to summary->sql. */

/* Takes all windows of the summary, in about @bins. */
void timeline_load(struct timeline *timeline, struct summary *summary, size_t bins);
/* Takes those of @host that meet @span, in bins of their own, and some around. It has no gaps. */
void timeline_load_around(struct timeline *timeline, struct summary *summary,
			  const struct host *host, struct time_span span, size_t bins);
void timeline_done(struct timeline *timeline);

/* The index of @host in timeline->hosts. */
size_t timeline_host_index(const struct timeline *timeline, const struct host *host);

/* Adds each node's figures in @bin to the one of @sums that has its index. */
void timeline_sum_tree(const struct timeline *timeline, struct summary *summary, size_t bin,
		       const struct tree *tree, struct sums *sums);
/* Adds those of one path. */
void timeline_sum_path(const struct timeline *timeline, struct summary *summary, size_t bin,
		       const struct row_path *path, struct sums *sums);

#endif
