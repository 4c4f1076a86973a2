// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/incident_rows.h"

#define IF_KNOWN(x) SQL_INT_IF(x, x)

void incident_rows_put(struct sql *sql, const struct incident_row *row)
{
	sql_run(sql,
		"REPLACE INTO t_incident (id, path_id, window_id, symptom, cgroup_id, start_ns, end_ns, "
		"	cause, culprit_id, culprit_comm, culprit_pid, delay_ns, cause_ns, usual_delay_ns, "
		"	p99_ns, usual_p99_ns, ipc, usual_ipc) "
		"VALUES ((SELECT id FROM t_incident WHERE path_id = ?1 AND window_id = ?2 AND symptom = ?3), "
		"	?1, ?2, ?3, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), nullif(?, 0))",
		SQL_INT(row->path_id), SQL_INT(row->window_id), SQL_INT(row->symptom),
		SQL_INT(row->cgroup_id), SQL_INT(row->start_ns), SQL_INT(row->end_ns),
		SQL_TEXT(row->cause), IF_KNOWN(row->culprit_id), SQL_TEXT(row->culprit_comm),
		IF_KNOWN(row->culprit_pid), SQL_INT(row->delay_ns), SQL_INT(row->cause_ns),
		SQL_INT(row->usual_delay_ns), IF_KNOWN(row->p99_ns), IF_KNOWN(row->usual_p99_ns),
		SQL_REAL(row->ipc), SQL_REAL(row->usual_ipc));
}

void incident_rows_extend(struct sql *sql, const struct incident_row *row)
{
	sql_run(sql,
		"UPDATE t_incident SET end_ns = ?4, cause_ns = CAST(cause_ns * 1.0 / delay_ns * ?5 AS INTEGER), "
		"	delay_ns = ?5, usual_delay_ns = ?6 "
		"WHERE path_id = ?1 AND window_id = ?2 AND symptom = ?3",
		SQL_INT(row->path_id), SQL_INT(row->window_id), SQL_INT(row->symptom),
		SQL_INT(row->end_ns), SQL_INT(row->delay_ns), SQL_INT(row->usual_delay_ns));
}

void incident_rows_mark(struct sql *sql, const char *host, int64_t end_ns, int64_t start_ns)
{
	sql_run(sql,
		"UPDATE t_incident SET stale = 1 WHERE end_ns > ?2 AND start_ns >= ?3 "
		"AND (SELECT host FROM v_path WHERE id = path_id) = ?1",
		SQL_TEXT(host), SQL_INT(end_ns), SQL_INT(start_ns));
}

void incident_rows_mark_cgroup(struct sql *sql, uint64_t path_id, uint64_t cgroup_id,
			       int64_t start_ns)
{
	sql_run(sql,
		"UPDATE t_incident SET stale = 1 WHERE path_id = ? AND cgroup_id = ? AND start_ns >= ?",
		SQL_INT(path_id), SQL_INT(cgroup_id), SQL_INT(start_ns));
}

void incident_rows_sweep(struct sql *sql, int64_t end_ns)
{
	sql_run(sql, "DELETE FROM t_incident WHERE end_ns > ? AND stale", SQL_INT(end_ns));
}
