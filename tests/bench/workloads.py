# SPDX-License-Identifier: Apache-2.0
"""The work that is observed, and the cgroups that it runs in."""

import contextlib
import os
import subprocess
from typing import Any, ContextManager, Iterator, List

from bench import process
from bench.figures import Unavailable
from live import host

LAST_CPU = max(os.sched_getaffinity(0))


def require_live() -> None:
    reason = host.why_not_live()
    if reason:
        raise Unavailable(reason)


def pipe(loops: int = 400_000) -> process.Cost:
    return process.run("taskset", "-c", LAST_CPU, "perf", "bench", "sched", "pipe", "-l", loops)


def messaging(loops: int = 1000) -> process.Cost:
    return process.run("perf", "bench", "sched", "messaging", "-l", loops)


def mixed(seconds: float = 5) -> process.Cost:
    with host.Sandbox("perfreel-bench") as box:
        return process.run(host.SCHEDLOAD, "mixed", seconds, *box.dirs)


def make_cgroup(box: host.Sandbox, name: str, *command: str) -> subprocess.Popen:
    """A cgroup in the sandbox, in each hierarchy, and a new process in it."""
    for directory in box.dirs:
        (directory / name).mkdir()
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    for directory in box.dirs:
        (directory / name / "cgroup.procs").write_text(str(child.pid))
    return child


@contextlib.contextmanager
def busy_cgroups(count: int, *command: Any) -> Iterator[host.Sandbox]:
    """A sandbox with the cgroups 0, 1, 2 and so on, each with a process that runs this."""
    children: List[subprocess.Popen] = []
    with host.Sandbox("perfreel-bench") as box:
        try:
            for name in range(count):
                children.append(make_cgroup(box, str(name), *map(str, command)))
            yield box
        finally:
            for child in children:
                child.kill()
            for child in children:
                child.wait()


def sleeping_cgroups(count: int) -> ContextManager[host.Sandbox]:
    return busy_cgroups(count, "sleep", 3600)
