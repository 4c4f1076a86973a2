// SPDX-License-Identifier: Apache-2.0
#include "analyze/store/expire.h"

/* Gives where the last of the windows ended, or INT64_MIN if there was none. */
static int64_t drop_windows(const struct old_run *run, int64_t edge_ns, uint64_t *count)
{
	static const char *const steps[] = {
		"DELETE FROM t_sample WHERE window_id = ?1",
		"DELETE FROM t_reading WHERE window_id = ?1",
		"DELETE FROM t_pressure WHERE window_id = ?1",
		"DELETE FROM t_window WHERE id = ?1",
		"UPDATE t_span SET last_window_id = NULL WHERE run_id = ?2 AND last_window_id = ?1",
		"UPDATE t_run SET last_window_id = NULL WHERE id = ?2 AND last_window_id = ?1",
	};
	struct quota_rows quotas = { .sql = run->sql, .sign = LIST_TAKE };
	struct window_target target = { .totals = true };
	struct pairs ends = { 0 };
	int64_t end_ns = INT64_MIN;
	struct paths paths;

	/* Each value of compacted_ns is a range of the index, and there are few. */
	sql_for_each(
		row, run->sql,
		"WITH RECURSIVE level (ns) AS (SELECT 0 UNION ALL SELECT (SELECT min(compacted_ns)"
		"  FROM t_window WHERE run_id = ?1 AND compacted_ns > ns) FROM level WHERE ns NOT NULL)"
		" SELECT id, " WINDOW_END " FROM level CROSS JOIN t_window w"
		" INDEXED BY t_window_compacted WHERE run_id = ?1 AND compacted_ns = ns"
		" AND start_ns < ?2 AND " WINDOW_END " <= ?2 ORDER BY 2",
		SQL_INT(run->id), SQL_INT(edge_ns)) {
		end_ns = sql_time(run->sql, row, 1);
		list_add(run->sql, &ends, sql_amount(run->sql, row, 0), 1);
	}
	paths_init(&paths, run->processes, run->host_id, LIST_TAKE);
	for (size_t i = 0; i < ends.count && !run->sql->status; i++) {
		int64_t id = (int64_t)ends.items[i].key;

		paths_load_window(&paths, id);
		paths_close_window(&paths, target);
		quota_rows_load_window(&quotas, id);
		quota_rows_close_window(&quotas, target);
		quota_rows_forget_window(run->sql, id);
		for (size_t step = 0; step < ARRAY_SIZE(steps); step++)
			sql_run(run->sql, steps[step], SQL_INT(id), SQL_INT(run->id));
	}
	*count = ends.count;
	paths_flush(&paths);
	quota_rows_flush(&quotas);
	paths_done(&paths);
	quota_rows_done(&quotas);
	pairs_done(&ends);
	return end_ns;
}

uint64_t expire_run(const struct old_run *run, int64_t edge_ns)
{
#define LIVES "(SELECT id FROM t_cgroup WHERE run_id = ?1)"
#define OLD_WORST "FROM t_worst WHERE cgroup_id IN " LIVES " AND start_ns + wait_ns < ?3"
#define STINT_OF_RUN "(SELECT run_id FROM t_cgroup WHERE id = cgroup_id) = ?1"
	static const char *const steps[] = {
		"DELETE FROM t_wait WHERE start_ns <= ?3 AND " OF_RUN " AND " WAIT_WINDOW
		" NOT IN (SELECT id FROM t_window)",
		"DELETE FROM t_turn WHERE start_ns < ?3 AND start_ns + run_ns <= ?3 AND " OF_RUN,
		"DELETE FROM t_off_cpu WHERE start_ns < ?3 AND start_ns + duration_ns <= ?3 AND " OF_RUN,
		"DELETE FROM t_stint INDEXED BY t_stint_ended WHERE ended AND last_ns >> 32 <= ?3 + ?4 >> 32"
		" AND last_ns < ?3 + ?4 AND " STINT_OF_RUN,
		"DELETE FROM t_stint INDEXED BY t_stint_alive"
		" WHERE NOT ended AND last_ns < ?3 + ?4 AND " STINT_OF_RUN,
		"DELETE FROM t_worst_part WHERE worst_id IN (SELECT id " OLD_WORST ")",
		"DELETE " OLD_WORST,
		"DELETE FROM t_incident WHERE end_ns <= ?3 AND +cgroup_id IN " LIVES,
		"DELETE FROM t_gap WHERE run_id = ?1 AND end_ns <= ?3 + ?4",
		"UPDATE t_gap SET start_ns = ?3 WHERE +run_id = ?1 AND start_ns < ?3",
		"DELETE FROM t_error WHERE run_id = ?1 AND time_ns < ?3 + ?4",
		"DELETE FROM t_source WHERE run_id = ?1 AND end_ns <= ?3 + ?4",
		"UPDATE t_source SET partial = 1 WHERE run_id = ?1 AND start_ns < ?3 AND NOT partial",
		"DELETE FROM t_fact WHERE run_id = ?1 AND ?4",
		"DELETE FROM t_wakers WHERE hour < ?3 / ?5 AND hour >= (SELECT stored_from_ns / ?5"
		" FROM t_run WHERE id = ?1) AND (SELECT host_id FROM t_path WHERE id = path_id) = ?6",
		"UPDATE t_run SET dropped = 1, stored_from_ns = ?3 + ?4 WHERE id = ?1",
	};
	uint64_t count;
	int64_t end_ns = drop_windows(run, edge_ns, &count), tail_ns = 0;

	if (!count)
		return 0;
	/* With its last window goes all that a run has beyond it. */
	if (!sql_exists(
		    sql_run(run->sql, "SELECT 1 FROM t_window WHERE run_id = ?", SQL_INT(run->id))))
		tail_ns = 1 + sql_integer(sql_run(
				      run->sql,
				      "SELECT max(stored_to_ns - ?2, 0) FROM t_run WHERE id = ?1",
				      SQL_INT(run->id), SQL_INT(end_ns)));
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		sql_run(run->sql, steps[i], SQL_INT(run->id), SQL_INT(run->is_alone),
			SQL_INT(end_ns), SQL_INT(tail_ns), SQL_INT(HOUR_NS), SQL_INT(run->host_id));
	return count;
}

/* The lives that ended before what is stored of their run, and that no row is about. */
#define UNUSED_LIVES                                                                                   \
	"SELECT c.id, c.path_id FROM t_cgroup c CROSS JOIN t_run r ON r.id = c.run_id"                 \
	" WHERE r.dropped AND c.last_ns < r.stored_from_ns"                                            \
	" AND NOT EXISTS (SELECT 1 FROM t_stint WHERE cgroup_id = c.id)"                               \
	" AND NOT EXISTS (SELECT 1 FROM t_worst WHERE cgroup_id = c.id)"                               \
	" AND NOT EXISTS (SELECT 1 FROM t_latency WHERE path_id = c.path_id AND cgroup_id = c.id)"     \
	" AND NOT EXISTS (SELECT 1 FROM t_incident WHERE path_id = c.path_id AND cgroup_id = c.id)"    \
	" AND NOT EXISTS (SELECT 1 FROM t_sample WHERE window_id = c.sampled_to AND cgroup_id = c.id)" \
	" AND c.id NOT IN (SELECT parent_id FROM t_cgroup WHERE parent_id NOT NULL)"                   \
	" AND c.id NOT IN (SELECT cgroup_id FROM t_error WHERE cgroup_id NOT NULL)"

/* A long wait can blame a cgroup that was gone before its window. */
static void find_culprits(struct sql *sql, struct intmap *culprits)
{
	sql_for_each(row, sql, "SELECT culprits FROM t_blame")
		sql_for_each_pair(culprit, sql, row, 0)
			sql_check(sql, intmap_obtain(culprits, culprit.key) ? 0 : -ENOMEM);
	sql_for_each(row, sql,
		     "SELECT culprit_id FROM t_worst_part UNION SELECT culprit_id FROM t_incident")
		sql_check(sql, intmap_obtain(culprits, sql_amount(sql, row, 0)) ? 0 : -ENOMEM);
}

/* Drops the unused lives that have no children, with their paths. Gives whether there were any. */
static bool drop_leaves(struct sql *sql, const struct intmap *culprits)
{
	struct pairs lives = { 0 };
	size_t dropped = 0;

	sql_for_each(row, sql, UNUSED_LIVES)
		list_add(sql, &lives, sql_amount(sql, row, 0), sql_amount(sql, row, 1));
	array_for_each(life, lives.items, lives.count) {
		struct value id = SQL_INT(life->key), path = SQL_INT(life->value);
		bool is_last = !sql_exists(sql_run(
			sql, "SELECT 1 FROM t_cgroup WHERE path_id = ? AND id != ?", path, id));

		if (is_last && intmap_find(culprits, life->value))
			continue;
		sql_run(sql, "DELETE FROM t_cgroup WHERE id = ?", id);
		dropped++;
		if (!is_last ||
		    sql_exists(sql_run(sql,
				       "SELECT 1 FROM t_quota WHERE path_id = ?1 UNION ALL"
				       " SELECT 1 FROM t_path WHERE parent_id = ?1",
				       path)))
			continue;
		sql_run(sql, "DELETE FROM t_name WHERE path_id = ?", path);
		sql_run(sql, "DELETE FROM t_wakers WHERE path_id = ?", path);
		sql_run(sql, "DELETE FROM t_path WHERE id = ?", path);
	}
	pairs_done(&lives);
	return dropped && !sql->status;
}

void expire_unused(struct sql *sql)
{
	struct intmap culprits = { 0 };

	figure_rows_sum_open(sql);
	sql_run(sql, "DELETE FROM t_latency WHERE NOT (waits OR unmeasured OR censored OR open"
		     " OR run_ns OR blank OR unseen_ns OR running_ns OR waiting_ns OR sleeping_ns"
		     " OR blocked_ns OR stopped_ns)");
	sql_run(sql,
		"DELETE FROM t_blame WHERE NOT (self_ns OR idle_ns OR unknown_ns OR throttled_ns)"
		" AND culprits IS NULL");
	sql_run(sql, "DELETE FROM t_quota WHERE NOT periods AND used IS NULL"
		     " AND last_ns <= (SELECT min(start_ns) FROM t_window)");
	sql_run(sql, "DELETE FROM t_process WHERE hour < (SELECT min(start_ns) FROM t_window) / ?",
		SQL_INT(HOUR_NS));
	if (sql_exists(sql_run(sql, UNUSED_LIVES))) {
		find_culprits(sql, &culprits);
		while (drop_leaves(sql, &culprits))
			continue;
	}
	intmap_done(&culprits);
}
