// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/append.h"

#include <assert.h>
#include <stdlib.h>

#include "analyze/store/quota_rows.h"

#define MAX_ORIGIN_S ((1 << 27) - 1)

static const char *const kinds[] = {
	[WINDOW_RECORDED] = "recorded", [WINDOW_BETWEEN] = "between", [WINDOW_INTERVAL] = "interval"
};

static void add_span(struct sql *sql, struct time_span **spans, size_t *count, size_t *capacity,
		     struct time_span span)
{
	if (array_reserve(spans, capacity, *count + 1))
		sql_check(sql, -ENOMEM);
	else
		(*spans)[(*count)++] = span;
}

void append_find_missing(struct sql *sql, int64_t run_id, struct time_span **out, size_t *out_count)
{
	uint64_t from_ns = 0;
	size_t capacity = 0;

	*out = NULL;
	*out_count = 0;
	sql_for_each(row, sql,
		     "SELECT from_ns, to_ns FROM t_span WHERE run_id = ? ORDER BY from_ns",
		     SQL_INT(run_id)) {
		if (from_ns < sql_amount(sql, row, 0))
			add_span(sql, out, out_count, &capacity,
				 (struct time_span){ from_ns, sql_amount(sql, row, 0) });
		from_ns = max_u64(from_ns, sql_amount(sql, row, 1));
	}
	add_span(sql, out, out_count, &capacity, (struct time_span){ from_ns, UINT64_MAX });
}

void append_init(struct append *append, struct sql *sql, int64_t run_id, bool has_earlier)
{
	*append = (struct append){ .sql = sql,
				   .run_id = run_id,
				   .has_earlier = has_earlier,
				   .has_stored = has_earlier,
				   .last_window_id =
					   sql_last_id(sql, "SELECT max(id) FROM t_window") };
}

void append_done(struct append *append)
{
	free(append->numbers);
	*append = (struct append){ 0 };
}

static struct value label_of(const struct result *result, uint64_t ns)
{
	return SQL_INT(ns + (uint64_t)result->wall_offset_ns);
}

static void censor_open_waits(struct append *append, struct value window)
{
	sql_run(append->sql,
		"UPDATE t_latency AS l SET censored = l.censored + w.open,"
		" max_censored_ns = max(l.max_censored_ns, w.max_open_ns) FROM v_row w"
		" WHERE w.window_id = ? AND w.open > 0 AND w.path_id = l.path_id"
		" AND (w.subtree = l.subtree OR w.leaf)",
		window);
	sql_run(append->sql,
		"UPDATE t_window_latency SET censored = censored + open,"
		" max_censored_ns = max(max_censored_ns, max_open_ns)"
		" WHERE open AND " ROWS_OF("?1"),
		window);
}

/* If a span ends here, the waits that it left open will now be counted in full. */
static void resume(struct append *append, const struct result *result)
{
	sqlite3_stmt *row = sql_run(
		append->sql, "SELECT last_window_id FROM t_span WHERE run_id = ? AND to_ns = ?",
		SQL_INT(append->run_id), SQL_INT(result->counting.now_ns));
	struct value window = SQL_INT(sql_integer(row));

	if (!row)
		return;
	if (result->counting.waits_were_cut)
		censor_open_waits(append, window);
	sql_run(append->sql,
		"UPDATE t_window_latency SET open = 0, max_open_ns = 0 WHERE open AND " ROWS_OF(
			"?1"),
		window);
	sql_run(append->sql,
		"DELETE FROM t_gap WHERE run_id = ?1 AND reason = 'unfinished' AND start_ns <= ?2",
		SQL_INT(append->run_id), SQL_INT(result->label_ns));
}

/* Only the last window before a span, of the input's or of replay's, can reach into it. */
static struct value find_near(struct append *append, uint64_t from_ns, struct value from)
{
	return SQL_INT(sql_integer(
		sql_run(append->sql,
			"SELECT min(?3, coalesce((SELECT start_ns FROM t_window WHERE run_id = ?1"
			"  AND key_ns < ?2 AND kind != 'interval' ORDER BY key_ns DESC), ?3),"
			" coalesce((SELECT start_ns FROM t_window WHERE run_id = ?1 AND key_ns < ?2"
			"  AND (kind = 'interval' OR NOT interval_ns) ORDER BY key_ns DESC), ?3))"
			" FROM t_run WHERE id = ?1",
			SQL_INT(append->run_id), SQL_INT(from_ns), from)));
}

/* Time that was not covered has no waits, but may have windows, counters, errors and gaps. */
static void clear_span(struct append *append, const struct result *result)
{
#define ENDS_WITHIN "start_ns + duration_ns BETWEEN ?2 + 1 AND ?3"
#define NEAR "+run_id = ?1 AND start_ns BETWEEN ?4 AND ?3"
#define WINDOWS "(SELECT id FROM t_window WHERE " NEAR " AND " ENDS_WITHIN ")"
	static const char *const steps[] = {
		"DELETE FROM t_reading WHERE window_id IN " WINDOWS " AND +" ENDS_WITHIN,
		"DELETE FROM t_sample AS s WHERE window_id IN " WINDOWS
		" AND NOT EXISTS (SELECT 1 FROM t_reading WHERE window_id = s.window_id AND nth = s.nth)",
		"DELETE FROM t_pressure WHERE window_id IN " WINDOWS,
		"DELETE FROM t_window_latency WHERE row_id IN (SELECT row_id FROM " WINDOWS " w"
		" CROSS JOIN t_window_latency ON " ROWS_OF(
			"w.id") " WHERE NOT EXISTS (SELECT 1 FROM t_sample WHERE window_id = w.id)"
				" AND NOT EXISTS (SELECT 1 FROM v_own WHERE window_id = w.id))",
		"DELETE FROM t_window WHERE " NEAR " AND start_ns >= ?2 AND " ENDS_WITHIN
		" AND NOT EXISTS (SELECT 1 FROM t_window_latency WHERE " ROWS_OF(
			"id") ")"
			      " AND NOT EXISTS (SELECT 1 FROM t_sample WHERE window_id = id)",
		"UPDATE t_window SET gap_ns = max(0, min(gap_ns, ?2 - start_ns - traced_ns),"
		" gap_ns - (min(start_ns + duration_ns, ?3) - max(start_ns, ?2)))"
		" WHERE " NEAR " AND start_ns < ?3 AND start_ns + duration_ns > ?2",
		"UPDATE t_window SET complete = 0, duration_ns = ?2 - start_ns"
		" WHERE " NEAR " AND start_ns <= ?2 AND " ENDS_WITHIN,
		"DELETE FROM t_error WHERE run_id = ?1 AND time_ns BETWEEN ?2 + 1 AND ?3",
		"INSERT INTO t_gap SELECT run_id, ?3, end_ns, cpu, reason, NULL FROM t_gap"
		" WHERE run_id = ?1 AND start_ns < ?3 AND end_ns > ?3",
		"DELETE FROM t_gap WHERE run_id = ?1 AND end_ns >= ?2 AND start_ns BETWEEN ?2 AND ?3 - 1"
		" AND (end_ns > ?2 OR reason IN ('damaged', 'unfinished'))",
		"UPDATE t_gap SET end_ns = ?2 WHERE run_id = ?1 AND start_ns < min(?2, ?3)"
		" AND end_ns > ?2",
	};
	struct value from = label_of(result, result->counting.span.from_ns);
	struct value to = label_of(result, result->counting.span.to_ns);
	struct value near = find_near(append, result->counting.span.from_ns, from);

	sql_for_each(row, append->sql, "SELECT * FROM " WINDOWS, SQL_INT(append->run_id), from, to,
		     near)
		quota_rows_forget_window(append->sql, sqlite3_column_int64(row, 0));
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(append->sql, steps[i], SQL_INT(append->run_id), from, to, near);
}

void append_put_counting(struct append *append, const struct result *result)
{
	const struct result_counting *counting = &result->counting;

	if (append->has_earlier && counting->span.to_ns > counting->now_ns)
		clear_span(append, result);
	if (counting->warm && counting->continues)
		resume(append, result);
}

/* If an earlier part of the run is stored, what lies between is a gap. */
void append_put_trace_start(struct append *append, const struct result *result)
{
	sqlite3_stmt *row =
		sql_run(append->sql,
			"SELECT from_ns, to_ns FROM t_span WHERE run_id = ? AND from_ns <= ?"
			" ORDER BY from_ns DESC",
			SQL_INT(append->run_id), SQL_INT(result->span.to_ns));
	struct time_span before = { row ? sql_amount(append->sql, row, 0) : 0,
				    row ? sql_amount(append->sql, row, 1) : 0 };

	/* What is stored may be the part of this input before its trace. */
	if (sql_exists(row) && before.to_ns < result->span.to_ns &&
	    before.from_ns < result->span.from_ns)
		sql_run(append->sql, "INSERT INTO t_gap VALUES (?, ?, ?, NULL, 'missing', NULL)",
			SQL_INT(append->run_id), label_of(result, before.to_ns),
			SQL_INT(result->label_ns));
}

void append_put_covered(struct append *append, const struct result *result)
{
	const struct time_span *span = &result->span;

	append->has_stored = true;
	/* A span that ends where this one starts grows instead. */
	if (span->from_ns < span->to_ns)
		sql_run(append->sql,
			"REPLACE INTO t_span VALUES (?1, coalesce((SELECT from_ns FROM t_span"
			" WHERE run_id = ?1 AND to_ns = ?2), ?2), ?3, nullif(?4, 0))",
			SQL_INT(append->run_id), SQL_INT(span->from_ns), SQL_INT(span->to_ns),
			SQL_INT(append_window_id(append, result->window)));
	sql_run(append->sql,
		"UPDATE t_run SET stored_from_ns = min(coalesce(stored_from_ns, ?2), ?2),"
		" stored_to_ns = max(coalesce(stored_to_ns, ?3), ?3) WHERE id = ?1",
		SQL_INT(append->run_id), label_of(result, min_u64(span->from_ns, span->to_ns)),
		label_of(result, span->to_ns));
}

int64_t append_window_id(const struct append *append, uint32_t number)
{
	size_t count = append->count;

	while (count && append->numbers[count - 1].number > number)
		count--;
	return count ? append->numbers[count - 1].id + number - append->numbers[count - 1].number :
		       0;
}

/* Puts the origin so far back that the run's first window has as many seconds as its id. */
static void find_origin(struct append *append, const struct result *result, int64_t id)
{
	sqlite3_stmt *row;

	if (!append->has_earlier)
		sql_run(append->sql, "UPDATE t_run SET origin_ns = ? WHERE id = ?",
			SQL_INT(result->label_ns - (id & MAX_ORIGIN_S) * (int64_t)NS_PER_S),
			SQL_INT(append->run_id));
	row = sql_run(append->sql,
		      "SELECT origin_ns FROM t_run WHERE id = ? AND origin_ns NOT NULL",
		      SQL_INT(append->run_id));
	append->origin_ns = row ? sqlite3_column_int64(row, 0) : 0;
	append->has_origin = sql_exists(row);
}

int64_t append_window_offset(const struct append *append, uint32_t number, int64_t end_ns)
{
	int64_t since_ns = (int64_t)((uint64_t)end_ns - (uint64_t)append->origin_ns);

	return append_window_id(append, number) - append->has_origin * since_ns / (int64_t)NS_PER_S;
}

void append_begin_window(struct append *append, const struct result *result)
{
	int64_t id = 0;

	/* A complete window with no length is a whole run of perf stat, and has no other part. */
	if (append->has_stored)
		id = sql_integer(
			sql_run(append->sql,
				"SELECT id FROM t_window WHERE start_ns = ? AND +run_id = ?"
				" AND kind = ? AND (duration_ns NOT NULL OR NOT complete)",
				SQL_INT(result->label_ns), SQL_INT(append->run_id),
				SQL_TEXT(kinds[result->closed.kind])));
	if (!id)
		id = ++append->last_window_id;
	assert(result->window);
	if (!append->count)
		find_origin(append, result, id);
	if (id == append_window_id(append, result->window))
		return;
	if (array_reserve(&append->numbers, &append->capacity, append->count + 1))
		return sql_check(append->sql, -ENOMEM);
	append->numbers[append->count++] = (struct window_numbers){ result->window, id };
}

/* The window that has taken the place of one that compact has merged, or 0. */
static int64_t find_merged(struct append *append, const struct result *result)
{
	return sql_integer(sql_run(append->sql,
				   "SELECT id FROM t_window WHERE run_id = ?1 AND key_ns <= ?2"
				   " AND kind = ?3 ORDER BY key_ns DESC",
				   SQL_INT(append->run_id), SQL_INT(result->closed.key_ns),
				   SQL_TEXT(kinds[result->closed.kind])));
}

/* Only the windows that hold the latency count the traced time, or it would count twice. */
static void write_window(struct append *append, const struct result *result,
			 struct window_target target)
{
	const struct result_window *window = &result->closed;
	uint64_t skipped_ns = target.stored ? 0 : window->skipped_ns;
	uint64_t duration_ns = window->duration_ns - skipped_ns;
	struct value kind = SQL_TEXT(kinds[window->kind]);
	struct value key = SQL_INT_IF(window->key_ns != NOT_SEEN, window->key_ns);
	bool counts = window->has_latency;

	sql_run(append->sql,
		"INSERT INTO t_window VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, 0, NULL, 0)"
		" ON CONFLICT (id) DO UPDATE SET duration_ns = max(coalesce(duration_ns, 0), ?5),"
		" complete = max(complete, ?6), traced_ns = traced_ns + ?7, gap_ns = gap_ns + ?8,"
		" events = events + ?10, switches = switches + ?11",
		SQL_INT(target.id), SQL_INT(append->run_id), kind,
		SQL_INT((uint64_t)result->label_ns + skipped_ns),
		SQL_INT_IF(duration_ns, duration_ns), SQL_INT(window->complete),
		SQL_INT(counts * window->traced_ns), SQL_INT(counts * window->gap_ns), key,
		SQL_INT(counts * window->events), SQL_INT(counts * window->switches));
	if (window->complete && window->kind != WINDOW_BETWEEN)
		sql_run(append->sql,
			"UPDATE t_run SET last_window_id = ?2 WHERE id = ?1 AND NOT EXISTS (SELECT 1"
			" FROM t_window WHERE id = last_window_id AND complete"
			"  AND (kind = 'recorded', key_ns) > (?3 = 'recorded', ?4))",
			SQL_INT(append->run_id), SQL_INT(target.id), kind, key);
}

struct window_target append_close_window(struct append *append, const struct result *result)
{
	struct window_target target = { .id = append_window_id(append, result->window) };

	target.stored = sql_exists(
		sql_run(append->sql, "SELECT 1 FROM t_window WHERE id = ?", SQL_INT(target.id)));
	if (!result->closed.amends)
		write_window(append, result, target);
	else if (!target.stored)
		target =
			(struct window_target){ .id = find_merged(append, result), .stored = true };
	target.totals = target.id;
	return target;
}
