#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""The captures in fixtures/regressions/, with the rows that each must give. Run it to add one."""

import argparse
import gzip
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, List

from harness import EMULATOR, FIXTURES, PERFREEL, query

REGRESSIONS = Path(os.environ.get("PERFREEL_REGRESSIONS", FIXTURES / "regressions"))
MAX_BYTES = 1 << 20
# A recording, gzip and zstd, which are kept as they are.
PACKED = (b"\x52\x2a\x4d\x18", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")
QUERIES = {
    "latency": "SELECT cgroup, waits, total_ns, p50_ns, p99_ns, max_ns, run_ns, censored "
               "FROM cgroup_latency ORDER BY 1",
    "blame": "SELECT cgroup, cause, culprit, wait_ns FROM blame ORDER BY 1, 2, 3",
    "counters": "SELECT cgroup, event, status, count(*) AS samples, sum(value) AS total "
                "FROM counter_samples GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
    "gaps": "SELECT reason, count(*) AS gaps, sum(end_ns - start_ns) AS total_ns "
            "FROM gaps GROUP BY 1 ORDER BY 1",
}


def folders() -> List[Path]:
    return sorted(path.parent for path in REGRESSIONS.glob("*/provenance.txt"))


def outcome(folder: Path) -> Dict[str, List[Any]]:
    """What the capture gives today."""
    lines = (folder / "provenance.txt").read_text().splitlines()
    arguments = shlex.split(dict(line.split(": ", 1) for line in lines if ": " in line)["analyze"])
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch) / "replay.db"
        result = subprocess.run([*EMULATOR, PERFREEL, "analyze", "-q", "-o", db, *arguments],
                                cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        if not db.exists():
            return {"status": [result.returncode]}
        return {"status": [result.returncode],
                **{name: query(db, sql) for name, sql in QUERIES.items()}}


def expected_text(folder: Path) -> str:
    """JSON with a row on each line, so that it can be read, corrected and compared."""
    parts = (f'"{name}": [' + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "\n]"
             for name, rows in outcome(folder).items())
    return "{\n" + ",\n".join(parts) + "\n}\n"


def fill(folder: Path, args: argparse.Namespace) -> None:
    data = args.capture.read_bytes()
    name = "capture" + "".join(re.findall(r"\.\w+", args.capture.name))
    name, packed = (name, data) if data.startswith(PACKED) else (f"{name}.gz",
                                                                 gzip.compress(data, mtime=0))
    if len(packed) > MAX_BYTES:
        raise ValueError(f"{args.capture} takes over 1 MiB; keep the part that matters, as "
                         "'perfreel cut' does with a recording")
    (folder / name).write_bytes(packed)
    arguments = [name, *shlex.split(args.flags)]
    if args.tasks:
        shutil.copyfile(args.tasks, folder / "tasks.tsv")
        arguments += ["--tasks", "tasks.tsv"]
    (folder / "provenance.txt").write_text(f"origin: {' '.join(args.origin.split())}\n"
                                           f"sha256: {hashlib.sha256(data).hexdigest()}\n"
                                           f"analyze: {shlex.join(arguments)}\n")
    (folder / "expected.json").write_text(expected_text(folder))


def add(args: argparse.Namespace) -> Path:
    folder = REGRESSIONS / args.name
    if not re.fullmatch(r"\w[\w.-]*", args.name):
        raise ValueError(f"NAME names a folder, so '{args.name}' may have only letters, digits, "
                         "dots and dashes")
    if folder.exists():
        raise ValueError(f"{folder} exists; choose another NAME, or remove it")
    folder.mkdir(parents=True)
    try:
        fill(folder, args)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    parser.add_argument("name")
    parser.add_argument("origin")
    parser.add_argument("--tasks", default="")
    parser.add_argument("--flags", default="")
    try:
        folder = add(parser.parse_args())
    except (OSError, ValueError) as error:
        print(f"add-fixture: {error}", file=sys.stderr)
        return 1
    (status,) = json.loads((folder / "expected.json").read_text())["status"]
    print(f"added {folder}; analyze ends with status {status}. Check expected.json, which holds "
          "today's results, and correct any that is wrong.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
