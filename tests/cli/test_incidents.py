# SPDX-License-Identifier: Apache-2.0
"""Incidents and their findings, on simulated recordings whose figures follow from arithmetic."""

import json
import random
import re

import views
from cli import test_watch
from cli.test_report import ReportCase
from harness import FIXTURES, query
from scene import EPOCH, MS, S, US, Scene, alter, incident

COLUMNS = "cgroup, start_ns, end_ns, cause, culprit, culprit_comm, delay_ns, p99_ns, usual_p99_ns"


def server(seconds, slow=lambda at: None, usual=(20 * US, None), rate=50):
    """/web wakes so often in a second. slow() may give a wait's length and who it is behind."""
    scene = Scene(windows=seconds)
    for at in range(US, seconds * S, S // rate):
        scene.wait(at, "/web", *(slow(at / S) or usual), run=100 * US)
    return scene


def spike(start, end, behind="/batch", length=10 * MS):
    return lambda at: (length, behind) if start <= at < end else None


class Trace:
    """ftrace's text, which has the priorities, states and wakers that a Scene lacks."""

    THREADS = {"web": 10, "db": 20, "batch": 30, "swapper": 0}

    def __init__(self):
        self.lines, self.prio = [], {}

    def add(self, at, cpu, current, text):
        self.lines.append((at, f"{current}-{self.THREADS[current]} [00{cpu}] d... "
                               f"{100 + at / S:.6f}: {text}\n"))

    def wake(self, at, cpu, name, by="swapper"):
        for event in "sched_waking", "sched_wakeup":
            self.add(at, cpu, by, f"{event}: comm={name} pid={self.THREADS[name]} prio=120 "
                                  f"target_cpu=00{cpu}")

    def switch(self, at, cpu, prev, state, then):
        self.add(at, cpu, prev, "sched_switch: prev_comm={} prev_pid={} prev_prio={} prev_state={} "
                 "==> next_comm={} next_pid={} next_prio={}".format(
                     prev, self.THREADS[prev], self.prio.get(prev, 120), state,
                     then, self.THREADS[then], self.prio.get(then, 120)))

    def turn(self, at, name="web", state="S", cpu=0):
        self.wake(at, cpu, name)
        self.switch(at + 10 * US, cpu, "swapper", "R", name)
        self.switch(at + MS, cpu, name, state, "swapper")

    def serve(self, start, end):
        for at in range(start, end, 100 * MS):
            self.turn(at)
        return self

    def analyze(self, case):
        (case.tmp / "trace").write_text("".join(
            line for _, line in sorted(self.lines, key=lambda entry: entry[0])))
        (case.tmp / "tasks").write_text("tid\tcgroup\n10\t/web\n20\t/db\n30\t/batch\n")
        return case.analyze("trace", "--tasks", "tasks")


class IncidentCase(ReportCase):
    def incidents(self, db):
        return query(db, f"SELECT {COLUMNS} FROM incidents ORDER BY start_ns, cgroup")

    def found(self, scene):
        """The start and the end of each incident, in seconds, with its cause and culprit."""
        return [(round((row["start_ns"] - EPOCH) / S, 1), round((row["end_ns"] - EPOCH) / S, 1),
                 row["cause"], row["culprit"]) for row in self.incidents(self.load(scene))]


class DetectionTest(IncidentCase):
    def test_a_spike_in_a_long_recording(self):
        db = self.load(server(32, spike(20.5, 22)))
        (row,) = self.incidents(db)
        self.assertAlmostEqual(row.pop("usual_p99_ns"), 20 * US, delta=200)
        self.assertAlmostEqual(row.pop("delay_ns"), 75 * (10 * MS - 20 * US), delta=10)
        self.assertEqual(row, {
            "cgroup": "/web", "start_ns": EPOCH + 20500 * MS + US, "p99_ns": 10 * MS,
            "end_ns": EPOCH + 21990 * MS + US, "cause": "neighbor", "culprit": "/batch",
            "culprit_comm": "hog"})
        self.report(db)
        self.says("Findings * /web was slow for 1.49 s from 22:13:40.500: it waited 748 ms more "
                  "than usual for a CPU, 100% behind /batch (hog",
                  "Its p99 was 10.0 ms, 500 times the usual 20.0 us.", "cpu.weight of /web")
        self.assertEqual(self.text.count("  * "), 1)
        # Sixty cells for 32 s: half of the peak in second 20, and all of it in second 21.
        self.assertRegex(self.text, r"\n  /web  _{37,38}-{1,2}##_{19}  500 ms/s\n")

    def test_at_either_end_and_for_most_of_a_short_recording(self):
        for start, end in (0, 2), (6, 8), (1, 6), (0, 5):
            self.assertEqual(self.found(server(8, spike(start, end))),
                             [(start, end, "neighbor", "/batch")])

    def test_a_calm_window_parts_two_incidents(self):
        scene = server(20, lambda at: spike(4, 6)(at) or spike(7, 8, "/web")(at)
                       or spike(12, 13, None)(at))
        self.assertEqual(self.found(scene), [(4, 6, "neighbor", "/batch"), (7, 8, "self", None),
                                             (12, 13, "idle", None)])

    def test_the_culprit_explains_the_excess_and_not_the_most(self):
        scene = server(20, usual=(MS, "/steady"))
        for i in range(30):
            scene.wait(10 * S + 5 * MS + i * 20 * MS, "/web", 8 * MS, "/burst")
        for i in range(400):
            scene.wait(i * 50 * MS + 7 * MS, "/elsewhere", 3 * MS, "/steady", cpu=1)
        self.assertEqual([row[2:] for row in self.found(scene)], [("neighbor", "/burst")])

    def test_what_is_always_slow_has_a_finding_and_no_incident(self):
        rng = random.Random(1)
        db = self.load(server(60, lambda at: (rng.randrange(2, 18) * MS, "/batch")))
        self.assertEqual(self.incidents(db), [])
        self.report(db)
        self.says("Findings * /web waited", "In /batch, it waited most behind the process hog")

    def test_it_takes_more_to_stand_out_where_levels_scatter(self):
        rng = random.Random(2)
        lengths = [int(min(rng.lognormvariate(0, 0.6), 4) * 400 * US) for _ in range(120)]
        scene = server(120, lambda at: spike(70, 72, length=19 * MS)(at)
                       or (lengths[int(at)], None))
        self.assertEqual(self.found(scene), [(70, 72, "neighbor", "/batch")])

    def test_bursts_that_keep_coming_are_usual(self):
        self.assertEqual(self.found(server(40, lambda at: spike(0, 2)(at % 5))), [])

    def test_more_requests_that_are_as_fast_as_ever_are_no_incident(self):
        scene = server(20, usual=(500 * US, None), rate=10)
        for i in range(1000):
            scene.wait(5 * S + i * 2 * MS, "/web", 500 * US, run=100 * US, cpu=1)
        self.assertEqual(self.found(scene), [])

    def test_a_few_waits_that_are_long_by_chance_are_no_incident(self):
        # The queues are alike throughout, and a cgroup has a few waits a second, of about 12 ms.
        views.simulate(self.tmp / "sim", 4, 200, 200, "1m", 750)
        self.assertEqual(self.incidents(self.analyze("sim")), [])

    def test_nor_are_those_of_cgroups_that_soon_fall_silent(self):
        # Half of them lose their threads within minutes, so the host's samples hold few of theirs.
        views.simulate(self.tmp / "sim", 8, 150, 1000, "10m", 1500, 3)
        self.assertEqual(self.incidents(self.analyze("sim")), [])

    def test_rare_waits_stand_out_together_where_one_does_not(self):
        for end, expected in (31, []), (36, [(30, 35.1, "neighbor", "/batch")]):
            scene = server(60, spike(30, end, length=100 * MS), usual=(10 * MS, "/batch"), rate=1)
            self.assertEqual(self.found(scene), expected)

    def test_a_lone_hiccup_is_no_incident_but_the_same_delay_in_many_waits_is(self):
        self.assertEqual(self.found(server(20, spike(5, 5.05, length=40 * MS), rate=10)), [])
        self.assertEqual(self.found(server(20, spike(5, 5.4, length=2 * MS))),
                         [(5, 5.4, "neighbor", "/batch")])

    def test_a_job_that_overloads_itself_comes_after_its_victim(self):
        scene = server(20, spike(8, 10, length=5 * MS))
        for at in range(0, 20 * S, 20 * MS):
            busy = 8 * S <= at < 10 * S
            scene.wait(at, "/batch", 15 * MS if busy else US, "/batch", cpu=1)
        db = self.load(scene)
        self.assertEqual([row["cgroup"] for row in self.incidents(db)], ["/batch", "/web"])
        self.report(db)
        self.says("Findings * /web was slow", "as another's culprit")
        self.assertNotIn("* /batch", self.text)
        self.report(db, "--cgroup", "/batch")
        self.says("Findings * /batch was slow", "behind its own threads")

    def test_a_range_has_the_incidents_that_meet_it(self):
        db = self.load(server(20, lambda at: spike(4, 6)(at) or spike(15, 16, "/other")(at)))
        self.report(db, "--from", "10s")
        self.says("Findings * /web was slow for 990 ms from 22:13:35.000", "behind /other")
        self.assertNotIn("behind /batch", self.text)

    def test_they_do_not_depend_on_how_the_input_was_split(self):
        """Some are in the cgroup's youth, and some long after the appends' reach."""
        spikes = [spike(2, 4), spike(38, 44), spike(590, 700, "/other"), spike(1995, 2004)]
        scene = server(2100, lambda at: next(filter(None, (s(at) for s in spikes)), None), rate=4)
        whole = self.incidents(self.load(scene))
        self.assertEqual(len(whole), 4)
        for end in "3s", "40s", "41.5s", "600s", "1560s", "2000s", "1d":
            self.perfreel("analyze", "-q", "0.reel", "--append", "-o", "parts.db", "--to", end)
        self.assertEqual(self.incidents(self.tmp / "parts.db"), whole)

    def test_a_drop_in_ipc_is_one_only_with_a_neighbor(self):
        for with_neighbor in True, False:
            scene = server(12)
            for second in range(12):
                slow = 5 <= second < 8
                for event, value in [("task-clock", S // 2), ("cycles", S),
                                     ("instructions", S if slow else 2 * S)]:
                    scene.count(second, "/web", event, value)
                scene.count(second, "/steady", "task-clock", S)
                scene.count(second, "/batch", "task-clock", S // 2 if slow and with_neighbor else 0)
            self.assertEqual(self.found(scene), [(5, 8, "ipc", "/batch")] * with_neighbor)
            self.report(self.tmp / "0.reel")
            self.assertEqual("correlation" in self.text, with_neighbor)
            if with_neighbor:
                self.says("IPC fell from 2.00 to 1.00", "750 ms less CPU time")


class LiveReplayTest(test_watch.WatchTestCase):
    def test_window_by_window_gives_what_all_at_once_does(self):
        """The first is found only once later windows show what is usual."""
        self.copy(self.record(80, slow=[0, 1, 2, *range(36, 62), 70], rotate=80))
        self.catch_up(80)
        sql = f"SELECT {COLUMNS}, cause_ns, usual_delay_ns FROM incidents ORDER BY start_ns"
        whole = query(self.analyze(self.folder), sql)
        self.assertEqual(len(whole), 3)
        self.assertEqual(query(self.db, sql), whole)


class StatesTest(IncidentCase):
    def absent(self, state, seconds=3):
        """/web serves for ten seconds, but leaves in this state at 4 s."""
        trace = Trace().serve(0, 4 * S).serve((4 + seconds) * S + 100 * MS, 10 * S)
        trace.turn(4 * S, state=state)
        return trace

    def test_a_sleep_is_no_fault(self):
        db = self.absent("S").analyze(self)
        self.assertEqual(self.incidents(db), [])
        self.report(db)
        self.says("Nothing is wrong in what was measured", "Not judged: time asleep")

    def test_a_stop(self):
        db = self.absent("T").analyze(self)
        (row,) = self.incidents(db)
        self.assertEqual((row["cause"], row["start_ns"], row["end_ns"]),
                         ("stopped", 104001 * MS, 107100 * MS))
        self.report(db)
        self.says("Findings * /web was stopped for 3.10 s from 104.001000")
        self.report(db, "--from", "104.001000")
        self.says("from 104.000000 to")

    def test_a_block_has_its_chain(self):
        trace = self.absent("D")
        trace.wake(4 * S, 1, "batch")
        trace.switch(4 * S, 1, "swapper", "R", "batch")
        trace.wake(4 * S + 2 * MS, 1, "db", by="batch")
        trace.switch(7 * S, 1, "batch", "S", "db")
        trace.wake(7 * S + MS, 1, "web", by="db")
        trace.switch(7 * S + 2 * MS, 1, "db", "S", "web")
        trace.switch(7 * S + 3 * MS, 1, "web", "S", "swapper")
        db = trace.analyze(self)
        self.assertEqual([(row["cause"], row["culprit"], row["culprit_comm"])
                          for row in self.incidents(db)], [("blocked", "/db", "db")])
        self.report(db)
        self.says("Findings * /web was blocked for 3.00 s", "web[10] was blocked for 3.00 s, until "
                  "db[20] in /db woke it; that had itself waited 3.00 s for a CPU, behind /batch.",
                  "> Get /db a CPU sooner")

    def test_a_job_that_blocks_as_it_starts_has_no_usual_level_to_exceed(self):
        trace = Trace().serve(0, 10 * S)
        trace.turn(4 * S, "batch", "D", cpu=1)
        trace.turn(4500 * MS, "batch", "X", cpu=1)
        self.assertEqual(self.incidents(trace.analyze(self)), [])

    def test_what_is_blocked_nearly_always_has_a_finding(self):
        trace = Trace()
        trace.turn(0, state="D")
        trace.turn(4800 * MS)
        trace.turn(5 * S)
        self.report(trace.analyze(self))
        self.says("Findings * /web was blocked in uninterruptible sleep for 4.80 s",
                  "> Look at its disks")

    def test_a_lasting_block_gets_the_remedy_for_its_waker(self):
        for woken, remedy in (2 * MS, "Get /db a CPU sooner"), (4799 * MS, "what the waker does"):
            trace = Trace()
            trace.turn(0, state="D")
            trace.switch(0, 1, "swapper", "R", "batch")
            trace.wake(woken, 1, "db", by="batch")
            trace.switch(4800 * MS, 1, "batch", "S", "db")
            trace.wake(4801 * MS, 1, "web", by="db")
            trace.switch(4802 * MS, 1, "db", "S", "web")
            trace.switch(4803 * MS, 1, "web", "S", "swapper")
            trace.turn(5 * S)
            self.report(trace.analyze(self), "--cgroup", "/web")
            self.says("/web was blocked in uninterruptible sleep", remedy)
            self.assertNotIn("disks", self.text)

    def test_a_thread_without_an_event_is_not_said_to_be_well(self):
        db = self.analyze(FIXTURES / "walkthrough/redis.reel")
        self.report(db, "--cgroup", "/redis", "--to", "5s")  # four of its threads never wake
        self.says("Nothing is wrong", "threads that had no event yet", "UNKNOWN: mostly threads")
        self.report(Trace().serve(0, 10 * S).analyze(self))
        self.assertNotIn("no event", self.text)


class RemediesTest(IncidentCase):
    def test_no_weight_helps_against_a_real_time_task(self):
        trace = Trace().serve(0, 4 * S).serve(5 * S, 10 * S)
        trace.prio["batch"] = 49
        trace.wake(4 * S, 0, "batch")
        trace.switch(4 * S, 0, "swapper", "R", "batch")
        trace.wake(4 * S + MS, 0, "web", by="batch")
        trace.switch(4900 * MS, 0, "batch", "S", "web")
        trace.switch(4901 * MS, 0, "web", "S", "swapper")
        self.report(trace.analyze(self))
        self.says("behind /batch (batch)", "batch has a real-time policy")
        self.assertNotIn("cpu.weight", self.text)

    def test_the_weights_that_compete_and_the_sibling_that_uses_one_up(self):
        scene = Scene(windows=10)
        for at in range(US, 10 * S, 20 * MS):
            slow = 4 * S <= at < 6 * S
            scene.wait(at, "/shop/web", 10 * MS if slow else US, "/jobs/etl")
            if slow:
                scene.wait(at, "/shop/index", US, run=18 * MS, cpu=1)
        db = self.load(scene)
        for path, weight in ("/shop", 50), ("/shop/web", 900), ("/jobs", 200):
            alter(db, f"UPDATE t_cgroup SET weight = {weight} "
                      f"WHERE path_id = (SELECT id FROM t_path WHERE path = '{path}')")
        self.report(db)
        self.says("/shop has 50 (/shop/web has 900 within it) and /jobs has 200",
                  "Its sibling /shop/index used 0.90 CPUs", "Raise the cpu.weight of /shop,")

    def test_redis_that_is_pinned_beside_a_backup(self):
        reel = FIXTURES / "walkthrough/redis.reel"
        start_ns, end_ns = map(int, re.findall(
            r"backup \w+: (\d+)", reel.with_suffix(".provenance.txt").read_text()))
        first = json.loads(self.perfreel("report", reel, "--json").stdout)["findings"][0]
        self.assertEqual([first[key] for key in ("cgroup", "cause", "culprit", "culprit_comm")],
                         ["/redis", "neighbor", "/backup", "gzip"])
        self.assertTrue(start_ns < first["start_ns"] < first["end_ns"] - S < end_ns - S)
        self.assertIn("Widen its cpuset", first["remedy"])

    def test_the_limit_may_be_an_ancestors_and_the_advice_is_an_estimate(self):
        db = self.analyze(FIXTURES / "6.18/crowd.reel")
        self.report(db)
        self.says("The limit that it shares in /pod is 0.20 CPUs (20.0 ms every 100 ms)",
                  "too suppressed to estimate")
        alter(db, f"UPDATE t_quota SET needed_quota_ns = {90 * MS}, too_suppressed = 0")
        self.report(db)
        self.says('Raise the limit to 0.90 CPUs (cpu.max "90000 100000"): an estimate')

    def test_a_remedy_names_the_files_that_the_host_has(self):
        for fixture, words in (("3.10-el7", ("cpu.shares", "cpu.cfs_quota_us 90000)")),
                               ("4.19-v2", ("cpu.weight", 'cpu.max "90000 100000")'))):
            self.report(self.analyze(FIXTURES / fixture / "neighbor.reel", "--from", "1s"))
            self.says(f"Raise the {words[0]} of /victim")
            db = self.analyze(FIXTURES / fixture / "throttle.reel")
            alter(db, f"UPDATE t_quota SET needed_quota_ns = {90 * MS}, too_suppressed = 0")
            self.report(db)
            self.says(words[1])
        alter(db, "DELETE FROM t_fact")
        self.report(db)
        self.says("Raise the limit to 0.90 CPUs: an estimate")

    def test_beside_other_cgroups_the_root_must_wait_badly(self):
        def host(root_wait_ns, *others):
            scene = Scene(windows=10)
            for at in range(US, 10 * S, 100 * MS):
                scene.wait(at, "/", root_wait_ns)
                for other in others:
                    scene.wait(at + 50 * MS, other, US)
            return self.load(scene)

        db = host(2 * MS, "/web")
        self.report(db)
        self.says("no cgroup below the root waited much", "The highest p99 is 1.00 us, in /web")
        for db, flags in (db, ["--cgroup", "/"]), (host(2 * MS), []), (host(20 * MS, "/web"), []):
            self.report(db, *flags)
            self.says("* / (root) waited")

    def test_pressure_is_a_finding_of_the_cgroup_and_not_of_its_parent(self):
        db = self.load(Scene(windows=4).waits(40, "/shop/web", US))
        alter(db, f"""INSERT INTO t_pressure SELECT w.id, path_id, 1, c.id, {300 * MS}, NULL
            FROM t_window w, t_cgroup c""")
        self.report(db)
        self.says("Findings * /shop/web was under memory pressure: some thread stalled for about "
                  "30% of the time", "memory limit")
        self.assertEqual(self.text.count("  * "), 1)


class JsonTest(IncidentCase):
    def test_it_agrees_with_the_views(self):
        db = self.load(incident())
        report = json.loads(self.perfreel("report", db, "--json").stdout)
        self.assertEqual((report["version"], report["start_ns"], report["windows"]), (1, EPOCH, 60))
        rows = query(db, f"SELECT incident_id, host, {COLUMNS} FROM incidents")
        self.assertEqual(len(rows), report["incident_count"])
        for row, told in [(row, told) for row in rows for told in report["incidents"]
                          if told["incident_id"] == row["incident_id"]]:
            self.assertEqual({key: told[key] for key in row}, row)
        first = report["findings"][0]
        self.assertEqual([first[key] for key in ("kind", "cgroup", "cause", "culprit")],
                         ["incident", "/shop/web", "neighbor", "/batch/reindex"])
        shown = {row["cgroup"]: row for row in report["cgroups"]}
        for row in query(db, "SELECT cgroup, waits, total_ns, p50_ns, p99_ns, max_ns, run_ns, "
                             "unmeasured, censored FROM cgroup_latency"):
            self.assertEqual({key: shown[row["cgroup"]][key] for key in row}, row)
        for row in query(db, "SELECT cgroup, cause, sum(wait_ns) AS ns FROM blame GROUP BY 1, 2"):
            self.assertEqual(shown[row["cgroup"]]["blame_ns"][row["cause"]], row["ns"])
        for row in query(db, "SELECT cgroup, state, time_ns FROM cgroup_time"):
            self.assertEqual(shown[row["cgroup"]]["time_ns"][row["state"]], row["time_ns"])
        self.assertEqual(report["gaps"], [{"host": "example", "reason": "lost", "count": 1,
                                           "length_ns": MS, "lost_events": 12}])
