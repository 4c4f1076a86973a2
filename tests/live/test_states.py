# SPDX-License-Identifier: Apache-2.0
"""Thread states and wakers on this kernel, against processes that time their own absences."""

import tempfile

import harness
from harness import query
from live.host import SWITCH_IN_NS, LiveTestCase, hierarchy, remove_tree


class Absences(LiveTestCase):
    def absence(self, state, kind, *args, seconds=0.5):
        """Holds the subject's time in the state to its own figure, and gives its waker."""
        result = self.record("-o", "out.reel", "-e", "none", "--",
                             harness.TOOLS / "absentload", kind, seconds, *args)
        self.db = self.analyze("out.reel")
        self.subject, waker, absent_ns = map(int, result.stdout.split())
        self.hidden = self.hidden_wait_ns("out.reel", self.db)
        times = {row["state"]: row["ns"] for row in query(
            self.db, "SELECT state, sum(time_ns) AS ns FROM task_time WHERE tid = ? GROUP BY 1",
            self.subject)}
        self.assertGreater(absent_ns, seconds * 1e9 / 20)
        # The kernel ends each absence a little before its tracepoint, and fsync has thousands.
        wakeups = harness.scalar(self.db, "SELECT sum(switch_ins) FROM task_latency WHERE tid = ?",
                                 self.subject)
        self.assertAlmostEqual(times.get(state, 0), absent_ns,
                               delta=absent_ns / 20 + SWITCH_IN_NS * wakeups, msg=times)
        return waker

    def assert_woken_across_cpus(self, waker):
        """The subject ran on CPU 0 after its longest absence, and the waker on CPU 1 before."""
        # A turn whose start the kernel omitted has neither a wait nor a run.
        if self.hidden[self.subject] or self.hidden[waker]:
            return
        (wait,) = query(self.db, """
            SELECT start_ns, cpu, waker_tid FROM (
                SELECT *, start_ns - lag(start_ns) OVER (ORDER BY start_ns) AS away_ns
                FROM waits WHERE tid = ?)
            ORDER BY away_ns DESC LIMIT 1""", self.subject)
        (run,) = query(self.db, "SELECT cpu FROM runs WHERE tid = ? AND start_ns <= ?"
                       " ORDER BY start_ns DESC LIMIT 1", waker, wait["start_ns"])
        self.assertEqual((wait["waker_tid"], wait["cpu"], run["cpu"]), (waker, 0, 1))

    def source(self):
        return harness.scalar(self.db, "SELECT value FROM facts WHERE key = 'trace_source'")

    def longest_off_cpu(self):
        (row,) = query(self.db, "SELECT * FROM off_cpu WHERE tid = ?"
                       " ORDER BY duration_ns DESC LIMIT 1", self.subject)
        return row


class States(Absences):
    def test_sleep(self):
        self.absence("sleeping", "sleep")
        if not self.hidden[self.subject]:
            (last,) = query(self.db, "SELECT waker_tid FROM waits WHERE tid = ? AND kind = 'wakeup'"
                            " ORDER BY start_ns DESC LIMIT 1", self.subject)
            self.assertIsNone(last["waker_tid"])

    def test_pipe(self):
        self.assert_woken_across_cpus(self.absence("sleeping", "pipe"))

    def test_vfork(self):
        waker = self.absence("blocked", "vfork")
        self.assert_woken_across_cpus(waker)
        row = self.longest_off_cpu()
        self.assertEqual((row["state"], row["waker_tid"]), ("blocked", waker))
        if self.source() == "bpf":
            self.assertRegex(row["function"], "vfork|kernel_clone")
            self.assertEqual(row["io"], 0)

    def test_signal(self):
        waker = self.absence("stopped", "stop")
        self.assert_woken_across_cpus(waker)
        row = self.longest_off_cpu()
        self.assertEqual((row["state"], row["waker_tid"]), ("stopped", waker))

    def freeze(self, directories, *args):
        for directory in directories:
            directory.mkdir(parents=True, exist_ok=True)
        procs = ":".join(str(directory / "cgroup.procs") for directory in directories)
        self.assert_woken_across_cpus(self.absence("stopped", "freeze", procs, *args))
        self.assertEqual(self.longest_off_cpu()["state"], "stopped")

    def test_freezers(self):
        """Each that this host has."""
        roots = {hierarchy("freezer"), hierarchy("perf_event")} - {None}
        tried = 0
        for root in sorted(roots):
            top = root / self.box.path[1:]
            top.mkdir(exist_ok=True)
            self.addCleanup(remove_tree, top)
            for name, *words in (("freezer.state", "FROZEN", "THAWED"), ("cgroup.freeze", 1, 0)):
                if (top / name).exists():
                    tried += 1
                    with self.subTest(name):
                        self.freeze({top / name[:3], self.box.perf_dir / name[:3]},
                                    top / name[:3] / name, *words)
                    for path in self.tmp.glob("out.*"):
                        path.unlink()
        self.assertGreater(tried, 0)


class Disk(Absences):
    def test_fsync(self):
        # The usual folder for temporary files may be in memory.
        with tempfile.NamedTemporaryFile(dir=harness.BUILD) as file:
            self.absence("blocked", "fsync", file.name, seconds=0.15)
        if self.source() == "bpf":
            self.assertEqual(harness.scalar(self.db, "SELECT max(io) FROM off_cpu WHERE tid = ?",
                                            self.subject), 1)
