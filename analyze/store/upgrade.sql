-- SPDX-License-Identifier: Apache-2.0
--
-- Moves the rows of the tables of schema 1 that upgrade.c has set aside, as "NAME 1", into the
-- present ones. What schema 1 did not measure is NULL, or 0 where the views show no row for that.

INSERT INTO t_run (id, host_id, uid, kind, clock, has_wakeups, omitted_switches, min_wait_ns)
SELECT * FROM "t_run 1";

INSERT INTO t_span SELECT * FROM "t_held 1";

INSERT INTO t_source SELECT *, 0 FROM "t_source 1";

INSERT INTO t_cgroup (id, run_id, key, path_id, parent_id, first_ns, last_ns, removed, matched)
SELECT * FROM "t_cgroup 1";

INSERT INTO t_event (id, name, unit, gauge) SELECT * FROM "t_event 1";

INSERT INTO t_window (id, run_id, kind, start_ns, duration_ns, complete, traced_ns, gap_ns, key_ns)
SELECT * FROM "t_window 1";

-- Schema 1 counted the traced time both in a recording's own windows and in those of --interval.
UPDATE t_window SET traced_ns = 0, gap_ns = 0
WHERE kind = 'recorded' AND NOT EXISTS (SELECT 1 FROM "t_window_latency 1" WHERE window_id = id)
	AND run_id IN (SELECT run_id FROM t_window WHERE kind = 'interval');

UPDATE t_run AS r SET
	(stored_from_ns, stored_to_ns) = (SELECT min(start_ns), max(start_ns + coalesce(duration_ns, 0))
		FROM t_window WHERE run_id = r.id),
	interval_ns = coalesce((SELECT duration_ns FROM t_window
		WHERE run_id = r.id AND kind = 'interval' AND complete AND key_ns NOT NULL
		GROUP BY duration_ns ORDER BY count(*) DESC, duration_ns),
		(SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM t_window WHERE run_id = r.id AND kind = 'interval'))),
	last_window_id = (SELECT id FROM t_window WHERE run_id = r.id AND complete AND kind != 'between'
		ORDER BY kind = 'recorded' DESC, key_ns DESC);

-- A subtree that holds no more than its root is a leaf.
INSERT INTO t_window_latency (row_id, cgroup_id, waits, total_ns, min_ns, max_ns, buckets, low50_ns,
	low90_ns, low95_ns, low99_ns, low999_ns, unmeasured, censored, max_censored_ns, run_ns, open,
	max_open_ns, self_ns, idle_ns, unknown_ns, throttled_ns, culprits, blank, more_running_ns,
	more_waiting_ns, leaf)
SELECT (window_id << 28) + 2 * path_id + (NOT subtree), cgroup_id, waits, total_ns, min_ns, max_ns,
	(SELECT pack(key, value) FROM json_each(buckets) WHERE NOT subtree), nullif(p50_ns, max_ns),
	nullif(p90_ns, max_ns), nullif(p95_ns, max_ns), nullif(p99_ns, max_ns),
	nullif(p999_ns, max_ns), unmeasured, censored, max_censored_ns, run_ns, open, max_open_ns,
	self_ns, idle_ns, unknown_ns, throttled_ns, (SELECT pack(key, value) FROM json_each(culprits)),
	NOT (waits OR unmeasured OR censored OR open OR run_ns), -run_ns, -total_ns,
	EXISTS (SELECT 1 FROM "t_window_latency 1" o
		WHERE (o.window_id, o.path_id, o.subtree) = (l.window_id, l.path_id, 1 - l.subtree)
		AND (o.waits, o.unmeasured, o.censored, o.run_ns, o.open)
			= (l.waits, l.unmeasured, l.censored, l.run_ns, l.open)) AS leaf
FROM "t_window_latency 1" l WHERE NOT (subtree AND leaf);

INSERT INTO t_latency (path_id, subtree, cgroup_id, waits, total_ns, min_ns, max_ns, buckets,
	low50_ns, low90_ns, low95_ns, low99_ns, low999_ns, unmeasured, censored, max_censored_ns, run_ns,
	open, max_open_ns, blank, more_running_ns, more_waiting_ns)
SELECT path_id, subtree, cgroup_id, waits, total_ns, min_ns, max_ns,
	(SELECT pack(key, value) FROM json_each(buckets)), p50_ns, p90_ns, p95_ns, p99_ns, p999_ns,
	unmeasured, censored, max_censored_ns, run_ns, open, max_open_ns,
	NOT (waits OR unmeasured OR censored OR open OR run_ns), -run_ns, -total_ns
FROM "t_latency 1";

-- No process is known, so all of a culprit's share goes to its empty name.
INSERT INTO t_name SELECT id, id, '' FROM t_path;

CREATE TEMP TABLE share AS
SELECT path_id, CAST(j.key AS INTEGER) AS culprit_id, sum(j.value) AS wait_ns
FROM "t_blame 1", json_each(culprits) j GROUP BY 1, 2
UNION ALL SELECT path_id, path_id, sum(self_ns) FROM "t_blame 1" GROUP BY 1;

INSERT INTO t_blame (path_id, self_ns, idle_ns, unknown_ns, throttled_ns)
SELECT path_id, sum(self_ns), sum(idle_ns), sum(unknown_ns), sum(throttled_ns)
FROM "t_blame 1" GROUP BY path_id;

UPDATE t_blame SET culprits = s.culprits, names = s.names
FROM (SELECT path_id, pack(culprit_id, wait_ns) FILTER (WHERE culprit_id != path_id) AS culprits,
	pack(culprit_id, wait_ns) AS names FROM temp.share GROUP BY path_id) s
WHERE t_blame.path_id = s.path_id;

INSERT INTO t_stint (id, task_id, tid, comm, cgroup_id, waits, unmeasured, total_ns, max_ns, run_ns,
	switch_ins, more_running_ns, more_waiting_ns, ended, last_ns)
SELECT s.*, -run_ns, -total_ns, 1, coalesce((SELECT last_ns FROM t_cgroup WHERE id = cgroup_id), 0)
FROM "t_stint 1" s;

-- Rows with no length may be alike, and are told apart by their old rowid.
INSERT OR IGNORE INTO t_wait
SELECT start_ns, stint_id | iif(wait_ns, 0, rowid % (1 << 23) << 40), wait_ns, place, NULL
FROM "t_wait 1" WHERE wait_ns NOT NULL ORDER BY 1;

INSERT OR IGNORE INTO t_turn
SELECT start_ns + coalesce(wait_ns, 0), stint_id | iif(run_ns, 0, rowid % (1 << 23) << 40), run_ns,
	place >> 2 & 8191
FROM "t_wait 1" WHERE run_ns NOT NULL ORDER BY 1;

-- Each --append had added ten more.
DELETE FROM t_worst WHERE id IN (SELECT id FROM (SELECT id,
	row_number() OVER (PARTITION BY cgroup_id ORDER BY wait_ns DESC, start_ns) AS rank FROM t_worst)
	WHERE rank > 10);
INSERT INTO t_worst_part SELECT * FROM "t_worst_part 1" WHERE worst_id IN (SELECT id FROM t_worst);

INSERT INTO t_cpu_stat SELECT *, NULL FROM "t_cpu_stat 1";

INSERT INTO t_quota (path_id, quota_ns, period_ns, last_ns, periods, throttled_periods)
SELECT path_id, quota_ns, period_ns, max(start_ns + coalesce(duration_ns, 0)), sum(periods),
	sum(throttled_periods)
FROM t_cpu_stat JOIN t_window w ON w.id = window_id WHERE quota_ns GROUP BY 1, 2, 3;

DROP TABLE temp.share;
