# SPDX-License-Identifier: Apache-2.0
"""What the store keeps only by implication, held to the rows that spell it out."""

import contextlib
import copy
import math
import sqlite3

import harness
import views
from harness import FIXTURES, query
from script import EPOCH_S, MS, S, SLEEPING, START_NS, Script


class WindowRows(harness.TestCase):
    def assert_waits_are_in_their_windows(self, db, figures="count(*), sum(wait_ns)",
                                          stored="waits, total_ns"):
        by_wait, by_window = (sorted(tuple(row.values()) for row in query(db, sql)) for sql in (
            f"SELECT window_id, cgroup, {figures} FROM waits GROUP BY 1, 2",
            f"SELECT window_id, cgroup, {stored} FROM v_own WHERE waits"))
        self.assertGreater(len({row[0] for row in by_window}), 2)
        self.assertEqual(by_wait, by_window)

    def uneven_run(self, run):
        """Windows of many lengths, with pauses between them, and a clock that is set."""
        script = Script(run=run)
        script.cgroup("/web", 10)
        now_s = 0
        for length_s, step_s in zip([1, 1, 0.3, 2.5, 1, 1, 7, 1], [0, 0, 0, 0, -0.6, -0.6, 0, 0]):
            script.at(now_s).do("wall", EPOCH_S * S - START_NS + int(step_s * S))
            script.open()
            for turn in range(10):
                script.at(now_s + length_s * turn / 10 + 0.001).turn(10, (run + turn) * MS, MS)
            script.at(now_s + length_s).close()
            now_s += length_s + (length_s < 1)
        return script.write(self.tmp / f"{run}.reel")

    def test_each_wait_names_its_window(self):
        first, second = self.uneven_run(1), self.uneven_run(2)
        for flags in [], ["--interval", "450ms"]:
            with self.subTest(flags=flags):
                db = self.analyze(first, *flags, "--to", "4s")
                self.perfreel("analyze", "-q", second, first, *flags, "--append", "-o", db)
                self.assert_waits_are_in_their_windows(db)
                self.perfreel("compact", db, "--older-than", "0s", "--interval", "3s")
                self.assert_waits_are_in_their_windows(db, "max(wait_ns)", "max_ns")

    def assert_percentiles_are_of_the_subtree(self, db):
        rows = query(db, "SELECT * FROM subtree_window_latency WHERE waits")
        self.assertGreater(len({row["depth"] for row in rows}), 1)
        for row in rows:
            buckets = query(db, "SELECT * FROM window_histogram WHERE window_id = ?"
                                " AND cgroup || '/' GLOB rtrim(?, '/') || '/*' ORDER BY lo_ns",
                            row["window_id"], row["cgroup"])
            ranked = [bucket for bucket in buckets for _ in range(bucket["count"])]
            for name, percent in ("p50_ns", 50), ("p99_ns", 99):
                bucket = ranked[math.ceil(len(ranked) * percent / 100) - 1]
                self.assertIn(row[name], range(bucket["lo_ns"], bucket["hi_ns"]), row)

    def test_a_subtree_s_percentiles_outlast_late_blame(self):
        db = self.analyze(FIXTURES / "6.18/crowds.reel", "--interval", "70ms")
        self.assert_percentiles_are_of_the_subtree(db)

    def test_a_subtree_s_percentiles_take_in_an_append(self):
        views.simulate(self.tmp / "sim", 3, 5, 20, "3s", 400)
        db = self.analyze("sim", "--to", "1300ms")
        self.perfreel("analyze", "-q", "sim", "--append", "-o", db)
        self.assert_percentiles_are_of_the_subtree(db)

    def pod(self):
        """Thread 10 is in it, and thread 11 is not yet in its child."""
        script = Script()
        script.cgroup("/pod", 10)
        script.cgroup("/pod/child")
        script.cgroup("/away", 11)
        script.open()
        return script

    def subtree_after_append(self, db, script, figures):
        """The pod's total, and then its windows."""
        self.perfreel("analyze", "-q", script.write(self.tmp / "pod.reel"), "--append", "-o", db)
        return [tuple(row.values()) for view in ("subtree_latency", "subtree_window_latency")
                for row in query(db, f"SELECT {figures} FROM {view} WHERE cgroup = '/pod'")]

    def test_a_leaf_that_gains_a_child_in_an_append_has_one_subtree(self):
        script = self.pod()
        script.at(0.1).turn(10, MS, 2 * MS)
        script.at(0.2).do("member", script.cgroups["/away"], 10)
        script.at(0.55).do("member", script.cgroups["/pod/child"], 11)
        script.at(0.6).do("switch", 0, 0, 0, 11)
        script.at(0.7).do("switch", 0, 11, SLEEPING, 0)
        script.at(1).close()
        db = self.analyze(copy.deepcopy(script).write(self.tmp / "pod.reel"), "--to", "500ms")
        self.assertEqual(self.subtree_after_append(db, script, "p50_ns, run_ns"),
                         [(MS, 102 * MS)] * 2)

    def test_a_leaf_s_wait_that_is_cut_at_the_seam_counts_for_its_subtree(self):
        script = self.pod()
        script.do("member", script.cgroups["/pod/child"], 11)
        script.at(0.1).turn(11, MS, MS)
        script.at(0.2).do("member", script.cgroups["/away"], 11)
        script.at(1).close()
        script.open()
        script.at(1.2).do("wakeup", 0, 10)
        script.at(1.5).do("flush")
        db = self.analyze(copy.deepcopy(script).write(self.tmp / "pod.reel"))
        script.lose(100 * MS, 5)
        script.at(2).close()
        self.assertCountEqual(self.subtree_after_append(db, script, "censored, max_censored_ns"),
                              [(1, 300 * MS), (0, None), (1, 300 * MS)])

    def test_a_counter_s_percentiles_outlast_sorting_in_threads(self):
        """SQLite shares out a sort of some megabytes, and then equal keys lose their order."""
        script = Script()
        name = "long" * 60
        script.counter(name)
        script.open()
        script.at(1).count("/", name, 1)
        script.close()
        db = self.analyze(script.write(self.tmp / "one.reel"))
        with contextlib.closing(sqlite3.connect(db)) as connection:
            connection.executescript(f"""
                CREATE TEMP TABLE n AS WITH RECURSIVE up (i) AS
                    (SELECT 2 UNION ALL SELECT i + 1 FROM up WHERE i < 50000) SELECT i FROM up;
                INSERT INTO t_window (id, run_id, kind, start_ns, complete, traced_ns, gap_ns)
                    SELECT i, 1, 'recorded', i, 1, 0, 0 FROM n;
                INSERT INTO t_reading SELECT i, 0, i, {S}, 0, 0, 0, 1, 1 FROM n;
                INSERT INTO t_sample SELECT i, 1, 1, 0, 50002 - i, '', 0, '' FROM n;
                UPDATE t_cgroup SET sampled_to = 50000;
                PRAGMA cache_size = 10; PRAGMA threads = 2""")
            self.assertEqual(
                connection.execute("SELECT min, p50, p99, max FROM counter_stats").fetchall(),
                [(1, 25000, 49500, 50000)])
