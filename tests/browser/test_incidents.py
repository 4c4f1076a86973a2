# SPDX-License-Identifier: Apache-2.0
"""The incidents on the web page, held to the views."""

from browser import cluster
from browser.case import BOUND, PageCase
from cli.test_incidents import Trace
from harness import query, scalar
from scene import EPOCH, MS, S, US

WEB, BATCH = cluster.path_of(cluster.WEB), cluster.path_of(cluster.BATCH)


class IncidentsTest(PageCase):
    def load_two(self, *flags):
        return self.load(cluster.node(0, [*range(10, 12), *range(40, 46)]), *flags)

    def shown_runs(self):
        """The CPU, start and end of each box in the lanes, as fractions of their width."""
        return self.browser.run("""return [...document.querySelectorAll('#incident .lane path')]
            .flatMap(e => [...e.getAttribute('d').matchAll(/M([\\d.]+) \\d+H([\\d.]+)/g)]
                .map(m => [+e.closest('.lane').dataset.cpu, m[1] / 1000, m[2] / 1000]))""")

    def check_incident(self, db, incident):
        starts = (incident["start_ns"] // S * S, incident["end_ns"])
        windows = (WEB, *starts)
        self.assertEqual({key: low for key, (low, _) in self.figures("#incident").items()}, {
            "length": incident["end_ns"] - incident["start_ns"], "delay": incident["delay_ns"],
            "p99": incident["p99_ns"], "usual": incident["usual_p99_ns"]})
        self.assertTrue(self.check_blame(db, WEB, starts, "#incident"))
        self.assertEqual(self.exact_parts("#incident .states"), {
            row["state"]: row["ns"] for row in query(db, """
                SELECT state, sum(time_ns) AS ns FROM window_time WHERE state NOT IN
                ('sleeping', 'unknown') AND cgroup = ? AND start_ns >= ? AND start_ns < ?
                GROUP BY 1""", *windows)})
        behind = scalar(db, """SELECT sum(wait_ns) FROM window_task_blame WHERE cgroup = ?
            AND start_ns >= ? AND start_ns < ? AND culprit_comm = 'indexer'""", *windows)
        self.assertRegex(self.text(".processes tbody tr:first-child"), "^indexer")
        self.assertEqual(self.browser.each(".processes [data-low]", BOUND)[0], [behind, behind])

    def test_it_opens_on_the_worst_and_each_is_a_link(self):
        db = self.load_two()
        worst, other = query(db, "SELECT * FROM incidents WHERE cgroup = ? AND cause = 'neighbor' "
                             "ORDER BY delay_ns DESC", WEB)
        self.check_incident(db, worst)
        self.assertIn("cpu.weight", self.text("#incident .advice"))
        chosen = f"[href^='#incident={other['incident_id']}&']"
        for link in f"#incident-list {chosen}", f".mark{chosen} b":
            self.browser.open(self.page)
            self.browser.click(link)
            self.browser.navigate("refresh")
            self.check_incident(db, other)

    def test_the_lanes_are_the_runs_around_the_worst_wait(self):
        db = self.load_two()
        (wait,) = query(db, "SELECT * FROM waits WHERE cgroup = ? AND start_ns >= ? "
                        "ORDER BY wait_ns DESC, start_ns LIMIT 1", WEB, EPOCH + 40 * S)
        start, length = wait["start_ns"] - wait["wait_ns"] // 2, 2 * wait["wait_ns"]
        runs = query(db, """SELECT cpu, max(start_ns - ?1, 0) * 1.0 / ?2 AS start,
            min(start_ns + run_ns - ?1, ?2) * 1.0 / ?2 AS end FROM runs
            WHERE start_ns < ?1 + ?2 AND start_ns + run_ns > ?1 ORDER BY 1, 2""", start, length)
        shown = sorted(self.shown_runs())
        self.assertEqual([box[0] for box in shown], [run["cpu"] for run in runs])
        for (_, left, right), run in zip(shown, runs):
            self.assertLess(max(abs(left - run["start"]), abs(right - run["end"])), 0.001)
        self.assertIn("indexer", self.text("#incident .lane.chosen span.culprit"))
        self.assertIn("Blank time is idle", self.text("#incident .note"))
        self.load_two("--min-wait", "5ms")
        self.assertIn("need not be idle", self.text("#incident .note"))

    def test_a_recording_has_its_lanes_without_a_database(self):
        self.open(cluster.node(0, range(40, 46)).write(self.tmp / "node.reel"))
        self.assertEqual({cpu for cpu, *_ in self.shown_runs()}, {0, 1})

    def test_a_block_shows_as_blocked_time_and_the_cpus_around_it(self):
        trace = Trace().serve(0, 10 * S).serve(13 * S, 30 * S)
        trace.turn(10 * S + US, state="D")
        trace.turn(11 * S, "db", cpu=1)
        self.open(trace.analyze(self))
        self.assertEqual(self.exact_parts("#incident .states")["blocked"], 3 * S - MS - US)
        self.assertIn("web[10] was blocked for 3.00 s", self.text("#incident h3"))
        self.assertIn(1, {cpu for cpu, *_ in self.shown_runs()})
