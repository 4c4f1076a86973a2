// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/window_rows.h"

#include <math.h>
#include <stdlib.h>

#include "format/base/limits.h"

/* clang-format off */

/* Follows a table "chosen" of run_id, window_id, path_id, born_ns and a JSON array of lives. */
#define SELECT_ROWS \
	"SELECT r.host, r.uid, p.path, w.kind, w.id, p.id, coalesce(w.start_ns, born_ns) AS at_ns," \
	" w.duration_ns, w.traced_ns, w.gap_ns, w.complete, r.clock = 'epoch', r.has_wakeups," \
	" (w.gap_ns > 0 AND w.traced_ns = 0)" \
	"  OR EXISTS (SELECT 1 FROM v_window_latency WHERE window_id = w.id), lives, w.key_ns," \
	" w.id NOT NULL AND " UNKNOWN_DURATION ", w.merged > 1 " \
	"FROM chosen CROSS JOIN t_path p ON p.id = chosen.path_id" \
	" LEFT JOIN t_window w ON w.id = chosen.window_id" \
	" CROSS JOIN v_run r ON r.id = coalesce(w.run_id, chosen.run_id) " \
	"WHERE w.kind IS NOT 'between' OR NOT ?6 " \
	"ORDER BY r.host, at_ns, r.uid, w.kind, w.duration_ns, p.path, w.id"

static const char every_row_sql[] =
	"WITH chosen AS ("
	" SELECT NULL AS run_id, window_id, path_id, NULL AS born_ns,"
	"  json_group_array(life) AS lives"
	" FROM (SELECT window_id, path_id, life"
	"  FROM (SELECT DISTINCT window_id, cgroup_id AS life FROM t_sample"
	"   WHERE window_id IN" SELECTED_WINDOWS ") CROSS JOIN t_cgroup c ON c.id = life"
	"  UNION ALL SELECT window_id, path_id, NULL FROM v_window_latency"
	"  WHERE subtree = ?6 AND active AND window_id IN" SELECTED_WINDOWS ")"
	" WHERE" SELECTED_PATH("path_id") "GROUP BY window_id, path_id) " SELECT_ROWS;

/*
 * A run is current unless the host has begun another since its end. A cgroup's window is the last
 * complete one in which it was counted throughout, or else the run's last complete one if the
 * cgroup was there for it. Only a recording tells when a cgroup was born.
 */
static const char last_row_sql[] =
	"WITH run AS MATERIALIZED ("
	" SELECT id, kind, stored_from_ns AS start_ns, stored_to_ns AS end_ns, last_window_id,"
	"  max(stored_from_ns) OVER (PARTITION BY host_id, clock) AS newest_ns FROM t_run"
	"), chosen AS ("
	" SELECT c.run_id, c.path_id, c.first_ns AS born_ns, json_array(c.id) AS lives,"
	"  coalesce(c.counted_window_id, CASE WHEN r.kind != 'reel' OR c.first_ns <= closing.start_ns"
	"   THEN closing.id END) AS window_id"
	" FROM run r CROSS JOIN t_cgroup c ON c.run_id = r.id"
	"  LEFT JOIN t_window closing ON closing.id = r.last_window_id"
	" WHERE (r.end_ns <= newest_ns AND r.start_ns < newest_ns) IS NOT 1 AND NOT c.removed"
	"  AND" SELECTED_PATH("c.path_id")
	") " SELECT_ROWS;

static const char samples_sql[] =
	"SELECT event, unit, gauge, status, origin, scope = 'self', s.value, duration_ns, enabled_ns,"
	" running_ns "
	"FROM json_each(?2) life CROSS JOIN counter_samples s "
	"WHERE window_id = ?1 AND cgroup_id = life.value "
	"ORDER BY event, unit, gauge, start_ns, cgroup_id";

/* The members of struct window_latency in their order, and then the histogram. */
static const char latency_sql[] =
	"SELECT waits, total_ns, mean_ns, min_ns, max_ns, p50_ns, p90_ns, p95_ns, p99_ns, p999_ns,"
	" unmeasured, all_censored, longest_censored_ns, run_ns, open, " DB_HISTOGRAM " "
	"FROM v_window_latency WHERE window_id = ?1 AND path_id = ?2 AND subtree = ?3";

static const char cpu_stat_sql[] =
	"SELECT quota_ns, period_ns, periods, throttled_periods, throttled_ns, burst_ns "
	"FROM t_cpu_stat WHERE window_id = ?1 AND path_id = ?2";

static const char blame_sql[] =
	"SELECT cause, p.path, wait_ns, cause = 'throttled' "
	"FROM v_window_blame b LEFT JOIN t_path p ON p.id = b.culprit_id "
	"WHERE window_id = ?1 AND path_id = ?2 ORDER BY 1, 2";

/* clang-format on */

enum {
	R_HOST,
	R_RUN,
	R_PATH,
	R_KIND,
	R_WINDOW,
	R_PATH_ID,
	R_START,
	R_DURATION,
	R_TRACED_NS,
	R_GAP,
	R_COMPLETE,
	R_DATED,
	R_WAKEUPS,
	R_TRACED,
	R_LIVES,
	R_KEY,
	R_UNKNOWN_DURATION,
	R_MERGED
};
enum {
	S_NAME,
	S_UNIT,
	S_GAUGE,
	S_STATUS,
	S_ORIGIN,
	S_SELF,
	S_VALUE,
	S_DURATION,
	S_ENABLED,
	S_RUNNING
};

/* Each list goes from the best to the worst. */
static const char *const statuses[] = { "ok",	   "partial", "not_counted", "not_supported",
					"skipped", "failed",  NULL };
static const char *const origins[] = { "cgroup", "threads", "trace", NULL };

static size_t rank_of(const char *const *words, const char *word)
{
	size_t rank = 0;

	while (words[rank + 1] && strcmp(words[rank], word))
		rank++;
	return rank;
}

/* A number that is stored as a real where it passes 63 bits. Returns whether *@count is exact. */
static bool read_number(struct sql *sql, sqlite3_stmt *stmt, int column, uint64_t *count)
{
	double real;

	if (sqlite3_column_type(stmt, column) != SQLITE_FLOAT) {
		*count = sql_amount(sql, stmt, column);
		return !sql_is_null(stmt, column);
	}
	real = sqlite3_column_double(stmt, column);
	if (!isfinite(real))
		sql_damaged(sql, stmt, column);
	*count = real >= 0x1p64 ? UINT64_MAX : real > 0 ? (uint64_t)round(real) : 0;
	return false;
}

static void read_event(struct sql *sql, sqlite3_stmt *stmt, struct window_event *event)
{
	sql_clean(sql, stmt, S_NAME, &event->name);
	sql_clean(sql, stmt, S_UNIT, &event->unit);
	event->gauge = sql_amount(sql, stmt, S_GAUGE);
}

static void read_counter(struct sql *sql, sqlite3_stmt *stmt, struct window_counter *counter)
{
	size_t status = rank_of(statuses, sql_text(stmt, S_STATUS));

	read_event(sql, stmt, &counter->event);
	counter->status = statuses[status];
	counter->has_value = status <= rank_of(statuses, "partial");
	counter->origin = origins[rank_of(origins, sql_text(stmt, S_ORIGIN))];
	counter->self_only = sql_amount(sql, stmt, S_SELF);
	counter->exact = read_number(sql, stmt, S_VALUE, &counter->count);
	counter->real = sqlite3_column_double(stmt, S_VALUE);
	counter->duration_ns = sql_amount(sql, stmt, S_DURATION);
	counter->enabled_ns = counter->running_ns = 0;
	if (!sql_is_null(stmt, S_ENABLED) && !sql_is_null(stmt, S_RUNNING)) {
		read_number(sql, stmt, S_ENABLED, &counter->enabled_ns);
		read_number(sql, stmt, S_RUNNING, &counter->running_ns);
	}
	if (counter->has_value && sql_is_null(stmt, S_VALUE))
		sql_damaged(sql, stmt, S_VALUE);
}

/* Adds the sample of a path's next life to that of the lives before it. */
static void merge_counter(struct window_counter *into, const struct window_counter *next)
{
	bool whole = !strcmp(into->status, "ok") && !strcmp(next->status, "ok");

	if (!next->has_value) {
		into->status = into->has_value ? "partial" : next->status;
		return;
	}
	if (!into->has_value || into->event.gauge)
		*into = (struct window_counter){
			.event = into->event, .origin = origins[0], .has_value = true, .exact = true
		};
	into->status = whole ? "ok" : "partial";
	if (rank_of(origins, next->origin) > rank_of(origins, into->origin))
		into->origin = next->origin;
	into->self_only |= next->self_only;
	into->exact &=
		!__builtin_add_overflow(into->count, next->count, &into->count) && next->exact;
	into->real += next->real;
	into->duration_ns += next->duration_ns;
	into->enabled_ns += next->enabled_ns;
	into->running_ns += next->running_ns;
}

bool window_event_equals(const struct window_event *a, const struct window_event *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->unit, b->unit) && a->gauge == b->gauge;
}

static void read_counters(struct window_rows *rows)
{
	struct sql *sql = &rows->selection->sql;
	struct window_row *row = &rows->row;

	row->counter_count = 0;
	sql_for_each(stmt, sql, samples_sql, SQL_INT(row->window_id),
		     SQL_TEXT(sql_text(rows->stmt, R_LIVES))) {
		struct window_counter *next;

		sql_check(sql, array_reserve(&row->counters, &rows->counter_capacity,
					     row->counter_count + 1));
		if (sql->status)
			return;
		next = &row->counters[row->counter_count];
		read_counter(sql, stmt, next);
		if (sql->status)
			return;
		if (row->counter_count && window_event_equals(&next[-1].event, &next->event))
			merge_counter(next - 1, next);
		else
			row->counter_count++;
		if (row->counter_count > LIMIT_COUNTER_EVENTS ||
		    !isfinite(row->counters[row->counter_count - 1].real))
			sql_damaged(sql, stmt, S_VALUE);
	}
}

static void read_latency(struct window_rows *rows)
{
	struct sql *sql = &rows->selection->sql;
	struct window_row *row = &rows->row;
	uint64_t figures[sizeof(row->latency) / sizeof(uint64_t)] = { 0 };

	histogram_clear(&row->histogram);
	sql_for_each(stmt, sql, latency_sql, SQL_INT(row->window_id), SQL_INT(row->path_id),
		     SQL_INT(rows->choice != WINDOWS_DIRECT)) {
		for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
			figures[i] = sql_amount(sql, stmt, (int)i);
		if (rows->choice == WINDOWS_DIRECT)
			sql_histogram(sql, stmt, ARRAY_SIZE(figures), &row->histogram);
	}
	memcpy(&row->latency, figures, sizeof(figures));
}

static void read_cpu_stat(struct sql *sql, struct window_row *row)
{
	row->has_cpu_stat = false;
	sql_for_each(stmt, sql, cpu_stat_sql, SQL_INT(row->window_id), SQL_INT(row->path_id)) {
		row->has_cpu_stat = true;
		row->cpu_stat = (struct window_cpu_stat){
			sql_amount(sql, stmt, 0), sql_amount(sql, stmt, 1),
			sql_amount(sql, stmt, 2), sql_amount(sql, stmt, 3),
			sql_amount(sql, stmt, 4), sql_amount(sql, stmt, 5),
		};
	}
}

static void read_blame(struct window_rows *rows)
{
	struct sql *sql = &rows->selection->sql;
	struct window_row *row = &rows->row;

	row->blame_count = 0;
	sql_for_each(stmt, sql, blame_sql, SQL_INT(row->window_id), SQL_INT(row->path_id)) {
		struct window_blame *blame;

		sql_check(sql,
			  array_reserve(&row->blame, &rows->blame_capacity, row->blame_count + 1));
		if (sql->status)
			return;
		blame = &row->blame[row->blame_count++];
		sql_clean(sql, stmt, 0, &blame->cause);
		sql_clean(sql, stmt, 1, &blame->culprit);
		blame->wait_ns = sql_amount(sql, stmt, 2);
		blame->estimated = sql_amount(sql, stmt, 3);
	}
}

static void read_window(struct sql *sql, sqlite3_stmt *stmt, struct window_row *row)
{
	sql_clean(sql, stmt, R_HOST, &row->host);
	sql_clean(sql, stmt, R_RUN, &row->run);
	sql_clean(sql, stmt, R_PATH, &row->cgroup);
	sql_clean(sql, stmt, R_KIND, &row->kind);
	row->window_id = sqlite3_column_int64(stmt, R_WINDOW);
	row->path_id = sqlite3_column_int64(stmt, R_PATH_ID);
	row->has_key = !sql_is_null(stmt, R_KEY);
	row->key_ns = sql_amount(sql, stmt, R_KEY);
	row->start_ns = sql_amount(sql, stmt, R_START);
	row->duration_ns = sql_amount(sql, stmt, R_DURATION);
	row->traced_ns = sql_amount(sql, stmt, R_TRACED_NS);
	row->gap_ns = sql_amount(sql, stmt, R_GAP);
	row->complete = sql_amount(sql, stmt, R_COMPLETE);
	row->unknown_duration = sql_amount(sql, stmt, R_UNKNOWN_DURATION);
	row->merged = sql_amount(sql, stmt, R_MERGED);
	row->dated = sql_amount(sql, stmt, R_DATED);
	row->has_wakeups = sql_amount(sql, stmt, R_WAKEUPS);
	row->traced = sql_amount(sql, stmt, R_TRACED);
}

const struct window_row *window_rows_next(struct window_rows *rows)
{
	struct sql *sql = &rows->selection->sql;

	if (rows->stmt)
		rows->stmt = sql_next(sql, rows->stmt);
	else
		rows->stmt = sql_run(
			sql, rows->choice == WINDOWS_LAST ? last_row_sql : every_row_sql,
			SELECTION_VALUES(rows->selection), SQL_INT(rows->choice != WINDOWS_DIRECT));
	if (!rows->stmt)
		return NULL;
	read_window(sql, rows->stmt, &rows->row);
	read_counters(rows);
	read_latency(rows);
	if (rows->choice == WINDOWS_DIRECT)
		read_blame(rows);
	else
		read_cpu_stat(sql, &rows->row);
	return sql->status ? NULL : &rows->row;
}

void window_rows_done(struct window_rows *rows)
{
	struct window_row *row = &rows->row;

	for (size_t i = 0; i < rows->counter_capacity; i++) {
		free(row->counters[i].event.name);
		free(row->counters[i].event.unit);
	}
	for (size_t i = 0; i < rows->blame_capacity; i++) {
		free(row->blame[i].cause);
		free(row->blame[i].culprit);
	}
	free(row->counters);
	free(row->blame);
	free(row->host);
	free(row->run);
	free(row->cgroup);
	free(row->kind);
	histogram_done(&row->histogram);
}

void window_events_each(struct selection *selection,
			void (*fn)(const struct window_event *event, void *context), void *context)
{
	struct window_event event = { 0 };

	sql_for_each(stmt, &selection->sql,
		     "SELECT name, unit, gauge FROM t_event ORDER BY 1, 2, 3", SQL_NULL) {
		read_event(&selection->sql, stmt, &event);
		if (!selection->sql.status)
			fn(&event, context);
	}
	free(event.name);
	free(event.unit);
}
