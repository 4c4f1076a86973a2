# SPDX-License-Identifier: Apache-2.0
"""perfreel watch, on synthetic recordings that arrive as a recorder would write them."""

import os
import pty
import random
import re
import shutil
import socket
import time
import urllib.error

import harness
import views
from cli.test_append import figures
from harness import query, scalar
from scene import EPOCH
from script import MS, S, US, Script
from watcher import PATIENCE_S, Watcher, parse_metrics, relay

WEB = '{host="synthetic",cgroup="/web"}'


class WatchTestCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.folder, self.db, self.saved = self.tmp / "reels", self.tmp / "w.db", self.tmp / "saved"
        self.folder.mkdir()

    def record(self, seconds, slow=(), rotate=5, run=1, start=0, gone_at=None):
        """Files in which /web waits ten times a second behind /batch: 50 us, or 40 ms if slow."""
        script = self.script = Script(run=run, start_ns=(100 + start) * S)
        script.cgroup("/web", 10, "nginx")
        script.cgroup("/batch", 11, "reindex")
        script.cgroup("/job", 12)
        script.counter("cycles")
        files = [self.tmp / f"{run}-{second}" for second in range(0, seconds, rotate)]
        for second in range(seconds):
            script.at(start + second)
            if second and second % rotate == 0:
                script.do("rotate", files[second // rotate])
            if second == gone_at:
                script.remove("/job")
            script.open()
            for turn in range(10):
                script.at(start + second + 0.01 + turn / 12).turn(
                    10, 40 * MS if second in slow else 50 * US + turn, MS, behind=11)
            if "/job" in script.cgroups:
                script.turn(12, 10 * US, MS)
            script.at(start + second + 1).count("/web", "cycles", 1000 + second)
            script.close()
        script.write(files[0])
        return files

    def copy(self, files):
        for _ in relay(files, self.folder):
            pass

    def of_web(self, column):
        return scalar(self.db, f"SELECT {column} FROM cgroup_latency WHERE cgroup = '/web'")

    def watch(self, *flags, **options):
        return Watcher(self.folder, self.db, "--min-wait", "0", *flags, **options)

    def catch_up(self, seconds, *flags):
        with self.watch(*flags) as watcher:
            watcher.wait_for_time(EPOCH + seconds * S)
        return watcher.said


class Following(WatchTestCase):
    def test_each_window_arrives_two_chunks_later(self):
        files = self.record(9, slow=[4], rotate=3)
        with self.watch() as watcher:
            for reached_ns in relay(files, self.folder):
                if reached_ns >= EPOCH + 3 * S:
                    watcher.wait_for_time(reached_ns - 2 * S)
            watcher.wait_for_time(EPOCH + 9 * S)
        whole = self.analyze(self.folder)
        self.assertEqual(figures(self.db), figures(whole))
        for sql in ("SELECT path, switches, events FROM sources ORDER BY 1",
                    "SELECT cgroup, state, time_ns FROM cgroup_time ORDER BY 1, 2"):
            self.assertEqual(query(self.db, sql), query(whole, sql))
        self.assertEqual(self.of_web("total_ns"), sum(self.script.waits["/web"]))

    def test_blame_that_came_second_by_second_adds_up_and_stays_in_few_rows(self):
        self.copy(self.record(40, slow=[30]))
        self.catch_up(40)
        whole = self.analyze(self.folder)
        for view in "blame", "task_blame":
            self.assertEqual(views.rows(self.db, view), views.rows(whole, view))
        rows = scalar(self.db, "SELECT count(*) FROM v_blame WHERE cgroup = '/web'")
        self.assertLessEqual(rows, 16)

    def test_kills_at_any_moment_count_nothing_twice(self):
        writing, rng = relay(self.record(40, slow=[30]), self.folder), random.Random(1)
        for _ in range(12):
            with self.watch() as watcher:
                for _ in zip(range(rng.randrange(5, 20)), writing):
                    time.sleep(rng.uniform(0, 0.02))
                watcher.child.kill()
        list(writing)
        self.catch_up(40)
        self.assertEqual(figures(self.db), figures(self.analyze(self.folder)))

    def test_a_stop_leaves_a_backlog_to_the_next_start(self):
        self.copy(self.record(1000, rotate=1000))
        with self.watch() as watcher:
            watcher.wait_for_time(EPOCH + S)
        self.assertLess(scalar(self.db, "SELECT count(*) FROM windows"), 1000)
        self.assertNotIn("stopped", watcher.said)
        self.perfreel("analyze", "-q", "--append", "-o", self.db, self.folder)
        self.assertEqual(figures(self.db), figures(self.analyze(self.folder)))

    def test_a_recorder_that_is_killed_and_started_again(self):
        first, second = self.record(4), self.record(4, run=2, start=10)
        data = first[0].read_bytes()
        first[0].write_bytes(data[:data.rindex(b"perfreel", 0, len(data) * 3 // 4) - 8])
        self.copy(first + second)
        self.catch_up(14)
        self.assertEqual(figures(self.db), figures(self.analyze(self.folder)))
        self.assertEqual(scalar(self.db, "SELECT reason FROM gaps"), "unfinished")

    def test_an_append_by_somebody_else_counts_nothing_twice(self):
        writing = relay(self.record(12), self.folder)
        with self.watch() as watcher:
            while next(writing) < EPOCH + 6 * S:
                pass
            watcher.wait_for_time(EPOCH + 4 * S)
            self.perfreel("analyze", "-q", "--append", "-o", self.db, self.folder)
            list(writing)
            watcher.wait_for_time(EPOCH + 12 * S)
        self.assertEqual(figures(self.db), figures(self.analyze(self.folder)))

    def test_a_time_of_day_can_be_asked_before_the_first_file_has_ended(self):
        writing = relay(self.record(9, rotate=9), self.folder)
        while next(writing) < EPOCH + 6 * S:
            pass
        with self.watch() as watcher:
            watcher.wait_for_time(EPOCH + 4 * S)
            said = self.perfreel("report", self.db, "--from", "22:13:21", "--to", "22:13:23").stdout
        self.assertIn("2 windows, from 2023-11-14 22:13:21.000 to", " ".join(said.split()))

    def test_a_file_that_is_no_recording_is_named_and_passed_over(self):
        (self.folder / "a.reel").write_text("\0" * 500)
        self.copy(self.record(6))
        self.assertEqual(self.catch_up(6).count("a.reel"), 1)

    def test_keep_bounds_the_database_and_a_restart_brings_nothing_back(self):
        self.copy(self.record(400, rotate=100))
        self.assertIn("behind the recorder", self.catch_up(400, "--keep=3m", "--older-than=1m"))
        sql = "SELECT min(start_ns) AS first_ns, count(*) AS windows FROM windows"
        (kept,) = query(self.db, sql)
        # A merged minute goes as a whole, and it compacts every 45 s.
        self.assertTrue(180 <= 400 - (kept["first_ns"] - EPOCH) / S <= 180 + 60 + 45, kept)
        self.assertLess(kept["windows"], 60 + 60 + 45 + 5)
        self.assertEqual(self.of_web("waits"), 10 * (EPOCH + 400 * S - kept["first_ns"]) // S)
        self.perfreel("watch", self.folder, "-o", self.db, "--time", "500ms")
        self.assertEqual(query(self.db, sql), [kept])

    def test_a_terminal_shows_the_worst_cgroup_with_its_cause_and_culprit(self):
        self.copy(self.record(8, slow=range(8)))
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        os.set_blocking(screen, False)
        shown = bytearray()

        def is_shown():
            try:
                shown.extend(os.read(screen, 1 << 16))
            except BlockingIOError:
                pass
            return re.search(rb"culprit\r\n +/web +400 ms +40.0 ms +40.0 ms +0.01 +"
                             rb"100% neighbor +/batch", shown)

        with self.watch(stdout=terminal) as watcher:
            watcher.wait(is_shown, "the table")
        os.close(terminal)

    def test_mistakes_are_named(self):
        for flags, status, words in (
                ([], 2, "with -o"), (["-o", "x", "--trigger", "p99>1ms"], 2, "needs --save"),
                (["-o", "x", "--save", "s", "--trigger", "p99>+20%"], 2, "give a level"),
                (["-o", "x", "--listen", "web1"], 2, "ADDR:PORT"),
                (["-o", "x", "--keep", "7"], 2, "--keep"),
                (["-o", "x", "--save", self.folder], 1, "other than the recorder's"),
                (["-o", "x", "--metrics", "absent/m.prom"], 1, "absent/m.prom")):
            self.assertIn(words, self.perfreel("watch", self.folder, *flags, status=status).stderr)
        self.assertIn("absent", self.perfreel("watch", "absent", "-o", "y", status=1).stderr)
        self.assertFalse((self.tmp / "y").exists())

    def test_a_second_watch_is_refused_its_database_and_its_port(self):
        with self.watch("--listen", 0) as watcher:
            for flags, words in ((["-o", self.db], "another watch"),
                                 (["-o", "other.db", "--listen", watcher.port()], "cannot listen")):
                self.assertIn(words, self.perfreel("watch", self.folder, *flags, status=1).stderr)


class Publishing(WatchTestCase):
    def test_totals_outlast_keep_and_a_dead_cgroup_goes_away(self):
        writing = relay(self.record(100, slow=[7], rotate=20, gone_at=10), self.folder)
        while next(writing) < EPOCH + 15 * S:
            pass

        def metrics_at(seconds):
            metrics = parse_metrics(watcher.get("/metrics"))
            latest_s = metrics.get("perfreel_watch_latest_window_timestamp_seconds", 0)
            return latest_s >= EPOCH / S + seconds and WEB in str(metrics) and metrics

        with self.watch("--listen", 0, "--metrics", self.tmp / "m.prom", "--keep=20s") as watcher:
            self.assertIn("/job", str(watcher.wait(lambda: metrics_at(12), "metrics")))
            list(writing)
            metrics = watcher.wait(lambda: metrics_at(100), "all metrics")
            self.assertEqual(watcher.get("/statistics"),
                             self.perfreel("export", self.db, "--format", "json", "--last").stdout)
        waits = self.script.waits["/web"]
        self.assertLess(scalar(self.db, "SELECT count(*) FROM windows"), 30)
        self.assertNotIn("/job", str(metrics))
        self.assertEqual(metrics[f"perfreel_sched_wait_seconds_count{WEB}"], len(waits))
        self.assertEqual(metrics[f"perfreel_sched_wait_seconds_sum{WEB}"], sum(waits) / S)
        self.assertEqual(
            metrics[f'perfreel_sched_blame_seconds_total{WEB[:-1]},cause="neighbor"}}'],
            sum(waits) / S)
        self.assertEqual(metrics[f'perfreel_events_total{WEB[:-1]},event="cycles"}}'],
                         sum(range(1000, 1100)))
        self.assertEqual(metrics['perfreel_traced_seconds_total{host="synthetic"}'], 100)
        self.assertEqual(metrics["perfreel_watch_latest_window_timestamp_seconds"], EPOCH / S + 100)
        self.assertAlmostEqual(metrics.pop("perfreel_watch_lag_seconds"),
                               time.time() - EPOCH / S - 100, delta=3600)
        in_file = parse_metrics((self.tmp / "m.prom").read_text())
        del in_file["perfreel_watch_lag_seconds"]
        self.assertEqual(in_file, metrics)

    def test_a_gap_between_two_windows_counts_once(self):
        self.copy(self.record(9, rotate=3)[::2])
        with self.watch("--listen", 0, "--metrics", self.tmp / "m.prom") as watcher:
            watcher.wait(lambda: WEB in watcher.get("/metrics"), "the totals")
        gaps = query(self.db, "SELECT reason, count(*) AS gaps FROM gaps GROUP BY 1")
        self.assertIn({"reason": "missing", "gaps": 1}, gaps)
        self.assertEqual(
            {series: value for series, value in
             parse_metrics((self.tmp / "m.prom").read_text()).items() if "gaps_total" in series},
            {f'perfreel_gaps_total{{host="synthetic",reason="{row["reason"]}"}}': row["gaps"]
             for row in gaps})

    def test_a_run_that_is_first_seen_without_its_trace_has_no_gap(self):
        writing = relay(self.record(3), self.folder)
        next(writing), next(writing)
        with self.watch("--listen", 0) as watcher:
            watcher.wait(lambda: watcher.value("SELECT count(*) FROM gaps"), "an unfinished run")
            list(writing)
            watcher.wait_for_time(EPOCH + 3 * S)
            watcher.wait(lambda: WEB in watcher.get("/metrics"), "the totals")
            self.assertNotIn("gaps_total", watcher.get("/metrics"))

    def test_a_failure_shows_in_the_metrics_while_it_lasts(self):
        with self.watch("--listen", 0) as watcher:
            watcher.port()
            self.folder.rmdir()
            watcher.wait(lambda: parse_metrics(watcher.get("/metrics"))[
                "perfreel_watch_failures_total"], "a failure")
        self.assertIn("cannot read the folder", watcher.said)

    def test_it_answers_nothing_but_get_for_its_two_paths(self):
        with self.watch("--listen", 0) as watcher:
            self.assertIn("\nperfreel_watch_failures_total 0\n", watcher.get("/metrics"))
            for path, method, status in (("/w.db", "GET", 404), ("/metrics", "DELETE", 501)):
                with self.assertRaises(urllib.error.HTTPError) as refusal:
                    watcher.get(path, method=method)
                with refusal.exception:
                    self.assertEqual(refusal.exception.code, status)

    def connect(self, watcher):
        client = socket.create_connection(("127.0.0.1", watcher.port()), PATIENCE_S)
        self.addCleanup(client.close)
        return client

    def test_it_keeps_the_latest_eight_connections(self):
        with self.watch("--listen", 0) as watcher:
            clients = [self.connect(watcher) for _ in range(40)]
            for client in reversed(clients[-8:]):
                client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
                self.assertEqual(client.recv(12), b"HTTP/1.1 200")
            for client in clients[:-8]:
                client.setblocking(False)
                self.assertEqual(client.recv(1), b"")
            self.assertIn("failures_total 0", watcher.get("/metrics"))

    def test_it_stops_reading_from_a_client_that_takes_no_answers(self):
        with self.watch("--listen", 0) as watcher:
            client = self.connect(watcher)
            client.settimeout(0.3)
            with self.assertRaises(TimeoutError):
                for _ in range(1000):  # 100 MB
                    client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 4000)


class Saving(WatchTestCase):
    def saved_files(self):
        return sorted(self.saved.iterdir())

    def test_an_incident_is_saved_once_and_explains_itself(self):
        self.copy(self.record(70, slow=[40]))
        said = self.catch_up(70, "--save", self.saved)
        self.assertRegex(said, r"saved \S+: an incident at 2023-11-14 22:14:00.010 in /web: "
                         "neighbor, /batch, reindex")
        (file,) = self.saved_files()
        written_ns = file.stat().st_mtime_ns
        self.db.unlink()
        self.catch_up(70, "--save", self.saved)
        self.assertEqual([path.stat().st_mtime_ns for path in self.saved_files()], [written_ns])
        shutil.rmtree(self.folder)
        sql = "SELECT cgroup, start_ns, cause, culprit, culprit_comm FROM incidents"
        self.assertEqual([tuple(row.values()) for row in query(self.analyze(file), sql)],
                         [("/web", EPOCH + 40 * S + 10 * MS + US, "neighbor", "/batch", "reindex")])

    def test_a_trigger_saves_only_where_it_holds(self):
        self.copy(self.record(60))
        said = self.catch_up(60, "--save", self.saved, "--trigger", "p99>1ms,cycles>1058",
                             "--trigger", "cyclez>1")
        self.assertRegex(said, r"saved \S+: cycles>1058 in /web")
        self.assertIn("until the recorder counts cyclez", said)
        (file,) = self.saved_files()
        self.assertEqual(query(self.analyze(file), "SELECT min(value) AS least, max(value) AS most "
                               "FROM counter_samples"), [{"least": 1047, "most": 1059}])

    def test_saving_is_bounded_in_rate_and_size(self):
        self.copy(self.record(280, rotate=70))
        self.saved.mkdir()
        (self.saved / "mine.reel").write_bytes(b"x" * 100_000)
        said = self.catch_up(280, "--save", self.saved, "--trigger=max>1us", "--save-max=128K",
                             "--metrics", self.tmp / "m.prom")
        metrics = parse_metrics((self.tmp / "m.prom").read_text())
        # A burst of 20, and one for each minute.
        self.assertEqual(metrics["perfreel_watch_saved_total"], 20 + 280 // 60, said)
        self.assertEqual(metrics["perfreel_watch_saves_skipped_total"], said.count("not saved"))
        self.assertIn("not saved", said)
        *ours, mine = self.saved_files()
        self.assertEqual(mine.name, "mine.reel")
        self.assertTrue(64 << 10 < sum(file.stat().st_size for file in ours) <= 128 << 10)
        self.assertEqual(ours[-1].name, re.findall(r"saved \S*/(\S+):", said)[-1])
