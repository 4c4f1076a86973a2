#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Records a small contended workload and prints its report, or replays a fixture of the same."""

import os
import subprocess
import sys
from pathlib import Path

from harness import BUILD, FIXTURES, PERFREEL, RECORDER, TOP
from live.host import SCHEDLOAD, Sandbox, why_not_live

SECONDS = 3


def say(text: str) -> None:
    print(f"\n== {text}\n", flush=True)


def record(reel: Path) -> bool:
    say(f"Recording {SECONDS} s in which 'victim' and 'culprit' share a CPU, "
        "and 'bystander' has another")
    with Sandbox("perfreel-demo") as box:
        return subprocess.run([RECORDER, "-f", "-G", f"{box.path}/*", "-o", reel, "--",
                               SCHEDLOAD, "neighbor", str(SECONDS), *box.dirs],
                              stdout=subprocess.DEVNULL).returncode == 0


def main() -> int:
    os.chdir(TOP)
    reel, db, page = (Path(os.path.relpath(BUILD / f"demo.{kind}"))
                      for kind in ("reel", "db", "html"))
    reason = why_not_live()
    if reason or not record(reel):
        reel = Path(os.path.relpath(FIXTURES / "6.12/neighbor.reel"))
        say(f"Recording {reason or 'failed'}, so this replays a fixture instead: {reel}")
    status = subprocess.run([PERFREEL, "analyze", "-f", reel, "-o", db]).returncode
    status = status or subprocess.run([PERFREEL, "report", db, "-f", "--html", page]).returncode
    if not status:
        say(f"Open {page} in a browser, or query {db} with sqlite3")
    return status


if __name__ == "__main__":
    sys.exit(main())
