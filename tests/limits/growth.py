# SPDX-License-Identifier: Apache-2.0
"""Measures how CPU time and memory grow when an extreme input is made ten times as large."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, Tuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from harness import PERFREEL, TOOLS  # noqa: E402

# The shapes of tests/tools/extreme_reel.c, and the smaller N of each.
SHAPES = {"windows": 3600, "gaps": 3600, "cgroups-windows": 2000, "cgroups-events": 600,
          "churn": 2000, "threads": 20000, "colliding-tids": 10000, "deep-windows": 100,
          "cpus-pauses": 800, "runs": 200}
OUTPUTS = {"report": ["report"], "html": ["report", "--html", "-"], "diff": ["diff", "in.db"],
           "last": ["export", "--format", "json", "--last"],
           **{name: ["export", "--format", name]
              for name in ["protobuf", "json", "csv", "perfetto", "clickhouse", "openmetrics"]}}
NOISE_S = 0.03

Cost = Tuple[float, float]


def cost(folder: str, *args: Any) -> Cost:
    """CPU seconds and peak MiB. A refusal counts too, and is shown."""
    process = subprocess.Popen([PERFREEL, *args], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{args}: exit status {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(shape: str, n: int) -> Dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([TOOLS / "extreme_reel", shape, str(n), "in.reel"], cwd=folder, check=True)
        return {"analyze": cost(folder, "analyze", "-q", "in.reel"),
                **{name: cost(folder, *args, "in.db") for name, args in OUTPUTS.items()}}


def describe(small: Cost, large: Cost) -> str:
    return f"{small[0]:.2f} to {large[0]:.2f} s, {small[1]:.0f} to {large[1]:.0f} MiB"


def main() -> None:
    print("| Shape | N | `analyze` | The output whose time grows most |\n|---|---|---|---|")
    for shape in sys.argv[1:] or SHAPES:
        n = SHAPES[shape]
        small, large = measure(shape, n), measure(shape, 10 * n)
        worst = max(OUTPUTS, key=lambda name: large[name][0] / max(small[name][0], NOISE_S))
        print(f"| {shape} | {n:,} to {10 * n:,} | {describe(small['analyze'], large['analyze'])} "
              f"| {worst}: {describe(small[worst], large[worst])} |", flush=True)
        if os.environ.get("V"):
            for name in OUTPUTS:
                print(f"    {name}: {describe(small[name], large[name])}", flush=True)


if __name__ == "__main__":
    main()
