# SPDX-License-Identifier: Apache-2.0
"""The systemd units are valid, and grant their commands all that they use."""

import os
import re
from typing import List, Set

import harness
from live.host import SCHEDLOAD, Sandbox, why_not_live
from package.installed import install_build

# What systemd's sys-kernel-tracing.mount does, in a mount namespace of the test's own.
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c",
                'mountpoint -q $0 || mount -t tracefs nodev $0 && exec "$@"', "/sys/kernel/tracing"]
UID = 61234  # stands in for the user and group "perfreel"


class AnyUnit:
    name: str

    @classmethod
    def setUpClass(cls):
        cls.prefix = install_build(cls)
        cls.unit = cls.prefix / f"lib/systemd/system/{cls.name}.service"

    def setting(self, name: str) -> List[str]:
        return re.findall(rf"^{name}=(.*)$", self.unit.read_text(), re.M)

    def words(self, line: str) -> List[str]:
        """Those of a command, with the test's folder for /var/lib."""
        return line.lstrip("-+").replace("/var/lib/", f"{self.tmp}/").split()

    def exec_start(self, *flags: str) -> List[str]:
        """The unit's command, with these for $FLAGS."""
        (line,) = self.setting("ExecStart")
        *words, last = self.words(line)
        self.assertEqual(last, "$FLAGS")
        return [*words, *flags]

    def calls_made(self, *command: str) -> Set[str]:
        """@command has "strace" where the tracing is to begin."""
        at = command.index("strace") + 1
        log = self.tmp / "calls"
        log.touch()
        log.chmod(0o666)
        self.command(*command[:at], "-f", "-o", log, *command[at:])
        return set(re.findall(r"^\d+ +(\w+)\(", log.read_text(), re.M))

    def denied(self, calls: Set[str], knows_groups: bool = True) -> Set[str]:
        """Those of @calls that the filter denies. Its first line says which kind of list it is."""
        rules = self.setting("SystemCallFilter")
        denied = set() if rules[0].startswith("~") else calls
        for rule in rules:
            named = {call for name in rule.lstrip("~").split()
                     if knows_groups or not name.startswith("@")
                     for call in self.system_calls(name)}
            denied = denied | named if rule.startswith("~") else denied - named
        return denied & calls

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


class RecorderUnitTest(AnyUnit, harness.TestCase):
    name = "perfreel-record"

    def with_its_capabilities(self) -> List[str]:
        if why_not_live():
            self.skipTest(why_not_live())
        self.assertEqual(self.setting("User") + self.setting("DynamicUser"), [])
        (names,) = self.setting("CapabilityBoundingSet")
        granted = names.lower().replace("cap_", "+").split()
        return [*WITH_TRACEFS, "setpriv", "--no-new-privs", "--inh-caps=-all",
                "--bounding-set=" + ",".join(["-all", *granted])]

    def test_it_traces_all_the_time_unless_given_a_duty_cycle(self):
        confine = self.with_its_capabilities()
        plan = self.command(*confine, *self.exec_start("--dry-run")).stdout
        self.assertIn("1.00 s in every 1.00 s", plan)
        self.assertRegex(plan, r"keeping 1(\.0+)? GiB")
        self.assertIn("shared counters", plan)
        for flags, schedule in (("--interval 60s --window 10s", "10.0 s in every 60.0 s"),
                                ("--window 30s", "30.0 s in every 60.0 s"),
                                ("--interval 20s", "10.0 s in every 20.0 s")):
            plan = self.command(*confine, *self.exec_start(*flags.split(), "--dry-run")).stdout
            self.assertIn(schedule, plan)

    def test_the_other_capabilities_are_really_dropped(self):
        status = self.command(*self.with_its_capabilities(), "cat", "/proc/self/status").stdout
        held = int(re.search(r"CapEff:\s*(\w+)", status)[1], 16)
        (names,) = self.setting("CapabilityBoundingSet")
        self.assertEqual(bin(held).count("1"), len(names.split()))

    def test_its_capabilities_are_enough_for_each_source(self):
        confine = self.with_its_capabilities()
        for source in "bpf", "tracefs", "perf":
            with self.subTest(source), Sandbox() as box:
                # The cgroups are the workload's own, so it needs no capability to join them.
                self.command(*confine, *self.exec_start("--source", source, "--host", source),
                             "--", SCHEDLOAD, "neighbor", "1", *box.dirs)
                db = self.analyze(*self.tmp.glob(f"perfreel/{source}-*"))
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
        db = self.analyze(self.tmp / "perfreel")
        end_ns = harness.scalar(db, "SELECT max(end_ns) FROM sources")
        self.assertEqual(harness.query(
            db, "SELECT operation FROM errors WHERE time_ns > ?", end_ns - 100_000_000), [])

    def test_its_filter_allows_every_system_call_that_is_made_under_any_systemd(self):
        flags = "--interval 1s --window 400ms --rotate 1s --keep 2s --time 4s".split()
        made = self.calls_made(*self.with_its_capabilities(), "strace", *self.exec_start(*flags))
        self.assertLessEqual({"perf_event_open", "bpf"}, made)
        harmful = {"mount", "init_module", "socket", "ptrace", "syslog", "setns"}
        # Before 231 systemd has no groups, and before 239 not all of them.
        for knows_groups in True, False:
            self.assertEqual(self.denied(made | harmful, knows_groups), harmful)
        self.assertTrue(os.listdir(self.tmp / "perfreel"))


class WatchUnitTest(AnyUnit, harness.TestCase):
    name = "perfreel-watch"

    def setUp(self):
        if why_not_live():
            self.skipTest(why_not_live())
        super().setUp()
        for folder in self.prefix, self.tmp:
            folder.chmod(0o755)

    def as_user(self, uid: int) -> List[str]:
        return ["setpriv", "--no-new-privs", "--bounding-set=-all", "--clear-groups",
                f"--reuid={uid}", f"--regid={uid}"]

    def prepare(self) -> None:
        """What systemd does before it starts the command."""
        for line in self.setting("ExecStartPre"):
            self.assertIn("+", line[:2])
            self.command(*[UID if word == "perfreel" else word for word in self.words(line)])
        (state,) = self.setting("StateDirectory")
        (self.tmp / state).mkdir(0o750)
        os.chown(self.tmp / state, UID, UID)

    def record(self) -> None:
        self.command(self.prefix / "bin/perfreel-record", "--time", "300ms", "-o", "perfreel/",
                     umask=0o077)

    def test_its_user_is_made_and_has_no_capability(self):
        (user,) = self.setting("User")
        (self.tmp / "etc").mkdir()
        self.command("systemd-sysusers", f"--root={self.tmp}",
                     self.prefix / "lib/sysusers.d/perfreel.conf")
        self.assertRegex((self.tmp / "etc/passwd").read_text(), rf"(?m)^{user}:x:[1-9]")
        self.assertEqual(self.setting("CapabilityBoundingSet"), [""])

    def test_it_reads_old_and_new_recordings_and_no_other_user_can(self):
        self.record()
        self.prepare()
        self.record()
        made = self.calls_made(*self.as_user(UID), "strace", *self.exec_start("--time", "3s"))
        self.assertEqual(self.denied(made), set())
        files = list(self.tmp.glob("perfreel/*"))
        self.assertEqual(harness.scalar(self.tmp / "perfreel-watch/host.db",
                                        "SELECT count(DISTINCT path) FROM sources"), len(files))
        for file in files:
            self.assertEqual(file.stat().st_mode & 0o777, 0o640)
            self.command(*self.as_user(UID + 1), "cat", file, status=1)
            self.command(*self.as_user(UID), "rm", "-f", file, status=1)
