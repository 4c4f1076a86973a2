# SPDX-License-Identifier: Apache-2.0
"""Runs each recipe of docs/recipes.md on a scene whose answers are known."""

import re

from harness import TOP, TestCase, query
from scene import MS, S, US, Scene, alter

RECIPES = dict(re.findall(r"^## ([^\n]*)\n.*?```sql\n(.*?)```",
                          (TOP / "docs/recipes.md").read_text(), re.M | re.S))
ANSWERS = {
    "The cgroups with the worst tail": [("/shop/web", 200, 1, 8, 8), ("/shop/db", 200, 2, 2, 2)],
    "Who delayed one cgroup": [("neighbor", "/batch/reindex", 640, 84.2),
                               ("idle", None, 120, 15.8)],
    "The noisiest neighbors": [("/batch/reindex", 1, 640)],
    "When it began and ended": [("2023-11-14 22:13:22", "2023-11-14 22:13:23", 2)],
    "The threads that waited most": [(100, "worker", 200, 760, 8, 200)],
    "Whether one CPU is to blame": [(0, "wakeup", 280, 760, 8), (1, "wakeup", 200, 400, 2)],
    "What ran during the longest wait": [("neighbor", "/batch/reindex", "hog", 8)],
    "What ran during each wait": [("/batch/reindex", "hog", 80)],
    "The chain behind a wait": [(0, "/shop/web", "worker", 8)],
    "One p99 for many cgroups or hosts": [(8,)],
    "IPC with and without a neighbor": [(0, 3, 2), (1, 2, 0.5)],
    "How often a quota was hit": [("/shop/db", 0.5, 30, 70)],
    "How much is missing": [("gaps: lost", 1), ("unmeasured waits", 0), ("censored waits", 0)],
}


class RecipesTest(TestCase):
    def test_every_recipe_gives_its_answer(self):
        scene = Scene(windows=5)
        for i in range(200):
            busy = i // 40 in (2, 3)
            scene.wait(US + i * 25 * MS, "/shop/web", (8 if busy else 1) * MS,
                       "/batch/reindex" if busy else None)
        for window in range(5):
            scene.count(window, "/shop/web", "instructions", 1000)
            scene.count(window, "/shop/web", "cycles", 2000 if window in (2, 3) else 500)
        scene.waits(200, "/shop/db", 2 * MS, cpu=1).lose(5 * S - 2 * MS, 5 * S - MS, 3)
        db = self.analyze(scene.write(self.tmp / "scene.reel"))
        alter(db, "INSERT INTO t_cpu_stat SELECT 1, id, 50e6, 100e6, 10, 3, 70e6, 0 FROM t_path "
              "WHERE path = '/shop/db'")
        self.assertEqual(list(RECIPES), list(ANSWERS))
        for title, sql in RECIPES.items():
            with self.subTest(title):
                self.assertNotRegex(sql, r"\b[tv]_\w", "a private table")
                rows = query(db, sql)
                self.assertEqual(len(rows), len(ANSWERS[title]), rows)
                for row, answer in zip(rows, ANSWERS[title]):
                    for (name, seen), wanted in zip(row.items(), answer):
                        if name.startswith("p"):  # percentiles and percentages
                            self.assertAlmostEqual(seen, wanted, delta=wanted / 100, msg=row)
                        else:
                            self.assertEqual(seen, wanted, row)

    def test_the_chain_follows_the_wakers(self):
        """On one CPU, each of three threads wakes the next, which waits longer than it did."""
        lines, now_ms, names = [], 0, {0: "swapper", 1: "first", 2: "second", 3: "third"}
        for tid in 1, 2, 3:
            line = f"{names[tid - 1]}-{tid - 1} [000] d..2 5.%03d000: %s\n"
            woken = f"comm={names[tid]} pid={tid} prio=120 target_cpu=000"
            lines += [line % (now_ms + 1, f"sched_{event}: {woken}")
                      for event in ("waking", "wakeup")]
            now_ms += 1 + tid
            lines.append(line % (now_ms, f"sched_switch: prev_comm={names[tid - 1]} "
                                 f"prev_pid={tid - 1} prev_prio=120 prev_state=S ==> "
                                 f"next_comm={names[tid]} next_pid={tid} next_prio=120"))
        (self.tmp / "trace").write_text("".join(lines))
        (self.tmp / "tasks").write_text("tid\tcgroup\n1\t/a\n2\t/b\n3\t/shop/web\n")
        rows = query(self.analyze("trace", "--tasks", "tasks"), RECIPES["The chain behind a wait"])
        self.assertEqual([tuple(row.values()) for row in rows],
                         [(0, "/shop/web", "third", 3), (1, "/b", "second", 2),
                          (2, "/a", "first", 1)])
