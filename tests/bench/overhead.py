# SPDX-License-Identifier: Apache-2.0
"""What tracing adds to each switch of the work that is traced."""

import contextlib
from functools import partial
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from bench import observers, workloads
from bench.figures import Row, added, in_turn

SCHED_RECORD, RUNQLAT = "`perf sched record`", "`runqlat`"


def switch_ns(start: Callable[[], ContextManager]) -> float:
    with start():
        cost = workloads.pipe(150_000)
    return cost.wall_s * 1e9 / cost.switches


def overhead(folder: Path, rounds: int) -> Iterator[Row]:
    """Time added to each switch of the pinned pipe benchmark."""
    workloads.require_live()
    recorder = partial(observers.recorder, folder / "trace.reel", "-e", "none")
    starts = {"bare": contextlib.nullcontext,
              "ours": recorder,
              RUNQLAT: observers.Runqlat,
              SCHED_RECORD: partial(observers.perf_sched_record, folder / "perf.data"),
              "tracefs": partial(recorder, "--source", "tracefs"),
              "perf": partial(recorder, "--source", "perf")}
    times = in_turn(2 * rounds - 1,
                    {name: partial(switch_ns, start) for name, start in starts.items()})
    extra = {name: added(figure, times["bare"]) for name, figure in times.items()}
    yield Row("A switch with nothing watching", "ns", times["bare"])
    for peer, bound in ((SCHED_RECORD, 0.4), (RUNQLAT, 0.5)):
        yield Row("Time added to a switch, `-e none`", "ns", extra["ours"], peer, extra[peer],
                  at_most=bound)
    yield Row("The same with `--source tracefs`", "ns", extra["tracefs"], RUNQLAT, extra[RUNQLAT],
              at_most=1)
    yield Row("The same with `--source perf`", "ns", extra["perf"], SCHED_RECORD,
              extra[SCHED_RECORD])
