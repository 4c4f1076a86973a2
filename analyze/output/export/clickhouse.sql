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

SET insert_distributed_sync = 1;

