# SPDX-License-Identifier: Apache-2.0
"""What the commands make of damaged, joined and hostile recordings. All are synthetic."""

import csv
import io
import json

import harness
from cli.exports import FORMATS
from cli.test_inspect import forge, split
from harness import query
from scene import Scene
from script import MS, S, US, Script


class Damage(harness.TestCase):
    def setUp(self):
        """Six seconds in three files. The one wait of second N lasts N microseconds."""
        super().setUp()
        script = Script()
        script.cgroup("/web", tid=100)
        for second in range(6):
            script.at(second)
            if second in (2, 4):
                script.do("rotate", self.tmp / f"{second // 2}.reel")
            script.open()
            script.at(second + 0.5).turn(100, (second + 1) * US, MS)
            script.at(second + 1).close()
        script.write(self.tmp / "0.reel")
        self.files = [self.tmp / f"{n}.reel" for n in range(3)]

    def waits(self, db):
        return [(row["cgroup"], row["wait_ns"] // US)
                for row in query(db, "SELECT * FROM waits ORDER BY start_ns")]

    def test_files_joined_with_cat_read_whole(self):
        joined = b"".join(self.files[n].read_bytes() for n in (2, 0, 1))
        db = self.analyze("-", input=joined, text=False)
        self.assertEqual(self.waits(db), [("/web", n) for n in range(1, 7)])
        self.assertEqual(query(db, "SELECT * FROM gaps"), [])

    def test_damage_is_named_is_a_gap_and_gives_status_3(self):
        data = bytearray(self.files[1].read_bytes())
        offset = len(split(bytes(data))[0])
        data[offset + 40] ^= 1  # the header of the third second's trace
        self.files[1].write_bytes(data)
        result = self.perfreel("analyze", *self.files, "-o", "a.db", status=3)
        self.assertRegex(result.stderr, rf"1\.reel: .* offset {offset}\b")
        self.assertEqual(self.waits(self.tmp / "a.db"), [("/web", n) for n in (1, 2, 4, 5, 6)])
        gaps = query(self.tmp / "a.db", "SELECT reason, end_ns - start_ns AS ns FROM gaps")
        self.assertEqual(gaps, [{"reason": "damaged", "ns": S}])
        for command in ["report"], ["report", "--html", "-"], ["diff", self.files[0]]:
            self.perfreel(*command, self.files[1], status=3)

    def test_a_newer_format_is_refused_by_name(self):
        chunks = split(self.files[0].read_bytes())
        self.files[0].write_bytes(b"".join(forge(chunk, version=9) for chunk in chunks))
        self.assertRegex(self.perfreel("analyze", *self.files, status=1).stderr,
                         r"0\.reel.*version 9")
        self.assertFalse(list(self.tmp.glob("*.db")))


class Names(harness.TestCase):
    def test_hostile_names_stay_text_through_every_output(self):
        path = "/a\"b',c\n\x1b[2J\udcff</script><!--;DROP TABLE t_wait"
        shown = r"""/a"b',c\x0a\x1b[2J\xff</script><!--;DROP TABLE t_wait"""
        scene = Scene("=1+1\x1b]0;")
        scene.wait(US, path, 300 * MS, "/@other\r", comm="=A1\"\n\x1b\udcfe<b>")
        scene.count(0, path, "-e\x1b\"", 1)
        reel = scene.write(self.tmp / "a.reel")
        db = self.analyze(reel)
        self.assertEqual(query(db, "SELECT cgroup, comm FROM waits WHERE wait_ns"),
                         [{"cgroup": shown, "comm": r'=A1"\x0a\x1b\xfe<b>'}])
        commands = {"report": ["report", db], "html": ["report", db, "--html", "-"],
                    "diff": ["diff", db, db], "info": ["info", reel], "dump": ["dump", reel],
                    "lines": ["dump", "--json", reel],
                    **{form: ["export", db, "--format", form] for form in FORMATS}}
        outputs = {name: self.perfreel(*args, text=False).stdout for name, args in commands.items()}
        for form in "protobuf", "perfetto":
            self.assertIn(shown.encode(), outputs.pop(form))
        texts = {name: data.decode() for name, data in outputs.items()}
        for name, text in texts.items():
            self.assertNotRegex(text.replace("\r\n", "\n"), "[\0-\x08\x0b-\x1f\x7f-\x9f]", name)
        self.assertEqual(texts["html"].count("</script"), texts["html"].count("<script"))
        self.assertNotIn("<!--;", texts["html"])
        self.assertIn(shown, [json.loads(line)["cgroup"] for line in texts["json"].splitlines()])
        self.assertTrue([json.loads(line) for line in texts["lines"].splitlines()])
        rows = list(csv.reader(io.StringIO(texts["csv"])))
        self.assertEqual({len(row) for row in rows}, {len(rows[0])})
        self.assertIn(shown, sum(rows, []))
        self.assertEqual([cell for cell in sum(rows, []) if cell.startswith(tuple("=+-@"))], [])
