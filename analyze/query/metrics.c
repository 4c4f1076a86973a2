// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/metrics.h"

#include <assert.h>
#include <math.h>

/* clang-format off */
#define SELECTED " WHERE window_id IN" SELECTED_WINDOWS "AND" SELECTED_CGROUP
#define LATENCY "v_window_latency" SELECTED "AND subtree = 0 AND active"
#define SAMPLES "counter_samples" SELECTED
#define CPU_STATS "cpu_stats" SELECTED
/* A gap counts where it starts, so that two ranges never share it. */
#define GAPS \
	"(SELECT *, end_ns - start_ns AS duration_ns FROM gaps) WHERE start_ns >= ?3 AND start_ns < ?4"
#define WINDOWS \
	"(SELECT host, has_wakeups, w.* FROM t_window w JOIN v_run r ON r.id = w.run_id) w " \
	"WHERE traced_ns + gap_ns > 0 AND" RANGE_TAKES("w")
/* Blame sums to the waits, so the neighbors' part needs no look at each of them. */
#define CAUSES_OF_WAITS \
	"(SELECT host, cgroup, start_ns, duration_ns, j.column1 AS cause, j.column2 AS estimated," \
	" CASE j.column1 WHEN 'self' THEN self_ns WHEN 'idle' THEN idle_ns" \
	"  WHEN 'unknown' THEN unknown_ns WHEN 'throttled' THEN throttled_ns" \
	"  ELSE total_ns - self_ns - idle_ns - unknown_ns - throttled_ns END AS wait_ns" \
	" FROM v_own CROSS JOIN (VALUES ('self', NULL), ('idle', NULL), ('unknown', NULL)," \
	"  ('throttled', 'true'), ('neighbor', NULL)) j" SELECTED ") WHERE wait_ns > 0"

const struct metric_family metric_families[] = {
	{ "perfreel_sched_wait_seconds", METRIC_HISTOGRAM, "host, cgroup", DB_HISTOGRAM, LATENCY,
	  .help = "Waits for a CPU, of the threads directly in the cgroup." },
	{ "perfreel_sched_longest_wait_seconds", METRIC_GAUGE, "host, cgroup", "max_ns",
	  LATENCY " AND waits > 0", .help = "The longest wait that ended in the window." },
	{ "perfreel_sched_run_seconds", METRIC_COUNTER, "host, cgroup", "run_ns", LATENCY,
	  .help = "Time on a CPU, of the threads directly in the cgroup." },
	{ "perfreel_sched_unmeasured_waits", METRIC_COUNTER, "host, cgroup", "unmeasured", LATENCY,
	  .help = "Waits whose start was not seen. They are not in the histogram." },
	{ "perfreel_sched_censored_waits", METRIC_COUNTER, "host, cgroup", "all_censored", LATENCY,
	  .help = "Waits whose end was not seen. They are not in the histogram." },
	{ "perfreel_sched_longest_censored_wait_seconds", METRIC_GAUGE, "host, cgroup",
	  "longest_censored_ns", LATENCY " AND all_censored > 0",
	  .help = "A lower bound on the longest wait of the window whose end was not seen." },
	{ "perfreel_sched_blame_seconds", METRIC_COUNTER, "host, cgroup, cause, culprit, estimated", "wait_ns",
	  "(SELECT *, (SELECT path FROM t_path WHERE id = culprit_id) AS culprit,"
	  " CASE cause WHEN 'throttled' THEN 'true' END AS estimated FROM v_window_blame)" SELECTED,
	  .help = "Time spent waiting, by cause.", "host, cgroup, cause, estimated", CAUSES_OF_WAITS },
	{ "perfreel_sched_preemption_only", METRIC_GAUGE, "host", "NOT has_wakeups", WINDOWS,
	  .help = "1 where the input has no wakeups, so that only waits after preemption are known." },
	{ "perfreel_traced_seconds", METRIC_COUNTER, "host", "traced_ns", WINDOWS,
	  .help = "Time for which the scheduler was traced without loss." },
	{ "perfreel_gap_seconds", METRIC_COUNTER, "host", "gap_ns", WINDOWS,
	  .help = "Time within windows that lay in gaps of the trace." },
	{ "perfreel_gaps", METRIC_COUNTER, "host, reason", "1", GAPS, .help = "Gaps in the trace." },
	{ "perfreel_lost_events", METRIC_COUNTER, "host, reason", "lost_events", GAPS " AND lost_events > 0",
	  .help = "Trace events that are known to be lost." },
	{ "perfreel_thread_seconds", METRIC_COUNTER, "host, cgroup, state", "time_ns",
	  "window_time" SELECTED, .help = "Time of the threads directly in the cgroup, by state." },
	{ "perfreel_pressure_some_seconds", METRIC_COUNTER, "host, cgroup, resource", "some_ns",
	  "pressure" SELECTED, .help = "Time in which some of its threads stalled on a resource." },
	{ "perfreel_pressure_full_seconds", METRIC_COUNTER, "host, cgroup, resource", "full_ns",
	  "pressure" SELECTED " AND full_ns NOT NULL", .help = "Time in which all that were not idle did." },
	{ "perfreel_cpu_periods", METRIC_COUNTER, "host, cgroup", "periods", CPU_STATS,
	  .help = "Periods of the cgroup's quota in which it was runnable, as in cpu.stat." },
	{ "perfreel_cpu_throttled_periods", METRIC_COUNTER, "host, cgroup", "throttled_periods",
	  CPU_STATS, .help = "Periods in which its quota ran out, as in cpu.stat." },
	{ "perfreel_cpu_throttled_seconds", METRIC_COUNTER, "host, cgroup", "throttled_ns", CPU_STATS,
	  .help = "Time throttled, summed over CPUs, as in cpu.stat." },
	{ "perfreel_cpu_quota_seconds", METRIC_GAUGE, "host, cgroup", "quota_ns",
	  CPU_STATS " AND quota_ns NOT NULL", .help = "The CPU time that it may use in each period." },
	{ "perfreel_cpu_period_seconds", METRIC_GAUGE, "host, cgroup", "period_ns", CPU_STATS,
	  .help = "The length of a period of its quota." },
	{ "perfreel_events", METRIC_COUNTER, "host, cgroup, event, unit", "value",
	  SAMPLES " AND value >= 0 AND NOT gauge AND unit != 'ns'",
	  .help = "What a perf event counted, descendants included." },
	{ "perfreel_event_seconds", METRIC_COUNTER, "host, cgroup, event", "value",
	  SAMPLES " AND value >= 0 AND NOT gauge AND unit = 'ns'",
	  .help = "What a perf clock counted, descendants included." },
	{ "perfreel_event_level", METRIC_GAUGE, "host, cgroup, event, unit", "value",
	  SAMPLES " AND value NOT NULL AND gauge", .help = "The reading of a perf event that is a gauge." },
	{ "perfreel_event_counted_seconds", METRIC_COUNTER, "host, cgroup, event", "duration_ns",
	  SAMPLES " AND value NOT NULL AND NOT gauge",
	  .help = "Time that the counts of an event cover. Divide by it for a rate." },
	{ "perfreel_event_samples", METRIC_COUNTER, "host, cgroup, event, status, scope, origin, estimated",
	  "1",
	  "(SELECT *, CASE WHEN value NOT NULL AND running_ns < enabled_ns THEN 'true' END AS estimated"
	  " FROM " SAMPLES ") WHERE 1",
	  .help = "Samples of an event, by how far they can be trusted." },
	{ 0 },
};
/* clang-format on */

enum {
	START,
	END,
	VALUE
};

/* A family's series, one after another. Rows that end in the same millisecond share a point. */
struct metric_walk {
	struct sql *sql;
	const struct metric_family *family;
	metric_point_fn *fn;
	void *context;
	bool by_row; /* each is a point, whatever its series */
	bool stopped;
	char *labels[METRIC_MAX_LABELS];
	char *text;
	struct metric_point point; /* that is being gathered; without labels before the first */
};

static int first_label(const struct metric_walk *walk)
{
	return VALUE + (walk->family->type == METRIC_HISTOGRAM ? 5 : 1);
}

static bool is_same_series(struct metric_walk *walk, sqlite3_stmt *row)
{
	for (size_t i = 0; i < walk->point.label_count; i++)
		if (strcmp(walk->point.labels[i].value,
			   sql_clean(walk->sql, row, first_label(walk) + (int)i, &walk->text)))
			return false;
	return walk->point.label_count;
}

static void give_point(struct metric_walk *walk)
{
	if (walk->point.label_count && !walk->sql->status && !walk->stopped)
		walk->stopped = !walk->fn(walk->family, &walk->point, walk->context);
}

/* Also zeroes the point. */
static void read_labels(struct metric_walk *walk, sqlite3_stmt *row)
{
	struct metric_point *point = &walk->point;

	point->label_count = (size_t)(sqlite3_column_count(row) - first_label(walk));
	assert(point->label_count <= METRIC_MAX_LABELS);
	for (size_t i = 0; i < point->label_count; i++) {
		int column = first_label(walk) + (int)i;

		point->labels[i].name = sqlite3_column_name(row, column);
		point->labels[i].value =
			walk->by_row ? sql_text(row, column) :
				       sql_clean(walk->sql, row, column, &walk->labels[i]);
		sql_check(walk->sql, point->labels[i].name ? 0 : -ENOMEM);
	}
	point->whole = 0;
	point->real = 0;
	histogram_clear(&point->histogram);
}

/* The zeros come a millisecond in, clear of the last point of an export that ended there. */
static void start_series(struct metric_walk *walk, sqlite3_stmt *row, uint64_t end_ms)
{
	read_labels(walk, row);
	walk->point.time_ms =
		min_u64(sql_amount(walk->sql, row, START) / NS_PER_MS + 1, end_ms - 1);
	if (walk->family->type != METRIC_GAUGE && end_ms)
		give_point(walk);
}

/* A gauge keeps the last value, which is the greatest of its millisecond. */
static void add_value(struct metric_walk *walk, sqlite3_stmt *row)
{
	struct metric_point *point = &walk->point;
	uint64_t whole;

	if (walk->family->type == METRIC_HISTOGRAM) {
		sql_histogram(walk->sql, row, VALUE, &point->histogram);
		return;
	}
	if (walk->family->type == METRIC_GAUGE) {
		point->whole = 0;
		point->real = 0;
	}
	if (sqlite3_column_type(row, VALUE) == SQLITE_FLOAT ||
	    __builtin_add_overflow(point->whole, sql_amount(walk->sql, row, VALUE), &whole))
		point->real += sqlite3_column_double(row, VALUE);
	else
		point->whole = whole;
	if (!isfinite(point->real))
		sql_damaged(walk->sql, row, VALUE);
}

static void add_row(struct metric_walk *walk, sqlite3_stmt *row)
{
	uint64_t end_ms = sql_amount(walk->sql, row, END);
	bool is_new = !is_same_series(walk, row);

	if (is_new || end_ms != walk->point.time_ms)
		give_point(walk);
	if (is_new)
		start_series(walk, row, end_ms);
	walk->point.time_ms = end_ms;
	add_value(walk, row);
}

static void add_gain(struct metric_walk *walk, sqlite3_stmt *row)
{
	read_labels(walk, row);
	walk->point.time_ms = sql_amount(walk->sql, row, END);
	add_value(walk, row);
	give_point(walk);
}

static void walk_done(struct metric_walk *walk)
{
	for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
		free(walk->labels[i]);
	free(walk->text);
	histogram_done(&walk->point.histogram);
}

#define POINTS "SELECT start_ns, (start_ns + coalesce(duration_ns, 0)) / 1000000, %s, %s FROM %s"

void metric_points_each(struct selection *selection, const struct metric_family *family,
			metric_point_fn *fn, void *context)
{
	struct metric_walk walk = { &selection->sql, family, fn, context, .by_row = false };
	char *query = sqlite3_mprintf(POINTS " ORDER BY %s, 2, 3, 1", family->value, family->labels,
				      family->source, family->labels);

	sql_check(walk.sql, query ? 0 : -ENOMEM);
	sql_for_each(row, walk.sql, query, SELECTION_VALUES(selection)) {
		add_row(&walk, row);
		if (walk.stopped)
			break;
	}
	give_point(&walk);
	sqlite3_free(query);
	walk_done(&walk);
}

void metric_gains_each(struct selection *selection, const struct metric_family *family,
		       char **query, metric_point_fn *fn, void *context)
{
	struct metric_walk walk = { &selection->sql, family, fn, context, .by_row = true };

	if (!*query)
		*query = sqlite3_mprintf(POINTS, family->value,
					 family->coarse_labels ?: family->labels,
					 family->coarse_source ?: family->source);
	sql_check(walk.sql, *query ? 0 : -ENOMEM);
	sql_for_each(row, walk.sql, *query, SELECTION_VALUES(selection)) {
		add_gain(&walk, row);
		if (walk.stopped)
			break;
	}
	walk_done(&walk);
}
