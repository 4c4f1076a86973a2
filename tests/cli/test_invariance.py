# SPDX-License-Identifier: Apache-2.0
"""No total or rate depends on --interval, on rotation, or on how appends split an input."""

import json
import random
import re
from collections import Counter

import harness
import views
from harness import FIXTURES, query, scalar
from scene import Scene
from script import MS, S, Script

HOST = (3, 5, 20, "12s", 400, "--counters", "--quotas", 2)
# These have a row for a window, or tell of the files; their sums are compared instead.
BY_WINDOW = {*views.SUMS, "cgroup_metrics", "incidents", "sources"}


def joined_runs(db):
    """The seam of an append divides a run into two rows."""
    starts = {}
    for row in query(db, "SELECT * FROM runs ORDER BY start_ns"):
        who, start_ns = (row["cgroup"], row["tid"], row["cpu"]), row["start_ns"]
        starts[who, start_ns + row["run_ns"]] = starts.pop((who, start_ns), start_ns)
    return Counter(starts.items())


class Invariance(harness.TestCase):
    def figures(self, db, same_windows=False):
        """Every view, and every output, in a form that leaves out where the windows lie."""
        found = {view: views.rows(db, view) for view in views.names(db) if view not in BY_WINDOW}
        found["runs"] = joined_runs(db)
        found.update({f"sums of {view}": views.sums(db, view) for view in views.SUMS})
        found["sources"] = Counter([tuple(query(db, "SELECT sum(switches), sum(lost_events)"
                                                    " FROM sources")[0].values())])
        found["report"] = Counter(re.findall(r"(?m)^ .*\d.*|[\d.]+ \w+ traced", self.perfreel(
            "report", db, "--histogram").stdout.partition("Waits for a CPU")[2]))
        found["openmetrics"] = self.counters(db)
        found["json"] = self.statistics(db)
        if same_windows:
            # Each part of a window names only its own largest processes.
            found.update({view: views.rows(db, view)
                          for view in BY_WINDOW - {"sources", "window_task_blame"}})
        return found

    def counters(self, db):
        """The last value of each series that only grows."""
        text = self.perfreel("export", db, "--format", "openmetrics").stdout
        points = re.findall(r"(?m)^(\w+_(?:total|count|sum|bucket)\{.*\}) (\S+)", text)
        return Counter(dict(points).items())

    def statistics(self, db):
        sums = Counter()
        for line in self.perfreel("export", db, "--format", "json").stdout.splitlines():
            message = json.loads(line)
            perf = message["perf"]
            for name in "waits", "total_ns", "run_ns":
                sums[message["cgroup"], name] += perf.get("sched_latency", {}).get(name, 0)
            sums[message["cgroup"], "cycles"] += perf.get("cycles", 0)
        return +sums

    def assert_same(self, db, whole, **options):
        self.assertEqual(views.differences(self.figures(db, **options),
                                           self.figures(whole, **options)), {})
        self.perfreel("diff", whole, db, "--min-waits", 1, "--fail-on",
                      "cpu<-0.1%,cpu>+0.1%,p99>+0.1%,p99<-0.1%")

    def test_the_interval(self):
        views.simulate(self.tmp / "sim", *HOST)
        for reel in self.tmp / "sim", FIXTURES / "6.12/neighbor.reel":
            whole = self.analyze(reel)
            for interval in "500ms", "1700ms":
                with self.subTest(reel.name, interval=interval):
                    self.assert_same(self.analyze(reel, "--interval", interval), whole)

    def test_rotation(self):
        views.simulate(self.tmp / "whole", *HOST)
        (self.tmp / "parts").mkdir()
        views.simulate(self.tmp / "parts/0", *HOST, "--rotate", "3s")
        self.assert_same(self.analyze("parts"), self.analyze("whole"), same_windows=True)

    def test_splits_into_appends(self):
        views.simulate(self.tmp / "sim", *HOST)
        choose = random.Random(1)
        for reel, length_ms, flags in ((self.tmp / "sim", 12000, []),
                                       (self.tmp / "sim", 9000, ["--interval", "700ms"]),
                                       (FIXTURES / "6.12/neighbor.reel", 3000, [])):
            cuts = sorted(choose.sample(range(1, length_ms), 3))
            with self.subTest(reel.name, flags=flags, cuts=cuts):
                db = self.analyze(reel, *flags, "--to", f"{cuts[0]}ms")
                for end in [["--to", f"{cut}ms"] for cut in cuts[1:]] + [[], []]:
                    self.perfreel("analyze", "-q", reel, "--append", "-o", db, *end)
                self.assert_same(db, self.analyze(reel, *flags), same_windows=not flags)

    def test_counts_from_the_trace_across_an_append(self):
        reel = FIXTURES / "2.6.32-el6/cgroups.reel"
        whole = views.rows(self.analyze(reel), "counter_samples", "origin = 'trace'")
        for flags in [], ["--interval", "100ms"]:
            db = self.analyze(reel, *flags, "--to", "900ms")
            for end in ["--to", "1500ms"], ["--to", "1900ms"], []:
                self.perfreel("analyze", "-q", reel, "--append", "-o", db, *end)
            self.assertEqual(views.rows(db, "counter_samples", "origin = 'trace'"), whole)

    def test_an_append_with_another_interval_is_refused(self):
        reel = FIXTURES / "6.12/neighbor.reel"
        for first, says in ([], "its own windows"), (["--interval", "200ms"], "windows of 200 ms"):
            db = self.analyze(reel, "--to", "1s", *first)
            result = self.perfreel("analyze", reel, "--append", "-o", db, "--interval", "500ms",
                                   status=1)
            self.assertIn(says, result.stderr)


class Corrections(harness.TestCase):
    def test_an_interval_leaves_the_time_traced_and_an_append_the_worst_waits(self):
        reel = FIXTURES / "6.12/neighbor.reel"
        whole, db = self.analyze(reel), self.analyze(reel, "--interval", "500ms", "--to", "1s")
        self.perfreel("analyze", "-q", reel, "--interval", "500ms", "--append", "-o", db)
        for sql in "SELECT sum(traced_ns) FROM windows", "SELECT count(*) FROM worst_waits":
            with self.subTest(sql):
                self.assertEqual(scalar(db, sql), scalar(whole, sql))

    def test_sources_tells_of_the_range(self):
        views.simulate(self.tmp / "sim", *HOST)
        whole, part = self.analyze("sim"), self.analyze("sim", "--from", "6.5s", "--to", "8.5s")
        start_ns = scalar(whole, "SELECT start_ns FROM sources") + 6500 * MS
        (source,) = query(part, "SELECT * FROM sources")
        self.assertEqual((source["start_ns"], source["end_ns"]), (start_ns, start_ns + 2 * S))
        # Each switch starts a run, or ends one and leaves the CPU idle.
        instants = {(row["cpu"], ns) for row in query(whole, "SELECT * FROM runs")
                    for ns in (row["start_ns"], row["start_ns"] + row["run_ns"])
                    if start_ns <= ns < start_ns + 2 * S}
        self.assertEqual(source["switches"], len(instants))

    def test_a_window_that_the_range_divides_has_no_pressure(self):
        reel = FIXTURES / "format-2/6.1.reel"
        whole = self.analyze(reel)
        first_ns = scalar(whole, "SELECT min(start_ns) FROM pressure")
        from_ns = first_ns + 100 * MS
        part = self.analyze(reel, "--from", f"@{from_ns // S}.{from_ns % S:09}")
        self.assertEqual(views.rows(part, "pressure"),
                         views.rows(whole, "pressure", f"start_ns > {first_ns}"))

    def test_a_pause_after_a_window_leaves_its_counts_from_the_trace_whole(self):
        script = Script()
        script.cgroup("/web", 10)
        script.counter("task-clock")
        for second in range(3):
            script.at(second).do("resume")
            script.open()
            script.at(second + 0.1).turn(10, MS, 5 * MS)
            script.at(second + 0.8).do("pause")
            script.count("/web", "task-clock", origin=2)
            script.close()
        db = self.analyze(script.write(self.tmp / "a.reel"))
        self.assertEqual(query(db, "SELECT value, status FROM counter_samples"),
                         [{"value": 5 * MS, "status": "ok"}] * 3)

    def test_counter_stats_has_every_digit_of_its_rates(self):
        db = self.analyze(FIXTURES / "4.19/cgroups.reel")
        self.assertCountEqual(
            query(db, "SELECT cgroup, event, min, max FROM counter_stats"),
            query(db, "SELECT cgroup, event, min(value * 1e9 / duration_ns) AS min,"
                      " max(value * 1e9 / duration_ns) AS max FROM counter_samples GROUP BY 1, 2"))
        self.assertEqual(scalar(db, "SELECT max(stddev) FROM counter_stats WHERE samples = 1"), 0)

    def test_a_ratio_divides_rates_when_its_counts_cover_different_times(self):
        script = Script()
        script.cgroup("/web", 10)
        rates = {"cycles": 1000, "instructions": 2000, "cache-misses": 10, "branches": 400,
                 "branch-misses": 8}
        for name in rates:
            script.counter(name)
        script.open()
        script.at(1)
        for name, seconds in zip(rates, (1, 0.25, 0.5, 1, 0.5)):
            script.count("/web", name, int(rates[name] * seconds),
                         since_ns=script.now - int(seconds * S))
        script.close()
        db = self.analyze(script.write(self.tmp / "a.reel"))
        self.assertEqual(query(db, "SELECT ipc, cache_mpki, branch_miss_ratio FROM cgroup_metrics"),
                         [{"ipc": 2, "cache_mpki": 5, "branch_miss_ratio": 0.02}])

    def test_a_name_that_spells_a_byte_is_not_the_name_that_has_it(self):
        shown = {"/lit\udcff": r"/lit\xff", r"/lit\xff": r"/lit\x5cxff",
                 r"/lit\x5cxff": r"/lit\x5cx5cxff", r"/a\x2db\xc3\xa9": r"/a\x2db\xc3\xa9"}
        scene = Scene(windows=1)
        for count, path in enumerate(shown, 1):
            scene.wait(count * 10 * MS, path, count * MS)
        db = self.analyze(scene.write(self.tmp / "a.reel"))
        self.assertEqual({row["cgroup"]: row["total_ns"] for row in query(
            db, "SELECT * FROM cgroup_latency")},
            {text: count * MS for count, text in enumerate(shown.values(), 1)})
