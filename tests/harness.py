# SPDX-License-Identifier: Apache-2.0
"""What the command tests share."""

import contextlib
import os
import shlex
import sqlite3
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any, Dict, List, Optional

TOP = Path(__file__).resolve().parent.parent
BUILD = (TOP / os.environ.get("PERFREEL_BUILD", "build")).resolve()
FIXTURES = TOP / "fixtures"
# An emulator, for a build of another architecture.
EMULATOR = shlex.split(os.environ.get("PERFREEL_EMULATOR", ""))
PERFREEL = BUILD / "perfreel"
RECORDER = Path(os.environ.get("PERFREEL_RECORDER", BUILD / "perfreel-record"))
TOOLS = BUILD / "tests"

Result = subprocess.CompletedProcess


def query(db: Path, sql: str, *args: Any) -> List[Dict[str, Any]]:
    """The rows of a query, each by column name."""
    with contextlib.closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql, args)]


def scalar(db: Path, sql: str, *args: Any) -> Any:
    """The only value of a query."""
    (row,) = query(db, sql, *args)
    (value,) = row.values()
    return value


class TestCase(unittest.TestCase):
    """Gives each test an empty folder, self.tmp, in which commands run."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="perfreel-test-")
        self.addCleanup(folder.cleanup)
        self.tmp = Path(folder.name)

    def command(self, *args: Any, status: Optional[int] = 0, **options: Any) -> Result:
        """Runs a program and checks its exit status, unless that is None."""
        options = {"cwd": self.tmp, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                   "text": True, "timeout": 600, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run([os.fspath(a) if isinstance(a, (bytes, Path)) else str(a)
                                 for a in args], **options)
        if status is not None:
            self.assertEqual(result.returncode, status, f"{args}\n{result.stderr}")
        return result

    def perfreel(self, *args: Any, **options: Any) -> Result:
        return self.command(*EMULATOR, PERFREEL, *args, **options)

    def analyze(self, *args: Any, **options: Any) -> Path:
        """Analyzes into a new database, and returns its path."""
        db = Path(tempfile.mkdtemp(dir=self.tmp)) / "out.db"
        self.perfreel("analyze", "-o", db, *args, **options)
        return db
