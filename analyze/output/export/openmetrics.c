// SPDX-License-Identifier: Apache-2.0
/*
 * OpenMetrics text, for backfilling Prometheus. A window is a point at its end. Counters and
 * histograms add up from a point of zeros at the start of their first window, so that increase()
 * sees that window too, and sees a reset where the next export begins.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analyze/output/export/export.h"

/* A bound is one below a power of two, where a bucket of struct histogram ends, so it is exact. */
#define FIRST_BOUND_LOG2 10
#define LAST_BOUND_LOG2 34

enum type {
	COUNTER,
	GAUGE,
	HISTOGRAM
};

/* A name that ends in "_seconds" has values in nanoseconds. */
struct family {
	const char *name;
	enum type type;
	const char *labels; /* columns of @source; a label that is NULL or "" is left out */
	const char *value;
	const char *source; /* has start_ns and duration_ns, and ends in a WHERE */
	const char *help;
};

/* clang-format off */
#define LATENCY "v_window_latency WHERE subtree = 0 AND cgroup_match(?1, cgroup)"
#define SAMPLES "counter_samples WHERE cgroup_match(?1, cgroup)"
#define GAPS "(SELECT *, end_ns - start_ns AS duration_ns FROM gaps) WHERE 1"
/* The windows that hold latency: with --interval, the recorded ones cover the same time again. */
#define WINDOWS \
	"(SELECT * FROM t_window w JOIN v_run r ON r.id = w.run_id WHERE w.kind != 'recorded'" \
	" OR r.id NOT IN (SELECT run_id FROM t_window WHERE kind = 'interval')) " \
	"WHERE traced_ns + gap_ns > 0"

static const struct family families[] = {
	{ "perfreel_sched_wait_seconds", HISTOGRAM, "host, cgroup", DB_HISTOGRAM, LATENCY,
	  "Waits for a CPU, of the threads directly in the cgroup." },
	{ "perfreel_sched_longest_wait_seconds", GAUGE, "host, cgroup", "max_ns",
	  LATENCY " AND waits > 0", "The longest wait that ended in the window." },
	{ "perfreel_sched_run_seconds", COUNTER, "host, cgroup", "run_ns", LATENCY,
	  "Time on a CPU, of the threads directly in the cgroup." },
	{ "perfreel_sched_unmeasured_waits", COUNTER, "host, cgroup", "unmeasured", LATENCY,
	  "Waits whose start was not seen. They are not in the histogram." },
	{ "perfreel_sched_censored_waits", COUNTER, "host, cgroup", "all_censored", LATENCY,
	  "Waits whose end was not seen. They are not in the histogram." },
	{ "perfreel_sched_longest_censored_wait_seconds", GAUGE, "host, cgroup",
	  "longest_censored_ns", LATENCY " AND all_censored > 0",
	  "A lower bound on the longest wait of the window whose end was not seen." },
	{ "perfreel_sched_blame_seconds", COUNTER, "host, cgroup, cause, culprit, estimated", "wait_ns",
	  "(SELECT p.host, p.cgroup, cause, c.path AS culprit, wait_ns, start_ns, duration_ns,"
	  "  CASE cause WHEN 'throttled' THEN 'true' END AS estimated"
	  " FROM v_window_blame b JOIN t_window w ON w.id = b.window_id"
	  "  JOIN v_path p ON p.id = b.path_id LEFT JOIN t_path c ON c.id = b.culprit_id) "
	  "WHERE cgroup_match(?1, cgroup)", "Time spent waiting, by cause." },
	{ "perfreel_sched_preemption_only", GAUGE, "host", "NOT has_wakeups", WINDOWS,
	  "1 where the input has no wakeups, so that only waits after preemption are known." },
	{ "perfreel_traced_seconds", COUNTER, "host", "traced_ns", WINDOWS,
	  "Time for which the scheduler was traced without loss." },
	{ "perfreel_gap_seconds", COUNTER, "host", "gap_ns", WINDOWS,
	  "Time within windows that lay in gaps of the trace." },
	{ "perfreel_gaps", COUNTER, "host, reason", "1", GAPS, "Gaps in the trace." },
	{ "perfreel_lost_events", COUNTER, "host, reason", "lost_events", GAPS " AND lost_events > 0",
	  "Trace events that are known to be lost." },
	{ "perfreel_events", COUNTER, "host, cgroup, event, unit", "value",
	  SAMPLES " AND value >= 0 AND NOT gauge AND unit != 'ns'",
	  "What a perf event counted, descendants included." },
	{ "perfreel_event_seconds", COUNTER, "host, cgroup, event", "value",
	  SAMPLES " AND value >= 0 AND NOT gauge AND unit = 'ns'",
	  "What a perf clock counted, descendants included." },
	{ "perfreel_event_level", GAUGE, "host, cgroup, event, unit", "value",
	  SAMPLES " AND value NOT NULL AND gauge", "The reading of a perf event that is a gauge." },
	{ "perfreel_event_counted_seconds", COUNTER, "host, cgroup, event", "duration_ns",
	  SAMPLES " AND value NOT NULL AND NOT gauge",
	  "Time that the counts of an event cover. Divide by it for a rate." },
	{ "perfreel_event_samples", COUNTER, "host, cgroup, event, status, scope, origin, estimated",
	  "1",
	  "(SELECT *, CASE WHEN value NOT NULL AND running_ns < enabled_ns THEN 'true' END AS estimated"
	  " FROM " SAMPLES ") WHERE 1",
	  "Samples of an event, by how far they can be trusted." },
};
/* clang-format on */

enum {
	START,
	END,
	VALUE
};

/* A family's series, one after another. Rows that end in the same millisecond share a point. */
struct series {
	struct exporter *ex;
	const struct family *family;
	sqlite3_stmt *stmt;
	bool in_seconds;
	char *text;
	struct buf labels; /* with a NUL */
	struct buf next_labels;
	uint64_t time_ms; /* of the point that is being gathered */
	uint64_t whole;
	double real; /* the part of the value that did not come as integers */
	struct histogram histogram;
};

static void put_label(struct buf *labels, const char *name, const char *value)
{
	buf_put_u8(labels, labels->size ? ',' : '{');
	buf_put(labels, name, strlen(name));
	buf_put(labels, "=\"", 2);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			buf_put_u8(labels, '\\');
		buf_put_u8(labels, *value);
	}
	buf_put_u8(labels, '"');
}

/* Leaves the braces open, for a bound. The first label is the host, which is always given. */
static int read_labels(struct series *series)
{
	int first = VALUE + (series->family->type == HISTOGRAM ? 5 : 1);
	struct buf *labels = &series->next_labels;

	buf_clear(labels);
	for (int column = first; column < sqlite3_column_count(series->stmt); column++) {
		const char *name = sqlite3_column_name(series->stmt, column);

		if (!name || export_text(series->ex, series->stmt, column, &series->text) < 0)
			return error_nomem(series->ex->err);
		if (*series->text || column == first)
			put_label(labels, name, series->text);
	}
	buf_put_u8(labels, '\0');
	return labels->failed ? error_nomem(series->ex->err) : 0;
}

static struct export_number integer(uint64_t value)
{
	struct export_number text;

	snprintf(text.s, sizeof(text.s), "%" PRIu64, value);
	return text;
}

static struct export_number seconds(uint64_t ns)
{
	return export_double(export_scale(ns, 9));
}

static void print_sample(const struct series *series, const char *suffix, const char *bound,
			 struct export_number value)
{
	FILE *out = series->ex->out;

	fprintf(out, "%s%s%s", series->family->name, suffix, (const char *)series->labels.data);
	if (bound)
		fprintf(out, ",le=\"%s\"", bound);
	fprintf(out, "} %s %" PRIu64 ".%03u\n", value.s, series->time_ms / 1000,
		(unsigned int)(series->time_ms % 1000));
}

static void print_histogram(const struct series *series)
{
	const struct histogram *histogram = &series->histogram;
	uint32_t bucket = histogram_next(histogram, 0);
	uint64_t below = 0;

	for (int log2 = FIRST_BOUND_LOG2; log2 <= LAST_BOUND_LOG2; log2++) {
		for (; bucket < histogram_bucket(1ULL << log2);
		     bucket = histogram_next(histogram, bucket + 1))
			below += histogram_at(histogram, bucket);
		print_sample(series, "_bucket", seconds((1ULL << log2) - 1).s, integer(below));
	}
	print_sample(series, "_bucket", "+Inf", integer(histogram->count));
	print_sample(series, "_count", NULL, integer(histogram->count));
	print_sample(series, "_sum", NULL, seconds(histogram->total_ns));
}

static void print_point(const struct series *series)
{
	const char *suffix = series->family->type == COUNTER ? "_total" : "";
	double value = (double)series->whole + series->real;

	if (series->family->type == HISTOGRAM)
		print_histogram(series);
	else if (series->real)
		print_sample(series, suffix, NULL,
			     export_double(series->in_seconds ? value / 1e9 : value));
	else
		print_sample(series, suffix, NULL,
			     (series->in_seconds ? seconds : integer)(series->whole));
}

/* The zeros come a millisecond in, clear of the last point of an export that ended there. */
static void start_series(struct series *series, uint64_t end_ms)
{
	uint64_t start_ms = export_u64(series->ex, series->stmt, START) / NS_PER_MS;
	struct buf old = series->labels;

	series->labels = series->next_labels;
	series->next_labels = old;
	series->whole = 0;
	series->real = 0;
	histogram_clear(&series->histogram);
	series->time_ms = min_u64(start_ms + 1, end_ms - 1);
	if (series->family->type != GAUGE && end_ms)
		print_point(series);
}

/* A gauge keeps the last value, which is the greatest of its millisecond. */
static int add_value(struct series *series)
{
	sqlite3_stmt *stmt = series->stmt;
	uint64_t whole;

	if (series->family->type == HISTOGRAM)
		return db_merge_histogram(stmt, VALUE, &series->histogram, series->ex->err);
	if (series->family->type == GAUGE) {
		series->whole = 0;
		series->real = 0;
	}
	if (sqlite3_column_type(stmt, VALUE) == SQLITE_FLOAT ||
	    __builtin_add_overflow(series->whole, export_u64(series->ex, stmt, VALUE), &whole))
		series->real += sqlite3_column_double(stmt, VALUE);
	else
		series->whole = whole;
	series->ex->invalid |= !isfinite(series->real);
	return 0;
}

static void print_metadata(const struct series *series)
{
	static const char *const types[] = { "counter", "gauge", "histogram" };
	const struct family *family = series->family;
	FILE *out = series->ex->out;

	fprintf(out, "# TYPE %s %s\n", family->name, types[family->type]);
	if (series->in_seconds)
		fprintf(out, "# UNIT %s seconds\n", family->name);
	fprintf(out, "# HELP %s %s\n", family->name, family->help);
}

static int add_row(struct series *series)
{
	uint64_t end_ms = export_u64(series->ex, series->stmt, END);
	bool is_first = !series->labels.size, is_new;

	if (read_labels(series) < 0)
		return -ENOMEM;
	is_new = is_first || strcmp((char *)series->labels.data, (char *)series->next_labels.data);
	if (is_first)
		print_metadata(series);
	else if (is_new || end_ms != series->time_ms)
		print_point(series);
	if (is_new)
		start_series(series, end_ms);
	series->time_ms = end_ms;
	return add_value(series);
}

static int write_family(struct exporter *ex, const struct family *family)
{
	struct series series = { .ex = ex, .family = family };
	char *sql = sqlite3_mprintf(
		"SELECT start_ns, (start_ns + coalesce(duration_ns, 0)) / 1000000, %s, %s FROM %s "
		"ORDER BY %s, 2, 3, 1",
		family->value, family->labels, family->source, family->labels);
	int ret;

	if (!sql)
		return error_nomem(ex->err);
	series.in_seconds = strstr(family->name, "_seconds");
	ret = export_query(ex, &series.stmt, sql);
	while (ret == 0 && (ret = export_step(ex, series.stmt)) > 0)
		ret = add_row(&series);
	if (ret == 0 && series.labels.size)
		print_point(&series);
	sqlite3_finalize(series.stmt);
	sqlite3_free(sql);
	free(series.text);
	buf_done(&series.labels);
	buf_done(&series.next_labels);
	histogram_done(&series.histogram);
	return ret;
}

int export_openmetrics(struct exporter *ex)
{
	int ret = export_require_dates(ex, "openmetrics");

	for (size_t i = 0; ret == 0 && i < ARRAY_SIZE(families); i++)
		ret = write_family(ex, &families[i]);
	if (ret == 0)
		fputs("# EOF\n", ex->out);
	return ret;
}
