# SPDX-License-Identifier: Apache-2.0
"""Random synthetic runs with all that can befall a recording, for tests of properties."""

import random
from pathlib import Path
from typing import List

from cli.test_inspect import split
from script import MS, PREEMPTED, S, SLEEPING, START_NS, US, Script

BLOCKED, DEAD = 3, 4
CGROUPS = ("/web", "/batch", "/batch/job")


class RoughRun:
    """Threads on two CPUs that sleep, wait, fork, move and exit, under a recorder in trouble."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.random, self.folder = random.Random(seed), folder
        self.script = Script(run=seed + 1)
        self.files = [folder / "0.reel"]
        self.running = [0, 0]
        self.queues: List[List[int]] = [[], []]
        self.asleep = list(range(100, 112))
        self.last_tid = self.asleep[-1]
        self.paused = False
        for path in CGROUPS:
            self.script.cgroup(path)
        for tid in self.asleep:
            self.script.do("member", self.some_cgroup(), tid)
        self.script.counter("cycles")
        self.script.do("key")

    def some_cgroup(self) -> int:
        return self.script.cgroups[self.random.choice(CGROUPS)]

    def trace(self, verb: str, *args: int) -> None:
        if not self.paused:
            self.script.do(verb, *args)

    def switch(self, cpu: int) -> None:
        prev, queue = self.running[cpu], self.queues[cpu]
        state = self.random.choices((PREEMPTED, SLEEPING, BLOCKED, DEAD), (20, 20, 5, 1))[0]
        if not queue and (not prev or state == PREEMPTED):
            return
        self.running[cpu] = queue.pop(self.random.randrange(len(queue))) if queue else 0
        if prev and state == DEAD:
            self.trace("exit", cpu, prev)
        elif prev:
            (queue if state == PREEMPTED else self.asleep).append(prev)
        self.trace("switch", cpu, prev, state if prev else 0, self.running[cpu])

    def step(self) -> None:
        cpu, roll = self.random.randrange(2), self.random.random()
        if roll < 0.5:
            self.switch(cpu)
        elif roll < 0.95 and self.asleep:
            # The last to fall asleep wakes first, so that some sleep for very long.
            tid = self.asleep.pop(-1 if self.random.random() < 0.97 else 0)
            self.queues[cpu].append(tid)
            self.trace("wakeup", cpu, tid)
        elif roll < 0.975 and self.running[cpu]:
            self.last_tid += 1
            self.asleep.append(self.last_tid)
            self.trace("fork", cpu, self.running[cpu], self.last_tid, 0)
        elif roll < 0.995 and self.running[cpu]:
            self.trace("attach", cpu, self.running[cpu], self.some_cgroup())
        elif roll >= 0.995:
            self.trace("loss", cpu, self.script.now + US, 7)

    def second(self, number: int) -> None:
        script, roll = self.script.at(number), self.random.random()
        if roll < (0.4 if self.paused else 0.04):
            self.paused = not self.paused
            script.do("pause" if self.paused else "resume")
        if number and self.random.random() < 0.06:
            self.files.append(self.folder / f"{len(self.files)}.reel")
            script.do("rotate", self.files[-1])
        elif number % 10 == 1:
            script.do("key")
        script.do("drop", int(number > 1 and 0.5 < roll < 0.52))
        script.open()
        while script.now + 60 * MS < START_NS + (number + 1) * S:
            script.now += self.random.randrange(2 * US, 50 * MS)
            self.step()
        script.at(number + 1).count("/web", "cycles", self.random.randrange(1000))
        script.close()
        script.do("drop", 0)

    def spoil(self, path: Path) -> None:
        """Damages a header, damages a payload, or loses a chunk."""
        chunks = [bytearray(chunk) for chunk in split(path.read_bytes())]
        chunk, kind = self.random.choice(chunks), self.random.randrange(3)
        if kind < 2:
            chunk[min((40, 145)[kind], len(chunk) - 1)] ^= 0x55
        else:
            chunk.clear()
        path.write_bytes(b"".join(chunks))

    def write(self, seconds: int) -> List[Path]:
        for number in range(seconds):
            self.second(number)
        self.script.write(self.files[0])
        if self.random.random() < 0.3:  # the recorder is killed
            chunks = split(self.files[-1].read_bytes())
            kept = b"".join(chunks[:max(1, len(chunks) - self.random.randrange(2, 6))])
            self.files[-1].write_bytes(kept[:len(kept) - self.random.choice((0, 0, 9))])
        for path in self.files * self.random.choice((0, 0, 1, 3)):
            self.spoil(path)
        if len(self.files) > 2 and self.random.random() < 0.3:
            self.files.pop(self.random.randrange(len(self.files) - 1)).unlink()
        return self.files
