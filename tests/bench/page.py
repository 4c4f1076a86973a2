# SPDX-License-Identifier: Apache-2.0
"""The web page for a simulated day of 1,000 cgroups."""

from pathlib import Path
from typing import Iterator

import harness
from bench import process
from bench.figures import Row, Unavailable
from browser.driver import CHROMEDRIVER, CHROMIUM, Browser

CPUS, CGROUPS, THREADS, EVENTS_PER_S = 16, 1000, 4000, 400


def until_drawn_s(browser: Browser, script: str) -> float:
    """From the time that the script returns, by the page's clock, until the next frame is done."""
    return browser.call("/execute/async", {"args": [], "script": f"""
        const began = (() => {{ {script} }})();
        requestAnimationFrame(() =>
            setTimeout(() => arguments[0](performance.now() - began)))"""}) / 1000


def page(folder: Path, rounds: int) -> Iterator[Row]:
    """The size of the web page, and how soon it is ready. It needs Chromium, and no root."""
    if not CHROMIUM or not CHROMEDRIVER:
        raise Unavailable("chromium and chromedriver are not installed")
    reel, db, html = (folder / name for name in ("day.reel", "day.db", "day.html"))
    process.run(harness.TOOLS / "sim_reel", reel, CPUS, CGROUPS, THREADS, "24h", EVENTS_PER_S)
    process.run(harness.PERFREEL, "analyze", reel, "-qo", db, "--interval=60s", "--min-wait=1s")
    cost = process.run(harness.PERFREEL, "report", db, "--html", html)
    yield Row("Writing the page for a day of 1,000 cgroups", "s", [cost.cpu_s])
    yield Row("Its size", "MB", [html.stat().st_size / process.MB], at_most=10)
    browser, ready, ranged = Browser(), [], []
    try:
        browser.emulate()
        for _ in range(rounds):
            browser.open(html)
            ready.append(until_drawn_s(browser, "return 0"))
            ranged.append(until_drawn_s(browser, """const now = performance.now(),
                from = document.getElementById('from');
                from.value = 3; from.onchange(); return now"""))
        if browser.complaints() or "UTC" not in browser.run("return document.title"):
            raise AssertionError("the page did not draw the range")
    finally:
        browser.close()
    yield Row("Until it is ready", "s", ready, at_most=2)
    yield Row("Choosing its first range", "s", ranged)
