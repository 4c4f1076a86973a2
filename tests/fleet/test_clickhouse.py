# SPDX-License-Identifier: Apache-2.0
"""A synthetic fleet in two ClickHouse shards, set up as docs/fleet.md says."""

import re
from typing import Any, Dict, List

from browser import cluster
from cli.exports import HOSTILE, hostile_names
from fleet.servers import clickhouse_cluster, documented, fleet_queries
from fleet.simulation import HOSTS, SLOW_HOST, WINDOWS, FleetCase, nearest_rank, perfreel
from harness import FIXTURES, query, scalar
from script import S

KERNEL_FIXTURES = ["6.12/cgroups.reel", "format-2/6.18.reel"]


class ClickHouseTest(FleetCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shards = cls.stack.enter_context(clickhouse_cluster(cls.folder, 2))
        cls.script = perfreel("export", cls.db, "--format=clickhouse")
        cls.queries = fleet_queries(cls.script)

    def setUp(self):
        super().setUp()
        for shard in self.shards:
            shard.run(b"DROP DATABASE IF EXISTS perfreel")
            shard.run(self.script[:self.script.index(b"\nINSERT ")])
            for table in re.findall(rb"CREATE TABLE IF NOT EXISTS perfreel.(\w+)", self.script):
                shard.run(documented("sql")[0].encode().replace(b"windows", table))
            # FINAL alone must hide duplicates.
            shard.run(b"SYSTEM STOP MERGES")

    def ask(self, name: str) -> List[Dict[str, Any]]:
        return self.shards[1].query(self.queries[name])

    def answers(self) -> Dict[str, Any]:
        """But for incidents, which each database judges by the usual level that it saw."""
        return {name: self.ask(name) for name in self.queries if name != "incidents"}

    def test_the_fleet_s_p99_equals_sqlite_s_and_is_within_1_percent_of_exact(self):
        self.shards[0].run(self.script)
        held = [shard.query("SELECT uniqExact(host) AS n FROM perfreel.windows_local")[0]["n"]
                for shard in self.shards]
        self.assertTrue(sum(held) == HOSTS and min(held) > 0, held)
        rows = self.ask("latency")
        p99 = {row["cgroup"]: row["p99_ns"] for row in rows}
        self.assertEqual(p99, {row["cgroup"]: row["p99_ns"]
                               for row in query(self.db, documented("sqlite")[0])})
        self.assertEqual(set(p99), set(self.waits))
        for row in rows:
            waits = self.waits[row["cgroup"]]
            self.assertEqual((row["hosts"], row["measured"], row["highest"],
                              row["windows_with_gaps"]), (HOSTS, len(waits), max(waits), WINDOWS))
            self.assertAlmostEqual(row["p99_ns"] / nearest_rank(waits, 990), 1, delta=0.01)

    def test_blame_counters_outliers_and_gaps(self):
        self.shards[0].run(self.script)
        self.assertCountEqual(
            [(row["cgroup"], row["cause"], row["culprit"], row["wait_ns"])
             for row in self.ask("blame")],
            [tuple(row.values()) for row in query(self.db, """SELECT cgroup, cause,
                coalesce(culprit, ''), sum(wait_ns) FROM blame GROUP BY 1, 2, 3""")])
        self.assertEqual(
            [(row["event"], row["total"], row["counted_ns"], row["partial_or_missing"])
             for row in self.ask("counters")],
            [("cycles", scalar(self.db, "SELECT sum(value) FROM counter_samples"),
              HOSTS * WINDOWS * 10 * S, 0), ("instructions", 0, 0, HOSTS * WINDOWS)])
        self.assertEqual([row["host"] for row in self.ask("hosts") if row["cgroup"] == "/web"][0],
                         SLOW_HOST)
        self.assertEqual([(row["reason"], row["hosts"]) for row in self.ask("gaps")], [("lost", 1)])

    def test_loading_twice_or_loading_overlapping_exports_counts_once(self):
        self.shards[0].run(self.script)
        once = self.answers()
        self.setUp()
        parts = [self.export(self.analyze(self.reels, *flags), "clickhouse") for flags in (
            ["--to", "60.02s"], ["--from", "60.01s"], ["--from", "20s", "--to", "160s"])]
        for turn, script in enumerate([*parts, self.script, self.script, *parts]):
            self.shards[turn % 2].run(script)
        (raw,) = self.shards[0].query("SELECT sum(waits) AS n FROM perfreel.windows")
        self.assertGreater(raw["n"], 2 * sum(map(len, self.waits.values())))
        self.assertEqual(self.answers(), once)

    def test_incidents_are_ranked_across_hosts_however_often_they_are_loaded(self):
        names, expected = cluster.write_names(self.tmp / "names.tsv"), []
        for number, seconds in (1, 2), (2, 6), (3, 4):
            reel = cluster.node(number, range(10, 10 + seconds), 30).write(self.tmp / "node.reel")
            db = self.analyze(reel, "--names", names)
            for turn, flags in enumerate([[], ["--from=11s"], []]):
                self.shards[turn % 2].run(self.export(db, "clickhouse", *flags))
            expected += query(db, "SELECT host, cause, culprit_comm, delay_ns FROM incidents")
        rows = self.ask("incidents")
        self.assertEqual([{key: row[key] for key in expected[0]} for row in rows[:3]],
                         sorted(expected, key=lambda row: -row["delay_ns"])[:3])
        self.assertEqual((len(rows), rows[0]["host"], rows[0]["name"]),
                         (len(expected), cluster.host_name(2), cluster.WEB))

    def test_each_table_adds_up_to_its_view_after_two_loads(self):
        db = self.analyze(*(FIXTURES / name for name in KERNEL_FIXTURES))
        for shard in self.shards:
            shard.run(self.export(db, "clickhouse"))
        for table, view, figure in [
                ("window_time", "window_time WHERE state = 'blocked'", "blocked_ns:time_ns"),
                ("window_time", "window_time WHERE state = 'unknown'", "unknown_ns:time_ns"),
                ("task_blame", "task_blame", "arraySum(blame.wait_ns):wait_ns"),
                ("cpu_stats", "cpu_stats", "throttled_ns"), ("pressure", "pressure", "some_ns"),
                ("off_cpu", "off_cpu", "duration_ns"), ("wakers", "wakers", "slept_ns"),
                ("quota_advice", "quota_advice", "quota_ns")]:
            with self.subTest(view):
                column, *_, of_view = 2 * figure.split(":")
                (row,) = self.shards[0].query(
                    f"SELECT sum({column}) AS n FROM perfreel.{table} FINAL")
                self.assertEqual(row["n"], scalar(db, f"SELECT sum({of_view}) FROM {view}"))

    def test_a_trace_that_was_cut_in_two_ways_is_found(self):
        (self.tmp / "trace").write_text("".join(
            f"  t-{7 + n % 2} [000] d... {5 + n}.000000: sched_switch: prev_comm=t "
            f"prev_pid={7 + n % 2} prev_prio=120 prev_state=R ==> next_comm=t "
            f"next_pid={8 - n % 2} next_prio=120\n" for n in range(9)))
        for interval, found in ("1s", 0), ("4s", 1):
            db = self.analyze("trace", "--start", "2023-11-14 22:13:20", "--interval", interval)
            self.shards[0].run(self.export(db, "clickhouse"))
            self.assertEqual(len(self.ask("overlaps")), found)

    def test_hostile_names_load_as_text_into_an_empty_server(self):
        server = self.shards[0]
        server.run(b"DROP DATABASE perfreel")
        server.run(self.export(self.database(hostile_names()), "clickhouse"))
        rows = server.query(self.queries["counters"])
        self.assertCountEqual([(row["cgroup"], row["event"], row["scaled"]) for row in rows], [
            ("/" + name.replace("/", "|"), name, 1) for name in HOSTILE.values()])
