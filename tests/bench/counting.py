# SPDX-License-Identifier: Apache-2.0
"""What counting adds to a switch from one cgroup to another, and how well it agrees with perf."""

import contextlib
import sys
from functools import partial
from pathlib import Path
from typing import Callable, ContextManager, Dict, Iterator

import harness
from bench import observers, process, workloads
from bench.figures import Figure, Row, added, each, in_turn
from live import host

CGROUPS = 100
SOFTWARE = ["task-clock", "context-switches", "cpu-migrations", "page-faults"]
# A real PMU event, even in a virtual machine.
TSC = ["msr/tsc/"] if Path("/sys/bus/event_source/devices/msr/events/tsc").exists() else []
LOOPS = 100_000
RUNQLAT, FOR_EACH = "`runqlat`", "`perf stat --for-each-cgroup`"
# Joins a cgroup, and then changes CPU, computes, touches fresh memory and sleeps, over and over.
MIXED_WORK = """
import mmap, os, sys, time
cpus = sorted(os.sched_getaffinity(0))
with open(sys.argv[1], "w") as procs:
    procs.write("0")
for i in range(2000):
    os.sched_setaffinity(0, [cpus[i % len(cpus)]])
    sum(range(20_000))
    with mmap.mmap(-1, 20 * mmap.PAGESIZE) as memory:
        memory.write(bytes(len(memory)))
    time.sleep(0.0002)
"""

Starts = Dict[str, Callable[[], ContextManager]]


def switch_ns(box: host.Sandbox, start: Callable[[], ContextManager]) -> float:
    with start():
        return float(process.run("taskset", "-c", workloads.LAST_CPU, harness.TOOLS / "pingpong",
                                 LOOPS, box.perf_dir / "0", box.perf_dir / "1").output)


def added_ns(box: host.Sandbox, starts: Starts, rounds: int) -> Dict[str, Figure]:
    starts = {"bare": contextlib.nullcontext, **starts}
    times = in_turn(2 * rounds - 1,
                    {name: partial(switch_ns, box, start) for name, start in starts.items()})
    return {name: added(figure, times["bare"]) for name, figure in times.items()}


def cost(folder: Path, rounds: int) -> Iterator[Row]:
    recorder = partial(observers.recorder, folder / "counts.reel")
    with workloads.sleeping_cgroups(CGROUPS) as box:
        names = ",".join(f"{box.path[1:]}/{name}" for name in range(CGROUPS))
        counter = partial(recorder, "--sched", "off", "-G", f"{box.path}/*",
                          "-e", ",".join(SOFTWARE))
        extra = added_ns(box, {
            "default": recorder,
            RUNQLAT: observers.Runqlat,
            "shared": partial(counter, "--counters", "shared"),
            "read": partial(counter, "--counters", "shared", "-e", TSC[0] if TSC else "cycles"),
            "cgroup": partial(counter, "--counters", "cgroup"),
            FOR_EACH: partial(observers.Observer, "perf", "stat", "-a", "-I", 1000, "-x,", "-e",
                              ",".join(SOFTWARE), "--for-each-cgroup", names,
                              "-o", folder / "counts.csv"),
        }, rounds)
    yield Row("Time added to a switch between cgroups, with default flags", "ns", extra["default"],
              RUNQLAT, extra[RUNQLAT], at_most=1)
    yield Row(f"The same for counting alone, in {CGROUPS} cgroups", "ns", extra["shared"],
              FOR_EACH, extra[FOR_EACH], at_most=1)
    yield Row("The same with an event that is read from a PMU", "ns", extra["read"])
    yield Row("The same with `--counters cgroup`, and no such event", "ns", extra["cgroup"],
              FOR_EACH, extra[FOR_EACH], at_most=1)


def analyze(reel: Path) -> Path:
    process.run(harness.PERFREEL, "analyze", "-f", reel, "-o", reel.with_suffix(".db"))
    return reel.with_suffix(".db")


def growth(folder: Path, rounds: int) -> Iterator[Row]:
    with workloads.sleeping_cgroups(1000) as box:
        flags = ["--sched", "off", "--counters", "shared", "--max-fds", 256, "-G"]
        times = in_turn(2 * rounds - 1, {
            name: partial(switch_ns, box, partial(observers.recorder, folder / f"{name}.reel",
                                                  *flags, f"{box.path}/{pattern}"))
            for name, pattern in (("few", "?"), ("all", "*"))})
    counted = harness.query(analyze(folder / "all.reel"), "SELECT count(value) AS cgroups FROM "
                            "counter_samples WHERE event = 'page-faults' GROUP BY window_id")
    yield Row("Cgroups counted in each window, of 1,000, with `--max-fds 256`", "",
              [row["cgroups"] for row in counted], at_least=1000)
    yield Row("A switch while 1,000 cgroups are counted", "ns", times["all"], "10 cgroups",
              times["few"], at_most=1.05)


def differences(folder: Path, box: host.Sandbox) -> Dict[str, float]:
    """For each event, how far shared counters are from perf stat in one run, in percent."""
    events = ",".join(SOFTWARE + TSC)
    with observers.recorder(folder / "work.reel", "--sched", "off", "--counters", "shared",
                            "-e", events, "-G", box.perf_dir):
        process.run("perf", "stat", "-a", "-x,", "-o", folder / "work.csv", "-e", events,
                    "-G", box.path[1:], "--", sys.executable, "-c", MIXED_WORK,
                    box.perf_dir / "cgroup.procs")
    rows = [line.split(",") for line in (folder / "work.csv").read_text().splitlines()]
    theirs = {row[2]: float(row[0]) * (1e6 if row[1] == "msec" else 1)
              for row in rows if len(row) > 2}
    ours = harness.query(analyze(folder / "work.reel"), "SELECT event, total FROM counter_stats")
    return {row["event"]: abs(row["total"] / theirs[row["event"]] - 1) * 100 for row in ours}


def agreement(folder: Path, rounds: int) -> Iterator[Row]:
    with host.Sandbox("perfreel-bench") as box:
        runs = in_turn(rounds, {"ours": partial(differences, folder, box)})["ours"]
    for event in SOFTWARE + TSC:
        yield Row(f"Shared `{event}`, off `perf stat -G` by", "%",
                  each(runs, lambda run: run[event]), at_most=1)


def counting(folder: Path, rounds: int) -> Iterator[Row]:
    """Time added to a switch between cgroups, with up to 1,000 counted, and agreement with perf."""
    workloads.require_live()
    for part in cost, growth, agreement:
        yield from part(folder, rounds)
