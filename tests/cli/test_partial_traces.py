# SPDX-License-Identifier: Apache-2.0
"""A trace that lacks events, or has them twice, gives no wait that the whole trace does not.

The whole one is a guest's ftrace text, so the threads and their moves are a real kernel's.
"""

import collections
import gzip
import re

import harness

LINE = re.compile(r".*-(?P<current>\d+) +\[(?P<cpu>\d+)\] \S+ +(?P<time>[\d.]+): (?P<event>\w+):")
Event = collections.namedtuple("Event", "text current cpu time name tids")


def read_events():
    text = gzip.decompress((harness.FIXTURES / "imported/4.19/ftrace.txt.gz").read_bytes()).decode()
    return [Event(line, int(found["current"]), int(found["cpu"]), float(found["time"]),
                  found["event"], {int(tid) for tid in re.findall(r"pid=(\d+)", line)})
            for line in text.splitlines(True) if (found := LINE.match(line))]


def at(event, time):
    return event._replace(text=re.sub(r"[\d.]+(?=: sched_)", f"{time:.9f}", event.text, 1))


class Partial(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.events = read_events()
        self.whole = self.waits(self.events)
        self.busiest = [tid for tid, _ in collections.Counter(
            tid for tid, *_ in self.whole).most_common(6)]

    def read(self, events, **options):
        return self.analyze("-", input="".join(event.text for event in events), **options)

    def waits(self, events):
        return {tuple(row.values()) for row in harness.query(
            self.read(events), "SELECT tid, start_ns, wait_ns FROM waits")}

    def true_waits(self, events):
        found = self.waits(events)
        self.assertEqual(found - self.whole, set())
        return found

    def time_at(self, share):
        return self.events[int(len(self.events) * share)].time

    def test_a_filter_keeps_the_waits_of_its_threads_and_invents_none(self):
        for chosen in [{tid} for tid in self.busiest] + [set(self.busiest[:3])]:
            with self.subTest(chosen):
                found = self.true_waits(e for e in self.events if chosen & {e.current, *e.tids})
                self.assertEqual({wait for wait in self.whole if wait[0] in chosen} - found, set())

    def test_a_trace_of_one_command(self):
        for tid in self.busiest:
            self.true_waits(e for e in self.events if e.current == tid)

    def test_a_thread_that_is_excluded(self):
        for tid in self.busiest:
            found = self.true_waits(e for e in self.events if e.current != tid)
            self.assertNotIn(tid, {wait[0] for wait in found})
            self.assertGreater(len(found), len(self.whole) / 3)

    def test_a_cpu_that_begins_late(self):
        for cpu in 0, 1:
            for share in 0.2, 0.4:
                start = self.time_at(share)
                found = self.true_waits(e for e in self.events if e.cpu != cpu or e.time > start)
                self.assertGreater(len(found), len(self.whole) * (0.8 - share))

    def test_a_thread_that_ran_before_its_cpu_was_started(self):
        """perf starts one CPU after another, so a header may truly say that nothing was lost."""
        wakeup = "a-1 [000] d..2 {}: sched_wakeup: comm=b pid=7 prio=120 target_cpu=001\n"
        switch = ("c-{1} [001] d..2 {0}: sched_switch: prev_comm=c prev_pid={1} prev_prio=120 "
                  "prev_state=S ==> next_comm=c next_pid={2} next_prio=120\n")
        text = ("# entries-in-buffer/entries-written: 7/7\n" + wakeup.format("9.000000")
                + switch.format("9.002000", 3, 4) + wakeup.format("9.300000")
                + switch.format("9.300010", 4, 7) + switch.format("9.300020", 7, 4)
                + wakeup.format("9.400000") + switch.format("9.400030", 4, 7))
        self.assertEqual(harness.scalar(self.analyze("-", input=text),
                                        "SELECT max(wait_ns) FROM waits"), 30_000)

    def test_a_cpu_that_ends_early(self):
        for cpu in 0, 1:
            end = self.time_at(0.6)
            self.true_waits(e for e in self.events if e.cpu != cpu or e.time < end)

    def test_copies_count_once(self):
        sql = "SELECT switches, events, omitted_switches FROM sources"
        expected = harness.query(self.read(self.events), sql)
        later = [at(event, event.time + 3e-7) for event in self.events]
        half = len(later) // 2
        for name, copies in (("a second dump", self.events), ("a second buffer", later),
                             ("one that began later", later[half:]),
                             ("one event", [e for e in later if e.name == "sched_switch"])):
            with self.subTest(name):
                self.assertEqual(self.waits(self.events + copies), self.whole)
                self.assertEqual(harness.query(self.read(self.events + copies), sql), expected)

    def test_times_between_events_are_refused(self):
        deltas = [at(event, event.time - before.time)
                  for before, event in zip(self.events[:1] + self.events, self.events)]
        text = "".join(event.text for event in deltas)
        self.assertIn("--deltatime",
                      self.perfreel("analyze", "-", "-o", "x.db", input=text, status=1).stderr)

    def test_a_period_shows_sampling(self):
        text = "".join(event.text.replace(": sched_", ": 7 sched:sched_") for event in self.events)
        self.assertIn("only a sample",
                      self.perfreel("analyze", "-", "-o", "x.db", input=text, status=1).stderr)
