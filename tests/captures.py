# SPDX-License-Identifier: Apache-2.0
"""Checks a folder of other tools' captures against its expected.tsv."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import Any, Dict, List

import harness

Row = Dict[str, Any]


def read_table(path: Path) -> List[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def latency(db: Path) -> Dict[str, Row]:
    return {row["cgroup"]: row for row in harness.query(db, "SELECT * FROM cgroup_latency")}


def check_expected(test: harness.TestCase, folder: Path) -> None:
    captures = defaultdict(list)
    for row in read_table(folder / "expected.tsv"):
        captures[row["capture"], row["tasks"]].append(row)
    test.assertTrue(captures)
    for (capture, tasks), rows in captures.items():
        found = latency(test.analyze(folder / capture, "--tasks", folder / tasks))
        for row in rows:
            for column in ("waits", "total_ns", "p50_ns", "p99_ns", "max_ns"):
                with test.subTest(capture=capture, cgroup=row["cgroup"], column=column):
                    expected = int(row[column])
                    test.assertAlmostEqual(found[row["cgroup"]][column], expected,
                                           delta=max(expected / 100, 2))


def check_script_agrees(test: harness.TestCase, folder: Path) -> None:
    """The text has the same waits as the perf.data, to its precision of a microsecond."""
    scripts = sorted(folder.glob("*/mixed.script.txt.gz"))
    test.assertTrue(scripts)
    for script in scripts:
        tasks = ("--tasks", script.with_name("mixed.truth.tsv"))
        text = latency(test.analyze(script, *tasks))
        binary = latency(test.analyze(script.with_name("mixed.perf.data.gz"), *tasks))
        test.assertEqual(text.keys(), binary.keys())
        for cgroup, row in binary.items():
            with test.subTest(script=script, cgroup=cgroup):
                test.assertEqual(text[cgroup]["waits"], row["waits"])
                test.assertAlmostEqual(text[cgroup]["total_ns"], row["total_ns"],
                                       delta=1000 * row["waits"])


def check_stat(test: harness.TestCase, folder: Path) -> None:
    """The busy cgroup's totals are the sums of its rows, and the idle one's are true zeros."""
    paths = sorted(folder.glob("*/stat-*.csv"))
    test.assertTrue(paths)
    for path in paths:
        rows = [line.replace(";", ",").split(",") for line in path.read_text().splitlines()]
        expected: Dict[Any, Any] = {}
        for cgroup in ("mesos/busy", "mesos/idle"):
            for row in (row for row in rows if cgroup in row):
                value, _, event = row[row.index(cgroup) - 3:row.index(cgroup)]
                key = ("/" + cgroup, event)
                scale = 10**6 if event == "task-clock" else 1
                count = 0 if "<" in value else round(float(value) * scale)
                expected[key] = None if "supported" in value else expected.get(key, 0) + count
        found = harness.query(test.analyze(path), "SELECT cgroup, event, sum(value) AS total "
                              "FROM counter_samples GROUP BY 1, 2")
        with test.subTest(path=path):
            test.assertEqual({(r["cgroup"], r["event"]): r["total"] for r in found}, expected)
