# SPDX-License-Identifier: Apache-2.0
"""The promises of docs/compatibility.md. What is pinned here may grow, and never change."""

import gzip
import json
import re
from collections import Counter

import harness
import views
from harness import query, scalar
from live.host import parse_truth

FORMAT_1 = harness.FIXTURES / "format-1"
REELS = [FORMAT_1 / "6.12.reel", FORMAT_1 / "el6.reel"]

FIGURES = ("waits unmeasured censored max_censored_ns total_ns mean_ns min_ns p50_ns p90_ns p95_ns "
           "p99_ns p999_ns max_ns run_ns depth")
WINDOW = "cgroup_id window_id cgroup start_ns duration_ns"
# Each view starts with host, and then these.
VIEWS = {
    "blame": "cgroup_id cgroup cause culprit wait_ns",
    "cgroup_latency": f"cgroup_id cgroup {FIGURES}",
    "cgroup_metrics": f"{WINDOW} cpus_used ipc cache_mpki branch_miss_ratio throttled_ns",
    "cgroups": "cgroup_id cgroup parent_id first_ns last_ns depth removed matched name weight",
    "counter_samples": "cgroup_id window_id cgroup event start_ns duration_ns value unit raw "
                       "enabled_ns running_ns status scope origin gauge",
    "counter_stats": "cgroup_id cgroup event samples total mean stddev min p50 p99 max unit",
    "cpu_stats": "window_id cgroup start_ns duration_ns quota_ns period_ns periods "
                 "throttled_periods throttled_ns burst_ns",
    "errors": "cgroup_id time_ns cgroup event operation errno count",
    "facts": "run key value",
    "gaps": "start_ns end_ns cpu reason lost_events",
    "latency_histogram": "cgroup_id cgroup lo_ns hi_ns count",
    "runs": "cgroup_id task_id start_ns run_ns tid comm cgroup cpu",
    "sources": "path kernel clock start_ns end_ns events switches lost_events kind run has_wakeups "
               "omitted_switches min_wait_ns",
    "subtree_latency": f"cgroup_id cgroup {FIGURES}",
    "subtree_window_latency": f"{WINDOW} {FIGURES} gap_ns",
    "task_latency": "cgroup_id task_id tid comm cgroup waits unmeasured total_ns max_ns run_ns "
                    "switch_ins pid prio",
    "waits": "cgroup_id task_id window_id start_ns wait_ns tid comm cgroup cpu kind waker_tid "
             "waker_cgroup",
    "window_blame": f"{WINDOW} cause culprit wait_ns",
    "window_histogram": f"{WINDOW} lo_ns hi_ns count",
    "window_latency": f"{WINDOW} {FIGURES} gap_ns pinned_ns",
    "windows": "window_id start_ns duration_ns kind complete traced_ns gap_ns run switches merged",
    "worst_wait_blame": "cgroup_id wait_id cgroup cause culprit comm wait_ns",
    "worst_waits": "cgroup_id wait_id start_ns wait_ns tid comm cgroup cpu kind",
    # Since schema 2.
    "cgroup_time": "cgroup_id cgroup state time_ns",
    "incidents": "cgroup_id incident_id cgroup start_ns end_ns cause culprit culprit_comm delay_ns "
                 "p99_ns usual_p99_ns culprit_pid cause_ns usual_delay_ns ipc usual_ipc",
    "off_cpu": "cgroup_id task_id start_ns duration_ns tid comm cgroup state function io waker_tid "
               "waker_cgroup waker_comm cut",
    "pressure": f"{WINDOW} resource some_ns full_ns",
    "quota_advice": "cgroup_id cgroup quota_ns period_ns throttled_share needed_quota_ns burst_ns "
                    "needed_burst_ns periods suppressed last_ns",
    "task_blame": "cgroup_id cgroup culprit culprit_comm wait_ns cause",
    "task_time": "cgroup_id task_id tid comm cgroup state time_ns",
    "wakers": "cgroup_id cgroup waker_cgroup waker_comm wakeups slept_ns",
    "window_task_blame": f"{WINDOW} culprit culprit_comm wait_ns cause culprit_pid culprit_prio "
                         "pinned",
    "window_time": f"{WINDOW} state time_ns",
}

# A flag that takes a value ends with '='.
ROWS = "-G= --cgroup= -d= --depth= -g= --group= -n= --top="
FLAGS = {
    "record": "-G= --cgroup= --for-each-cgroup= -e= --event= --perf_events= --sched= --interval= "
              "--perf_interval= --window= --perf_duration= --time= -o= --output= -f --force "
              "--rotate= --keep= --host= --max-fds= --source= --counters= -m= "
              "--ring-size= --mesos-defaults --dry-run --list "
              "-q --quiet -V --version",
    "analyze": "-o= --output= -f --force --append --from= --to= --min-wait= --interval= -j= "
               "--jobs= -q --quiet --tasks= --names= --host= --start= --duration=",
    "report": f"{ROWS} --from= --to= --fleet -s= --sort= --histogram --json --html= -f --force",
    "export": "--format= -G= --cgroup= --from= --to= --last --bare -o= --output= -f "
              "--force -q --quiet",
    "diff": f"{ROWS} --fail-on= --min-waits= --ignore-ids --significant --vs --json",
    "cut": "-o= --output= -f --force --from= --to= --redact -q --quiet",
    "compact": "--older-than= --interval= --keep= -q --quiet",
    "watch": "-o= --output= --keep= --older-than= --min-wait= --save= --trigger= --save-max= "
             "--metrics= --listen= --time= -q --quiet",
    "info": "",
    "verify": "",
    "dump": "--json --chunks",
}
FORMATS = "protobuf json csv perfetto clickhouse openmetrics".split()

# What was recorded, as against what is estimated or rounded.
RECORDED = [
    "SELECT kernel, events, switches, lost_events FROM sources",
    "SELECT start_ns, duration_ns, complete FROM windows",
    "SELECT start_ns, wait_ns, tid, cgroup, cpu, kind FROM waits WHERE wait_ns > 1000000"
    " AND cgroup IN ('/capped', '/rival')",
    "SELECT start_ns, cgroup, event, value, raw, status FROM counter_samples"
    " WHERE origin = 'cgroup' AND status = 'ok'",
    "SELECT start_ns, cgroup, quota_ns, period_ns, throttled_ns FROM cpu_stats",
]


def rows(db, sql):
    return {tuple(row.values()) for row in query(db, sql)}


class Format1Test(harness.TestCase):
    def old_database(self, name="old.db"):
        db = self.tmp / name
        db.write_bytes(gzip.decompress((FORMAT_1 / "6.12.db.gz").read_bytes()))
        return db

    def assert_as_the_kernel_counted(self, db, reel):
        truth = parse_truth(reel.with_suffix(".truth.tsv").read_text())
        workers = [thread for thread in truth if thread["role"] == "worker"]
        self.assertEqual(len(workers), 2)
        for worker in workers:
            (row,) = query(db, "SELECT * FROM task_latency WHERE tid = ? AND cgroup = ?",
                           worker["tid"], "/" + worker["cgroup"])
            self.assertEqual(row["switch_ins"], worker["slices"])
            self.assertAlmostEqual(row["total_ns"] / worker["wait_ns"], 1, delta=0.01)

    def test_the_recordings_open_whole(self):
        for reel, events in zip(REELS, (667, 597)):
            self.perfreel("verify", reel)
            self.perfreel("info", reel)
            lines = self.perfreel("dump", "--json", reel).stdout.splitlines()
            self.assertEqual(sum(json.loads(line)["type"] == "event" for line in lines), events)
            db = self.analyze(reel)
            self.assertEqual(query(db, "SELECT * FROM gaps"), [])
            self.assert_as_the_kernel_counted(db, reel)

    def test_the_recording_gives_what_its_database_holds(self):
        old, new = self.old_database(), self.analyze(REELS[0])
        for sql in RECORDED:
            self.assertTrue(rows(old, sql), sql)
            self.assertEqual(rows(new, sql), rows(old, sql), sql)

    def test_the_database_is_reported_compared_and_exported_and_stays_as_it_is(self):
        db = self.old_database()
        self.assertIn("/capped", self.perfreel("report", db).stdout)
        self.assertIn("/capped", self.perfreel("report", db, "--html", "-").stdout)
        self.perfreel("diff", db, REELS[0], "-G", "/rival", "--fail-on", "max>+1%,max<-1%")
        for name in FORMATS:
            self.assertIn(b"/capped", self.perfreel("export", db, "--format", name,
                                                    text=False).stdout, name)
        lines = self.perfreel("export", db, "--format", "json", "-G", "/capped").stdout.splitlines()
        windows = [json.loads(line)["perf"]["sched_latency"] for line in lines]
        for figure in "waits", "total_ns", "run_ns":
            self.assertEqual(sum(window[figure] for window in windows), scalar(
                db, f"SELECT {figure} FROM cgroup_latency WHERE cgroup = '/capped'"))
        self.assertEqual(db.read_bytes(), self.old_database("again.db").read_bytes())

    def test_the_database_is_appended_to_and_loses_nothing(self):
        db, before = self.old_database(), self.old_database("before.db")
        self.perfreel("analyze", "--append", "-o", db, *REELS)
        both = self.analyze(*REELS)
        for sql in RECORDED:
            self.assertEqual(rows(db, sql), rows(both, sql), sql)
        for view in "waits", "runs", "window_latency", "window_blame", "counter_samples", "facts":
            sql = f"SELECT {', '.join(views.columns(before, view))} FROM {view}"
            self.assertLess(rows(before, sql), rows(db, sql), view)
        for reel in REELS:
            self.assert_as_the_kernel_counted(db, reel)


class Schema2Test(harness.TestCase):
    """Each sample is a database that a release wrote, with the rows that its views then gave."""

    def assert_opens_whole(self, db, recorded):
        for view, (columns, expected) in recorded.items():
            found = query(db, f"SELECT {', '.join(columns)} FROM {view}")
            self.assertEqual(Counter(map(tuple, views.rounded(found))),
                             Counter(map(tuple, expected)), view)

    def test_the_samples_are_read_appended_to_and_compacted(self):
        samples = list(harness.FIXTURES.glob("format-2/*.db.gz"))
        self.assertTrue(samples)
        for sample in samples:
            db = self.tmp / "sample.db"
            db.write_bytes(gzip.decompress(sample.read_bytes()))
            recorded = json.loads(gzip.decompress(
                sample.with_name(sample.name.replace(".db.", ".views.json.")).read_bytes()))
            self.assertTrue(recorded["waits"][1])
            self.perfreel("report", db)
            self.perfreel("export", db, "--format", "json")
            self.perfreel("compact", db)
            self.assert_opens_whole(db, recorded)
            self.perfreel("analyze", "--append", "-o", db, REELS[1])
            self.assertGreater(scalar(db, "SELECT count(*) FROM waits"), len(recorded["waits"][1]))


class InterfaceTest(harness.TestCase):
    def test_the_views_keep_their_columns_and_all_are_pinned(self):
        db = self.analyze(REELS[0])
        public = rows(db, "SELECT name FROM sqlite_master WHERE type = 'view'"
                          " AND name NOT GLOB 'v_*'")
        self.assertEqual({name for name, in public}, set(VIEWS))
        for view, columns in VIEWS.items():
            found = [row["name"] for row in query(db, f"PRAGMA table_info({view})")]
            self.assertEqual(found, ["host", *columns.split()], view)

    def test_every_number_may_be_compared_with_text(self):
        """Some drivers bind all parameters so, and without an affinity any number is the less."""
        db = self.analyze(harness.FIXTURES / "format-2/6.18.reel")
        compared = {f"{view}.{name}": scalar(
            db, f"SELECT min({name} > ?) FROM {view} WHERE typeof({name}) IN ('integer', 'real')",
            "-1e30") for view in VIEWS for name in views.columns(db, view)}
        self.assertEqual([name for name in compared if compared[name] == 0], [])
        self.assertEqual(compared["window_latency.p99_ns"], 1)

    def test_every_flag_is_known_and_takes_a_value_as_it_did(self):
        for command, flags in FLAGS.items():
            for flag in flags.split():
                with self.subTest(command=command, flag=flag):
                    if flag.endswith("="):
                        result = self.perfreel(command, flag[:-1], status=2)
                        self.assertIn("needs a value", result.stderr)
                    else:
                        self.assertTrue(self.perfreel(command, flag, "--help").stdout)

    def test_help_names_exactly_these_flags(self):
        for command, flags in FLAGS.items():
            usage = self.perfreel("help", command).stdout
            pinned = set(flags.replace("=", "").split()) | {"-h", "--help"}
            listed = re.findall(r"^ +(?:(-\w), )?(--[a-z-]+)", usage, re.M)
            self.assertLessEqual({flag for pair in listed for flag in pair if flag}, pinned)
            self.assertLessEqual(pinned - {"-h", "--help"}, set(re.findall(r"-[\w-]+", usage)))

    def test_exit_statuses(self):
        (self.tmp / "cut.reel").write_bytes(REELS[0].read_bytes()[:-1000])
        for status, args in enumerate([
                ["verify", REELS[0]], ["analyze", "missing.reel"], ["analyze"],
                ["analyze", "cut.reel"], ["diff", *REELS, "--fail-on", "max>1ms"]]):
            self.perfreel(*args, status=status)
