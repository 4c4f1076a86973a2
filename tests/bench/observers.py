# SPDX-License-Identifier: Apache-2.0
"""The recorder and its peers. Each watches the whole host for the length of a with block."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, List

from bench import process
from bench.figures import Unavailable
from harness import PERFREEL, RECORDER

TRACEFS = Path("/sys/kernel/tracing")
TRACEPOINTS = ["sched/sched_switch", "sched/sched_wakeup", "sched/sched_wakeup_new",
               "sched/sched_migrate_task", "sched/sched_process_fork", "sched/sched_process_exec",
               "sched/sched_process_exit", "task/task_newtask", "cgroup/cgroup_attach_task"]

# A ring that holds a whole run, should its reader not get a CPU.
AMPLE_RING_MIB = max(16, 512 >> (os.cpu_count() - 1).bit_length())


class Observer:
    """Runs a tool around cat, whose echo shows that the tool is live, and whose end stops it."""

    def __init__(self, *command: Any) -> None:
        self.command = command
        self.cpu_s = 0.0  # from when it was live until it ended

    def __enter__(self) -> "Observer":
        self.errors = tempfile.TemporaryFile("w+")
        self.child = subprocess.Popen(self.arguments(), stdin=subprocess.PIPE, bufsize=0,
                                      stdout=subprocess.PIPE, stderr=self.errors,
                                      env=process.ENVIRONMENT)
        with contextlib.suppress(BrokenPipeError):
            self.child.stdin.write(b"\n")
        if not self.child.stdout.readline():
            self.child.wait()
            raise self.failure()
        self.cpu_s = -process.cpu_so_far_s(self.child.pid)
        return self

    def __exit__(self, *_: Any) -> None:
        self.stop()
        with self.child.stdout, self.errors:
            self.child.stdout.read()
            usage = process.reap(self.child)
            self.cpu_s += usage.ru_utime + usage.ru_stime
            if self.child.returncode:
                raise self.failure()

    def arguments(self) -> List[str]:
        return process.words([*self.command, "--", "cat"])

    def stop(self) -> None:
        self.child.stdin.close()

    def failure(self) -> Exception:
        self.errors.seek(0)
        return process.failure(self.command, self.errors.read())


class Runqlat(Observer):
    """It takes no command, but prints a line once it is live."""

    def __init__(self) -> None:
        super().__init__("runqlat")

    def arguments(self) -> List[str]:
        return ["stdbuf", "-oL", *process.words(self.command)]

    def stop(self) -> None:
        super().stop()
        os.kill(self.child.pid, signal.SIGINT)


def tracepoints() -> List[str]:
    """Those of the recorder's that this kernel has."""
    if not (TRACEFS / "events").exists():
        process.run("mount", "-t", "tracefs", "nodev", TRACEFS)
    return [name for name in TRACEPOINTS if (TRACEFS / "events" / name).exists()]


def recorder(output: Path, *flags: Any) -> Observer:
    output.unlink(missing_ok=True)
    return Observer(RECORDER, "-o", output, *flags)


def perf_record(output: Path, *flags: Any, ring_mib: int = 8) -> Observer:
    """The recorder's events, ring size and priority, without perf's search for symbols."""
    output.unlink(missing_ok=True)
    events = ",".join(name.replace("/", ":") for name in tracepoints())
    return Observer("nice", "-n", -20, "perf", "record", "-a", "-e", events, "-m", f"{ring_mib}M",
                    "--no-buildid", "--synth=no", "-o", output, *flags)


def perf_sched_record(output: Path) -> Observer:
    output.unlink(missing_ok=True)
    return Observer("perf", "sched", "record", "--no-buildid", "-o", output)


@contextlib.contextmanager
def ftrace(output: Path) -> Iterator[None]:
    """The recorder's events as the kernel's own text, from an instance that holds them all."""
    names = tracepoints()
    instance = TRACEFS / "instances" / f"bench-{os.getpid()}"
    try:
        instance.mkdir()
    except OSError as error:
        raise Unavailable(f"no tracefs instance: {error.strerror}") from error
    try:
        (instance / "tracing_on").write_text("0")
        (instance / "buffer_size_kb").write_text(str(AMPLE_RING_MIB << 10))
        for name in names:
            (instance / "events" / name / "enable").write_text("1")
        (instance / "tracing_on").write_text("1")
        yield
        (instance / "tracing_on").write_text("0")
        with output.open("wb") as text:
            process.run("cat", instance / "trace", stdout=text)
    finally:
        instance.rmdir()


@dataclass
class Contents:
    events: int
    switches: int
    lost: int
    size_bytes: int


def count(pattern: str, text: str) -> int:
    return int(re.search(pattern, text)[1])


def reel_contents(path: Path) -> Contents:
    """A loss of unknown size counts as one event."""
    text = process.run(PERFREEL, "info", path).output
    lost = max(count(r"trace losses +(\d+)", text), count(r"at least (\d+) event", text))
    return Contents(count(r"trace events +(\d+)", text), count(r"sched_switch +(\d+)", text),
                    lost + count(r"drops before the disk +(\d+)", text), path.stat().st_size)


def perf_contents(path: Path) -> Contents:
    """By perf's own count, which gives reports of loss and not their sizes."""
    text = process.run("perf", "report", "--stats", "-i", path).output
    return Contents(count(r"SAMPLE events: +(\d+)", text),
                    count(r"sched_switch stats:\s+SAMPLE events: +(\d+)", text),
                    sum(map(int, re.findall(r"LOST events: +(\d+)", text))), path.stat().st_size)
