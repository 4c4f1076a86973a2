# SPDX-License-Identifier: Apache-2.0
"""Published perf.data, trace text and perf stat files give the readings that are known for them."""

import captures
import harness
from public import DATA

SWITCHES = {
    "perfdata/2.6.38-x86_64.data.gz": 323,
    "perfdata/6.3-x86_64.data": 285,
    "tracetext/android-1cpu.txt": 72,
    "tracetext/android-overrun.txt": 67,
    "tracetext/android-surfaceflinger.txt": 715,
    "tracetext/fork-exit-migrate.txt": 60,
    "tracetext/old-out-of-order.txt": 3,
    "tracetext/trace-cmd-report-raw.txt": 1856,
}
REFUSALS = {
    "perfdata/nosched-3.4-i686.data": "perf record -a",
    "perfdata/nosched-zstd.data": "perf record -a",
    "perfdata/nosched-zstd2-pipe.data": "perf record -a",
    "tracetext/no-switch-events.txt": "no sched_switch events",
    "perfstat/mesos-must-fail.csv": "mesos-must-fail.csv:2: ",
}
# Some totals of each file, by cgroup and event.
COUNTS = {
    "mesos-cgroup-mixed.csv": {"/cgroup1 cycles": 123, "/cgroup1 task-clock": 123000,
                               "/cgroup2 cycles": 456, "/cgroup2 task-clock": 456000,
                               "/cgroup3 task-clock": 60011034108},
    "mesos-not-supported.csv": {"/cgroup1 cycles": None},
    "mesos-extra-separators.csv": {"/cgroup1 stalled-cycles-backend": None},
    "mesos-not-counted.csv": {"/cgroup1 cycles": 0, "/cgroup1 task-clock": 0},
    "mesos-metric-only-line.csv": {"/cgroup1 instructions": 11651954,
                                   "/cgroup1 stalled-cycles-frontend": 14995512},
    "locale-fr-cgroup-comma-sep.csv": {"/mesos_test cycles": 6376827291},
    "locale-fr-interval-percpu.csv": {"/ OFFCORE_REQUESTS_OUTSTANDING.DEMAND_RFO": 1237253506},
    "2010-percpu.csv": {"/ page-faults": 191},
    "cgroup-and-plain-before-fix.csv": {"/foo cycles": 0, "/ cycles": 2531614},
    "per-socket-interval.csv": {"/ cpu-clock": 1870000, "/ context-switches": 2,
                                "/ instructions": 85379},
    "interval-summary-unlabelled.csv": {"/ context-switches": 270},
    "hybrid-not-counted.csv": {"/ cycles": 962781},
    "event-name-with-commas.csv": {"/ cpu/event=0x12,umask=0x0e/": 59304},
    "repeat-variance.csv": {"/ task-clock": 318270000},
    "json-basic.jsonl": {"/ cycles": 1419380},
    "json-interval-cgroup.jsonl": {"/...1cb2de.scope L1D.REPLACEMENT": 22901873},
}


class Published(harness.TestCase):
    def value(self, name, sql):
        return harness.scalar(self.analyze(DATA / name), sql)

    def test_every_file_has_a_known_reading(self):
        found = {str(path.relative_to(DATA)) for folder in ("perfdata", "tracetext", "perfstat")
                 for path in (DATA / folder).iterdir()}
        self.assertEqual(found, {*SWITCHES, *REFUSALS, *(f"perfstat/{name}" for name in COUNTS)})

    def test_switches(self):
        for name, switches in SWITCHES.items():
            with self.subTest(name):
                self.assertEqual(self.value(name, "SELECT switches FROM sources"), switches)

    def test_wakeups(self):
        for name, wakeups in (("android-1cpu", 44), ("android-surfaceflinger", 421),
                              ("trace-cmd-report-raw", 1068)):
            self.assertEqual(self.value(f"tracetext/{name}.txt",
                                        "SELECT events - switches FROM sources"), wakeups)

    def test_refusals(self):
        for name, words in REFUSALS.items():
            with self.subTest(name):
                result = self.perfreel("analyze", DATA / name, "-o", "out.db", status=1)
                self.assertIn(words, result.stderr)
                self.assertNotIn("corrupt", result.stderr)

    def test_without_wakeups_the_report_says_so(self):
        result = self.perfreel("analyze", DATA / "perfdata/6.3-x86_64.data", "-o", "out.db")
        self.assertIn("preempt", result.stdout)

    def test_an_overrun_is_loss(self):
        self.assertEqual(self.value("tracetext/android-overrun.txt",
                                    "SELECT lost_events FROM gaps"), 223807 - 69657)

    def test_lines_out_of_order(self):
        db = self.analyze(DATA / "tracetext/old-out-of-order.txt")
        self.assertEqual(harness.query(db, "SELECT wait_ns FROM waits ORDER BY 1"),
                         [{"wait_ns": 39865}, {"wait_ns": 2100546}])

    def test_span(self):
        self.assertEqual(self.value("tracetext/trace-cmd-report-raw.txt",
                                    "SELECT end_ns - start_ns FROM sources"), 6676497000)

    def test_counts(self):
        for name, expected in COUNTS.items():
            with self.subTest(name):
                found = {row["key"]: row["total"] for row in harness.query(
                    self.analyze(DATA / "perfstat" / name),
                    "SELECT cgroup || ' ' || event AS key, sum(value) AS total "
                    "FROM counter_samples GROUP BY key")}
                self.assertEqual({key: found[key] for key in expected}, expected)

    def test_times_of_json_rows(self):
        self.assertEqual(self.value("perfstat/json-basic.jsonl",
                                    "SELECT 100 * running_ns / enabled_ns FROM counter_samples "
                                    "WHERE event = 'cycles'"), 10)
        self.assertEqual(self.value("perfstat/json-interval-cgroup.jsonl",
                                    "SELECT duration_ns FROM counter_samples"), 5005113019)


class Captures(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = DATA.parent / "captures"
        if not self.folder.is_dir():
            self.skipTest(f"there is no {self.folder}")

    def test_captures_match_a_separate_replay(self):
        captures.check_expected(self, self.folder)

    def test_script_text_agrees_with_its_perf_data(self):
        captures.check_script_agrees(self, self.folder)

    def test_perf_stat_totals(self):
        captures.check_stat(self, self.folder)
