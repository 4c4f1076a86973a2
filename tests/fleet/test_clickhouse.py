# SPDX-License-Identifier: Apache-2.0
"""A synthetic fleet in two ClickHouse shards, set up as docs/fleet.md says."""

from typing import Any, Dict, List

from cli.exports import HOSTILE, hostile_names
from fleet.servers import clickhouse_cluster, documented, fleet_queries
from fleet.simulation import HOSTS, SLOW_HOST, WINDOWS, FleetCase, nearest_rank, perfreel
from harness import query, scalar
from script import S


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
            shard.run(documented("sql")[0].encode())
            # FINAL alone must hide duplicates.
            shard.run(b"SYSTEM STOP MERGES")

    def ask(self, name: str) -> List[Dict[str, Any]]:
        return self.shards[1].query(self.queries[name])

    def answers(self) -> Dict[str, Any]:
        return {name: self.ask(name) for name in self.queries}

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
