/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The database as time series. A window is a point at its end. Counters and histograms add up from
 * a point of zeros at the start of their first window, so that Prometheus's increase() sees that
 * window too, and sees a reset where the next export begins.
 */
#ifndef PERFREEL_ANALYZE_QUERY_METRICS_H
#define PERFREEL_ANALYZE_QUERY_METRICS_H

#include "analyze/query/selection.h"

#define METRIC_MAX_LABELS 8

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM
};

/* A name that ends in "_seconds" has values in nanoseconds. */
struct metric_family {
	const char *name;
	enum metric_type type;
	const char *labels; /* columns of @source, the host first */
	const char *value;
	const char *source; /* has start_ns and duration_ns, and ends in a WHERE */
	const char *help;
	/* If set, gains use these: a series for each pair of cgroups would swamp Prometheus. */
	const char *coarse_labels, *coarse_source;
};

/* Ends with one that has no name. */
extern const struct metric_family metric_families[];

struct metric_label {
	const char *name;
	const char *value; /* clean, except from metric_gains_each() */
};

struct metric_point {
	struct metric_label labels[METRIC_MAX_LABELS];
	size_t label_count;
	uint64_t time_ms;
	uint64_t whole;
	double real; /* the part of the value that did not come as integers */
	struct histogram histogram;
};

/* Returns whether to go on. */
typedef bool metric_point_fn(const struct metric_family *family, const struct metric_point *point,
			     void *context);

/* Calls @fn for each point of one series after another. */
void metric_points_each(struct selection *selection, const struct metric_family *family,
			metric_point_fn *fn, void *context);
/*
 * The same in any order, with what each window adds to a series, or a gauge's level in it. *@query
 * starts as NULL, and lets the selection's struct sql keep the statement. Free it with
 * sqlite3_free().
 */
void metric_gains_each(struct selection *selection, const struct metric_family *family,
		       char **query, metric_point_fn *fn, void *context);

#endif
