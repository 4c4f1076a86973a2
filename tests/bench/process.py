# SPDX-License-Identifier: Apache-2.0
"""What a program costs: one that runs to its end, or one that is still running."""

import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, List, Sequence

from bench.figures import Unavailable

MB = 1e6
ENVIRONMENT = {**os.environ, "LC_ALL": "C"}


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    switches: int
    output: str


def words(command: Sequence[Any]) -> List[str]:
    if not shutil.which(str(command[0])):
        raise Unavailable(f"{command[0]} is not installed")
    return [str(word) for word in command]


def failure(command: Sequence[Any], errors: str) -> Exception:
    """A peer may be unable to run here. A failure of our own programs is a bug."""
    lines = errors.strip().splitlines() or ["no message"]
    if any(Path(str(word)).name.startswith("perfreel") and os.path.isfile(word)
           for word in command):
        return RuntimeError(f"{' '.join(map(str, command))}\n{errors}")
    return Unavailable(f"{Path(command[0]).name} failed: {' '.join(lines[:2])}")


def reap(child: subprocess.Popen) -> Any:
    """Waits for a child, and returns the resources that it and its children used."""
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return usage


def run(*command: Any, stdout: Any = None) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        arguments = words(command)
        began = time.monotonic()
        child = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=stdout or output,
                                 stderr=errors, env=ENVIRONMENT)
        usage = reap(child)
        wall_s = time.monotonic() - began
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise failure(command, errors.read())
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_nvcsw + usage.ru_nivcsw,
                    output.read())


def peak_mb(*command: Any) -> float:
    """Goes through GNU time, since the peak of a child of ours would start at Python's."""
    with tempfile.NamedTemporaryFile("r") as figure:
        run("time", "-f", "%M", "-o", figure.name, *command)
        return int(figure.read()) * 1024 / MB


def cpu_so_far_s(pid: int) -> float:
    """Of all threads of a process. The id of that clock is made as clock_getcpuclockid() does."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid: int, field: str) -> float:
    """A size in /proc/PID/status, such as VmRSS."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text()
                  .splitlines())
    return int(status[field].split()[0]) * 1024 / MB


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))
