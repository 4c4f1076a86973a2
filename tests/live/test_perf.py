# SPDX-License-Identifier: Apache-2.0
"""What this machine's perf writes, against perfreel's own recorder and against itself."""

import os
import re
import shutil

import captures
import harness
from live import host

EVENTS = ",".join(f"sched:sched_{name}" for name in (
    "switch", "wakeup", "wakeup_new", "migrate_task", "process_fork"))
RECORD = ("record", "-a", "-c", 1, "-m", "8M", "-N", "-B", "--no-bpf-event", "-e", EVENTS)
# perf needs tracefs mounted. A mount namespace keeps that from the host.
WITH_TRACEFS = ("unshare", "--mount", "sh", "-c", "test -d /sys/kernel/tracing/events || "
                'mount -t tracefs nodev /sys/kernel/tracing && exec "$@"', "sh")
# The two take their own timestamps of an event, one after the other.
SKEW_NS = 100_000


def twins(mine, other):
    """The lengths of the spans that both have of one switch-in. Lengths play no part in pairing."""
    pairs = []
    for tid, switch_in_ns, length_ns in other:
        skew_ns, twin_ns = min(((abs(at_ns - switch_in_ns), own_ns)
                                for own_tid, at_ns, own_ns in mine if own_tid == tid),
                               default=(SKEW_NS, None))
        if skew_ns < SKEW_NS:
            pairs.append((twin_ns, length_ns))
    return pairs


class Perf(host.LiveTestCase):
    def setUp(self):
        super().setUp()
        if not shutil.which("perf"):
            self.skipTest("needs perf")

    def perf(self, *args, **options):
        return self.command(*WITH_TRACEFS, "perf", *args, **options)

    def workload(self):
        """A command that leaves its threads' cgroups and figures in tasks.tsv."""
        return ["sh", "-c", 'exec "$@" > tasks.tsv', "sh", *self.schedload("mixed", 0.5)]

    def record_compressed(self, *args, **options):
        """perf leaves out what overflows a record of 64 KiB in its last write. So it is made to
        empty its rings first, which it does between one ping and the next."""
        for name in "ping", "ack":
            (self.tmp / name).unlink(missing_ok=True)
            os.mkfifo(self.tmp / name)
        script = '"$@" && for _ in 1 2; do echo ping >ping; read -r _ <ack; done'
        return self.perf(*RECORD, "-z", "--control", "fifo:ping,ack", *args, "--",
                         "sh", "-c", script, "sh", *self.workload(), **options)

    def workers(self):
        return [row for row in host.parse_truth((self.tmp / "tasks.tsv").read_text())
                if row["role"] == "worker"]

    def by_worker(self, db, column):
        found = {row["tid"]: row["n"] for row in harness.query(
            db, f"SELECT tid, sum({column}) AS n FROM task_latency GROUP BY tid")}
        # A kernel that omits switches can hide the only turn of a short-lived worker.
        return [found.get(row["tid"], 0) for row in self.workers()]

    def assert_complete(self, db):
        """Each worker was switched in as often as the kernel says, and nearly all were waits."""
        slices = sum(row["slices"] for row in self.workers())
        seen = sum(self.by_worker(db, "switch_ins"))
        omitted = harness.scalar(db, "SELECT omitted_switches FROM sources")
        self.assertAlmostEqual(seen, slices, delta=slices / 100 + min(omitted, slices / 10))
        self.assertGreater(sum(self.by_worker(db, "waits")), 0.9 * seen)

    def spans(self, db, sql):
        """The workers' waits or runs, as (tid, time of the switch-in, length)."""
        tids = {row["tid"] for row in self.workers()}
        return [tuple(row.values()) for row in harness.query(db, sql) if row["tid"] in tids]

    def test_perf_and_the_recorder_agree(self):
        """One by one, since a kernel may keep a wakeup from one of the two: see omissions.py."""
        self.perf(*RECORD, "-k", "mono", "-o", "perf.data", "--", harness.RECORDER, "-e", "none",
                  "--sched", "always", "-o", "run.reel", "--", *self.workload())
        ours, theirs = self.analyze("run.reel"), self.analyze("perf.data")
        self.assert_complete(ours)
        self.assert_complete(theirs)
        for sql in ("SELECT tid, start_ns + wait_ns, wait_ns FROM waits",
                    "SELECT tid, start_ns, run_ns FROM runs"):
            mine, other = self.spans(ours, sql), self.spans(theirs, sql)
            pairs = twins(mine, other)
            self.assertGreater(len(pairs), 0.95 * len(other), sql)
            self.assertGreater(len(pairs), 0.9 * len(mine), sql)
            # Summed without their signs, so that errors cannot cancel.
            self.assertLess(sum(abs(own_ns - ns) for own_ns, ns in pairs),
                            sum(ns for _, ns in pairs) / 100, sql)

    def test_sched_record_and_its_script(self):
        self.perf("sched", "record", "-m", "8M", "-N", "-B", "--no-bpf-event", "-o", "perf.data",
                  "--", *self.workload())
        db = self.analyze("perf.data")
        self.assert_complete(db)
        for flags in ([], ["--header", "--show-lost-events", "--show-task-events"],
                      ["-F", "cpu,time,event,trace"]):
            text = self.perf("script", "--ns", *flags, text=False).stdout
            from_text = self.analyze("-", input=text, text=False)
            for column in ("waits", "total_ns"):
                self.assertEqual(self.by_worker(from_text, column), self.by_worker(db, column))

    def test_compressed_with_stacks_cgroups_and_a_wall_clock(self):
        self.record_compressed("-g", "--all-cgroups", "-k", "mono", "-o", "perf.data")
        db = self.analyze("perf.data")
        self.assert_complete(db)
        self.assertLessEqual({f"{self.box.path}/{row['cgroup']}" for row in self.workers()},
                             captures.latency(db).keys())
        homes = {row["tid"]: f"{self.box.path}/{row['cgroup']}" for row in self.workers()}
        found = {(row["tid"], row["cgroup"]) for row in harness.query(
            db, "SELECT DISTINCT tid, cgroup FROM waits") if row["tid"] in homes}
        self.assertLessEqual(found, homes.items())
        # An omitted switch may have been the end of a worker's only wait.
        self.assertLessEqual(len(homes) - len(found),
                             harness.scalar(db, "SELECT omitted_switches FROM sources"))
        self.assertAlmostEqual(harness.scalar(db, "SELECT start_ns FROM sources") / 1e9,
                               (self.tmp / "tasks.tsv").stat().st_mtime, delta=300)

    def test_pipe_mode(self):
        data = self.perf(*RECORD, "-o", "-", "--", *self.workload(), text=False).stdout
        self.assert_complete(self.analyze("-", input=data, text=False))

    def test_compressed_pipe_mode(self):
        data = self.record_compressed("-o", "-", text=False).stdout
        self.assert_complete(self.analyze("-", input=data, text=False))

    def test_a_trace_of_one_command_gets_a_warning(self):
        self.perf("record", "-N", "-B", "-e", EVENTS, "-o", "perf.data", "sleep", 0.01)
        self.assertIn("add -a", self.perfreel("analyze", "-q", "perf.data", "-o", "out.db").stderr)

    def test_lost_events_are_counted_once(self):
        self.perf(*RECORD, "-m", 1, "-o", "perf.data", "perf", "bench", "sched", "pipe", "-l", 5000)
        text = self.perf("script", "--show-lost-events", errors="replace").stdout
        reported = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))
        self.assertEqual(harness.scalar(self.analyze("perf.data"), "SELECT total(lost_events) "
                                        "FROM gaps WHERE cpu >= 0"), reported)

    def test_stat(self):
        """On every CPU, cpu-clock counts the time that passes."""
        cpus = os.cpu_count()
        for flags in (["-x,"], ["-x;", "-A"], ["-x", "\t", "--per-socket"], ["-x ", "--per-core"],
                      ["-j"], ["-j", "-A"], ["-j", "--per-die"], ["-x,", "--summary"]):
            with self.subTest(flags):
                self.command("perf", "stat", "-a", "-I", 100, "--interval-count", 3, *flags,
                             "-e", "cpu-clock,cs", "-o", "stat.out")
                (row,) = harness.query(
                    self.analyze("stat.out"),
                    "SELECT count(*) AS n, sum(value) AS ns, sum(running_ns) AS running_ns "
                    "FROM counter_samples WHERE event = 'cpu-clock' AND cgroup = '/'")
                self.assertEqual(row["n"], 3)
                self.assertAlmostEqual(row["ns"], row["running_ns"], delta=row["ns"] / 10)
                self.assertGreater(row["ns"], cpus * 150e6)

    def test_stat_of_an_idle_cgroup(self):
        self.command("perf", "stat", "-a", "-x,", "-r", 2, "-e", "cs", "-G", self.box.path[1:],
                     "-o", "stat.out", "true")
        self.assertEqual(
            harness.query(self.analyze("stat.out", "--duration", "1s"),
                          "SELECT cgroup, event, value, status, duration_ns FROM counter_samples"),
            [{"cgroup": self.box.path, "event": "context-switches", "value": 0, "status": "ok",
              "duration_ns": 10**9}])
