# SPDX-License-Identifier: Apache-2.0
"""What the recorder takes when it is left running with its default flags."""

import time
from pathlib import Path
from typing import Iterator, List

from bench import observers, process, workloads
from bench.figures import Row

SPAN_S = 10  # each holds one key


def percent_of_a_core(pid: int, spans: int) -> List[float]:
    shares = []
    time.sleep(0.5)  # so that spans end between two flushes
    for _ in range(spans):
        before_s = process.cpu_so_far_s(pid)
        time.sleep(SPAN_S)
        shares.append((process.cpu_so_far_s(pid) - before_s) * 100 / SPAN_S)
    return shares


def footprint(folder: Path, rounds: int) -> Iterator[Row]:
    """The recorder's CPU on an idle host, and its memory."""
    workloads.require_live()
    path, spans = folder / "idle.reel", min(rounds, 2)
    with observers.recorder(path) as recorder:
        yield Row("Recorder's CPU on an idle host", "% of a core",
                  percent_of_a_core(recorder.child.pid, spans), at_most=0.1)
    for cgroups, bound_mb in ((100, 16), (1000, None)):
        with workloads.sleeping_cgroups(cgroups), observers.recorder(path) as recorder:
            yield Row(f"The same, counting {cgroups:,} cgroups", "% of a core",
                      percent_of_a_core(recorder.child.pid, spans))
            workloads.pipe()
            workloads.messaging()
            yield Row(f"Recorder's peak memory under load, {cgroups:,} cgroups", "MB",
                      [process.memory_mb(recorder.child.pid, "VmHWM")], at_most=bound_mb)
