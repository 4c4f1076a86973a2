# SPDX-License-Identifier: Apache-2.0
"""How often the first finding names a cause that was planted, and how often one is made up."""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Dict, Iterator, List, Tuple

from bench import workloads
from bench.figures import Figure, Row, Unavailable
from harness import BUILD, PERFREEL, TOP
from live import plant
from live.host import Sandbox

RUNS_OF_A_KIND = 7
CALM_RUNS = 20
CALM_SECONDS = 5  # of each run
MOST_LANES = 4
REDIS_INCIDENT = TOP / "tests/workloads/redis-incident"


def make_plans(rng: random.Random) -> List[plant.Plan]:
    plans = [plant.Plan(None, CALM_SECONDS + 2) for _ in range(CALM_RUNS)]
    for kind in plant.CAUSES:
        for variant in range(RUNS_OF_A_KIND):
            length = round(rng.uniform(0.5, 5), 2)
            plans.append(plant.Plan(kind, CALM_SECONDS + length, rng.uniform(0, CALM_SECONDS - 0.2),
                                    length, variant))
    rng.shuffle(plans)
    return plans


def report_of(reel: Path) -> Dict[str, Any]:
    return json.loads(subprocess.run([PERFREEL, "report", "--json", reel], check=True,
                                     stdout=subprocess.PIPE).stdout)


def is_right(plan: plant.Plan, reel: Path) -> bool:
    """Other runs share the host, so a calm run is judged on its own sandbox."""
    truth = plant.record(plan, reel, name="perfreel-bench")
    report = report_of(reel)
    sandbox = os.path.dirname(truth.cgroup)
    if plan.kind:
        faults = plant.mistakes(plan, truth, report["findings"][0])
    else:
        faults = [f"made up: {incident}" for incident in report["incidents"]
                  if incident["cgroup"].startswith(sandbox)]
    if faults:
        print(f"{plan}, {truth}: {', '.join(faults)}: {report['findings'][0]['text']}",
              file=sys.stderr)
    return not faults


def run_lane(cpu: int, plans: List[plant.Plan], folder: Path) -> List[Tuple[plant.Plan, bool]]:
    for plan in plans:
        plan.cpu = cpu
    return [(plan, is_right(plan, folder / f"{cpu}.reel")) for plan in plans]


def redis_is_right(reel: Path) -> Figure:
    """Under full load, with no other run beside it, and with the recorder's default flags."""
    if not shutil.which("redis-benchmark") or not shutil.which("redis-server"):
        return Unavailable("Redis is not installed")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with Sandbox("perfreel-bench") as box, reel.open("wb") as out:
        box.favour()
        times = subprocess.run([REDIS_INCIDENT, str(port), "full", *box.dirs],
                               env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"},
                               stdout=out, stderr=subprocess.PIPE, check=True).stderr
    start_ns, end_ns = (int(line) for line in times.splitlines() if line.isdigit())
    truth = plant.Truth(f"{box.path}/redis", start_ns, end_ns, f"{box.path}/backup", "gzip")
    return [not plant.mistakes(plant.Plan("neighbor", 12), truth, report_of(reel)["findings"][0])]


def incidents(folder: Path, _rounds: int) -> Iterator[Row]:
    """whether the first finding has the cgroup, time, cause and process that were planted"""
    workloads.require_live()
    plans, cpus = make_plans(random.Random()), sorted(os.sched_getaffinity(0))[-MOST_LANES:]
    with ThreadPoolExecutor(len(cpus)) as pool:
        lanes = [pool.submit(run_lane, cpu, plans[i::len(cpus)], folder)
                 for i, cpu in enumerate(cpus)]
        results = [result for lane in lanes for result in lane.result()]
    for kind in plant.CAUSES:
        yield Row(f"Right of {RUNS_OF_A_KIND} runs: {kind}", "",
                  [sum(right for plan, right in results if plan.kind == kind)])
    planted = [right for plan, right in results if plan.kind]
    yield Row(f"First finding right, of {len(planted)} runs", "%",
              [100 * sum(planted) / len(planted)], at_least=95)
    yield Row(f"Runs with an incident, of {CALM_RUNS} with none planted", "",
              [sum(not right for plan, right in results if not plan.kind)], at_most=1)
    yield Row("First finding right, of one run of Redis behind gzip", "",
              redis_is_right(folder / "redis.reel"), at_least=1)
