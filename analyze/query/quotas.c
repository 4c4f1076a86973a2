// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/quotas.h"

bool quota_figures_load(struct quota_figures *out, struct summary *summary,
			const struct row_path *path, int64_t from_ns, int64_t to_ns)
{
	struct sql *sql = &summary->sql;

	*out = (struct quota_figures){ .path = path };
	/* The limit is the latest. A window in which it was lifted has none, but has throttling. */
	sql_for_each(
		row, sql,
		"SELECT quota_ns, period_ns, sum(periods), sum(throttled_periods), sum(throttled_ns), "
		"	max(CASE WHEN quota_ns > 0 THEN w.start_ns END) "
		"FROM windows w CROSS JOIN t_cpu_stat USING (window_id) "
		"WHERE w.start_ns >= ? AND w.start_ns < ? AND path_id = ?",
		SQL_INT(from_ns), SQL_INT(to_ns), SQL_INT(path->id)) {
		out->quota_ns = sql_amount(sql, row, 0);
		out->period_ns = sql_amount(sql, row, 1);
		out->periods = sql_amount(sql, row, 2);
		out->throttled_periods = sql_amount(sql, row, 3);
		out->throttled_ns = sql_amount(sql, row, 4);
	}
	if (!out->quota_ns || !out->period_ns)
		return false;
	sql_for_each(row, sql,
		     "SELECT needed_quota_ns, needed_burst_ns, suppressed FROM quota_advice "
		     "WHERE host = ? AND cgroup = ? AND quota_ns = ? AND period_ns = ?",
		     SQL_TEXT(path->host->name), SQL_TEXT(path->name), SQL_INT(out->quota_ns),
		     SQL_INT(out->period_ns)) {
		out->needed_quota_ns = sql_amount(sql, row, 0);
		out->needed_burst_ns = sql_amount(sql, row, 1);
		out->suppressed = sql_amount(sql, row, 2);
	}
	return true;
}

struct units_text quota_text(const struct quota_figures *quota, uint64_t quota_ns)
{
	struct units_text text;

	snprintf(text.s, sizeof(text.s), "%.20s CPUs",
		 number_text((double)quota_ns / (double)quota->period_ns).s);
	return text;
}
