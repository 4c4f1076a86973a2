# SPDX-License-Identifier: Apache-2.0
"""--append on real rotated files, whose trace ends a little before their counters do."""

from cli.test_append import figures
from harness import query
from live.host import LiveTestCase


class Append(LiveTestCase):
    def test_a_folder_that_gains_files_ends_as_one_analysis_does(self):
        self.record("-G", self.box.path, "--interval", "200ms", "--rotate", "1s", "-o", "files/",
                    "--", *self.schedload("neighbor", 2))
        files = sorted((self.tmp / "files").iterdir())
        self.assertGreater(len(files), 1)
        for count in range(len(files)):
            self.perfreel("analyze", "--append", "-o", "nightly.db", *files[:count + 1])
        nightly, whole = self.tmp / "nightly.db", self.analyze("files")
        # Run time may differ: a seam keeps some that a switch omitted by the kernel would void.
        sql = "SELECT cgroup, waits, unmeasured, censored, total_ns FROM cgroup_latency ORDER BY 1"
        self.assertEqual(query(nightly, sql), query(whole, sql))
        self.assertEqual(figures(nightly)[1:], figures(whole)[1:])
