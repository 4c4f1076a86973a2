# SPDX-License-Identifier: Apache-2.0
"""Runs a command again and again, with another of its calls failing each time."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Dict, Iterable, List, NamedTuple, Optional, Tuple

import harness

FAULTY = harness.TOOLS / "perfreel-faulty"
EVERY_CALL = os.environ.get("PERFREEL_FAULTS") == "all"
SQLITE_STRIDE = int(os.environ.get("PERFREEL_SQLITE_STRIDE", 23))
ONCE, ONWARD, KILL = range(3)  # enum fault_mode
NOTHING_LEFT = "left 0 blocks, 0 bytes in SQLite, 0 descriptors"
ALLOCATORS = {"malloc", "calloc", "realloc", "strdup", "strndup", "asprintf", "tsearch",
              "newlocale", "iconv_open", "sqlite_malloc"}
CAUSES = re.compile("memory|Input/output error|disk I/O error|No space|no room|Too many open|"
                    "No locks|temporarily unavailable")
LEFTOVERS = ("-journal", "-wal", "-shm")

Files = Dict[str, Any]


class Call(NamedTuple):
    thread: int
    nth: int
    name: str
    callers: Tuple[str, ...]

    def __str__(self) -> str:
        where = subprocess.run(["addr2line", "-spfe", str(FAULTY), *self.callers], text=True,
                               stdout=subprocess.PIPE).stdout.splitlines()
        return f"{self.name} ({self.thread} {self.nth}) in {' < '.join(where)}"


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    messages: str
    notes: List[str]  # from tests/faults/analyzer.c
    files: Files


class Database:
    """Equal to a database with the same rows, once a log that was left has been merged."""

    def __init__(self, path: Path) -> None:
        if any(path.with_name(path.name + suffix).exists() for suffix in LEFTOVERS):
            subprocess.run([*harness.EMULATOR, harness.PERFREEL, "report", path], check=True,
                           stdout=subprocess.DEVNULL)
        self.data = path.read_bytes()

    def rows(self) -> List[str]:
        with tempfile.NamedTemporaryFile() as copy:
            Path(copy.name).write_bytes(self.data)
            with contextlib.closing(sqlite3.connect(copy.name)) as connection:
                return sorted(connection.iterdump())  # VACUUM reorders the statements

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Database) and (self.data == other.data
                                                or self.rows() == other.rows())


def files_in(folder: Path) -> Files:
    return {path.name: Database(path) if path.suffix == ".db" else path.read_bytes()
            for path in sorted(folder.iterdir()) if not path.name.endswith(LEFTOVERS)}


class FaultCase(harness.TestCase):
    """A command runs in a copy of the folder self.out, and finds its inputs in "..". """

    tried: Counter = Counter()  # by place

    def setUp(self) -> None:
        super().setUp()
        self.out = self.tmp / "out"
        self.out.mkdir()

    def attempt(self, args: Iterable[Any], order: str = "", **options: Any) -> Outcome:
        with tempfile.TemporaryDirectory(dir=self.tmp) as folder:
            shutil.copytree(self.out, folder, dirs_exist_ok=True)
            env = {**os.environ, "PERFREEL_FAULT": order, "TMPDIR": folder,
                   "ASAN_OPTIONS": "detect_leaks=0"}  # the program counts its own, far faster
            result = self.command(*harness.EMULATOR, FAULTY, *args, cwd=folder, env=env,
                                  text=False, status=None, **options)
            stderr = result.stderr.decode(errors="replace")
            return Outcome(result.returncode, result.stdout, re.sub("fault: .*\n", "", stderr),
                           re.findall("fault: (.*)\n", stderr), files_in(Path(folder)))

    def choose(self, census: Outcome, mode: int) -> List[Call]:
        """The first call from each place in the code, or all of them. SQLite's own allocations are
        nine in ten, and one place makes thousands to parse the schema, so those are sampled."""
        calls = [Call(int(thread), int(nth), name, tuple(callers))
                 for thread, nth, name, *callers in map(str.split, census.notes[:-1])]
        self.assertTrue(calls)
        if mode == KILL:
            return [call for call in calls if call.name not in ALLOCATORS]
        seen: Counter = Counter()
        chosen = []
        for call in calls:
            place = mode, call.name, call.callers
            seen[place] += 1
            nth = seen[place]
            if EVERY_CALL and call.name != "sqlite_malloc":
                chosen.append(call)
            elif nth > self.tried[place] and (nth == 1 or (EVERY_CALL and mode == ONCE and (
                    nth <= SQLITE_STRIDE or nth % SQLITE_STRIDE == 0))):
                self.tried[place] = nth
                chosen.append(call)
        return chosen

    def judge(self, call: Call, mode: int, got: Outcome, good: Outcome,
              before: Files) -> Optional[str]:
        """What is wrong with an outcome, if anything."""
        if mode == KILL:
            # Between its link and its rename, the whole of a new output has a temporary name.
            named = {name: data for name, data in got.files.items() if not name.endswith(".tmp")}
            spare = [data for name, data in got.files.items() if name not in named]
            whole = [getattr(data, "data", data) for data in good.files.values()]
            if got.status != -signal.SIGKILL:
                return "it was not killed"
            if named not in (before, good.files) or any(data not in whole for data in spare):
                return "it left half an output"
            return None
        if got.status < 0 or not got.notes:
            return "it crashed"
        if got.notes != [f"struck; {NOTHING_LEFT}"]:
            return got.notes[0]
        if (got.status, got.stdout, got.files) == (good.status, good.stdout, good.files):
            return None
        if got.status != 1:
            return "the result is different"
        # Where these two only ask whether a file is there, a failure counts as no.
        if not (got.messages if call.name in ("stat64", "access") else CAUSES.search(got.messages)):
            return "the message hides the cause"
        return None if got.files in (before, good.files) else "it left half an output"

    def sweep(self, *args: Any, status: int = 0, modes: Optional[List[int]] = None,
              **options: Any) -> None:
        """Each failure must give a clear error and the old files, or else change nothing."""
        before, good = files_in(self.out), self.attempt(args, "census", **options)
        self.assertEqual((good.status, good.notes[-1]), (status, f"missed; {NOTHING_LEFT}"),
                         good.messages)

        def complaint(fault: Tuple[int, Call]) -> Optional[str]:
            mode, call = fault
            got = self.attempt(args, f"{mode} {call.thread} {call.nth}", **options)
            wrong = self.judge(call, mode, got, good, before)
            return wrong and f"{wrong}: mode {mode}, {call}: status {got.status}, {got.messages}"

        faults = [(mode, call) for mode in modes or [ONCE, ONWARD][:1 + EVERY_CALL]
                  for call in self.choose(good, mode)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            complaints = list(filter(None, pool.map(complaint, faults)))
        self.assertFalse(len(complaints), "\n".join([f"{args}", *complaints[:20]]))
