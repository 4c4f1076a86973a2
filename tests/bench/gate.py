# SPDX-License-Identifier: Apache-2.0
"""How often diff's gate is wrong on repeated live runs of Redis.

Redis has a CPU to itself, or shares it with a real-time neighbor that works in bursts of random
length. Bursts that are twice as long double its waits. Run it on a quiet host: other work that
changes between runs makes them truly unlike.
"""

import contextlib
import itertools
import json
import multiprocessing
import os
import random
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Sequence, Tuple

from bench import process, workloads
from bench.figures import Row, Unavailable
from harness import PERFREEL, RECORDER
from live.host import Sandbox

RULE = "p99>+20%"
RUN = ("--time", "5s", "--interval", "500ms")
BURSTS_S = {"alone": 0.0, "beside a neighbor": 0.0005, "doubled": 0.001}
PAUSE_S = 0.003


def neighbor(cpu: int, burst_s: float) -> None:
    os.sched_setaffinity(0, {cpu})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    while burst_s:
        end = time.monotonic() + random.expovariate(1 / burst_s)
        while time.monotonic() < end:
            pass
        time.sleep(random.expovariate(1 / PAUSE_S))


def client(cpu: int, port: int) -> None:
    os.sched_setaffinity(0, {cpu})
    with socket.create_connection(("127.0.0.1", port)) as connection:
        while True:
            connection.sendall(b"INCR n\r\n")
            connection.recv(64)
            time.sleep(random.expovariate(4000))


@contextlib.contextmanager
def running(work: Callable[..., None], *args: Any) -> Iterator[None]:
    child = multiprocessing.Process(target=work, args=args)
    child.start()
    try:
        yield
    finally:
        child.kill()
        child.join()
    if child.exitcode == 1:
        raise Unavailable(f"the {work.__name__} failed")


@contextlib.contextmanager
def redis(box: Sandbox, cpu: int) -> Iterator[int]:
    """Gives its port, once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = process.words(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not any("Ready to accept" in line for line in server.stdout):
                raise Unavailable("Redis did not start")
            os.sched_setaffinity(server.pid, {cpu})
            for directory in box.dirs:
                (directory / "cgroup.procs").write_text(str(server.pid))
            yield port
        finally:
            server.kill()


def record_runs(folder: Path, box: Sandbox, count: int) -> Dict[str, List[Path]]:
    first, *_, last = sorted(os.sched_getaffinity(0))
    runs: Dict[str, List[Path]] = {name: [] for name in BURSTS_S}
    with redis(box, last) as port, running(client, first, port):
        for number, name in enumerate(list(BURSTS_S) * count):
            reel, db = folder / f"{number}.reel", folder / f"{number}.db"
            with running(neighbor, last, BURSTS_S[name]):
                process.run(RECORDER, "-e", "none", *RUN, "-o", reel)
            process.run(PERFREEL, "analyze", reel, "--min-wait", "1s", "-o", db)
            runs[name].append(db)
    return runs


def judge(pair: Tuple[Path, Path], cgroup: str) -> Dict[str, Any]:
    output = subprocess.run([PERFREEL, "diff", *pair, "-G", cgroup, "--fail-on", RULE, "--json",
                             "--significant"], stdout=subprocess.PIPE, check=False).stdout
    (judgement,) = json.loads(output)["rules"][0]["cgroups"]
    assert judgement["outcome"] != "not_judged", judgement
    return judgement


def percent(judgements: Sequence[Dict[str, Any]], *outcomes: str) -> List[float]:
    return [100 * sum(each["outcome"] in outcomes for each in judgements) / len(judgements)]


def gate(folder: Path, rounds: int) -> Iterator[Row]:
    """how often diff --significant fails like runs, and catches a doubling"""
    workloads.require_live()
    with Sandbox("perfreel-bench") as box:
        box.favour()
        runs = record_runs(folder, box, rounds + 3)
    for name in "alone", "beside a neighbor":
        like = [judge(pair, box.path) for pair in itertools.permutations(runs[name], 2)]
        yield Row(f"Of {len(like)} like pairs, {name}, {RULE} fails", "%",
                  percent(like, "failed", "not_significant"))
        yield Row("The same with --significant", "%", percent(like, "failed"), at_most=5)
    worse = [judge(pair, box.path)
             for pair in itertools.product(runs["beside a neighbor"], runs["doubled"])]
    yield Row("Rise of p99 with bursts twice as long", "%",
              [each["conditions"][0]["value"] for each in worse])
    yield Row(f"Of those {len(worse)} pairs, --significant catches", "%", percent(worse, "failed"),
              at_least=90)
