-- SPDX-License-Identifier: Apache-2.0
--
-- The tables, which are private. A database is compared with this text, so any change inside a
-- statement needs a new SCHEMA_VERSION and an upgrade. All text has been through text_escape(), and
-- every blob is a list of packed.h.
--
-- The large tables are in order of time, so that a writer touches only their last pages and
-- dropping the past frees whole ones.

CREATE TABLE t_host (
	id INTEGER PRIMARY KEY,
	name TEXT NOT NULL UNIQUE
);

-- One input: a recorder's run, or a foreign file. clock is 'epoch' or 'trace'. omitted_switches
-- counts the times that a CPU's prev_pid was not its last next_pid. interval_ns is 0 where latency
-- follows the input's own windows, and NULL if schema 1 had not completed one of --interval. dropped
-- says that --keep has moved stored_from_ns. last_window_id is the last complete window, of the
-- input's own if it has any. origin_ns is for t_wait.place, and never changes.
CREATE TABLE t_run (
	id INTEGER PRIMARY KEY,
	host_id INTEGER NOT NULL,
	uid TEXT NOT NULL,
	kind TEXT NOT NULL,
	clock TEXT NOT NULL DEFAULT 'trace',
	has_wakeups INTEGER NOT NULL DEFAULT 1,
	omitted_switches INTEGER NOT NULL DEFAULT 0,
	min_wait_ns INTEGER NOT NULL DEFAULT 0,
	interval_ns INTEGER,
	stored_from_ns INTEGER,
	stored_to_ns INTEGER,
	dropped INTEGER NOT NULL DEFAULT 0,
	last_window_id INTEGER,
	origin_ns INTEGER,
	UNIQUE (host_id, uid)
);

-- The spans of a run that have been counted, on its own clock: what --append skips. They outlive
-- what --keep drops.
CREATE TABLE t_span (
	run_id INTEGER NOT NULL,
	from_ns INTEGER NOT NULL,
	to_ns INTEGER NOT NULL,
	last_window_id INTEGER,
	PRIMARY KEY (run_id, from_ns)
) WITHOUT ROWID;

-- The counts are of what was read. If the file is partial, that is not what is stored.
CREATE TABLE t_source (
	run_id INTEGER NOT NULL,
	path TEXT NOT NULL,
	kernel TEXT,
	start_ns INTEGER,
	end_ns INTEGER,
	events INTEGER NOT NULL,
	switches INTEGER NOT NULL,
	lost_events INTEGER NOT NULL,
	partial INTEGER NOT NULL,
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
CREATE INDEX t_path_name ON t_path (path);
CREATE INDEX t_path_parent ON t_path (parent_id);
-- Without this, SQLite makes such an index for a query, and expects few paths of each depth.
CREATE INDEX t_path_depth ON t_path (depth);

-- One life of a path. Its samples lie in the windows whose ids are from sampled_from to sampled_to,
-- and counted_window_id is the last complete window in which one of them is ok.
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
	name TEXT,
	weight INTEGER,
	sampled_from INTEGER,
	sampled_to INTEGER,
	counted_window_id INTEGER,
	UNIQUE (run_id, key)
);
CREATE INDEX t_cgroup_path ON t_cgroup (path_id);

-- A process's name within a path, or with a path_id of 0 that of a thread or kernel function.
CREATE TABLE t_name (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	path_id INTEGER NOT NULL,
	text TEXT NOT NULL,
	UNIQUE (path_id, text)
);

-- A process as the windows of one hour name it among their culprits. pid is 0 where it is not
-- known, and prio is as an event has it.
CREATE TABLE t_process (
	id INTEGER PRIMARY KEY,
	hour INTEGER NOT NULL,
	name_id INTEGER NOT NULL,
	pid INTEGER NOT NULL,
	prio INTEGER NOT NULL,
	pinned INTEGER NOT NULL
);
CREATE INDEX t_process_hour ON t_process (hour, name_id, pid);

-- kind is 'recorded' for an input's own window, 'between' for the traced time between two of
-- those, and 'interval' for one that replay cut. traced_ns is how much of it was traced without
-- loss, and gap_ns how much lay in gaps. key_ns is its start on the run's own clock, before any
-- clipping, so it is the same in every database; NULL where that was not seen. compacted_ns is the
-- longest interval for which compact has dealt with it, and merged how many it then stands for.
CREATE TABLE t_window (
	id INTEGER PRIMARY KEY,
	run_id INTEGER NOT NULL,
	kind TEXT NOT NULL,
	start_ns INTEGER NOT NULL,
	duration_ns INTEGER,
	complete INTEGER NOT NULL,
	traced_ns INTEGER NOT NULL,
	gap_ns INTEGER NOT NULL,
	key_ns INTEGER,
	events INTEGER,
	switches INTEGER,
	merged INTEGER NOT NULL DEFAULT 0,
	merged_end_ns INTEGER,
	compacted_ns INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX t_window_start ON t_window (start_ns);
CREATE INDEX t_window_run ON t_window (run_id, start_ns);
CREATE INDEX t_window_key ON t_window (run_id, key_ns);
CREATE INDEX t_window_compacted ON t_window (run_id, compacted_ns, start_ns);

-- A path's figures for a window, in two rows: its own, of the threads directly in it, and its
-- subtree's. Where the two would be the same there is only the first, and leaf is 1. A path that has
-- only samples has an empty subtree's row, for cgroup_metrics.
--
-- row_id holds 1 for an own row in its lowest bit, the path's id in the next 27, and the window's in
-- the rest. So the table needs no index, and rows written in that order fill their pages.
--
-- buckets holds a count by bucket, culprits nanoseconds by t_path.id, and processes the largest
-- shares by t_process.id; those and the rest of the blame are only in own rows. A percentile is
-- stored only where it is lower than max_ns. blank counts the times that a thread ran and left no
-- other figure. The six columns after it are the states, two of which are kept as what they have
-- more than a figure that they mostly equal. Waits that were under way where the data ends are in
-- open and max_open_ns, not in censored, so that --append can take them back.
CREATE TABLE t_window_latency (
	row_id INTEGER PRIMARY KEY,
	cgroup_id INTEGER NOT NULL,
	waits INTEGER NOT NULL DEFAULT 0,
	total_ns INTEGER NOT NULL DEFAULT 0,
	min_ns INTEGER,
	max_ns INTEGER,
	buckets BLOB,
	low50_ns INTEGER,
	low90_ns INTEGER,
	low95_ns INTEGER,
	low99_ns INTEGER,
	low999_ns INTEGER,
	unmeasured INTEGER NOT NULL DEFAULT 0,
	censored INTEGER NOT NULL DEFAULT 0,
	max_censored_ns INTEGER NOT NULL DEFAULT 0,
	run_ns INTEGER NOT NULL DEFAULT 0,
	pinned_ns INTEGER NOT NULL DEFAULT 0,
	blank INTEGER NOT NULL DEFAULT 0,
	unseen_ns INTEGER NOT NULL DEFAULT 0,
	more_running_ns INTEGER NOT NULL DEFAULT 0,
	more_waiting_ns INTEGER NOT NULL DEFAULT 0,
	sleeping_ns INTEGER NOT NULL DEFAULT 0,
	blocked_ns INTEGER NOT NULL DEFAULT 0,
	stopped_ns INTEGER NOT NULL DEFAULT 0,
	open INTEGER NOT NULL DEFAULT 0,
	max_open_ns INTEGER NOT NULL DEFAULT 0,
	leaf INTEGER NOT NULL DEFAULT 0,
	self_ns INTEGER,
	idle_ns INTEGER,
	unknown_ns INTEGER,
	throttled_ns INTEGER,
	culprits BLOB,
	processes BLOB,
	p50_ns INTEGER AS (coalesce(low50_ns, max_ns)),
	p90_ns INTEGER AS (coalesce(low90_ns, max_ns)),
	p95_ns INTEGER AS (coalesce(low95_ns, max_ns)),
	p99_ns INTEGER AS (coalesce(low99_ns, max_ns)),
	p999_ns INTEGER AS (coalesce(low999_ns, max_ns)),
	running_ns INTEGER AS (run_ns + more_running_ns),
	waiting_ns INTEGER AS (total_ns + more_waiting_ns)
);
CREATE INDEX t_window_latency_open ON t_window_latency (open) WHERE open > 0;

-- The same over all windows. Here a subtree's row has buckets too.
CREATE TABLE t_latency (
	path_id INTEGER NOT NULL,
	subtree INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL,
	waits INTEGER NOT NULL DEFAULT 0,
	total_ns INTEGER NOT NULL DEFAULT 0,
	min_ns INTEGER,
	max_ns INTEGER,
	buckets BLOB,
	low50_ns INTEGER,
	low90_ns INTEGER,
	low95_ns INTEGER,
	low99_ns INTEGER,
	low999_ns INTEGER,
	unmeasured INTEGER NOT NULL DEFAULT 0,
	censored INTEGER NOT NULL DEFAULT 0,
	max_censored_ns INTEGER NOT NULL DEFAULT 0,
	run_ns INTEGER NOT NULL DEFAULT 0,
	pinned_ns INTEGER NOT NULL DEFAULT 0,
	blank INTEGER NOT NULL DEFAULT 0,
	unseen_ns INTEGER NOT NULL DEFAULT 0,
	more_running_ns INTEGER NOT NULL DEFAULT 0,
	more_waiting_ns INTEGER NOT NULL DEFAULT 0,
	sleeping_ns INTEGER NOT NULL DEFAULT 0,
	blocked_ns INTEGER NOT NULL DEFAULT 0,
	stopped_ns INTEGER NOT NULL DEFAULT 0,
	open INTEGER NOT NULL DEFAULT 0,
	max_open_ns INTEGER NOT NULL DEFAULT 0,
	leaf INTEGER NOT NULL DEFAULT 0,
	p50_ns INTEGER AS (coalesce(low50_ns, max_ns)),
	p90_ns INTEGER AS (coalesce(low90_ns, max_ns)),
	p95_ns INTEGER AS (coalesce(low95_ns, max_ns)),
	p99_ns INTEGER AS (coalesce(low99_ns, max_ns)),
	p999_ns INTEGER AS (coalesce(low999_ns, max_ns)),
	running_ns INTEGER AS (run_ns + more_running_ns),
	waiting_ns INTEGER AS (total_ns + more_waiting_ns),
	UNIQUE (path_id, subtree)
);
CREATE INDEX t_latency_open ON t_latency (open) WHERE open > 0;

-- A path's blame over all windows is the sum of its rows. names holds nanoseconds by t_name.id.
CREATE TABLE t_blame (
	path_id INTEGER NOT NULL,
	self_ns INTEGER NOT NULL,
	idle_ns INTEGER NOT NULL,
	unknown_ns INTEGER NOT NULL,
	throttled_ns INTEGER NOT NULL,
	culprits BLOB,
	names BLOB
);
CREATE INDEX t_blame_path ON t_blame (path_id);

-- Who woke a path's threads in some of one hour, both by t_name.id.
CREATE TABLE t_wakers (
	path_id INTEGER NOT NULL,
	hour INTEGER NOT NULL,
	wakeups BLOB,
	slept BLOB
);
CREATE INDEX t_wakers_path ON t_wakers (path_id, hour);
CREATE INDEX t_wakers_hour ON t_wakers (hour);

-- A stretch of a thread's life in one cgroup under one name. task_id is the id of its first. While
-- it has not ended, --append may go on with it.
CREATE TABLE t_stint (
	id INTEGER PRIMARY KEY,
	task_id INTEGER NOT NULL,
	tid INTEGER NOT NULL,
	comm TEXT NOT NULL,
	cgroup_id INTEGER NOT NULL,
	waits INTEGER NOT NULL DEFAULT 0,
	unmeasured INTEGER NOT NULL DEFAULT 0,
	total_ns INTEGER NOT NULL DEFAULT 0,
	max_ns INTEGER,
	run_ns INTEGER NOT NULL DEFAULT 0,
	switch_ins INTEGER NOT NULL DEFAULT 0,
	pid INTEGER,
	prio INTEGER,
	unseen_ns INTEGER NOT NULL DEFAULT 0,
	more_running_ns INTEGER NOT NULL DEFAULT 0,
	more_waiting_ns INTEGER NOT NULL DEFAULT 0,
	sleeping_ns INTEGER NOT NULL DEFAULT 0,
	blocked_ns INTEGER NOT NULL DEFAULT 0,
	stopped_ns INTEGER NOT NULL DEFAULT 0,
	ended INTEGER NOT NULL DEFAULT 0,
	last_ns INTEGER NOT NULL,
	running_ns INTEGER AS (run_ns + more_running_ns),
	waiting_ns INTEGER AS (total_ns + more_waiting_ns)
);
CREATE INDEX t_stint_task ON t_stint (cgroup_id, task_id);
CREATE INDEX t_stint_alive ON t_stint (tid) WHERE NOT ended;
CREATE INDEX t_stint_ended ON t_stint (last_ns >> 32) WHERE ended;

-- The next two have the most rows by far, so they have few columns. stint holds a t_stint.id in its
-- lowest 40 bits, and the rest tell apart what a coarse clock makes alike.
--
-- place holds the kind in its lowest 2 bits and the CPU in the next 13. The rest is the window's id,
-- less the seconds from t_run.origin_ns to the wait's end, which leaves 0 while each window lasts a
-- second. waker holds a tid in its lowest 22 bits, and a t_cgroup.id in the rest.
CREATE TABLE t_wait (
	start_ns INTEGER,
	stint INTEGER,
	wait_ns INTEGER,
	place INTEGER,
	waker INTEGER,
	stint_id INTEGER AS (stint & (1 << 40) - 1),
	PRIMARY KEY (start_ns, stint, wait_ns)
) WITHOUT ROWID;

-- A turn on a CPU. It stops at a gap.
CREATE TABLE t_turn (
	start_ns INTEGER,
	stint INTEGER,
	run_ns INTEGER,
	cpu INTEGER,
	stint_id INTEGER AS (stint & (1 << 40) - 1),
	PRIMARY KEY (start_ns, stint, run_ns)
) WITHOUT ROWID;

-- A blocked or stopped stretch. function_id and waker_name_id are of t_name, and waker is as in
-- t_wait.
CREATE TABLE t_off_cpu (
	start_ns INTEGER,
	stint_id INTEGER,
	duration_ns INTEGER NOT NULL,
	stopped INTEGER NOT NULL,
	function_id INTEGER,
	io INTEGER,
	waker INTEGER,
	waker_name_id INTEGER,
	cut INTEGER NOT NULL,
	PRIMARY KEY (start_ns, stint_id)
) WITHOUT ROWID;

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
CREATE INDEX t_worst_cgroup ON t_worst (cgroup_id, wait_ns);

CREATE TABLE t_worst_part (
	worst_id INTEGER NOT NULL,
	rank INTEGER NOT NULL,
	other_cause TEXT,
	culprit_id INTEGER NOT NULL,
	comm TEXT,
	wait_ns INTEGER NOT NULL,
	cause TEXT AS (coalesce(other_cause, 'neighbor')),
	PRIMARY KEY (worst_id, rank)
) WITHOUT ROWID;

-- The last three are a struct event_scope.
CREATE TABLE t_event (
	id INTEGER PRIMARY KEY,
	name TEXT NOT NULL,
	unit TEXT NOT NULL,
	gauge INTEGER NOT NULL,
	generic TEXT,
	pmu TEXT,
	modes TEXT,
	UNIQUE (name, unit, gauge)
);

-- What some samples of a window have in common. Their cgroups have ids from first_id to last_id.
-- status is an enum sample_status, and origin an enum counts_origin.
CREATE TABLE t_reading (
	window_id INTEGER NOT NULL,
	nth INTEGER NOT NULL,
	start_ns INTEGER NOT NULL,
	duration_ns INTEGER,
	status INTEGER NOT NULL,
	self_only INTEGER NOT NULL,
	origin INTEGER NOT NULL,
	first_id INTEGER NOT NULL,
	last_id INTEGER NOT NULL,
	PRIMARY KEY (window_id, nth)
) WITHOUT ROWID;
CREATE INDEX t_reading_start ON t_reading (start_ns);

-- An empty text, which takes no room, stands for the same as in the column before it.
CREATE TABLE t_sample (
	window_id INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL,
	event_id INTEGER NOT NULL,
	nth INTEGER NOT NULL,
	value,
	raw,
	enabled_ns,
	running_ns,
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
	burst_ns INTEGER,
	PRIMARY KEY (window_id, path_id)
) WITHOUT ROWID;

-- A struct demand for a window, and for one limit of a path of the cpu hierarchy.
CREATE TABLE t_demand (
	window_id INTEGER NOT NULL,
	path_id INTEGER NOT NULL,
	quota_ns INTEGER NOT NULL,
	period_ns INTEGER NOT NULL,
	suppressed INTEGER NOT NULL,
	used BLOB,
	excess BLOB,
	PRIMARY KEY (window_id, path_id, quota_ns, period_ns)
) WITHOUT ROWID;

-- Those two over all windows, and the advice that follows.
CREATE TABLE t_quota (
	path_id INTEGER NOT NULL,
	quota_ns INTEGER NOT NULL,
	period_ns INTEGER NOT NULL,
	burst_ns INTEGER,
	last_ns INTEGER NOT NULL DEFAULT 0,
	periods INTEGER NOT NULL DEFAULT 0,
	throttled_periods INTEGER NOT NULL DEFAULT 0,
	needed_quota_ns INTEGER,
	needed_burst_ns INTEGER,
	too_suppressed INTEGER NOT NULL DEFAULT 0,
	suppressed INTEGER NOT NULL DEFAULT 0,
	used BLOB,
	excess BLOB,
	UNIQUE (path_id, quota_ns, period_ns)
);

-- resource is 0 for the CPU, 1 for memory and 2 for I/O.
CREATE TABLE t_pressure (
	window_id INTEGER NOT NULL,
	path_id INTEGER NOT NULL,
	resource INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL,
	some_ns INTEGER NOT NULL,
	full_ns INTEGER,
	PRIMARY KEY (window_id, path_id, resource)
) WITHOUT ROWID;

-- window_id is its first, and culprit_id is of t_path.
CREATE TABLE t_incident (
	id INTEGER PRIMARY KEY,
	path_id INTEGER NOT NULL,
	symptom INTEGER NOT NULL,
	window_id INTEGER NOT NULL,
	cgroup_id INTEGER NOT NULL,
	start_ns INTEGER NOT NULL,
	end_ns INTEGER NOT NULL,
	cause TEXT NOT NULL,
	culprit_id INTEGER,
	culprit_comm TEXT,
	culprit_pid INTEGER,
	delay_ns INTEGER NOT NULL,
	cause_ns INTEGER NOT NULL,
	usual_delay_ns INTEGER NOT NULL,
	p99_ns INTEGER,
	usual_p99_ns INTEGER,
	ipc REAL,
	usual_ipc REAL,
	stale INTEGER NOT NULL DEFAULT 0,
	UNIQUE (path_id, window_id, symptom)
);
CREATE INDEX t_incident_end ON t_incident (end_ns);

CREATE TABLE t_gap (
	run_id INTEGER NOT NULL,
	start_ns INTEGER NOT NULL,
	end_ns INTEGER NOT NULL,
	cpu INTEGER,
	reason TEXT NOT NULL,
	lost_events INTEGER
);
CREATE INDEX t_gap_start ON t_gap (start_ns);
CREATE INDEX t_gap_end ON t_gap (run_id, end_ns);
CREATE INDEX t_gap_unfinished ON t_gap (run_id) WHERE reason = 'unfinished';

CREATE TABLE t_error (
	run_id INTEGER NOT NULL,
	time_ns INTEGER NOT NULL,
	cgroup_id INTEGER,
	event TEXT,
	operation TEXT NOT NULL,
	errno INTEGER,
	count INTEGER NOT NULL
);
CREATE INDEX t_error_time ON t_error (time_ns);
