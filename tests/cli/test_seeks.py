# SPDX-License-Identifier: Apache-2.0
"""A narrow question costs the same of a long database, counted in SQLite's steps."""

import harness
import views
from bench import database


class Seeks(harness.TestCase):
    def test_every_view_for_one_cgroup_and_ten_seconds(self):
        for length in "24s", "240s":
            views.simulate(self.tmp / length, 2, 8, 24, length, 200, "--counters", "--quotas", 8)
        grown = database.growth(self.analyze("24s"), self.analyze("240s"), database.CGROUP)
        self.assertIn("window_blame", grown)
        self.assertEqual({name: times for name, times in grown.items() if times > 2}, {})

    def test_the_benchmark_s_week_is_exact_in_little(self):
        self.assertEqual(len(list(database.week(self.tmp, "2m", "14m"))), 4)
