# SPDX-License-Identifier: Apache-2.0
"""A database among its readers and its writer, in places and forms that are not the usual one."""

import contextlib
import os
import resource
import shutil
import sqlite3
import subprocess
import threading

import harness
import views
from cli.test_analyze import alter, dump, trace
from harness import scalar

PROGRAM = [*harness.EMULATOR, harness.PERFREEL]
WAITS = "SELECT sum(waits) FROM cgroup_latency"
AS_A_USER = [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


class Sharing(harness.TestCase):
    def setUp(self):
        super().setUp()
        (self.tmp / "a.txt").write_text(trace(400))
        (self.tmp / "b.txt").write_text(trace(7, start_s=9000))
        self.db = self.analyze("a.txt")

    def start(self, *args, **options):
        process = subprocess.Popen([*PROGRAM, *args], **options)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def start_appending(self):
        """An append that has taken far more than a pipe holds, and waits for the rest."""
        process = self.start("analyze", "-q", "-", "--append", "-o", self.db,
                             stdin=subprocess.PIPE, text=True)
        process.stdin.write(trace(9000, start_s=20000))
        process.stdin.flush()
        self.assertTrue(os.path.exists(f"{self.db}-wal"))
        return process

    def connect(self):
        return self.enterContext(contextlib.closing(
            sqlite3.connect(self.db, timeout=0, isolation_level=None)))

    def read_only(self, *command):
        self.db.parent.chmod(0o555)
        try:
            return self.command(*AS_A_USER, *command).stdout
        finally:
            self.db.parent.chmod(0o755)

    def assert_opens_read_only(self, waits):
        self.assertEqual(self.read_only("sqlite3", "-readonly", self.db, WAITS), f"{waits}\n")
        self.assertIn(str(waits), self.read_only(*PROGRAM, "report", self.db))

    def test_a_writer_holds_no_reader_up_and_leaves_one_plain_file(self):
        before = self.perfreel("report", self.db).stdout
        writer = self.start_appending()
        self.assertEqual(self.perfreel("report", self.db).stdout, before)
        self.assert_opens_read_only(400)
        reader = self.connect()
        reader.execute("BEGIN")
        self.assertEqual(reader.execute(WAITS).fetchone(), (400,))
        writer.stdin.close()
        self.assertEqual(writer.wait(), 0)
        self.assertEqual(reader.execute(WAITS).fetchone(), (400,))
        self.assertEqual(scalar(self.db, WAITS), 9400)
        reader.close()
        self.assertEqual(os.listdir(self.db.parent), [self.db.name])
        self.assert_opens_read_only(9400)

    def test_a_stalled_reader_holds_no_writer_up_and_sees_one_state(self):
        whole = self.perfreel("export", self.db, "--format", "json", text=False).stdout
        self.assertGreater(len(whole), 100000, "a pipe would hold it all")
        reader = self.start("export", self.db, "--format", "json", stdout=subprocess.PIPE)
        first = os.read(reader.stdout.fileno(), 100)
        self.db.chmod(0o640)
        result = self.perfreel("analyze", "b.txt", "--append", "-o", self.db, timeout=60)
        self.assertIn("is being read", result.stderr)
        self.assertEqual(scalar(self.db, WAITS), 407)
        self.assertEqual(self.db.stat().st_mode & 0o777, 0o640)
        self.assertEqual(first + reader.stdout.read(), whole)

    def test_every_output_is_of_one_state_while_appends_commit(self):
        def report(db):
            return self.perfreel("report", db, "--histogram").stdout

        def append(db, n):
            self.perfreel("analyze", "-q", "-", "--append", "-o", db, input=trace(9, 3000 + 9 * n))

        alone = self.analyze("a.txt")
        states = {report(alone)}
        for n in range(5):
            append(alone, n)
            states.add(report(alone))
        writer = threading.Thread(target=lambda: [append(self.db, n) for n in range(5)])
        writer.start()
        seen = {report(self.db)}
        while writer.is_alive():
            seen.add(report(self.db))
        self.assertLessEqual(seen, states)
        self.assertEqual(report(self.db), report(alone))

    def test_a_connection_that_was_idle_sees_what_was_appended(self):
        idle = self.connect()
        self.assertEqual(idle.execute(WAITS).fetchall(), [(400,)])
        self.perfreel("analyze", "b.txt", "--append", "-o", self.db)
        self.assertEqual(idle.execute(WAITS).fetchall(), [(407,)])

    def test_a_writer_that_is_killed_or_out_of_room_leaves_it_readable(self):
        size = self.db.stat().st_size
        self.perfreel("analyze", "-", "--append", "-o", self.db, input=trace(5000, start_s=20000),
                      status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE,
                                                                      (size + 50000,) * 2))
        self.assertEqual(self.db.stat().st_size, size)
        self.assert_opens_read_only(400)
        writer = self.start_appending()
        writer.kill()
        writer.wait()
        self.assert_opens_read_only(400)

    def test_a_file_that_a_user_has_put_in_wal_mode_stays_so_and_opens_read_only(self):
        alter(self.db, "PRAGMA journal_mode = WAL")
        self.perfreel("analyze", "b.txt", "--append", "-o", self.db)
        self.assertIn("407", self.read_only(*PROGRAM, "report", self.db))
        self.assertEqual(scalar(self.db, "PRAGMA journal_mode"), "wal")

    def test_a_name_is_never_a_uri(self):
        name = "file:odd?mode=ro#%41.db"
        shutil.copy(self.db, self.tmp / name)
        self.perfreel("analyze", "b.txt", "--append", "-o", name)
        self.assertIn("407", self.perfreel("report", name).stdout)

    def test_a_database_that_is_restored_from_a_dump(self):
        restored = self.tmp / "restored.db"
        self.command("sqlite3", restored, input=self.command("sqlite3", self.db, ".dump").stdout)
        self.assertEqual(*(self.perfreel("report", db).stdout for db in (restored, self.db)))
        for db in restored, self.db:
            self.perfreel("analyze", "b.txt", "--append", "-o", db)
        self.assertEqual(views.differences(*map(views.everything, (restored, self.db))), {})
        alter(self.tmp / "other.db", "CREATE TABLE t_host (id)")
        before = dump(self.tmp / "other.db")
        result = self.perfreel("analyze", "b.txt", "--append", "-o", "other.db", status=1)
        self.assertIn("not a perfreel database", result.stderr)
        self.assertEqual(dump(self.tmp / "other.db"), before)
