# SPDX-License-Identifier: Apache-2.0
"""How replay grows with the size of a host and the length of a recording. All is synthetic."""

import json
from functools import partial
from pathlib import Path
from typing import Any, Iterator, Tuple

import harness
from bench import process
from bench.figures import Row, each, in_turn
from bench.replay import analysis, analyze, database

# CPUs, cgroups and threads.
SMALL, MEDIUM, LARGE = (2, 4, 100), (8, 100, 1000), (256, 1000, 50_000)


class Simulated:
    def __init__(self, folder: Path, host: Tuple[int, int, int], length: str, rate: int) -> None:
        self.path = folder / f"{host[0]}-cpus-{length}.reel"
        self.truth = json.loads(process.run(*harness.EMULATOR, harness.TOOLS / "sim_reel",
                                            self.path, *host, length, rate).output)

    def check(self) -> None:
        """A fast replay counts only if it is exact."""
        (found,) = harness.query(database(self.path), "SELECT sum(waits) AS waits, "
                                 "sum(total_ns) AS total_ns FROM cgroup_latency")
        if found != {key: self.truth[key] for key in found}:
            raise AssertionError(f"{self.path.name}: replay found {found}, not {self.truth}")

    def replay(self, *flags: Any) -> process.Cost:
        cost = analyze(self.path, *flags)
        self.check()
        return cost

    def ns_per_event(self, *flags: Any) -> float:
        return self.replay(*flags).wall_s * 1e9 / self.truth["events"]

    def peak_mb(self) -> float:
        peak = process.peak_mb(*analysis(self.path, "--min-wait", 0))
        self.check()
        return peak


def width(folder: Path, rounds: int) -> Iterator[Row]:
    small, large = (Simulated(folder, host, "20s", 500_000) for host in (SMALL, LARGE))
    for label, min_wait in (("storing every wait", "0"), ("into aggregates", "1h")):
        costs = in_turn(rounds, {"small": partial(small.ns_per_event, "--min-wait", min_wait),
                                 "large": partial(large.ns_per_event, "--min-wait", min_wait)})
        yield Row(f"An event of the large host, {label}", "ns", costs["large"], "the small host",
                  costs["small"], at_most=3)
    yield Row("Bytes a switch, the large host", "B",
              [large.path.stat().st_size / large.truth["switches"]])
    yield Row("Replay's peak memory, the large host", "MB", [large.peak_mb()], at_most=100)


def length(folder: Path, rounds: int) -> Iterator[Row]:
    short, long = (Simulated(folder, MEDIUM, span, 200_000).peak_mb() for span in ("10s", "100s"))
    yield Row("Replay's peak memory, 100 s of the medium host", "MB", [long], "10 s of it", [short],
              at_most=1.1)
    hour = Simulated(folder, MEDIUM, "1h", 2000)
    runs = in_turn(rounds, {
        "all": partial(hour.replay, "--min-wait", 0),
        "part": partial(analyze, hour.path, "--min-wait", 0, "--from", "1805s", "--to", "1815s")})
    part, whole = (each(runs[name], lambda cost: cost.wall_s * 1000) for name in ("part", "all"))
    yield Row("`--from` and `--to` for 10 s of an hour", "ms", part, "the whole hour", whole,
              at_most=0.05)


def scale(folder: Path, rounds: int) -> Iterator[Row]:
    """Replay of simulated hosts. It needs no root."""
    yield from width(folder, min(rounds, 3))
    yield from length(folder, min(rounds, 3))
