# SPDX-License-Identifier: Apache-2.0
"""info, verify and dump, on the synthetic run of tests/tools/sample_reel.c."""

import fcntl
import gzip
import json
import shutil
import struct
import unittest
from typing import Any, Dict, List

import harness

COMMANDS = ("info", "verify", "dump")
MASK = 2**64 - 1
PRIMES = (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63)
# From docs/format.md, not from the C.
HEADER = struct.Struct("<II8sHIIBBI16s16sQQQQQqIII4sQ")
FIELDS = ("magic size sync version incompatible compatible kind flags file_seq boot run seq from_ns"
          " until_ns first_ns whole_ns wall_offset_ns items payload_bytes frame_bytes tail checksum"
          ).split()


def xxh64(data: bytes) -> int:
    """XXH64 with seed 0, of a multiple of 32 bytes."""
    def rotate(value: int, bits: int) -> int:
        return (value << bits | value >> 64 - bits) & MASK

    def mix(state: int, word: int) -> int:
        return rotate(state + word * PRIMES[1] & MASK, 31) * PRIMES[0] & MASK

    lanes = [PRIMES[0] + PRIMES[1] & MASK, PRIMES[1], 0, -PRIMES[0] & MASK]
    for words in struct.iter_unpack("<4Q", data):
        lanes = [mix(state, word) for state, word in zip(lanes, words)]
    value = sum(rotate(state, bits) for state, bits in zip(lanes, (1, 7, 12, 18))) & MASK
    for state in lanes:
        value = (value ^ mix(0, state)) * PRIMES[0] + PRIMES[3] & MASK
    value = value + len(data) & MASK
    value = (value ^ value >> 33) * PRIMES[1] & MASK
    value = (value ^ value >> 29) * PRIMES[2] & MASK
    return value ^ value >> 32


def header_of(chunk: bytes) -> Dict[str, Any]:
    return dict(zip(FIELDS, HEADER.unpack_from(chunk)))


def split(data: bytes) -> List[bytes]:
    chunks = []
    while data:
        header = header_of(data)
        size = 8 + header["size"] + header["frame_bytes"]
        chunks.append(data[:size])
        data = data[size:]
    return chunks


def forge(chunk: bytes, **changes: Any) -> bytes:
    """The chunk with other values in its header, and a checksum to match."""
    body = HEADER.pack(*{**header_of(chunk), **changes}.values())[:-8]
    return body + struct.pack("<Q", xxh64(body)) + chunk[HEADER.size:]


class InspectTest(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.sample(0, "little", "a.reel")
        self.data = (self.tmp / "a.reel").read_bytes()
        self.chunks = split(self.data)  # state, trace, state, trace, index

    def sample(self, *args):
        self.command(*harness.EMULATOR, harness.TOOLS / "sample_reel", *args)

    def write(self, *parts):
        (self.tmp / "b.reel").write_bytes(b"".join(parts))
        return "b.reel"

    def lines(self, path, kind, **options):
        text = self.perfreel("dump", "--json", path, **options).stdout
        return [line for line in map(json.loads, text.splitlines()) if line["type"] == kind]

    def assert_damaged(self, path, *words):
        for command in COMMANDS:
            stderr = self.perfreel(command, path, status=3).stderr
            self.assertEqual(len(stderr.splitlines()), 1, stderr)
            for word in (path, *words):
                self.assertIn(word, stderr)

    def test_headers_follow_the_specification(self):
        for chunk, line in zip(self.chunks, self.lines("a.reel", "chunk")):
            header = header_of(chunk)
            self.assertEqual((header["magic"], header["sync"]), (0x184D2A52, b"perfreel"))
            self.assertEqual((forge(chunk), header["tail"]), (chunk, chunk[-4:]))
            for name in set(header) & set(line) - {"kind", "run"}:
                self.assertEqual(header[name], line[name], name)
        self.assertEqual([header_of(chunk)["kind"] for chunk in self.chunks], [1, 2, 1, 2, 3])

    @unittest.skipUnless(shutil.which("zstd"), "needs zstd")
    def test_zstd_accepts_a_recording(self):
        self.command("zstd", "-t", "a.reel")

    def test_info(self):
        text = self.perfreel("info", "a.reel").stdout
        for row in ("host +web1", "start +2023-11-14 22:13:30", "duration +2.00 s", "windows +2",
                    "cgroups +2", "window_close +2", "task-clock +ns",
                    "sched_switch +4", "trace events +9",
                    "trace losses +1, of at least 42", "format 1, closed"):
            self.assertRegex(text, row)

    def test_fields_are_decoded_by_name_on_every_layout(self):
        for kernel in range(5):
            for order in ("little", "big"):
                self.sample(kernel, order, "k.reel")
                events = {e["time_ns"] - 10**10: e for e in self.lines("k.reel", "event")}
                self.assertEqual(events[1]["raw"], "0707abcd")
                self.assertEqual(events[1000]["fields"]["cpu" if kernel == 4 else "target_cpu"], 1)
                switch = events[9000]
                self.assertEqual((switch["name"], switch["cpu"]), ("sched_switch", 1))
                self.assertEqual([switch["fields"][f"prev_{name}"]
                                  for name in ("pid", "state", "comm")], [100, 2, '=w"\\x1bé'])
                if kernel < 2:
                    self.assertTrue(events[4000]["fields"]["dst_path"].startswith('/a "b"'))

    def test_state_records_and_losses(self):
        self.assertEqual(self.lines("a.reel", "counts")[0]["readings"],
                         [{"cpu": 0, "value": 6000, "enabled_ns": 10**9, "running_ns": 10**9}])
        self.assertEqual(self.lines("a.reel", "members")[0]["tids"], [100])
        self.assertEqual(self.lines("a.reel", "cgroup")[1]["path"], '/a "b"\\x0a\\x1b[2J\\xff\\')
        self.assertIn("\nformat:\n\tfield:", self.lines("a.reel", "format")[0]["text"])
        text = self.perfreel("dump", "a.reel").stdout
        self.assertIn('10.000000002 loss cpu=0 reason="ring_full" end_ns=10000000005 events=42\n',
                      text)
        self.assertRegex(text, r"11\.000003000 event cpu=1 sched_switch .* next_pid=100 ")

    def test_chunks_alone(self):
        lines = self.perfreel("dump", "--chunks", "a.reel").stdout.splitlines()
        self.assertEqual([line.split()[1] for line in lines], ["chunk"] * 5)

    def test_names_cannot_steer_a_terminal(self):
        for command in COMMANDS:
            self.assertTrue(self.perfreel(command, "a.reel").stdout.replace("\n", "").isprintable())

    def test_stdin_and_compressed_files(self):
        want = self.perfreel("dump", "a.reel", text=False).stdout
        for data in (self.data, gzip.compress(self.data)):
            self.assertEqual(self.perfreel("dump", "-", input=data, text=False).stdout, want)
        self.perfreel("verify", self.write(gzip.compress(self.data)[:-3]), status=3)

    def test_joined_files_are_sound_in_any_order(self):
        self.sample(1, "big", "0", "1", "2")
        parts = [(self.tmp / name).read_bytes() for name in "012"]
        for order in (parts, parts[::-1], [parts[0], parts[2]]):
            path = self.write(*order, self.data)
            self.assertIn(": ok, closed", self.perfreel("verify", path).stdout)
            self.assertEqual(self.perfreel("info", path).stdout.count("web1"), 2)
        self.assert_damaged(self.write(parts[0], *split(parts[1])[1:]), "state chunk 2 is missing")

    def test_a_missing_index_is_no_damage(self):
        result = self.perfreel("verify", self.write(*self.chunks[:-1]))
        self.assertEqual((result.stdout.split(":")[1], result.stderr), (" ok, not closed", ""))

    def test_a_cut_is_damage_unless_the_file_is_being_written(self):
        path = self.write(*self.chunks[:2], self.chunks[2][:-5])
        self.assert_damaged(path, "cut short", f"offset {sum(map(len, self.chunks[:2]))}")
        with open(self.tmp / path, "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.assertIn("still being written", self.perfreel("verify", path).stdout)

    def test_damage_costs_only_its_chunk(self):
        offset = len(self.chunks[0])
        for at in (offset + 30, offset + len(self.chunks[1]) - 8):
            path = self.write(self.data[:at], bytes([self.data[at] ^ 4]), self.data[at + 1:])
            self.assert_damaged(path, f"offset {offset}")
            self.assertEqual(self.lines(path, "event", status=3), self.lines("a.reel", "event")[5:])
        self.assert_damaged(self.write(bytes(100), self.data[100:]), "offset 0")

    def test_chunks_with_right_checksums_are_checked_too(self):
        state, trace, state2, trace2, index = self.chunks
        for words, parts in {
                "trace chunk 0 is missing": (state, state2, trace2, index),
                "trace chunks 1 to 6 are missing": (state, trace, forge(trace2, seq=7)),
                "repeated": (state, trace, trace, state2, trace2),
                "contradict": (state, trace, forge(trace2, whole_ns=1)),
                "older": (state, forge(trace, first_ns=11 * 10**9)),
                "malformed": (state, forge(state2, kind=2, seq=0)),
                "index does not match": (forge(state, flags=0), trace, index)}.items():
            with self.subTest(words):
                self.assert_damaged(self.write(*parts), words)

    def test_a_flood_of_damage_is_cut_short(self):
        result = self.perfreel("verify", self.write(self.chunks[0] * 500), status=3)
        self.assertEqual(len(result.stderr.splitlines()), 101)
        self.assertIn("damaged in 499 places", result.stdout)

    def test_what_cannot_be_read_is_refused_by_name(self):
        for words, data in {"version 2": forge(self.chunks[0], version=2),
                            "0x10": forge(self.chunks[0], incompatible=16),
                            "b.reel": b"hello\n",
                            "perfreel analyze": b"12,,context-switches,100,100.00,,\n"}.items():
            result = self.perfreel("verify", self.write(data), "a.reel", status=1)
            self.assertIn(words, result.stderr)
            self.assertIn("a.reel: ok", result.stdout)

    def test_usage(self):
        for command in COMMANDS:
            self.assertRegex(self.perfreel(command, "--help").stdout,
                             f"Examples?:\n  perfreel {command}")
            self.perfreel(command, status=2)
            self.assertIn("--frob", self.perfreel(command, "--frob", "a.reel", status=2).stderr)
            self.assertIn("none.reel", self.perfreel(command, "none.reel", status=1).stderr)
