# SPDX-License-Identifier: Apache-2.0
"""perfreel compact: what stays exact, what goes, and that nothing comes back."""

import contextlib
import os
import re
import shutil
import sqlite3

import harness
import views
from cli.test_analyze import alter
from harness import FIXTURES, query, scalar
from script import EPOCH_S, MS, S, Script

SMALL_HOST = (2, 6, 24, "60s", 300, "--counters", "--quotas", 2, "--rotate", "20s")


def merged_counts(db):
    return [row["merged"] for row in query(db, "SELECT merged FROM windows ORDER BY start_ns")]


class CompactCase(harness.TestCase):
    def simulate(self):
        self.truth = views.simulate(self.tmp / "0", *SMALL_HOST)
        return self.analyze("0", "0.1", "0.2")

    def compacted(self, db, *flags):
        copy = self.tmp / f"copy-{len(os.listdir(self.tmp))}.db"
        shutil.copy(db, copy)
        self.perfreel("compact", copy, *flags)
        self.assertEqual(scalar(copy, "PRAGMA integrity_check"), "ok")
        return copy

    def assert_same(self, ours, theirs):
        self.assertEqual(views.differences(ours, theirs), {})


class Merging(CompactCase):
    def test_totals_stay_exact_and_the_space_comes_back(self):
        db = self.simulate()
        alter(db, "DELETE FROM t_incident")
        small = self.compacted(db, "--older-than", "4.5s", "--interval", "10s")
        self.assert_same(views.totals(small), views.totals(db))
        self.assertEqual(scalar(small, "SELECT sum(waits) FROM window_latency"),
                         self.truth["waits"])
        cycles = "SELECT sum(total) FROM counter_stats WHERE event = 'cycles'"
        self.assertEqual(scalar(small, cycles), self.truth["cycles"])
        self.assertEqual(merged_counts(small), [10] * 5 + [5] + [0] * 5)
        for row in query(small, "SELECT ipc FROM cgroup_metrics WHERE ipc NOT NULL"):
            self.assertAlmostEqual(row["ipc"], 1.5)
        self.assertLess(small.stat().st_size, db.stat().st_size * 0.8)
        self.assertEqual(scalar(small, "PRAGMA journal_mode"), "delete")
        self.perfreel("report", small)

    def test_a_file_that_is_open_elsewhere_says_how_to_make_it_plain_again(self):
        db = self.simulate()
        with contextlib.closing(sqlite3.connect(db)) as other:
            db.with_name(f"{db.name}-wal").write_bytes(b"\0")  # as a writer leaves it
            other.execute("SELECT * FROM windows").fetchall()
            said = self.perfreel("compact", db, "--older-than", "0s").stderr
        self.assertEqual(scalar(db, "PRAGMA journal_mode"), "wal")
        alter(db, re.search("'(PRAGMA.*)'", said)[1])
        self.assertEqual(scalar(db, "PRAGMA journal_mode"), "delete")

    def test_each_cgroup_keeps_its_longest_wait_and_the_run_that_followed(self):
        db = self.simulate()
        alter(db, "DELETE FROM t_incident")
        small = self.compacted(db, "--older-than", "4.5s", "--interval", "10s")
        merged = "window_id IN (SELECT window_id FROM windows WHERE merged)"
        self.assertCountEqual(
            query(small, f"SELECT window_id, cgroup, wait_ns FROM waits WHERE {merged}"),
            query(small, "SELECT window_id, cgroup, max_ns AS wait_ns FROM window_latency"
                         f" WHERE waits AND {merged}"))
        edge = scalar(small, "SELECT min(start_ns) FROM windows WHERE NOT merged")
        self.assertCountEqual(
            query(small, "SELECT tid, start_ns FROM runs WHERE start_ns < ?", edge),
            query(small, f"SELECT tid, start_ns + wait_ns AS start_ns FROM waits WHERE {merged}"))
        for view in "waits", "runs":
            self.assertEqual(*(views.rows(one, view, f"start_ns >= {edge}") for one in (db, small)))

    def test_real_recordings_keep_their_totals(self):
        for name in "6.12/both", "2.6.32-el6/both", "4.19/cgroups", "format-2/6.1":
            for flags in [], ["--interval", "300ms"]:
                with self.subTest(name, flags=flags):
                    db = self.analyze(FIXTURES / f"{name}.reel", *flags)
                    alter(db, "DELETE FROM t_incident")
                    small = self.compacted(db, "--older-than", "0s", "--interval", "1h")
                    self.assertGreater(scalar(small, "SELECT max(merged) FROM windows"), 1)
                    self.assert_same(views.totals(small), views.totals(db))

    def test_a_merged_window_has_a_gauge_s_mean_and_is_as_whole_as_its_least_part(self):
        script = Script()
        script.counter("level", gauge=True)
        script.counter("cycles")
        for second, status in enumerate(("ok", "partial", "ok", "ok")):
            script.open()
            script.at(second + 1).count("/", "level", 10 * second)
            script.count("/", "cycles", 100, status)
            script.close()
        db = self.analyze(script.write(self.tmp / "a.reel"))
        alter(db, "UPDATE t_window SET complete = 0 WHERE id = 2")
        small = self.compacted(db, "--older-than", "0s")
        self.assertEqual(query(small, "SELECT event, value, status, complete FROM counter_samples"
                                      " JOIN windows USING (window_id) WHERE merged ORDER BY 1"),
                         [{"event": "cycles", "value": 300, "status": "partial", "complete": 0},
                          {"event": "level", "value": 10, "status": "ok", "complete": 0}])

    def test_many_steps_give_what_one_does(self):
        db = self.simulate()
        once = self.compacted(db, "--older-than", "3s", "--interval", "20s")
        for age, interval in ("47s", "5s"), ("33s", "20s"), ("3s", "10s"), ("3s", "20s"):
            self.perfreel("compact", db, "--older-than", age, "--interval", interval)
        for view in "windows", "window_latency", "window_blame", "counter_samples", "waits", "runs":
            self.assertEqual(views.rows(db, view), views.rows(once, view), view)
        result = self.perfreel("compact", db, "--older-than", "3s", "--interval", "20s")
        self.assertIn("nothing to merge", result.stderr)

    def test_an_incident_keeps_its_detail(self):
        script = Script()
        script.cgroup("/web", 10)
        script.cgroup("/batch", 11)
        for second in range(40):
            script.at(second).open()
            for turn in range(20):
                script.at(second + 0.001 + turn / 20)
                script.turn(10, 30 * MS if second in (23, 24) else MS // 20, MS, behind=11)
            script.at(second + 1).close()
        db = self.analyze(script.write(self.tmp / "a.reel"))
        small = self.compacted(db, "--older-than", "0s", "--interval", "10s")
        (incident,) = query(small, "SELECT * FROM incidents")
        first_ns = (EPOCH_S + 23) * S
        during = f"start_ns >= {first_ns} AND start_ns < {first_ns + 2 * S}"
        self.assertTrue(first_ns <= incident["start_ns"] < incident["end_ns"] <= first_ns + 2 * S)
        for view in "incidents", "windows", "window_latency", "window_blame", "waits", "runs":
            self.assertEqual(views.rows(small, view, during), views.rows(db, view, during), view)
        self.assertEqual(merged_counts(small), [10, 10, 3, 0, 0, 5, 9, 0])

    def test_one_host_s_age_leaves_another_s_newer_waits_alone(self):
        views.simulate(self.tmp / "old", 2, 3, 9, "20s", 200, 1)
        views.simulate(self.tmp / "new", 2, 3, 9, "30s", 200, 2)
        db = self.analyze("old", "new")
        small = self.compacted(db, "--older-than", "14.5s")
        self.assert_same(views.totals(small), views.totals(db))
        late = f"start_ns > {scalar(db, 'SELECT min(start_ns) FROM windows') + 16 * S}"
        self.assertEqual(views.rows(small, "runs", late), views.rows(db, "runs", late))

    def test_what_is_wrong_is_named(self):
        (self.tmp / "text").write_text("precious")
        self.assertIn("not a database", self.perfreel("compact", "text", status=1).stderr)
        self.assertIn("No such file", self.perfreel("compact", "missing.db", status=1).stderr)
        self.assertEqual(os.listdir(self.tmp), ["text"])
        for flags in ["--keep", "0s"], ["--interval", "5"], ["--older-than", "soon"], ["--keep"]:
            self.assertIn(flags[0], self.perfreel("compact", "text", *flags, status=2).stderr)
        self.perfreel("compact", status=2)


class Dropping(CompactCase):
    def test_the_totals_are_those_of_what_is_kept(self):
        db = self.simulate()
        small = self.compacted(db, "--older-than", "50s", "--interval", "5s")
        for keep in "45.5s", "19.5s":
            self.perfreel("compact", small, "--keep", keep)
        edge = scalar(small, "SELECT min(start_ns) FROM windows")
        self.assertEqual(scalar(small, "SELECT count(*) FROM windows"), 20)
        for view in views.SUMS:
            self.assertEqual(views.sums(small, view), views.sums(db, view, f"start_ns >= {edge}"))
        part = self.analyze("0", "0.1", "0.2", "--from", f"@{edge // S}.{edge % S:09}")
        for view in "cgroup_latency", "subtree_latency", "latency_histogram", "blame", "waits":
            self.assertEqual(views.rows(small, view), views.rows(part, view), view)
        for view in "cgroup_time", "task_blame":
            keys = "cgroup, state" if view == "cgroup_time" else "cgroup, culprit"
            value = "time_ns" if view == "cgroup_time" else "wait_ns"
            sql = f"SELECT {keys}, sum({value}) FROM %s GROUP BY {keys}"
            self.assertEqual(query(small, sql % view),
                             query(small, sql % ("window_" + view.replace("cgroup_", ""))))
        self.assertEqual(query(small, "SELECT periods FROM quota_advice"), [{"periods": 200}] * 2)
        self.assertEqual(query(small, "SELECT min(start_ns), sum(switches) FROM sources"),
                         query(small, "SELECT min(start_ns), sum(switches) FROM windows"))
        for view, length in ("runs", "run_ns"), ("worst_waits", "wait_ns"):
            first_end_ns = scalar(small, f"SELECT min(start_ns + {length}) FROM {view}")
            self.assertGreaterEqual(first_end_ns, edge)
        self.perfreel("report", small)

    def test_a_cgroup_that_is_past_goes_with_its_threads_and_its_name(self):
        script = Script()
        script.cgroup("/stays", 10)
        script.cgroup("/goes")
        script.cgroup("/goes/too", 11)
        for second in range(8):
            script.at(second).open()
            script.at(second + 0.1).turn(10, MS, MS, behind=11 if second < 2 else 0)
            if second == 2:
                script.do("wakeup", 0, 11)
                script.do("switch", 0, 0, 0, 11)
                script.do("exit", 0, 11)
                script.do("switch", 0, 11, 4, 0)
                script.remove("/goes/too")
                script.remove("/goes")
            script.at(second + 1).close()
        small = self.compacted(self.analyze(script.write(self.tmp / "a.reel")), "--keep", "3s")
        for view in "cgroups", "subtree_latency":
            self.assertEqual(query(small, f"SELECT cgroup FROM {view} WHERE cgroup GLOB '/*'"
                                          " ORDER BY 1"),
                             [{"cgroup": "/"}, {"cgroup": "/stays"}])
        self.assertEqual(query(small, "SELECT path FROM t_path WHERE path GLOB '/goes*'"), [])
        self.assertEqual(query(small, "SELECT DISTINCT tid FROM task_time"), [{"tid": 10}])
        self.perfreel("report", small)

    def test_an_append_goes_on_and_restores_nothing(self):
        flags = "--older-than", "4.5s", "--interval", "10s", "--keep", "29.5s"
        whole = self.compacted(self.simulate(), *flags)
        db = self.analyze("0")
        for files in ["0", "0.1"], ["0", "0.1", "0.2"], ["0", "0.1", "0.2"]:
            self.perfreel("compact", db, *flags)
            self.perfreel("analyze", "-q", "--append", "-o", db, *files)
        self.perfreel("compact", db, *flags)
        self.assertEqual(scalar(db, "SELECT sum(max(merged, 1)) FROM windows"), 30)
        for view in "cgroup_latency", "blame", "counter_samples", "window_latency", "waits":
            self.assertEqual(views.rows(db, view), views.rows(whole, view), view)
