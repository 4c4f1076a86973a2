# SPDX-License-Identifier: Apache-2.0
"""diff --significant on simulated runs that vary as real ones do: from wait to wait, from window
to window, and from run to run. tests/bench/gate.py asks the same of live runs."""

import itertools
import random

from harness import TestCase
from scene import MS, S, US, Scene

RUNS, WINDOWS, WAITS = 12, 10, 100


class Noise(TestCase):
    def runs(self, seed, factor=1, window_spread=0.1, run_spread=0.05, waits=WAITS):
        noise, found = random.Random(seed), []
        for _ in range(RUNS):
            scene, level = Scene(windows=WINDOWS), factor * noise.lognormvariate(0, run_spread)
            for window in range(WINDOWS):
                scale = 100 * US * level * noise.lognormvariate(0, window_spread)
                for slot in range(waits):
                    length = min(int(scale * noise.lognormvariate(0, 0.4)), 8 * MS)
                    scene.wait(window * S + slot * (S // waits) + US, "/web", length)
            found.append(self.analyze(scene.write(self.tmp / "run.reel")))
        return found

    def failed_share(self, pairs, *flags):
        statuses = [self.perfreel("diff", *a, "--vs", *b, "--fail-on", "p99>+20%", *flags,
                                  "--top", 1, status=None).returncode for a, b in pairs]
        self.assertLessEqual(set(statuses), {0, 4})
        return statuses.count(4) / len(statuses)

    def test_like_runs_pass_though_windows_vary_widely(self):
        pairs = list(itertools.permutations([[db] for db in self.runs(1, window_spread=0.5)], 2))
        self.assertGreater(self.failed_share(pairs), 0.2)
        self.assertLessEqual(self.failed_share(pairs, "--significant"), 0.05)

    def test_a_doubling_is_caught(self):
        pairs = [([a], [b]) for a, b in itertools.product(self.runs(2)[:6], self.runs(3, factor=2))]
        self.assertGreaterEqual(self.failed_share(pairs, "--significant"), 0.9)

    def test_several_runs_show_what_varies_between_runs(self):
        noise, runs = random.Random(4), self.runs(5, run_spread=0.4, waits=30)
        pairs = [(some[:4], some[4:]) for some in (noise.sample(runs, 8) for _ in range(40))]
        singles = [(a[:1], b[:1]) for a, b in pairs]
        self.assertGreater(self.failed_share(singles, "--significant"), 0.05)
        self.assertLessEqual(self.failed_share(pairs, "--significant"), 0.05)
