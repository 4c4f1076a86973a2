# SPDX-License-Identifier: Apache-2.0
"""A second replay, as plain as can be, for traces without loss. It shares nothing with the first,
and so holds that to the nanosecond where the kernel's own figures are only near."""

from collections import Counter, defaultdict
from typing import Any, Dict, Iterable, List

Event = Dict[str, Any]
# Any of these bits in prev_state means asleep. Preemption is a higher one.
ASLEEP = 0xff


def in_time_order(events: Iterable[Event]) -> List[Event]:
    """A ring is in order, though RHEL 7 now and then stamps one of its events too early."""
    latest: Dict[int, int] = Counter()
    dated = []
    for event in events:
        if event["name"].startswith(("sched_switch", "sched_wak", "sched_migrate")):
            latest[event["cpu"]] = max(latest[event["cpu"]], event["time_ns"])
            dated.append({**event, "time_ns": latest[event["cpu"]]})
    return sorted(dated, key=lambda event: event["time_ns"])


def thread_times(events: Iterable[Event]) -> Dict[int, Counter]:
    """Each thread's wait_ns and run_ns, from the events that `perfreel dump --json` prints."""
    times: Dict[int, Counter] = defaultdict(Counter)
    running: Dict[int, int] = {}
    waiting: Dict[int, int] = {}
    left: Dict[int, int] = {}
    for event in in_time_order(events):
        now_ns, fields = event["time_ns"], event["fields"]
        if event["name"] == "sched_switch":
            prev, following = fields["prev_pid"], fields["next_pid"]
            times[prev]["run_ns"] += now_ns - running.pop(prev, now_ns)
            left[prev] = now_ns
            if not fields["prev_state"] & ASLEEP:
                waiting[prev] = now_ns
            times[following]["wait_ns"] += now_ns - waiting.pop(following, now_ns)
            running[following] = now_ns
        elif event["name"] in ("sched_wakeup", "sched_wakeup_new") and fields["pid"] not in running:
            never_slept = fields.get("success") == 0
            waiting.setdefault(fields["pid"], left[fields["pid"]] if never_slept and
                               fields["pid"] in left else now_ns)
    return times
