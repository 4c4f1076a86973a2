// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/holders.h"

#include "analyze/query/trouble.h"

/* clang-format off */
static const char holders_sql[] =
	"WITH share AS MATERIALIZED (SELECT * FROM v_window_task_blame"
	" WHERE path_id = ?1 AND start_ns >= ?2 AND start_ns < ?3"
	"), worst AS MATERIALIZED ("
	" SELECT culprit_id, comm, pid, min(prio) < ?5 AS realtime, max(pinned) AS pinned,"
	"  sum(wait_ns) AS wait_ns"
	" FROM share WHERE comm != '' GROUP BY culprit_id, comm, pid"
	" ORDER BY wait_ns DESC, comm, pid LIMIT ?4) "
	"SELECT *, (SELECT sum(wait_ns) FROM share WHERE culprit_id = p.culprit_id"
	"  AND coalesce(comm, '') = '' AND window_id NOT IN (SELECT window_id FROM share"
	"   WHERE culprit_id = p.culprit_id AND comm = p.comm AND pid IS p.pid)) "
	"FROM worst p ORDER BY wait_ns DESC, comm, pid";
/* clang-format on */

void holders_walk(struct summary *summary, const struct row_path *victim, struct time_span span,
		  size_t limit, holder_fn *fn, void *context)
{
	struct sql *sql = &summary->sql;
	char *comm = NULL;

	sql_for_each(row, sql, holders_sql, SQL_INT(victim->id), SQL_INT(span.start_ns),
		     SQL_INT(span.end_ns), SQL_INT(limit), SQL_INT(FIRST_NORMAL_PRIO)) {
		struct cpu_holder holder = {
			.path = summary_path(summary, row, 0),
			.comm = sql_clean(sql, row, 1, &comm),
			.pid = sql_amount(sql, row, 2),
			.realtime = sql_amount(sql, row, 3),
			.pinned = sql_amount(sql, row, 4),
			.wait_ns = sql_amount(sql, row, 5),
			.most_ns = sql_amount(sql, row, 5) + sql_amount(sql, row, 6),
		};

		if (!sql->status)
			fn(context, &holder);
	}
	free(comm);
}
