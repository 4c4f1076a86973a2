# SPDX-License-Identifier: Apache-2.0
"""A database of schema 1, which its first append or compact upgrades."""

import gzip
import os
from collections import Counter

import harness
import views
from cli.faults import EVERY_CALL, KILL, FaultCase
from cli.test_analyze import alter
from cli.test_sharing import AS_A_USER
from harness import FIXTURES, query, scalar

OLD = gzip.decompress((FIXTURES / "format-1/6.12.db.gz").read_bytes())
REEL = FIXTURES / "format-1/6.12.reel"


def old_rows(db, like):
    """The views and columns that the database @like has, with their ids."""
    return {view: Counter(map(tuple, views.rounded(query(
        db, f"SELECT {', '.join(views.columns(like, view))} FROM {view}"))))
        for view in views.names(like)}


class Upgrade(harness.TestCase):
    def old(self, name="old.db"):
        (self.tmp / name).write_bytes(OLD)
        return self.tmp / name

    def test_every_view_keeps_every_row(self):
        before = self.old("before.db")
        path = self.tmp / scalar(before, "SELECT path FROM sources")
        self.assertTrue(path.is_relative_to(self.tmp))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(REEL.read_bytes())
        for command in ["compact"], ["analyze", path.relative_to(self.tmp), "--append", "-o"]:
            db = self.old()
            self.perfreel(*command, db)
            self.assertEqual(scalar(db, "PRAGMA user_version"), 2)
            self.assertEqual(scalar(db, "PRAGMA integrity_check"), "ok")
            kept = old_rows(db, before)
            # Reading the file again tells what schema 1 did not ask.
            kept["facts"] = Counter(row for row in kept["facts"] if row[2] != "cgroups.version")
            self.assertEqual(views.differences(kept, old_rows(before, before)), {})
            schema = "SELECT sql FROM sqlite_master"
            self.assertCountEqual(query(db, schema), query(self.analyze(REEL), schema))

    def test_what_it_did_not_measure_is_not_invented(self):
        db = self.old()
        self.perfreel("compact", db)
        for view in "cgroup_time", "window_time", "task_time", "off_cpu", "wakers", "pressure":
            self.assertEqual(query(db, f"SELECT * FROM {view}"), [])
        self.assertEqual(query(db, "SELECT DISTINCT culprit_comm FROM task_blame"),
                         [{"culprit_comm": None}])
        self.assertEqual(scalar(db, "SELECT sum(wait_ns) FROM task_blame"), scalar(
            db, "SELECT sum(wait_ns) FROM blame WHERE cause IN ('neighbor', 'self')"))

    def test_what_schema_1_counted_twice_is_counted_once(self):
        """As --interval left the traced time, and an append the worst waits."""
        db, before = self.old(), self.old("before.db")
        alter(db, """
            CREATE TEMP TABLE own AS SELECT * FROM t_window WHERE kind = 'recorded';
            UPDATE t_window SET kind = 'interval'; UPDATE own SET id = id + 1000;
            INSERT INTO t_window SELECT * FROM own;
            CREATE TEMP TABLE more AS SELECT * FROM t_worst WHERE cgroup_id IN
                (SELECT cgroup_id FROM t_worst GROUP BY 1 HAVING count(*) = 10);
            UPDATE more SET id = id + 1000, wait_ns = 0; INSERT INTO t_worst SELECT * FROM more""")
        self.assertNotEqual(views.rows(db, "worst_waits"), views.rows(before, "worst_waits"))
        self.perfreel("compact", db)
        self.assertEqual(views.rows(db, "worst_waits"), views.rows(before, "worst_waits"))
        traced = "SELECT sum(traced_ns) FROM windows"
        self.assertEqual(scalar(db, traced), scalar(before, traced))

    def test_what_a_coarse_clock_made_alike_stays_apart(self):
        db = self.old()
        alter(db, "UPDATE t_wait SET start_ns = start_ns / 10000000, wait_ns = 0, run_ns = 0")
        before = self.tmp / "before.db"
        before.write_bytes(db.read_bytes())
        self.assertGreater(max(views.rows(before, "waits").values()), 1)
        self.perfreel("compact", db)
        self.assertEqual(views.differences(old_rows(db, before), old_rows(before, before)), {})

    def test_it_is_compacted(self):
        db, before = self.old(), self.old("before.db")
        self.perfreel("compact", db, "--older-than", "0s", "--interval", "1h")
        self.assertLess(*(scalar(one, "SELECT count(*) FROM windows") for one in (db, before)))
        for view in "window_blame", "window_histogram", "counter_samples", "cpu_stats":
            self.assertEqual(views.sums(db, view), views.sums(before, view), view)

    def test_a_run_that_has_not_completed_a_window_of_its_interval_takes_any(self):
        db = self.old()
        append = "analyze", REEL, "--append", "--interval", "700ms", "-o", db
        self.assertIn("its own windows", self.perfreel(*append, status=1).stderr)
        alter(self.old(), "UPDATE t_window SET kind = 'interval', complete = 0; DELETE FROM t_held")
        self.perfreel(*append)
        self.assertEqual(scalar(db, "SELECT min(duration_ns) FROM windows"
                                    " WHERE kind = 'interval' AND complete"), 700_000_000)

    def test_what_a_user_added_survives(self):
        db = self.old()
        alter(db, """
            CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine');
            CREATE TABLE incidents (ticket); INSERT INTO incidents VALUES (7);
            CREATE VIEW tickets AS SELECT ticket FROM incidents;
            CREATE VIEW Pressure AS SELECT 8 AS level;
            CREATE VIEW slow AS SELECT count(*) FROM waits JOIN t_window w ON w.id = window_id;
            CREATE INDEX by_length ON t_wait (wait_ns); CREATE INDEX by_text ON notes (text);
            CREATE INDEX by_run ON t_wait (run_ns);
            CREATE TRIGGER trap AFTER INSERT ON t_window BEGIN DELETE FROM notes; END""")
        slow = scalar(db, "SELECT * FROM slow")
        self.perfreel("report", db)
        said = self.perfreel("analyze", REEL.with_name("el6.reel"), "--append", "-o", db).stderr
        self.assertIn("incidents is renamed incidents_user", said)
        self.assertIn("CREATE INDEX by_run", said)
        for name, value in ("notes", "mine"), ("incidents_user", 7), ("tickets", 7), (
                "pressure_user", 8):
            self.assertEqual(scalar(db, f"SELECT * FROM {name}"), value)
        self.assertGreater(scalar(db, "SELECT * FROM slow"), slow)
        self.assertLessEqual({"by_length", "by_text", "trap"},
                             {row["name"] for row in query(db, "SELECT name FROM sqlite_master")})

    def test_a_view_that_was_broken_stops_nothing(self):
        db = self.old()
        alter(db, "CREATE TABLE wakers AS SELECT 7; CREATE VIEW broken AS SELECT * FROM nowhere")
        self.perfreel("compact", db)
        self.assertEqual(scalar(db, "SELECT * FROM wakers_user"), 7)
        self.assertEqual(scalar(db, "SELECT type FROM sqlite_master WHERE name = 'broken'"), "view")

    def test_it_is_read_where_nothing_may_be_written_and_from_a_dump(self):
        db = self.old()
        report = self.perfreel("report", db).stdout
        self.command("sqlite3", "new.db", input=self.command("sqlite3", db, ".dump").stdout)
        self.assertEqual(self.perfreel("report", "new.db").stdout, report)
        db.chmod(0o444)
        self.tmp.chmod(0o555)
        self.addCleanup(self.tmp.chmod, 0o700)
        program = [*AS_A_USER, *harness.EMULATOR, harness.PERFREEL]
        self.assertEqual(self.command(*program, "report", db).stdout, report)
        self.assertIn("read-only", self.command(*program, "compact", db, status=1).stderr)
        self.assertEqual(db.read_bytes(), OLD)
        self.assertCountEqual(os.listdir(self.tmp), ["old.db", "new.db"])


class Interrupted(FaultCase):
    def choose(self, census, mode):
        """There are hundreds of writes, and each attempt upgrades the whole."""
        return super().choose(census, mode)[::1 if EVERY_CALL else 23]

    def test_a_kill_at_any_write_leaves_the_old_database_or_the_new(self):
        (self.out / "a.db").write_bytes(OLD)
        self.sweep("compact", "-q", "a.db", "--older-than", "0s", "--keep", "2s", modes=[KILL])
