# SPDX-License-Identifier: Apache-2.0
"""Pressure, weights, burst and names, from the running kernel's files to the database."""

import json
import re

import harness
from live import host

CONTAINER = "c0ffee00" * 8


class CgroupStateTest(host.LiveTestCase):
    def records(self, kind):
        """The state records of that kind for the sandbox, in either hierarchy."""
        dump = self.perfreel("dump", "--json", "run.reel").stdout
        lines = [json.loads(line) for line in dump.splitlines()]
        ids = {line["id"] for line in lines if line["type"] == "cgroup"
               and line["path"] == self.box.path}
        return [line for line in lines if line["type"] == kind and line["cgroup"] in ids]

    def test_pressure_adds_up_to_what_the_kernel_s_totals_gained(self):
        pressure = self.box.perf_dir / "cpu.pressure"
        if not pressure.exists():
            self.skipTest("needs PSI on cgroup v2")
        self.record("-e", "none", "--sched", "off", "-G", self.box.perf_dir, "--interval", "500ms",
                    "-o", "run.reel", "--", *self.schedload("neighbor", 1.2))
        total_us = int(re.search(r"some .* total=(\d+)", pressure.read_text())[1])
        ours_ns = harness.scalar(self.analyze("run.reel"), "SELECT sum(some_ns) FROM pressure "
                                 "WHERE cgroup = ? AND resource = 'cpu'", self.box.path)
        self.assertGreater(total_us, 100_000)
        self.assertEqual(ours_ns, total_us * 1000)

    def test_a_new_weight_and_burst_are_heard_of(self):
        v1 = (self.box.cpu_dir / "cpu.shares").exists()
        script = ("echo 512 >cpu.shares; echo 50000 >cpu.cfs_quota_us; echo 7000 >cpu.cfs_burst_us"
                  if v1 else "echo 50 >cpu.weight; echo 50000 >cpu.max; echo 7000 >cpu.max.burst")
        self.record("-e", "none", "-G", self.box.perf_dir, "-o", "run.reel", "--",
                    "sh", "-ec",
                    f'echo $$ >"$1"; cd "$0"; echo $$ >cgroup.procs; {script}; sleep 0.1',
                    self.box.cpu_dir, self.box.perf_dir / "cgroup.procs")
        self.assertEqual(self.records("cpu_stat")[-1]["burst_ns"], 7_000_000)
        self.assertEqual(harness.scalar(self.analyze("run.reel"), "SELECT weight FROM cgroups "
                                        "WHERE cgroup = ?", self.box.path), 50)

    def test_a_container_gets_the_name_of_its_log(self):
        (self.box.perf_dir / CONTAINER).mkdir()
        (self.tmp / "log/containers").mkdir(parents=True)
        (self.tmp / f"log/containers/web-0_shop_nginx-{CONTAINER}.log").symlink_to("/not/mounted")
        self.command("unshare", "--mount", "sh", "-ec", 'mount --bind log /var/log; exec "$@"',
                     "sh", harness.RECORDER, "-G", self.box.perf_dir / CONTAINER, "--time", "200ms",
                     "-o", "run.reel")
        self.assertEqual(harness.scalar(self.analyze("run.reel"), "SELECT name FROM cgroups "
                                        "WHERE cgroup = ?", f"{self.box.path}/{CONTAINER}"),
                         "shop/web-0/nginx")
