#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""The recordings in fixtures/ and their expected exports. Run it to write those anew.

It reads no .truth.tsv, and writes only .json and .sha256 files.
"""

import hashlib
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List

import regressions
from harness import EMULATOR, FIXTURES, PERFREEL

SYNTHETIC = FIXTURES / "synthetic"
# JSON is kept whole, so that a change can be read. These are kept as digests.
DIGESTED = ("protobuf", "csv", "openmetrics", "clickhouse", "perfetto")


def captured() -> List[Path]:
    """Every recording of a real kernel."""
    return sorted(reel for provenance in FIXTURES.glob("*/provenance.txt")
                  for reel in provenance.parent.glob("*.reel"))


def synthetic() -> List[Path]:
    return sorted(SYNTHETIC.glob("*.reel"))


def perfreel(*args: str, cwd: Path) -> bytes:
    """What a command prints. It must succeed, and have nothing to complain of."""
    result = subprocess.run([*EMULATOR, str(PERFREEL), *args], cwd=cwd, capture_output=True)
    if result.returncode or result.stderr:
        raise AssertionError(f"{args} in {cwd}: status {result.returncode}, {result.stderr!r}")
    return result.stdout


def replay(reel: Path, db: Path) -> Path:
    perfreel("analyze", "-q", "-f", "-o", str(db), reel.name, cwd=reel.parent)
    return db


def exports(reel: Path, db: Path) -> Dict[Path, bytes]:
    """What each expected file of a recording would hold today."""
    def export(name: str) -> bytes:
        return perfreel("export", "-q", "--format", name, db.name, cwd=db.parent)

    digests = "".join(f"{hashlib.sha256(export(name)).hexdigest()}  {name}\n" for name in DIGESTED)
    return {reel.with_suffix(".json"): export("json"),
            reel.with_suffix(".sha256"): digests.encode()}


def update(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)
        print(f"wrote {path.relative_to(FIXTURES.parent)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for reel in captured() + synthetic():
            for path, content in exports(reel, replay(reel, Path(folder) / "replay.db")).items():
                update(path, content)
    for case in regressions.folders():
        update(case / "expected.json", regressions.expected_text(case).encode())


if __name__ == "__main__":
    main()
