# SPDX-License-Identifier: Apache-2.0
"""Synthetic recordings whose every wait is known, for the tests of what people read."""

import contextlib
import random
import sqlite3
import subprocess
from pathlib import Path
from typing import Dict, List, Optional, Tuple

from harness import EMULATOR, TOOLS

US, MS, S = 10**3, 10**6, 10**9
EPOCH = 1_800_000_000 * S  # 2027-01-15 08:00:00 UTC


class Scene:
    """Times count from the start. A cgroup's threads are made as they are first used."""

    def __init__(self, host: str = "synth", windows: int = 1, window: int = S) -> None:
        self.host, self.windows, self.window = host, windows, window
        self.cpus = 1
        self.setup: List[str] = []
        self.steps: List[Tuple[int, int, str]] = []
        self.cgroups: Dict[str, int] = {}
        self.counters: Dict[str, int] = {}
        self.threads: Dict[Tuple[str, str, int], int] = {}

    def cgroup(self, path: str) -> int:
        if path not in self.cgroups:
            self.cgroups[path] = len(self.cgroups)
            self.setup.append(f"cgroup 0 0 0 {path}")
        return self.cgroups[path]

    def thread(self, path: str, comm: str, cpu: int = 0) -> int:
        self.cpus = max(self.cpus, cpu + 1)
        if (path, comm, cpu) not in self.threads:
            tid = self.threads[path, comm, cpu] = 100 + len(self.threads)
            self.setup.append(f"thread {self.cgroup(path)} {tid} 0 {comm}")
        return self.threads[path, comm, cpu]

    def step(self, at: int, verb: str, a: int = 0, b: int = 0, c: int = 0, name: str = "") -> None:
        order = {"count": 0, "close": 1, "open": 2}.get(verb, 3)
        self.steps.append((at, order, f"{verb} {a} {b} {c} {name}"))

    def wait(self, at: int, path: str, length: int, behind: Optional[str] = None, run: int = MS,
             cpu: int = 0, comm: str = "worker") -> None:
        """A wait on an idle CPU, or behind a thread "hog" that itself waits for 0 ns."""
        victim = self.thread(path, comm, cpu)
        holder = self.thread(behind, "hog", cpu) if behind else 0
        if holder:
            self.step(at, "wake", cpu, holder)
            self.step(at, "switch", cpu, 0, holder)
        self.step(at, "wake", cpu, victim)
        self.step(at + length, "switch", cpu, holder, victim)
        self.step(at + length + run, "switch", cpu, victim, 0)

    def waits(self, count: int, path: str, length: int, behind: Optional[str] = None,
              cpu: int = 0) -> "Scene":
        """Equal waits, spread over all the windows, each followed by a run of 1 ms."""
        for i in range(count):
            self.wait(US + i * (self.windows * self.window // count), path, length, behind, cpu=cpu)
        return self

    def count(self, window: int, path: str, event: str, value: int) -> None:
        if event not in self.counters:
            self.counters[event] = len(self.counters)
            self.setup.append(f"counter {int(event == 'task-clock')} 0 0 {event}")
        self.step((window + 1) * self.window, "count", self.cgroup(path), self.counters[event],
                  value)

    def lose(self, start: int, end: int, events: int) -> None:
        self.step(start, "loss", 0, S + end, events)

    def write(self, path: Path) -> Path:
        steps = list(self.steps)
        for i in range(self.windows):
            steps += [(i * self.window, 2, "open 0 0 0"), ((i + 1) * self.window, 1, "close 0 0 0")]
        steps.sort(key=lambda step: step[:2])
        lines = [f"{S} {line}" for line in self.setup] + [f"{S + at} {s}" for at, _, s in steps]
        subprocess.run([*EMULATOR, TOOLS / "scene", path, self.host, str(self.cpus), str(EPOCH)],
                       input="\n".join(lines).encode(errors="surrogateescape"), check=True)
        return path


def incident(web: str = "/shop/web", batch: str = "/batch/reindex") -> Scene:
    """A minute in which a batch job takes a web server's CPU from second 20 to second 42."""
    scene, rng = Scene("example", windows=60), random.Random(5)
    others = ["/shop/cart", "/shop/db", "/system.slice/sshd.service"]
    for second in range(60):
        busy = 20 <= second < 42
        for slot in range(40):
            at = second * S + slot * 25 * MS + US
            short = int(rng.lognormvariate(10.2, 0.7))
            if busy and rng.random() < 0.75:
                scene.wait(at, web, min(int(rng.lognormvariate(15.3, 0.55)), 19 * MS), batch,
                           4 * MS, comm="nginx")
            else:
                scene.wait(at, web, short * (1 + slot % 2 * 7), web if slot % 2 else None, 4 * MS,
                           comm="nginx")
            path = others[slot % 2 if slot % 10 else 2]
            behind = others[1] if slot % 4 == 2 else None
            scene.wait(at, path, short * (5 if behind else 1), behind, 9 * MS, cpu=1)
        cycles = rng.randrange(470, 490) * MS
        scene.count(second, web, "task-clock", rng.randrange(160, 170) * MS)
        scene.count(second, web, "cycles", cycles)
        scene.count(second, web, "instructions", int(cycles * (0.9 if busy else 1.6)))
    scene.lose(50 * S + 23 * MS, 50 * S + 24 * MS, 12)
    return scene


def alter(db: Path, script: str) -> None:
    """Changes a database's values, for what no synthetic recording brings about."""
    with contextlib.closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)
