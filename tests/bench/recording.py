# SPDX-License-Identifier: Apache-2.0
"""The recorder's own CPU and file, against those of `perf record -z` on the same events."""

import contextlib
import statistics
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Sequence, Tuple

from bench import observers, workloads
from bench.figures import Row

PEER = "`perf record -z`"


@dataclass
class Take:
    cpu_s: float
    contents: observers.Contents


def record(folder: Path, workload: Callable[[], Any]) -> Tuple[Take, Take]:
    """Both watch one run, since a tracer changes how often a workload switches."""
    reel, data = folder / "trace.reel", folder / "perf.data"
    with observers.recorder(reel, "-e", "none") as ours, observers.perf_record(data, "-z") as perf:
        workload()
    return (Take(ours.cpu_s, observers.reel_contents(reel)),
            Take(perf.cpu_s, observers.perf_contents(data)))


def event_ns(takes: Sequence[Take], empty: Sequence[Take]) -> List[float]:
    """Less what it takes to end a recording with nothing in it."""
    fixed_s = statistics.median(take.cpu_s for take in empty)
    return [(take.cpu_s - fixed_s) * 1e9 / take.contents.events for take in takes]


def switch_bytes(takes: Sequence[Take]) -> List[float]:
    return [take.contents.size_bytes / take.contents.switches for take in takes]


def against_tracefs(folder: Path, workload: Callable[[], Any], rounds: int) -> Row:
    """What the default source adds to a recording must not make it larger."""
    sizes: Dict[str, List[float]] = {"auto": [], "tracefs": []}
    for _ in range(rounds):
        with contextlib.ExitStack() as recorders:
            for source in sizes:
                recorders.enter_context(observers.recorder(folder / f"{source}.reel", "-e", "none",
                                                           "--source", source))
            workload()
        for source, figure in sizes.items():
            figure += switch_bytes([Take(0, observers.reel_contents(folder / f"{source}.reel"))])
    return Row(f"Bytes a switch, {workload.__name__}, in another run", "B", sizes["auto"],
               "`--source tracefs`", sizes["tracefs"], at_most=1)


def lost_events(folder: Path) -> int:
    with observers.recorder(folder / "full.reel"):
        workloads.pipe(500_000)
    return observers.reel_contents(folder / "full.reel").lost


def recording(folder: Path, rounds: int) -> Iterator[Row]:
    """The recorder's CPU, the size of its file, and loss."""
    workloads.require_live()
    rounds = min(rounds, 3)
    our_empty, perf_empty = zip(*(record(folder, partial(time.sleep, 0.01)) for _ in range(rounds)))
    for workload in (workloads.pipe, workloads.messaging, workloads.mixed):
        ours, perf = zip(*(record(folder, workload) for _ in range(rounds)))
        yield Row(f"Recorder's CPU for each event, {workload.__name__}", "ns",
                  event_ns(ours, our_empty), PEER, event_ns(perf, perf_empty), at_most=1 / 2)
        yield Row(f"Bytes a switch, {workload.__name__}", "B", switch_bytes(ours), PEER,
                  switch_bytes(perf), at_most=1 / 3)
        yield against_tracefs(folder, workload, rounds)
    yield Row("Events lost in a million switches of pipe, default flags", "",
              [lost_events(folder) for _ in range(rounds)], at_most=0)
