# SPDX-License-Identifier: Apache-2.0
"""A cause that is planted on this kernel is the first finding. tests/bench scores many more."""

import json

from live import plant
from live.host import LiveTestCase


class IncidentsTest(LiveTestCase):
    def test_a_server_that_is_blocked_for_a_second(self):
        plan = plant.Plan("block", seconds=4, start=2, length=1)
        truth = plant.record(plan, self.tmp / "a.reel")
        report = json.loads(self.perfreel("report", "--json", "a.reel").stdout)
        # Whatever else runs here may give the server incidents of other causes.
        (finding,) = [found for found in report["findings"]
                      if (found["cgroup"], found["cause"]) == (truth.cgroup, "blocked")]
        self.assertEqual(plant.mistakes(plan, truth, finding), [], finding)
