// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/lanes.h"

#include <assert.h>

#define SEARCHED_PER_RUN                                                        \
	2000 /* how many earlier runs are looked at, for each that may be shown \
	      */

/* clang-format off */
#define THREAD_NAME "comm || '[' || tid || ']'"
#define STRETCHES(view, length, state, cpu) \
	"SELECT start_ns, " length ", " THREAD_NAME ", " state ", " cpu " FROM " view " " \
	"WHERE host = ?1 AND cgroup = ?2 AND start_ns < ?4 AND start_ns + " length " >= ?3 "
#define LONGEST "ORDER BY 2 DESC, 1, 3 LIMIT 1"

/*
 * The first view has each cgroup's longest, whatever --min-wait was. The second is asked only from
 * ?6 on, which is NULL for all the time.
 */
static const char wait_sql[] =
	STRETCHES("worst_waits", "wait_ns", "'waiting'", "cpu") "UNION ALL "
	STRETCHES("waits", "wait_ns", "'waiting'", "cpu") "AND start_ns >= ?6 " LONGEST;
static const char off_cpu_sql[] =
	STRETCHES("off_cpu", "duration_ns", "state", "NULL") "AND state = ?5 " LONGEST;

/* Runs are in order of their starts, and one may be as long as the recording. */
static const char horizon_sql[] =
	"SELECT start_ns FROM t_turn WHERE start_ns < ?1 ORDER BY start_ns DESC LIMIT 1 OFFSET ?2";
static const char runs_sql[] =
	"SELECT max(start_ns, ?2), min(start_ns + run_ns, ?3) - max(start_ns, ?2) AS length_ns, cpu,"
	" cgroup_id, task_id, " THREAD_NAME " "
	"FROM runs WHERE host = ?1 AND start_ns >= ?5 AND start_ns < ?3 AND start_ns + run_ns > ?2 "
	"ORDER BY length_ns DESC, 1, cpu LIMIT ?4";

static const char min_wait_sql[] =
	"SELECT max(min_wait_ns) FROM sources WHERE host = ?1 AND start_ns < ?3 AND end_ns > ?2";
/* clang-format on */

enum {
	RUN_START,
	RUN_LENGTH,
	RUN_CPU,
	RUN_CGROUP,
	RUN_TASK,
	RUN_NAME
};

static struct time_span read_span(struct sql *sql, sqlite3_stmt *row)
{
	struct time_span span = { .start_ns = sql_time(sql, row, 0) };

	if (__builtin_add_overflow(span.start_ns, sql_amount(sql, row, 1), &span.end_ns))
		sql_damaged(sql, row, 1);
	return span;
}

/* Leaves the index of the row's thread in *@out. @known has them by task, plus one. */
static int find_thread(struct lanes *lanes, struct summary *summary, sqlite3_stmt *row,
		       struct intmap *known, size_t *out)
{
	const struct row_path *path = summary_cgroup(summary, row, RUN_CGROUP);
	struct intmap_entry *entry = intmap_obtain(known, sql_amount(&summary->sql, row, RUN_TASK));
	const struct lane_thread *last;

	if (!entry)
		return -ENOMEM;
	if (summary->sql.status)
		return 0;
	assert(lanes->threads || !entry->value);
	last = entry->value ? &lanes->threads[entry->value - 1] : NULL;
	if (!last || last->path != path || strcmp(last->name, sql_text(row, RUN_NAME))) {
		if (array_reserve(&lanes->threads, &lanes->thread_capacity,
				  lanes->thread_count + 1))
			return -ENOMEM;
		lanes->threads[lanes->thread_count++] =
			(struct lane_thread){ summary_text(summary, row, RUN_NAME), path };
		entry->value = lanes->thread_count;
	}
	*out = (size_t)entry->value - 1;
	return 0;
}

static void load_runs(struct lanes *lanes, struct summary *summary, const struct host *host,
		      size_t limit)
{
	struct sql *sql = &summary->sql;
	struct intmap known = { 0 };
	int64_t horizon_ns = INT64_MIN;

	sql_for_each(row, sql, horizon_sql, SQL_INT(lanes->span.start_ns),
		     SQL_INT(limit * SEARCHED_PER_RUN)) {
		horizon_ns = sql_time(sql, row, 0);
		lanes->horizon_ns = (uint64_t)lanes->span.start_ns - (uint64_t)horizon_ns;
	}
	sql_for_each(row, sql, runs_sql, SQL_TEXT(host->name), SQL_INT(lanes->span.start_ns),
		     SQL_INT(lanes->span.end_ns), SQL_INT(limit + 1), SQL_INT(horizon_ns)) {
		struct lane_run run = { read_span(sql, row), sql_amount(sql, row, RUN_CPU), 0 };

		if (lanes->run_count == limit) {
			lanes->left_out_ns = sql_amount(sql, row, RUN_LENGTH);
			continue;
		}
		sql_check(sql, find_thread(lanes, summary, row, &known, &run.thread));
		sql_check(sql,
			  array_reserve(&lanes->runs, &lanes->run_capacity, lanes->run_count + 1));
		if (!sql->status)
			lanes->runs[lanes->run_count++] = run;
	}
	lanes->min_wait_ns = (uint64_t)sql_integer(sql_run(sql, min_wait_sql, SQL_TEXT(host->name),
							   SQL_INT(lanes->span.start_ns),
							   SQL_INT(lanes->span.end_ns)));
	intmap_done(&known);
}

void lanes_load(struct lanes *lanes, struct summary *summary, const struct row_path *path,
		const char *state, struct time_span within, size_t limit)
{
	struct sql *sql = &summary->sql;
	int64_t from_ns = time_span_widen(within, path->row->max_ns).start_ns;
	uint64_t length_ns = 0;

	sql_for_each(row, sql, strcmp(state, "waiting") ? off_cpu_sql : wait_sql,
		     SQL_TEXT(path->host->name), SQL_TEXT(path->name), SQL_INT(within.start_ns),
		     SQL_INT(within.end_ns), SQL_TEXT(state),
		     SQL_INT_IF(from_ns != INT64_MIN, from_ns)) {
		lanes->focus = read_span(sql, row);
		length_ns = sql_amount(sql, row, 1);
		sql_clean(sql, row, 2, &lanes->thread);
		sql_clean(sql, row, 3, &lanes->state);
		lanes->cpu = sql_is_null(row, 4) ? -1 : (int64_t)sql_amount(sql, row, 4);
		lanes->span = time_span_widen(lanes->focus, length_ns / 2);
	}
	if (length_ns)
		load_runs(lanes, summary, path->host, limit);
}

void lanes_done(struct lanes *lanes)
{
	for (size_t i = 0; i < lanes->thread_count; i++)
		free(lanes->threads[i].name);
	free(lanes->threads);
	free(lanes->runs);
	free(lanes->thread);
	free(lanes->state);
}
