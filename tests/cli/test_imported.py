# SPDX-License-Identifier: Apache-2.0
"""perf's and ftrace's own files from old kernels."""

import gzip
import struct

import captures
import harness

FOLDER = harness.FIXTURES / "imported"
MIXED = FOLDER / "4.19/mixed.perf.data.gz"
TASKS = ("--tasks", FOLDER / "4.19/mixed.truth.tsv")
DATA_SECTION_AT = 40
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Imported(harness.TestCase):
    def test_captures_match_a_separate_replay(self):
        captures.check_expected(self, FOLDER)

    def test_script_text_agrees_with_its_perf_data(self):
        captures.check_script_agrees(self, FOLDER)

    def test_perf_stat_totals(self):
        captures.check_stat(self, FOLDER)

    def test_switch_ins_are_the_kernels(self):
        db = self.analyze(MIXED, *TASKS)
        found = {row["tid"]: row["n"] for row in harness.query(
            db, "SELECT tid, sum(switch_ins) AS n FROM task_latency GROUP BY tid")}
        workers = {int(row["tid"]): int(row["slices"])
                   for row in captures.read_table(TASKS[1]) if row["role"] == "worker"}
        self.assertEqual({tid: found[tid] for tid in workers}, workers)

    def test_a_trace_of_some_cpus_says_so_and_invents_no_starvation(self):
        def line(us, event, fields):
            return f"a-1 [000] 1.{us:06}: sched_{event}: {fields}\n"

        def switch(us, prev, state, following):
            return line(us, "switch", f"a:{prev} [120] {state} ==> a:{following} [120]")

        def wakeup(us, tid, cpu):
            return line(us, "wakeup", f"a:{tid} [120] CPU:{cpu:03}")

        text = (switch(0, 0, "R", 1) + "".join(wakeup(us, 2, 1) for us in range(10, 90, 10))
                + wakeup(100, 3, 0) + wakeup(110, 4, 0)
                + line(120, "migrate_task", "comm=a pid=4 prio=120 orig_cpu=0 dest_cpu=1")
                + wakeup(5000, 2, 0) + wakeup(5000, 3, 0) + switch(5007, 1, "S", 2)
                + switch(5009, 2, "S", 3) + switch(5020, 3, "S", 4))
        (self.tmp / "t.txt").write_text(text)
        self.assertIn("CPU 1, of which it has no event",
                      self.perfreel("analyze", "-q", "t.txt").stderr)
        db = self.tmp / "t.db"
        self.assertEqual(harness.query(db, "SELECT tid, wait_ns FROM waits ORDER BY 1"),
                         [{"tid": 2, "wait_ns": 7000}, {"tid": 3, "wait_ns": 9000}])
        self.assertEqual(harness.query(db, "SELECT censored, max_censored_ns FROM cgroup_latency"),
                         [{"censored": 2, "max_censored_ns": 0}])
        self.assertIn("CPU not traced", self.perfreel("report", db).stdout)
        for end_us, warns in (99_000, False), (101_000, True):
            (self.tmp / "t.txt").write_text(wakeup(0, 2, 1) + switch(end_us, 1, "S", 3))
            self.assertEqual("no event" in self.perfreel("analyze", "-qf", "t.txt").stderr, warns)

    def test_flags_that_a_recording_ignores_are_named(self):
        messages = self.perfreel("analyze", harness.FIXTURES / "6.12/mixed.reel", "--host", "x",
                                 "--start", "2020-01-01", "--duration", "1s").stderr
        for flag in "--host", "--start", "--duration":
            self.assertIn(f"{flag} is not used", messages)

    def test_the_root_uses_no_cpu_by_idling(self):
        db = self.analyze(harness.FIXTURES / "6.12/throttle.reel")
        rows = harness.query(db, "SELECT cpus_used, run_ns * 1.0 / traced_ns AS traced "
                             "FROM cgroup_metrics JOIN subtree_window_latency USING (window_id, "
                             "cgroup) JOIN windows USING (window_id) WHERE cgroup = '/'")
        self.assertTrue(rows)
        for row in rows:
            self.assertAlmostEqual(row["cpus_used"], row["traced"])

    def test_a_pipe_gives_the_same_as_a_file(self):
        expected = captures.latency(self.analyze(MIXED, *TASKS))
        for data in (MIXED.read_bytes(), gzip.decompress(MIXED.read_bytes())):
            self.assertEqual(captures.latency(self.analyze("-", *TASKS, input=data, text=False)),
                             expected)

    def test_a_recording_is_known_through_gzip_and_without_its_first_header(self):
        self.command(*harness.EMULATOR, harness.TOOLS / "sample_reel", 0, "little", "run.reel")
        data = (self.tmp / "run.reel").read_bytes()
        expected = captures.latency(self.analyze("run.reel"))
        for packed in (data, gzip.compress(data), gzip.compress(data, 0)):
            self.assertEqual(captures.latency(self.analyze("-", input=packed, text=False)),
                             expected)
        result = self.perfreel("analyze", "-", "-o", "out.db", text=False, status=3,
                               input=data[data.index(ZSTD_MAGIC):])
        self.assertIn(b"damaged at offset 0", result.stderr)
        self.assertNotIn(b"is not a recording", result.stderr)

    def test_append_skips_a_file_that_it_holds(self):
        db = self.analyze(MIXED, *TASKS)
        before = captures.latency(db)
        self.perfreel("analyze", MIXED, *TASKS, "-o", db, "--append")
        self.assertEqual(captures.latency(db), before)

    def test_the_waits_survive_the_loss_of_the_formats(self):
        for path in sorted(FOLDER.glob("*/mixed.perf.data.gz")):
            data = gzip.decompress(path.read_bytes())
            cut = self.tmp / "cut.data"
            cut.write_bytes(data[:sum(struct.unpack_from("<QQ", data, DATA_SECTION_AT))])
            tasks = ("--tasks", path.with_name("mixed.truth.tsv"))
            salvaged = captures.latency(self.analyze(cut, *tasks, status=3))
            for cgroup, row in captures.latency(self.analyze(path, *tasks)).items():
                for column in ("waits", "total_ns"):
                    with self.subTest(path=path, cgroup=cgroup, column=column):
                        self.assertEqual(salvaged[cgroup][column], row[column])

    def test_a_cut_file_invents_no_wait(self):
        sql = "SELECT start_ns, wait_ns, tid FROM waits"
        whole = {tuple(row.values()) for row in harness.query(self.analyze(MIXED), sql)}
        data = gzip.decompress(MIXED.read_bytes())
        for percent in (30, 60, 90):
            cut = self.tmp / "cut.data"
            cut.write_bytes(data[:len(data) * percent // 100])
            db = self.analyze(cut, status=3)
            found = {tuple(row.values()) for row in harness.query(db, sql)}
            self.assertEqual(found - whole, set())
            self.assertEqual(harness.scalar(db, "SELECT count(*) FROM gaps"), 1)
        self.assertGreater(len(found), len(whole) / 2)
