// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/spans.h"

/* clang-format off */
static const char host_sql[] =
	"SELECT host, max(min_wait_ns), min(has_wakeups OR kind = 'perf stat') "
	"FROM v_run WHERE host_id = ?1";

#define SPANS_OF(view, length, kind, columns) \
	"UNION ALL SELECT t.host_rank, t.thread, start_ns, " length ", " kind ", t.host_id, t.place," \
	" t.stint_id, NULL, " columns " " \
	"FROM " view " v CROSS JOIN thread t USING (task_id, cgroup_id, comm) " \
	"WHERE" RANGE_MEETS("start_ns", "start_ns + " length)

/*
 * Each host's gaps, as thread 0, and then its threads' spans. The many spans are sorted by numbers
 * that stand for the names. The fifth column is an enum span_kind.
 */
static const char spans_sql[] =
	"WITH host AS MATERIALIZED (SELECT id, row_number() OVER (ORDER BY name) AS rank FROM t_host), "
	"thread AS MATERIALIZED ("
	" SELECT s.task_id, s.cgroup_id, s.comm, min(s.id) AS stint_id, p.host_id, h.rank AS host_rank,"
	"  dense_rank() OVER (ORDER BY p.path) AS place,"
	"  dense_rank() OVER (ORDER BY p.path, s.tid, r.uid, s.task_id, s.comm) AS thread"
	" FROM t_stint s JOIN t_cgroup c ON c.id = s.cgroup_id JOIN t_path p ON p.id = c.path_id"
	"  JOIN t_run r ON r.id = c.run_id JOIN host h ON h.id = p.host_id"
	" WHERE" SELECTED_PATH("p.id") "GROUP BY s.task_id, s.cgroup_id, s.comm) "
	"SELECT h.rank, 0, g.start_ns, g.end_ns - g.start_ns, 0, h.id, 0, 0, g.lost_events, g.cpu,"
	" g.reason, NULL, NULL, NULL, NULL "
	"FROM t_gap g CROSS JOIN t_run r ON r.id = g.run_id CROSS JOIN host h ON h.id = r.host_id "
	"WHERE" RANGE_MEETS("g.start_ns", "g.end_ns")
	SPANS_OF("waits", "wait_ns", "1", "cpu, kind, waker_tid, waker_cgroup, NULL, NULL")
	SPANS_OF("runs", "run_ns", "2", "cpu, NULL, NULL, NULL, NULL, NULL")
	SPANS_OF("off_cpu", "duration_ns", "3", "NULL, state, waker_tid, waker_cgroup, function, io")
	"ORDER BY 1, 2, 3, 4, 5, 9, 10, 11, 12";

static const char stint_sql[] =
	"SELECT c.cgroup, s.comm || ' ' || s.tid "
	"FROM t_stint s JOIN cgroups c ON c.cgroup_id = s.cgroup_id WHERE s.id = ?1";
/* clang-format on */

enum {
	S_THREAD = 1,
	S_START,
	S_LENGTH,
	S_KIND,
	S_HOST,
	S_CGROUP,
	S_STINT,
	S_LOST,
	S_CPU,
	S_REASON,
	S_WAKER,
	S_WAKER_CGROUP,
	S_FUNCTION,
	S_IO
};

static void read_host(struct spans *spans)
{
	struct sql *sql = &spans->selection->sql;
	struct thread_span *span = &spans->span;

	sql_for_each(row, sql, host_sql, SQL_INT(spans->host)) {
		sql_clean(sql, row, 0, &span->host);
		span->min_wait_ns = sql_amount(sql, row, 1);
		span->has_wakeups = sql_amount(sql, row, 2);
	}
}

/* Gives whether the column differs from *@last, which it then replaces. */
static bool changes(sqlite3_stmt *row, int column, int64_t *last)
{
	int64_t before = *last;

	*last = sqlite3_column_int64(row, column);
	return *last != before;
}

static void read_owner(struct spans *spans, bool is_first)
{
	struct sql *sql = &spans->selection->sql;
	struct thread_span *span = &spans->span;

	span->new_host = changes(spans->stmt, S_HOST, &spans->host) || is_first;
	span->new_cgroup = changes(spans->stmt, S_CGROUP, &spans->cgroup) || span->new_host;
	span->new_thread = changes(spans->stmt, S_THREAD, &spans->thread) || span->new_host;
	if (span->new_host)
		read_host(spans);
	if (!span->new_thread || !spans->thread)
		return;
	sql_for_each(row, sql, stint_sql, SQL_INT(sqlite3_column_int64(spans->stmt, S_STINT))) {
		sql_clean(sql, row, 0, &span->cgroup);
		sql_clean(sql, row, 1, &span->thread);
	}
	if (!span->cgroup || !span->thread)
		sql_damaged(sql, spans->stmt, S_STINT);
}

static int64_t amount_or_none(struct spans *spans, int column)
{
	return sql_is_null(spans->stmt, column) ?
		       -1 :
		       (int64_t)sql_amount(&spans->selection->sql, spans->stmt, column);
}

static void read_span(struct spans *spans)
{
	struct sql *sql = &spans->selection->sql;
	struct thread_span *span = &spans->span;

	span->kind = (enum span_kind)sqlite3_column_int(spans->stmt, S_KIND);
	span->start_ns = sql_amount(sql, spans->stmt, S_START);
	span->length_ns = sql_amount(sql, spans->stmt, S_LENGTH);
	if (span->start_ns + span->length_ns > INT64_MAX)
		sql_damaged(sql, spans->stmt, S_LENGTH);
	sql_clean(sql, spans->stmt, S_REASON, &span->reason);
	span->cpu = amount_or_none(spans, S_CPU);
	span->lost_events = amount_or_none(spans, S_LOST);
	span->waker_tid = amount_or_none(spans, S_WAKER);
	span->io = amount_or_none(spans, S_IO);
	sql_clean(sql, spans->stmt, S_WAKER_CGROUP, &span->waker_cgroup);
	sql_clean(sql, spans->stmt, S_FUNCTION, &span->function);
}

const struct thread_span *spans_next(struct spans *spans)
{
	struct sql *sql = &spans->selection->sql;
	bool is_first = !spans->stmt;

	spans->stmt = is_first ? sql_run(sql, spans_sql, SELECTION_VALUES(spans->selection)) :
				 sql_next(sql, spans->stmt);
	if (!spans->stmt)
		return NULL;
	read_owner(spans, is_first);
	read_span(spans);
	return sql->status ? NULL : &spans->span;
}

void spans_done(struct spans *spans)
{
	free(spans->span.host);
	free(spans->span.cgroup);
	free(spans->span.thread);
	free(spans->span.reason);
	free(spans->span.waker_cgroup);
	free(spans->span.function);
}

bool spans_exist(struct selection *selection)
{
	return sql_exists(sql_run(
		&selection->sql,
		"SELECT 1 FROM waits UNION ALL SELECT 1 FROM runs UNION ALL SELECT 1 FROM off_cpu",
		SQL_NULL));
}
