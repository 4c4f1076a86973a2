# SPDX-License-Identifier: Apache-2.0
"""Other tools' files as people really have them: each is read right, or refused with a remedy."""

import gzip
import random
import re
import struct
import tarfile

import captures
import harness

FOLDER = harness.FIXTURES / "forms"
TRACE_DAT = FOLDER / "trace-dat.dat"
WAITS = "SELECT count(*), sum(wait_ns), (SELECT count(*) FROM gaps) FROM waits"


def answer(db, sql):
    (row,) = harness.query(db, sql)
    return "|".join(map(str, row.values()))


class Forms(harness.TestCase):
    def test_every_file_is_read_or_refused_as_listed(self):
        rows = captures.read_table(FOLDER / "expected.tsv")
        self.assertEqual({row["file"] for row in rows} | {"README.md", "expected.tsv"},
                         {path.name for path in FOLDER.iterdir()})
        for row in rows:
            with self.subTest(row["file"]):
                path = FOLDER / row["file"]
                if row["refusal"]:
                    self.assertRegex(self.perfreel("analyze", path, "-o", "x.db", status=1).stderr,
                                     row["refusal"])
                else:
                    self.assertEqual(answer(self.analyze(path), row["query"]), row["answer"])

    def test_other_forms_are_named_with_a_command(self):
        with tarfile.open(self.tmp / "tar", "w") as archive:
            archive.add(FOLDER / "late-cpu.txt", "trace")
        for data, words in (
                ((self.tmp / "tar").read_bytes(), "tar -xf"),
                (b"\x04\x22\x4d\x18\0\0", "lz4 -dc"),
                (b"capturing trace... done\n" + (FOLDER / "atrace-z.ctrace").read_bytes(), "-z"),
                (gzip.compress((FOLDER / "perfetto.pftrace").read_bytes()), "traceconv"),
                (b'{"traceEvents": [' + b"{}," * 50_000, "jq -r .systemTraceEvents"),
                (b"  Task  |   Runtime ms  | Switches | Avg delay ms |\n", "latency.*perf.data"),
                (b"  *A0   1.269867 secs A0 => migration/0:18\n", "sched map.*perf.data"),
                (b"#\n# Total Lost Samples: 0\n# Samples: 9K of event 'sched:sched_switch'\n",
                 "perf report.*perf.data")):
            with self.subTest(words):
                (self.tmp / "in").write_bytes(data)
                self.assertRegex(self.perfreel("analyze", "in", status=1).stderr, words)

    def test_a_ratio_never_mixes_scopes(self):
        for cycles, instructions, ipc in (("cycles:u", "instructions", None),
                                          ("cycles:u", "instructions:k", None),
                                          ("armv8_a53/cycles/", "armv8_a72/instructions/", None),
                                          ("arm_dsu_0/cycles/", "instructions", None),
                                          ("cpu/cpu-cycles/u", "instructions:u", 1.5)):
            with self.subTest(cycles=cycles, instructions=instructions):
                (self.tmp / "in").write_text(f"200;;{cycles}\n300;;{instructions}\n")
                self.assertEqual(harness.scalar(self.analyze("in"),
                                                "SELECT ipc FROM cgroup_metrics"), ipc)

    def test_text_gives_states_wakers_and_processes(self):
        def line(tid, ms, event, flags="d..2."):
            return f"t-{tid} (    7) [000] {flags} 1.{ms:03}000: sched_{event}\n"

        def switch(ms, prev, state, following):
            return line(prev, ms, f"switch: t:{prev} [49] {state} ==> t:{following} [49]")

        (self.tmp / "in").write_text(
            switch(0, 9, "S", 8) + switch(1, 8, "D", 9) + line(9, 11, "waking: t:8 [49] CPU:000")
            + line(9, 11, "blocked_reason: pid=8 iowait=1 caller=io_schedule+0x1c/0x40")
            + line(9, 11, "wakeup: t:8 [49] CPU:000") + switch(12, 9, "R", 8)
            + switch(13, 8, "T", 9) + line(9, 33, "waking: t:8 [49] CPU:000", "d.h2.")
            + line(9, 33, "wakeup: t:8 [49] CPU:000", "d.h2.") + switch(34, 9, "S", 8))
        db = self.analyze("in")
        self.assertEqual([tuple(row.values()) for row in harness.query(
            db, "SELECT state, duration_ns, function, io, waker_tid FROM off_cpu ORDER BY 1")],
            [("blocked", 10**7, "io_schedule", 1, 9), ("stopped", 2 * 10**7, None, None, None)])
        self.assertEqual(answer(db, "SELECT pid, prio FROM task_latency WHERE tid = 8"), "7|49")


class TraceDat(harness.TestCase):
    def with_clock(self, name):
        """The option goes before the table of CPUs, and the clocks after it, into the padding."""
        data, clocks = TRACE_DAT.read_bytes(), f"[{name}] perf\n".encode()
        at = data.index(b"flyrecord")
        head = (data[:at] + b"options  \0" + struct.pack("<HIH", 4, 0, 0) + data[at:at + 26]
                + struct.pack("<Q", len(clocks)) + clocks)
        path = self.tmp / f"{name}.dat"
        path.write_bytes(head.ljust(4096, b"\0") + data[4096:])
        return path

    def version_7(self, compression, source=None):
        path = self.tmp / f"{compression}.dat"
        self.command("trace-cmd", "convert", "-i", source or self.with_clock("local"), "-o", path,
                     "--file-version", 7, "--compression", compression)
        return path

    def test_both_versions_give_what_the_text_does(self):
        for path in TRACE_DAT, self.version_7("none"), self.version_7("zstd"):
            text = self.command("trace-cmd", "report", "-t", "-i", path, text=False).stdout
            for data in text, path.read_bytes(), gzip.compress(path.read_bytes()):
                self.assertEqual(answer(self.analyze("-", input=data, text=False), WAITS),
                                 "2|800000|0")

    def test_a_clock_must_count_nanoseconds(self):
        self.assertIn("-C mono",
                      self.perfreel("analyze", self.with_clock("x86-tsc"), status=1).stderr)

    def test_files_that_begin_alike_are_told_apart(self):
        data = bytearray(TRACE_DAT.read_bytes())
        data[4096 + 5] += 1  # the time of the first page
        (self.tmp / "later.dat").write_bytes(data)
        db = self.analyze(TRACE_DAT, "later.dat", self.version_7("zstd"))
        self.assertEqual(answer(db, WAITS), "4|1600000|0")

    def repeated(self, count):
        """The one page, a second apart from 600 s on. A page with only a time ends the CPU."""
        path = self.with_clock("local")
        head, page = bytearray(path.read_bytes()[:4096]), path.read_bytes()[4096:]
        pages = [struct.pack("<Q", (600 + i) * 10**9) + (page[8:] if i < count else bytes(4088))
                 for i in range(count + 1)]
        struct.pack_into("<Q", head, head.index(b"flyrecord") + 18, 4096 * len(pages))
        path.write_bytes(head + b"".join(pages))
        return path

    def test_zeros_in_place_of_events_are_a_gap(self):
        source = self.repeated(5)
        whole = source.read_bytes()
        self.assertEqual(answer(self.analyze(source), "SELECT count(*) FROM gaps"), "0")
        for page, offset, size, seconds in ((0, 0, 4096, "601|601"), (2, 0, 4096, "601|603"),
                                            (1, 0, 8192, "600|603"), (2, 0, 512, "601|603"),
                                            (2, 84, 512, "602|603"), (4, 0, 4096, "603|603"),
                                            (5, 0, 4096, "604|604")):
            at = 4096 * (page + 1) + offset
            source.write_bytes(whole[:at] + bytes(size) + whole[at + size:])
            for path in [source] + [self.version_7("zstd", source)] * (page == 1):
                with self.subTest(page=page, offset=offset, size=size, path=path.name):
                    result = self.perfreel("analyze", "-f", path, "-o", "x.db", status=3)
                    self.assertIn("blank or corrupt", result.stderr)
                    self.assertEqual(answer(self.tmp / "x.db", """
                        SELECT reason, start_ns / 1000000000, end_ns / 1000000000 FROM gaps"""),
                                     f"damaged|{seconds}")

    def test_a_chunk_that_cannot_be_unpacked_is_damage(self):
        source = self.repeated(30)
        data = self.version_7("zstd", source).read_bytes()
        whole = answer(self.analyze(source), WAITS)
        self.assertEqual(answer(self.analyze("zstd.dat"), WAITS), whole)
        statuses = set()
        for frame in re.finditer(rb"\x28\xb5\x2f\xfd", data):
            (self.tmp / "in").write_bytes(data[:frame.start()] + b"bad!" + data[frame.end():])
            status = self.perfreel("analyze", "-f", "in", "-o", "x.db", status=None).returncode
            statuses.add(status)
            if not status:
                self.assertEqual(answer(self.tmp / "x.db", WAITS), whole)
        self.assertIn(3, statuses)

    def test_damage_is_never_a_crash(self):
        noise = random.Random(1)
        whole = TRACE_DAT.read_bytes()
        # libtraceevent crashes on a field that __print_flags names and the event lacks.
        cases = [whole.replace(b"__print_flags(REC->prev_state", b"__print_flags(REC->prev_stale")]
        for data in whole, self.version_7("zstd").read_bytes():
            used = [at for at, byte in enumerate(data) if byte]
            for _ in range(15):
                at = noise.choice(used)
                cases += data[:at], data[:at] + noise.randbytes(4) + data[at + 4:]
        statuses = set()
        for data in cases:
            (self.tmp / "in").write_bytes(data)
            result = self.perfreel("analyze", "-f", "in", "-o", "x.db", status=None)
            self.assertIn(result.returncode, (0, 1, 3), result.stderr)
            self.assertNotIn("truncated", result.stdout)
            statuses.add(result.returncode)
        self.assertIn(1, statuses)
