# SPDX-License-Identifier: Apache-2.0
"""A synthetic fleet of 50 hosts. No figure here comes from a real machine."""

import contextlib
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Dict, List

from cli.exports import ExportCase
from harness import PERFREEL
from script import MS, US, Script

HOSTS = 50
WINDOWS = 4  # of 10 s in every 60
SLOW_HOST = "synthetic-07"
LOSSY_HOST = "synthetic-13"


def perfreel(*args: Any) -> bytes:
    return subprocess.run([PERFREEL, *args], check=True, stdout=subprocess.PIPE).stdout


def nearest_rank(values: List[int], permille: int) -> int:
    return sorted(values)[-(-len(values) * permille // 1000) - 1]


def simulate_host(number: int) -> Script:
    """Hosts differ in load, so that no average of their percentiles is the fleet's."""
    host = f"synthetic-{number:02}"
    dice = random.Random(number)
    script = Script(host)
    for tid, path in enumerate(["/web", "/db", "/batch"], 101):
        script.cgroup(path, tid)
    script.counter("cycles")
    script.counter("instructions")
    for window in range(WINDOWS):
        script.at(60 * window).open()
        script.now += MS
        for _ in range(20 + 2 * number):
            typical_ns = 8 * MS if host == SLOW_HOST else (20 + 4 * number) * US
            script.turn(101, round(typical_ns * dice.lognormvariate(0, 1)), 300 * US, behind=103)
            script.turn(102, round(30 * US * dice.paretovariate(2)), 100 * US)
        if host == LOSSY_HOST:
            script.lose(5 * MS, 100)
        script.at(60 * window + 10).count("/web", "cycles", 1000 * number + window)
        script.count("/web", "instructions", status="not_supported")
        script.close()
        script.at(60 * window + 30).turn(101, 50 * US, MS)
    return script


class FleetCase(ExportCase):
    """Has the fleet's recordings in cls.reels, analyzed into cls.db, and the true cls.waits."""

    @classmethod
    def setUpClass(cls) -> None:
        cls.stack = contextlib.ExitStack()
        cls.addClassCleanup(cls.stack.close)
        cls.folder = Path(cls.stack.enter_context(tempfile.TemporaryDirectory()))
        cls.reels = cls.folder / "reels"
        cls.db = cls.folder / "fleet.db"
        cls.waits: Dict[str, List[int]] = defaultdict(list)
        cls.reels.mkdir()
        for number in range(HOSTS):
            script = simulate_host(number)
            script.write(cls.reels / f"{number}.reel")
            for path, waits in script.waits.items():
                cls.waits[path] += waits
        perfreel("analyze", cls.reels, "-qo", cls.db)
