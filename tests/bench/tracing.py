# SPDX-License-Identifier: Apache-2.0
"""What tracing costs the workload, the recorder and the disk."""

import contextlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Dict, Iterator, Optional

from bench import observers, process, workloads
from bench.figures import Figure, Row, added, each, in_turn

OURS, PERF_RING, BARE = "perfreel", "--source perf", "bare"
SCHED_RECORD, RECORD_Z, RUNQLAT = "`perf sched record`", "`perf record -z`", "`runqlat`"

Workload = Callable[[], process.Cost]


@dataclass
class Run:
    workload: process.Cost
    observer_cpu_s: float
    contents: Optional[observers.Contents]


def observe(name: str, workload: Workload, folder: Path) -> Run:
    path = folder / "trace"
    start, read = {
        BARE: (contextlib.nullcontext, None),
        OURS: (partial(observers.recorder, path, "-e", "none"), observers.reel_contents),
        PERF_RING: (partial(observers.recorder, path, "-e", "none", "--source", "perf"), None),
        SCHED_RECORD: (partial(observers.perf_sched_record, path), None),
        RECORD_Z: (partial(observers.perf_record, path, "-z"), observers.perf_contents),
        RUNQLAT: (observers.Runqlat, None),
    }[name]
    with start() as observer:
        cost = workload()
    contents = read(path) if read else None
    path.unlink(missing_ok=True)
    return Run(cost, observer.cpu_s if observer else 0, contents)


def contest(rounds: int, workload: Workload, folder: Path, *names: str) -> Dict:
    return in_turn(rounds, {name: partial(observe, name, workload, folder) for name in names})


def recorder_rows(label: str, runs: Dict) -> Iterator[Row]:
    def row(measure: str, unit: str, value: Callable[[Run], float], bound: float) -> Row:
        return Row(f"{measure}, {label}", unit, each(runs[OURS], value), RECORD_Z,
                   each(runs[RECORD_Z], value), at_most=bound)

    yield row("Recorder's CPU for each event", "ns",
              lambda run: run.observer_cpu_s * 1e9 / run.contents.events, 1 / 2)
    yield row("Bytes a switch", "B",
              lambda run: run.contents.size_bytes / run.contents.switches, 1 / 3)


def overhead(folder: Path, rounds: int) -> Iterator[Row]:
    """Time added to each switch of the pinned pipe benchmark."""
    workloads.require_live()
    runs = contest(2 * rounds - 1, workloads.pipe, folder,
                   BARE, OURS, RUNQLAT, SCHED_RECORD, PERF_RING)
    times = {name: each(runs[name], lambda run: workloads.ns_per_switch(run.workload))
             for name in runs}

    def extra(name: str) -> Figure:
        return added(times[name], times[BARE])

    yield Row("A switch with nothing watching, pipe", "ns", times[BARE])
    for peer, bound in ((SCHED_RECORD, 0.4), (RUNQLAT, 1)):
        yield Row("Time added to a switch", "ns", extra(OURS), peer, extra(peer), at_most=bound)
    yield Row("The same with `--source perf`", "ns", extra(PERF_RING), SCHED_RECORD,
              extra(SCHED_RECORD))


def lost_events(folder: Path) -> int:
    with observers.recorder(folder / "full.reel"):
        workloads.pipe(1_000_000)
    return observers.reel_contents(folder / "full.reel").lost


def recording(folder: Path, rounds: int) -> Iterator[Row]:
    """The recorder's CPU, the size of its file, and loss."""
    workloads.require_live()
    for workload in (workloads.pipe, workloads.messaging, workloads.mixed):
        yield from recorder_rows(workload.__name__,
                                 contest(min(rounds, 3), workload, folder, OURS, RECORD_Z))
    yield Row("Events lost in 2 M switches of pipe, default flags", "",
              [lost_events(folder) for _ in range(min(rounds, 3))], at_most=0)
