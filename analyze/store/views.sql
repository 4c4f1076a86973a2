-- SPDX-License-Identifier: Apache-2.0
--
-- The views, which docs/database.md describes; those called v_* are private. A database is compared
-- with this text, so any change inside a statement needs a new SCHEMA_VERSION and an upgrade.
--
-- A question about one cgroup or a short time must be a seek. SQLite carries a condition down to
-- the tables through plain joins, and into a GROUP BY only if that stands directly on them and
-- names the column. So views keep to those two shapes, and compute the rest in subqueries.
--
-- A CAST lets a column be compared with a number that is bound as text. views.sed defines UNPACK.

CREATE VIEW v_path AS
SELECT p.id, p.host_id, h.name AS host, p.path AS cgroup, p.parent_id, p.depth
FROM t_path p JOIN t_host h ON h.id = p.host_id;

CREATE VIEW v_run AS
SELECT r.*, h.name AS host FROM t_run r JOIN t_host h ON h.id = r.host_id;

CREATE VIEW v_cgroup AS
SELECT id AS cgroup_id, path_id, run_id, matched, removed, first_ns, last_ns, name, weight,
	counted_window_id
FROM t_cgroup;

CREATE VIEW v_both AS SELECT 0 AS subtree UNION SELECT 1;

CREATE VIEW v_state AS
SELECT value AS state
FROM json_each('["running","waiting","sleeping","blocked","stopped","unknown"]');

-- A leaf's row comes twice. A row is active if a thread ran or waited.
CREATE VIEW v_latency AS
SELECT s.subtree, l.path_id, l.cgroup_id, p.host, p.cgroup, p.depth, waits, total_ns, min_ns, max_ns,
	buckets, p50_ns, p90_ns, p95_ns, p99_ns, p999_ns, unmeasured, censored, max_censored_ns, run_ns,
	open, max_open_ns, pinned_ns, running_ns, waiting_ns, sleeping_ns, blocked_ns, stopped_ns,
	unseen_ns, CAST(censored + open AS INTEGER) AS all_censored,
	CAST(iif(censored + open, max(max_censored_ns, max_open_ns), NULL) AS INTEGER)
		AS longest_censored_ns,
	CAST(total_ns / waits AS INTEGER) AS mean_ns,
	waits OR unmeasured OR censored OR open OR run_ns OR blank AS active
FROM t_latency l JOIN v_path p ON p.id = l.path_id
	CROSS JOIN v_both s ON l.subtree = s.subtree OR l.leaf;

-- The conditions say one thing three times, so that SQLite can go from a row to its window and path,
-- from a window to its rows, or from both to theirs. The likelihoods tell it how many those are.
-- The run keeps it from trying a path in the windows of other hosts.
CREATE VIEW v_row AS
SELECT w.id AS window_id, p.id AS path_id, ~row_id & 1 AS subtree, l.*, p.host, p.cgroup, p.depth,
	w.run_id, w.kind, w.start_ns, w.duration_ns, w.traced_ns, w.gap_ns, w.merged,
	r.kind AS run_kind
FROM t_window_latency l JOIN t_window w JOIN v_path p
	JOIN t_run r ON r.id = w.run_id AND r.host_id = p.host_id
WHERE w.id = row_id >> 28 AND p.id = row_id >> 1 & (1 << 27) - 1
	AND likelihood(row_id >= w.id << 28, 0.005) AND likelihood(row_id < w.id + 1 << 28, 0.005)
	AND likelihood(row_id >= (w.id << 28) + 2 * p.id, 0.0003)
	AND likelihood(row_id <= (w.id << 28) + 2 * p.id + 1, 0.0003);

CREATE VIEW v_own AS SELECT * FROM v_row WHERE NOT subtree;

-- As v_latency. There is a row wherever a thread was, if only asleep.
CREATE VIEW v_window_latency AS
SELECT window_id, run_id, kind, start_ns, duration_ns, traced_ns, gap_ns, merged,
	s.subtree, self_ns, idle_ns, unknown_ns, throttled_ns, culprits,
	path_id, cgroup_id, host, cgroup, depth, waits, total_ns, min_ns, max_ns, buckets,
	p50_ns, p90_ns, p95_ns, p99_ns, p999_ns, unmeasured, censored, max_censored_ns, run_ns,
	open, max_open_ns, pinned_ns, running_ns, waiting_ns, sleeping_ns, blocked_ns, stopped_ns,
	unseen_ns, CAST(censored + open AS INTEGER) AS all_censored,
	CAST(iif(censored + open, max(max_censored_ns, max_open_ns), NULL) AS INTEGER)
		AS longest_censored_ns,
	CAST(total_ns / waits AS INTEGER) AS mean_ns,
	waits OR unmeasured OR censored OR open OR run_ns OR blank AS active
FROM v_row l CROSS JOIN v_both s ON l.subtree = s.subtree OR l.leaf
WHERE active OR running_ns OR waiting_ns OR sleeping_ns OR blocked_ns OR stopped_ns OR unseen_ns;

CREATE VIEW v_blame AS
SELECT b.*, p.host, l.cgroup_id, p.cgroup
FROM t_blame b JOIN v_path p ON p.id = b.path_id
	JOIN t_latency l ON l.path_id = b.path_id AND l.subtree = 0;

CREATE VIEW v_window_blame AS
SELECT l.window_id, l.path_id, l.cgroup_id, l.host, l.cgroup, l.kind, l.start_ns, l.duration_ns,
	iif(series.key + 0, 'neighbor', series.key) AS cause,
	series.key + j.key AS culprit_id, CAST(j.value AS INTEGER) AS wait_ns
FROM v_own l CROSS JOIN json_each(
		printf('{"self":[%d],"idle":[%d],"unknown":[%d],"throttled":[%d],',
			self_ns, idle_ns, unknown_ns, throttled_ns) || UNPACK(culprits)) series
	CROSS JOIN json_each(series.value) j
WHERE j.value + 0;

CREATE VIEW v_window_time AS
SELECT window_id, path_id, cgroup_id, host, cgroup, kind, start_ns, duration_ns, state,
	CAST(CASE state WHEN 'running' THEN running_ns WHEN 'waiting' THEN waiting_ns
		WHEN 'sleeping' THEN sleeping_ns WHEN 'blocked' THEN blocked_ns
		WHEN 'stopped' THEN stopped_ns ELSE unseen_ns END AS INTEGER) AS time_ns
FROM v_own CROSS JOIN v_state WHERE time_ns > 0;

CREATE VIEW v_window_process AS
SELECT l.window_id, l.path_id, l.cgroup_id, l.host, l.cgroup, l.kind, l.start_ns, l.duration_ns,
	n.path_id AS culprit_id, n.text AS comm, CAST(nullif(r.pid, 0) AS INTEGER) AS pid,
	CAST(nullif(r.prio, 0) - 2 AS INTEGER) AS prio, r.pinned, CAST(j.value AS INTEGER) AS wait_ns
FROM v_own l CROSS JOIN json_each('{' || UNPACK(processes)) series
	CROSS JOIN json_each(series.value) j ON j.value + 0
	CROSS JOIN t_process r ON r.id = series.key + j.key CROSS JOIN t_name n ON n.id = r.name_id;

-- What the named processes leave of a culprit's share has a row with no name.
CREATE VIEW v_window_task_blame AS
SELECT * FROM v_window_process
UNION ALL
SELECT window_id, path_id, cgroup_id, host, cgroup, kind, start_ns, duration_ns,
	coalesce(nullif(culprit_id, 0), path_id), NULL, NULL, NULL, NULL,
	CAST(wait_ns - (SELECT total(x.wait_ns) FROM v_window_process x
		WHERE x.window_id = b.window_id AND x.path_id = b.path_id
			AND x.culprit_id = coalesce(nullif(b.culprit_id, 0), b.path_id)) AS INTEGER) AS rest_ns
FROM v_window_blame b WHERE cause IN ('neighbor', 'self') AND rest_ns > 0;

CREATE VIEW v_count AS
SELECT s.window_id, cgroup_id, event_id, start_ns, duration_ns, value,
	iif(raw = '', value, raw) AS raw, enabled_ns,
	iif(running_ns = '', enabled_ns, running_ns) AS running_ns, status, self_only, origin
FROM t_sample s JOIN t_reading r ON r.window_id = s.window_id AND r.nth = s.nth
	AND likely(cgroup_id >= first_id) AND likely(cgroup_id <= last_id);

CREATE VIEW v_sample AS
SELECT s.*, c.path_id, e.name, e.generic, e.pmu, e.modes
FROM t_cgroup c CROSS JOIN v_count s ON s.cgroup_id = c.id CROSS JOIN t_event e ON e.id = s.event_id
WHERE s.window_id BETWEEN c.sampled_from AND c.sampled_to;

-- Two counts of one scope, with the first scaled to the time that the second covers.
CREATE VIEW v_ratio AS
SELECT a.window_id, a.path_id, a.generic || '/' || e.generic AS name, a.pmu, a.modes,
	a.value * coalesce(b.duration_ns * 1.0 / a.duration_ns, 1.0) AS above, b.value AS below
FROM v_sample a CROSS JOIN t_event e ON e.pmu = a.pmu AND e.modes = a.modes
		AND e.generic = CASE a.generic WHEN 'instructions' THEN 'cycles'
			WHEN 'cache-misses' THEN 'instructions' WHEN 'branch-misses' THEN 'branches' END
	CROSS JOIN v_count b ON b.window_id = a.window_id AND b.cgroup_id = a.cgroup_id
		AND b.event_id = e.id
WHERE a.value NOT NULL AND b.value NOT NULL AND a.self_only = b.self_only;

CREATE VIEW v_rate AS
SELECT c.path_id, s.cgroup_id, s.event_id, e.name,
	iif(e.gauge, NULL, s.value) AS amount, s.value NOT NULL AS has_value,
	iif(e.gauge, s.value * 1.0, s.value * 1e9 / s.duration_ns) AS rate
FROM t_cgroup c
	CROSS JOIN t_window w ON w.id BETWEEN c.sampled_from AND c.sampled_to AND +w.run_id = c.run_id
	CROSS JOIN v_count s ON s.window_id = w.id AND s.cgroup_id = c.id
	CROSS JOIN t_event e ON e.id = s.event_id;

CREATE VIEW v_source AS
SELECT s.*, CASE WHEN partial THEN max(s.start_ns, stored_from_ns) ELSE s.start_ns END AS from_ns,
	CASE WHEN partial THEN min(s.end_ns, stored_to_ns) ELSE s.end_ns END AS to_ns
FROM t_source s JOIN t_run r ON r.id = s.run_id;

-- A window that lies in two files counts for the first.
CREATE VIEW v_source_window AS
SELECT s.run_id, s.path, w.events, w.switches
FROM v_source s CROSS JOIN t_window w ON +w.run_id = s.run_id
WHERE w.start_ns >= s.from_ns AND w.start_ns < s.to_ns
	OR w.start_ns < s.from_ns AND w.start_ns + w.duration_ns > s.from_ns
		AND NOT EXISTS (SELECT 1 FROM t_source WHERE run_id = s.run_id AND start_ns < s.start_ns);

-- The public views.

CREATE VIEW cgroups AS
SELECT p.host, c.id AS cgroup_id, p.cgroup, c.parent_id, c.first_ns, c.last_ns, p.depth, c.removed,
	c.matched, c.name, c.weight
FROM t_cgroup c JOIN v_path p ON p.id = c.path_id;

CREATE VIEW windows AS
SELECT r.host, w.id AS window_id, w.start_ns, w.duration_ns, w.kind, w.complete, w.traced_ns,
	w.gap_ns, r.uid AS run, w.switches, w.merged
FROM t_window w JOIN v_run r ON r.id = w.run_id;

CREATE VIEW cgroup_latency AS
SELECT host, cgroup_id, cgroup, waits, unmeasured, all_censored AS censored,
	longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns, p50_ns, p90_ns, p95_ns,
	p99_ns, p999_ns, max_ns, run_ns, depth
FROM v_latency WHERE subtree = 0 AND active;

CREATE VIEW subtree_latency AS
SELECT host, cgroup_id, cgroup, waits, unmeasured, all_censored AS censored,
	longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns, p50_ns, p90_ns, p95_ns,
	p99_ns, p999_ns, max_ns, run_ns, depth
FROM v_latency WHERE subtree = 1 AND active;

CREATE VIEW window_latency AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns, waits, unmeasured,
	all_censored AS censored, longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns,
	p50_ns, p90_ns, p95_ns, p99_ns, p999_ns, max_ns, run_ns, depth, gap_ns, pinned_ns
FROM v_window_latency WHERE subtree = 0 AND active AND kind != 'between';

CREATE VIEW subtree_window_latency AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns, waits, unmeasured,
	all_censored AS censored, longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns,
	p50_ns, p90_ns, p95_ns, p99_ns, p999_ns, max_ns, run_ns, depth, gap_ns
FROM v_window_latency WHERE subtree = 1 AND active AND kind != 'between';

CREATE VIEW latency_histogram AS
SELECT host, cgroup_id, cgroup, CAST((bucket - 64 * shift) << shift AS INTEGER) AS lo_ns,
	CAST((bucket - 64 * shift + 1) << shift AS INTEGER) AS hi_ns, count
FROM (SELECT l.*, series.key + j.key AS bucket, max((series.key + j.key) / 64 - 1, 0) AS shift,
		CAST(j.value AS INTEGER) AS count
	FROM v_latency l CROSS JOIN json_each('{' || UNPACK(buckets)) series
	CROSS JOIN json_each(series.value) j
	WHERE l.subtree = 0 AND j.value + 0);

CREATE VIEW window_histogram AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns,
	CAST((bucket - 64 * shift) << shift AS INTEGER) AS lo_ns,
	CAST((bucket - 64 * shift + 1) << shift AS INTEGER) AS hi_ns, count
FROM (SELECT l.*, series.key + j.key AS bucket, max((series.key + j.key) / 64 - 1, 0) AS shift,
		CAST(j.value AS INTEGER) AS count
	FROM v_own l CROSS JOIN json_each('{' || UNPACK(buckets)) series
	CROSS JOIN json_each(series.value) j
	WHERE j.value + 0);

-- With one max(), SQLite takes the bare columns from the row that has it. A thread that was only
-- seen off the queue is left out.
CREATE VIEW task_latency AS
SELECT c.host, c.cgroup_id, s.task_id, s.tid, s.comm, c.cgroup,
	CAST(sum(s.waits) AS INTEGER) AS waits, CAST(sum(s.unmeasured) AS INTEGER) AS unmeasured,
	CAST(sum(s.total_ns) AS INTEGER) AS total_ns,
	CAST((SELECT max(max_ns) FROM t_stint WHERE cgroup_id = c.cgroup_id AND task_id = s.task_id)
		AS INTEGER) AS max_ns,
	CAST(sum(s.run_ns) AS INTEGER) AS run_ns, CAST(sum(s.switch_ins) AS INTEGER) AS switch_ins,
	s.pid, s.prio
FROM cgroups c JOIN t_stint s ON s.cgroup_id = c.cgroup_id
GROUP BY c.cgroup_id, s.task_id, c.host, c.cgroup
HAVING max(s.id) AND (sum(s.switch_ins OR s.run_ns OR s.waiting_ns)
	OR NOT sum(s.sleeping_ns OR s.blocked_ns OR s.stopped_ns OR s.unseen_ns));

CREATE VIEW waits AS
SELECT c.host, s.cgroup_id, s.task_id,
	CAST((w.place >> 15) + coalesce((w.start_ns + w.wait_ns - (SELECT origin_ns FROM t_cgroup l
		JOIN t_run r ON r.id = l.run_id WHERE l.id = s.cgroup_id)) / 1000000000, 0) AS INTEGER)
		AS window_id,
	w.start_ns, w.wait_ns, s.tid, s.comm, c.cgroup, CAST(w.place >> 2 & 8191 AS INTEGER) AS cpu,
	CASE w.place & 3 WHEN 0 THEN 'wakeup' WHEN 1 THEN 'new' ELSE 'preempt' END AS kind,
	CAST(w.waker & 4194303 AS INTEGER) AS waker_tid,
	(SELECT cgroup FROM cgroups WHERE cgroup_id = w.waker >> 22) AS waker_cgroup
FROM t_wait w CROSS JOIN t_stint s ON s.id = w.stint_id
	CROSS JOIN cgroups c ON c.cgroup_id = s.cgroup_id;

CREATE VIEW runs AS
SELECT c.host, s.cgroup_id, s.task_id, t.start_ns, t.run_ns, s.tid, s.comm, c.cgroup, t.cpu
FROM t_turn t CROSS JOIN t_stint s ON s.id = t.stint_id
	CROSS JOIN cgroups c ON c.cgroup_id = s.cgroup_id;

CREATE VIEW worst_waits AS
SELECT c.host, w.cgroup_id, w.id AS wait_id, w.start_ns, w.wait_ns, w.tid, w.comm, c.cgroup, w.cpu,
	w.kind
FROM t_worst w JOIN cgroups c ON c.cgroup_id = w.cgroup_id;

CREATE VIEW worst_wait_blame AS
SELECT w.host, w.cgroup_id, w.wait_id, w.cgroup, b.cause, p.path AS culprit, b.comm, b.wait_ns
FROM worst_waits w JOIN t_worst_part b ON b.worst_id = w.wait_id
	LEFT JOIN t_path p ON p.id = b.culprit_id;

CREATE VIEW blame AS
SELECT host, cgroup_id, cgroup, iif(series.key + 0, 'neighbor', series.key) AS cause,
	(SELECT path FROM t_path WHERE id = series.key + j.key) AS culprit,
	CAST(sum(j.value + 0) AS INTEGER) AS wait_ns
FROM v_blame CROSS JOIN json_each(
		printf('{"self":[%d],"idle":[%d],"unknown":[%d],"throttled":[%d],',
			self_ns, idle_ns, unknown_ns, throttled_ns) || UNPACK(culprits)) series
	CROSS JOIN json_each(series.value) j
WHERE j.value + 0 GROUP BY path_id, cause, series.key + j.key, host, cgroup, cgroup_id;

CREATE VIEW window_blame AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns, cause,
	(SELECT path FROM t_path WHERE id = culprit_id) AS culprit, wait_ns
FROM v_window_blame WHERE kind != 'between';

-- The writer gives a culprit's unnamed rest to a name that is empty.
CREATE VIEW task_blame AS
SELECT host, cgroup_id, cgroup, c.path AS culprit, nullif(n.text, '') AS culprit_comm,
	CAST(sum(j.value + 0) AS INTEGER) AS wait_ns,
	CASE WHEN c.id = b.path_id THEN 'self' ELSE 'neighbor' END AS cause
FROM v_blame b CROSS JOIN json_each('{' || UNPACK(names)) series
	CROSS JOIN json_each(series.value) j ON j.value + 0
	CROSS JOIN t_name n ON n.id = series.key + j.key CROSS JOIN t_path c ON c.id = n.path_id
GROUP BY b.path_id, n.id, host, cgroup, cgroup_id;

CREATE VIEW window_task_blame AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns,
	(SELECT path FROM t_path WHERE id = culprit_id) AS culprit, comm AS culprit_comm, wait_ns,
	CASE WHEN culprit_id = path_id THEN 'self' ELSE 'neighbor' END AS cause, pid AS culprit_pid,
	prio AS culprit_prio, pinned
FROM v_window_task_blame;

CREATE VIEW cgroup_time AS
SELECT host, cgroup_id, cgroup, state,
	CAST(CASE state WHEN 'running' THEN running_ns WHEN 'waiting' THEN waiting_ns
		WHEN 'sleeping' THEN sleeping_ns WHEN 'blocked' THEN blocked_ns
		WHEN 'stopped' THEN stopped_ns ELSE unseen_ns END AS INTEGER) AS time_ns
FROM v_latency CROSS JOIN v_state WHERE subtree = 0 AND time_ns > 0;

CREATE VIEW window_time AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns, state, time_ns FROM v_window_time;

CREATE VIEW task_time AS
SELECT c.host, c.cgroup_id, s.task_id, s.tid, s.comm, c.cgroup, state,
	CAST(sum(CASE state WHEN 'running' THEN running_ns WHEN 'waiting' THEN waiting_ns
		WHEN 'sleeping' THEN sleeping_ns WHEN 'blocked' THEN blocked_ns
		WHEN 'stopped' THEN stopped_ns ELSE unseen_ns END) AS INTEGER) AS time_ns
FROM cgroups c JOIN t_stint s ON s.cgroup_id = c.cgroup_id CROSS JOIN v_state
GROUP BY c.cgroup_id, s.task_id, c.host, c.cgroup, state HAVING max(s.id) AND time_ns > 0;

CREATE VIEW off_cpu AS
SELECT c.host, s.cgroup_id, s.task_id, o.start_ns, o.duration_ns, s.tid, s.comm, c.cgroup,
	CASE WHEN o.stopped THEN 'stopped' ELSE 'blocked' END AS state,
	(SELECT text FROM t_name WHERE id = o.function_id) AS function, o.io,
	CAST(o.waker & 4194303 AS INTEGER) AS waker_tid,
	(SELECT cgroup FROM cgroups WHERE cgroup_id = o.waker >> 22) AS waker_cgroup,
	(SELECT text FROM t_name WHERE id = o.waker_name_id) AS waker_comm, o.cut
FROM t_off_cpu o CROSS JOIN t_stint s ON s.id = o.stint_id
	CROSS JOIN cgroups c ON c.cgroup_id = s.cgroup_id;

CREATE VIEW wakers AS
SELECT p.host, l.cgroup_id, p.cgroup, c.path AS waker_cgroup, nullif(n.text, '') AS waker_comm,
	CAST(sum(j.value * (NOT s.subtree)) AS INTEGER) AS wakeups,
	CAST(sum(j.value * s.subtree) AS INTEGER) AS slept_ns
FROM v_path p JOIN t_wakers w ON w.path_id = p.id
	JOIN t_latency l ON l.path_id = p.id AND l.subtree = 0 CROSS JOIN v_both s
	CROSS JOIN json_each('{' || UNPACK(CASE WHEN s.subtree THEN w.slept ELSE w.wakeups END)) series
	CROSS JOIN json_each(series.value) j ON j.value + 0
	CROSS JOIN t_name n ON n.id = series.key + j.key LEFT JOIN t_path c ON c.id = n.path_id
GROUP BY p.id, n.id, p.host, p.cgroup, l.cgroup_id;

CREATE VIEW incidents AS
SELECT p.host, i.cgroup_id, i.id AS incident_id, p.cgroup, i.start_ns, i.end_ns, i.cause,
	c.path AS culprit, i.culprit_comm, i.delay_ns, i.p99_ns, i.usual_p99_ns, i.culprit_pid,
	i.cause_ns, i.usual_delay_ns, i.ipc, i.usual_ipc
FROM t_incident i JOIN v_path p ON p.id = i.path_id LEFT JOIN t_path c ON c.id = i.culprit_id;

CREATE VIEW counter_samples AS
SELECT c.host, s.cgroup_id, s.window_id, c.cgroup, e.name AS event, s.start_ns, s.duration_ns,
	CAST(s.value AS NUMERIC) AS value, e.unit, CAST(s.raw AS NUMERIC) AS raw,
	CAST(s.enabled_ns AS NUMERIC) AS enabled_ns, CAST(s.running_ns AS NUMERIC) AS running_ns,
	CASE s.status WHEN 0 THEN 'ok' WHEN 1 THEN 'partial' WHEN 2 THEN 'not_counted'
		WHEN 3 THEN 'not_supported' WHEN 4 THEN 'skipped' ELSE 'failed' END AS status,
	CASE WHEN s.self_only THEN 'self' ELSE 'subtree' END AS scope,
	CASE s.origin WHEN 0 THEN 'cgroup' WHEN 1 THEN 'threads' ELSE 'trace' END AS origin,
	e.gauge
FROM v_count s JOIN t_event e ON e.id = s.event_id JOIN cgroups c ON c.cgroup_id = s.cgroup_id;

-- The subquery reads a path's samples once, and gives a JSON array for each event, which json_each()
-- takes apart: SQLite 3.40 allows no other JSON function in a view of a database that it does not
-- trust. The rates are ranked only after grouping, which with PRAGMA threads does not keep an order:
-- places lists their indexes from the lowest rate up, in eleven characters each.
CREATE VIEW counter_stats AS
SELECT p.host, CAST((SELECT value FROM json_each(s.value, '$[0]')) AS INTEGER) AS cgroup_id,
	p.cgroup, e.name AS event,
	CAST((SELECT value FROM json_each(s.value, '$[1]')) AS INTEGER) AS samples,
	CAST((SELECT value FROM json_each(s.value, '$[2]')) AS NUMERIC) AS total,
	CAST((SELECT value FROM json_each(s.value, '$[3]')) AS REAL) AS mean,
	CAST((SELECT value FROM json_each(s.value, '$[4]')) AS REAL) AS stddev,
	CAST((SELECT value FROM json_each(s.value, '$[5]')) AS REAL) AS min,
	CAST((SELECT value FROM json_each(s.value, '$[6]')) AS REAL) AS p50,
	CAST((SELECT value FROM json_each(s.value, '$[7]')) AS REAL) AS p99,
	CAST((SELECT value FROM json_each(s.value, '$[8]')) AS REAL) AS max, e.unit
FROM v_path p CROSS JOIN json_each((
	SELECT lower(printf('{%s}', group_concat(printf('"%d":[%d,%d,%s,%s,%s]',
		event_id, cgroup_id, samples, quote(total), quote(mean),
		(SELECT printf('%s,%s,%s,%s,%s', quote(stddev), quote(least),
			quote((SELECT value FROM json_each(rates,
				printf('$[%d]', substr(places, (n - 1) / 2 * 11 + 2, 9))))),
			quote((SELECT value FROM json_each(rates,
				printf('$[%d]', substr(places, (n * 99 - 1) / 100 * 11 + 2, 9))))),
			quote(most))
		FROM (SELECT sqrt(avg((value - mean) * (value - mean))) AS stddev, min(value) AS least,
				max(value) AS most, group_concat(1000000000 + key) AS places
			FROM (SELECT key, value FROM json_each(rates) ORDER BY value LIMIT -1)))))))
	FROM (SELECT min(event_id) AS event_id, max(cgroup_id) AS cgroup_id, sum(has_value) AS samples,
			sum(amount) AS total, avg(rate) AS mean, count(rate) AS n, printf('[%s]',
				group_concat(printf('%!.20g', rate)) FILTER (WHERE rate NOT NULL)) AS rates
		FROM v_rate WHERE path_id = p.id GROUP BY name))) s
	CROSS JOIN t_event e ON e.id = s.key + 0;

CREATE VIEW cpu_stats AS
SELECT p.host, s.window_id, p.cgroup, w.start_ns, w.duration_ns, s.quota_ns, s.period_ns, s.periods,
	s.throttled_periods, s.throttled_ns, s.burst_ns
FROM t_cpu_stat s JOIN t_window w ON w.id = s.window_id JOIN v_path p ON p.id = s.path_id;

CREATE VIEW quota_advice AS
SELECT p.host, CAST((SELECT max(id) FROM t_cgroup WHERE path_id = p.id) AS INTEGER) AS cgroup_id,
	p.cgroup, q.quota_ns, q.period_ns,
	CAST(q.throttled_periods * 1.0 / q.periods AS REAL) AS throttled_share, q.needed_quota_ns,
	q.burst_ns, q.needed_burst_ns, q.periods, q.too_suppressed AS suppressed, q.last_ns
FROM t_quota q JOIN v_path p ON p.id = q.path_id;

CREATE VIEW pressure AS
SELECT p.host, s.cgroup_id, s.window_id, p.cgroup, w.start_ns, w.duration_ns,
	CASE s.resource WHEN 0 THEN 'cpu' WHEN 1 THEN 'memory' ELSE 'io' END AS resource, s.some_ns,
	s.full_ns
FROM t_pressure s JOIN t_window w ON w.id = s.window_id JOIN v_path p ON p.id = s.path_id;

-- A ratio prefers the counts of all modes, and of all kinds of core.
CREATE VIEW cgroup_metrics AS
SELECT l.host, l.cgroup_id, l.window_id, l.cgroup, l.start_ns, l.duration_ns,
	(SELECT CAST(coalesce(
			CASE WHEN sum(status) = 0 AND l.depth THEN sum(value) * 1.0 / sum(duration_ns) END,
			CASE WHEN l.gap_ns = 0 AND (l.waits OR l.unmeasured OR l.censored OR l.open
				OR l.run_ns OR l.blank) THEN l.run_ns * 1.0 / l.traced_ns END,
			CASE WHEN l.depth OR l.run_kind != 'reel'
				THEN sum(value) * 1.0 / sum(duration_ns) FILTER (WHERE value NOT NULL) END)
			AS REAL)
		FROM v_sample x WHERE x.window_id = l.window_id AND x.path_id = l.path_id
			AND x.generic = 'task-clock' AND x.name = (SELECT min(name) FROM v_sample y
				WHERE y.window_id = l.window_id AND y.path_id = l.path_id
					AND y.generic = 'task-clock'))
		AS cpus_used,
	(SELECT CAST(sum(above) / sum(below) AS REAL) FROM v_ratio x
		WHERE x.window_id = l.window_id AND x.path_id = l.path_id
			AND x.name = 'instructions/cycles'
		GROUP BY modes, pmu != '' ORDER BY modes, pmu != '') AS ipc,
	(SELECT CAST(sum(above) * 1000 / sum(below) AS REAL) FROM v_ratio x
		WHERE x.window_id = l.window_id AND x.path_id = l.path_id
			AND x.name = 'cache-misses/instructions'
		GROUP BY modes, pmu != '' ORDER BY modes, pmu != '') AS cache_mpki,
	(SELECT CAST(sum(above) / sum(below) AS REAL) FROM v_ratio x
		WHERE x.window_id = l.window_id AND x.path_id = l.path_id
			AND x.name = 'branch-misses/branches'
		GROUP BY modes, pmu != '' ORDER BY modes, pmu != '') AS branch_miss_ratio,
	(SELECT throttled_ns FROM t_cpu_stat WHERE window_id = l.window_id AND path_id = l.path_id)
		AS throttled_ns
FROM v_row l
WHERE l.kind != 'between' AND (l.subtree OR l.leaf)
	AND (l.waits OR l.unmeasured OR l.censored OR l.open OR l.run_ns OR l.blank
		OR EXISTS (SELECT 1 FROM v_sample x WHERE x.window_id = l.window_id AND x.path_id = l.path_id));

CREATE VIEW gaps AS
SELECT r.host, g.start_ns, g.end_ns, g.cpu, g.reason, g.lost_events
FROM t_gap g JOIN v_run r ON r.id = g.run_id;

CREATE VIEW errors AS
SELECT r.host, e.cgroup_id, e.time_ns, c.cgroup, e.event, e.operation, e.errno, e.count
FROM t_error e JOIN v_run r ON r.id = e.run_id LEFT JOIN cgroups c ON c.cgroup_id = e.cgroup_id;

-- A partial file takes its counts from its windows, unless some are of schema 1 and have none.
CREATE VIEW sources AS
SELECT r.host, s.path, s.kernel, r.clock, CAST(s.from_ns AS INTEGER) AS start_ns,
	CAST(s.to_ns AS INTEGER) AS end_ns,
	CAST(coalesce(CASE WHEN partial THEN (SELECT iif(count(*) = count(events), total(events), NULL)
		FROM v_source_window WHERE run_id = s.run_id AND path = s.path) END,
		s.events) AS INTEGER) AS events,
	CAST(coalesce(CASE WHEN partial THEN (SELECT iif(count(*) = count(events), total(switches), NULL)
		FROM v_source_window WHERE run_id = s.run_id AND path = s.path) END,
		s.switches) AS INTEGER) AS switches,
	CAST(CASE WHEN partial THEN (SELECT total(lost_events) FROM t_gap
		WHERE +run_id = s.run_id AND start_ns BETWEEN s.from_ns AND s.to_ns)
		ELSE s.lost_events END AS INTEGER) AS lost_events,
	r.kind, r.uid AS run, r.has_wakeups, r.omitted_switches, r.min_wait_ns
FROM v_source s JOIN v_run r ON r.id = s.run_id
WHERE NOT partial OR s.from_ns <= s.to_ns;

CREATE VIEW facts AS
SELECT r.host, r.uid AS run, f.key, f.value FROM t_fact f JOIN v_run r ON r.id = f.run_id;
