# SPDX-License-Identifier: Apache-2.0
"""Recordings made of waits that may be given in any order, for the tests of what people read."""

import contextlib
import random
import sqlite3
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

from script import EPOCH_S, MS, S, SLEEPING, START_NS, US, Script

EPOCH = EPOCH_S * S  # 2023-11-14 22:13:20 UTC


class Scene:
    """Times count from the start. Cgroups, threads and counters are made as they are first used."""

    def __init__(self, host: str = "synth", windows: int = 1, window: int = S) -> None:
        self.windows, self.window = windows, window
        self.script = Script(host)
        self.steps: List[Tuple[int, str, tuple]] = []
        self.counts: List[List[Tuple[str, str, int]]] = [[] for _ in range(windows)]
        self.threads: Dict[Tuple[str, str, int], int] = {}

    def cgroup(self, path: str) -> int:
        """Ancestors that are made on the way are not chosen for counting."""
        script = self.script
        if path not in script.cgroups:
            for end in (i for i, c in enumerate(path) if c == "/" and i):
                if path[:end] not in script.cgroups:
                    script.last_id += 1
                    script.cgroups[path[:end]] = script.last_id
            script.cgroup(path)
        return script.cgroups[path]

    def thread(self, path: str, comm: str, cpu: int = 0) -> int:
        if (path, comm, cpu) not in self.threads:
            tid = self.threads[path, comm, cpu] = 100 + len(self.threads)
            self.script.do("member", self.cgroup(path), tid)
            self.script.do("comm", tid, comm)
        return self.threads[path, comm, cpu]

    def step(self, at: int, verb: str, *args: Any) -> None:
        self.steps.append((at, verb, args))

    def switch(self, at: int, cpu: int, prev: int, following: int) -> None:
        self.step(at, "switch", cpu, prev, SLEEPING if prev else 0, following)

    def wait(self, at: int, path: str, length: int, behind: Optional[str] = None, run: int = MS,
             cpu: int = 0, comm: str = "worker") -> None:
        """A wait on an idle CPU, or behind a thread "hog" that itself waits for 0 ns."""
        victim = self.thread(path, comm, cpu)
        holder = self.thread(behind, "hog", cpu) if behind else 0
        if holder:
            self.step(at, "wakeup", cpu, holder)
            self.switch(at, cpu, 0, holder)
        self.step(at, "wakeup", cpu, victim)
        self.switch(at + length, cpu, holder, victim)
        self.switch(at + length + run, cpu, victim, 0)

    def waits(self, count: int, path: str, length: int, behind: Optional[str] = None,
              cpu: int = 0) -> "Scene":
        """Equal waits, spread over all the windows, each followed by a run of 1 ms."""
        for i in range(count):
            self.wait(US + i * (self.windows * self.window // count), path, length, behind, cpu=cpu)
        return self

    def count(self, window: int, path: str, event: str, value: int) -> None:
        if event not in self.script.counters:
            self.script.counter(event, "ns" if event == "task-clock" else "")
        self.cgroup(path)
        self.counts[window].append((path, event, value))

    def lose(self, start: int, end: int, events: int) -> None:
        self.step(start, "loss", 0, START_NS + end, events)

    def write(self, path: Path) -> Path:
        script, steps = self.script, sorted(self.steps, key=lambda step: step[0])[::-1]
        for window, counts in enumerate(self.counts, 1):
            script.open()
            while steps and steps[-1][0] < window * self.window:
                at, verb, args = steps.pop()
                script.now = START_NS + at
                script.do(verb, *args)
            script.now = START_NS + window * self.window
            for count in counts:
                script.count(*count)
            script.close()
        return script.write(path)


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
