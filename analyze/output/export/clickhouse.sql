-- SPDX-License-Identifier: Apache-2.0
--
-- Load this with: clickhouse-client --multiquery < FILE
--
-- A row that is loaded again replaces itself, but only for a query that says FINAL. These are
-- the fleet queries. Each takes a WHERE on time, host or cgroup after the FINAL.

/* latency: each cgroup's percentile over all hosts, from the merged histograms
SELECT cgroup, hosts, n AS measured,
	multiIf(rank >= n, highest, rank <= 1, lowest, least(greatest(
		arrayFirst((ns, seen) -> seen >= rank, merged.1, arrayCumSum(merged.2)),
		lowest), highest)) AS p99_ns,
	highest, not_measured, longest_censored_ns, windows_with_gaps, preemption_only_windows
FROM (SELECT cgroup, uniqExact(host) AS hosts, sum(waits) AS n, intDiv(n * 990 + 999, 1000) AS rank,
		minIf(min_ns, waits > 0) AS lowest, max(max_ns) AS highest,
		sumMap(histogram.ns, histogram.waits) AS merged,
		sum(unmeasured + censored) AS not_measured, max(max_censored_ns) AS longest_censored_ns,
		countIf(gap_ns > 0) AS windows_with_gaps, sum(preemption_only) AS preemption_only_windows
	FROM perfreel.windows FINAL GROUP BY cgroup HAVING n + not_measured > 0)
ORDER BY p99_ns DESC, cgroup
*/

/* hosts: where each cgroup has the greatest share of waits over 10 ms
SELECT cgroup, host, sum(waits) AS measured,
	sum(arraySum((n, ns) -> n * (ns > 10000000), histogram.waits, histogram.ns)) / measured AS share,
	countIf(gap_ns > 0) AS windows_with_gaps
FROM perfreel.windows FINAL GROUP BY cgroup, host HAVING measured > 0
ORDER BY cgroup, share DESC, host LIMIT 3 BY cgroup
*/

/* blame: what each cgroup waited for
SELECT cgroup, blame.cause AS cause, blame.culprit AS culprit, sum(blame.wait_ns) AS wait_ns,
	max(blame.estimated) AS estimated, countIf(gap_ns > 0) AS windows_with_gaps
FROM perfreel.windows FINAL ARRAY JOIN blame
GROUP BY cgroup, cause, culprit ORDER BY wait_ns DESC, cgroup, cause, culprit
*/

/* incidents: the worst of the fleet
SELECT host, cgroup, name, time, end_ns - start_ns AS length_ns, cause, culprit, culprit_comm, delay_ns
FROM (SELECT * FROM perfreel.incidents FINAL)
ANY LEFT JOIN (SELECT host, cgroup, name FROM perfreel.names FINAL) USING (host, cgroup)
ORDER BY delay_ns DESC, host, cgroup, start_ns LIMIT 100
*/

/* processes: who made each cgroup wait, where an empty comm is the smallest together
SELECT cgroup, blame.culprit AS culprit, blame.comm AS comm, sum(blame.wait_ns) AS wait_ns
FROM perfreel.task_blame FINAL ARRAY JOIN blame
GROUP BY cgroup, culprit, comm ORDER BY wait_ns DESC, cgroup, culprit, comm
*/

/* counters: totals, which include descendants, and how far to trust them
SELECT cgroup, counters.event AS event, counters.unit AS unit,
	sumIf(counters.value, NOT isNaN(counters.value)) AS total,
	sumIf(counters.duration_ns, NOT isNaN(counters.value)) AS counted_ns,
	countIf(counters.status != 'ok') AS partial_or_missing, sum(counters.scaled) AS scaled
FROM perfreel.windows FINAL ARRAY JOIN counters WHERE NOT counters.gauge
GROUP BY cgroup, event, unit ORDER BY cgroup, event, unit
*/

/* gaps: the hosts whose trace has holes
SELECT reason, uniqExact(host) AS hosts, min(time) AS earliest, max(time) AS latest
FROM perfreel.gaps FINAL GROUP BY reason ORDER BY reason
*/

/* overlaps: traces that were loaded twice with different --interval; it should find none
SELECT host, run
FROM (SELECT host, run, key_ns, max(duration_ns) AS length_ns
	FROM perfreel.windows FINAL WHERE kind = 'interval' GROUP BY host, run, key_ns)
GROUP BY host, run HAVING sum(length_ns) > max(key_ns + length_ns) - min(key_ns) ORDER BY host, run
*/

CREATE DATABASE IF NOT EXISTS perfreel;

CREATE TABLE IF NOT EXISTS perfreel.windows (
	host String,
	run String,
	key_ns UInt64,
	kind String,
	cgroup String,
	revision UInt64,
	start_ns UInt64,
	duration_ns UInt64,
	complete UInt8,
	traced_ns UInt64,
	gap_ns UInt64,
	preemption_only UInt8,
	waits UInt64,
	total_ns UInt64,
	min_ns UInt64,
	max_ns UInt64,
	unmeasured UInt64,
	censored UInt64,
	max_censored_ns UInt64,
	run_ns UInt64,
	histogram Nested(ns UInt64, waits UInt64),
	blame Nested(cause String, culprit String, wait_ns UInt64, estimated UInt8),
	counters Nested(event String, unit String, value Float64, duration_ns UInt64, status String,
		scope String, origin String, gauge UInt8, scaled UInt8),
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(revision)
PARTITION BY toYYYYMMDD(time) ORDER BY (host, run, cgroup, kind, key_ns);

CREATE TABLE IF NOT EXISTS perfreel.gaps (
	host String,
	run String,
	start_ns UInt64,
	end_ns UInt64,
	cpu Int32,
	reason String,
	lost_events UInt64,
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(end_ns)
PARTITION BY toYYYYMM(time) ORDER BY (host, run, start_ns, cpu, reason);

CREATE TABLE IF NOT EXISTS perfreel.incidents (
	host String,
	run String,
	cgroup String,
	key_ns UInt64,
	symptom UInt8,
	start_ns UInt64,
	end_ns UInt64,
	cause String,
	culprit String,
	culprit_comm String,
	culprit_pid UInt64,
	delay_ns UInt64,
	p99_ns UInt64,
	usual_p99_ns UInt64,
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(end_ns)
PARTITION BY toYYYYMM(time) ORDER BY (host, run, cgroup, key_ns, symptom);

CREATE TABLE IF NOT EXISTS perfreel.window_time (
	host String,
	run String,
	key_ns UInt64,
	kind String,
	cgroup String,
	start_ns UInt64,
	duration_ns UInt64,
	running_ns UInt64,
	waiting_ns UInt64,
	sleeping_ns UInt64,
	blocked_ns UInt64,
	stopped_ns UInt64,
	unknown_ns UInt64,
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(duration_ns)
PARTITION BY toYYYYMMDD(time) ORDER BY (host, run, cgroup, kind, key_ns);

CREATE TABLE IF NOT EXISTS perfreel.task_blame (
	host String,
	run String,
	key_ns UInt64,
	kind String,
	cgroup String,
	start_ns UInt64,
	duration_ns UInt64,
	blame Nested(culprit String, comm String, pid UInt64, wait_ns UInt64),
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(duration_ns)
PARTITION BY toYYYYMMDD(time) ORDER BY (host, run, cgroup, kind, key_ns);

CREATE TABLE IF NOT EXISTS perfreel.cpu_stats (
	host String,
	run String,
	key_ns UInt64,
	kind String,
	cgroup String,
	start_ns UInt64,
	duration_ns UInt64,
	quota_ns Int64,
	period_ns UInt64,
	burst_ns Int64,
	periods UInt64,
	throttled_periods UInt64,
	throttled_ns UInt64,
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(duration_ns)
PARTITION BY toYYYYMMDD(time) ORDER BY (host, run, cgroup, kind, key_ns);

CREATE TABLE IF NOT EXISTS perfreel.pressure (
	host String,
	run String,
	key_ns UInt64,
	kind String,
	cgroup String,
	start_ns UInt64,
	duration_ns UInt64,
	resource String,
	some_ns UInt64,
	full_ns Int64,
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(duration_ns)
PARTITION BY toYYYYMMDD(time) ORDER BY (host, run, cgroup, kind, key_ns, resource);

CREATE TABLE IF NOT EXISTS perfreel.off_cpu (
	host String,
	start_ns UInt64,
	tid UInt64,
	duration_ns UInt64,
	comm String,
	cgroup String,
	state String,
	function String,
	io Int8,
	waker_tid Int64,
	waker_cgroup String,
	time DateTime DEFAULT toDateTime(intDiv(start_ns, 1000000000))
) ENGINE = ReplacingMergeTree(duration_ns)
PARTITION BY toYYYYMMDD(time) ORDER BY (host, start_ns, tid);

CREATE TABLE IF NOT EXISTS perfreel.wakers (
	host String,
	cgroup String,
	start_ns UInt64,
	end_ns UInt64,
	waker_cgroup String,
	waker_comm String,
	wakeups UInt64,
	slept_ns UInt64
) ENGINE = ReplacingMergeTree(end_ns)
ORDER BY (host, cgroup, waker_cgroup, waker_comm);

CREATE TABLE IF NOT EXISTS perfreel.quota_advice (
	host String,
	cgroup String,
	start_ns UInt64,
	end_ns UInt64,
	quota_ns Int64,
	period_ns UInt64,
	throttled_share Float64,
	needed_quota_ns Int64,
	needed_burst_ns Int64,
	suppressed UInt8
) ENGINE = ReplacingMergeTree(end_ns)
ORDER BY (host, cgroup);

CREATE TABLE IF NOT EXISTS perfreel.names (
	host String,
	cgroup String,
	last_ns UInt64,
	name String,
	weight Int64
) ENGINE = ReplacingMergeTree(last_ns)
ORDER BY (host, cgroup);

SET insert_distributed_sync = 1;

