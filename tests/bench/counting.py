# SPDX-License-Identifier: Apache-2.0
"""What counting in 100 cgroups adds to a switch from one of them to another."""

import contextlib
from functools import partial
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from bench import observers, process, workloads
from bench.figures import Row, added, in_turn
from harness import TOOLS
from live import host

CGROUPS = 100
EVENTS = "task-clock,context-switches,cpu-migrations,page-faults"
LOOPS = 100_000


def switch_ns(box: host.Sandbox, start: Callable[[], ContextManager]) -> float:
    with start():
        return float(process.run("taskset", "-c", workloads.LAST_CPU, TOOLS / "pingpong", LOOPS,
                                 box.perf_dir / "0", box.perf_dir / "1").output)


def counting(folder: Path, rounds: int) -> Iterator[Row]:
    """Time added to a switch by counting in 100 cgroups."""
    workloads.require_live()
    with workloads.sleeping_cgroups(CGROUPS) as box:
        names = ",".join(f"{box.path[1:]}/{name}" for name in range(CGROUPS))
        starts = {
            "bare": contextlib.nullcontext,
            "ours": partial(observers.recorder, folder / "counts.reel", "--sched", "off",
                            "-e", EVENTS, "-G", f"{box.path}/*"),
            "perf": partial(observers.Observer, "perf", "stat", "-a", "-I", 1000, "-x,", "-e",
                            EVENTS, "--for-each-cgroup", names, "-o", folder / "counts.csv"),
        }
        times = in_turn(2 * rounds - 1,
                        {name: partial(switch_ns, box, start) for name, start in starts.items()})
    yield Row(f"Time added to a switch by counting {CGROUPS} cgroups", "ns",
              added(times["ours"], times["bare"]), "`perf stat --for-each-cgroup`",
              added(times["perf"], times["bare"]), at_most=1)
