# SPDX-License-Identifier: Apache-2.0
"""Whether the advised quota is enough for a bursty workload, and is not far more than enough."""

from pathlib import Path
from typing import Iterator, Tuple

import harness
from bench import observers, workloads
from bench.figures import Row
from bench.replay import analyze, database
from live import host

SECONDS = 15
# The quota in ms that each is recorded under, and burstload's workers, gap and sizes. A backlog
# mostly ends before the next request. Where it does not, the advice is only an upper bound.
LOADS = {"a timer's batch": (25, (1, -330, 55, 55)),
         "a fan-out to two workers": (40, (2, 600, 25, 45)),
         "requests of uneven size": (45, (1, 250, 2, 70))}


def run(box: host.Sandbox, quota_ns: int, seed: int, load: Tuple[int, ...]) -> float:
    """The share of periods that the kernel throttled, in percent."""
    name = f"run-{seed}"
    with workloads.make_cgroup(box, name, "sh", "-c", 'sleep 1.2; exec "$@"', "sh",
                               *map(str, (harness.TOOLS / "burstload", SECONDS, seed, *load))):
        host.set_quota(box.cpu_dir / name, quota_ns // 1000)
    stat = host.cpu_stat(box.cpu_dir / name)
    return 100 * stat["nr_throttled"] / stat["nr_periods"]


def advice(folder: Path, rounds: int) -> Iterator[Row]:
    """Reruns of bursty workloads under the quota that perfreel advises."""
    workloads.require_live()
    path = folder / "advice.reel"
    for label, (quota_ms, load) in LOADS.items():
        with host.Sandbox("perfreel-bench") as box:
            box.favour()
            with observers.recorder(path, "-e", "none", "-G", f"{box.path}/*"):
                before = run(box, quota_ms * 10**6, 1, load)
            analyze(path)
            needed_ns = harness.scalar(database(path), "SELECT needed_quota_ns FROM quota_advice"
                                       " WHERE cgroup = ?", f"{box.path}/run-1")
            if not needed_ns:
                raise AssertionError(f"no quota was advised for {label}")
            # Other seeds, so that the reruns are not the run that the advice came from.
            enough, less = run(box, needed_ns, 2, load), run(box, needed_ns * 2 // 3, 3, load)
        yield Row(f"Periods throttled, {label}, at {quota_ms} ms", "%", [before])
        yield Row(f"At the advised {needed_ns // 10**6} ms", "%", [enough], at_most=2)
        yield Row("At two thirds of that", "%", [less], at_least=4)
