# SPDX-License-Identifier: Apache-2.0
"""tests/run.py itself: no failure may end as a pass."""

import os
import sys
import textwrap

import harness


class Runner(harness.TestCase):
    def outcome(self, body, status, **environment):
        """The last line of a run of one test with this body, in a folder called live."""
        (self.tmp / "live").mkdir(exist_ok=True)
        (self.tmp / "live/__init__.py").touch()
        (self.tmp / "live/test_it.py").write_text(
            "import os, unittest\nclass It(unittest.TestCase):\n def test_it(self):\n"
            + textwrap.indent(textwrap.dedent(body), "  "))
        result = self.command(sys.executable, "-B", harness.TOP / "tests/run.py", self.tmp / "live",
                              status=status, env={**os.environ, "CI": "", **environment})
        return result.stdout.splitlines()[-1]

    def test_a_pass(self):
        self.assertEqual(self.outcome("pass", 0), "1 passed, 0 failed, 0 skipped")

    def test_a_failure_is_not_tried_again(self):
        self.assertEqual(self.outcome("""
            if not os.path.exists("tried"):
                os.mkdir("tried")
                self.fail()""", 1), "0 passed, 1 failed, 0 skipped")

    def test_a_failure_and_then_a_skip_is_a_failure(self):
        self.assertEqual(self.outcome("""
            with self.subTest():
                self.fail()
            self.skipTest("")""", 1), "0 passed, 1 failed, 0 skipped")

    def test_a_skip_fails_in_ci_only(self):
        for ci, status in (("", 0), ("true", 1)):
            self.assertEqual(self.outcome("self.skipTest('')", status, CI=ci),
                             "0 passed, 0 failed, 1 skipped")
