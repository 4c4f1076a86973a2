# SPDX-License-Identifier: Apache-2.0
"""Counters on the running kernel, against perf stat and the kernel's own accounting."""

import collections
import resource
import shutil

import harness
from live import host

COUNTLOAD = harness.TOOLS / "countload"


class CountersTest(host.LiveTestCase):
    def child(self, name):
        (self.box.perf_dir / name).mkdir()
        return self.box.perf_dir / name

    def count(self, *args, **options):
        """Records counters alone. Returns the database and what the command printed."""
        result = self.record("--sched", "off", "-o", "run.reel", *args, **options)
        return self.analyze("run.reel"), result.stdout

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

    def test_counts_agree_with_perf_stat(self):
        work = self.child("work")
        events = ["task-clock", "context-switches", "page-faults"]
        db, _ = self.count("-G", work, "--interval", "100ms", "--",
                           *self.perf_stat(events, "work"), COUNTLOAD, work, 100)
        ours, theirs = self.totals(db, "work"), self.perf_values()
        ours["task-clock"] /= 1e6
        for event in events:
            self.assertGreater(ours[event], 10)
            self.assertAlmostEqual(ours[event] / float(theirs[event]), 1, delta=0.02, msg=event)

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
        db, printed = self.count("-G", f"{self.box.path}/*", "--interval", "50ms",
                                 "-e", "sched:sched_process_fork,{faults,faults:u}",
                                 "--", COUNTLOAD, work, 30)
        totals = self.totals(db, "parent")
        self.assertEqual(totals["sched:sched_process_fork"], 2 * 30)
        self.assertAlmostEqual(totals["page-faults"] / int(printed.split()[0]), 1, delta=0.05)
        self.assertGreaterEqual(totals["faults:u"], 30 * 500)
        self.assertEqual(set(self.totals(db, "idle").values()), {0})

    def test_a_removed_cgroup_keeps_its_sample_and_disturbs_no_other(self):
        leaving, staying = self.child("leaving"), self.child("staying")
        script = '"$0" "$1" 5 && rmdir "$1" && "$0" "$2" 7 && sleep 0.3'
        db, _ = self.count("-G", f"{self.box.path}/*", "--interval", "1h",
                           "-e", "sched:sched_process_fork", "--",
                           "sh", "-c", script, COUNTLOAD, leaving, staying)
        rows = harness.query(db, "SELECT value, status FROM counter_samples ORDER BY cgroup")
        self.assertEqual(rows, [{"value": 10, "status": "partial"}, {"value": 14, "status": "ok"}])
        self.assertEqual(harness.query(db, "SELECT * FROM errors WHERE event != ''"), [])

    def test_a_new_cgroup_is_counted_at_once(self):
        script = 'mkdir "$1" && "$0" "$1" 5 1000'
        db, _ = self.count("-G", f"{self.box.path}/*", "--interval", "1h",
                           "-e", "sched:sched_process_fork", "--",
                           "sh", "-c", script, COUNTLOAD, self.box.perf_dir / "new")
        self.assertEqual(harness.query(db, "SELECT value, status FROM counter_samples"),
                         [{"value": 10, "status": "partial"}])

    def test_a_thousand_cgroups_take_turns(self):
        for i in range(1000):
            self.child(str(i))
        # A round takes more windows on more CPUs, and a busy machine misses some.
        for seconds in (3, 12, 48):
            db, _ = self.count(
                "-G", f"{self.box.path}/*", "-e", "task-clock,cs,migrations,faults",
                "--interval", "100ms", "--time", f"{seconds}s", "-f",
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
            rows = harness.query(db, "SELECT cgroup, window_id, status FROM counter_samples "
                                 "WHERE event = 'page-faults'")
            turns = collections.Counter({row["cgroup"]: 0 for row in rows})
            turns.update(row["cgroup"] for row in rows if row["status"] in ("ok", "partial"))
            if min(turns.values()):
                break
        skipped = sum(row["status"] == "skipped" for row in rows)
        self.assertEqual(len(rows), 1000 * len({row["window_id"] for row in rows}))
        self.assertEqual(sum(turns.values()) + skipped, len(rows))
        self.assertGreater(skipped, 0)
        self.assertGreater(min(turns.values()), 0)
        self.assertLessEqual(max(turns.values()) - min(turns.values()), 1)
