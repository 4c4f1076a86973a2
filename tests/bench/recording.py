# SPDX-License-Identifier: Apache-2.0
"""The recorder's own CPU and file, against those of `perf record -z` on the same events."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Tuple

from bench import observers, process, workloads
from bench.figures import Row, each, in_turn


@dataclass
class Price:
    event_ns: float
    switch_bytes: float


def price(observer: observers.Observer, contents: observers.Contents) -> Price:
    return Price(observer.cpu_s * 1e9 / contents.events, contents.size_bytes / contents.switches)


def record(folder: Path, workload: Callable[[], process.Cost]) -> Tuple[Price, Price]:
    """Both watch one run, since a tracer changes how often a workload switches."""
    reel, data = folder / "trace.reel", folder / "perf.data"
    with observers.recorder(reel, "-e", "none") as ours, observers.perf_record(data, "-z") as perf:
        workload()
    return price(ours, observers.reel_contents(reel)), price(perf, observers.perf_contents(data))


def compare(folder: Path, rounds: int, workload: Callable[[], process.Cost]) -> Iterator[Row]:
    runs = in_turn(rounds, {"both": partial(record, folder, workload)})["both"]
    for measure, unit, field, bound in (("Recorder's CPU for each event", "ns", "event_ns", 1 / 2),
                                        ("Bytes a switch", "B", "switch_bytes", 1 / 3)):
        ours, perf = (each(runs, lambda run: getattr(run[side], field)) for side in (0, 1))
        yield Row(f"{measure}, {workload.__name__}", unit, ours, "`perf record -z`", perf,
                  at_most=bound)


def lost_events(folder: Path) -> int:
    with observers.recorder(folder / "full.reel"):
        workloads.pipe(500_000)
    return observers.reel_contents(folder / "full.reel").lost


def recording(folder: Path, rounds: int) -> Iterator[Row]:
    """The recorder's CPU, the size of its file, and loss."""
    workloads.require_live()
    rounds = min(rounds, 3)
    for workload in (workloads.pipe, workloads.messaging, workloads.mixed):
        yield from compare(folder, rounds, workload)
    yield Row("Events lost in a million switches of pipe, default flags", "",
              [lost_events(folder) for _ in range(rounds)], at_most=0)
