# SPDX-License-Identifier: Apache-2.0
"""Replays fixtures/regressions/, and tests the make target that adds to it."""

import gzip
import json
import os
import sys

import harness
import regressions
from captures import read_table
from harness import BUILD, FIXTURES, TOP

IMPORTED = FIXTURES / "imported"


class Regressions(harness.TestCase):
    def test_each_capture_gives_its_rows(self):
        self.assertTrue(regressions.folders())
        for folder in regressions.folders():
            with self.subTest(folder=folder.name):
                self.assertEqual(regressions.outcome(folder),
                                 json.loads((folder / "expected.json").read_text()),
                                 "if the change is meant, run 'make update-fixtures'")


class AddFixture(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = self.tmp / "regressions"
        self.env = {**os.environ, "PERFREEL_REGRESSIONS": str(self.folder), "MAKEFLAGS": ""}

    def add(self, status=0, **values):
        return self.command("make", "-C", TOP, f"O={BUILD}", "-o", BUILD / "perfreel",
                            "add-fixture", *(f"{name}={value}" for name, value in values.items()),
                            env=self.env, status=status)

    def run_the_tests(self, status):
        return self.command(sys.executable, "-m", "unittest", "cli.test_regressions.Regressions",
                            cwd=TOP / "tests", env=self.env, status=status)

    def test_a_recording_becomes_a_test_that_can_fail(self):
        origin = "Ann's \"guest\", on 6.12"
        self.add(CAPTURE=FIXTURES / "6.12/neighbor.reel", NAME="a", ORIGIN=origin,
                 FLAGS="--from 1s")
        self.assertIn(f"origin: {origin}\n", (self.folder / "a/provenance.txt").read_text())
        self.run_the_tests(status=0)

        path = self.folder / "a/expected.json"
        expected = json.loads(path.read_text())
        db = self.analyze(FIXTURES / "6.12/neighbor.reel", "--from", "1s")
        self.assertEqual(sum(row["waits"] for row in expected["latency"]),
                         harness.scalar(db, "SELECT count(*) FROM waits"))
        expected["latency"][0]["total_ns"] += 1
        path.write_text(json.dumps(expected))
        self.run_the_tests(status=1)

    def test_a_foreign_file_is_packed_and_keeps_its_tasks(self):
        row = read_table(IMPORTED / "expected.tsv")[0]
        plain = self.tmp / "my capture.txt"
        plain.write_bytes(gzip.decompress((IMPORTED / row["capture"]).read_bytes()))
        self.add(CAPTURE=plain, NAME="b", ORIGIN="a guest", TASKS=IMPORTED / row["tasks"])
        self.assertEqual(sorted(path.name for path in (self.folder / "b").iterdir()),
                         ["capture.txt.gz", "expected.json", "provenance.txt", "tasks.tsv"])
        rows = json.loads((self.folder / "b/expected.json").read_text())["latency"]
        self.assertEqual([found["waits"] for found in rows if found["cgroup"] == row["cgroup"]],
                         [int(row["waits"])])
        self.run_the_tests(status=0)

    def test_what_is_refused_leaves_nothing(self):
        reel, large = FIXTURES / "6.12/both.reel", self.tmp / "large"
        large.write_bytes(os.urandom(2 << 20))
        self.add(CAPTURE=reel, NAME="a", ORIGIN="a guest")
        for capture, name, origin, words in ((reel, "b", "", "usage"), (reel, "a", "x", "exists"),
                                             (reel, "../b", "x", "only letters"),
                                             (large, "b", "x", "perfreel cut"),
                                             (self.tmp / "none", "b", "x", "No such file")):
            self.assertIn(words, self.add(2, CAPTURE=capture, NAME=name, ORIGIN=origin).stderr)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["a"])
