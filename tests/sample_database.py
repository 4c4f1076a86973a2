#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""sample_database.py NAME.reel FOLDER: writes a sample of the present schema for later releases.

That is NAME.db.gz, and NAME.views.json.gz with the columns and rows of each public view."""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import views
from harness import EMULATOR, PERFREEL, query


def main(reel: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch) / "sample.db"
        subprocess.run([*EMULATOR, str(PERFREEL), "analyze", "-q", reel.name, "-o", str(db)],
                       cwd=reel.parent, check=True)
        rows = {view: (views.columns(db, view), views.rounded(query(db, f"SELECT * FROM {view}")))
                for view in views.names(db)}
        files = {".db.gz": db.read_bytes(), ".views.json.gz": json.dumps(rows).encode()}
        for suffix, data in files.items():
            (folder / (reel.stem + suffix)).write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
