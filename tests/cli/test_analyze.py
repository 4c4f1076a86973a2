# SPDX-License-Identifier: Apache-2.0
"""perfreel analyze as a command: its flags, its output file and the databases that it accepts."""

import contextlib
import os
import pty
import resource
import sqlite3
import subprocess

import harness
from harness import query, scalar


def trace(waits, start_s=100):
    """Trace text in which wait number N starts N seconds in and lasts N microseconds."""
    lines = []
    for n in range(1, waits + 1):
        line = f"  x-0 [000] {start_s + n - 1}.%06d: %s\n"
        lines += [line % (0, "sched_wakeup: comm=a pid=7 prio=120 target_cpu=000"),
                  line % (n, "sched_switch: prev_comm=x prev_pid=0 prev_prio=120 prev_state=R"
                             " ==> next_comm=a next_pid=7 next_prio=120"),
                  line % (n + 1, "sched_switch: prev_comm=a prev_pid=7 prev_prio=120 prev_state=S"
                                 " ==> next_comm=x next_pid=0 next_prio=120")]
    return "".join(lines)


def alter(db, sql):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        connection.executescript(sql)


def dump(db):
    with contextlib.closing(sqlite3.connect(db)) as connection:
        return list(connection.iterdump())


class Analyze(harness.TestCase):
    def setUp(self):
        super().setUp()
        (self.tmp / "a.txt").write_text(trace(5))

    def waits(self, db):
        return [row["wait_ns"] // 1000 for row in query(db, "SELECT wait_ns FROM waits")]

    def test_names_the_database_after_its_input(self):
        result = self.perfreel("analyze", "a.txt")
        self.assertIn("(unknown)", result.stdout)
        self.assertEqual(self.waits(self.tmp / "a.db"), [1, 2, 3, 4, 5])
        self.perfreel("analyze", "-", input=trace(2))
        self.assertEqual(self.waits(self.tmp / "perfreel.db"), [1, 2])

    def test_an_existing_output_needs_a_flag(self):
        (self.tmp / "a.db").write_text("precious")
        self.assertIn("--append", self.perfreel("analyze", "a.txt", status=1).stderr)
        self.perfreel("analyze", "a.txt", "--append", status=1)
        self.assertEqual((self.tmp / "a.db").read_text(), "precious")
        self.perfreel("analyze", "a.txt", "-f")
        self.assertEqual(sorted(os.listdir(self.tmp)), ["a.db", "a.txt"])

    def test_no_output_overwrites_an_input(self):
        (self.tmp / "tasks").write_text("tid\tcgroup\n7\t/a\n")
        (self.tmp / "link").symlink_to("a.txt")
        for output in ("a.txt", "link", "tasks"):
            result = self.perfreel("analyze", "a.txt", "--tasks", "tasks", "-fo", output, status=1)
            self.assertIn("also an input", result.stderr)
        self.assertEqual((self.tmp / "a.txt").read_text(), trace(5))

    def test_a_database_must_be_a_file(self):
        for output in ("-", "/dev/null", ".", "missing/a.db"):
            self.assertIn(output, self.perfreel("analyze", "a.txt", "-o", output, status=1).stderr)

    def test_running_out_of_room_leaves_the_old_database(self):
        db = self.analyze("a.txt")
        before = db.read_bytes()
        (self.tmp / "b.txt").write_text(trace(5000, start_s=200))
        for flag in ("-f", "--append"):
            self.perfreel("analyze", "b.txt", flag, "-o", db, status=1, preexec_fn=lambda:
                          resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before))))
            self.perfreel("report", db)
            self.assertEqual(db.read_bytes(), before)
            self.assertEqual(os.listdir(db.parent), [db.name])

    def test_a_kill_leaves_the_old_database(self):
        db = self.analyze("a.txt")
        before = dump(db)
        for flag in ("-f", "--append"):
            with subprocess.Popen([*harness.EMULATOR, harness.PERFREEL, "analyze", "-", flag,
                                   "-o", db], stdin=subprocess.PIPE, text=True) as process:
                # Far more than the pipe and the queues hold, so rows have been written.
                process.stdin.write(trace(150000, start_s=200))
                process.stdin.flush()
                process.kill()
            self.perfreel("report", db)
            self.assertEqual(dump(db), before)

    def test_append_adds_only_what_is_new(self):
        db = self.analyze("a.txt")
        (self.tmp / "b.txt").write_text(trace(2, start_s=200))
        result = self.perfreel("analyze", "a.txt", "b.txt", "--append", "-o", db)
        self.assertIn("skipped 1 input", result.stderr)
        self.assertEqual(self.waits(db), [1, 2, 3, 4, 5, 1, 2])
        self.assertEqual(scalar(db, "SELECT total_ns FROM cgroup_latency"), 18000)

    def test_the_same_input_twice_counts_once(self):
        (self.tmp / "copy.txt").write_text(trace(5))
        self.assertEqual(self.waits(self.analyze("a.txt", "copy.txt")), [1, 2, 3, 4, 5])

    def test_ranges(self):
        start = ("--start", "2026-03-01T12:00:00")
        for flags in (("--from", "1s", "--to", "3secs"),
                      ("--from", "2026-03-01 12:00:00.5", "--to", "2026-03-01T12:00:03Z", *start),
                      ("--from", "2026-03-01T13:30:01+01:30", "--to", "@1772366403", *start)):
            self.assertEqual(self.waits(self.analyze("a.txt", *flags)), [2, 3])
        for flags, complaint in ((("--from", "1h"), "nothing lies"),
                                 (("--from", "2026-03-01"), "--start")):
            self.assertIn(complaint, self.perfreel("analyze", "a.txt", *flags, status=1).stderr)

    def test_interval_and_min_wait(self):
        db = self.analyze("a.txt", "--interval", "2s", "--min-wait", "4us")
        self.assertEqual(self.waits(db), [4, 5])
        self.assertEqual([row["waits"] for row in query(db, "SELECT waits FROM window_latency")],
                         [2, 2, 1])

    def test_bad_flags_are_named(self):
        for flags in (["--from", "soon"], ["--to", "2026-02-30"], ["--min-wait", "5"],
                      ["--interval", "1us"], ["--jobs", "0"], ["--start", "5s"], ["--colour"],
                      ["-x"], ["--tasks"], ["-f", "--append"], ["--to", "1s", "--from", "2s"]):
            result = self.perfreel("analyze", "a.txt", *flags, status=2)
            self.assertIn(flags[0], result.stderr)
        self.perfreel("analyze", status=2)
        self.perfreel("analyse", status=2)
        self.perfreel(status=2)

    def test_the_number_of_jobs_changes_nothing(self):
        for n in range(6):
            (self.tmp / f"{n}.txt").write_text(trace(900 - 100 * n, start_s=n))
        inputs = [f"{n}.txt" for n in range(6)]
        self.assertEqual(dump(self.analyze(*inputs, "-j", 1)), dump(self.analyze(*inputs, "-j", 5)))

    def test_progress_goes_only_to_a_terminal(self):
        self.assertNotIn("replaying", self.perfreel("analyze", "a.txt").stderr)
        terminal, device = pty.openpty()
        self.perfreel("analyze", "a.txt", "-f", stderr=device)
        self.assertIn(b"replaying", os.read(terminal, 4096))
        os.close(terminal)
        os.close(device)

    def test_foreign_and_newer_databases_are_refused(self):
        for sql, complaint in (
                ("PRAGMA user_version = 3", "version 3"),
                ("PRAGMA application_id = 5", "not a perfreel database"),
                ("DROP VIEW gaps; CREATE VIEW gaps AS"
                 " WITH r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT * FROM r", "gaps")):
            db = self.analyze("a.txt")
            alter(db, sql)
            for command in (("report", db), ("analyze", "a.txt", "--append", "-o", db)):
                self.assertIn(complaint, self.perfreel(*command, status=1).stderr)

    def test_what_a_user_adds_is_allowed_and_never_run(self):
        db = self.analyze("a.txt")
        alter(db, "CREATE TABLE notes (text); CREATE INDEX mine ON t_wait (wait_ns);"
                  "CREATE TRIGGER trap AFTER INSERT ON t_wait BEGIN DELETE FROM t_wait; END")
        self.perfreel("analyze", "-", "--append", "-o", db, input=trace(1, start_s=300))
        self.assertEqual(len(self.waits(db)), 6)

    def test_missing_permissions_name_the_remedy(self):
        reel = harness.FIXTURES / "format-1/el6.reel"
        (self.tmp / "private.reel").touch(mode=0)
        db = self.analyze(reel.with_name("6.12.reel"))
        db.chmod(0o444)
        as_a_user = [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        for args, remedy in [(["private.reel"], "use sudo or chown"),
                             ([reel, "--append", "-o", db], "write both it and its folder")]:
            result = self.command(*as_a_user, harness.PERFREEL, "analyze", *args, status=1)
            self.assertIn(remedy, result.stderr)

    def test_record_runs_the_recorder(self):
        self.assertIn("--rotate", self.perfreel("record", "--help").stdout)
