# SPDX-License-Identifier: Apache-2.0
"""What it costs to leave the recorder and `watch` on, and whether they keep the moment."""

import contextlib
import os
import random
import re
import time
from pathlib import Path
from typing import Any, Iterator, List, Tuple

from bench import figures, gate, observers, process, workloads
from bench.figures import Row
from harness import PERFREEL, RECORDER, TOOLS, query, scalar
from live.host import Sandbox
from watcher import Watcher

CGROUPS = 300
SWITCHES_PER_S = 100_000
SPAN_S = 10


@contextlib.contextmanager
def left_on(folder: Path, *flags: Any, keep: str = "1G") -> Iterator[Watcher]:
    """Both programs as their units run them, on a new database."""
    folder.mkdir()
    with observers.Observer(RECORDER, "--keep", keep, "-o", f"{folder}/reels/"), \
            Watcher(folder / "reels", folder / "host.db", "--save", folder / "saved",
                    *flags) as watcher:
        watcher.wait_for_time(time.time_ns())
        yield watcher


def measure_span(watcher: Watcher, scrapes: bool) -> Tuple[float, float]:
    """Its share of a core, and the greatest age of the latest window."""
    began_s, before_s, age_s = time.monotonic(), process.cpu_so_far_s(watcher.child.pid), 0.0
    for tenth in range(SPAN_S * 10):
        latest_ns = watcher.value("SELECT start_ns + duration_ns FROM windows "
                                  "ORDER BY window_id DESC LIMIT 1")
        age_s = max(age_s, time.time() - latest_ns / 1e9)
        if scrapes and tenth == 0:
            watcher.get("/metrics")
        time.sleep(0.1)
    used_s = process.cpu_so_far_s(watcher.child.pid) - before_s
    return used_s * 100 / (time.monotonic() - began_s), age_s


def busy_host(folder: Path, spans: int, *flags: Any) -> Iterator[Row]:
    what = "`watch --listen`" if "--listen" in flags else "`watch`"
    period_us = 10**6 * CGROUPS // SWITCHES_PER_S
    with workloads.busy_cgroups(CGROUPS, TOOLS / "ticker", period_us * 4 // 3), \
            left_on(folder, *flags) as watcher:
        shares, ages, sizes = zip(*[(*measure_span(watcher, bool(flags)),
                                     process.memory_mb(watcher.child.pid, "VmHWM"))
                                    for _ in range(spans)])
    rate = scalar(watcher.db, "SELECT sum(switches) * 1e9 / sum(traced_ns) FROM windows")
    yield Row(f"CPU of {what}, {CGROUPS} cgroups, {rate / 1000:.0f} k switches a second",
              "% of a core", shares, at_most=5)
    yield Row("Its peak memory", "MB", sizes[-1:], at_most=64)
    if spans > 4:
        yield Row("The same", "MB", sizes[-1:], "halfway", [sizes[spans // 2]], at_most=1.1)
    yield Row("The greatest age of its latest window", "s", ages, at_most=3)


def requests_per_s(port: int, cpu: int) -> float:
    """Requests come 16 at a time, so that Redis is what limits the rate."""
    output = process.run("taskset", "-c", cpu, "redis-benchmark", "-h", "127.0.0.1", "-p", port,
                         "-t", "set", "-P", 16, "-r", 100_000, "-n", 2_000_000, "--csv").output
    return float(re.search(r'"SET","([\d.]+)"', output)[1]) / 1000


def throughput(folder: Path, rounds: int) -> Row:
    first, *_, last = sorted(os.sched_getaffinity(0))
    numbers = iter(range(rounds))

    def watched() -> float:
        with left_on(folder / str(next(numbers))):
            return requests_per_s(port, first)

    with Sandbox("perfreel-bench") as box, gate.redis(box, last) as port:
        rates = figures.in_turn(rounds, {"on": watched, "off": lambda: requests_per_s(port, first)})
    return Row("Redis saturating its CPU, with the recorder and `watch`", "k requests/s",
               rates["on"], "with neither", rates["off"], at_least=0.97)


def watch(folder: Path, rounds: int) -> Iterator[Row]:
    """The CPU, memory and lag of watch, and what both programs take from a server."""
    workloads.require_live()
    yield from busy_host(folder / "plain", min(rounds, 3))
    yield from busy_host(folder / "scraped", min(rounds, 3), "--listen", "0")
    yield throughput(folder, 3 * rounds)


def watch_soak(folder: Path, rounds: int) -> Iterator[Row]:
    """Two minutes a round of a busy host, compacting from the first minute on."""
    workloads.require_live()
    yield from busy_host(folder / "soak", rounds * 12, "--older-than", "1m", "--keep", "4m",
                         "--listen", "0")


def explanations(saved: Path, cgroup: str) -> List[Any]:
    """The incidents of a cgroup that the saved files show, each analyzed alone."""
    found = []
    for file in sorted(saved.glob("*.reel")):
        process.run(PERFREEL, "analyze", "-q", file, "-o", file.with_suffix(".db"))
        found += query(file.with_suffix(".db"), "SELECT * FROM incidents WHERE cgroup = ?", cgroup)
    return found


def spike(folder: Path, rounds: int) -> Iterator[Row]:
    """Two minutes a round with --keep 30s. For one second, a batch job takes a server's CPU."""
    workloads.require_live()
    length_s, pinned = rounds * 120, ("taskset", "-c", str(workloads.LAST_CPU))
    at_s = random.uniform(20, length_s - 50)
    with workloads.busy_cgroups(1, *pinned, TOOLS / "ticker", 1000) as box, \
            left_on(folder / "spike", keep="30s"):
        box.favour()
        time.sleep(at_s)
        began_ns = time.time_ns() + 2 * 10**8
        # It forks only once it has been moved.
        with workloads.make_cgroup(box, "batch", *pinned, "sh", "-c",
                                   "sleep 0.2; timeout 1 sha256sum /dev/zero"):
            box.favour("batch")
        time.sleep(length_s - at_s - 1)
    right = [row for row in explanations(folder / "spike/saved", f"{box.path}/0")
             if row["start_ns"] <= began_ns + 10**9 and row["end_ns"] >= began_ns
             and (row["culprit"], row["culprit_comm"]) == (f"{box.path}/batch", "sha256sum")]
    yield Row(f"A 1 s spike, {at_s:.0f} s into {length_s} s, is saved and explained", "",
              [bool(right)], at_least=1)
    yield Row("Files saved in that time", "", [len(list(folder.glob("spike/saved/*.reel")))])
