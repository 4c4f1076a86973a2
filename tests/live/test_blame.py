# SPDX-License-Identifier: Apache-2.0
"""Blame and throttling on the running kernel, against what the kernel itself reports."""

import os
import subprocess
import time

from harness import RECORDER, query
from live.host import LiveTestCase, cpu_stat, parse_truth, set_quota


def kernel_throttled_ns(directory):
    stat = cpu_stat(directory)
    return stat["throttled_time"] if "throttled_time" in stat else stat["throttled_usec"] * 1000


class Blame(LiveTestCase):
    def setUp(self):
        super().setUp()
        # The scenarios are about who else is on a CPU, so the rest of the host must give way.
        self.box.favour()

    def run_scenario(self, scenario):
        result = self.record("-o", "out.reel", "--", *self.schedload(scenario, 3))
        self.db = self.analyze("out.reel")
        return {row["cgroup"]: row for row in parse_truth(result.stdout) if row["role"] == "worker"}

    def blame(self, name):
        """A cgroup's blame, by culprit or else by cause."""
        rows = query(self.db, "SELECT coalesce(culprit, cause) AS who, wait_ns FROM blame"
                     " WHERE cgroup = ?", f"{self.box.path}/{name}")
        self.assertTrue(rows)
        return {row["who"].replace(f"{self.box.path}/", ""): row["wait_ns"] for row in rows}

    def assert_throttled(self, name, kernel_ns):
        self.assertGreater(kernel_ns, 10**9)
        self.assertAlmostEqual(self.blame(name)["throttled"], kernel_ns, delta=kernel_ns / 10)

    def test_neighbor(self):
        self.run_scenario("neighbor")
        blame = self.blame("victim")
        self.assertGreaterEqual(blame["culprit"], 0.9 * sum(blame.values()))
        self.assertLessEqual(blame.get("bystander", 0), 0.02 * sum(blame.values()))
        self.assertNotIn("throttled", blame)

    def test_throttle(self):
        truth = self.run_scenario("throttle")
        self.assert_throttled("capped", truth["capped"]["throttled_ns"])
        self.assertNotIn("throttled", self.blame("free"))

    def test_both(self):
        truth = self.run_scenario("both")["capped"]
        self.assert_throttled("capped", truth["throttled_ns"])
        self.assertAlmostEqual(self.blame("capped")["rival"],
                               truth["wait_ns"] - truth["throttled_ns"],
                               delta=truth["throttled_ns"] / 10)
        self.assertNotIn("throttled", self.blame("rival"))

    def assert_crowd_throttled(self, scenario):
        """Each CPU of the quota has one hog, so those were throttled as long as cpu.stat says."""
        truth = self.run_scenario(scenario)
        hogs = [name for name in truth if name.startswith("pod/hog")]
        kernel_ns = max(truth[name]["throttled_ns"] for name in hogs)
        self.assertGreater(kernel_ns, 10**9)
        self.assertAlmostEqual(sum(self.blame(name)["throttled"] for name in hogs), kernel_ns,
                               delta=kernel_ns / 10)
        nappers = self.blame("pod/nappers")
        self.assertEqual(max(nappers, key=nappers.get), "throttled")

    def test_crowded_quota(self):
        self.assert_crowd_throttled("crowd")

    def test_crowded_quota_on_two_cpus(self):
        self.assert_crowd_throttled("crowds")

    def make_cgroup(self, name):
        for directory in self.box.dirs:
            (directory / name).mkdir()

    def start_hog(self, name):
        hog = subprocess.Popen(["sh", "-c", "echo; read line; while :; do :; done"],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        # Or its start-up might be throttled before the recording.
        with hog.stdout:
            hog.stdout.readline()
        self.addCleanup(hog.wait)
        self.addCleanup(hog.kill)
        os.sched_setaffinity(hog.pid, {min(os.sched_getaffinity(0))})
        for directory in self.box.dirs:
            (directory / name / "cgroup.procs").write_text(str(hog.pid))
        return hog

    def run_hogs(self, *names):
        """Records hogs on one CPU, from before they start until after they have ended. Gives
        the kernel's throttled time for the first one's top cgroup."""
        hogs = [self.start_hog(name) for name in names]
        with subprocess.Popen([RECORDER, "-o", "out.reel", "--", "sh", "-c", "echo; read line"],
                              cwd=self.tmp, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as recorder:
            recorder.stdout.readline()
            for hog in hogs:
                hog.stdin.close()
            time.sleep(3)
            for hog in hogs:
                hog.kill()
                hog.wait()
            # Not later: an exit that overruns the quota leaves an empty queue throttled.
            kernel_ns = kernel_throttled_ns(self.box.cpu_dir / names[0].split("/")[0])
            recorder.communicate(b"\n")
        self.assertEqual(recorder.returncode, 0)
        self.db = self.analyze("out.reel")
        return kernel_ns

    def test_quota_on_a_parent(self):
        for name in ("pod", "pod/app", "rival"):
            self.make_cgroup(name)
        set_quota(self.box.cpu_dir / "pod", 20000)
        self.assert_throttled("pod/app", self.run_hogs("pod/app", "rival"))
        self.assertNotIn("throttled", self.blame("rival"))

    def test_quota_never_reached(self):
        for name in ("roomy", "rival"):
            self.make_cgroup(name)
        set_quota(self.box.cpu_dir / "roomy", 80000)
        self.assertEqual(self.run_hogs("roomy", "rival", "rival"), 0)
        self.assertNotIn("throttled", self.blame("roomy"))
