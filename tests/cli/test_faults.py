# SPDX-License-Identifier: Apache-2.0
"""Every command of the analyzer, with its allocations, reads and writes failing in turn."""

import gzip
import os
import resource
import shutil
import signal

from cli.exports import FORMATS
from cli.faults import KILL, ONWARD, FaultCase, files_in
from harness import FIXTURES, TOOLS, EMULATOR
from scene import Scene
from script import MS, S, US

ANALYZE = ["analyze", "-q", "-o", "a.db"]
IMPORTED = FIXTURES / "imported"


def scene(host="web1"):
    """A little of everything that a report can speak of."""
    made = Scene(host, windows=2).waits(12, "/shop/web", 20 * MS, "/batch")
    made.waits(4, "/docker/" + "ab" * 32, 50 * US, cpu=1)
    made.lose(S + 500 * MS, S + 501 * MS, 12)
    for window in range(2):
        for event in "task-clock", "cycles", "instructions", "uncore/odd/":
            made.count(window, "/shop/web", event, 5 * MS)
    return made


class Faults(FaultCase):
    def setUp(self):
        super().setUp()
        scene().write(self.tmp / "a.reel")

    def database(self, *hosts):
        db = self.analyze("a.reel", *(scene(host).write(self.tmp / host) for host in hosts))
        return shutil.move(db, self.tmp / f"{len(hosts) + 1}.db")

    def test_a_recording(self):
        self.sweep("analyze", "../a.reel", "-o", "a.db")

    def test_rotated_damaged_and_compressed_recordings(self):
        (self.tmp / "reels").mkdir()
        reels = [self.tmp / "reels" / name for name in ("0.reel", "1.reel", "2.reel")]
        self.command(*EMULATOR, TOOLS / "sample_reel", 0, "little", *reels)
        reels[0].write_bytes(gzip.compress(reels[0].read_bytes()))
        reels[1].write_bytes(reels[1].read_bytes()[:-300])
        self.sweep(*ANALYZE, "../reels", "../a.reel", status=3)
        self.sweep(*ANALYZE, "../reels", "--from", "4.5s", "--interval", "1s", status=3)

    def test_a_recording_from_a_pipe(self):
        self.sweep(*ANALYZE, "-", input=(self.tmp / "a.reel").read_bytes())

    def test_append(self):
        self.perfreel("analyze", "a.reel", "--to", "0.5s", "-o", "out/a.db")
        self.sweep(*ANALYZE, "../a.reel", "--append")

    def test_replace(self):
        self.perfreel("analyze", "a.reel", "--to", "0.5s", "-o", "out/a.db")
        self.sweep(*ANALYZE, "../a.reel", "-f")

    def test_perf_data(self):
        self.sweep(*ANALYZE, IMPORTED / "4.4/both.perf.data.gz",
                   "--tasks", IMPORTED / "4.4/both.truth.tsv")

    def test_perf_data_that_was_cut(self):
        data = gzip.decompress((IMPORTED / "4.4/both.perf.data.gz").read_bytes())
        (self.tmp / "cut").write_bytes(data[:len(data) // 3])
        self.sweep(*ANALYZE, "../cut", status=3)

    def test_trace_text(self):
        for name in "4.19/ftrace.txt.gz", "3.10-el7/mixed.script.txt.gz":
            lines = gzip.decompress((IMPORTED / name).read_bytes()).splitlines(keepends=True)
            (self.tmp / "text").write_bytes(b"".join(lines[:100]))
            self.command("zstd", "-qf", "text")
            self.sweep(*ANALYZE, "../text.zst")

    def test_perf_stat(self):
        for name in "cgroup", "interval", "percpu":
            self.sweep(*ANALYZE, IMPORTED / f"4.19/stat-{name}.csv")

    def test_report(self):
        db = self.database("web2")
        self.sweep("report", db, "--histogram", "--depth", 1, "--group", "/b*")
        self.sweep("report", db, "--fleet", "--cgroup", "/shop/**")
        self.sweep("report", "../a.reel")

    def test_html(self):
        (self.out / "page").write_text("old")
        self.sweep("report", self.database(), "--html", "page", "-f")

    def test_export(self):
        db = self.database()
        for form in FORMATS:
            self.sweep("export", db, "--format", form, "-o", "new")
        self.sweep("export", db, "--format=protobuf", "--last", "--bare", "--cgroup=/shop/web")

    def test_diff(self):
        self.sweep("diff", self.database(), self.database("web2"), "--fail-on", "max>+20%",
                   "--min-waits", 1)

    def test_cut(self):
        for flags in [], ["--redact"]:
            self.sweep("cut", "-q", "../a.reel", "--from", "0.5s", *flags, "-o", "new.reel")

    def test_info_verify_and_dump(self):
        for command in ["info"], ["verify"], ["dump"], ["dump", "--json"]:
            self.sweep(*command, "../a.reel")

    def writers(self):
        """Each way of writing a file, with an old one in its place."""
        db = self.database()
        self.perfreel("analyze", "a.reel", "--to", "0.5s", "-o", "out/a.db")
        (self.out / "old").write_text("old")
        return [[*ANALYZE, "../a.reel", "-f"], [*ANALYZE, "../a.reel", "--append"],
                ["report", db, "-f", "--html", "old"],
                *(["export", db, "--format", form, "-fo", "old"] for form in ("json", "perfetto"))]

    def test_a_kill_at_any_kernel_call_leaves_the_old_output_or_the_new(self):
        for args in self.writers():
            self.sweep(*args, modes=[KILL])

    def test_a_disk_that_fills_at_any_point_leaves_the_old_output(self):
        for args in self.writers():
            before, after = files_in(self.out), self.attempt(args).files
            (size,) = (len(getattr(data, "data", data)) for name, data in after.items()
                       if data != before[name])
            for room in [size * eighths // 8 for eighths in range(8)] + [size - 1]:
                got = self.attempt(args, preexec_fn=lambda: resource.setrlimit(
                    resource.RLIMIT_FSIZE, (room, room)))
                if (got.status, got.files) != (0, after):  # --append may not need the last page
                    self.assertEqual((got.status, got.files == before), (1, True), (args, room))
                    self.assertRegex(got.messages, "too large|disk|room")

    def test_a_full_temporary_folder_is_named_with_a_remedy_that_export_has(self):
        self.command(TOOLS / "sim_reel", "sim.reel", 2, 4, 20, "1s", 150_000)
        for source in self.analyze("sim.reel"), "../sim.reel":
            args = ["export", source, "--format=perfetto", "-o", "out"]
            write = next(note.split() for note in self.attempt(args, "census").notes
                         if " sqlite_write " in note)
            got = self.attempt(args, f"{ONWARD} {write[0]} {write[1]}")
            self.assertEqual(got.status, 1)
            self.assertRegex(got.messages, f"temporary files in {self.tmp}/.*TMPDIR")
            self.assertNotIn("--min-wait", got.messages)

    def printers(self):
        db = self.database()
        return [["analyze", "-f", "a.reel"], ["report", db], ["report", db, "--html", "-"],
                ["diff", db, db], ["info", "a.reel"], ["verify", "a.reel"], ["dump", "a.reel"],
                *(["export", db, "--format", form] for form in FORMATS)]

    def test_a_full_stdout_is_a_failure(self):
        with open("/dev/full", "w") as full:
            for args in self.printers():
                self.assertIn("standard output", self.perfreel(*args, stdout=full, status=1).stderr)

    def test_a_closed_pipe_ends_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for args in self.printers():
            result = self.perfreel(*args, stdout=writer, status=-signal.SIGPIPE,
                                   restore_signals=False)  # as from a parent that ignores it
            self.assertNotRegex(result.stderr, "cannot|pipe")
