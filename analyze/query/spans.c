// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/spans.h"

/* clang-format off */
static const char host_sql[] =
	"SELECT host, max(min_wait_ns), min(has_wakeups OR kind = 'perf stat') "
	"FROM v_run WHERE host_id = ?1";

/*
 * Each host's gaps, which have no stint, and then its threads' spans. The many spans are sorted
 * by numbers that stand for the names.
 */
static const char spans_sql[] =
	"WITH stint AS MATERIALIZED ("
	" SELECT s.id, p.host_id, dense_rank() OVER (ORDER BY p.path) AS place,"
	"  dense_rank() OVER (ORDER BY p.path, s.tid, r.uid, s.task_id, s.comm) AS thread"
	" FROM t_stint s JOIN t_cgroup c ON c.id = s.cgroup_id JOIN t_path p ON p.id = c.path_id"
	"  JOIN t_run r ON r.id = c.run_id"
	" WHERE cgroup_match(?1, p.path)"
	"), host AS MATERIALIZED (SELECT id, row_number() OVER (ORDER BY name) AS rank FROM t_host) "
	"SELECT h.rank, s.thread, w.start_ns, w.wait_ns, w.run_ns, w.place & 32767, NULL, h.id,"
	" s.place, s.id "
	"FROM t_wait w CROSS JOIN stint s ON s.id = w.stint_id CROSS JOIN host h ON h.id = s.host_id "
	"UNION ALL "
	"SELECT h.rank, 0, g.start_ns, g.end_ns - g.start_ns, g.lost_events, g.cpu, g.reason, h.id, 0, 0 "
	"FROM t_gap g CROSS JOIN t_run r ON r.id = g.run_id CROSS JOIN host h ON h.id = r.host_id "
	"ORDER BY 1, 2, 3, 4, 5, 6, 7";

static const char stint_sql[] =
	"SELECT c.cgroup, s.comm || ' ' || s.tid "
	"FROM t_stint s JOIN cgroups c ON c.cgroup_id = s.cgroup_id WHERE s.id = ?1";
/* clang-format on */

enum {
	S_THREAD = 1,
	S_START,
	S_WAIT,
	S_RUN,
	S_PLACE,
	S_REASON,
	S_HOST,
	S_CGROUP,
	S_STINT
};
enum {
	S_GAP_LENGTH = S_WAIT,
	S_GAP_LOST = S_RUN,
	S_GAP_CPU = S_PLACE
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

static void set_span(struct spans *spans, enum span_kind kind, int length_column)
{
	struct thread_span *span = &spans->span;

	span->kind = kind;
	span->length_ns = sql_amount(&spans->selection->sql, spans->stmt, length_column);
	if (span->start_ns + span->length_ns > INT64_MAX)
		sql_damaged(&spans->selection->sql, spans->stmt, length_column);
}

static void read_span(struct spans *spans)
{
	static const char *const kinds[] = { "wakeup", "new", "preempt", "preempt" };
	struct sql *sql = &spans->selection->sql;
	struct thread_span *span = &spans->span;
	uint64_t place = sql_amount(sql, spans->stmt, S_PLACE);

	span->start_ns = sql_amount(sql, spans->stmt, S_START);
	if (!spans->thread) {
		span->reason = sql_clean(sql, spans->stmt, S_REASON, &spans->text);
		span->cpu = amount_or_none(spans, S_GAP_CPU);
		span->lost_events = amount_or_none(spans, S_GAP_LOST);
		set_span(spans, SPAN_GAP, S_GAP_LENGTH);
		return;
	}
	span->reason = kinds[place % 4];
	span->cpu = (int64_t)(place / 4);
	span->lost_events = -1;
	if (sql_is_null(spans->stmt, S_WAIT))
		set_span(spans, SPAN_RUN, S_RUN);
	else
		set_span(spans, SPAN_WAIT, S_WAIT);
}

const struct thread_span *spans_next(struct spans *spans)
{
	struct sql *sql = &spans->selection->sql;
	struct thread_span *span = &spans->span;
	bool is_first = !spans->stmt;

	if (!is_first && span->kind == SPAN_WAIT && !sql_is_null(spans->stmt, S_RUN)) {
		span->new_host = span->new_cgroup = span->new_thread = false;
		span->start_ns += span->length_ns;
		set_span(spans, SPAN_RUN, S_RUN);
		return sql->status ? NULL : span;
	}
	spans->stmt = is_first ? sql_run(sql, spans_sql, SELECTION_VALUES(spans->selection)) :
				 sql_next(sql, spans->stmt);
	if (!spans->stmt)
		return NULL;
	read_owner(spans, is_first);
	read_span(spans);
	return sql->status ? NULL : span;
}

void spans_done(struct spans *spans)
{
	free(spans->span.host);
	free(spans->span.cgroup);
	free(spans->span.thread);
	free(spans->text);
}

bool spans_exist(struct selection *selection)
{
	return sql_exists(sql_run(&selection->sql, "SELECT 1 FROM t_wait", SQL_NULL));
}
