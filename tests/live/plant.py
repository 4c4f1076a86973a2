# SPDX-License-Identifier: Apache-2.0
"""Records a server while one cause of delay is planted on it, and judges the first finding."""

import contextlib
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional

import harness
from live import host

PLANTLOAD = harness.TOOLS / "plantload"
# What the view incidents calls each kind.
CAUSES = {"neighbor": "neighbor", "realtime": "neighbor", "own threads": "self",
          "quota": "throttled", "block": "blocked", "freeze": "stopped"}
SLACK_NS = 500_000_000  # for each end of an incident


@dataclass
class Plan:
    """Times are in seconds. The variant chooses among the ways to plant a kind."""

    kind: Optional[str]
    seconds: float
    start: float = 0
    length: float = 0
    variant: int = 0
    cpu: int = 0


@dataclass
class Truth:
    cgroup: str
    start_ns: int = 0
    end_ns: int = 0
    culprit: Optional[str] = None
    comm: Optional[str] = None
    pids: List[int] = field(default_factory=list)


class Stage:
    """The cgroups web, batch and cache in a sandbox, and the processes in them."""

    def __init__(self, box: host.Sandbox, plan: Plan, stack: contextlib.ExitStack) -> None:
        self.box, self.plan, self.stack = box, plan, stack
        self.truth = Truth(f"{box.path}/web")
        for directory in box.dirs:
            for name in "web", "batch", "cache":
                (directory / name).mkdir()

    def start(self, *command: Any) -> subprocess.Popen:
        child = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, text=True)
        self.stack.enter_context(child)
        self.stack.callback(child.kill)
        return child

    def play(self, role: str, name: str, seconds: float, cgroup: str) -> subprocess.Popen:
        # A cgroup of the cpu controller has no real-time budget, where the kernel keeps any.
        dirs = [d for d in self.box.dirs
                if role != "realtime" or not (d / "cpu.rt_runtime_us").exists()]
        return self.start(PLANTLOAD, role, name, seconds, self.plan.cpu,
                          *(directory / cgroup for directory in dirs))

    def hogs(self, role: str, name: str, count: int, cgroup: str) -> None:
        children = [self.play(role, name, self.plan.length, cgroup) for _ in range(count)]
        self.truth.comm, self.truth.pids = name, [child.pid for child in children]
        self.truth.culprit = f"{self.box.path}/batch" if cgroup == "batch" else None
        for child in children:
            if child.wait():
                raise RuntimeError(f"plantload {role} failed")

    def weigh(self, cgroup: str, times: int) -> None:
        for name, default in ("cpu.weight", 100), ("cpu.shares", 1024):
            if (self.box.cpu_dir / cgroup / name).exists():
                (self.box.cpu_dir / cgroup / name).write_text(str(default * times))

    def limit(self, quota_us: Optional[int]) -> None:
        web = self.box.cpu_dir / "web"
        if (web / "cpu.max").exists():
            (web / "cpu.max").write_text(str(quota_us or "max"))
        else:
            (web / "cpu.cfs_quota_us").write_text(str(quota_us or -1))

    @contextlib.contextmanager
    def frozen(self, server: subprocess.Popen) -> Iterator[None]:
        """By a signal, or by the freezer of the hierarchy that cgroups are recorded in."""
        freezer = self.box.perf_dir / "web/cgroup.freeze"
        by_signal = self.plan.variant % 2 or not freezer.exists()
        server.send_signal(signal.SIGSTOP) if by_signal else freezer.write_text("1")
        try:
            yield
        finally:
            server.send_signal(signal.SIGCONT) if by_signal else freezer.write_text("0")

    def plant(self, server: subprocess.Popen) -> None:
        kind, length, variant = self.plan.kind, self.plan.length, self.plan.variant
        self.truth.start_ns = time.time_ns()
        if kind == "neighbor":
            self.weigh("batch", (1, 2, 5, 20)[variant % 4])
            self.hogs("spin", "reindex", 2 + variant % 3, "batch")
        elif kind == "realtime":
            self.hogs("realtime", "control", 1, "batch")
        elif kind == "own threads":
            self.hogs("spin", "collector", 2 + variant % 3, "web")
        elif kind == "quota" and variant % 2:
            self.play("spin", "collector", length, "web").wait()
        elif kind == "quota":
            self.limit(3000)
            time.sleep(length)
            self.limit(None)
        elif kind == "block":
            print(length, file=server.stdin, flush=True)
            self.truth.comm = "holder"
            time.sleep(length)
        else:
            with self.frozen(server):
                time.sleep(length)
        self.truth.end_ns = time.time_ns()


def record(plan: Plan, reel: Path, *flags: str, name: str = "perfreel-test") -> Truth:
    """A steady neighbor, cache, gives the server a usual level of waiting to be told from."""
    with host.Sandbox(name) as box, contextlib.ExitStack() as stack:
        stage = Stage(box, plan, stack)
        box.favour()
        if plan.kind == "quota" and plan.variant % 2:
            stage.limit(25000)
        server = stage.play("block" if plan.kind == "block" else "serve", "server", 600, "web")
        stage.play("steady", "cache", 600, "cache")
        chosen = ["-G", f"{box.path}/web", "-G", f"{box.path}/batch"]
        with subprocess.Popen([harness.RECORDER, "-qf", "-o", reel, *chosen, *flags, "--", "sh",
                               "-c", f"echo; exec sleep {plan.seconds}"],
                              stdout=subprocess.PIPE) as recorder:
            recorder.stdout.readline()
            time.sleep(plan.start)
            if plan.kind:
                stage.plant(server)
        if recorder.returncode:
            raise RuntimeError("the recorder failed")
        return stage.truth


def mistakes(plan: Plan, truth: Truth, finding: Dict[str, Any]) -> List[str]:
    """What is wrong with a finding of `report --json`."""
    if finding["kind"] != "incident":
        return ["no incident"]
    checks = {
        "cgroup": finding["cgroup"] == truth.cgroup,
        "time": abs(finding["start_ns"] - truth.start_ns) <= SLACK_NS
        and abs(finding["end_ns"] - truth.end_ns) <= SLACK_NS,
        "cause": finding["cause"] == CAUSES[plan.kind] and finding["culprit"] == truth.culprit
        and ("real-time" in (finding["detail"] or "")) == (plan.kind == "realtime"),
        "process": finding["culprit_comm"] == truth.comm
        and (not truth.pids or finding["culprit_pid"] in truth.pids),
    }
    return [f"wrong {name}" for name, holds in checks.items() if not holds]
