#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Records a server that a batch job slows for a moment and prints the report, or replays a
fixture of the like."""

import os
import subprocess
import sys
from pathlib import Path

from harness import BUILD, FIXTURES, PERFREEL, TOP
from live import plant
from live.host import why_not_live

PLAN = plant.Plan("neighbor", seconds=6, start=3.2, length=1.5, variant=3)


def say(text: str) -> None:
    print(f"\n== {text}\n", flush=True)


def record(reel: Path) -> bool:
    say(f"Recording {PLAN.seconds} s of a server, whose CPU a batch job joins for {PLAN.length} s")
    try:
        # Shared counters are partial where a kernel hides switches, as some sandboxes do.
        plant.record(PLAN, reel, "--counters", "cgroup", name="demo")
    except (OSError, RuntimeError) as error:
        print(error, file=sys.stderr)
        return False
    return True


def main() -> int:
    os.chdir(TOP)
    reel, db, page = (Path(os.path.relpath(BUILD / f"demo.{kind}"))
                      for kind in ("reel", "db", "html"))
    reason = why_not_live()
    if reason or not record(reel):
        reel = Path(os.path.relpath(FIXTURES / "walkthrough/redis.reel"))
        say(f"Recording {reason or 'failed'}, so this replays a fixture instead: {reel}")
    status = subprocess.run([PERFREEL, "analyze", "-f", reel, "-o", db]).returncode
    status = status or subprocess.run([PERFREEL, "report", db, "-f", "--html", page]).returncode
    if not status:
        say(f"Open {page} in a browser, or query {db} with sqlite3")
    return status


if __name__ == "__main__":
    sys.exit(main())
