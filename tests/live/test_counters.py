# SPDX-License-Identifier: Apache-2.0
"""Counters on the running kernel, against perf stat and the kernel's own accounting."""

import collections
import math
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import harness
from live import host, omissions

COUNTLOAD = harness.TOOLS / "countload"
FORKS = "sched:sched_process_fork"


class Counting:
    method: str
    switch_ns = 0  # how much of each switch it counts and perf does not

    def child(self, name):
        (self.box.perf_dir / name).mkdir()
        return self.box.perf_dir / name

    def count(self, *args, **options):
        """Records counters alone. Returns the database and what the command printed."""
        result = self.record("--sched", "off", "--counters", self.method, "-o", "run.reel",
                             *args, **options)
        return self.analyze("run.reel"), result.stdout

    def count_traced(self, *args):
        """The same, and by how many forks shared counters may be off: see omissions.py."""
        db, printed = self.count("--sched", "always", *args)
        switches = [event for event in self.events("run.reel") if event["name"] == "sched_switch"]
        switches.sort(key=lambda event: event["time_ns"])
        # Each switch that was not reported can misplace one turn, which holds at most one fork.
        return db, printed, len(omissions.blind_spells(switches)) * (self.method == "shared")

    def totals(self, db, name):
        rows = harness.query(db, "SELECT event, total FROM counter_stats WHERE cgroup = ?",
                             f"{self.box.path}/{name}")
        return {row["event"]: row["total"] for row in rows}

    def statuses(self, db, name, event):
        return [row["status"] for row in harness.query(
            db, "SELECT status FROM counter_samples WHERE cgroup = ? AND event = ? "
            "ORDER BY start_ns", f"{self.box.path}/{name}", event)]

    def perf_stat(self, events, name):
        """The start of a command that counts with perf, into perf.csv."""
        if not shutil.which("perf"):
            self.skipTest("needs perf")
        cgroups = ",".join([f"{self.box.path[1:]}/{name}"] * len(events))
        return ["env", "LC_ALL=C", "perf", "stat", "-a", "-x,", "-o", "perf.csv",
                "-e", ",".join(events), "-G", cgroups, "--"]

    def perf_values(self):
        rows = [line.split(",") for line in (self.tmp / "perf.csv").read_text().splitlines()]
        return {row[2]: row[0] for row in rows if len(row) > 2}


class EitherMethod(Counting):
    """What both values of --counters must do."""

    def test_counts_agree_with_perf_stat(self):
        work = self.child("work")
        events = ["task-clock", "context-switches", "page-faults"]
        events += ["msr/tsc/"] * Path("/sys/bus/event_source/devices/msr/events/tsc").exists()
        db, _ = self.count("-G", work, "--interval", "100ms", "-e", ",".join(events), "--",
                           *self.perf_stat(events, "work"), COUNTLOAD, work, 200)
        ours, theirs = self.totals(db, "work"), self.perf_values()
        switching = self.switch_ns * ours["context-switches"] / ours["task-clock"]
        ours["task-clock"] /= 1e6
        for event in events:
            self.assertGreater(ours[event], 10)
            ratio = ours[event] / float(theirs[event])
            self.assertGreater(ratio, 0.98, event)
            self.assertLess(ratio, 1.02 + switching * (event in ("task-clock", "msr/tsc/")), event)

    def test_migrations_are_the_moved_threads_own(self):
        work = self.child("work")
        script = ("import os, sys\n"
                  "cpus = sorted(os.sched_getaffinity(0))\n"
                  "os.sched_setaffinity(0, cpus[1:2])\n"
                  "with open(sys.argv[1], 'w') as procs: procs.write('0')\n"
                  "for i in range(1000): os.sched_setaffinity(0, [cpus[i % 2]])\n")
        db, _ = self.count("-G", work, "-e", "migrations", "--",
                           sys.executable, "-c", script, work / "cgroup.procs")
        self.assertAlmostEqual(self.totals(db, "work")["cpu-migrations"], 1000, delta=10)

    def test_a_running_thread_that_is_moved_counts_where_it_is(self):
        first, second = self.child("first"), self.child("second")
        script = ('sh -c "while :; do :; done" & echo $! >"$0"; sleep 0.3; echo $! >"$1"; '
                  'sleep 0.3; kill -STOP $!; cut -d" " -f1 /proc/$!/schedstat; kill -9 $!')
        db, printed = self.count("-G", f"{self.box.path}/*", "--interval", "1h", "-e", "task-clock",
                                 "--", "sh", "-c", script, first / "cgroup.procs",
                                 second / "cgroup.procs")
        for name in "first", "second":
            self.assertGreater(self.totals(db, name)["task-clock"], int(printed) / 5)

    def test_a_pause_counts_nothing_and_a_window_all(self):
        work = self.child("work")
        spinner = subprocess.Popen(["sh", "-c", "while :; do :; done"])
        self.addCleanup(spinner.wait)
        self.addCleanup(spinner.kill)
        (work / "cgroup.procs").write_text(str(spinner.pid))
        db, _ = self.count("-G", work, "-G", "/", "--interval", "300ms", "--window", "100ms",
                           "--time", "800ms", "-e", "task-clock")
        rows = harness.query(db, "SELECT cgroup, sum(value) * 1.0 / sum(duration_ns) AS cpus "
                             "FROM counter_samples GROUP BY cgroup ORDER BY cgroup")
        # The root has the idle task too.
        self.assertAlmostEqual(rows[0]["cpus"] / os.sysconf("SC_NPROCESSORS_ONLN"), 1, delta=0.2)
        self.assertTrue(0 < rows[1]["cpus"] < 1.2, rows)

    def test_ipc_with_a_pmu_and_not_supported_without(self):
        work = self.child("work")
        db, _ = self.count("-G", work, "--interval", "1h", "--",
                           *self.perf_stat(["cycles", "instructions"], "work"),
                           COUNTLOAD, work, 50)
        theirs = self.perf_values()
        ipc = harness.scalar(db, "SELECT max(ipc) FROM cgroup_metrics WHERE cgroup = ?",
                             f"{self.box.path}/work")
        if "<not supported>" in theirs.values():
            self.assertEqual(self.statuses(db, "work", "cycles"), ["not_supported"])
            self.assertIsNone(self.totals(db, "work")["cycles"])
            self.assertIsNone(ipc)
        else:
            expected = float(theirs["instructions"]) / float(theirs["cycles"])
            self.assertAlmostEqual(ipc / expected, 1, delta=0.2)

    def test_tracepoints_aliases_and_descendants(self):
        self.child("parent")
        self.child("idle")
        work = self.child("parent/work")
        db, printed, unseen = self.count_traced(
            "-G", f"{self.box.path}/*", "--interval", "50ms",
            "-e", "sched:sched_process_fork,{faults,faults:u}", "--", COUNTLOAD, work, 30)
        totals = self.totals(db, "parent")
        self.assertAlmostEqual(totals["sched:sched_process_fork"], 2 * 30, delta=unseen)
        self.assertAlmostEqual(totals["page-faults"] / int(printed.split()[0]), 1,
                               delta=0.05 + unseen / 30)
        self.assertGreaterEqual(totals["faults:u"], (30 - unseen) * 500)
        self.assertEqual(set(self.totals(db, "idle").values()), {0})

    def test_a_removed_cgroup_keeps_its_sample_and_disturbs_no_other(self):
        leaving, staying = self.child("leaving"), self.child("staying")
        script = '"$0" "$1" 5 && rmdir "$1" && "$0" "$2" 7 && sleep 0.3'
        db, _, unseen = self.count_traced("-G", f"{self.box.path}/*", "--interval", "1h",
                                          "-e", "sched:sched_process_fork", "--",
                                          "sh", "-c", script, COUNTLOAD, leaving, staying)
        self.assertAlmostEqual(self.totals(db, "leaving")[FORKS], 10, delta=unseen)
        self.assertAlmostEqual(self.totals(db, "staying")[FORKS], 14, delta=unseen)
        self.assertEqual(self.statuses(db, "leaving", FORKS), ["partial"])
        self.assertIn(self.statuses(db, "staying", FORKS), [["ok"]] + [["partial"]] * unseen)
        self.assertEqual(harness.query(db, "SELECT * FROM errors WHERE event != ''"), [])

    def test_a_new_cgroup_is_counted_at_once(self):
        script = 'mkdir "$1" && "$0" "$1" 5 1000'
        db, _, unseen = self.count_traced("-G", f"{self.box.path}/*", "--interval", "1h",
                                          "-e", "sched:sched_process_fork", "--",
                                          "sh", "-c", script, COUNTLOAD, self.box.perf_dir / "new")
        self.assertAlmostEqual(self.totals(db, "new")[FORKS], 10, delta=unseen)
        self.assertEqual(self.statuses(db, "new", FORKS), ["partial"])


class CgroupCountersTest(EitherMethod, host.LiveTestCase):
    method = "cgroup"

    def windows_in(self, recording):
        found = re.search(r" windows +(\d+)", self.perfreel("info", recording, status=None).stdout)
        return int(found[1]) if found else 0

    def test_a_thousand_cgroups_take_turns(self):
        for i in range(1000):
            self.child(str(i))
        # A round is a number of windows, however long they take: four events on each CPU for
        # each cgroup, in no less than three quarters of the descriptors.
        windows = math.ceil(1000 / (768 // (4 * os.cpu_count())))
        with subprocess.Popen(
                [harness.RECORDER, "-q", "--sched", "off", "--counters", self.method,
                 "-G", f"{self.box.path}/*", "-e", "task-clock,cs,migrations,faults",
                 "--interval", "100ms", "-o", self.tmp / "run.reel", "--", "cat"],
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
                stdin=subprocess.PIPE) as recorder:
            self.wait_for(lambda: self.windows_in("run.reel") >= windows, pause_s=0.3)
        self.assertEqual(recorder.returncode, 0)
        db = self.analyze("run.reel")
        rows = harness.query(db, "SELECT cgroup, window_id, status FROM counter_samples "
                             "WHERE event = 'page-faults'")
        turns = collections.Counter({row["cgroup"]: 0 for row in rows})
        turns.update(row["cgroup"] for row in rows if row["status"] in ("ok", "partial"))
        skipped = sum(row["status"] == "skipped" for row in rows)
        self.assertEqual(len(rows), 1000 * len({row["window_id"] for row in rows}))
        self.assertEqual(sum(turns.values()) + skipped, len(rows))
        self.assertGreater(skipped, 0)
        self.assertGreater(min(turns.values()), 0)
        self.assertLessEqual(max(turns.values()) - min(turns.values()), 1)


class SharedCountersTest(EitherMethod, host.LiveTestCase):
    method = "shared"
    # The kernel stops a cgroup's own events while it switches, and shared ones run on.
    switch_ns = 1000

    def test_all_of_a_thousand_cgroups_are_counted_in_each_window(self):
        for i in range(1000):
            self.child(str(i))
        db, _ = self.count("-G", f"{self.box.path}/*", "--interval", "200ms", "--max-fds",
                           max(256, 8 * os.cpu_count()), "--",
                           COUNTLOAD, self.box.perf_dir / "777", 30)
        rows = harness.query(db, "SELECT count(value) AS counted, sum(value > 0) AS busy FROM "
                             "counter_samples WHERE event = 'task-clock' GROUP BY window_id")
        self.assertEqual({row["counted"] for row in rows}, {1000})
        self.assertEqual(max(row["busy"] for row in rows), 1)
        self.assertGreater(self.totals(db, "777")["page-faults"], 0)

    def test_auto_shares_or_says_why_not(self):
        plan = self.record("--dry-run", "--sched", "off").stdout
        self.assertIn("shared counters:", plan)
        events = ",".join(f"software/config=2,name=f{i}/u" for i in range(33))
        plan = self.record("--dry-run", "--sched", "off", "-e", events).stdout
        self.assertIn("not shared: at most 32 events", plan)
        refusal = self.record("--dry-run", "--counters", "shared", "-e", events, status=1).stderr
        self.assertIn("at most 32 events", refusal)

    def test_nothing_stays_loaded_after_a_kill(self):
        recorder = subprocess.Popen([harness.RECORDER, "--counters", "shared", "--sched", "off",
                                     "-o", self.tmp / "run.reel", "--", "cat"],
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        with recorder:
            recorder.stdin.write(b"\n")
            recorder.stdout.readline()
            info = self.command("grep", "-rs", "prog_id", f"/proc/{recorder.pid}/fdinfo",
                                status=None).stdout
            recorder.kill()
        programs = set(re.findall(r"prog_id:\s*(\d+)", info))
        self.assertEqual(len(programs), 5)
        self.wait_for(lambda: programs.isdisjoint(
            re.findall(r"^(\d+):", self.command("bpftool", "prog").stdout, re.M)))
