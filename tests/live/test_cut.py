# SPDX-License-Identifier: Apache-2.0
"""Cuts of what the recorder writes today, so that --redact keeps up with it."""

import re

from cli.test_cut import CutCase
from live.host import LiveTestCase

# Messages, which may name anything.
FREE_TEXT = {"the fact why_not_bpf", "the fact counters.fallback"}


class Cut(LiveTestCase, CutCase):
    def test_redaction_knows_all_that_is_recorded_and_changes_no_figure(self):
        for source in "auto", "perf":
            self.record("--source", source, "-o", f"{source}.reel", "--",
                        *self.schedload("mixed", 0.5))
            self.assertGreater(self.check([f"{source}.reel"], ["--from", "100ms"], redact=True), 0)
            self.assertLessEqual(set(re.findall("does not know: (.*)", self.result.stderr)),
                                 FREE_TEXT)
