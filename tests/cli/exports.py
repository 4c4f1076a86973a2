# SPDX-License-Identifier: Apache-2.0
"""What the tests of `perfreel export` share."""

import contextlib
import json
import sqlite3
from pathlib import Path
from typing import Any, Dict, Iterator, List, Tuple

import harness
from script import MS, Script

FORMATS = ["protobuf", "json", "csv", "perfetto", "clickhouse", "openmetrics"]

# Each name, and the text that it must become.
HOSTILE = {
    "=cmd|' /C calc'!A0": "=cmd|' /C calc'!A0",
    'a"b,c\\': 'a"b,c\\',
    "x\n# EOF\r": "x\\x0a# EOF\\x0d",
    "\x1b[2J\udcff": "\\x1b[2J\\xff",
    "'); DROP TABLE x; --": "'); DROP TABLE x; --",
    "caf\u00e9 <b>%s": "caf\u00e9 <b>%s",
}


def read_varint(data: bytes, at: int) -> Tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def delimited(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        size, at = read_varint(data, at)
        assert at + size <= len(data)
        yield data[at:at + size]
        at += size


def three_windows(host: str = "synthetic", run: int = 1) -> Script:
    """Windows at 0 s and 2 s, one of them with a gap, the time between, and half of one at 4 s."""
    script = Script(host, run)
    script.cgroup("/app")
    script.cgroup("/app/web", 101, "nginx")
    script.cgroup("/app/idle")
    script.cgroup("/batch", 201, "crunch")
    script.counter("task-clock", "ns")
    script.counter("cycles")
    for window in range(3):
        script.at(2 * window).open()
        script.now += MS
        script.turn(101, (window + 1) * MS, 10 * MS, behind=201)
        if window == 1:
            script.lose(50 * MS, 7)
        script.turn(101, 4 * MS, 10 * MS)
        script.at(2 * window + (1 if window < 2 else 0.5))
        for path, clock_ns in ("/app/web", 20 * MS + 1), ("/app/idle", 0):
            script.count(path, "task-clock", clock_ns)
            script.count(path, "cycles", clock_ns * (window + 1), share=0.5 if window else 1)
        if window < 2:
            script.close()
            script.at(2 * window + 1.5).turn(101, 7 * MS, MS)
    return script


def hostile_names() -> Script:
    script = Script(host="=host\"\\'")
    for tid, name in enumerate(HOSTILE, 100):
        script.cgroup("/" + name.replace("/", "|"), tid, name[:15])
        script.counter(name, name)
    script.open()
    for tid, name in enumerate(HOSTILE, 100):
        script.now += MS
        script.turn(tid, MS, MS, behind=100 if tid > 100 else 0)
    script.at(1)
    for tid, name in enumerate(HOSTILE, 100):
        script.count(script.homes[tid], name, tid, share=0.5)
    script.close()
    return script


def alter(db: Path, sql: str) -> Path:
    with contextlib.closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(sql)
    return db


class ExportCase(harness.TestCase):
    def database(self, script: Script, *flags: Any) -> Path:
        return self.analyze(script.write(self.tmp / f"{id(script)}.reel"), *flags)

    def export(self, source: Path, form: str, *flags: Any) -> bytes:
        return self.perfreel("export", source, "--format", form, *flags, text=False).stdout

    def lines(self, source: Path, *flags: Any) -> List[Dict[str, Any]]:
        return [json.loads(line) for line in self.export(source, "json", *flags).splitlines()]

    def refusal(self, *args: Any, status: int = 1) -> str:
        result = self.perfreel("export", *args, status=status)
        self.assertEqual(result.stdout, "")
        return result.stderr
