# SPDX-License-Identifier: Apache-2.0
"""The systemd unit is valid, and grants the recorder all that it uses."""

import os
import re
from typing import List, Set

import harness
from live.host import SCHEDLOAD, Sandbox, why_not_live
from package.installed import install_build

# What systemd's sys-kernel-tracing.mount does, in a mount namespace of the test's own.
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c",
                'mountpoint -q $0 || mount -t tracefs nodev $0 && exec "$@"', "/sys/kernel/tracing"]


class UnitTest(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = install_build(cls)
        cls.unit = cls.prefix / "lib/systemd/system/perfreel-record.service"

    def setting(self, name: str) -> List[str]:
        return re.findall(rf"^{name}=(.*)$", self.unit.read_text(), re.M)

    def exec_start(self, *flags: str) -> List[str]:
        """The unit's command, with these for $FLAGS, and the test's folder for its own."""
        (state,) = self.setting("StateDirectory")
        (line,) = self.setting("ExecStart")
        *words, last = line.split()
        self.assertEqual(last, "$FLAGS")
        words[words.index(f"/var/lib/{state}/")] = f"{self.tmp}/state/"
        return [*words, *flags]

    def with_its_capabilities(self) -> List[str]:
        if why_not_live():
            self.skipTest(why_not_live())
        self.assertEqual(self.setting("User") + self.setting("DynamicUser"), [])
        (names,) = self.setting("CapabilityBoundingSet")
        granted = names.lower().replace("cap_", "+").split()
        return [*WITH_TRACEFS, "setpriv", "--no-new-privs", "--inh-caps=-all",
                "--bounding-set=" + ",".join(["-all", *granted])]

    def system_calls(self, name: str) -> Set[str]:
        if not name.startswith("@"):
            return {name}
        lines = self.command("systemd-analyze", "syscall-filter", name).stdout.splitlines()[1:]
        return {call for line in lines if line.strip() and "#" not in line
                for call in self.system_calls(line.strip())}

    def test_systemd_accepts_it_without_a_remark(self):
        result = self.command("systemd-analyze", "verify", "--man=no", self.unit)
        self.assertNotIn(self.unit.name, result.stdout + result.stderr)

    def test_its_documentation_is_installed(self):
        pages = re.findall(r"man:(\S+)\((\d)\)", self.setting("Documentation")[0])
        self.assertTrue(pages)
        for name, section in pages:
            self.assertTrue((self.prefix / f"share/man/man{section}/{name}.{section}").exists())

    def test_it_records_10_s_in_60_into_bounded_space(self):
        self.assertRegex(" ".join(self.exec_start()), "--interval 60s --window 10s --keep 1G ")

    def test_the_other_capabilities_are_really_dropped(self):
        status = self.command(*self.with_its_capabilities(), "cat", "/proc/self/status").stdout
        held = int(re.search(r"CapEff:\s*(\w+)", status)[1], 16)
        (names,) = self.setting("CapabilityBoundingSet")
        self.assertEqual(bin(held).count("1"), len(names.split()))

    def test_its_capabilities_are_enough_for_each_source(self):
        confine = self.with_its_capabilities()
        for source in "tracefs", "perf":
            with self.subTest(source), Sandbox() as box:
                # The cgroups are the workload's own, so it needs no capability to join them.
                self.command(*confine, *self.exec_start("--source", source, "--host", source),
                             "--", SCHEDLOAD, "neighbor", "1", *box.dirs)
                db = self.analyze(*self.tmp.glob(f"state/{source}-*"))
                victim = f"{box.path}/victim"
                self.assertGreater(harness.scalar(
                    db, "SELECT waits FROM cgroup_latency WHERE cgroup = ?", victim), 0)
                self.assertGreater(harness.scalar(
                    db, "SELECT total FROM counter_stats WHERE cgroup = ? AND event = 'task-clock'",
                    victim), 0)
                self.assertEqual(harness.query(
                    db, "SELECT * FROM errors WHERE errno IN (1, 13)"), [], "EPERM or EACCES")

    def test_being_stopped_as_systemd_does_is_no_error(self):
        # timeout too sends SIGTERM and then SIGCONT.
        self.command(*self.with_its_capabilities(), "timeout", "--preserve-status", "4",
                     *self.exec_start("--window", "100ms"))
        db = self.analyze(self.tmp / "state")
        end_ns = harness.scalar(db, "SELECT max(end_ns) FROM sources")
        self.assertEqual(harness.query(
            db, "SELECT operation FROM errors WHERE time_ns > ?", end_ns - 100_000_000), [])

    def test_its_filter_allows_every_system_call_that_is_made(self):
        allowed: Set[str] = set()
        for rule in self.setting("SystemCallFilter"):
            calls = {call for name in rule.lstrip("~").split() for call in self.system_calls(name)}
            allowed = allowed - calls if rule.startswith("~") else allowed | calls
        self.assertFalse(allowed & {"mount", "bpf", "init_module"})
        flags = "--interval 1s --window 400ms --rotate 1s --keep 2s --time 4s".split()
        self.command(*self.with_its_capabilities(), "strace", "-f", "-o", "calls",
                     *self.exec_start(*flags))
        made = set(re.findall(r"^\d+ +(\w+)\(", (self.tmp / "calls").read_text(), re.M))
        self.assertIn("perf_event_open", made)
        self.assertEqual(made - allowed, set())
        self.assertTrue(os.listdir(self.tmp / "state"))
