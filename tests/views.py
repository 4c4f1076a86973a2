# SPDX-License-Identifier: Apache-2.0
"""A database's public views as values that can be compared, whatever ids they happen to use."""

import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any, Dict, List

from harness import EMULATOR, TOOLS, query

# The columns that add up, in each view that has a row for each window.
SUMS = {
    "windows": "traced_ns gap_ns switches",
    "window_latency": "waits unmeasured censored total_ns run_ns pinned_ns",
    "subtree_window_latency": "waits unmeasured censored total_ns run_ns",
    "window_histogram": "count",
    "window_blame": "wait_ns",
    "window_task_blame": "wait_ns",
    "window_time": "time_ns",
    "counter_samples": "value raw",
    "cpu_stats": "periods throttled_periods throttled_ns",
    "pressure": "some_ns full_ns",
}
KEYS = {"host", "cgroup", "lo_ns", "cause", "culprit", "state", "event", "resource"}
# The views whose rows stand for all the time that a database holds.
TOTALS = ("cgroup_latency subtree_latency latency_histogram blame task_blame cgroup_time wakers "
          "task_latency task_time worst_waits worst_wait_blame quota_advice cgroups gaps errors "
          "facts").split()


def names(db: Path) -> List[str]:
    return [row["name"] for row in query(
        db, "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT GLOB 'v_*'")]


def columns(db: Path, view: str) -> List[str]:
    return [row["name"] for row in query(db, f"PRAGMA table_info({view})")]


def rows(db: Path, view: str, where: str = "1") -> Counter:
    kept = [name for name in columns(db, view) if not name.endswith("_id")]
    return Counter(tuple(row.values()) for row in query(
        db, f"SELECT {', '.join(kept)} FROM {view} WHERE {where}"))


def rounded(found: List[Dict[str, Any]]) -> List[List[Any]]:
    """Rows as JSON keeps them, less the last digits of a real, which an order of adding changes."""
    return [[float(f"{x:.12g}") if isinstance(x, float) else x for x in row.values()]
            for row in found]


def sums(db: Path, view: str, where: str = "1") -> Counter:
    """The rows of one of SUMS, added up over the windows."""
    keys = ", ".join(name for name in columns(db, view) if name in KEYS)
    added = ", ".join(f"sum({name})" for name in SUMS[view].split())
    return Counter(tuple(row.values()) for row in query(
        db, f"SELECT {keys}, {added} FROM {view} WHERE {where} GROUP BY {keys}"))


def totals(db: Path) -> Dict[str, Counter]:
    """All that does not depend on where the windows lie."""
    return {**{view: rows(db, view) for view in TOTALS}, **{view: sums(db, view) for view in SUMS}}


def everything(db: Path) -> Dict[str, Counter]:
    return {view: rows(db, view) for view in names(db)}


def differences(ours: Dict[str, Counter], theirs: Dict[str, Counter]) -> Dict[str, Any]:
    """For each view that differs, some rows that only one side has."""
    return {view: (list(ours[view] - theirs[view])[:2], list(theirs[view] - ours[view])[:2])
            for view in ours if ours[view] != theirs[view]}


def simulate(path: Path, *args: Any) -> Dict[str, int]:
    """Has tests/tools/sim_reel.c write a recording, and gives what a replay must find."""
    command = [*EMULATOR, *map(str, (TOOLS / "sim_reel", path, *args))]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
