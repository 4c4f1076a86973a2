# SPDX-License-Identifier: Apache-2.0
"""Replays fixtures/. Each recording gets a class, made at the end from those for its scenario."""

import json
import re
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import fixtures
import plain_replay
import truth
from harness import FIXTURES, query, scalar
from live.host import parse_truth

EVENTS = ("task-clock", "context-switches", "cpu-migrations")
ALL = {"mixed", "neighbor", "throttle", "both", "cgroups"}
BOTH_SOURCES = ALL | {"mixed.perf"}
NATIVE = ("cgroup", "cgroup", "cgroup")
# Each folder's recordings, the source that is its default, and the origins of EVENTS.
KERNELS = {
    "2.6.32": (ALL - {"throttle", "both"}, "perf", ("threads", "threads", "trace")),
    "2.6.32-el6": (ALL, "perf", ("trace", "trace", "trace")),
    "3.10-el7": (ALL, "perf", ("cgroup", "cgroup", "trace")),
    "3.10-el7-tickless": ({"throttle"}, "perf", ("cgroup", "cgroup", "trace")),
    "4.4": (BOTH_SOURCES, "tracefs", NATIVE),
    "4.19": (BOTH_SOURCES, "tracefs", NATIVE),
    "4.19-v2": (BOTH_SOURCES, "tracefs", NATIVE),
    "6.1": (BOTH_SOURCES, "tracefs", NATIVE),
    "6.12": (BOTH_SOURCES, "tracefs", NATIVE),
    "6.18": ({"both", "crowd", "crowds"}, "tracefs", NATIVE),
}


def fact(db, key):
    return scalar(db, "SELECT max(value) FROM facts WHERE key = ?", key)


class Inventory(unittest.TestCase):
    def test_every_kernel_has_its_recordings(self):
        for name, (recordings, _, _) in KERNELS.items():
            self.assertEqual({reel.stem for reel in fixtures.captured()
                              if reel.parent.name == name}, recordings, name)
        self.assertEqual(len(fixtures.synthetic()), 12)

    def test_all_is_under_ten_megabytes(self):
        self.assertLess(sum(path.stat().st_size for path in FIXTURES.rglob("*")), 10**7)


class Recording(truth.Checks):
    reel: Path
    truth_file: Path

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="perfreel-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.tmp = Path(folder.name)
        cls.db = fixtures.replay(cls.reel, cls.tmp / "replay.db")
        cls.truth = parse_truth(cls.truth_file.read_text())

    def test_exports_are_as_expected(self):
        for path, content in fixtures.exports(self.reel, self.db).items():
            self.assertEqual(content.splitlines(True), path.read_bytes().splitlines(True),
                             f"{path}: if the change is meant, run 'make update-fixtures'")

    def test_nothing_was_lost(self):
        self.assertEqual(query(self.db, "SELECT * FROM gaps"), [])

    def test_switch_ins_are_exact_and_in_the_right_cgroup(self):
        self.check_switch_ins()


class Synthetic(Recording):
    def test_times_are_exact(self):
        for cgroup, (ours, arithmetic) in self.totals("worker").items():
            self.assertEqual(ours, arithmetic, cgroup)
        self.assertEqual(scalar(self.db, "SELECT sum(censored) FROM cgroup_latency"), 0)

    def test_it_says_that_it_is_synthetic(self):
        self.assertIn("synthetic", scalar(self.db, "SELECT kernel FROM sources"))


class Captured(Recording):
    def dump(self):
        return [json.loads(line) for line in fixtures.perfreel(
            "dump", "--json", self.reel.name, cwd=self.reel.parent).splitlines()]

    def test_times_agree_with_the_kernel(self):
        self.check_times("worker")

    def test_no_tolerance_admits_half_of_a_time(self):
        for cgroup, (ours, kernel) in self.totals("worker").items():
            for column in ("wait_ns", "run_ns"):
                self.totals = lambda *_: {cgroup: ({**ours, column: kernel[column] // 2}, kernel)}
                self.assertRaises(AssertionError, self.check_times, "worker")

    def test_times_are_exactly_those_of_the_raw_events(self):
        times = plain_replay.thread_times(line for line in self.dump() if line["type"] == "event")
        for row in self.rows("worker"):
            stay = self.stays(row["tid"])[f"/{row['cgroup']}"]
            self.assertEqual({column: stay[column] for column in ("wait_ns", "run_ns")},
                             times[row["tid"]], row)

    def test_the_states_of_a_worker_are_known(self):
        for row in self.rows("worker"):
            times = Counter({time["state"]: time["time_ns"] for time in query(
                self.db, "SELECT state, time_ns FROM task_time WHERE tid = ? AND cgroup = ?",
                row["tid"], f"/{row['cgroup']}")})
            stay = self.stays(row["tid"])[f"/{row['cgroup']}"]
            self.assertEqual((times["running"], times["waiting"]),
                             (stay["run_ns"], stay["wait_ns"]))
        states = {row["state"] for row in query(self.db, "SELECT state FROM cgroup_time")}
        self.assertLessEqual({"running", "waiting", "sleeping"}, states)

    def test_only_a_cgroup_that_reached_its_quota_is_throttled(self):
        rows = query(self.db, "SELECT cgroup FROM blame WHERE cause = 'throttled'")
        self.assertEqual({row["cgroup"] for row in rows},
                         {f"/{row['cgroup']}" for row in self.truth if row["throttled_ns"]})


class Schedload(Captured):
    """The runs in the trace agree with the kernel, so they can vouch for any span of a counter."""

    def samples(self, event):
        """Each whole window's value, with the runs of its cgroup that it overlaps."""
        for name in self.totals("worker"):
            runs = query(self.db, """
                SELECT tid, start_ns, start_ns + run_ns AS end_ns,
                    lag(start_ns + run_ns, 1, 0) OVER life AS left_ns,
                    lead(cpu) OVER life IS NULL AS last
                FROM runs WHERE cgroup = ? WINDOW life AS (PARTITION BY task_id ORDER BY start_ns)
                """, f"/{name}")
            samples = query(self.db, "SELECT *, start_ns + duration_ns AS end_ns "
                            "FROM counter_samples WHERE cgroup = ? AND event = ? AND status = 'ok'",
                            f"/{name}", event)
            self.assertTrue(samples, name)
            for sample in samples:
                yield sample, [run for run in runs if run["end_ns"] > sample["start_ns"]
                               and run["start_ns"] < sample["end_ns"]]

    def test_task_clock(self):
        for sample, runs in self.samples("task-clock"):
            run_ns = sum(min(run["end_ns"], sample["end_ns"])
                         - max(run["start_ns"], sample["start_ns"]) for run in runs)
            self.assertAlmostEqual(sample["value"], run_ns, msg=sample,
                                   delta=run_ns / 50 + truth.SWITCH_IN_NS * len(runs))

    def test_context_switches(self):
        for sample, runs in self.samples("context-switches"):
            ended = [run for run in runs if run["end_ns"] <= sample["end_ns"]]
            # Older kernels stop counting for a thread that exits, before its last switch. And it
            # takes a moment to read a counter, at either end.
            edge = 2 + len(ended) // 100
            self.assertLessEqual(sample["value"], len(ended) + edge, sample)
            self.assertGreaterEqual(sample["value"],
                                    sum(not run["last"] for run in ended) - edge, sample)

    def migrations(self):
        """The kernel's own sched_migrate_task events, as pairs of a tid and a time."""
        dump = self.dump()
        offset_ns = (scalar(self.db, "SELECT min(start_ns) FROM windows")
                     - min(line["start_ns"] for line in dump if line["type"] == "window_open"))
        events = [(line.get("fields", {}), line["time_ns"] + offset_ns) for line in dump]
        return [(event["pid"], time_ns) for event, time_ns in events
                if event.get("orig_cpu") != event.get("dest_cpu")]

    def test_cpu_migrations(self):
        moves = self.migrations()
        for sample, runs in self.samples("cpu-migrations"):
            if sample["origin"] == "trace":
                tids = {row["tid"] for row in self.truth if f"/{row['cgroup']}" == sample["cgroup"]}
                count = sum(tid in tids and sample["start_ns"] <= time_ns < sample["end_ns"]
                            for tid, time_ns in moves)
            else:
                # The kernel counts a thread as it arrives, once however often it was moved.
                count = sum(any(tid == run["tid"] and run["left_ns"] <= time_ns <= run["start_ns"]
                                for tid, time_ns in moves)
                            for run in runs if run["start_ns"] >= sample["start_ns"])
            self.assertAlmostEqual(sample["value"], count, delta=1, msg=sample)


class Known:
    """A folder of KERNELS."""

    def test_source_and_origins(self):
        _, source, origins = KERNELS[self.reel.parent.name]
        self.assertEqual(fact(self.db, "trace_source"),
                         "perf" if self.reel.stem.endswith(".perf") else source)
        rows = query(self.db, "SELECT event, origin FROM counter_samples WHERE value NOT NULL")
        self.assertEqual({(row["event"], row["origin"]) for row in rows if row["event"] in EVENTS},
                         set(zip(EVENTS, origins)))


class SecondSource(Schedload):
    def test_both_sources_give_the_same_figures(self):
        totals, db = self.totals("worker"), self.db
        self.db = fixtures.replay(self.reel.with_name("mixed.reel"), self.tmp / "other.db")
        self.assertNotEqual(fact(db, "trace_source"), fact(self.db, "trace_source"))
        for cgroup, (other, _) in self.totals("worker").items():
            ours = totals[cgroup][0]
            self.assertEqual(ours["slices"], other["slices"], cgroup)
            self.assertAlmostEqual(ours["wait_ns"], other["wait_ns"], delta=other["wait_ns"] / 100,
                                   msg=cgroup)


class Neighbor(Schedload):
    def test_the_culprit_is_blamed_and_the_bystander_is_not(self):
        blame = self.blame("/victim")
        total_ns = scalar(self.db, "SELECT total_ns FROM cgroup_latency WHERE cgroup = '/victim'")
        self.assertEqual(sum(blame.values()), total_ns)
        self.assertGreaterEqual(blame["/culprit"], 0.9 * total_ns)
        self.assertLessEqual(blame["/bystander"], 0.02 * total_ns)


class Throttle(Schedload):
    def capped(self):
        (row,) = [row for row in self.rows("worker") if row["cgroup"] == "capped"]
        return row

    def test_throttled_agrees_with_the_kernel(self):
        kernel_ns = self.capped()["throttled_ns"]
        self.assertAlmostEqual(self.blame("/capped")["throttled"], kernel_ns, delta=kernel_ns / 10)


class TicklessThrottle(Throttle):
    def test_throttled_agrees_with_the_kernel(self):
        """With schedstat, that is. The thread had its CPU to itself, so cpu.stat is wrong."""
        row = self.capped()
        self.assertLess(row["throttled_ns"], 0.9 * row["wait_ns"])
        self.assertAlmostEqual(self.blame("/capped")["throttled"], row["wait_ns"],
                               delta=row["wait_ns"] / 10)


class Both(Throttle):
    def test_the_rival_is_blamed_for_the_rest_only(self):
        row = self.capped()
        self.assertAlmostEqual(self.blame("/capped")["/rival"],
                               row["wait_ns"] - row["throttled_ns"], delta=row["throttled_ns"] / 10)


class Crowd(Captured):
    """Threads wake under the spent quota, and each of its CPUs has one hog."""

    def test_throttled_agrees_with_the_kernel(self):
        hogs = [row for row in self.rows("worker") if row["cgroup"].startswith("pod/hog")]
        kernel_ns = max(row["throttled_ns"] for row in hogs)
        ours_ns = scalar(self.db, "SELECT sum(wait_ns) FROM blame"
                         " WHERE cause = 'throttled' AND cgroup LIKE '/pod/hog%'")
        self.assertAlmostEqual(ours_ns, kernel_ns, delta=kernel_ns / 10)


class Cgroups(Captured):
    def test_moved_threads_are_followed(self):
        for row in self.rows("moved"):
            stays = self.stays(row["tid"])
            self.assertEqual(stays[f"/{row['cgroup']}"]["slices"], row["slices"], row)
            self.assertNotIn("(unknown)", stays)
        self.check_times("moved")

    def test_what_the_kernel_traces_is_seen_however_brief(self):
        for role, event in (("brief", "cgroup_attach_task"), ("execed", "sched_process_exec")):
            (row,) = self.rows(role)
            if fact(self.db, f"feature.{event}") == "yes":
                self.assertGreaterEqual(self.stays(row["tid"])[f"/{row['cgroup']}"]["slices"],
                                        row["slices"], row)

    def test_a_path_made_again_is_a_new_cgroup(self):
        lives = query(self.db, "SELECT * FROM cgroups WHERE cgroup = '/again' ORDER BY first_ns")
        self.assertEqual(Counter(life["removed"] for life in lives), {1: 2})
        self.assertEqual([scalar(self.db, "SELECT cgroup_id FROM task_latency WHERE tid = ?",
                                 row["tid"]) for row in self.truth if row["cgroup"] == "again"],
                         [life["cgroup_id"] for life in lives])


SCENARIOS = {"mixed": Schedload, "mixed.perf": SecondSource, "neighbor": Neighbor,
             "throttle": Throttle, "both": Both, "crowd": Crowd, "crowds": Crowd,
             "cgroups": Cgroups}


def add_class(reel, truth_name, *bases):
    name = re.sub(r"\W", "_", f"Test_{reel.parent.name}_{reel.stem}")
    globals()[name] = type(name, (*bases, unittest.TestCase), {
        "reel": reel, "truth_file": reel.with_name(f"{truth_name}.truth.tsv")})


for path in fixtures.captured():
    add_class(path, path.name.split(".")[0],
              TicklessThrottle if path.parent.name == "3.10-el7-tickless" else SCENARIOS[path.stem],
              *([Known] if path.parent.name in KERNELS else []))
for path in fixtures.synthetic():
    add_class(path, "schedule", Synthetic)
