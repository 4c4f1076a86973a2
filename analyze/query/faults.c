// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/faults.h"

#include <stdlib.h>

/* Both have a column for each member of struct fault_group. */
static const char gaps_sql[] =
	"SELECT host, reason, min(g.start_ns), min(clock = 'epoch'), count(*), "
	"	sum(g.end_ns - g.start_ns) AS length, sum(lost_events) AS lost_events, 0, 0, NULL "
	"FROM t_gap g JOIN v_run r ON r.id = run_id WHERE" GAP_IN_RANGE "GROUP BY host, reason "
	"ORDER BY reason = 'paused', length DESC, host, reason";
static const char errors_sql[] =
	"SELECT r.host, operation || coalesce(' ' || nullif(event, ''), '') AS what, min(time_ns), "
	"	min(clock = 'epoch'), sum(count) AS times, 0, 0, errno, count(DISTINCT cgroup), "
	"	min(cgroup) "
	"FROM t_error e JOIN v_run r ON r.id = run_id "
	"	LEFT JOIN cgroups c ON c.cgroup_id = e.cgroup_id WHERE" ERROR_IN_RANGE
	"GROUP BY r.host, what, errno ORDER BY times DESC, r.host, what, errno";

static int walk_groups(struct summary *summary, const char *text, fault_fn *fn, void *context)
{
	struct sql *sql = &summary->sql;
	char *host = NULL, *what = NULL, *cgroup = NULL;

	sql_for_each(row, sql, text, RANGE_VALUES(&summary->range)) {
		struct fault_group group = {
			.host = sql_clean(sql, row, 0, &host),
			.what = sql_clean(sql, row, 1, &what),
			.first_ns = sql_time(sql, row, 2),
			.epoch = sqlite3_column_int(row, 3),
			.count = sql_amount(sql, row, 4),
			.length_ns = sql_amount(sql, row, 5),
			.lost_events = sql_amount(sql, row, 6),
			.error = (int)(sql_amount(sql, row, 7) & 0xffff),
			.cgroups = sql_amount(sql, row, 8),
			.cgroup = sql_clean(sql, row, 9, &cgroup),
		};

		if (!sql->status)
			fn(context, &group);
	}
	free(host);
	free(what);
	free(cgroup);
	return sql->status;
}

int faults_walk_gaps(struct summary *summary, fault_fn *fn, void *context)
{
	return walk_groups(summary, gaps_sql, fn, context);
}

int faults_walk_errors(struct summary *summary, fault_fn *fn, void *context)
{
	return walk_groups(summary, errors_sql, fn, context);
}
