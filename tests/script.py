# SPDX-License-Identifier: Apache-2.0
"""Synthetic recordings whose true figures are known, written through tests/tools/script_reel.c."""

import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any, Dict, List, Optional

from harness import EMULATOR, TOOLS

US, MS, S = 10**3, 10**6, 10**9
START_NS = 100 * S  # on the host's own clock
EPOCH_S = 1_700_000_000  # the same moment
PREEMPTED, SLEEPING = 1, 2
STATUSES = ["ok", "partial", "not_counted", "not_supported", "skipped", "failed"]


class Script:
    """A recording of two CPUs. Each call happens at self.now, which only the caller sets back."""

    def __init__(self, host: str = "synthetic", run: int = 1, start_ns: int = START_NS) -> None:
        self.header = [host, str(run), str(start_ns), str(EPOCH_S * S - START_NS)]
        self.now = self.window_ns = start_ns
        self.steps: List[str] = []
        self.cgroups: Dict[str, int] = {"/": 1}
        self.last_id = 1
        self.counters: Dict[str, int] = {}
        self.homes: Dict[int, str] = {}
        self.waits: Dict[str, List[int]] = defaultdict(list)  # the truth, by cgroup

    def do(self, verb: str, *args: Any) -> None:
        self.steps.append("\t".join(map(str, (verb, self.now, *args))) + "\0")

    def at(self, seconds: float) -> "Script":
        self.now = START_NS + round(seconds * S)
        return self

    def cgroup(self, path: str, tid: Optional[int] = None, comm: Optional[str] = None) -> None:
        """Makes a cgroup, whose parent must exist, with perhaps a thread in it."""
        self.last_id += 1
        self.cgroups[path] = self.last_id
        self.do("cgroup", path)
        if tid:
            self.homes[tid] = path
            self.do("member", self.last_id, tid)
        if comm:
            self.do("comm", tid, comm)

    def remove(self, path: str) -> None:
        self.do("gone", self.cgroups.pop(path))

    def counter(self, name: str, unit: str = "", scale: str = "", gauge: bool = False) -> None:
        self.counters[name] = len(self.counters) + 1
        self.do("counter", self.counters[name], int(gauge), name, unit, scale)

    def count(self, path: str, name: str, value: int = 0, status: str = "ok", share: float = 1,
              since_ns: Optional[int] = None, origin: int = 0, self_only: bool = False) -> None:
        """A reading of a counter that had a slot for this share of the time."""
        start_ns = since_ns or self.window_ns
        enabled_ns = self.now - start_ns
        self.do("counts", self.cgroups[path], self.counters[name], STATUSES.index(status), origin,
                int(self_only), start_ns, value, enabled_ns, round(enabled_ns * share))

    def open(self) -> None:
        self.window_ns = self.now
        self.do("open")

    def close(self) -> None:
        self.do("close")
        self.do("flush")

    def turn(self, tid: int, wait_ns: int, run_ns: int, behind: int = 0) -> None:
        """A thread wakes on CPU 0, waits, runs and sleeps. Another may hold the CPU meanwhile."""
        if behind:
            self.do("wakeup", 0, behind)
            self.now += US
            self.do("switch", 0, 0, 0, behind)
            self.waits[self.homes[behind]].append(US)
        self.do("wakeup", 0, tid)
        self.now += wait_ns
        self.do("switch", 0, behind, SLEEPING if behind else 0, tid)
        self.now += run_ns
        self.do("switch", 0, tid, SLEEPING, 0)
        self.waits[self.homes[tid]].append(wait_ns)
        self.now += US

    def lose(self, length_ns: int, events: int) -> None:
        self.do("loss", 0, self.now + length_ns, events)
        self.now += length_ns

    def write(self, path: Path) -> Path:
        self.do("end")
        subprocess.run([*EMULATOR, str(TOOLS / "script_reel"), str(path), *self.header], check=True,
                       input="".join(self.steps).encode(errors="surrogateescape"))
        return path
