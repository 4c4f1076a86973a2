# SPDX-License-Identifier: Apache-2.0
"""perfreel diff, on recordings whose figures follow from arithmetic."""

from harness import TestCase
from scene import MS, Scene, alter


class DiffTest(TestCase):
    def setUp(self):
        super().setUp()
        self.count = 0

    def load(self, scene):
        self.count += 1
        return self.analyze(scene.write(self.tmp / f"{self.count}.reel"))

    def web(self, wait, count=100, path="/web", windows=1):
        scene = Scene(windows=windows).waits(count, path, wait, "/batch")
        for window in range(windows):
            scene.count(window, path, "cycles", wait)
            scene.count(window, path, "instructions", 4 * MS)
        return self.load(scene)

    def diff(self, *args, status=0):
        result = self.perfreel("diff", *args, status=status)
        self.assertLessEqual(max(map(len, result.stdout.split("\n"))), 100)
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

    def test_usage(self):
        for args in (["a"], ["a", "b", "--fail-on", "p99>20%"], ["a", "b", "--fail-on", ""],
                     ["a", "b", "--min-waits", "x"], ["a", "b", "--fail-on", "p99>1s," * 40]):
            self.assertIn("--help", self.diff(*args, status=2))
        self.assertIn("--fail-on", self.diff("--help"))
