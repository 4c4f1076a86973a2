-- SPDX-License-Identifier: Apache-2.0
--
-- Tells SQLite's planner the shape of a typical database, an hour of ten hosts, as ANALYZE would
-- after reading all of one. Without this it takes every table to be as large as any other.
--
-- Two things are untrue on purpose. Paths, and all that goes by them, are ten thousand times too
-- many: containers come and go, so trying in every window each path that a pattern matches would
-- take the square of the database's length. And a window has so few samples that a range of time
-- beats trying every window, yet so many that this beats going through every reading.

ANALYZE sqlite_master;
DELETE FROM sqlite_stat1
	WHERE tbl IN ('t_host', 't_run', 't_path', 't_cgroup', 't_window', 't_window_latency',
		't_latency', 't_blame', 't_reading', 't_sample', 't_cpu_stat', 't_pressure', 't_event',
		't_stint', 't_worst');
INSERT INTO sqlite_stat1 VALUES
	('t_host', 'sqlite_autoindex_t_host_1', '10 1'),
	('t_run', 'sqlite_autoindex_t_run_1', '20 2 1'),
	('t_path', 'sqlite_autoindex_t_path_1', '30000000 3000000 1'),
	('t_path', 't_path_name', '30000000 2'),
	('t_path', 't_path_parent', '30000000 10'),
	('t_path', 't_path_depth', '30000000 6000000'),
	('t_cgroup', 'sqlite_autoindex_t_cgroup_1', '60000000 3000000 1'),
	('t_cgroup', 't_cgroup_path', '60000000 2'),
	('t_window', 't_window_start', '36000 2'),
	('t_window', 't_window_run', '36000 3600 1'),
	('t_window', 't_window_key', '36000 3600 1'),
	('t_window', 't_window_compacted', '36000 3600 3600 1'),
	('t_window_latency', NULL, '10800000'),
	('t_window_latency', 't_window_latency_open', '300 100'),
	('t_latency', 'sqlite_autoindex_t_latency_1', '60000000 2 1'),
	('t_blame', 't_blame_path', '60000000 2'),
	('t_reading', 't_reading', '2160000 60 1'),
	('t_reading', 't_reading_start', '2160000 1'),
	('t_sample', 't_sample', '64800000 128 1 1'),
	('t_cpu_stat', 't_cpu_stat', '10800000 300 1'),
	('t_pressure', 't_pressure', '32400000 900 3 1'),
	('t_event', 'sqlite_autoindex_t_event_1', '6 1 1 1'),
	('t_stint', 't_stint_task', '6000000000 100 1'),
	('t_worst', 't_worst_cgroup', '600000000 10 1');
ANALYZE sqlite_master;
