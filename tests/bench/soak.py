# SPDX-License-Identifier: Apache-2.0
"""Makes and removes 20 cgroups a second under the recorder, and shows whether it grows."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Deque, List, Tuple

import harness
from bench import machine, observers, process, workloads
from live import host

PER_SECOND = 20
LIVE = 100
LIMIT_MB = 16
# The recorder's buffers grow to fit the busiest second so far. A leak of 100 bytes a cgroup
# passes this within ten minutes.
SLACK_MB = 0.5
# What one second's cgroups may hold while the recorder catches up.
SLACK_DESCRIPTORS_PERCENT = 100 * PER_SECOND // LIVE


@dataclass
class Minute:
    resident_mb: float = 0
    descriptors: int = 0


class Churn:
    """Keeps LIVE cgroups, each with a process in it."""

    def __init__(self, box: host.Sandbox) -> None:
        self.box = box
        self.live: Deque[Tuple[str, subprocess.Popen]] = deque()
        self.made = 0

    def step(self) -> None:
        if len(self.live) == LIVE:
            self.remove_oldest()
        name = f"job-{self.made}"
        self.live.append((name, workloads.make_cgroup(self.box, name, "sleep", "600")))
        self.made += 1

    def remove_oldest(self) -> None:
        name, child = self.live.popleft()
        child.kill()
        child.wait()
        for directory in self.box.dirs:
            host.remove_tree(directory / name)


def soak(churn: Churn, pid: int, minutes: int) -> List[Minute]:
    peaks = []
    began = time.monotonic()
    print("| Minute | Cgroups made | Resident, at most | Descriptors, at most | CPU |\n"
          "|--:|--:|--:|--:|--:|")
    for minute in range(1, minutes + 1):
        peak, cpu_s = Minute(), process.cpu_so_far_s(pid)
        while time.monotonic() < began + 60 * minute:
            churn.step()
            if churn.made % (PER_SECOND + 1) == 0:
                peak.resident_mb = max(peak.resident_mb, process.memory_mb(pid, "VmRSS"))
                peak.descriptors = max(peak.descriptors, process.descriptors(pid))
            time.sleep(max(0, began + churn.made / PER_SECOND - time.monotonic()))
        print(f"| {minute} | {churn.made:,} | {peak.resident_mb:.2f} MB | {peak.descriptors:,} | "
              f"{(process.cpu_so_far_s(pid) - cpu_s) / 60:.2%} |", flush=True)
        peaks.append(peak)
    return peaks


def faults(peaks: List[Minute], made: int, counted: int) -> List[str]:
    """Compares the second half of the run with the first."""
    halves = peaks[:len(peaks) // 2], peaks[len(peaks) // 2:]
    early_mb, late_mb = (max(peak.resident_mb for peak in half) for half in halves)
    early_fds, late_fds = (max(peak.descriptors for peak in half) for half in halves)
    checks = {
        f"memory grew from {early_mb:.2f} to {late_mb:.2f} MB": late_mb > early_mb + SLACK_MB,
        f"memory passed {LIMIT_MB} MB": max(early_mb, late_mb) > LIMIT_MB,
        f"descriptors grew from {early_fds} to {late_fds}":
            late_fds * 100 > early_fds * (100 + SLACK_DESCRIPTORS_PERCENT),
        f"only {counted} of {made} cgroups were counted": counted != made,
    }
    return [fault for fault, found in checks.items() if found]


def cgroups_counted(folder: Path) -> int:
    db = folder / "soak.db"
    process.run(harness.PERFREEL, "analyze", "-q", "--min-wait", "1h", folder / "reels", "-o", db)
    return harness.scalar(db, "SELECT count(DISTINCT cgroup) FROM counter_samples "
                          "WHERE value IS NOT NULL")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    minutes = parser.parse_args().minutes
    reason = host.why_not_live() or (minutes < 2 and "needs at least 2 minutes")
    if reason:
        parser.error(reason)
    print(machine.describe(), end="\n\n")
    with tempfile.TemporaryDirectory(prefix="soak-", dir=harness.BUILD) as folder, \
            host.Sandbox("perfreel-soak") as box:
        churn = Churn(box)
        try:
            with observers.Observer(harness.RECORDER, "-G", f"{box.path}/*", "--rotate", "1m",
                                    "-o", f"{folder}/reels/") as recorder:
                peaks = soak(churn, recorder.child.pid, minutes)
                time.sleep(1)
        finally:
            while churn.live:
                churn.remove_oldest()
        found = faults(peaks, churn.made, cgroups_counted(Path(folder)))
    print("\n" + ("\n".join(found) or f"Flat, and all {churn.made:,} cgroups were counted."))
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
