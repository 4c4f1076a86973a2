# SPDX-License-Identifier: Apache-2.0
"""Threads land in the cgroups that they were in, by the kernel's own count of their switch-ins."""

import os
import re
import signal
import subprocess
from collections import Counter

import harness
from harness import query, scalar
from live import host

CGROUPLOAD = harness.TOOLS / "cgroupload"


class MembershipTest(host.LiveTestCase):
    def run_load(self, naming_dir, *dirs):
        """Records cgroupload. Returns the database and the kernel's rows."""
        result = self.record("-e", "none", "-G", f"{naming_dir}/**", "-o", "run.reel", "--",
                             CGROUPLOAD, 1, *dirs)
        db = self.analyze("run.reel")
        if scalar(db, "SELECT count(*) FROM gaps"):
            self.skipTest("the machine is so busy that the trace lost events")
        return db, host.parse_truth(result.stdout)

    def stays(self, db, tid):
        """A thread's switch-ins and run time in each cgroup."""
        return {row["cgroup"]: row for row in query(
            db, "SELECT cgroup, sum(switch_ins) AS switch_ins, sum(run_ns) AS run_ns "
                "FROM task_latency WHERE tid = ? GROUP BY cgroup", tid)}

    def check_rows(self, db, truth):
        attach_is_traced = tuple(map(int, os.uname().release.split(".")[:2])) >= (4, 19)
        hidden = self.hidden_wait_ns("run.reel", db)
        for row in truth:
            # The kernel may keep the only turn of a brief thread from the trace.
            if row["role"] == "brief" and (hidden[row["tid"]] or not attach_is_traced):
                continue
            with self.subTest(**row):
                stays = self.stays(db, row["tid"])
                path = f"{self.box.path}/{row['cgroup']}"
                self.assertIn(path, stays)
                # It has the leader's tid for a moment before the exec event says so.
                if row["role"] != "execed":
                    self.assertNotIn("(unknown)", stays)
                if row["role"] in ("worker", "brief"):
                    self.assertEqual(list(stays), [path])
                # Some kernels omit a few switches from the trace, or from their own count.
                slack = 2 + row["slices"] // 4
                self.assertGreaterEqual(stays[path]["switch_ins"], row["slices"] - slack)
                if row["role"] != "execed":
                    self.assertLessEqual(stays[path]["switch_ins"], row["slices"] + slack)
        roles = Counter(row["role"] for row in truth)
        self.assertEqual((roles["moved"], roles["execed"], roles["brief"]), (7, 1, 1))

        lives = query(db, "SELECT cgroup_id, removed FROM cgroups WHERE cgroup = ?",
                      f"{self.box.path}/again")
        self.assertEqual([life["removed"] for life in lives], [1, 1])
        homes = [scalar(db, "SELECT cgroup_id FROM task_latency WHERE tid = ?", row["tid"])
                 for row in truth if row["cgroup"] == "again"]
        self.assertEqual(homes, sorted(life["cgroup_id"] for life in lives))

    def test_perf_event_hierarchy(self):
        db, truth = self.run_load(self.box.perf_dir, *self.box.dirs)
        self.check_rows(db, truth)

    def test_cpu_hierarchy(self):
        db, truth = self.run_load(self.box.cpu_dir, self.box.cpu_dir)
        self.check_rows(db, truth)

    def test_a_removal_just_before_the_end_is_recorded(self):
        # After a burst of changes, the recorder puts the next ones off for a while.
        (self.box.perf_dir / "last").mkdir()
        self.record("-e", "none", "-o", "out.reel", "--", "sh", "-c",
                    f"cd {self.box.perf_dir}; seq 800 | xargs mkdir; sleep 0.2;"
                    " seq 800 | xargs rmdir; exec rmdir last")
        self.assertEqual(scalar(self.analyze("out.reel"), "SELECT removed FROM cgroups"
                                " WHERE cgroup = ?", f"{self.box.path}/last"), 1)

    def test_cgroup_made_and_removed_while_the_recorder_sleeps(self):
        tiny = self.box.perf_dir / "tiny"
        script = (f"kill -{signal.SIGSTOP.value} $PPID; sleep 0.1; mkdir -p {tiny}/deep; "
                  f"sh -c 'echo $$ | tee {tiny}/deep/cgroup.procs; sleep 0.01'; "
                  f"rmdir {tiny}/deep {tiny}; kill -{signal.SIGCONT.value} $PPID")
        result = self.record("-e", "none", "-G", self.box.perf_dir, "-o", "run.reel", "--",
                             "sh", "-c", script)
        if "feature.sample_cgroup" not in self.facts_that_hold("run.reel"):
            self.skipTest("needs PERF_SAMPLE_CGROUP")
        self.assertIn(f"{self.box.path}/tiny/deep",
                      self.stays(self.analyze("run.reel"), int(result.stdout)))

    def facts_that_hold(self, recording):
        text = self.perfreel("dump", recording, errors="replace").stdout
        return re.findall(r' fact key="([^"]*)" value="yes"', text)

    def test_threads_older_than_the_recording(self):
        busy = subprocess.Popen(["sh", "-c", "while :; do sleep 0.01; done"])
        self.addCleanup(busy.wait)
        self.addCleanup(busy.kill)
        (self.box.perf_dir / "cgroup.procs").write_text(str(busy.pid))
        self.record("-e", "none", "-G", self.box.perf_dir, "--interval", "300ms",
                    "--window", "150ms", "--time", "900ms", "-o", "run.reel")
        db = self.analyze("run.reel")
        self.assertEqual(list(self.stays(db, busy.pid)), [self.box.path])

    def test_pattern_that_matches_nothing_yet(self):
        result = self.record("-e", "none", "-G", f"{self.box.perf_dir}/late*", "-o", "run.reel",
                             "--", "sh", "-c", f"mkdir {self.box.perf_dir}/later; sleep 0.3")
        self.assertIn(f"matches {self.box.path}/late* yet", result.stderr)
        matched = query(self.analyze("run.reel"), "SELECT cgroup FROM cgroups WHERE matched")
        self.assertEqual(matched, [{"cgroup": f"{self.box.path}/later"}])
