# SPDX-License-Identifier: Apache-2.0
"""Holds a database to the kernel's own figures, with the tolerances of an emulated guest."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Dict, List, Tuple

from harness import query

Row = Dict[str, Any]

# The kernel's figures come from a clock that it does not update between a wakeup and the switch
# that follows, and under emulation those are far apart.
SWITCH_IN_NS = 200_000
PINNED_HOGS = {"victim", "culprit", "bystander", "capped"}


def bounds(kernel_ns: int, slack_ns: float) -> Tuple[float, float]:
    """Where a thread switches often and does little, the slack for its switches exceeds the figure
    itself. A trace may then show far more than the kernel does, but never far less."""
    return max(kernel_ns - slack_ns, kernel_ns * 2 / 3), kernel_ns + slack_ns


class Checks:
    """For a TestCase. self.truth holds the rows that schedload or cgroupload printed."""

    db: Path
    truth: List[Row]

    def rows(self, *roles: str) -> List[Row]:
        rows = [row for row in self.truth if row["role"] in roles]
        self.assertTrue(rows)
        return rows

    def stays(self, tid: int) -> Dict[str, Row]:
        """A thread's figures in each cgroup."""
        return {row["cgroup"]: row for row in query(
            self.db, "SELECT cgroup, sum(switch_ins) AS slices, sum(total_ns) AS wait_ns, "
            "sum(run_ns) AS run_ns, sum(unmeasured) AS unmeasured FROM task_latency "
            "WHERE tid = ? GROUP BY cgroup", tid)}

    def totals(self, *roles: str) -> Dict[str, Tuple[Counter, Counter]]:
        """Our sums and the kernel's, for the threads of these roles in each cgroup."""
        totals: Dict[str, Tuple[Counter, Counter]] = defaultdict(lambda: (Counter(), Counter()))
        for row in self.rows(*roles):
            ours, kernel = totals[row["cgroup"]]
            stay = self.stays(row["tid"])[f"/{row['cgroup']}"]
            for column in ("slices", "wait_ns", "run_ns"):
                ours[column] += stay[column]
                kernel[column] += row[column]
        return totals

    def check_switch_ins(self) -> None:
        """Exactly as many as the kernel counted, all measured, and in no other cgroup."""
        for row in self.rows("worker"):
            self.assertEqual({cgroup: (stay["slices"], stay["unmeasured"])
                              for cgroup, stay in self.stays(row["tid"]).items()},
                             {f"/{row['cgroup']}": (row["slices"], 0)}, row)

    def check_times(self, *roles: str) -> None:
        for cgroup, (ours, kernel) in self.totals(*roles).items():
            slack_ns = SWITCH_IN_NS * kernel["slices"]
            for column, allowed_ns in (
                    ("wait_ns", kernel["wait_ns"] / 100 if cgroup in PINNED_HOGS else slack_ns),
                    ("run_ns", kernel["run_ns"] / 50 + 2 * slack_ns)):
                least_ns, most_ns = bounds(kernel[column], allowed_ns)
                self.assertGreaterEqual(ours[column], least_ns, f"{column} of {cgroup}")
                self.assertLessEqual(ours[column], most_ns, f"{column} of {cgroup}")

    def blame(self, cgroup: str) -> Counter:
        """By culprit, or else by cause."""
        return Counter({row["culprit"] or row["cause"]: row["wait_ns"] for row in query(
            self.db, "SELECT * FROM blame WHERE cgroup = ?", cgroup)})
