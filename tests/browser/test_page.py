# SPDX-License-Identifier: Apache-2.0
"""The page of report --html, worked with a pointer and checked against SQL."""

import json
import math
import random
import unittest
from pathlib import Path

from browser.driver import CHROMEDRIVER, CHROMIUM, Browser
from harness import FIXTURES, TestCase, query, scalar
from scene import EPOCH, MS, S, US, Scene, alter, incident

TAG = "/shop/<img src=x onerror=document.title=1>"
SCRIPT = "/x</script><script>document.title=2</script><!--"


@unittest.skipUnless(CHROMIUM and CHROMEDRIVER, "needs chromium and chromedriver on PATH")
class PageTest(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])

    def open(self, db, *flags) -> Path:
        page = self.tmp / "page.html"
        self.perfreel("report", db, "--html", page, "-f", *flags)
        self.browser.open(page)
        return page

    def load(self, scene, *flags) -> Path:
        db = self.analyze(scene.write(self.tmp / "scene.reel"))
        self.open(db, *flags)
        return db

    def choose(self, path):
        self.browser.click(f"#tree tr[data-path={json.dumps(path)}] td:nth-child(2)")
        self.assertEqual(self.browser.each("#name"), [path])

    def drag(self, chart, start, end):
        """From and to a fraction of the time axis."""
        ((x, y, width),) = self.browser.each(chart, """(e.scrollIntoView({block: 'center'}),
            b = e.getBoundingClientRect(),
            [b.left + MARGIN.left, b.top + 30, b.width - MARGIN.left - MARGIN.right])""")
        self.browser.drag(y, x + start * width, x + end * width)

    def figures(self):
        return dict(self.browser.each("#figures dd", "[e.dataset.key, Number(e.dataset.value)]"))

    def causes(self):
        return dict(self.browser.each("#causes li", "[e.dataset.name, Number(e.dataset.wait)]"))

    def check_figures(self, db, glob, start=0, end=10**6 * S, tolerance=0.01):
        waits = [row["wait_ns"] for row in query(db, """
            SELECT wait_ns FROM waits WHERE cgroup GLOB ? AND start_ns + wait_ns BETWEEN ? AND ?
            ORDER BY wait_ns""", glob, EPOCH + start, EPOCH + end - 1)]
        run = scalar(db, "SELECT sum(run_ns) FROM window_latency WHERE cgroup GLOB ? "
                     "AND start_ns BETWEEN ? AND ?", glob, EPOCH + start, EPOCH + end - 1)
        seen = self.figures()
        self.assertEqual([seen["waits"], seen["total"], seen["max"], seen["run"]],
                         [len(waits), sum(waits), waits[-1], run])
        self.assertEqual(sum(self.causes().values()), sum(waits))
        for key, share in ("p50", 0.5), ("p99", 0.99):
            exact = waits[math.ceil(len(waits) * share) - 1]
            self.assertAlmostEqual(seen[key], exact, delta=exact * tolerance)

    def test_a_cgroup_and_a_range_give_the_figures_of_sql(self):
        db = self.load(incident(TAG, SCRIPT))
        self.assertEqual(self.browser.each("#name"), [TAG])
        self.check_figures(db, TAG)
        self.choose("/shop/db")
        self.check_figures(db, "/shop/db")
        self.drag("#heat", 15.5 / 60, 29.5 / 60)
        self.assertEqual(self.browser.each("#range"), ["22:13:35.000 to 22:13:50.000 UTC"])
        self.check_figures(db, "/shop/db", 15 * S, 30 * S)
        self.choose("/shop")
        self.check_figures(db, "/shop/*", 15 * S, 30 * S)
        self.choose(TAG)
        self.check_figures(db, TAG, 15 * S, 30 * S)
        span = (TAG, EPOCH + 15 * S, EPOCH + 29 * S)
        blamed = scalar(db, "SELECT sum(wait_ns) FROM window_blame WHERE cgroup = ? AND start_ns "
                        "BETWEEN ? AND ? AND culprit = ?", *span, SCRIPT)
        self.assertEqual(self.causes()[SCRIPT], blamed)
        share = f"{round(100 * blamed / self.figures()['total'])}%"
        self.assertEqual(self.browser.each("#matrix tr.selected td")[:2], [TAG, share])
        rate = scalar(db, "SELECT sum(value) / 15.0 FROM counter_samples WHERE cgroup = ? AND "
                      "start_ns BETWEEN ? AND ? AND event = 'instructions'", *span)
        (shown,) = self.browser.each("[data-event=instructions]", "Number(e.dataset.rate)")
        self.assertAlmostEqual(shown / rate, 1, places=5)
        self.browser.click("#reset")
        self.check_figures(db, TAG)

    def test_names_stay_text_and_nothing_is_requested(self):
        self.load(incident(TAG, SCRIPT))
        self.assertIn(f"behind {SCRIPT}", self.browser.each(".finding b")[0])
        self.assertEqual(self.browser.run("return document.title"), "perfreel report")
        self.assertEqual(self.browser.each("img, script", "e.tagName"), ["SCRIPT", "SCRIPT"])
        self.assertEqual(self.browser.run("return performance.getEntriesByType('resource')"), [])

    def test_gaps_are_marked_on_every_chart_and_said_of_the_ranges_they_touch(self):
        self.load(incident())
        yellow = self.browser.each("canvas", """[...e.getContext('2d').getImageData(MARGIN.left +
            Math.round(50.023 / 60 * (e.width - MARGIN.left - MARGIN.right)), 1, 1, 1).data]""")
        self.assertEqual(len(yellow), 6)
        for red, green, blue, _ in yellow:
            self.assertTrue(red > 200 and green > 150 and blue < 50, yellow)
        self.assertIn("1 gap with 12 lost events", self.browser.each("#caveats")[0])
        self.drag("#stack", 0.1, 0.2)
        self.assertNotIn("Gaps", self.browser.each("#limits")[0])
        self.drag("#lines", 0.9, 0.8)
        self.assertIn("Gaps touch this range", self.browser.each("#limits")[0])

    def test_the_tree_sorts_folds_and_filters(self):
        db = self.load(incident())

        def shop():
            return [path for path in self.browser.each("#tree tr[data-path]", "e.dataset.path")
                    if path.startswith("/shop/")]
        by_run = [row["cgroup"] for row in query(db, "SELECT cgroup FROM cgroup_latency "
                                                 "WHERE cgroup GLOB '/shop/*' ORDER BY run_ns")]
        self.browser.click("#tree th[data-key=run]")
        self.assertEqual(shop(), by_run[::-1])
        self.browser.click("#tree th[data-key=run]")
        self.assertEqual(shop(), by_run)
        self.browser.click("#tree tr[data-path='/shop'] .toggle")
        self.assertEqual(shop(), [])
        self.browser.type("#filter", "CART")
        self.assertEqual(shop(), ["/shop/cart"])

    def test_a_parent_has_its_own_threads_and_does_not_blame_its_children(self):
        scene = Scene().waits(10, "/a", 2 * MS, "/a/b").waits(10, "/a/b", 3 * MS, "/c", cpu=1)
        self.load(scene)
        self.choose("/a")
        self.assertEqual(self.causes(), {"/c": 30 * MS, "threads within it": 20 * MS})
        self.choose("/a (own threads)")
        self.assertEqual(self.causes(), {"/a/b": 20 * MS})

    def test_a_day_of_more_cgroups_than_the_page_has_lines(self):
        scene, rng = Scene(windows=48, window=1800 * S), random.Random(1)
        paths = [f"/jobs/{i // 50}/{i}" for i in range(2100)]
        for window in range(48):
            for i in range(window % 2, len(paths), 2):
                scene.wait(window * 1800 * S + i * 100 * MS + US, paths[i],
                           rng.randrange(MS, 50 * MS), rng.choice(paths))
        db = self.analyze(scene.write(self.tmp / "day.reel"))
        self.assertLess(self.open(db).stat().st_size, 8 << 20)
        self.choose("All cgroups")
        self.check_figures(db, "*")
        self.assertIn("(other cgroups)", self.browser.each("#tree tr", "e.dataset.path"))
        self.drag("#stack", 0.01, 0.49)
        self.assertEqual(self.browser.each("#range"), ["11-14 22:13:20 to 11-15 10:13:20 UTC"])
        self.check_figures(db, "*", 0, 12 * 3600 * S, tolerance=0.12)
        self.assertIn("≈", self.browser.each("#figures dd[data-key=p99]")[0])

    def test_only_counters(self):
        db = self.analyze(incident().write(self.tmp / "scene.reel"))
        alter(db, "DELETE FROM t_latency; DELETE FROM t_window_latency; DELETE FROM t_blame;"
              "DELETE FROM t_worst; UPDATE t_window SET traced_ns = 0")
        self.open(db)
        self.assertIn("no scheduler trace", self.browser.each(".finding")[0])
        self.assertEqual(self.browser.each("#counters h3", "e.dataset.event"),
                         ["task-clock", "cycles", "instructions"])

    def test_counters_without_a_duration_have_a_total_and_no_chart(self):
        db = self.analyze(FIXTURES / "imported/4.19/stat-cgroup.csv")
        self.open(db)
        total = scalar(db, "SELECT sum(total) FROM counter_stats WHERE event = 'context-switches'")
        self.assertIn(f"context-switches: {total}, no duration", self.browser.each("#counters")[0])
        self.assertEqual(self.browser.each("#counters canvas"), [])

    def test_hosts_and_a_selection(self):
        reels = [Scene(host).waits(10, "/web", wait, "/batch").write(self.tmp / f"{host}.reel")
                 for host, wait in (("a", 20 * MS), ("b", 30 * MS))]
        db = self.analyze(*reels)
        self.open(db, "--cgroup", "/web")
        self.assertEqual(self.browser.each("#name"), ["b:/web"])
        self.assertEqual(self.causes(), {"b:/batch": 300 * MS})
        self.open(db, "--fleet")
        self.assertEqual(self.causes(), {"/batch": 500 * MS})
