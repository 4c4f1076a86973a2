-- SPDX-License-Identifier: Apache-2.0
--
-- Schema 1, by which its databases are recognized and upgraded. Never edit a statement.

CREATE TABLE t_host (
	id INTEGER PRIMARY KEY,
	name TEXT NOT NULL UNIQUE
);

-- One input: a recorder's run, or a foreign file. clock is 'epoch' or 'trace'. omitted_switches
-- counts the times that a CPU's prev_pid was not its last next_pid.
CREATE TABLE t_run (
	id INTEGER PRIMARY KEY,
	host_id INTEGER NOT NULL,
	uid TEXT NOT NULL,
	kind TEXT NOT NULL,
	clock TEXT NOT NULL DEFAULT 'trace',
	has_wakeups INTEGER NOT NULL DEFAULT 1,
	omitted_switches INTEGER NOT NULL DEFAULT 0,
	min_wait_ns INTEGER NOT NULL DEFAULT 0,
	UNIQUE (host_id, uid)
);

-- The stretches of a run that are held, on its own clock: what --append skips.
CREATE TABLE t_held (
	run_id INTEGER NOT NULL,
	from_ns INTEGER NOT NULL,
	to_ns INTEGER NOT NULL,
	last_window_id INTEGER,
	PRIMARY KEY (run_id, from_ns)
) WITHOUT ROWID;

CREATE TABLE t_source (
	run_id INTEGER NOT NULL,
	path TEXT NOT NULL,
	kernel TEXT,
	start_ns INTEGER,
	end_ns INTEGER,
	events INTEGER NOT NULL,
	switches INTEGER NOT NULL,
	lost_events INTEGER NOT NULL,
	PRIMARY KEY (run_id, path)
) WITHOUT ROWID;

CREATE TABLE t_fact (
	run_id INTEGER NOT NULL,
	key TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY (run_id, key)
) WITHOUT ROWID;

-- A cgroup's name on a host. The root has depth 0. So has '(unknown)', which lies below nothing.
CREATE TABLE t_path (
	id INTEGER PRIMARY KEY,
	host_id INTEGER NOT NULL,
	path TEXT NOT NULL,
	parent_id INTEGER,
	depth INTEGER NOT NULL,
	UNIQUE (host_id, path)
);

-- One life of a path.
CREATE TABLE t_cgroup (
	id INTEGER PRIMARY KEY,
	run_id INTEGER NOT NULL,
	key INTEGER NOT NULL,
	path_id INTEGER NOT NULL,
	parent_id INTEGER,
	first_ns INTEGER NOT NULL,
	last_ns INTEGER NOT NULL,
	removed INTEGER NOT NULL DEFAULT 0,
	matched INTEGER NOT NULL DEFAULT 0,
	UNIQUE (run_id, key)
);

-- kind is 'recorded' for an input's own window, 'between' for the traced time between two of
-- those, and 'interval' for one that replay cut. traced_ns is how much of it was traced without
-- loss, and gap_ns how much lay in gaps. key_ns is its start on the run's own clock, before any
-- clipping, so it is the same in every database; NULL where that was not seen.
CREATE TABLE t_window (
	id INTEGER PRIMARY KEY,
	run_id INTEGER NOT NULL,
	kind TEXT NOT NULL,
	start_ns INTEGER NOT NULL,
	duration_ns INTEGER,
	complete INTEGER NOT NULL,
	traced_ns INTEGER NOT NULL,
	gap_ns INTEGER NOT NULL,
	key_ns INTEGER
);

-- A path's figures for a window: with subtree 0 of the threads directly in it, with 1 of its
-- descendants too. There is a row wherever a thread ran or waited.
--
-- buckets is {"bucket":count} and culprits is {"t_path.id":ns}, both JSON. Blame is kept only where
-- subtree is 0. Waits that were under way where the data ends are in open and max_open_ns, not in
-- censored, so that --append can take them back.
CREATE TABLE t_window_latency (
	window_id INTEGER NOT NULL,
	path_id INTEGER NOT NULL,
	subtree INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL,
	waits INTEGER NOT NULL,
	total_ns INTEGER NOT NULL,
	min_ns INTEGER,
	max_ns INTEGER,
	buckets TEXT NOT NULL,
	p50_ns INTEGER,
	p90_ns INTEGER,
	p95_ns INTEGER,
	p99_ns INTEGER,
	p999_ns INTEGER,
	unmeasured INTEGER NOT NULL,
	censored INTEGER NOT NULL,
	max_censored_ns INTEGER NOT NULL,
	run_ns INTEGER NOT NULL,
	open INTEGER NOT NULL,
	max_open_ns INTEGER NOT NULL,
	self_ns INTEGER,
	idle_ns INTEGER,
	unknown_ns INTEGER,
	throttled_ns INTEGER,
	culprits TEXT,
	UNIQUE (window_id, path_id, subtree)
);
CREATE INDEX t_window_latency_open ON t_window_latency (path_id, subtree) WHERE open > 0;

-- The same over all windows.
CREATE TABLE t_latency (
	path_id INTEGER NOT NULL,
	subtree INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL,
	waits INTEGER NOT NULL,
	total_ns INTEGER NOT NULL,
	min_ns INTEGER,
	max_ns INTEGER,
	buckets TEXT NOT NULL,
	p50_ns INTEGER,
	p90_ns INTEGER,
	p95_ns INTEGER,
	p99_ns INTEGER,
	p999_ns INTEGER,
	unmeasured INTEGER NOT NULL,
	censored INTEGER NOT NULL,
	max_censored_ns INTEGER NOT NULL,
	run_ns INTEGER NOT NULL,
	open INTEGER NOT NULL DEFAULT 0,
	max_open_ns INTEGER NOT NULL DEFAULT 0,
	UNIQUE (path_id, subtree)
);

-- A path's blame over all windows is the sum of its rows here: about one for each run.
CREATE TABLE t_blame (
	path_id INTEGER NOT NULL,
	self_ns INTEGER NOT NULL,
	idle_ns INTEGER NOT NULL,
	unknown_ns INTEGER NOT NULL,
	throttled_ns INTEGER NOT NULL,
	culprits TEXT NOT NULL
);
CREATE INDEX t_blame_path ON t_blame (path_id);

-- A stretch of a thread's life in one cgroup under one name. task_id is the id of its first.
CREATE TABLE t_stint (
	id INTEGER PRIMARY KEY,
	task_id INTEGER NOT NULL,
	tid INTEGER NOT NULL,
	comm TEXT NOT NULL,
	cgroup_id INTEGER NOT NULL,
	waits INTEGER NOT NULL,
	unmeasured INTEGER NOT NULL,
	total_ns INTEGER NOT NULL,
	max_ns INTEGER,
	run_ns INTEGER NOT NULL,
	switch_ins INTEGER NOT NULL
);

-- A wait and the run that followed it; either is NULL if it was not measured, and a run stops at
-- a gap. It has the most rows by far, so it has few columns and no index: place holds the kind in
-- its lowest 2 bits, the CPU in the next 13, and the window's id in the rest.
CREATE TABLE t_wait (
	start_ns INTEGER,
	wait_ns INTEGER,
	run_ns INTEGER,
	stint_id INTEGER,
	place INTEGER
);

-- Each cgroup's longest waits, whatever --min-wait was, and what held the CPU meanwhile.
CREATE TABLE t_worst (
	id INTEGER PRIMARY KEY,
	cgroup_id INTEGER NOT NULL,
	start_ns INTEGER NOT NULL,
	wait_ns INTEGER NOT NULL,
	tid INTEGER NOT NULL,
	comm TEXT NOT NULL,
	cpu INTEGER NOT NULL,
	kind TEXT NOT NULL
);

CREATE TABLE t_worst_part (
	worst_id INTEGER NOT NULL,
	rank INTEGER NOT NULL,
	cause TEXT NOT NULL,
	culprit_id INTEGER NOT NULL,
	comm TEXT,
	wait_ns INTEGER NOT NULL,
	PRIMARY KEY (worst_id, rank)
) WITHOUT ROWID;

CREATE TABLE t_event (
	id INTEGER PRIMARY KEY,
	name TEXT NOT NULL,
	unit TEXT NOT NULL,
	gauge INTEGER NOT NULL,
	UNIQUE (name, unit, gauge)
);

-- status is an enum sample_status, and origin an enum counts_origin.
CREATE TABLE t_sample (
	window_id INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL,
	event_id INTEGER NOT NULL,
	start_ns INTEGER NOT NULL,
	duration_ns INTEGER,
	value,
	raw,
	enabled_ns,
	running_ns,
	status INTEGER NOT NULL,
	self_only INTEGER NOT NULL,
	origin INTEGER NOT NULL,
	PRIMARY KEY (window_id, cgroup_id, event_id)
) WITHOUT ROWID;

-- What a path's cpu.stat gained in a window. The path is one of the cpu hierarchy.
CREATE TABLE t_cpu_stat (
	window_id INTEGER NOT NULL,
	path_id INTEGER NOT NULL,
	quota_ns INTEGER,
	period_ns INTEGER NOT NULL,
	periods INTEGER NOT NULL,
	throttled_periods INTEGER NOT NULL,
	throttled_ns INTEGER NOT NULL,
	PRIMARY KEY (window_id, path_id)
) WITHOUT ROWID;

CREATE TABLE t_gap (
	run_id INTEGER NOT NULL,
	start_ns INTEGER NOT NULL,
	end_ns INTEGER NOT NULL,
	cpu INTEGER,
	reason TEXT NOT NULL,
	lost_events INTEGER
);

CREATE TABLE t_error (
	run_id INTEGER NOT NULL,
	time_ns INTEGER NOT NULL,
	cgroup_id INTEGER,
	event TEXT,
	operation TEXT NOT NULL,
	errno INTEGER,
	count INTEGER NOT NULL
);

-- Private views (v_*), which the public ones share.

CREATE VIEW v_path AS
SELECT p.id, h.name AS host, p.path AS cgroup, p.parent_id, p.depth
FROM t_path p JOIN t_host h ON h.id = p.host_id;

CREATE VIEW v_run AS
SELECT r.*, h.name AS host FROM t_run r JOIN t_host h ON h.id = r.host_id;

CREATE VIEW v_latency AS
SELECT l.*, p.host, p.cgroup, p.depth, censored + open AS all_censored,
	CASE WHEN censored + open THEN max(max_censored_ns, max_open_ns) END AS longest_censored_ns,
	total_ns / waits AS mean_ns
FROM t_latency l JOIN v_path p ON p.id = l.path_id;

CREATE VIEW v_window_latency AS
SELECT l.*, p.host, p.cgroup, p.depth, w.kind, w.start_ns, w.duration_ns, w.gap_ns,
	censored + open AS all_censored,
	CASE WHEN censored + open THEN max(max_censored_ns, max_open_ns) END AS longest_censored_ns,
	total_ns / waits AS mean_ns
FROM t_window_latency l JOIN t_window w ON w.id = l.window_id JOIN v_path p ON p.id = l.path_id;

CREATE VIEW v_blame AS
SELECT b.*, l.host, l.cgroup_id, l.cgroup,
	(SELECT count(*) FROM t_blame WHERE path_id = b.path_id) AS row_count
FROM v_latency l JOIN t_blame b USING (path_id) WHERE l.subtree = 0;

CREATE VIEW v_window_blame AS
SELECT l.window_id, l.path_id, l.cgroup_id, 'neighbor' AS cause,
	CAST(j.key AS INTEGER) AS culprit_id, CAST(j.value AS INTEGER) AS wait_ns
FROM t_window_latency l, json_each(l.culprits) j WHERE l.subtree = 0
UNION ALL SELECT window_id, path_id, cgroup_id, 'self', 0, self_ns
FROM t_window_latency WHERE self_ns > 0
UNION ALL SELECT window_id, path_id, cgroup_id, 'idle', 0, idle_ns
FROM t_window_latency WHERE idle_ns > 0
UNION ALL SELECT window_id, path_id, cgroup_id, 'unknown', 0, unknown_ns
FROM t_window_latency WHERE unknown_ns > 0
UNION ALL SELECT window_id, path_id, cgroup_id, 'throttled', 0, throttled_ns
FROM t_window_latency WHERE throttled_ns > 0;

-- Public views. A CAST lets a column be compared with a number that is bound as text.

CREATE VIEW cgroups AS
SELECT p.host, c.id AS cgroup_id, p.cgroup, c.parent_id, c.first_ns, c.last_ns, p.depth, c.removed,
	c.matched
FROM t_cgroup c JOIN v_path p ON p.id = c.path_id;

CREATE VIEW windows AS
SELECT r.host, w.id AS window_id, w.start_ns, w.duration_ns, w.kind, w.complete, w.traced_ns,
	w.gap_ns
FROM t_window w JOIN v_run r ON r.id = w.run_id;

CREATE VIEW cgroup_latency AS
SELECT host, cgroup_id, cgroup, waits, unmeasured, all_censored AS censored,
	longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns, p50_ns, p90_ns, p95_ns,
	p99_ns, p999_ns, max_ns, run_ns, depth
FROM v_latency WHERE subtree = 0;

CREATE VIEW subtree_latency AS
SELECT host, cgroup_id, cgroup, waits, unmeasured, all_censored AS censored,
	longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns, p50_ns, p90_ns, p95_ns,
	p99_ns, p999_ns, max_ns, run_ns, depth
FROM v_latency WHERE subtree = 1;

CREATE VIEW window_latency AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns, waits, unmeasured,
	all_censored AS censored, longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns,
	p50_ns, p90_ns, p95_ns, p99_ns, p999_ns, max_ns, run_ns, depth, gap_ns
FROM v_window_latency WHERE subtree = 0 AND kind != 'between';

CREATE VIEW subtree_window_latency AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns, waits, unmeasured,
	all_censored AS censored, longest_censored_ns AS max_censored_ns, total_ns, mean_ns, min_ns,
	p50_ns, p90_ns, p95_ns, p99_ns, p999_ns, max_ns, run_ns, depth, gap_ns
FROM v_window_latency WHERE subtree = 1 AND kind != 'between';

CREATE VIEW latency_histogram AS
SELECT host, cgroup_id, cgroup, CAST((bucket - 64 * shift) << shift AS INTEGER) AS lo_ns,
	CAST((bucket - 64 * shift + 1) << shift AS INTEGER) AS hi_ns, count
FROM (SELECT l.*, j.key + 0 AS bucket, max(j.key / 64 - 1, 0) AS shift,
		CAST(j.value AS INTEGER) AS count
	FROM v_latency l CROSS JOIN json_each(l.buckets) j WHERE l.subtree = 0);

CREATE VIEW window_histogram AS
SELECT host, cgroup_id, window_id, cgroup, start_ns, duration_ns,
	CAST((bucket - 64 * shift) << shift AS INTEGER) AS lo_ns,
	CAST((bucket - 64 * shift + 1) << shift AS INTEGER) AS hi_ns, count
FROM (SELECT l.*, j.key + 0 AS bucket, max(j.key / 64 - 1, 0) AS shift,
		CAST(j.value AS INTEGER) AS count
	FROM v_window_latency l CROSS JOIN json_each(l.buckets) j WHERE l.subtree = 0);

CREATE VIEW task_latency AS
SELECT c.host, t.cgroup_id, t.task_id, s.tid, s.comm, c.cgroup, t.waits, t.unmeasured, t.total_ns,
	t.max_ns, t.run_ns, t.switch_ins
FROM (SELECT task_id, cgroup_id, max(id) AS last_id, sum(waits) AS waits,
		sum(unmeasured) AS unmeasured, sum(total_ns) AS total_ns, max(max_ns) AS max_ns,
		sum(run_ns) AS run_ns, sum(switch_ins) AS switch_ins
	FROM t_stint GROUP BY task_id, cgroup_id) t
	JOIN t_stint s ON s.id = t.last_id JOIN cgroups c ON c.cgroup_id = t.cgroup_id;

CREATE VIEW waits AS
SELECT c.host, s.cgroup_id, s.task_id, CAST(w.place >> 15 AS INTEGER) AS window_id, w.start_ns,
	w.wait_ns, s.tid, s.comm, c.cgroup, CAST(w.place >> 2 & 8191 AS INTEGER) AS cpu,
	CASE w.place & 3 WHEN 0 THEN 'wakeup' WHEN 1 THEN 'new' ELSE 'preempt' END AS kind
FROM t_wait w CROSS JOIN t_stint s ON s.id = w.stint_id
	CROSS JOIN cgroups c ON c.cgroup_id = s.cgroup_id
WHERE w.wait_ns IS NOT NULL;

CREATE VIEW runs AS
SELECT c.host, s.cgroup_id, s.task_id, w.start_ns + coalesce(w.wait_ns, 0) AS start_ns, w.run_ns,
	s.tid, s.comm, c.cgroup, CAST(w.place >> 2 & 8191 AS INTEGER) AS cpu
FROM t_wait w CROSS JOIN t_stint s ON s.id = w.stint_id
	CROSS JOIN cgroups c ON c.cgroup_id = s.cgroup_id
WHERE w.run_ns IS NOT NULL;

CREATE VIEW worst_waits AS
SELECT c.host, w.cgroup_id, w.id AS wait_id, w.start_ns, w.wait_ns, w.tid, w.comm, c.cgroup, w.cpu,
	w.kind
FROM t_worst w JOIN cgroups c ON c.cgroup_id = w.cgroup_id;

CREATE VIEW worst_wait_blame AS
SELECT w.host, w.cgroup_id, w.wait_id, w.cgroup, b.cause, p.path AS culprit, b.comm, b.wait_ns
FROM worst_waits w JOIN t_worst_part b ON b.worst_id = w.wait_id
	LEFT JOIN t_path p ON p.id = b.culprit_id;

-- Grouping is slow, so a path with one row is spared it.
CREATE VIEW blame AS
SELECT host, cgroup_id, cgroup, 'neighbor' AS cause, c.path AS culprit,
	CAST(j.value AS INTEGER) AS wait_ns
FROM v_blame b CROSS JOIN json_each(b.culprits) j CROSS JOIN t_path c ON c.id = j.key + 0
WHERE row_count = 1
UNION ALL
SELECT host, cgroup_id, cgroup, 'neighbor', c.path, CAST(sum(j.value) AS INTEGER)
FROM v_blame b CROSS JOIN json_each(b.culprits) j CROSS JOIN t_path c ON c.id = j.key + 0
WHERE row_count > 1 GROUP BY cgroup_id, host, cgroup, c.path
UNION ALL
SELECT host, cgroup_id, cgroup, cause, NULL, CAST(sum(CASE cause WHEN 'self' THEN self_ns
	WHEN 'idle' THEN idle_ns WHEN 'unknown' THEN unknown_ns ELSE throttled_ns END) AS INTEGER) AS ns
FROM v_blame, (SELECT 'self' AS cause UNION ALL VALUES ('idle'), ('unknown'), ('throttled'))
GROUP BY cgroup_id, host, cgroup, cause HAVING ns > 0;

CREATE VIEW window_blame AS
SELECT p.host, b.cgroup_id, b.window_id, p.cgroup, w.start_ns, w.duration_ns, b.cause,
	c.path AS culprit, b.wait_ns
FROM v_window_blame b JOIN t_window w ON w.id = b.window_id JOIN v_path p ON p.id = b.path_id
	LEFT JOIN t_path c ON c.id = b.culprit_id
WHERE w.kind != 'between';

CREATE VIEW counter_samples AS
SELECT c.host, s.cgroup_id, s.window_id, c.cgroup, e.name AS event, s.start_ns, s.duration_ns,
	s.value, e.unit, s.raw, s.enabled_ns, s.running_ns,
	CASE s.status WHEN 0 THEN 'ok' WHEN 1 THEN 'partial' WHEN 2 THEN 'not_counted'
		WHEN 3 THEN 'not_supported' WHEN 4 THEN 'skipped' ELSE 'failed' END AS status,
	CASE WHEN s.self_only THEN 'self' ELSE 'subtree' END AS scope,
	CASE s.origin WHEN 0 THEN 'cgroup' WHEN 1 THEN 'threads' ELSE 'trace' END AS origin,
	e.gauge
FROM t_sample s JOIN t_event e ON e.id = s.event_id JOIN cgroups c ON c.cgroup_id = s.cgroup_id;

CREATE VIEW counter_stats AS
WITH rated AS (
	SELECT host, cgroup_id, cgroup, event, unit, gauge, value,
		CASE WHEN gauge THEN value * 1.0 ELSE value * 1e9 / duration_ns END AS rate
	FROM counter_samples
), ranked AS (
	SELECT *, count(rate) OVER series AS n, avg(rate) OVER series AS mean,
		row_number() OVER (series ORDER BY rate NULLS LAST) AS rank
	FROM rated WINDOW series AS (PARTITION BY host, cgroup, event)
)
SELECT host, max(cgroup_id) AS cgroup_id, cgroup, event, count(value) AS samples,
	CASE WHEN NOT gauge THEN sum(value) END AS total, mean,
	sqrt(avg((rate - mean) * (rate - mean))) AS stddev, min(rate) AS min,
	min(rate) FILTER (WHERE rank * 2 >= n) AS p50,
	min(rate) FILTER (WHERE rank * 100 >= n * 99) AS p99, max(rate) AS max, unit
FROM ranked GROUP BY host, cgroup, event;

CREATE VIEW cpu_stats AS
SELECT p.host, s.window_id, p.cgroup, w.start_ns, w.duration_ns, s.quota_ns, s.period_ns, s.periods,
	s.throttled_periods, s.throttled_ns
FROM t_cpu_stat s JOIN t_window w ON w.id = s.window_id JOIN v_path p ON p.id = s.path_id;

CREATE VIEW cgroup_metrics AS
WITH part AS (
	SELECT s.window_id, c.path_id, s.cgroup_id, e.name, s.value, s.duration_ns, s.status
	FROM t_sample s JOIN t_event e ON e.id = s.event_id JOIN t_cgroup c ON c.id = s.cgroup_id
	UNION ALL
	SELECT window_id, path_id, cgroup_id, NULL, run_ns, NULL, NULL
	FROM t_window_latency WHERE subtree = 1
), pivot AS (
	SELECT window_id, path_id, max(cgroup_id) AS cgroup_id,
		sum(value) FILTER (WHERE name IS NULL) AS run_ns,
		sum(value) FILTER (WHERE name = 'task-clock') AS clock_ns,
		sum(duration_ns) FILTER (WHERE name = 'task-clock' AND value NOT NULL) AS clocked_ns,
		max(status) FILTER (WHERE name = 'task-clock') = 0 AS clock_is_whole,
		sum(value) FILTER (WHERE name = 'cycles') AS cycles,
		sum(value) FILTER (WHERE name = 'instructions') AS instructions,
		sum(value) FILTER (WHERE name = 'cache-misses') AS cache_misses,
		sum(value) FILTER (WHERE name = 'branches') AS branches,
		sum(value) FILTER (WHERE name = 'branch-misses') AS branch_misses
	FROM part GROUP BY window_id, path_id
)
SELECT p.host, m.cgroup_id, m.window_id, p.cgroup, w.start_ns, w.duration_ns,
	coalesce(CASE WHEN clock_is_whole AND p.depth THEN clock_ns * 1.0 / clocked_ns END,
		CASE WHEN w.gap_ns = 0 THEN run_ns * 1.0 / w.traced_ns END,
		CASE WHEN p.depth OR r.kind != 'reel' THEN clock_ns * 1.0 / clocked_ns END) AS cpus_used,
	instructions * 1.0 / cycles AS ipc, cache_misses * 1000.0 / instructions AS cache_mpki,
	branch_misses * 1.0 / branches AS branch_miss_ratio, q.throttled_ns
FROM pivot m JOIN t_window w ON w.id = m.window_id JOIN v_path p ON p.id = m.path_id
	JOIN t_run r ON r.id = w.run_id
	LEFT JOIN t_cpu_stat q ON q.window_id = m.window_id AND q.path_id = m.path_id
WHERE w.kind != 'between';

CREATE VIEW gaps AS
SELECT r.host, g.start_ns, g.end_ns, g.cpu, g.reason, g.lost_events
FROM t_gap g JOIN v_run r ON r.id = g.run_id;

CREATE VIEW errors AS
SELECT r.host, e.cgroup_id, e.time_ns, c.cgroup, e.event, e.operation, e.errno, e.count
FROM t_error e JOIN v_run r ON r.id = e.run_id LEFT JOIN cgroups c ON c.cgroup_id = e.cgroup_id;

CREATE VIEW sources AS
SELECT r.host, s.path, s.kernel, r.clock, s.start_ns, s.end_ns, s.events, s.switches, s.lost_events,
	r.kind, r.uid AS run, r.has_wakeups, r.omitted_switches, r.min_wait_ns
FROM t_source s JOIN v_run r ON r.id = s.run_id;

CREATE VIEW facts AS
SELECT r.host, r.uid AS run, f.key, f.value FROM t_fact f JOIN v_run r ON r.id = f.run_id;
