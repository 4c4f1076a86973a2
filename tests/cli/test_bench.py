# SPDX-License-Identifier: Apache-2.0
"""The benchmark's own arithmetic and checks. Nothing here is timed."""

import harness
from bench import process, scale, soak
from bench.figures import Row, Unavailable, added, in_turn


class FiguresTest(harness.TestCase):
    def test_a_row_has_medians_spread_ratio_and_verdict(self):
        self.assertEqual(str(Row("Cost", "ns", [300, 100, 1200], "peer", [600], at_most=0.4)),
                         "| Cost | 300 ns (100 to 1,200) | peer: 600 ns | 0.5 × | ≤ 0.4 × | "
                         "**missed** |")
        self.assertEqual(Row("Rate", "", [4], "peer", [2], at_least=2).verdict(), "met")
        self.assertEqual(Row("Lost", "", [0, 0, 1], at_most=0).verdict(), "**missed**")
        self.assertEqual(added([5, 9], [1, 2]), [4, 7])

    def test_contenders_take_turns_to_go_first(self):
        order = []
        in_turn(3, {name: lambda name=name: order.append(name) for name in "ab"})
        self.assertEqual("".join(order), "abbaab")

    def test_a_peer_that_cannot_run_is_reported_and_never_beaten(self):
        runs = in_turn(2, {"ours": lambda: 1, "peer": lambda: process.run(self.tmp / "absent")})
        self.assertIsInstance(runs["peer"], Unavailable)
        row = Row("Cost", "ns", runs["ours"], "peer", runs["peer"], at_most=1)
        self.assertEqual(row.verdict(), "unknown")
        self.assertIn("absent is not installed", str(row))

    def test_a_failure_of_ours_is_an_error(self):
        with self.assertRaisesRegex(RuntimeError, "No such file"):
            process.run(*harness.EMULATOR, harness.PERFREEL, "info", self.tmp / "absent")

    def test_the_soak_notices_growth_and_missing_cgroups(self):
        flat = [soak.Minute(4, 800)] * 4
        self.assertEqual(soak.faults(flat, 10, 10), [])
        self.assertEqual(len(soak.faults(flat + [soak.Minute(17, 1000)], 10, 9)), 4)


class SimulatedHostTest(harness.TestCase):
    def test_replay_finds_the_true_waits_of_a_wide_host(self):
        host = scale.Simulated(self.tmp, (64, 100, 5000), "11s", 10_000)
        db = self.analyze("-q", host.path)
        self.assertEqual(harness.query(db, "SELECT host, events, switches FROM sources"),
                         [{"host": "synthetic", "events": host.truth["events"],
                           "switches": host.truth["switches"]}])
        self.assertEqual(harness.query(db, "SELECT count(*) AS waits, sum(wait_ns) AS total_ns "
                                       "FROM waits"),
                         [{key: host.truth[key] for key in ("waits", "total_ns")}])
