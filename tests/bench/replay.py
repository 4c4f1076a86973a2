# SPDX-License-Identifier: Apache-2.0
"""How fast each kind of input replays, against `perf sched latency` on the same events."""

import contextlib
import subprocess
from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List

import harness
from bench import observers, process, workloads
from bench.figures import Figure, Row, Unavailable, each, in_turn

PEER = "`perf sched latency`"
UNIT = "M events/s"
LOADS: Dict[str, Callable[[], process.Cost]] = {"pipe": workloads.pipe,
                                                "messaging": workloads.messaging}


def analysis(path: Path, *flags: Any) -> List[Any]:
    """The command that replays a file into its database()."""
    database(path).unlink(missing_ok=True)
    return [harness.PERFREEL, "analyze", "-q", path, "-o", database(path), *flags]


def database(path: Path) -> Path:
    return path.with_name(path.name + ".db")


def analyze(path: Path, *flags: Any) -> process.Cost:
    return process.run(*analysis(path, *flags))


def warm(path: Path) -> None:
    """Brings a file back into the page cache, should it have left."""
    process.run("cat", path, stdout=subprocess.DEVNULL)


def our_rate(path: Path, min_wait: str) -> float:
    warm(path)
    wall_s = analyze(path, "--min-wait", min_wait).wall_s
    return harness.scalar(database(path), "SELECT events FROM sources") / wall_s / 1e6


def peer_rate(path: Path, events: int) -> float:
    warm(path)
    return events / process.run("perf", "sched", "latency", "-i", path).wall_s / 1e6


def capture(folder: Path, load: Callable[[], process.Cost]) -> None:
    """Traces one run in every way at once, and then has perf print its file as text."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(observers.recorder(folder / "trace.reel", "-e", "none"))
        for name, flags in (("perf.data", []), ("perf-z.data", ["-z"])):
            stack.enter_context(observers.perf_record(folder / name, *flags,
                                                      ring_mib=observers.AMPLE_RING_MIB))
        stack.enter_context(observers.ftrace(folder / "ftrace.txt"))
        load()
    with (folder / "script.txt").open("wb") as text:
        process.run("perf", "script", "--ns", "-i", folder / "perf.data", stdout=text)


def compare(folder: Path, label: str, rounds: int) -> Iterator[Row]:
    # What is measured, of which file, at which --min-wait, against which of perf's, how well.
    cases = [("Replay storing every wait", "trace.reel", "0", "perf.data", 2.5),
             ("Replay into aggregates", "trace.reel", "1h", "perf.data", 6),
             ("perf.data", "perf.data", "0", "perf.data", 1),
             ("perf.data, `-z`", "perf-z.data", "0", "perf-z.data", 1),
             ("`perf script` text", "script.txt", "0", "perf.data", 1),
             ("ftrace text", "ftrace.txt", "0", "perf.data", 1)]
    contenders = {measure: partial(our_rate, folder / name, min_wait)
                  for measure, name, min_wait, _, _ in cases}
    for name in ("perf.data", "perf-z.data"):
        contents = observers.perf_contents(folder / name)
        if contents.lost:
            raise Unavailable("perf lost events, so the files do not hold the same ones")
        contenders[PEER + name] = partial(peer_rate, folder / name, contents.events)
    rates = in_turn(rounds, contenders)
    for measure, _, _, peer_file, bound in cases:
        yield Row(f"{measure}, {label}", UNIT, rates[measure], PEER, rates[PEER + peer_file],
                  at_least=bound)


def peaks(folder: Path, *names: str) -> Figure:
    return [process.peak_mb(*analysis(folder / name, "--min-wait", 0)) for name in names]


def stat_rate(folder: Path, rounds: int) -> Figure:
    """perf stat's text has no scheduler events, and so no peer."""
    path = folder / "stat.csv"
    windows, cgroups = 1000, 400
    with path.open("w") as text:
        for second in range(1, windows + 1):
            text.writelines(f"{second}.000000000,{second * 7 + n},,cycles,jobs/{n},1000000000,"
                            "100.00,,\n" for n in range(cgroups))
    runs = in_turn(rounds, {"ours": partial(analyze, path)})["ours"]
    return each(runs, lambda cost: windows * cgroups / cost.wall_s / 1e6)


def replay(folder: Path, rounds: int) -> Iterator[Row]:
    """Replay of real traces, from our file and from each foreign one."""
    workloads.require_live()
    for label, load in LOADS.items():
        for _ in range(3):
            capture(folder, load)
            # perf record -z sometimes leaves out its last records.
            if not subprocess.run(process.words(analysis(folder / "perf-z.data"))).returncode:
                break
        yield from compare(folder, label, rounds)
    yield Row("Replay's peak memory, messaging", "MB", peaks(folder, "trace.reel"), PEER,
              [process.peak_mb("perf", "sched", "latency", "-i", folder / "perf.data")])
    yield Row("The same over the four foreign files", "MB",
              peaks(folder, "perf.data", "perf-z.data", "script.txt", "ftrace.txt"), at_most=100)
    yield Row("`perf stat -x` text (synthetic)", "M rows/s", stat_rate(folder, min(rounds, 3)))
