# SPDX-License-Identifier: Apache-2.0
"""What the tests of the web page share: one browser, and the page's figures held to SQL."""

import itertools
import json
import unittest
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

from browser.driver import CHROMEDRIVER, CHROMIUM, Browser
from harness import TestCase, query
from scene import Scene

Bound = Tuple[float, float]
# JSON has no infinity.
BOUND = "[Number(e.dataset.low), Math.min(Number(e.dataset.high), Number.MAX_VALUE)]"
OTHER_CAUSES = {"its own threads": "self", "threads within it": "self", "an idle CPU": "idle",
                "each cgroup’s own threads": "self", "its CPU quota (estimate)": "throttled",
                "unknown": "unknown"}
ALL_TIME = (0, 2**63 - 1)


def within(column: str, path: str) -> str:
    """SQL for the cgroups of a node, whose path is the parameter ?1."""
    if path == "All cgroups":
        return "?1 NOT NULL"
    if path == "/" or path.endswith(" (own threads)"):
        return f"{column} = replace(?1, ' (own threads)', '')"
    return f"({column} = ?1 OR substr({column}, 1, length(?1) + 1) = ?1 || '/')"


def percentile(buckets: List[Dict[str, int]], totals: Dict[str, int], permille: int) -> int:
    """As docs/latency.md defines it."""
    rank = -(-totals["waits"] * permille // 1000)
    if rank in (1, totals["waits"]):
        return totals["max" if rank == totals["waits"] else "min"]
    ranks = itertools.accumulate(bucket["count"] for bucket in buckets)
    middle = next(bucket["middle"] for bucket, last in zip(buckets, ranks) if last >= rank)
    return min(max(middle, totals["min"]), totals["max"])


@unittest.skipUnless(CHROMIUM and CHROMEDRIVER, "needs chromium and chromedriver on PATH")
class PageCase(TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def setUp(self) -> None:
        super().setUp()
        self.page = self.tmp / "page.html"
        self.browser.emulate()

    def tearDown(self) -> None:
        self.assertEqual(self.browser.complaints(), [])

    def open(self, source: Path, *flags: Any) -> Path:
        self.perfreel("report", source, "--html", self.page, "-f", *flags)
        self.browser.open(self.page)
        return source

    def load(self, scene: Scene, *flags: Any) -> Path:
        return self.open(self.analyze(scene.write(self.tmp / "scene.reel"), *flags))

    def data(self, expression: str) -> Any:
        return self.browser.run("const data = JSON.parse(document.getElementById('data').text);"
                                f"return {expression}")

    def text(self, selector: str) -> str:
        return " ".join(self.browser.each(selector))

    def go(self, **fields: Any) -> None:
        self.browser.run("location.hash = new URLSearchParams(arguments[0])", fields)
        self.browser.settle()
        self.assertEqual(self.text("#unknown"), "")

    def choose(self, path: str) -> None:
        self.browser.click(f"#listing tr[data-path={json.dumps(path)}] a")

    def drag(self, chart: str, start: float, end: float, pointer: str = "mouse") -> None:
        """From and to a fraction of the time axis."""
        ((x, y, width),) = self.browser.each(f"#cgroup {chart} .plot", """(e.scrollIntoView(
            {block: 'center'}), b = e.getBoundingClientRect(), [b.left, b.top + 20, b.width])""")
        self.browser.drag(y, x + start * width, x + end * width, pointer)

    def chosen_bins(self) -> List[int]:
        return self.browser.each("#from, #to", "Number(e.value)")

    def figures(self, panel: str = "#cgroup") -> Dict[str, Bound]:
        return dict(self.browser.each(f"{panel} dd", f"[e.dataset.key, {BOUND}]"))

    def parts(self, selector: str) -> Dict[str, Bound]:
        """By the path of a cgroup, or else by the name that is shown."""
        return dict(self.browser.each(f"{selector} li", f"""
            [e.querySelector('[title]')?.title ?? e.dataset.name, {BOUND}]"""))

    def exact_parts(self, selector: str = "#cgroup .blame") -> Dict[str, float]:
        parts = self.parts(selector)
        self.assertEqual([name for name, (low, high) in parts.items() if low != high], [])
        return {name: low for name, (low, _) in parts.items()}

    def assert_bounds(self, bound: Bound, truth: float, what: Any) -> None:
        self.assertTrue(bound[0] <= truth <= bound[1], f"{what}: {truth} is not within {bound}")

    def check_latency(self, db: Path, path: str, starts: Tuple[int, int] = ALL_TIME) -> None:
        """Of the windows that start in a range, whose end is excluded."""
        rows = f"{within('cgroup', path)} AND start_ns >= ?2 AND start_ns < ?3"
        (totals,) = query(db, f"""SELECT coalesce(sum(waits), 0) AS waits, min(min_ns) AS min,
            coalesce(sum(total_ns), 0) AS total, coalesce(sum(run_ns), 0) AS run,
            max(max_ns) AS max, max(max_censored_ns) AS censored
            FROM window_latency WHERE {rows}""", path, *starts)
        seen = self.figures()
        for key in "waits", "total", "run":
            self.assertEqual(seen[key][0], totals[key], (path, starts, key))
        if not totals["waits"]:
            return
        self.assertEqual(seen["max"][0], max(totals["max"], totals["censored"] or 0))
        buckets = query(db, f"""SELECT (lo_ns + hi_ns) / 2 AS middle, sum(count) AS count
            FROM window_histogram WHERE {rows} GROUP BY lo_ns ORDER BY lo_ns""", path, *starts)
        for key, permille in ("p50", 500), ("p99", 990):
            self.assert_bounds(seen[key], percentile(buckets, totals, permille), (path, starts))

    def check_blame(self, db: Path, path: str, starts: Tuple[int, int] = ALL_TIME,
                    panel: str = "#cgroup") -> Optional[bool]:
        """Gives whether the page is sure of the first culprit, if there is one."""
        inside = "0" if path == "All cgroups" else within("culprit", path)
        truth = {row["name"]: row["ns"] for row in query(db, f"""
            SELECT CASE WHEN {inside} THEN 'self' ELSE coalesce(culprit, cause) END AS name,
                sum(wait_ns) AS ns FROM window_blame
            WHERE {within('cgroup', path)} AND start_ns >= ?2 AND start_ns < ?3
            GROUP BY 1""", path, *starts)}
        culprits = {name: ns for name, ns in truth.items() if name not in OTHER_CAUSES.values()}
        seen = {OTHER_CAUSES.get(name, name.replace(" (own threads)", "")): bound
                for name, bound in self.parts(f"{panel} .blame").items()}
        named = [name for name in seen if name in culprits]
        truth["other neighbors"] = sum(ns for name, ns in culprits.items() if name not in named)
        for name in {*seen, *OTHER_CAUSES.values(), "other neighbors"}:
            self.assert_bounds(seen.get(name, (0, 0)), truth.get(name, 0), (path, starts, name))
        for name in OTHER_CAUSES.values():
            self.assertEqual(*seen.get(name, (0, 0)))
        sure = not self.browser.each(f"{panel} .unsure")
        if culprits and sure:
            self.assertEqual(culprits[named[0]], max(culprits.values()), (path, starts))
        return sure if culprits else None
