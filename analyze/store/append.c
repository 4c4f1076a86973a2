// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/append.h"

#include <stdlib.h>

struct stored_span {
	uint64_t from_ns;
	uint64_t to_ns;
	int64_t last_window;	/* the one that it ends in, or 0 */
	int64_t last_window_ns; /* the label of that window's start */
	int64_t first_window;	/* likewise for one that began before it */
	int64_t first_window_ns;
};

void append_init(struct append *append, struct sql *sql, const struct input_info *info)
{
	sqlite3_stmt *row = sql_run(
		sql,
		"SELECT h.from_ns, h.to_ns, w.id, w.start_ns, f.id, f.start_ns FROM v_run r"
		" LEFT JOIN t_held h ON h.run_id = r.id LEFT JOIN t_window w ON w.id = h.last_window_id"
		"  AND (w.duration_ns NOT NULL OR NOT w.complete)"
		" LEFT JOIN t_window f ON f.id = CASE WHEN h.from_ns > ?3 THEN (SELECT id FROM t_window"
		"  WHERE run_id = r.id AND kind != 'between' AND key_ns < h.from_ns"
		"  AND key_ns + duration_ns > h.from_ns ORDER BY kind, id DESC) END"
		" WHERE r.host = ?1 AND r.uid = ?2 ORDER BY h.from_ns",
		SQL_NAME(info->host), SQL_TEXT(info->uid),
		SQL_INT_IF(info->has_extent, info->start_ns));
	size_t capacity = 0;

	*append = (struct append){ .sql = sql };
	for (; row; row = sql_next(sql, row)) {
		if (array_reserve(&append->stored, &capacity, append->stored_count + 1)) {
			sql_check(sql, -ENOMEM);
			return;
		}
		append->stored[append->stored_count++] = (struct stored_span){
			.from_ns = (uint64_t)sqlite3_column_int64(row, 0),
			.to_ns = (uint64_t)sqlite3_column_int64(row, 1),
			.last_window = sqlite3_column_int(row, 2) & INT32_MAX,
			.last_window_ns = sqlite3_column_int64(row, 3),
			.first_window = sqlite3_column_int(row, 4) & INT32_MAX,
			.first_window_ns = sqlite3_column_int64(row, 5),
		};
	}
}

void append_done(struct append *append)
{
	free(append->stored);
	free(append->window_ids);
	*append = (struct append){ 0 };
}

int append_find_missing(struct sql *sql, const struct input_info *info, struct time_span **out,
			size_t *out_count)
{
	struct append append;
	uint64_t from_ns = 0;

	append_init(&append, sql, info);
	*out_count = 0;
	*out = append.stored_count ? calloc(append.stored_count + 1, sizeof(**out)) : NULL;
	sql_check(sql, append.stored_count && !*out ? -ENOMEM : 0);
	for (size_t i = 0; *out && i < append.stored_count; i++) {
		if (from_ns < append.stored[i].from_ns)
			(*out)[(*out_count)++] =
				(struct time_span){ from_ns, append.stored[i].from_ns };
		from_ns = max_u64(from_ns, append.stored[i].to_ns);
	}
	if (*out)
		(*out)[(*out_count)++] = (struct time_span){ from_ns, UINT64_MAX };
	append_done(&append);
	return sql->status;
}

static struct value label_of(const struct result *result, uint64_t ns)
{
	return SQL_INT(ns + (uint64_t)result->wall_offset_ns);
}

static void censor_open_waits(struct append *append, struct value window)
{
	sql_run(append->sql,
		"UPDATE t_latency AS l SET censored = l.censored + w.open,"
		" max_censored_ns = max(l.max_censored_ns, w.max_open_ns) FROM t_window_latency w"
		" WHERE w.window_id = ? AND w.open > 0 AND w.path_id = l.path_id"
		" AND w.subtree = l.subtree",
		window);
	sql_run(append->sql,
		"UPDATE t_window_latency SET censored = censored + open,"
		" max_censored_ns = max(max_censored_ns, max_open_ns) WHERE window_id = ? AND open > 0",
		window);
}

/* The waits that were left open will now be counted in full. */
static void resume(struct append *append, const struct result *result)
{
	struct value window = SQL_INT(append->resumed->last_window);

	if (result->counting.waits_were_cut)
		censor_open_waits(append, window);
	sql_run(append->sql,
		"DELETE FROM t_window_latency WHERE window_id = ? AND open > 0"
		" AND waits + unmeasured + censored + run_ns = 0",
		window);
	sql_run(append->sql,
		"UPDATE t_window_latency SET open = 0, max_open_ns = 0 WHERE window_id = ? AND open > 0",
		window);
	sql_run(append->sql,
		"DELETE FROM t_gap WHERE run_id = ? AND reason = 'unfinished' AND start_ns <= ?",
		SQL_INT(append->run_id), SQL_INT(result->label_ns));
}

/* Time that was not covered has no waits, but may have windows, counters, errors and gaps. */
static void clear_span(struct append *append, struct value from, struct value to)
{
#define ENDS_WITHIN "start_ns + duration_ns BETWEEN ?2 + 1 AND ?3"
#define WINDOWS "(SELECT id FROM t_window WHERE run_id = ?1 AND " ENDS_WITHIN ")"
	static const char *const steps[] = {
		"DELETE FROM t_sample WHERE window_id IN " WINDOWS " AND " ENDS_WITHIN,
		"DELETE FROM t_cpu_stat WHERE window_id IN " WINDOWS,
		"DELETE FROM t_window WHERE run_id = ?1 AND start_ns >= ?2 AND " ENDS_WITHIN
		" AND NOT EXISTS (SELECT 1 FROM t_window_latency WHERE window_id = id)"
		" AND NOT EXISTS (SELECT 1 FROM t_sample WHERE window_id = id)",
		"UPDATE t_window SET gap_ns = max(0, min(gap_ns, ?2 - start_ns - traced_ns),"
		" gap_ns - (min(start_ns + duration_ns, ?3) - max(start_ns, ?2)))"
		" WHERE run_id = ?1 AND start_ns < ?3 AND start_ns + duration_ns > ?2",
		"UPDATE t_window SET complete = 0, duration_ns = ?2 - start_ns"
		" WHERE run_id = ?1 AND start_ns <= ?2 AND " ENDS_WITHIN,
		"DELETE FROM t_error WHERE run_id = ?1 AND time_ns BETWEEN ?2 + 1 AND ?3",
		"INSERT INTO t_gap SELECT run_id, ?3, end_ns, cpu, reason, NULL FROM t_gap"
		" WHERE run_id = ?1 AND start_ns < ?3 AND end_ns > ?3",
		"DELETE FROM t_gap WHERE run_id = ?1 AND start_ns BETWEEN ?2 AND ?3 - 1"
		" AND (end_ns > ?2 OR reason = 'damaged')",
		"UPDATE t_gap SET end_ns = ?2 WHERE run_id = ?1 AND start_ns < min(?2, ?3)"
		" AND end_ns > ?2",
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(append->sql, steps[i], SQL_INT(append->run_id), from, to);
}

void append_put_counting(struct append *append, const struct result *result)
{
	const struct result_counting *counting = &result->counting;

	append->resumed = NULL;
	for (size_t i = append->stored_count; counting->warm && i--;)
		if (append->stored[i].to_ns == counting->now_ns)
			append->resumed = &append->stored[i];
	if (append->stored_count && counting->span.to_ns > counting->now_ns)
		clear_span(append, label_of(result, counting->span.from_ns),
			   label_of(result, counting->span.to_ns));
	if (append->resumed && counting->continues)
		resume(append, result);
}

/* If an earlier part of the run is stored, what lies between is a gap. */
void append_put_trace_start(struct append *append, const struct result *result)
{
	const struct stored_span *before = NULL;

	for (size_t i = 0; i < append->stored_count; i++)
		if (append->stored[i].from_ns <= result->span.to_ns)
			before = &append->stored[i];
	if (!before || before->to_ns >= result->span.to_ns)
		return;
	/* What is stored is nothing, or the part of this input before its trace. */
	if (!before->to_ns || before->from_ns >= result->span.from_ns)
		return;
	sql_run(append->sql, "INSERT INTO t_gap VALUES (?, ?, ?, NULL, 'missing', NULL)",
		SQL_INT(append->run_id), label_of(result, before->to_ns),
		SQL_INT(result->label_ns));
}

/* The stored window that holds another part of this one, or 0. */
static int64_t find_window(const struct append *append, const struct result *result)
{
	const struct stored_span *resumed = append->resumed;

	if (!result->closed.has_latency)
		return 0;
	if (resumed && resumed->last_window && resumed->last_window_ns == result->label_ns)
		return resumed->last_window;
	for (size_t i = 0; result->closed.kind != WINDOW_BETWEEN && i < append->stored_count; i++)
		if (append->stored[i].first_window &&
		    append->stored[i].first_window_ns == result->label_ns)
			return append->stored[i].first_window;
	return 0;
}

void append_begin_window(struct append *append, const struct result *result)
{
	if (array_reserve(&append->window_ids, &append->window_capacity, result->window + 1)) {
		sql_check(append->sql, -ENOMEM);
		return;
	}
	append->window_ids[result->window] =
		find_window(append, result) ?: ++append->last_window_id;
}

void append_put_covered(struct append *append, const struct result *result)
{
	/* A span that ends where this one starts grows instead. */
	if (result->span.from_ns < result->span.to_ns)
		sql_run(append->sql,
			"REPLACE INTO t_held VALUES (?1, coalesce((SELECT from_ns FROM t_held"
			" WHERE run_id = ?1 AND to_ns = ?2), ?2), ?3, nullif(?4, 0))",
			SQL_INT(append->run_id), SQL_INT(result->span.from_ns),
			SQL_INT(result->span.to_ns),
			SQL_INT(append_window_id(append, result->window)));
}
