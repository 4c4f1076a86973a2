# SPDX-License-Identifier: Apache-2.0
"""The limits of docs/limits.md. Every command gets 1 GB and 10 s of CPU time."""

import gzip
import re
import resource
from pathlib import Path

from harness import EMULATOR, PERFREEL, TOOLS, TestCase, scalar

MIB = 1 << 20
OUTPUTS = [["report"], ["report", "--html", "-"],
           *(["export", "--format", name]
             for name in ["protobuf", "json", "csv", "perfetto", "clickhouse", "openmetrics"])]
DATED = ["--start", "2026-01-01T00:00:00"]
# Sanitizers reserve terabytes, and neither they nor emulators nor coverage keep to the time.
CAPPED = not EMULATOR and not re.search(rb"__[at]san_init|__gcov_", PERFREEL.read_bytes())


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def switch(seconds: str, prev: int, following: int, cpu: int = 0) -> str:
    return (f"a-{prev} [{cpu:03}] {seconds}: sched_switch: prev_comm=a prev_pid={prev}"
            f" prev_prio=120 prev_state=R ==> next_comm=a next_pid={following} next_prio=120\n")


def windows(db: Path) -> int:
    return scalar(db, "SELECT count(*) FROM windows")


TRACE = switch("1.000000", 1, 2) + switch("1.500000", 2, 1)


class LimitCase(TestCase):
    def perfreel(self, *args, **options):
        return super().perfreel(*args, preexec_fn=cap if CAPPED else None, **options)

    def reel(self, shape, n):
        self.command(*EMULATOR, TOOLS / "extreme_reel", shape, n, "in.reel")
        return "in.reel"

    def file(self, content, name="in.txt"):
        (self.tmp / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name


class PastALimit(LimitCase):
    def refused(self, name, reason, *flags):
        said = self.perfreel("analyze", "-o", "out.db", name, *flags, status=1).stderr
        self.assertRegex(said, f"{name}.*{reason}" if not flags else reason)
        self.assertFalse((self.tmp / "out.db").exists())

    def left_out(self, name, reason):
        said = self.perfreel("analyze", "-qfo", "out.db", name, status=3).stderr
        self.assertRegex(said, f"{name}.*{reason}")

    def test_chunk_size_and_ratio(self):
        for shape, size in [("chunk", 16 * MIB + 1), ("bomb", 16 * MIB), ("bomb", 200 * MIB)]:
            self.left_out(self.reel(shape, size), "16 MiB, or of 128 times.*damaged at offset")
            self.assertIn("16 MiB", self.perfreel("verify", "in.reel", status=3).stderr)

    def test_line_size(self):
        trace = self.file(TRACE + "x" * (MIB + 1) + "\n" + switch("2.000000", 1, 2))
        self.left_out(trace, ":3: .*longer than 1 MiB")
        self.assertEqual(scalar(self.tmp / "out.db", "SELECT reason FROM gaps"), "damaged")

    def test_line_size_in_perf_stat(self):
        rows = "1,,cycles,a,1000,100.00,,\n" + "x" * (MIB + 1) + "\n"
        self.refused(self.file(rows), ":2: .*longer than 1 MiB")

    def test_rows_in_an_interval(self):
        rows = (f"CPU{cpu},1,,r{event},1000,100.00,,\n" for cpu in range(4097)
                for event in range(512))
        self.refused(self.file("".join(rows)), ":2097153: .*more than 2097152 rows")

    def test_decompression_ratio(self):
        for fill in [b"\0", b"\n"]:
            packed = gzip.compress(TRACE.encode() * 1000) + gzip.compress(fill * 10 * MIB) * 1000
            self.refused(self.file(packed), "500")

    def test_cpus(self):
        self.analyze(self.file(TRACE + switch("2.000000", 3, 4, cpu=8191)))
        self.left_out(self.file(TRACE + switch("2.000000", 3, 4, cpu=8192)), ":3: .*below 8192")

    def test_cgroups_at_a_time(self):
        self.refused(self.reel("cgroups", 65536), "cgroups than the limit of 65536")
        rows = "".join(f"1,,cycles,c{i},1000,100.00,,\n" for i in range(65537))
        self.refused(self.file(rows), "more than 65536 cgroups")

    def test_cgroups_in_all(self):
        self.refused(self.reel("bare-cgroups", 1 << 24), "more than 16777216 cgroups.*--from")

    def test_depth(self):
        db = self.analyze(self.reel("depth", 64))
        self.assertEqual(scalar(db, "SELECT max(depth) FROM cgroups"), 64)
        self.refused(self.reel("depth", 65), "deeper than the limit of 64")
        tasks = self.file("tid\tcgroup\n1\t" + "/a" * 65 + "\n", "tasks.tsv")
        self.refused(self.file(TRACE), "tasks.tsv.*deep", "--tasks", tasks)

    def test_threads(self):
        self.refused(self.reel("threads", (1 << 20) + 1), "threads than the limit of 1048576")

    def test_windows(self):
        reel = self.reel("bare-windows", (1 << 24) + 1)
        self.refused(reel, "more than 16777216 windows.*--from")
        self.assertEqual(windows(self.analyze(reel, "--to", "1s")), 1000)

    def test_windows_among_readings(self):
        self.refused(self.reel("counted-windows", (1 << 24) + 1), "more than 16777216 windows")

    def test_facts(self):
        self.refused(self.reel("facts", 17), "facts take more than 16 MiB")

    def test_work_for_each_event(self):
        self.refused(self.reel("spinners", 1024), "4096 steps.*--interval")

    def test_blame_in_memory(self):
        self.refused(self.reel("crowd", 60000), "16777216 shares")


class WithinTheLimits(LimitCase):
    def test_cgroup_ids_take_all_32_bits(self):
        db = self.analyze(self.reel("churn", 100))
        self.assertEqual(scalar(db, "SELECT count(*) FROM cgroups WHERE removed"), 100)
        last = f"/{2**32 - 1}"
        self.assertEqual(scalar(db, "SELECT waits FROM cgroup_latency WHERE cgroup = ?", last), 1)

    def test_tids_that_are_made_to_collide(self):
        db = self.analyze("-q", self.reel("colliding-tids", 130000))
        self.assertEqual(scalar(db, "SELECT sum(waits) FROM cgroup_latency"), 130000)

    def test_a_long_record_that_is_repeated(self):
        copies = (self.tmp / self.reel("long-records", 20000)).read_bytes() * 1000
        said = self.perfreel("verify", self.file(copies), status=None).stdout
        self.assertIn(" 20000000 events", said)

    def test_cgroups_that_each_count_one_of_many_events(self):
        db = self.analyze("-q", self.reel("cgroups-events", 20000))
        self.assertIn('"r0"', self.perfreel("report", "--html", "-", db).stdout)
        rows = "".join(f"1,,r{n % 2000},c{n},1000,100.00,,\n" for n in range(20000))
        db = self.analyze("-q", self.file(rows), "--duration", "1s")
        for args in ["report", db], ["diff", db, db], ["diff", db, db, "--significant"]:
            said = self.perfreel(*args, "--top", 0).stdout
            self.assertEqual(len(re.findall(r" r\d+ .* 1(\.0+)?/s", said)), 20000)

    def test_a_crowded_cpu_is_blamed_in_full(self):
        db = self.analyze("-q", self.reel("crowd", 500))
        self.assertEqual(scalar(db, "SELECT count(*) FROM blame WHERE cause = 'neighbor'"),
                         500 * 499 // 2)

    def test_a_time_far_in_the_future_makes_no_flood(self):
        trace = self.file(TRACE + switch("2200000000.000000", 1, 2))
        stat = self.file("".join(f"{seconds}.0,5,,cycles,a,1000,100.00,,\n"
                                 for seconds in [1, 2200000000]), "in.csv")
        reel = self.reel("future", 35)
        for args in [[trace, *DATED], [stat, *DATED], [reel], [trace, *DATED, "--interval=1ms"]]:
            db = self.analyze(*args)
            self.assertLess(windows(db), 600)
            self.assertGreater(scalar(db, "SELECT sum(duration_ns) FROM windows"), 2.1e18)
            for output in OUTPUTS:
                if args[0] == stat and "perfetto" in output:
                    continue  # counters have no spans
                with self.subTest(args=args, output=output):
                    self.assertLess(len(self.perfreel(*output, db, text=False).stdout), 2 * MIB)
        self.assertLess(windows(self.analyze(reel, "--interval=1ms")), 10)
