# SPDX-License-Identifier: Apache-2.0
"""perfreel watch behind a real recorder."""

import json
import subprocess
import time

import harness
from harness import query
from live import host
from watcher import Watcher

FIGURES = ("SELECT cgroup, waits, total_ns, p99_ns, run_ns FROM cgroup_latency",
           "SELECT cgroup, cause, culprit, wait_ns FROM blame",
           "SELECT cgroup, event, total FROM counter_stats")


class WatchTest(host.LiveTestCase):
    def test_across_rotations_and_a_restart_it_gives_what_one_analysis_does(self):
        folder, db = self.tmp / "reels", self.tmp / "w.db"
        folder.mkdir()
        with Watcher(folder, db) as watcher:
            for _ in range(2):
                with subprocess.Popen([harness.RECORDER, "-q", "--interval=250ms", "--rotate=1s",
                                       "-G", f"{self.box.path}/*", "-o", folder, "--", "sh", "-c",
                                       "echo; exec cat"],
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      stderr=subprocess.DEVNULL) as recorder:
                    recorder.stdout.readline()
                    self.command(*self.schedload("mixed", 1))
                    watcher.wait_for_time(time.time_ns())
                    last = self.perfreel("export", db, "--format=json", "--last", "-G", "/").stdout
                    self.assertIsNone(recorder.poll())
                self.assertEqual(recorder.returncode, 0)
                self.assertTrue([json.loads(line) for line in last.splitlines()])
        whole = self.analyze(folder)
        for sql in FIGURES:
            ours, expected = (query(path, f"{sql} WHERE cgroup LIKE ? ORDER BY 1, 2, 3",
                                    f"{self.box.path}/%") for path in (db, whole))
            self.assertGreaterEqual(len(expected), 3)
            self.assertEqual(ours, expected)

    def test_a_window_arrives_though_little_is_recorded(self):
        folder = self.tmp / "reels"
        folder.mkdir()
        with Watcher(folder, self.tmp / "w.db") as watcher, subprocess.Popen(
                [harness.RECORDER, "-q", "--sched=off", "-e", "task-clock", "-G", self.box.path,
                 "-o", folder, "--", "cat"], stdin=subprocess.PIPE) as recorder:
            watcher.wait_for_time(time.time_ns())
            self.assertIsNone(recorder.poll())
