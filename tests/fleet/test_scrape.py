# SPDX-License-Identifier: Apache-2.0
"""Prometheus scrapes perfreel watch."""

import time

import harness
from fleet.servers import LOOPBACK, listening, program, prometheus
from harness import query
from scene import incident
from watcher import Watcher


class ScrapeTest(harness.TestCase):
    def test_it_gets_the_totals_of_the_database(self):
        folder, db = self.tmp / "reels", self.tmp / "w.db"
        folder.mkdir()
        incident(web='/shop/w"e\\b\n{é}').write(folder / "a.reel")
        with Watcher(folder, db, "--listen", 0, "--metrics", self.tmp / "m.prom") as watcher, \
                prometheus(self.tmp, watcher.port()) as server:
            self.assertEqual(listening(watcher.child.pid), {(LOOPBACK, watcher.port())})
            counts = watcher.wait(lambda: server.query(
                'perfreel_sched_wait_seconds_count{host="example"}', time.time()), "a scrape")
            self.assertEqual(server.query("min_over_time(up[1h])", time.time())[0][1], 1)
        self.assertEqual({labels["cgroup"]: value for labels, value in counts},
                         {row["cgroup"]: row["waits"] for row in query(
                             db, "SELECT * FROM cgroup_latency WHERE host = 'example'")})
        self.command(program("promtool"), "check", "metrics",
                     input=(self.tmp / "m.prom").read_text())
