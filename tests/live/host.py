# SPDX-License-Identifier: Apache-2.0
"""Cgroups of a test's own on the running kernel, and the workload that runs in them."""

import csv
import io
import json
import os
import time
import unittest
import uuid
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

import harness
import truth
from live import omissions

PATIENCE_S = 120
SCHEDLOAD = harness.TOOLS / "schedload"
# How far a trace and the kernel's own figure may differ for each switch-in.
SWITCH_IN_NS = truth.SWITCH_IN_NS if os.environ.get("PERFREEL_GUEST") else 10_000


def hierarchy(controller: str) -> Optional[Path]:
    """Where a controller is mounted: its v1 hierarchy if it has one, else v2."""
    unified = None
    for line in Path("/proc/mounts").read_text().splitlines():
        _, directory, kind, options, *_ = line.split()
        if kind == "cgroup" and controller in options.split(","):
            return Path(directory)
        if kind == "cgroup2":
            unified = unified or Path(directory)
    return unified


def remove_tree(directory: Path) -> None:
    """Removes a cgroup and those below it, waiting a little for their threads to end."""
    for parent, _, _ in os.walk(directory, topdown=False):
        for tries_left in reversed(range(100)):
            try:
                os.rmdir(parent)
                break
            except FileNotFoundError:
                break
            except OSError:
                if not tries_left:
                    raise
                time.sleep(0.05)


def set_quota(directory: Path, microseconds: int) -> None:
    for name in ("cpu.cfs_quota_us", "cpu.max"):
        if (directory / name).exists():
            (directory / name).write_text(str(microseconds))
            return
    raise AssertionError(f"{directory} takes no quota")


def cpu_stat(directory: Path) -> Dict[str, int]:
    return {key: int(value)
            for key, value in map(str.split, (directory / "cpu.stat").read_text().splitlines())}


def parse_truth(text: str) -> List[Dict[str, Any]]:
    """The rows that schedload prints."""
    return [{key: int(value) if value.isdigit() else value for key, value in row.items()}
            for row in csv.DictReader(io.StringIO(text), delimiter="\t")]


class Sandbox:
    """A new cgroup of one name, self.path, in the perf_event hierarchy and in the cpu one."""

    def __init__(self, name: str = "perfreel-test") -> None:
        self.path = f"/{name}-{uuid.uuid4().hex[:8]}"
        self.perf_dir = Path(f"{hierarchy('perf_event')}{self.path}")
        self.cpu_dir = Path(f"{hierarchy('cpu')}{self.path}")
        self.dirs = list(dict.fromkeys([self.perf_dir, self.cpu_dir]))

    def __enter__(self) -> "Sandbox":
        for directory in self.dirs:
            directory.mkdir()
        controllers = self.cpu_dir / "cgroup.controllers"
        if controllers.exists() and "cpu" in controllers.read_text().split():
            (self.cpu_dir / "cgroup.subtree_control").write_text("+cpu")
        return self

    def favour(self, child: str = "") -> None:
        """Makes the rest of the host give way to the threads here, or its siblings to a child."""
        for name, weight in (("cpu.shares", 262144), ("cpu.weight", 10000)):
            if (self.cpu_dir / child / name).exists():
                (self.cpu_dir / child / name).write_text(str(weight))

    def __exit__(self, *_: Any) -> None:
        for directory in self.dirs:
            remove_tree(directory)


def why_not_live() -> Optional[str]:
    """Why this machine cannot run live tests, or None if it can."""
    if os.geteuid() != 0:
        return "needs root"
    for controller in ("perf_event", "cpu"):
        root = hierarchy(controller)
        if not root or not os.access(root, os.W_OK):
            return f"needs a writable {controller} cgroup hierarchy"
    if len(os.sched_getaffinity(0)) < 2:
        return "needs two CPUs"
    return None


class LiveTestCase(harness.TestCase):
    """Gives each test a Sandbox, self.box."""

    def setUp(self) -> None:
        reason = why_not_live()
        if reason:
            raise unittest.SkipTest(reason)
        super().setUp()
        self.box = Sandbox().__enter__()
        self.addCleanup(self.box.__exit__)

    def record(self, *args: Any, **options: Any) -> harness.Result:
        return self.command(harness.RECORDER, *args, **options)

    def wait_for(self, condition: Callable[[], Any], pause_s: float = 0.05) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(pause_s)

    def events(self, recording: str) -> List[Dict[str, Any]]:
        """The raw events of a recording."""
        dump = map(json.loads, self.perfreel("dump", "--json", recording).stdout.splitlines())
        return [line for line in dump if line["type"] == "event"]

    def hidden_wait_ns(self, recording: str, db: Path) -> Dict[int, int]:
        """For each thread, a bound on what the kernel kept from the trace: see omissions.py."""
        omitted = harness.scalar(db, "SELECT omitted_switches FROM sources")
        return omissions.hidden_wait_ns(self.events(recording) if omitted else [])

    def schedload(self, scenario: str, seconds: float) -> List[Any]:
        """The command that runs a scenario in the sandbox."""
        return [SCHEDLOAD, scenario, seconds, *self.box.dirs]
