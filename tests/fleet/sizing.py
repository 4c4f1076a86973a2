# SPDX-License-Identifier: Apache-2.0
"""Measures the bytes and the CPU time of each stage, on one synthetic host."""

import itertools
import os
import random
import resource
import statistics
import tempfile
from pathlib import Path
from typing import Any, Callable, Tuple

from fleet.servers import backfill, clickhouse_cluster, fleet_queries
from fleet.simulation import perfreel
from harness import scalar
from script import US, Script

CGROUPS = 20
WINDOWS = 60  # of 10 s in every 60: an hour
TURNS = 250  # of each cgroup in each window; half of them make a neighbor wait too
EVENTS = ["task-clock", "context-switches", "cpu-migrations", "page-faults", "cycles",
          "instructions"]


def simulate() -> Script:
    dice = random.Random(1)
    script = Script("synthetic-000")
    script.cgroup("/system.slice")
    tids = range(100, 100 + CGROUPS)
    for tid in tids:
        script.cgroup(f"/system.slice/docker-{dice.getrandbits(256):064x}.scope", tid)
    for event in EVENTS:
        script.counter(event, "ns" if "clock" in event else "")
    for window in range(WINDOWS):
        script.at(60 * window).open()
        for tid in list(tids) * TURNS:
            rival = dice.choice(tids)
            script.turn(tid, round(30 * US * dice.lognormvariate(0, 1.5)),
                        round(200 * US * dice.lognormvariate(0, 1)),
                        behind=rival if rival != tid and dice.random() < 0.5 else 0)
        script.at(60 * window + 10)
        for tid in tids:
            for event in EVENTS:
                script.count(script.homes[tid], event, dice.randrange(10**9))
        script.close()
    return script


def median_cpu_s(work: Callable[[], Any], server: int = 0) -> float:
    """Of three turns: what the programs that it runs use, and the process that serves them."""
    def used() -> float:
        stat = Path(f"/proc/{server}/stat").read_text().rpartition(")")[2] if server else ""
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) +
                sum(map(int, stat.split()[11:13])) / os.sysconf("SC_CLK_TCK"))

    def once() -> float:
        before = used()
        work()
        return used() - before

    return statistics.median(once() for _ in range(3))


def measure_clickhouse(folder: Path, script: bytes) -> Tuple[float, float, float]:
    """For one host: the bytes on disk, and the CPU time to load it and to query it."""
    copies = (script.replace(b"synthetic-000", b"synthetic-%03d" % n) for n in itertools.count())
    with clickhouse_cluster(folder, 1) as (server,):
        load_s = median_cpu_s(lambda: server.run(next(copies)), server.pid)
        (parts,) = server.query("SELECT sum(bytes_on_disk) AS size FROM system.parts WHERE active")
        query_s = median_cpu_s(lambda: server.query(fleet_queries(script)["latency"]), server.pid)
    return parts["size"] / 3, load_s, query_s / 3


def main() -> None:
    rows = CGROUPS * WINDOWS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reel, db = simulate().write(folder / "host.reel"), folder / "host.db"
        cpu_s = median_cpu_s(lambda: perfreel("analyze", reel, "--min-wait=1h", "-qfo", db))
        switches = scalar(db, "SELECT sum(switches) FROM sources")
        print(f"one synthetic host: {rows} rows (a cgroup in a window), {switches} switches")
        print(f"recording: {reel.stat().st_size / switches:.1f} B a switch")
        print(f"analyze: {switches / cpu_s / 1e6:.1f} M switches a CPU second")
        print(f"SQLite: {db.stat().st_size / rows:.0f} B a row")
        for form in "protobuf", "json", "clickhouse", "openmetrics":
            out = folder / form
            cpu_s = median_cpu_s(lambda: perfreel("export", db, "--format", form, "-fo", out))
            print(f"{form}: {out.stat().st_size / rows:.0f} B a row, "
                  f"{rows / cpu_s:.0f} rows a CPU second")
        size, load_s, query_s = measure_clickhouse(folder, (folder / "clickhouse").read_bytes())
        print(f"in ClickHouse: {size / rows:.0f} B a row; rows a CPU second: "
              f"{rows / load_s:.0f} loaded, {rows / query_s:.0f} read by the latency query")
        backfill(folder / "openmetrics", folder)
        size = sum(path.stat().st_size for path in folder.glob("data/**/*") if path.is_file())
        series = {line.split("}")[0] for line in (folder / "openmetrics").read_text().splitlines()
                  if not line.startswith("#")}
        print(f"in Prometheus: {size / rows:.0f} B a row; "
              f"{len(series) / CGROUPS:.0f} series a cgroup")


if __name__ == "__main__":
    main()
