# SPDX-License-Identifier: Apache-2.0
"""perfreel diff, on recordings whose figures follow from arithmetic."""

import json
import shutil

from harness import TestCase
from scene import MS, Scene, alter


class DiffTest(TestCase):
    def setUp(self):
        super().setUp()
        self.count = 0

    def load(self, scene):
        self.count += 1
        scene.script.header[1] = str(self.count)  # each is a run of its own
        return self.analyze(scene.write(self.tmp / f"{self.count}.reel"))

    def web(self, wait, count=100, path="/web", windows=1):
        scene = Scene(windows=windows).waits(count, path, wait, "/batch")
        for window in range(windows):
            scene.count(window, path, "cycles", wait)
            scene.count(window, path, "instructions", 4 * MS)
        return self.load(scene)

    def diff(self, *args, status=0):
        result = self.perfreel("diff", *args, status=status)
        for line in result.stdout.split("\n"):
            self.assertTrue(len(line) <= 100 or len(line.split()) == 1, line)
        return " ".join((result.stdout + result.stderr).split())

    def test_rates_do_not_depend_on_the_length(self):
        text = self.diff(self.web(2 * MS), self.web(3 * MS, 200, windows=2))
        for line in ["p99 2.00 ms 3.00 ms +50.0%", "waits 100/s 100/s 0%",
                     "total wait 200 ms/s 300 ms/s +50.0%", "neighbor 200 ms/s 300 ms/s +50.0%",
                     "ipc 2.00 1.33 -33.3%", "cycles 2.00 M/s 3.00 M/s +50.0%",
                     "B has 200 waits, 100% of their time behind /batch"]:
            self.assertIn(line, text)

    def test_the_gate(self):
        before, after = self.web(2 * MS), self.web(3 * MS)
        text = self.diff(before, after, "--fail-on", "p99>+20%", status=4)
        self.assertIn("FAIL /web: 2.00 ms -> 3.00 ms (+50.0%) 1 failed, 1 passed", text)
        self.diff(after, before, "--fail-on", "p99>+20%")
        for rule, status in [("p99>+50%", 0), ("mean>+999us", 4), ("max>3ms", 0), ("p50>2.9ms", 4),
                             ("neighbor>+99ms", 4), ("self>+0%", 0), ("ipc<-30%", 4),
                             ("cycles>+60%", 0), ("waits>+1%,cycles>+40%", 4), ("cpu>0.31", 0),
                             ("cpu-cycles>+40%", 4)]:
            with self.subTest(rule):
                self.diff(before, after, "--fail-on", rule, status=status)

    def test_a_rule_sees_the_rows_that_are_not_shown(self):
        text = self.diff(self.web(2 * MS), self.web(3 * MS), "--top", "1", "--fail-on", "cpu>+1%",
                         status=4)
        self.assertIn("1 more not shown", text)
        self.assertIn("FAIL /batch", text)

    def test_too_few_waits_neither_trip_nor_pass(self):
        sides = self.web(2 * MS, 30), self.web(9 * MS, 30)
        self.assertIn("p99 2.00 ms 9.00 ms ? too few waits to tell", self.diff(*sides))
        self.assertIn("cannot check 'p99>+20%'",
                      self.diff(*sides, "--fail-on", "p99>+20%", status=1))
        self.diff(*sides, "--fail-on", "p99>+20%", "--min-waits", "30", status=4)
        self.diff(*sides, "--fail-on", "p99>+20%", "--fail-on", "p50>+20%", status=4)

    def test_nothing_to_compare_is_a_failure(self):
        before, after = self.web(2 * MS), self.web(2 * MS, path="/api")
        text = self.diff(before, after, "--fail-on", "p99>+20%")
        self.assertIn("Only in A: /web Only in B: /api", text)
        self.assertIn("Not judged: /api (only in B)", text)
        self.diff(before, after, "--cgroup", "/web", "--fail-on", "p99>+20%", status=1)
        self.diff(before, after, "--cgroup", "/nope", status=1)
        self.assertIn("p98 is neither", self.diff(before, before, "--fail-on", "p98>+1%", status=1))
        self.assertIn("/[wa]* METRIC", self.diff(before, after, "--group", "/[wa]*"))

    def test_a_side_without_wakeups_is_not_compared_with_one_that_has_them(self):
        before, after = self.web(2 * MS), self.web(2 * MS)
        alter(after, "UPDATE t_run SET has_wakeups = 0")
        text = self.diff(before, after, "--fail-on", "p99>+20%", status=1)
        self.assertIn("only one side has wakeups", text)
        self.assertIn("preemption waits only", text)

    def test_starvation_trips_max(self):
        scene = Scene()
        scene.step(200 * MS, "wakeup", 0, scene.thread("/web", "worker"))
        text = self.diff(self.web(2 * MS), self.load(scene), "--fail-on", "max>+20%", status=4)
        self.assertIn("2.00 ms -> >=800 ms", text)

    def test_containers_pair_by_path_and_then_without_their_ids(self):
        kept, old, new = (f"/docker/{digit * 64}" for digit in "abc")
        before = self.load(Scene("one").waits(100, kept, MS).waits(100, old, 2 * MS, cpu=1))
        after = self.load(Scene("two").waits(100, kept, MS).waits(100, new, 3 * MS, cpu=1))
        text = self.diff(before, after, "--fail-on", "mean>+20%", status=4)
        self.assertIn("FAIL /docker/*: 2.00 ms -> 3.00 ms (+50.0%) 1 failed, 1 passed", text)
        text = self.diff(before, after, "--ignore-ids", "--fail-on", "mean>+20%", status=4)
        self.assertIn("FAIL /docker/*: 1.50 ms -> 2.00 ms (+33.3%) 1 failed, 0 passed", text)

    def test_a_rule_joins_conditions(self):
        sides = self.web(2 * MS), self.web(3 * MS)
        for rule, status in [("p99>+20% and +2ms", 0), ("p99>+20% and +900us", 4),
                             ("p99>+60% and +900us", 0), ("p99>+20% and ipc<-30%", 4),
                             ("p99>+60% and p98>1", 1), ("p99>+20% and p999>+1%", 1)]:
            with self.subTest(rule):
                self.diff(*sides, "-G", "/web", "--fail-on", rule, status=status)

    def test_a_side_may_be_several_runs(self):
        runs = [self.web(wait * MS) for wait in (1, 3, 4, 8)]
        for folder, numbers in ("a", (1, 2)), ("b[1]", (3, 4)):
            for kind in "reels", "dbs":
                (self.tmp / f"{folder}{kind}").mkdir()
            for number in numbers:
                shutil.copy(self.tmp / f"{number}.reel", self.tmp / f"{folder}reels")
                shutil.copy(runs[number - 1], self.tmp / f"{folder}dbs/{number}.db")
        for sides in ([*runs[:2], "--vs", *runs[2:]], ["adbs", "b[1]dbs"], ["areels", "b[1]reels"],
                      [runs[0], "2.reel", "--vs", self.analyze("b[1]reels")]):
            with self.subTest(sides):
                text = self.diff(*sides, "--fail-on", "mean>+199%", status=4)
                self.assertIn("FAIL /web: 2.00 ms -> 6.00 ms (+200.0%)", text)
                self.assertIn("waits 100/s 100/s 0%", text)
                self.assertIn("ipc 2.00 0.67", text)
                self.assertIn("B has 200 waits, 100% of their time behind /batch", text)

    def test_significance_needs_windows(self):
        gate = "--significant", "-G", "/web", "--fail-on", "p99>+20%"
        self.assertIn("too few windows to tell",
                      self.diff(self.web(2 * MS), self.web(3 * MS), *gate, status=1))
        text = self.diff(self.web(2 * MS, 300, windows=3), self.web(3 * MS, 300, windows=3), *gate,
                         status=4)
        self.assertIn("p99 2.00 ms 3.00 ms +50.0% +50.0% to +50.0%", text)
        self.assertIn("ipc 2.00 1.33 -33.3% -33.3% to -33.3%", text)

    def test_one_bad_window_is_not_significant(self):
        scene = Scene(windows=10)
        for i in range(1000):
            scene.wait(i * 10 * MS + 1, "/web", 8 * MS if i // 100 == 4 else 2 * MS, "/batch")
        sides = self.web(2 * MS, 1000, windows=10), self.load(scene)
        for rule in "p99>+20%", "p99>+1ms", "p99>3ms", "max>+20%", "total>+20%":
            with self.subTest(rule):
                self.diff(*sides, "--fail-on", rule, status=4)
                self.assertIn("Not significant: /web",
                              self.diff(*sides, "--fail-on", rule, "--significant"))

    def test_json(self):
        sides = self.web(2 * MS, 300, windows=3), self.web(3 * MS, 300, windows=3)
        result = json.loads(self.perfreel("diff", *sides, "--json", "--significant", "-G", "/web",
                                          "--fail-on", "p99>+20% and +500us", status=4).stdout)
        p99 = {"metric": "p99", "a": 2 * MS, "b": 3 * MS, "kind": "percent", "value": 50, "low": 50,
               "high": 50, "reason": None, "marks": []}
        side = {"traced_ns": 3000 * MS, "gap_ns": 0, "lost_events": 0, "unpaired": []}
        (web,) = result.pop("cgroups")
        self.assertEqual((web["cgroup"], web["name"]), ("/web", "/web"))
        self.assertIn(p99, web["metrics"])
        self.assertEqual(result, {
            "outcome": "failed", "significant": True, "a": side, "b": side,
            "rules": [{"rule": "p99>+20% and +500us", "passed": 0, "not_significant": 0,
                       "failed": 1, "not_judged": 0,
                       "cgroups": [{"cgroup": "/web", "name": "/web", "outcome": "failed",
                                    "reason": None,
                                    "conditions": [p99, {**p99, "kind": "difference", "value": MS,
                                                         "low": MS, "high": MS}]}]}]})
        result = self.perfreel("diff", *sides, "--json", "--fail-on", "p999>+1%", status=1)
        self.assertEqual(json.loads(result.stdout)["outcome"], "not_judged")

    def test_whatever_name_is_shown_is_taken_back(self):
        def pod(digit):
            return f"/kubepods/burstable/pod{digit * 8}-0123-0123-0123-0123456789ab/{digit * 64}"

        for ids in "aa", "ab":
            sides = self.web(2 * MS, path=pod(ids[0])), self.web(3 * MS, path=pod(ids[1]))
            (rule,) = json.loads(self.perfreel("diff", *sides, "--json", "--fail-on", "p99>+20%",
                                               status=4).stdout)["rules"]
            (shown,) = [row for row in rule["cgroups"] if row["outcome"] == "failed"]
            for name in shown["cgroup"], shown["name"]:
                with self.subTest(name):
                    self.assertIn("1 failed, 0 passed, 0 not judged",
                                  self.diff(*sides, "-G", name, "--fail-on", "p99>+20%", status=4))

    def test_ipc_takes_counts_of_one_scope(self):
        def counted(cycles, instructions):
            scene = Scene()
            scene.count(0, "/web", cycles, MS)
            scene.count(0, "/web", instructions, 2 * MS)
            return [self.load(scene)] * 2

        self.assertIn("ipc 2.00 2.00", self.diff(*counted("cycles:u", "instructions:u")))
        self.assertNotIn("ipc", self.diff(*counted("cycles:u", "instructions")))

    def test_usage(self):
        for args in (["a"], ["a", "b", "c"], ["a", "b", "--vs"],
                     ["a", "b", "--fail-on", "p99>20%"], ["a", "b", "--fail-on", ""],
                     ["a", "b", "--min-waits", "x"], ["a", "b", "--fail-on", "p99>1s," * 40]):
            self.assertIn("--help", self.diff(*args, status=2))
        self.assertIn("--fail-on", self.diff("--help"))
