// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/fleet_tables.h"

/* clang-format off */

/* A cgroup in a window is keyed as in the table windows, and the row that covers more of it wins. */
#define WINDOW_COLUMNS "host, run, key_ns, kind, cgroup, start_ns, duration_ns"
#define WINDOW_TYPES "ttattaa"
#define BY_WINDOW(columns, table, condition) \
	"SELECT r.host, r.uid, w.key_ns, w.kind, p.path, w.start_ns, w.duration_ns, " columns " " \
	"FROM t_window w CROSS JOIN " table " x ON x.window_id = w.id" \
	" CROSS JOIN t_path p ON p.id = x.path_id CROSS JOIN v_run r ON r.id = w.run_id " \
	"WHERE" RANGE_TAKES("w") "AND" SELECTED_PATH("p.id") "AND w.key_ns NOT NULL AND w.merged < 2" \
	" AND " condition " ORDER BY 1, 2, 3, 4, 5, 8"

/* What has no time of its own is of all that the host's database held, and the latest export wins. */
#define TOTAL_COLUMNS "host, cgroup, start_ns, end_ns"
#define TOTAL_TYPES "ttaa"
#define TOTALS(columns, view) \
	"SELECT host, cgroup, from_ns, to_ns, " columns " FROM " view " JOIN" \
	" (SELECT host, min(stored_from_ns) AS from_ns, max(stored_to_ns) AS to_ns" \
	" FROM v_run GROUP BY host)" \
	" USING (host) WHERE" SELECTED_CGROUP "ORDER BY 1, 2, 5, 6"

const struct fleet_table fleet_tables[] = {
	{ .name = "gaps",
	  .columns = "host, run, start_ns, end_ns, cpu, reason, lost_events",
	  .types = "ttaaota",
	  .sql = "SELECT r.host, r.uid, g.start_ns, g.end_ns, g.cpu, g.reason, g.lost_events "
		 "FROM t_gap g JOIN v_run r ON r.id = g.run_id "
		 "WHERE" RANGE_MEETS("g.start_ns", "g.end_ns") "ORDER BY 1, 2, 3, 4, 5, 6, 7" },
	{ .name = "incidents",
	  .columns = "host, run, cgroup, key_ns, symptom, start_ns, end_ns, cause, culprit, "
		     "culprit_comm, culprit_pid, delay_ns, p99_ns, usual_p99_ns",
	  .types = "tttaaaatttaaaa",
	  .sql = "SELECT v.host, r.uid, cgroup, coalesce(w.key_ns, v.start_ns), i.symptom, v.start_ns,"
		 " v.end_ns, v.cause, culprit, v.culprit_comm, v.culprit_pid, v.delay_ns, v.p99_ns,"
		 " v.usual_p99_ns "
		 "FROM incidents v JOIN t_incident i ON i.id = incident_id"
		 " JOIN t_cgroup c ON c.id = i.cgroup_id JOIN t_run r ON r.id = c.run_id"
		 " LEFT JOIN t_window w ON w.id = i.window_id "
		 "WHERE" RANGE_MEETS("v.start_ns", "v.end_ns") "AND" SELECTED_PATH("i.path_id")
		 "ORDER BY 1, 2, 3, 4, 5" },
	{ .name = "window_time",
	  .columns = WINDOW_COLUMNS ", running_ns, waiting_ns, sleeping_ns, blocked_ns, stopped_ns, "
		     "unknown_ns",
	  .types = WINDOW_TYPES "aaaaaa",
	  .sql = BY_WINDOW("running_ns, waiting_ns, sleeping_ns, blocked_ns, stopped_ns, unseen_ns",
			   "v_own", "(running_ns OR waiting_ns OR sleeping_ns OR blocked_ns"
			   " OR stopped_ns OR unseen_ns)") },
	{ .name = "task_blame",
	  .columns = WINDOW_COLUMNS ", blame.culprit, blame.comm, blame.pid, blame.wait_ns",
	  .types = WINDOW_TYPES,
	  .sql = BY_WINDOW("w.id, p.id", "v_own", "(self_ns OR length(culprits))"),
	  .nested_types = "ttaa",
	  .nested_sql = "SELECT p.path, comm, pid, wait_ns FROM v_window_task_blame"
			" JOIN t_path p ON p.id = culprit_id "
			"WHERE window_id = ?1 AND path_id = ?2 ORDER BY 1, 2, 3, 4" },
	{ .name = "cpu_stats",
	  .columns = WINDOW_COLUMNS ", quota_ns, period_ns, burst_ns, periods, throttled_periods, "
		     "throttled_ns",
	  .types = WINDOW_TYPES "oaoaaa",
	  .sql = BY_WINDOW("quota_ns, period_ns, burst_ns, periods, throttled_periods, throttled_ns",
			   "t_cpu_stat", "1") },
	{ .name = "pressure",
	  .columns = WINDOW_COLUMNS ", resource, some_ns, full_ns",
	  .types = WINDOW_TYPES "tao",
	  .sql = BY_WINDOW("resource, some_ns, full_ns",
			   "(SELECT s.*, c.path_id FROM pressure s JOIN v_cgroup c USING (cgroup_id))",
			   "1") },
	{ .name = "off_cpu",
	  .columns = "host, start_ns, tid, duration_ns, comm, cgroup, state, function, io, waker_tid, "
		     "waker_cgroup",
	  .types = "taaattttoot",
	  .sql = "SELECT host, start_ns, tid, duration_ns, comm, cgroup, state, function, io,"
		 " waker_tid, waker_cgroup FROM off_cpu "
		 "WHERE" RANGE_MEETS("start_ns", "start_ns + duration_ns") "AND" SELECTED_CGROUP
		 "ORDER BY 1, 2, 3, 4" },
	{ .name = "wakers",
	  .columns = TOTAL_COLUMNS ", waker_cgroup, waker_comm, wakeups, slept_ns",
	  .types = TOTAL_TYPES "ttaa",
	  .sql = TOTALS("waker_cgroup, waker_comm, wakeups, slept_ns", "wakers") },
	{ .name = "quota_advice",
	  .columns = TOTAL_COLUMNS ", quota_ns, period_ns, throttled_share, needed_quota_ns, "
		     "needed_burst_ns, suppressed",
	  .types = TOTAL_TYPES "oarooa",
	  .sql = TOTALS("quota_ns, period_ns, throttled_share, needed_quota_ns, needed_burst_ns, "
			"suppressed", "quota_advice") },
	{ .name = "names",
	  .columns = "host, cgroup, last_ns, name, weight",
	  .types = "ttato",
	  .sql = "SELECT host, cgroup, max(last_ns), name, weight FROM cgroups "
		 "WHERE (name NOT NULL OR weight NOT NULL) AND" SELECTED_CGROUP
		 "GROUP BY 1, 2 ORDER BY 1, 2" },
	{ 0 },
};
/* clang-format on */
