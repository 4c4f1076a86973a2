# SPDX-License-Identifier: Apache-2.0
"""However a run reaches a database, --append ends with what one analysis of it gives."""

import harness
from harness import query, scalar
from script import MS, Script

FIGURES = ("SELECT cgroup, waits, unmeasured, censored, total_ns, run_ns FROM cgroup_latency",
           "SELECT cgroup, cause, culprit, wait_ns FROM blame",
           "SELECT start_ns, duration_ns, complete, traced_ns, gap_ns FROM windows",
           "SELECT cgroup, event, start_ns, duration_ns, value, status FROM counter_samples",
           "SELECT start_ns, end_ns, reason FROM gaps"
           " WHERE start_ns < (SELECT max(end_ns) FROM sources)")


def figures(db):
    return [sorted((tuple(row.values()) for row in query(db, sql)), key=repr) for sql in FIGURES]


class Append(harness.TestCase):
    def append(self, *steps, status=0):
        db = self.analyze(*steps[0], status=status)
        for step in steps[1:]:
            self.perfreel("analyze", "--append", "-o", db, *step, status=None)
        return db

    def write_run(self, *later_files):
        """Four seconds, in each of which /web waits ten times 2 ms behind /batch."""
        script = Script()
        script.cgroup("/web", 10)
        script.cgroup("/batch", 11)
        script.counter("cycles")
        for second in range(4):
            script.at(second)
            if 0 < second <= len(later_files):
                script.do("rotate", self.tmp / later_files[second - 1])
            script.open()
            for turn in range(10):
                script.at(second + 0.01 + turn / 20).turn(10, 2 * MS, MS, behind=11)
            script.at(second + 1).count("/web", "cycles", 1000 + second)
            script.close()
        return script.write(self.tmp / "0")

    def test_a_file_that_was_missing_fills_its_gap(self):
        self.write_run("1", "2", "3")
        whole = figures(self.analyze(*"0123"))
        for steps in (("023", "0123"), ("03", "013", "0123"), ("03", "03", "0123", "0123")):
            with self.subTest(steps=steps):
                self.assertEqual(figures(self.append(*steps)), whole)
        db = self.append("023", "1")
        self.assertEqual(scalar(db, "SELECT waits FROM cgroup_latency WHERE cgroup = '/web'"), 40)
        self.assertEqual(scalar(db, "SELECT sum(value) FROM counter_samples"), 4006)

    def test_a_gap_that_stays_is_counted_once(self):
        self.write_run("1", "2", "3")
        self.assertEqual(figures(self.append("03", "03", "0", "03")), figures(self.analyze(*"03")))

    def test_a_copy_that_was_cut_is_completed(self):
        data = self.write_run().read_bytes()
        whole = figures(self.analyze("0"))
        for size in range(len(data) - 2100, len(data), 100):
            with self.subTest(size=size):
                (self.tmp / "cut").write_bytes(data[:size])
                self.assertEqual(figures(self.append(["cut"], ["cut"], ["0"], status=None)), whole)

    def test_a_copy_that_was_cut_in_its_first_second_is_completed(self):
        data = (harness.FIXTURES / "4.19/neighbor.reel").read_bytes()
        (self.tmp / "0").write_bytes(data)
        whole = figures(self.analyze("0"))
        for size in range(len(data) // 4, len(data) // 2, 300):
            with self.subTest(size=size):
                (self.tmp / "cut").write_bytes(data[:size])
                self.assertEqual(figures(self.append(["cut"], ["cut"], ["0"], status=None)), whole)

    def test_a_wait_across_an_earlier_from_is_counted_once(self):
        self.write_run()
        whole = figures(self.analyze("0"))[:2]
        middle = "1.011s"  # of a wait
        for second in ["0"], ["0", "--to", middle]:
            db = self.append(["0", "--from", middle], second, ["0"])
            self.assertEqual(figures(db)[:2], whole)

    def grow(self, text, size):
        """The databases of a file that was read at two sizes, and of one that was read whole."""
        (self.tmp / "early").write_text(text[:size])
        (self.tmp / "late").write_text(text)
        return self.append(["early"], ["late"], ["early"]), self.analyze("late")

    def test_perf_stat_output_that_has_grown(self):
        rows = [f"  {n}.000100000,{n},,{event},1000,100.00,,\n" for n in range(1, 6)
                for event in ("cycles", "instructions")]
        date = "# started on Thu May  2 10:04:%d 2019\n\n"
        runs = [date % (10 + n) + f"{n},,cycles,1000,100.00\n" for n in range(1, 4)]
        for parts, count in (([date % 10, *rows], 5), (rows, 2), (runs, 1)):
            grown, whole = self.grow("".join(parts), len("".join(parts[:count])))
            self.assertEqual(figures(grown), figures(whole))

    def test_trace_text_that_has_grown(self):
        line = ("x-0 [000] 5.%06d: sched_switch: prev_comm=a prev_pid=%d prev_prio=120 "
                "prev_state=R ==> next_comm=a next_pid=%d next_prio=120\n")
        lines = [line % (n * n, 7 + n % 2, 8 - n % 2) for n in range(10)]
        grown, whole = self.grow("".join(lines), len("".join(lines[:4])))
        self.assertEqual(query(grown, "SELECT start_ns, wait_ns, tid FROM waits"),
                         query(whole, "SELECT start_ns, wait_ns, tid FROM waits"))
        self.assertEqual(scalar(grown, "SELECT censored FROM cgroup_latency"), 1)
        self.assertEqual(scalar(grown, "SELECT total_ns FROM cgroup_latency"), 81000)

    def test_runs_that_only_begin_alike_are_both_read(self):
        for name, value in ("a", 1), ("b", 2):
            text = f"<not supported>,,cycles,0,100.00\n{value},,cs,9,100.00\n"
            (self.tmp / name).write_text(text)
        self.assertEqual(scalar(self.append("a", "b"), "SELECT sum(value) FROM counter_samples"), 3)
