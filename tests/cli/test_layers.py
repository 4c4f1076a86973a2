# SPDX-License-Identifier: Apache-2.0
"""The check of layers that `make lint` runs."""

import sys

import harness


class Layers(harness.TestCase):
    def faults(self, files):
        for name, text in files.items():
            (self.tmp / name).parent.mkdir(parents=True, exist_ok=True)
            (self.tmp / name).write_text(text)
        result = self.command(sys.executable, harness.TOP / "tests/lint/layers.py", status=None)
        self.assertEqual(result.returncode, int(bool(result.stderr)))
        return result.stderr.splitlines()

    def test_includes_go_down_and_never_across(self):
        self.assertEqual(self.faults({
            "analyze/cli/a.c": '#include "analyze/replay/x.h"\n#include "format/base/x.h"\n',
            "analyze/model/b.h": '#include "analyze/store/x.h"\n',
            "analyze/store/c.c": '#include "analyze/input/x.h"\n',
            "format/d.c": '#include "record/x.h"\n',
            "record/e.c": '#include "analyze/model/x.h"\n',
        }), ["analyze/model/b.h may not include analyze/store/x.h",
             "analyze/store/c.c may not include analyze/input/x.h",
             "format/d.c may not include record/x.h",
             "record/e.c may not include analyze/model/x.h"])

    def test_a_cycle_of_includes(self):
        (fault,) = self.faults({"record/a.c": '#include "record/b.h"\n',
                                "record/b.c": '#include "record/a.h"\n'})
        self.assertIn("record/a -> record/b", fault)

    def test_a_cycle_of_calls_behind_a_shared_header(self):
        (fault,) = self.faults({"record/a.c": "void up(void)\n{\n\tdown();\n}\n",
                                "record/b.c": "void down(void)\n{\n\tup();\n}\n"})
        self.assertIn("record/a -> record/b", fault)

    def test_an_output_that_names_a_private_table(self):
        (fault,) = self.faults({"analyze/query/a.c": '"SELECT 1 FROM t_run"',
                                "analyze/output/b.c": '"SELECT 1 FROM windows JOIN t_run"'})
        self.assertIn("analyze/output/b.c names the private t_run", fault)
