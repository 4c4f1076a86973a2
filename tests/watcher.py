# SPDX-License-Identifier: Apache-2.0
"""A running `perfreel watch`, and a stand-in for its recorder that writes files made earlier."""

import contextlib
import fcntl
import re
import sqlite3
import struct
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any, Callable, Dict, Iterable, Iterator, Optional, TypeVar

from harness import EMULATOR, PERFREEL, scalar

T = TypeVar("T")
PATIENCE_S = 120


def wait_for(condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.02)
    return result


def parse_metrics(text: str) -> Dict[str, float]:
    return {series: float(value) for series, _, value in
            (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))}


class Watcher:
    """Stops with the block, and must then end well unless it was killed."""

    def __init__(self, folder: Path, db: Path, *flags: Any,
                 stdout: int = subprocess.DEVNULL) -> None:
        self.db = db
        self.errors = tempfile.NamedTemporaryFile("a")
        self.child = subprocess.Popen(
            [*EMULATOR, PERFREEL, "watch", folder, "-o", db, *map(str, flags)],
            stdin=subprocess.DEVNULL, stdout=stdout, stderr=self.errors)
        self.said = ""

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, failure: Optional[type], *_: Any) -> None:
        self.child.terminate()
        try:
            status = self.child.wait(PATIENCE_S)
        finally:
            self.child.kill()
        self.messages()
        self.errors.close()
        if status not in (0, -9) and not failure:
            raise AssertionError(f"watch ended with {status}: {self.said}")

    def messages(self) -> str:
        self.said = Path(self.errors.name).read_text()
        return self.said

    def wait(self, condition: Callable[[], T], what: str) -> T:
        def check() -> T:
            ended = self.child.poll() is not None
            result = condition()
            if ended and not result:
                raise AssertionError(f"watch ended before {what}: {self.messages()}")
            return result
        return wait_for(check, what)

    def value(self, sql: str, *args: Any) -> Any:
        """None until the database exists."""
        with contextlib.suppress(sqlite3.OperationalError):
            return scalar(self.db, sql, *args)
        return None

    def wait_for_time(self, end_ns: int) -> None:
        self.wait(lambda: self.value("SELECT max(start_ns + duration_ns) >= ? FROM windows "
                                     "WHERE complete", end_ns), f"a window that ends at {end_ns}")

    def wait_for_message(self, pattern: str) -> re.Match:
        return self.wait(lambda: re.search(pattern, self.messages()), pattern)

    def port(self) -> int:
        return int(self.wait_for_message(r"listening on 127\.0\.0\.1 port (\d+)")[1])

    def get(self, path: str, **options: Any) -> str:
        request = urllib.request.Request(f"http://127.0.0.1:{self.port()}{path}", **options)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE_S) as answer:
            return answer.read().decode()


def relay(files: Iterable[Path], folder: Path) -> Iterator[int]:
    """Copies recordings as a recorder writes them: under a lock, and in halves of a chunk. After
    each half it gives the time, since the epoch, that the latest whole chunk reaches."""
    reached_ns = 0
    for number, file in enumerate(files):
        data = file.read_bytes()
        with open(folder / f"host-{number:08}.reel", "wb", buffering=0) as copy:
            fcntl.flock(copy, fcntl.LOCK_EX)
            while data:
                size, until_ns, offset_ns, frame_bytes = struct.unpack_from("<4xI72xQ16xq8xI", data)
                end = 8 + size + frame_bytes
                copy.write(data[:end // 2])
                yield reached_ns
                copy.write(data[end // 2:end])
                reached_ns, data = max(reached_ns, until_ns + offset_ns), data[end:]
                yield reached_ns
