# SPDX-License-Identifier: Apache-2.0
"""The terminal report, on recordings whose figures follow from arithmetic."""

import os
import re
import shutil
import unicodedata

from harness import FIXTURES, TestCase, query
from scene import EPOCH, MS, S, US, Scene, alter, incident
from script import Script

ID = "0123456789abcdef" * 4
UID = "a1b2c3d4-0000-4000-8000-00000000cafe"
# A switch to a hog, and back, 40 ms later. There are no wakeups.
PREEMPTIONS = "".join(
    f"{prev}-{a} [000] d... {time}: sched_switch: prev_comm={prev} prev_pid={a} prev_prio=120 "
    f"prev_state={state} ==> next_comm={following} next_pid={b} next_prio=120\n"
    for time, prev, a, state, following, b in [
        ("5.000000", "swapper", 0, "R", "web", 10), ("5.010000", "web", 10, "R", "{comm}", "{tid}"),
        ("5.050000", "{comm}", "{tid}", "S", "web", 10),
        ("5.060000", "web", 10, "S", "swapper", 0)])


def contended() -> Scene:
    """/web waits 80 times 4 ms behind /batch, and 20 times 4 ms behind itself."""
    scene = Scene(windows=2)
    for i in range(100):
        scene.wait(US + i * 20 * MS, "/web", 4 * MS, "/batch" if i % 5 else "/web")
    return scene


def without_value(status, where):
    """Statements that give some samples another status."""
    return f"""INSERT INTO t_reading SELECT window_id, ~nth, start_ns, duration_ns, {status},
        self_only, origin, first_id, last_id FROM t_reading;
        UPDATE t_sample SET nth = ~nth, value = NULL WHERE {where}"""


class ReportCase(TestCase):
    def load(self, *scenes):
        return self.analyze(*(scene.write(self.tmp / f"{i}.reel")
                              for i, scene in enumerate(scenes)))

    def report(self, db, *flags, columns=100):
        """Checks that the report fits and is harmless, and keeps it for the assertions below."""
        self.text = self.perfreel("report", db, *flags, encoding="utf-8",
                                  env={**os.environ, "COLUMNS": str(columns)}).stdout
        for line in self.text.split("\n"):
            width = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)
            # Only a single word, such as a path, may be too long.
            self.assertTrue(width <= columns or len(line.split()) == 1, line)
            self.assertTrue(line.isprintable(), repr(line))

    def says(self, *phrases):
        for phrase in phrases:
            self.assertIn(phrase, " ".join(self.text.split()), self.text)

    def table(self, title):
        """The cells of each line of a section, without the headings and the notes."""
        (section,) = [part for part in self.text.split("\n\n") if part.startswith(title)]
        # A name that is too long for its column has a line of its own.
        section = re.sub(r"\n(?=    )", "  ", section) if title.startswith("Waits") else section
        rows = [re.split(r"  +", line.strip()) for line in section.splitlines()[2:]]
        return [row for row in rows if len(row) > 1]

    def names(self):
        return [row[0] for row in self.table("Waits for a CPU")]


class FindingsTest(ReportCase):
    def test_too_many_threads_is_said_only_of_most_of_the_wait(self):
        for own, said in (4, False), (6, True):
            scene = Scene()
            for i, behind in enumerate(["/web"] * own + ["/a", "/b"] * (5 - own // 2)):
                scene.wait(US + i * 50 * MS, "/web", 20 * MS, behind)
            self.report(self.load(scene))
            self.assertEqual("more runnable threads" in self.text, said)

    def test_traces_of_the_same_time_get_a_warning(self):
        for name, start in ("a", "5."), ("copy", "5."), ("later", "6."):
            text = PREEMPTIONS.format(comm=name, tid=11).replace(" 5.", " " + start)
            (self.tmp / name).write_text(text.replace("next_comm=web", f"next_comm={name}"))
        self.report(self.analyze("a", "later"))
        self.assertNotIn("overlap", self.text)
        self.report(self.analyze("a", "copy", "later"))
        self.says("Two traces of one host overlap in time")

    def test_a_neighbor(self):
        self.report(self.load(contended()))
        self.says("synth,", "2.00 s from 2023-11-14 22:13:20 UTC",
                  "Findings * /web waited 400 ms, p99 4.00 ms: 80% behind /batch, 20% behind its "
                  "own threads.", "4.00 ms worker[100] in /web, 2023-11-14 22:13:20.020, "
                  "CPU 0, wakeup 100% /batch (hog)")
        self.assertEqual(self.table("Waits for a CPU")[0],
                         ["/web", "120", "400 ms", "4.00 ms", "4.00 ms", "4.00 ms", "180 ms"])
        self.assertEqual(self.table("What they waited for"),
                         [["/web", "80%", "20%", "-", "-", "-", "80% /batch"]])

    def test_analyze_prints_the_same_and_so_does_a_recording_in_any_locale(self):
        reel = contended().write(self.tmp / "a.reel")
        printed = self.perfreel("analyze", reel, "-o", "a.db").stdout
        env = {**os.environ, "TZ": "Asia/Tokyo", "LC_ALL": "de_DE.UTF-8"}
        self.assertEqual(self.perfreel("report", "a.db").stdout, printed)
        self.assertEqual(self.perfreel("report", reel, env=env).stdout, printed)

    def test_nothing_wrong(self):
        self.report(self.load(Scene().waits(100, "/web", 20 * US)))
        self.says("Nothing is wrong in what was measured: no cgroup waited much for a CPU",
                  "The highest p99 is 20.0 us", "Not judged: time asleep")

    def test_no_waits_is_not_a_clean_bill(self):
        self.report(self.load(Scene()))
        self.says("No wait was measured")

    def test_many_small_neighbors(self):
        scene = Scene()
        for i in range(20):
            scene.wait(US + i * 40 * MS, "/web", 20 * MS, f"/job{i:02}")
        self.report(self.load(scene), "--cgroup", "/web", "--top", "3")
        self.says("5% behind /job00, 95% behind 19 more neighbors.")
        self.assertEqual(self.table("Neighbors"),
                         [[f"/job0{i}", "20.0 ms", "5%"] for i in range(3)])

    def test_a_victim_comes_before_a_cgroup_that_overloads_itself(self):
        scene = Scene()
        for i in range(30):
            victim, behind = [("/web", "/batch"), ("/batch", "/web"), ("/batch", "/batch")][i % 3]
            scene.wait(US + i * 30 * MS, victim, 20 * MS, behind)
        self.report(self.load(scene))
        self.says("Findings * /web waited 200 ms", "* /batch waited 400 ms")

    def test_throttling_is_called_an_estimate(self):
        db = self.load(Scene().waits(10, "/api", 50 * MS))
        alter(db, """UPDATE t_blame SET throttled_ns = idle_ns, idle_ns = 0;
            INSERT INTO t_cpu_stat SELECT 1, id, 1, 2, 10, 10, 490e6, 0 FROM t_path
            WHERE path = '/api'""")
        self.report(db)
        self.says("100% is its CPU quota (estimate)", "cpu.stat counts 490 ms throttled",
                  "QUOTA is an estimate")

    def test_a_limit_that_was_lifted_within_a_window(self):
        db = self.load(Scene(windows=2).waits(10, "/api", 50 * MS))
        alter(db, """INSERT INTO t_cpu_stat SELECT w.id, p.id, 2e7 * (w.id = 1), 1e8, 10,
            10 / w.id, 400e6 / w.id, 0 FROM t_window w, t_path p WHERE path = '/api'""")
        self.report(db)
        self.says("/api 0.20 CPUs 75% 600 ms")

    def test_a_pod_with_no_threads_of_its_own(self):
        db = self.analyze(FIXTURES / "6.18/crowd.reel")
        self.report(db, "--cgroup", "/pod")
        self.says("* /pod was throttled by its CPU quota", "Its limit is 0.20 CPUs",
                  "! No thread ran in /pod itself; end --cgroup in /**")
        self.assertNotIn("Time waiting", self.text)
        for flags in [], ["--cgroup", "/pod/**"]:
            self.report(db, *flags)
            self.says("* /pod/nappers waited")
            self.assertNotRegex(self.text, "/pod was throttled|No thread ran")

    def test_a_starved_thread_is_a_lower_bound(self):
        scene = Scene()
        scene.step(200 * MS, "wakeup", 0, scene.thread("/starved", "worker"))
        self.report(self.load(scene))
        self.says("/starved starved: a thread waited at least 800 ms", "lower bound")
        self.assertEqual(self.table("Waits for a CPU")[0][5::2], [">=800 ms", "0+1"])

    def test_gaps_errors_omissions_and_unmeasured_waits(self):
        scene = contended()
        scene.lose(10 * MS, 12 * MS, 7)
        stranger = scene.thread("/web", "stranger")
        for i in range(10):
            scene.switch(S + i * 20 * MS + 10 * MS, 0, 0, stranger)
            scene.switch(S + i * 20 * MS + 11 * MS, 0, stranger, 0)
        db = self.load(scene)
        alter(db, f"""UPDATE t_run SET omitted_switches = 2; INSERT INTO t_error
            SELECT 1, {EPOCH + S}, cgroup_id, NULL, 'open', 24, 3 FROM cgroups
            WHERE cgroup = '/web'""")
        self.report(db)
        self.says("/web waited at least 400 ms", "10 unmeasured waits are left out",
                  "1 gap with 7 lost events", "omitted 2 switches", "met 3 errors", "/web !")
        self.assertEqual(self.table("Gaps"),
                         [["lost", "2023-11-14 22:13:20.010", "1", "2.00 ms", "7"]])
        self.assertEqual(self.table("Errors"),
                         [["open", "2023-11-14 22:13:21.000", "3", "Too many open files, in /web"]])

    def trace(self, comm, tid):
        (self.tmp / "trace").write_text(PREEMPTIONS.format(comm=comm, tid=tid))
        (self.tmp / "tasks").write_text("tid\tcgroup\n10\t/web\n20\t/batch\n")
        return self.analyze("trace", "--tasks", "tasks")

    def test_a_trace_without_wakeups(self):
        self.report(self.trace("hog", 20))
        self.says("/web waited at least 40.0 ms, p99 40.0 ms: 100% behind /batch",
                  "preemption waits only", "5.010000, CPU 0, preempt")
        self.assertNotIn("usually mean", self.text)

    def test_an_idle_cpu_without_quota_data(self):
        self.report(self.trace("swapper", 0))
        self.says("100% on an idle CPU", "usually mean a CPU quota")

    def test_efficiency_with_and_without_the_culprit(self):
        scene = Scene(windows=5)
        for window in range(5):
            busy = window in (1, 3)
            scene.wait(window * S + US, "/web", 200 * MS if busy else US, "/batch")
            scene.count(window, "/web", "instructions", 10000)
            scene.count(window, "/web", "cycles", 20000 if busy else 5000)
            scene.count(window, "/web", "cache-misses", 80 if busy else 15)
        self.report(self.load(scene))
        self.says("Its IPC was 0.50 in the 2 windows with /batch, and 2.00 in the 3 without. It "
                  "had 8.0 cache misses per 1,000 instructions with /batch, and 1.5 without.")


class RowsTest(ReportCase):
    def three(self):
        scene = Scene().waits(10, "/a/x", 9 * MS, "/a/y").waits(50, "/b", 2 * MS, cpu=1)
        for at in 50 * MS, 150 * MS:
            scene.wait(at, "/c", 20 * MS)
        return self.load(scene)

    def test_sorting_and_limits(self):
        db = self.three()
        for key, first in [("total", "/b"), ("waits", "/b"), ("p50", "/c"), ("p99", "/c"),
                           ("max", "/c"), ("cpu", "/a/y"), ("name", "/a/x")]:
            self.report(db, "--sort", key, "--top", "1")
            self.assertEqual(self.names(), [first], key)
        self.says("3 more cgroups are not shown")
        self.report(db, "--top", "0")
        self.assertEqual(self.names(), ["/b", "/a/x", "/c", "/a/y"])

    def test_chosen_cgroups_that_never_ran_do_not_hide_the_others(self):
        scene = Scene().waits(10, "/busy", MS)
        for i in range(20):
            scene.cgroup(f"/asleep{i}")
        db = self.load(scene)
        alter(db, "UPDATE t_cgroup SET matched = "
              "path_id IN (SELECT id FROM t_path WHERE path LIKE '/asleep%')")
        self.report(db)
        self.assertEqual(self.names()[0], "/busy")

    def test_chosen_cgroups_come_first(self):
        db = self.three()
        alter(db, "UPDATE t_cgroup SET matched = "
              "path_id = (SELECT id FROM t_path WHERE path = '/c')")
        self.report(db)
        self.assertEqual(self.names(), ["/c", "/b", "/a/x", "/a/y"])
        self.says("Findings * /c waited")

    def test_depth_sums_a_subtree_and_makes_its_members_one(self):
        db = self.three()
        self.report(db, "--depth", "1", "--cgroup", "/a")
        self.assertEqual(query(db, "SELECT waits, total_ns FROM subtree_latency "
                               "WHERE cgroup = '/a'"),
                         [{"waits": 20, "total_ns": 90 * MS}])
        self.assertEqual([row[:3] for row in self.table("Waits for")], [["/a", "20", "90.0 ms"]])
        self.says("100% behind its own threads")
        self.report(db, "--depth", "0")
        self.assertEqual([row[:3] for row in self.table("Waits for")],
                         [["/ (root)", "72", "230 ms"]])

    def test_one_cgroup_has_a_histogram(self):
        self.report(self.load(contended()), "--cgroup", "w*")
        rows = self.table("Histogram of /web")
        self.assertEqual(rows[0][:4], ["0 ns", "1.02 us", "20", "17%"])
        self.assertEqual(rows[-1], ["2.10 ms", "4.19 ms", "100", "83%", "#" * 50])

    def test_containers_are_named(self):
        pod = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/crio-{ID}.scope"
        self.report(self.load(Scene().waits(10, pod, 20 * MS, f"/docker/{ID}")))
        self.says("pod a1b2c3d4/0123456789ab waited", "behind docker 0123456789ab",
                  f"is pod {UID}, CRI-O container {ID}", f"at /docker/{ID}")

    def test_lines_fit_the_columns_and_no_word_is_lost_or_broken(self):
        pod = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/crio-{ID}.scope"
        db = self.load(incident(web=pod))
        for columns in 40, 60, 80, 132:
            self.report(db, "--histogram", columns=columns)
            self.says("pod a1b2c3d4/0123456789ab was slow", "/system.slice/sshd.service")
            self.assertIn(pod, self.text.split())
            self.assertEqual(self.text.count("/batch/r"), self.text.count("/batch/reindex"))
        self.assertGreater(max(len(line) for line in self.text.split("\n") if pod not in line), 100)

    def test_a_caveat_is_quiet_when_it_cannot_matter(self):
        scene = Scene(windows=20).waits(1500, "/web", 5 * MS, "/batch")
        scene.lose(10 * MS, 10 * MS + 100 * US, 1)
        db = self.load(scene)
        for omitted, told in (3, False), (18, True):
            alter(db, f"UPDATE t_run SET omitted_switches = {omitted}")
            self.report(db)
            self.assertEqual("  ! " in self.text, told)
        self.says("omitted 18 switches (0.4% of switches)")
        self.assertNotIn("at least", self.text)
        self.assertEqual(len(self.table("Gaps")), 1)

    def test_hostile_names(self):
        scene = Scene("host\x1b[2J")
        for i, path in enumerate(["/\x1b[31mred\r\n", "/\udcff%s%n'\"", "/" + "日本" * 40,
                                  "/" + "x" * 250 + "/" + "y" * 250]):
            scene.wait(US + i * 210 * MS, path, 200 * MS, "/\u202eevil", comm="\x07|\x1b]0;x")
            scene.count(0, path, "e\x1bvent" * 20, 1)
        db = self.load(scene)
        self.report(db, "--histogram")
        self.says(r"/\x1b[31mred\x0d\x0a waited", r"/\xff%s%n'" + '" waited')
        alter(db, """UPDATE t_path SET path = path || char(27, 10);
            UPDATE t_worst SET comm = char(27); UPDATE t_worst_part SET comm = char(27);
            UPDATE t_event SET name = char(27), unit = char(7);
            UPDATE t_source SET kernel = char(27); UPDATE t_host SET name = char(155)""")
        self.report(db, "--group", "/x**\x1b")

    def test_a_fleet_merges_histograms_and_names_its_outlier(self):
        scenes = [Scene(f"host{i}").waits(100, f"/docker/{i:064x}", 5 * MS if i == 3 else 200 * US)
                  for i in range(5)]
        db = self.load(*scenes)
        for flags in ["--fleet"], ["--group", "/docker/*"]:
            self.report(db, *flags)
            self.says("5 hosts", "stands out on host3 (5.00 ms); the median host has 200 us")
            (row,) = self.table("Waits for a CPU")
            self.assertEqual(row[:3], ["/docker/*", "500", "580 ms"])
            # An average of the hosts' p99s would be 1.16 ms.
            self.assertAlmostEqual(float(row[4].split()[0]), 5, delta=0.05)
            self.assertEqual(self.table("Across hosts"),
                             [["/docker/*", "5", row[4], "200 us", "host3 (5.00 ms)"]])
        self.report(db)
        self.assertEqual(self.names()[0], "host3:docker 000000000000")


class CountersTest(ReportCase):
    def counted(self, paths):
        scene = Scene(windows=2)
        for window in range(2):
            for i, path in enumerate(paths):
                scene.count(window, path, "task-clock", 250 * MS)
                scene.count(window, path, "page-faults", 1000 * (i + 1) + 2000 * window)
        return self.load(scene)

    def test_totals_and_rates(self):
        self.report(self.counted(["/a"]))
        self.assertEqual(self.table("Counters"), [["/a", "task-clock", "500 ms", "0.25 CPUs"],
                                                  ["page-faults", "4000", "2000/s"]])

    def test_a_row_counts_no_descendant_twice(self):
        self.report(self.counted(["/a", "/a/x", "/b/x", "/b/y"]), "--depth", "1")
        faults = [row[1:] for row in self.table("Counters") if row[0] == "page-faults"]
        self.assertEqual(faults, [["4000", "2000/s"], ["18.0 k", "9000/s", "descendants"]])

    def test_marks(self):
        db = self.counted(["/a"])
        alter(db, """UPDATE t_reading SET status = 1, self_only = 1, origin = window_id;"""
              + without_value(3, "event_id = 1"))
        self.report(db)
        self.says("2000/s partial (counted for 2.00 s), self only, from threads, from the trace",
                  "Not supported: task-clock")

    def test_a_sample_that_multiplexing_cut_short_is_explained_as_such(self):
        script = Script()
        script.cgroup("/a")
        script.counter("cycles")
        script.open()
        script.at(1).count("/a", "cycles", 500, "partial", share=0.5)
        script.close()
        self.report(self.analyze(script.write(self.tmp / "a.reel")))
        self.says("multiplexed out: on some CPU the event got no turn", "nmi_watchdog")
        self.assertNotIn("partial", self.text)

    def test_a_grid_of_many_cgroups_without_a_trace(self):
        db = self.counted([f"/c{i:02}" for i in range(70)])
        alter(db, """UPDATE t_window SET traced_ns = 0;"""
              + without_value(4, "window_id = 2 AND event_id = 2"))
        self.report(db)
        self.says("no scheduler trace", "k: skipped", "55 more cgroups")
        self.assertEqual(self.table("Counters")[2], ["/c02", "0.25 CPUs", "3000/s k"])

    def test_no_rate_is_made_up_without_a_duration(self):
        db = self.counted(["/a"])
        alter(db, "UPDATE t_reading SET duration_ns = NULL")
        self.report(db)
        self.assertEqual(self.table("Counters")[1], ["page-faults", "4000", "-", "no duration"])


class RefusalsTest(ReportCase):
    def test_usage(self):
        for flags in ([], ["a", "b"], ["a", "--depth", "-1"], ["a", "--top", "1x"], ["a", "--what"],
                      ["a", "--sort", "p98"], ["a", "-G", "x", "-G", "y"], ["a", "--html"]):
            self.assertIn("--help", self.perfreel("report", *flags, status=2).stderr)
        self.assertIn("--html", self.perfreel("report", "--help").stdout)

    def test_a_glob_that_matches_nothing(self):
        result = self.perfreel("report", self.load(contended()), "--cgroup", "/wbe", status=1)
        self.assertIn("no cgroup matches '/wbe'", result.stderr)

    def test_the_page_is_the_same_each_time_and_replaces_no_input(self):
        db = self.load(contended())
        self.perfreel("report", db, "--html", "page.html")
        self.assertEqual(self.perfreel("report", db, "--html", "-", text=False).stdout,
                         (self.tmp / "page.html").read_bytes())
        self.perfreel("report", db, "--html", "page.html", status=1)
        self.perfreel("report", db, "--html", db, "-f", status=1)
        self.report(db)

    def test_damaged_values_are_refused(self):
        scene = contended()
        scene.count(0, "/web", "cycles", 1)
        good, page = self.load(scene), ["--html", "page.html"]
        for change, flags in [
                ("t_latency SET run_ns = -1", []), ("t_latency SET unmeasured = 'x'", []),
                ("t_latency SET buckets = '{'", []), ("t_blame SET self_ns = self_ns + 1", []),
                ("t_blame SET culprits = culprits || 'x'", []), ("t_path SET host_id = 9", []),
                ("t_blame SET culprits = x'99' || culprits", []),
                ("t_cgroup SET path_id = 99", []),
                ("t_blame SET self_ns = self_ns + 2, idle_ns = 0x7fffffffffffffff, "
                 "throttled_ns = 0x7fffffffffffffff, unknown_ns = unknown_ns + idle_ns", []),
                ("t_sample SET value = 9e999", []),
                ("t_worst_part SET wait_ns = 0.5", []), ("t_run SET host_id = 9", []),
                ("t_window SET duration_ns = 9223372036854775807", page),
                ("t_window_latency SET culprits = x'2b'", page),
                ("t_window_latency SET culprits = x'99cf'", page)]:
            with self.subTest(change):
                shutil.copy(good, self.tmp / "bad.db")
                alter(self.tmp / "bad.db", "UPDATE " + change)
                self.assertIn("damaged", self.perfreel("report", "bad.db", *flags, status=1).stderr)
                self.assertFalse((self.tmp / "page.html").exists())
