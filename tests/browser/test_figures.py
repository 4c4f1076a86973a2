# SPDX-License-Identifier: Apache-2.0
"""Every figure of the web page is that of SQL, or a bound on it."""

import random

from browser import cluster
from browser.case import ALL_TIME, PageCase
from harness import FIXTURES, TOOLS, query, scalar
from scene import EPOCH, MS, S, US, Scene, alter, incident
from script import START_NS, Script


class FiguresTest(PageCase):
    def check_at_random(self, db, rounds):
        """Gives what the page said of each first culprit, and how many p99s were not exact."""
        rng, verdicts, bounds = random.Random(1), [], 0
        origin, bins = int(self.data("data.origin")), self.data("data.bins")
        starts = [origin + span["start"] for span in bins] + [ALL_TIME[1]]
        paths = self.data("""data.nodes.map(function pathOf(node) {
            return (node.parent > 0 ? pathOf(data.nodes[node.parent]) : '') + node.name; })""")
        parents = [paths[i] for i in set(self.data("data.nodes.map(n => n.parent)")) if i >= 0]
        for turn in range(rounds):
            path = rng.choice(parents if turn % 3 == 0 else paths)
            first, last = sorted(rng.randrange(len(bins)) for _ in "ab") if turn % 5 else (0, -1)
            self.go(**{"cgroup": path, "from": starts[first] / S,
                       "to": (origin + bins[last]["end"]) / S})
            taken = (starts[first], starts[last % len(bins) + 1])
            self.check_latency(db, path, taken)
            verdicts.append(self.check_blame(db, path, taken))
            bounds += len(set(self.figures()["p99"])) - 1
        return verdicts, bounds

    def test_random_cgroups_and_ranges_of_a_small_host_are_exact(self):
        verdicts, bounds = self.check_at_random(self.load(incident()), 20)
        self.assertEqual((set(verdicts) - {None}, bounds), ({True}, 0))

    def test_random_cgroups_and_ranges_of_a_host_with_more_blame_than_the_page_has_room_for(self):
        self.command(TOOLS / "sim_reel", "sim.reel", 16, 300, 2000, "160s", 9000)
        verdicts, _ = self.check_at_random(self.open(self.analyze("sim.reel")), 40)
        self.assertLessEqual({True, False}, set(verdicts))

    def test_a_day_of_more_cgroups_than_the_page_has_room_for_leaves_parents_exact(self):
        scene, rng = Scene(windows=48, window=1800 * S), random.Random(1)
        paths = [f"/jobs/{i // 50}/{i}" for i in range(2700)]
        for window in range(48):
            for i in range(window % 2, len(paths), 2):
                scene.wait(window * 1800 * S + i * 100 * MS + US, paths[i],
                           rng.randrange(MS, 50 * MS), rng.choice(paths))
        db = self.load(scene)
        self.assertRegex(self.text("#listing-note"), r"no room for 2\d\d quiet cgroups")
        self.check_at_random(db, 12)

    def test_a_dragged_range_is_the_windows_under_it(self):
        db = self.load(incident())
        self.choose("/shop/web")
        self.drag(".lengths", 15.5 / 60, 29.5 / 60)
        self.assertIn("22:13:35 to 22:13:50 UTC", self.browser.run("return document.title"))
        taken = (EPOCH + 15 * S, EPOCH + 30 * S)
        self.check_latency(db, "/shop/web", taken)
        rate = scalar(db, "SELECT sum(value) / 15.0 FROM counter_samples WHERE start_ns >= ? AND "
                      "start_ns < ? AND event = 'instructions'", *taken)
        (shown,) = self.browser.each("[data-event=instructions]", "Number(e.dataset.rate)")
        self.assertAlmostEqual(shown / rate, 1, places=12)
        self.assertRegex(self.text("[data-event=task-clock] h4"), r"0\.16\d CPUs, 2\.4\d s in all")
        self.browser.click("#reset")
        self.check_latency(db, "/shop/web")

    def test_report_from_and_to_take_the_same_windows(self):
        db = self.analyze(incident().write(self.tmp / "a.reel"))
        self.open(db, "--from=18s", "--to=25s")
        self.choose("/shop")
        self.check_latency(db, "/shop", (EPOCH + 18 * S, EPOCH + 25 * S))
        self.assertEqual(self.browser.each("#faults", "e.hidden"), [True])

    def test_a_parent_has_its_own_threads_and_does_not_blame_its_children(self):
        self.load(Scene().waits(10, "/a", 2 * MS, "/a/b").waits(10, "/a/b", 3 * MS, "/c", cpu=1))
        self.choose("/a")
        self.assertEqual(self.exact_parts(), {"/c": 30 * MS, "threads within it": 20 * MS})
        self.choose("/a (own threads)")
        self.assertEqual(self.exact_parts(), {"/a/b": 20 * MS})
        self.choose("/c")
        self.assertEqual(self.exact_parts("#cgroup .victims"), {"/a/b": 30 * MS})

    def test_each_row_of_the_table_names_its_own_main_culprit(self):
        scene = Scene(windows=6)
        for i in range(6):
            scene.wait(i * S + US, f"/victim{i}", (i + 1) * MS, f"/hog{i}")
        self.load(scene)
        self.assertEqual(self.browser.each("[data-path^='/victim'] .cause"),
                         [f"100% /hog{i}" for i in reversed(range(6))])

    def test_a_selection_has_no_parent_that_it_splits_and_still_names_culprits(self):
        db = self.analyze(incident().write(self.tmp / "a.reel"))
        self.open(db, "--cgroup", "/shop/web")
        self.assertEqual(self.browser.each("#listing tbody tr", "e.dataset.path"),
                         ["All selected cgroups", "/shop/web"])
        self.assertTrue(self.check_blame(db, "/shop/web"))

    def test_all_cgroups_is_not_the_moment_for_which_the_root_was_counted(self):
        db = self.open(self.analyze(FIXTURES / "4.19/both.reel"))
        self.go(cgroup="All cgroups")
        shown = dict(self.browser.each("[data-event]", "[e.dataset.event, +e.dataset.total]"))
        self.assertEqual(shown, {row["event"]: row["total"] for row in query(db, """
            SELECT event, sum(value) AS total FROM counter_samples WHERE cgroup != '/'
            GROUP BY event""")})
        self.assertIn("≥ 67", self.text("[data-event=context-switches] b"))

    def test_counters_without_a_trace(self):
        (self.tmp / "stat.csv").write_text("".join(
            f"{second}.000000000,{ms}.00,msec,task-clock,{name},{ms * MS},100.00,,\n"
            for second in range(1, 5) for name, ms in (("web", 980), ("db", 20))))
        self.open(self.analyze("stat.csv"))
        self.assertIn("no scheduler trace", self.text("#finding-list"))
        self.assertEqual(self.browser.each("#listing td"), ["1 CPU", "0.98 CPUs", "0.02 CPUs"])

    def test_counters_without_a_duration_have_a_total_and_no_chart(self):
        db = self.open(self.analyze(FIXTURES / "imported/4.19/stat-cgroup.csv"))
        total = scalar(db, "SELECT sum(total) FROM counter_stats WHERE event = 'context-switches'")
        self.assertIn(f"context-switches {total} in all no duration", self.text("#cgroup h4"))
        self.assertEqual(self.browser.each("#cgroup .chart"), [])


class MissingTimeTest(PageCase):
    def boxes(self, selector):
        """The left, right and top of each, as fractions of the chart."""
        return self.browser.run("""return [...document.querySelectorAll(arguments[0])].flatMap(
            e => [...e.getAttribute('d').matchAll(/M([\\d.]+) [\\d.]+H([\\d.]+)V([\\d.]+)/g)])
            .map(m => [m[1] / 1000, m[2] / 1000, 1 - m[3] / 1000])""", selector)

    def test_nothing_is_drawn_between_two_runs_and_a_last_sliver_is_no_spike(self):
        reels = []
        for run, start in (1, 0), (2, 30):
            script = Script(run=run, start_ns=START_NS + start * S)
            script.cgroup("/web", 101)
            script.counter("cycles")
            for second in range(start, start + 10):
                script.at(second).open()
                script.at(second + 0.5).turn(101, 20 * MS, MS)
                script.at(second + 0.99).do("wakeup", 0, 101)
                script.at(second + 1).count("/web", "cycles", 1000)
                script.close()
                script.do("switch", 0, 0, 0, 101)
                script.do("switch", 0, 101, 2, 0)
            script.open()
            script.at(start + 10.005)
            reels.append(script.write(self.tmp / f"{run}.reel"))
        self.open(self.analyze(*reels))
        self.choose("/web")
        bars = self.boxes("#cgroup .by-cause path.idle")
        self.assertEqual([bar for bar in bars if bar[1] > 0.26 and bar[0] < 0.74], [])
        self.assertLess(max(top for *_, top in bars), 2.1 * min(top for *_, top in bars))
        lines = self.browser.each("#cgroup path.line", "e.getAttribute('d')")
        self.assertEqual([line.count("M") for line in lines], [2, 2, 2])
        self.assertEqual(len(self.browser.each("#cgroup .by-cause .hole")), 1)

    def test_loss_has_its_time_and_makes_bounds_of_the_ranges_that_it_touches(self):
        self.load(incident())
        self.assertEqual(self.browser.each("#faults .gaps td"), [
            "22:14:10.023000 to 22:14:10.024000 UTC", "example",
            "the kernel’s ring was full", "12"])
        self.assertEqual(len(self.browser.each("#cgroup .chart .loss")),
                         len(self.browser.each("#cgroup .chart")))
        self.drag(".by-cause", 0.1, 0.2)
        self.assertNotIn("≥", self.text("#cgroup dd"))
        self.drag(".lengths", 0.9, 0.8)
        self.assertRegex(self.text("#cgroup dd[data-key=waits]"), "^≥ ")

    def test_errors_are_listed(self):
        db = self.analyze(Scene(windows=2).waits(4, "/web", MS).write(self.tmp / "a.reel"))
        alter(db, f"""INSERT INTO t_error (run_id, time_ns, cgroup_id, operation, errno, count)
            SELECT 1, {EPOCH + 1500 * MS}, cgroup_id, 'open', 24, 3
            FROM cgroups WHERE cgroup = '/web'""")
        self.open(db)
        self.assertEqual(self.browser.each("#faults .errors td"),
                         ["22:13:21.500", "synth", "open in /web: Too many open files", "3 times"])


class FleetTest(PageCase):
    def test_the_worst_host_comes_first_and_one_host_s_loss_is_its_own(self):
        db = self.analyze(*cluster.write_fleet(self.tmp))
        slow, lossy = (cluster.host_name(n) for n in (cluster.SLOW_HOST, cluster.LOSSY_HOST))
        for flags in [], ["--fleet"]:
            self.open(db, *flags)
            self.assertIn(f"The worst of 40 hosts is {slow.split('.')[0]}:", self.text(".verdict"))
            self.browser.click("#strips button")
            labels = self.browser.each(".strip > a")
            self.assertEqual((labels[0], len(set(labels))), (slow.split(".")[0], 40))
            self.assertEqual(self.browser.each(".strip:has(.loss)", "e.dataset.path"),
                             [f"{lossy}:"])
            for host in slow, lossy:
                self.go(cgroup=f"{host}:")
                self.assertEqual(self.figures()["total"][0], scalar(
                    db, "SELECT sum(total_ns) FROM cgroup_latency WHERE host = ?", host))
                self.assertEqual(bool(self.browser.each("#cgroup .loss")), host == lossy)
