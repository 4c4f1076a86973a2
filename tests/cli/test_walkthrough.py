# SPDX-License-Identifier: Apache-2.0
"""The commands of docs/walkthrough.md print what it shows."""

import re
import shlex

from harness import FIXTURES, TOP, TestCase


class WalkthroughTest(TestCase):
    def test_every_excerpt_is_real(self):
        text = (TOP / "docs/walkthrough.md").read_text()
        sessions = re.findall(r"```console\n\$ perfreel (.*?)\n(.*?)```", text, re.S)
        self.assertEqual(len(sessions), text.count("$ perfreel"))
        self.assertTrue(sessions)
        for command, excerpts in sessions:
            args = [arg.replace("/tmp", str(self.tmp)) for arg in shlex.split(command)]
            printed = self.perfreel(*args, cwd=FIXTURES).stdout
            for excerpt in excerpts.split("...\n"):
                self.assertIn(excerpt, printed)
