# SPDX-License-Identifier: Apache-2.0
"""The database's size, and the cost of narrow questions and of growing. All is synthetic."""

import contextlib
import sqlite3
import time
from pathlib import Path
from typing import Any, Dict, Iterator, List, Tuple

import harness
import views
from bench import process
from bench.figures import Row

S = 10**9
HOST = (16, 300, 2000)  # CPUs, cgroups and threads
RATE = 3000
CGROUP = "/slice-0/service-7"
# These cover all of a cgroup's time, so they may follow how many rows it has.
WHOLE = {"counter_stats", "latency_histogram", "blame", "task_blame", "wakers", "task_latency",
         "task_time"}
STEPS_PER_CALL = 10


def perfreel(*args: Any) -> process.Cost:
    return process.run(harness.PERFREEL, *args)


def analyzed(folder: Path, name: str, length: str, *flags: Any) -> Tuple[Path, Path]:
    reel, db = folder / f"{name}.reel", folder / f"{name}.db"
    views.simulate(reel, *HOST, length, RATE, *flags)
    perfreel("analyze", "-q", reel, "--min-wait", 0, "-o", db)
    return reel, db


def questions(db: Path, cgroup: str) -> Dict[str, str]:
    """Each view, for one cgroup and ten seconds in the middle, and the manual's join."""
    middle_ns = harness.scalar(db, "SELECT min(start_ns) / 2 + max(start_ns) / 2 FROM windows")
    conditions = {"cgroup": f"cgroup = '{cgroup}'",
                  "start_ns": f"start_ns BETWEEN {middle_ns} AND {middle_ns + 10 * S}"}
    asked = {view: f"SELECT * FROM {view} WHERE " + " AND ".join(
        [conditions[name] for name in views.columns(db, view) if name in conditions] or ["1"])
        for view in views.names(db)}
    recipe = (harness.TOP / "docs/recipes.md").read_text().split("## What ran during each wait")[1]
    asked["what ran"] = (recipe.split("```")[1].removeprefix("sql").replace("/shop/web", cgroup)
                         .replace("w.wait_ns > 5e6", "w." + conditions["start_ns"]))
    return asked


def steps(db: Path, sql: str) -> int:
    """Of SQLite's virtual machine, which is a count and so the same on any machine."""
    calls: List[None] = []
    with contextlib.closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as connection:
        connection.execute("SELECT 1 FROM sqlite_master").fetchall()
        connection.set_progress_handler(lambda: calls.append(None), STEPS_PER_CALL)
        connection.execute(sql).fetchall()
    return len(calls) * STEPS_PER_CALL


def growth(short: Path, long: Path, cgroup: str) -> Dict[str, float]:
    """How many times the steps each question takes of the longer. A few hundred are free."""
    first, second = questions(short, cgroup), questions(long, cgroup)
    return {name: (steps(long, second[name]) + 500) / (steps(short, sql) + 500)
            for name, sql in first.items() if name not in WHOLE}


def milliseconds(db: Path, sql: str) -> float:
    began = time.monotonic()
    harness.query(db, sql)
    return (time.monotonic() - began) * 1000


def narrow(folder: Path, rounds: int) -> Iterator[Row]:
    short, hour = (analyzed(folder, length, length, "--counters", "--quotas", 30)[1]
                   for length in ("6m", "1h"))
    times = {name: [milliseconds(hour, sql) for _ in range(rounds)]
             for name, sql in questions(hour, CGROUP).items()}
    yield Row("`counter_stats` for one cgroup, of an hour", "ms", times.pop("counter_stats"),
              at_most=50)
    yield Row("What ran during one cgroup's waits of 10 s", "ms", times.pop("what ran"), at_most=50)
    slowest = max(times, key=lambda name: min(times[name]))
    yield Row(f"The slowest other view for one cgroup and 10 s, `{slowest}`", "ms", times[slowest],
              at_most=50)
    grown = growth(short, hour, CGROUP)
    worst = max(grown, key=lambda name: grown[name])
    yield Row(f"The most that their steps grow at ten times the length, `{worst}`", "×",
              [grown[worst]], at_most=2)
    last = [[perfreel("export", db, "--last", "-G", CGROUP, "--format", "json").wall_s * 1000
             for _ in range(rounds)] for db in (hour, short)]
    yield Row("`export --last` of one cgroup, of an hour", "ms", last[0], at_most=50)
    yield Row("The same", "ms", last[0], "six minutes", last[1], at_most=2)
    yield Row("An hour with six counters", "MB", [hour.stat().st_size / process.MB])
    for interval in "1m", "10m":
        for db in short, hour:
            perfreel("compact", "-q", db, "--older-than", "0s", "--interval", interval)
        day = (hour.stat().st_size - short.stat().st_size) / 54 * 24 * 60
        yield Row(f"A day of that in windows of {interval}, from what 54 more minutes add", "MB",
                  [day / process.MB], at_most=300)


def size(folder: Path) -> Iterator[Row]:
    reel, db = analyzed(folder, "plain", "30m")
    recording = [reel.stat().st_size / process.MB]
    yield Row("The database of 30 minutes", "MB", [db.stat().st_size / process.MB], "its recording",
              recording, at_most=5)
    perfreel("compact", "-q", db, "--older-than", "1m")
    yield Row("The same after `compact --older-than 1m`", "MB", [db.stat().st_size / process.MB],
              "its recording", recording, at_most=0.6)


def week(folder: Path, day: str = "24h", whole: str = "168h") -> Iterator[Row]:
    """A small, quiet host, whose days are appended and compacted one by one."""
    db = folder / "week.db"
    truth = views.simulate(folder / "day", 2, 2, 6, whole, 10, "--rotate", day)
    days = sorted(folder.glob("day*"))
    appends, compacts = [], []
    for count in range(1, len(days) + 1):
        appends.append(perfreel("analyze", "-q", "--append", "-o", db, *days[:count]).cpu_s)
        compacts.append(perfreel("compact", "-q", db, "--older-than", "1m", "--keep", "200h").cpu_s)
    report = perfreel("report", db)
    (found,) = harness.query(db, "SELECT sum(waits) AS waits, sum(total_ns) AS total_ns "
                             "FROM cgroup_latency")
    if found != {key: truth[key] for key in found}:
        raise AssertionError(f"the week has {found}, not {truth}")
    yield Row("Appending the seventh day of a small host", "s", appends[-1:], "the second",
              appends[1:2], at_most=2)
    yield Row("Compacting it", "s", compacts[-1:], "the second", compacts[1:2], at_most=2)
    yield Row("The week's database", "MB", [db.stat().st_size / process.MB])
    yield Row("Its report", "s", [report.wall_s])


def database(folder: Path, rounds: int) -> Iterator[Row]:
    """The database of simulated hosts. It needs no root."""
    yield from size(folder)
    yield from narrow(folder, rounds)
    yield from week(folder)
