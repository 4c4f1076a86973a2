// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/contrast.h"

#include <math.h>

#define MOST_WINDOWS 1024

/* A culprit is there if it used a twentieth of a CPU. */
static const char contrast_sql[] =
	"WITH seen AS MATERIALIZED (SELECT ipc, cache_mpki, coalesce(cpus_used, 1) AS weight, "
	"	(SELECT total(run_ns) FROM v_own WHERE window_id = w.window_id AND path_id = ?7) "
	"		>= w.traced_ns / 20 AS present "
	"	FROM windows w CROSS JOIN cgroup_metrics m USING (window_id) "
	"	WHERE m.host = ?5 AND cgroup = ?6 AND w.gap_ns * 10 < w.traced_ns "
	"		AND w.window_id % ?8 = 0 AND" WINDOW_IN_RANGE ") "
	"SELECT present, count(*), sum(ipc * weight) / sum(weight) FILTER (WHERE ipc NOT NULL), "
	"	sum(cache_mpki * weight) / sum(weight) FILTER (WHERE cache_mpki NOT NULL) "
	"FROM seen WHERE coalesce(ipc, cache_mpki) NOT NULL GROUP BY present";

static double real_or_nan(sqlite3_stmt *row, int column)
{
	return sql_is_null(row, column) ? NAN : sqlite3_column_double(row, column);
}

int contrast_load(struct summary *summary, const struct row_path *victim,
		  const struct row_path *culprit, struct efficiency out[2])
{
	struct sql *sql = &summary->sql;

	out[0] = out[1] = (struct efficiency){ 0, NAN, NAN };
	sql_for_each(row, sql, contrast_sql, RANGE_VALUES(&summary->range),
		     SQL_TEXT(victim->host->name), SQL_TEXT(victim->name), SQL_INT(culprit->id),
		     SQL_INT(range_stride(&summary->range, MOST_WINDOWS)))
		out[sqlite3_column_int(row, 0) != 0] =
			(struct efficiency){ sql_amount(sql, row, 1), real_or_nan(row, 2),
					     real_or_nan(row, 3) };
	return sql->status;
}
