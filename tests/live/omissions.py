# SPDX-License-Identifier: Apache-2.0
"""
How much waiting a kernel kept from the trace, worked out from raw events and not by replay.

Some kernels, such as those of sandboxes, report nothing while certain threads have a CPU: not the
switch away from them, and through perf not even the wakeups of interrupts that land on them. Such
a thread is often switched in and never out, which no fault of a recorder would look like.
"""

from collections import Counter
from typing import Dict, List, Tuple

from plain_replay import ASLEEP, Event


def blind_spells(switches: List[Event]) -> List[Tuple[int, int]]:
    """From each switch to a hidden thread until the next switch on that CPU."""
    seen_leaving = {event["fields"]["prev_pid"] for event in switches}
    spells, last = [], {}
    for event in switches:
        before = last.get(event["cpu"])
        if before and before["fields"]["next_pid"] not in seen_leaving:
            spells.append((before["time_ns"], event["time_ns"]))
        last[event["cpu"]] = event
    return spells


def hidden_wait_ns(events: List[Event]) -> Dict[int, int]:
    """For each thread, a bound on the waits whose start or end fell in a blind spell."""
    events = sorted(events, key=lambda event: event["time_ns"])
    spells = blind_spells([event for event in events if event["name"] == "sched_switch"])
    hidden: Dict[int, int] = Counter()
    off_cpu: Dict[int, Tuple[int, bool]] = {}  # since when, and whether it is known to wait

    def excuse(tid: int, start_ns: int, end_ns: int) -> None:
        if any(start <= end_ns and start_ns <= end for start, end in spells):
            hidden[tid] += end_ns - start_ns

    for event in events:
        now_ns, fields = event["time_ns"], event["fields"]
        if event["name"] == "sched_switch":
            prev, following = fields["prev_pid"], fields["next_pid"]
            if prev in off_cpu:
                excuse(prev, off_cpu[prev][0], now_ns)
            off_cpu[prev] = (now_ns, not fields["prev_state"] & ASLEEP)
            since_ns, waiting = off_cpu.pop(following, (now_ns, True))
            if not waiting:
                excuse(following, since_ns, now_ns)
        elif event["name"] == "sched_wakeup_new" or (
                event["name"] == "sched_wakeup" and not off_cpu.get(fields["pid"], (0, True))[1]):
            off_cpu[fields["pid"]] = (now_ns, True)
    return hidden
