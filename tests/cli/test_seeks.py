# SPDX-License-Identifier: Apache-2.0
"""A narrow question costs the same of a long database, counted in SQLite's steps."""

import harness
import views
from bench import database
from script import MS, US, Script


class Seeks(harness.TestCase):
    def test_every_view_for_one_cgroup_and_ten_seconds(self):
        for length in "24s", "240s":
            views.simulate(self.tmp / length, 2, 8, 24, length, 200, "--counters", "--quotas", 8)
        grown = database.growth(self.analyze("24s"), self.analyze("240s"), database.CGROUP)
        self.assertIn("window_blame", grown)
        self.assertEqual({name: times for name, times in grown.items() if times > 2}, {})

    def churning_host(self, name):
        """Thirty pods at a time, five of them new in each window, each counted at its own time."""
        script = Script(host=name)
        script.counter("cycles")
        script.cgroup("/pods")
        script.cgroup("/steady", 10)
        for second in range(30):
            script.at(second).open()
            script.turn(10, MS, MS)
            for tid in range(100 + 5 * second, 105 + 5 * second):
                script.cgroup(f"/pods/{tid}", tid)
                script.turn(tid, MS, MS)
            for path in script.cgroups:
                script.now += US
                script.count(path, "cycles", 1000)
            script.at(second + 1).close()
            for path in [path for path in script.cgroups if path.startswith("/pods/")][:-25]:
                script.remove(path)
        return script.write(self.tmp / f"{name}.reel")

    def test_no_condition_multiplies_paths_by_windows(self):
        db = self.analyze(self.churning_host("a"))
        for view, condition in [
                ("window_latency", "depth = 2"), ("window_latency", "host = 'a'"),
                ("window_latency", "gap_ns = 0 AND cgroup GLOB '/pods/*'"),
                *((view, "cgroup GLOB '/pods/*'") for view in (
                    "window_latency", "window_blame", "cgroup_metrics", "counter_samples"))]:
            with self.subTest(view=view, condition=condition):
                whole = f"SELECT * FROM {view}"
                self.assertLess(database.steps(db, f"{whole} WHERE {condition}"),
                                1.5 * database.steps(db, whole))

    def test_one_cgroup_does_not_pay_for_the_others(self):
        reels = [self.churning_host(name) for name in "abcd"]
        one, four = self.analyze(reels[0]), self.analyze(*reels)
        latency = "SELECT waits FROM window_latency WHERE cgroup = '/steady'"
        self.assertLess(database.steps(four, latency), 1.1 * 4 * database.steps(one, latency))
        samples = "SELECT value FROM counter_samples"
        self.assertLess(database.steps(one, f"{samples} WHERE cgroup = '/steady'"),
                        database.steps(one, samples) / 10)

    def test_the_benchmark_s_week_is_exact_in_little(self):
        self.assertEqual(len(list(database.week(self.tmp, "2m", "14m"))), 4)
