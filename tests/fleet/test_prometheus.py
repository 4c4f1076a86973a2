# SPDX-License-Identifier: Apache-2.0
"""A synthetic fleet, backfilled into Prometheus."""

import re
from typing import Dict

from cli.exports import HOSTILE, hostile_names, three_windows
from fleet.servers import backfill, documented, program, prometheus
from fleet.simulation import HOSTS, LOSSY_HOST, WINDOWS, FleetCase, nearest_rank, perfreel
from harness import scalar
from script import EPOCH_S, S

END_S = EPOCH_S + 60 * WINDOWS


class PrometheusTest(FleetCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for source in cls.db, hostile_names().write(cls.folder / "hostile.reel"):
            perfreel("export", source, "--format=openmetrics", "-fo", cls.folder / "metrics")
            backfill(cls.folder / "metrics", cls.folder)
        cls.server = cls.stack.enter_context(prometheus(cls.folder))

    def by(self, label: str, promql: str, at_s: float = END_S) -> Dict[str, float]:
        return {labels[label]: value for labels, value in self.server.query(promql, at_s)}

    def test_counts_sums_and_buckets_are_exact(self):
        total = 'sum by (cgroup) (perfreel_sched_wait_seconds_%s{host=~"synthetic.*"})'
        self.assertEqual(self.by("cgroup", total % "count"),
                         {path: len(waits) for path, waits in self.waits.items()})
        self.assertAlmostEqual(self.by("cgroup", total % "sum")["/web"],
                               sum(self.waits["/web"]) / S)
        buckets = self.by("le", 'sum by (le) (perfreel_sched_wait_seconds_bucket{cgroup="/web"})')
        self.assertEqual(len(buckets), 26)
        self.assertEqual(buckets, {le: sum(ns / S <= float(le) for ns in self.waits["/web"])
                                   for le in buckets})

    def test_each_window_has_its_own_time(self):
        for window in range(WINDOWS):
            self.assertEqual(
                self.by("event", 'sum by (event) (perfreel_events_total{cgroup="/web"})',
                        EPOCH_S + 60 * window + 10),
                {"cycles": scalar(self.db, "SELECT sum(value) FROM counter_samples "
                                  "WHERE start_ns <= ?", (EPOCH_S + 60 * window) * S)})

    def test_the_documented_queries(self):
        p99, blame, rate, gaps = documented("promql")
        ratio = self.by("cgroup", p99)["/web"] * S / nearest_rank(self.waits["/web"], 990)
        self.assertTrue(0.5 < ratio < 2, ratio)
        self.assertEqual([labels for labels, _ in self.server.query(blame, END_S)],
                         [{"cause": "neighbor", "culprit": "/batch"}])
        self.assertAlmostEqual(self.by("cgroup", rate)["/web"], 100 * (HOSTS - 1) / 2, delta=1)
        self.assertEqual(list(self.by("host", gaps)), [LOSSY_HOST])

    def test_hostile_names_stay_text(self):
        self.assertCountEqual(self.by("event", 'perfreel_events_total{host=~"=.*"}'),
                              HOSTILE.values())

    def test_names_follow_the_conventions(self):
        """The linter reads only the older format: one point, and _total in a counter's name."""
        text = self.export(self.database(three_windows()), "openmetrics").decode()
        for name in re.findall(r"^# TYPE (\w+) counter", text, re.M):
            text = text.replace(f" {name} ", f" {name}_total ")
        lines = [line for line in text.splitlines() if line.startswith(("# TYPE", "# HELP"))]
        lines += [line.rpartition(" ")[0] for line in text.splitlines()
                  if line.endswith(f" {EPOCH_S + 1}.000")]
        self.assertGreater(len(lines), 100)
        self.command(program("promtool"), "check", "metrics", input="\n".join(lines) + "\n")
