# SPDX-License-Identifier: Apache-2.0
"""perfreel cut, held to 'analyze --from --to' of the original. PERFREEL_CUT_RUNS asks for more."""

import contextlib
import fcntl
import json
import os
import random
import re
import sqlite3
import stat
from collections import Counter

import fixtures
import harness
from cli.test_inspect import header_of, split
from harness import EMULATOR, FIXTURES, TOOLS, query, scalar
from rough_run import RoughRun
from script import S

RUNS = int(os.environ.get("PERFREEL_CUT_RUNS", 10))
# These say which files were read. Ids are given in the order of reading.
ABOUT_FILES = ("sources", "facts")
PRIVATE = re.compile(r"host|run|cgroup|culprit|.*_cgroup|.*comm|name|function")


def figures(db, named=True):
    """The rows of every public view, but for ids, and unless named, for all that is private."""
    found = {}
    with contextlib.closing(sqlite3.connect(db)) as connection:
        for (view,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view' "
                                          "AND name NOT GLOB 'v_*'").fetchall():
            rows = connection.execute(f"SELECT * FROM {view}")
            kept = [i for i, (column, *_) in enumerate(rows.description)
                    if not column.endswith("_id") and (named or not PRIVATE.fullmatch(column))]
            if view not in ABOUT_FILES:
                found[view] = Counter(tuple(row[i] for i in kept) for row in rows)
    return found


class CutCase(harness.TestCase):
    def cut(self, *args, status=0):
        path = self.tmp / f"cut-{len(list(self.tmp.glob('cut-*')))}.reel"
        self.result = self.perfreel("cut", *args, "-o", path, status=status)
        return path

    def assert_same(self, ours, theirs, named=True):
        ours, theirs = figures(ours, named), figures(theirs, named)
        self.assertEqual({view: (list(rows - theirs[view])[:3], list(theirs[view] - rows)[:3])
                          for view, rows in ours.items() if rows != theirs[view]}, {})

    def check(self, inputs, span, *flags, redact=False):
        """Returns how many waits the two agree on."""
        original = self.analyze("-q", *inputs, *span, *flags, status=None)
        cut = self.cut(*inputs, *span, *["--redact"] * redact, status=None)
        self.assertEqual(cut.exists(), original.exists(), self.result.stderr)
        if not cut.exists():
            return 0
        if not self.result.returncode:
            self.perfreel("verify", cut)
        self.assert_same(self.analyze("-q", cut, *flags, status=None if self.result.returncode
                                      else 0), original, named=not redact)
        return scalar(original, "SELECT count(*) FROM waits")

    def simulate(self, length):
        self.command(*EMULATOR, TOOLS / "sim_reel", "sim.reel", 4, 6, 40, length, 2000)
        return self.tmp / "sim.reel"


class SameFigures(CutCase):
    def test_fixtures(self):
        waits = 0
        for i, reel in enumerate(fixtures.captured()[::4] + fixtures.synthetic()):
            is_brief = reel.parent.name == "synthetic"
            start = random.Random(i).randrange(5, 60 if is_brief else 900)
            with self.subTest(reel=reel):
                waits += self.check([reel], ["--from", f"{start}ms", "--to", f"{start + 700}ms"],
                                    redact=is_brief or i % 3 > 0)
        self.assertGreater(waits, 1000)

    def test_runs_that_are_rotated_paused_damaged_and_killed(self):
        waits = 0
        for seed in range(RUNS):
            folder, dice = self.tmp / f"run-{seed}", random.Random(seed)
            folder.mkdir()
            RoughRun(seed, folder).write(seconds=45)
            for _ in range(3):
                start = dice.choice((dice.randrange(44_000), dice.randrange(44) * 1000))
                span = ["--from", f"{start}ms", "--to", f"{start + dice.randrange(1, 9) * 1000}ms"]
                span = dice.choice((span, span, span, span[:2], span[2:]))
                flags = dice.choice(([], ["--interval", "700ms"]))
                with self.subTest(seed=seed, span=span, flags=flags):
                    waits += self.check([folder], span, *flags, redact=dice.random() < 0.3)
        self.assertGreater(waits, 50 * RUNS)

    def test_offsets_in_a_cut_count_from_its_start(self):
        reel = self.simulate("40s")
        outer = self.cut(reel, "--from", "25s", "--to", "35s")
        wanted = self.analyze(reel, "--from", "27s", "--to", "35s", "--interval", "700ms")
        for again in ([self.cut(outer, "--from", "2s", "--to", "1h")], [outer, "--from", "2s"]):
            self.assert_same(self.analyze(*again, "--interval", "700ms"), wanted)

    def test_time_that_cuts_and_their_original_share_counts_once(self):
        reel = self.simulate("30s")
        first, second, third = (self.cut(reel, "--from", f"{start}s", "--to", f"{end}s")
                                for start, end in ((2, 8), (5, 12), (25, 27)))
        sql = "SELECT start_ns, wait_ns, tid FROM waits ORDER BY 1, 3"
        wanted = (query(self.analyze(reel, "--from", "2s", "--to", "12s"), sql)
                  + query(self.analyze(reel, "--from", "25s", "--to", "27s"), sql))
        self.assertEqual(query(self.analyze(third, second, first), sql), wanted)
        for cut in (first, second, third):
            self.perfreel("analyze", "--append", "-o", "a.db", cut)
        self.assertEqual(query(self.tmp / "a.db", sql), wanted)
        self.assertEqual(query(self.analyze(second, reel), sql), query(self.analyze(reel), sql))

    def test_each_host_is_cut_at_the_same_date(self):
        reels = [FIXTURES / "6.12/both.reel", FIXTURES / "6.12/neighbor.reel"]
        self.assertGreater(self.check(reels, ["--from", "1s"]), 100)


class Command(CutCase):
    def test_it_holds_and_reads_only_the_time_around_the_range(self):
        reel = self.simulate("60s")
        chunks = [bytearray(chunk) for chunk in split(reel.read_bytes())]
        start_ns = header_of(chunks[0])["from_ns"]
        for chunk in chunks:
            header = header_of(chunk)
            second = (header["from_ns"] - start_ns) // S
            if 2 < second < (24 if header["kind"] == 2 else 19) or 45 < second < 60:
                chunk[145] ^= 0xff
        reel.write_bytes(b"".join(chunks))
        cut = self.cut(reel, "--from", "35s", "--to", "40s")
        lines = map(json.loads, self.perfreel("dump", "--json", cut).stdout.splitlines())
        seconds = {(line["time_ns"] - start_ns) // S for line in lines if line["type"] == "event"}
        self.assertLessEqual(set(range(25, 40)), seconds)
        self.assertLessEqual(seconds, set(range(24, 42)))
        self.assertRegex(self.perfreel("info", cut).stdout, r"cut to +5\.00 s from .* 22:30:35")

    def test_a_file_that_is_being_written_is_no_damage(self):
        reel = self.simulate("9s")
        reel.write_bytes(b"".join(split(reel.read_bytes())[:-3])[:-20])
        with reel.open() as recorder:
            fcntl.flock(recorder, fcntl.LOCK_EX)
            self.assertGreater(self.check([reel], ["--from", "3s"]), 100)
        self.assertEqual(self.result.returncode, 0)

    def test_pipes_give_the_same_bytes(self):
        reel = FIXTURES / "6.12/both.reel"
        piped = self.perfreel("cut", "-", "--to", "2s", "-o", "-", input=reel.read_bytes(),
                              text=False)
        self.assertEqual(piped.stdout, self.cut(reel, "--to", "2s").read_bytes())

    def test_only_a_redacted_cut_may_be_read_by_others(self):
        self.addCleanup(os.umask, os.umask(0o022))
        for flags, mode in ([], 0o600), (["--redact"], 0o644):
            cut = self.cut(FIXTURES / "6.12/both.reel", *flags)
            self.assertEqual(stat.S_IMODE(cut.stat().st_mode), mode)

    def test_redaction_knows_all_that_kernels_record_and_keeps_the_tree(self):
        sql = "SELECT depth, parent_id, first_ns, removed FROM cgroups ORDER BY cgroup_id"
        for reel in FIXTURES.glob("*/cgroups.reel"):
            cut = self.cut(reel, "--redact")
            self.assertNotRegex(self.result.stderr, "know: the (field|tracepoint)")
            self.assertNotRegex(self.perfreel("dump", cut).stdout, "guest|again|cgroupload")
            self.assertEqual(query(self.analyze(cut), sql), query(self.analyze(reel), sql))

    def test_refusals_name_the_cause_and_leave_no_file(self):
        reel, text = FIXTURES / "6.12/both.reel", next(FIXTURES.glob("imported/*/*.txt.gz"))
        for args, status, words in (([], 2, "name a recording"), ([text], 1, "only a .reel"),
                                    ([reel, "--from", "1h"], 1, "nothing lies between"),
                                    ([reel, "--from", "2s", "--to", "1s"], 2, "before --to"),
                                    ([reel, "--to", "soon"], 2, "--to: ")):
            self.assertFalse(self.cut(*args, status=status).exists())
            self.assertIn(words, self.result.stderr)
        self.assertIn("-o", self.perfreel("cut", reel, status=2).stderr)
        cut = self.cut(reel)
        self.assertIn("use -f", self.perfreel("cut", reel, "-o", cut, status=1).stderr)
        self.assertIn("also an input", self.perfreel("cut", cut, "-fo", cut, status=1).stderr)
        self.assertIn("No space", self.perfreel("cut", reel, "-o", "/dev/full", status=1).stderr)

    def test_analyze_does_not_pass_a_database_off_as_a_recording(self):
        result = self.perfreel("analyze", FIXTURES / "6.12/both.reel", "--from", "1s", "-o",
                               "part.reel", status=2)
        self.assertIn("perfreel cut", result.stderr)
        self.assertEqual(list(self.tmp.iterdir()), [])
