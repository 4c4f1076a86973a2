# SPDX-License-Identifier: Apache-2.0
"""Recordings with the BPF source's records, and with pressure. What is pinned here only grows."""

import json

import harness
from harness import query, scalar
from live.host import parse_truth

FORMAT_2 = harness.FIXTURES / "format-2"
# As the recorder counted them.
EVENTS = {"6.1": 861, "6.18": 813}
STATES = {"pipe": "sleeping", "vfork": "blocked", "stop": "stopped"}


def table(kernel, name):
    return parse_truth((FORMAT_2 / f"{kernel}.{name}.tsv").read_text())


class RecordingsTest(harness.TestCase):
    def databases(self):
        return [(kernel, self.analyze(FORMAT_2 / f"{kernel}.reel")) for kernel in EVENTS]

    def test_they_open_whole(self):
        for kernel, db in self.databases():
            reel = FORMAT_2 / f"{kernel}.reel"
            self.perfreel("verify", reel)
            lines = self.perfreel("dump", "--json", reel).stdout.splitlines()
            self.assertEqual(sum(json.loads(line)["type"] == "event" for line in lines),
                             EVENTS[kernel])
            self.assertEqual(scalar(db, "SELECT value FROM facts WHERE key = 'trace_source'"),
                             "bpf")
            self.assertEqual(query(db, "SELECT * FROM gaps"), [])
            self.assertTrue(query(db, "SELECT * FROM pressure WHERE some_ns > 0"))

    def test_waits_are_as_the_kernel_counted(self):
        for kernel, db in self.databases():
            workers = [row for row in table(kernel, "truth") if row["role"] == "worker"]
            self.assertEqual(len(workers), 2)
            for worker in workers:
                (row,) = query(db, "SELECT * FROM task_latency WHERE tid = ?", worker["tid"])
                self.assertEqual((row["cgroup"], row["pid"], row["switch_ins"]),
                                 ("/" + worker["cgroup"], worker["tid"], worker["slices"]))
                self.assertAlmostEqual(row["total_ns"] / worker["wait_ns"], 1, delta=0.01)

    def test_absences_are_as_each_process_timed_them(self):
        for kernel, db in self.databases():
            absences = table(kernel, "absences")
            self.assertEqual([row["kind"] for row in absences], list(STATES))
            for row in absences:
                time_ns = scalar(db, "SELECT time_ns FROM task_time WHERE tid = ? AND state = ?",
                                 row["tid"], STATES[row["kind"]])
                self.assertAlmostEqual(time_ns / row["absent_ns"], 1, delta=0.01)
            self.assertEqual(
                query(db, "SELECT tid, function, io, waker_tid FROM off_cpu"
                      " WHERE duration_ns > 100000000 ORDER BY start_ns"),
                [{"tid": row["tid"], "function": function, "io": io, "waker_tid": row["waker"]}
                 for row, function, io in zip(absences[1:], ("kernel_clone", None), (0, None))])
