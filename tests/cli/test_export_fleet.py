# SPDX-License-Identifier: Apache-2.0
"""The text of the two fleet formats; tests/fleet/ loads it into the engines. All is synthetic."""

import ast
import re
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any, Dict, List, Tuple

from cli.exports import HOSTILE, ExportCase, alter, hostile_names, three_windows
from script import EPOCH_S, MS, S, Script

SAMPLE = re.compile(r'(\w+)\{((?:,?\w+="(?:[^"\\]|\\["\\])*")+)\} (\S+) (\d+\.\d{3})')
HOST = 'host="synthetic"'
THROTTLE = "UPDATE t_window_latency SET throttled_ns = idle_ns, idle_ns = 0"
WEB = HOST + ',cgroup="/app/web"'


class OpenMetricsTest(ExportCase):
    def series(self, db: Path) -> Dict[str, List[Tuple[Decimal, Decimal]]]:
        """Each series's points, with times from the start, once the format's rules are checked."""
        *lines, last = self.export(db, "openmetrics").decode().splitlines()
        self.assertEqual(last, "# EOF")
        suffixes = {"counter": ["_total"], "gauge": [""],
                    "histogram": ["_bucket", "_count", "_sum"]}
        found: Dict[str, List[Tuple[Decimal, Decimal]]] = defaultdict(list)
        for line in lines:
            if line.startswith("# TYPE "):
                family, kind = line.split()[2:]
            if line.startswith("#"):
                self.assertEqual(line.split()[2], family)
                continue
            name, labels, value, time = SAMPLE.fullmatch(line).groups()
            self.assertIn(name, [family + suffix for suffix in suffixes[kind]])
            points = found[f"{name[len('perfreel_'):]}{{{labels}}}"]
            points.append((Decimal(time) - EPOCH_S, Decimal(value)))
            if len(points) > 1:
                self.assertLess(points[-2][0], points[-1][0], line)
                self.assertTrue(kind == "gauge" or points[-2][1] <= points[-1][1], line)
        return dict(found)

    def test_totals_grow_from_zero_and_caveats_have_series(self):
        series = self.series(self.database(three_windows()))
        self.assertEqual(series[f"sched_wait_seconds_count{{{WEB}}}"],
                         [(Decimal("0.001"), 0), (1, 2), (2, 3), (3, 5), (4, 6), (4.5, 8)])
        for name, total in {
                f"sched_wait_seconds_sum{{{WEB}}}": "0.032",
                f"sched_longest_wait_seconds{{{WEB}}}": "0.004",
                f'sched_blame_seconds_total{{{WEB},cause="neighbor",culprit="/batch"}}': "0.006",
                f'event_seconds_total{{{WEB},event="task-clock"}}': "0.060000003",
                f'events_total{{{WEB},event="cycles"}}': 20000001 * (1 + 4 + 6),
                f'event_counted_seconds_total{{{WEB},event="cycles"}}': "2.5",
                f'event_samples_total{{{WEB},event="cycles",status="ok",scope="subtree",'
                'origin="cgroup",estimated="true"}': 2,
                f"gap_seconds_total{{{HOST}}}": "0.05", f"traced_seconds_total{{{HOST}}}": "4.45",
                f'lost_events_total{{{HOST},reason="lost"}}': 7}.items():
            self.assertEqual(series[name][-1][1], Decimal(total), name)

    def test_throttling_is_labelled_an_estimate(self):
        series = self.series(alter(self.database(three_windows()), THROTTLE))
        self.assertIn(f'sched_blame_seconds_total{{{WEB},cause="throttled",estimated="true"}}',
                      series)

    def test_buckets_are_exact_at_their_bounds(self):
        script = Script()
        script.cgroup("/a", 100)
        script.open()
        for wait_ns in [2**n + d for n in range(9, 36) for d in (-1, 0, 1)]:
            script.turn(100, wait_ns, MS)
        script.close()
        buckets = {Decimal(re.search('le="(.*)"', name)[1]) * S: points[-1][1]
                   for name, points in self.series(self.database(script)).items() if "le=" in name}
        self.assertEqual(len(buckets), 26)
        self.assertEqual(buckets, {bound: sum(ns <= bound for ns in script.waits["/a"])
                                   for bound in buckets})

    def test_windows_that_end_in_one_millisecond_share_a_point(self):
        script = Script()
        script.cgroup("/a")
        script.counter("power/energy/", "Joules", "0.5")
        script.counter("level", gauge=True)
        for value in 1, 4, 2:
            script.open()
            script.now += MS // 4
            script.count("/a", "power/energy/", value)
            script.count("/a", "level", value)
            script.close()
        series = self.series(self.database(script))
        self.assertEqual(
            series[f'events_total{{{HOST},cgroup="/a",event="power/energy/",unit="Joules"}}'],
            [(Decimal("-0.001"), 0), (0, 3.5)])
        self.assertEqual(series[f'event_level{{{HOST},cgroup="/a",event="level"}}'], [(0, 4)])

    def test_hostile_names_stay_text(self):
        series = self.series(self.database(hostile_names()))
        self.assertEqual(sum(name.startswith("events_total") for name in series), len(HOSTILE))


class ClickHouseTest(ExportCase):
    def rows(self, db: Path, table: str = "windows") -> List[Dict[str, Any]]:
        text = self.export(db, "clickhouse").decode()
        return [dict(zip(names.split(", "), row)) for names, values in
                re.findall(rf"^INSERT INTO perfreel.{table} \((.*?)\) VALUES ([^;]*);$", text, re.M)
                for row in ast.literal_eval(re.sub(r"\bnan\b", "None", f"[{values}]"))]

    def test_a_row_holds_a_cgroup_s_window(self):
        db = self.database(three_windows())
        rows = [row for row in self.rows(db) if row["cgroup"] == "/app/web"]
        self.assertEqual([row["kind"] for row in rows], ["recorded", "between"] * 2 + ["recorded"])
        self.assertEqual(rows[2], {
            "host": "synthetic", "run": rows[0]["run"], "key_ns": 102 * S, "kind": "recorded",
            "cgroup": "/app/web", "revision": 2 * S + 1, "start_ns": (EPOCH_S + 2) * S,
            "duration_ns": S, "complete": 1, "traced_ns": 950 * MS, "gap_ns": 50 * MS,
            "preemption_only": 0, "waits": 2, "total_ns": 6 * MS, "min_ns": 2 * MS,
            "max_ns": 4 * MS, "unmeasured": 0, "censored": 0, "max_censored_ns": 0,
            "run_ns": 20 * MS, "histogram.ns": [122.5 * 2**14, 122.5 * 2**15],
            "histogram.waits": [1, 1], "blame.cause": ["idle", "neighbor"],
            "blame.culprit": ["", "/batch"], "blame.wait_ns": [4 * MS, 2 * MS],
            "blame.estimated": [0, 0], "counters.event": ["cycles", "task-clock"],
            "counters.unit": ["", "ns"], "counters.value": [80000004, 20000001],
            "counters.duration_ns": [S, S], "counters.status": ["ok", "ok"],
            "counters.scope": ["subtree"] * 2, "counters.origin": ["cgroup"] * 2,
            "counters.gauge": [0, 0], "counters.scaled": [1, 0]})
        self.assertEqual([(row["reason"], row["lost_events"]) for row in self.rows(db, "gaps")],
                         [("lost", 7)])

    def test_a_clipped_window_has_the_key_of_the_whole_and_a_lower_revision(self):
        def revisions(*flags: str) -> Dict[Any, int]:
            return {(row["run"], row["kind"], row["key_ns"], row["cgroup"]): row["revision"]
                    for row in self.rows(self.database(three_windows(), *flags))}

        whole = revisions()
        for start in "2.001s", "1.2s":
            clipped = revisions("--from", start, "--to", "4.2s")
            self.assertTrue(all(revision <= whole[key] for key, revision in clipped.items()))
            self.assertTrue(any(revision < whole[key] for key, revision in clipped.items()))

    def test_throttling_is_labelled_an_estimate(self):
        rows = self.rows(alter(self.database(three_windows()), THROTTLE))
        self.assertEqual({pair for row in rows
                          for pair in zip(row["blame.cause"], row["blame.estimated"])},
                         {("neighbor", 0), ("throttled", 1)})

    def test_many_rows_make_several_statements(self):
        db = alter(self.database(three_windows()), """
            WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
            INSERT INTO t_gap SELECT run_id, i, i, NULL, 'paused', NULL FROM n, t_gap""")
        lines = self.export(db, "clickhouse").decode().splitlines()
        self.assertEqual([(line.count("('synthetic'"), line[-2:]) for line in lines
                          if line.startswith("INSERT INTO perfreel.gaps")],
                         [(20000, ");"), (1, ");")])

    def test_windows_that_were_cut_anew_are_refused(self):
        db = self.database(three_windows(), "--interval", "3s")
        self.assertIn("--interval", self.refusal(db, "--format=clickhouse"))

    def test_hostile_names_stay_text(self):
        rows = self.rows(self.database(hostile_names()))
        self.assertCountEqual([row["counters.event"][0] for row in rows], HOSTILE.values())
