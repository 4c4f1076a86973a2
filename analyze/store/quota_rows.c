// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/quota_rows.h"

#include <stdlib.h>

#include "format/base/hash.h"

#define KEY_VALUES(key) SQL_INT((key).path_id), SQL_INT((key).quota_ns), SQL_INT((key).period_ns)

/* A struct demand, with each histogram as a count by bucket. */
struct demand_lists {
	struct pairs used;
	struct pairs excess;
	uint64_t suppressed;
};

struct stored_quota {
	UT_hash_handle hh;
	struct quota_key key;
	struct demand_lists window;
	struct demand_lists total;
};

static void lists_done(struct demand_lists *lists)
{
	pairs_done(&lists->used);
	pairs_done(&lists->excess);
	lists->suppressed = 0;
}

/* Adds the columns suppressed, used and excess. Accepts a @row of NULL. */
static void lists_read(struct sql *sql, struct demand_lists *lists, sqlite3_stmt *row)
{
	lists->suppressed += row ? sql_amount(sql, row, 0) : 0;
	list_read(sql, &lists->used, row, 1, LIST_ADD);
	list_read(sql, &lists->excess, row, 2, LIST_ADD);
}

static bool lists_are_empty(const struct demand_lists *lists)
{
	return !lists->used.count && !lists->excess.count && !lists->suppressed;
}

static void forget_all(struct quota_rows *quotas)
{
	struct stored_quota *quota = quotas->table, *next;

	HASH_CLEAR(hh, quotas->table);
	for (; quota; quota = next) {
		next = quota->hh.next;
		lists_done(&quota->window);
		lists_done(&quota->total);
		free(quota);
	}
}

void quota_rows_done(struct quota_rows *quotas)
{
	forget_all(quotas);
	buf_done(&quotas->used);
	buf_done(&quotas->excess);
}

static struct stored_quota *obtain(struct quota_rows *quotas, struct quota_key key)
{
	struct stored_quota *quota;

	HASH_FIND(hh, quotas->table, &key, sizeof(key), quota);
	if (quota)
		return quota;
	quota = calloc(1, sizeof(*quota));
	if (quota) {
		quota->key = key;
		HASH_ADD(hh, quotas->table, key, sizeof(key), quota);
	}
	if (quota && quota->hh.tbl)
		return quota;
	free(quota);
	sql_check(quotas->sql, -ENOMEM);
	return NULL;
}

void quota_rows_put_stat(struct quota_rows *quotas, int64_t window_id, int64_t path_id,
			 const struct result *result)
{
	const struct record_cpu_stat *stat = &result->cpu_stat;
	const struct value values[] = {
		SQL_INT(path_id),
		SQL_INT_IF(stat->quota_ns, stat->quota_ns),
		SQL_INT(stat->period_ns),
		sql_count(stat->periods),
		sql_count(stat->throttled_periods),
		SQL_INT_IF(stat->burst_ns, stat->burst_ns),
		SQL_INT(result->label_ns),
		sql_count(stat->throttled_ns),
		SQL_INT(window_id),
	};

	sql_step(quotas->sql,
		 "INSERT INTO t_cpu_stat VALUES (?9, ?1, ?2, ?3, ?4, ?5, ?8, ?6)"
		 " ON CONFLICT (window_id, path_id) DO UPDATE SET quota_ns = ?2, period_ns = ?3,"
		 " periods = periods + ?4, throttled_periods = throttled_periods + ?5,"
		 " throttled_ns = throttled_ns + ?8, burst_ns = ?6",
		 values, ARRAY_SIZE(values));
	if (stat->quota_ns)
		sql_step(
			quotas->sql,
			"INSERT INTO t_quota (path_id, quota_ns, period_ns, periods,"
			" throttled_periods, burst_ns, last_ns) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
			" ON CONFLICT DO UPDATE SET periods = periods + ?4, burst_ns = ?6,"
			" throttled_periods = throttled_periods + ?5, last_ns = max(last_ns, ?7)",
			values, ARRAY_SIZE(values));
}

void quota_rows_forget_window(struct sql *sql, int64_t window_id)
{
	sql_run(sql,
		"UPDATE t_quota AS q SET periods = max(q.periods - s.periods, 0),"
		" throttled_periods = max(q.throttled_periods - s.throttled_periods, 0)"
		" FROM t_cpu_stat s WHERE s.window_id = ?"
		" AND (s.path_id, s.quota_ns, s.period_ns) = (q.path_id, q.quota_ns, q.period_ns)",
		SQL_INT(window_id));
	sql_run(sql, "DELETE FROM t_cpu_stat WHERE window_id = ?", SQL_INT(window_id));
}

void quota_rows_put_demand(struct quota_rows *quotas, int64_t path_id,
			   const struct result_demand *demand)
{
	struct stored_quota *quota =
		obtain(quotas, (struct quota_key){ path_id, demand->quota_ns, demand->period_ns });

	if (!quota)
		return;
	quota->window.suppressed += demand->suppressed;
	for (uint32_t i = 0; i < demand->used_count + demand->excess_count; i++)
		list_add(quotas->sql,
			 i < demand->used_count ? &quota->window.used : &quota->window.excess,
			 demand->pairs[i].key, demand->pairs[i].value);
}

void quota_rows_load_window(struct quota_rows *quotas, int64_t window_id)
{
	struct sql *sql = quotas->sql;

	sql_for_each(row, sql,
		     "SELECT suppressed, used, excess, path_id, quota_ns, period_ns FROM t_demand"
		     " WHERE window_id = ?",
		     SQL_INT(window_id)) {
		struct stored_quota *quota =
			obtain(quotas, (struct quota_key){ sqlite3_column_int64(row, 3),
							   sql_amount(sql, row, 4),
							   sql_amount(sql, row, 5) });

		if (quota)
			lists_read(sql, &quota->window, row);
	}
	sql_run(sql, "DELETE FROM t_demand WHERE window_id = ?", SQL_INT(window_id));
}

static void add_signed(struct quota_rows *quotas, struct pairs *sum, const struct pairs *more)
{
	for (size_t i = 0; i < more->count; i++)
		list_add(quotas->sql, sum, more->items[i].key,
			 list_signed(more->items[i].value, quotas->sign));
}

static void write_window_row(struct quota_rows *quotas, struct stored_quota *quota,
			     struct window_target target)
{
	struct demand_lists *lists = &quota->window;
	struct sql *sql = quotas->sql;

	if (target.stored) {
		sqlite3_stmt *row =
			sql_run(sql,
				"SELECT suppressed, used, excess FROM t_demand WHERE"
				" (window_id, path_id, quota_ns, period_ns) = (?, ?, ?, ?)",
				SQL_INT(target.id), KEY_VALUES(quota->key));

		lists_read(sql, lists, row);
		sqlite3_reset(row);
	}
	sql_run(sql, "REPLACE INTO t_demand VALUES (?, ?, ?, ?, ?, ?, ?)", SQL_INT(target.id),
		KEY_VALUES(quota->key), SQL_INT(lists->suppressed),
		list_pack(sql, &lists->used, &quotas->used),
		list_pack(sql, &lists->excess, &quotas->excess));
}

void quota_rows_close_window(struct quota_rows *quotas, struct window_target target)
{
	for (struct stored_quota *quota = quotas->table; quota; quota = quota->hh.next) {
		if (lists_are_empty(&quota->window))
			continue;
		if (target.totals) {
			add_signed(quotas, &quota->total.used, &quota->window.used);
			add_signed(quotas, &quota->total.excess, &quota->window.excess);
			quota->total.suppressed +=
				list_signed(quota->window.suppressed, quotas->sign);
		}
		if (target.id)
			write_window_row(quotas, quota, target);
		lists_done(&quota->window);
	}
}

static void fill_histogram(struct sql *sql, struct histogram *histogram, struct pairs *buckets)
{
	list_tidy(sql, buckets);
	array_for_each(pair, buckets->items, buckets->count)
		if (pair->key < HISTOGRAM_BUCKETS)
			sql_check(sql, histogram_add_bucket(histogram, (uint32_t)pair->key,
							    pair->value));
}

static void write_total(struct quota_rows *quotas, struct stored_quota *quota)
{
	struct demand_lists *lists = &quota->total;
	struct sql *sql = quotas->sql;
	struct demand *demand = &quotas->scratch;
	struct demand_advice advice;
	sqlite3_stmt *row = sql_run(sql,
				    "SELECT suppressed, used, excess FROM t_quota"
				    " WHERE (path_id, quota_ns, period_ns) = (?, ?, ?)",
				    KEY_VALUES(quota->key));

	lists_read(sql, lists, row);
	sqlite3_reset(row);
	fill_histogram(sql, &demand->used, &lists->used);
	fill_histogram(sql, &demand->excess, &lists->excess);
	demand->suppressed = lists->suppressed;
	advice = demand_advise(demand, quota->key.quota_ns);
	demand_done(demand);
	sql_run(sql,
		"INSERT INTO t_quota (path_id, quota_ns, period_ns, suppressed, used, excess,"
		" needed_quota_ns, needed_burst_ns, too_suppressed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
		" ON CONFLICT DO UPDATE SET suppressed = ?4, used = ?5, excess = ?6,"
		" needed_quota_ns = ?7, needed_burst_ns = ?8, too_suppressed = ?9",
		KEY_VALUES(quota->key), SQL_INT(lists->suppressed),
		list_pack(sql, &lists->used, &quotas->used),
		list_pack(sql, &lists->excess, &quotas->excess),
		SQL_INT_IF(advice.known, advice.quota_ns),
		SQL_INT_IF(advice.burst_helps, advice.burst_ns), SQL_INT(advice.suppressed));
}

void quota_rows_flush(struct quota_rows *quotas)
{
	for (struct stored_quota *quota = quotas->table; quota; quota = quota->hh.next)
		if (!lists_are_empty(&quota->total))
			write_total(quotas, quota);
	forget_all(quotas);
}
