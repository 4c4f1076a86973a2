# SPDX-License-Identifier: Apache-2.0
"""The timeline, read back by Perfetto's rules. All inputs are synthetic."""

from pathlib import Path
from typing import Any, Dict, List, Tuple

from cli.exports import HOSTILE, ExportCase, hostile_names, read_varint, three_windows
from harness import FIXTURES, query
from script import EPOCH_S, MS, S, START_NS, Script

Slice = Tuple[Tuple[str, ...], str, int, int, Dict[str, Any]]


def fields(data: bytes) -> Dict[int, List[Any]]:
    found: Dict[int, List[Any]] = {}
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value: Any
        value, at = read_varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7:
            value, at = data[at:at + value], at + value
        found.setdefault(tag >> 3, []).append(value)
    assert at == len(data)
    return found


class PerfettoTest(ExportCase):
    def slices(self, db: Path) -> List[Slice]:
        """Sorts the events by time, keeping the order of equals, and pairs them on each track."""
        tracks: Dict[int, Tuple[str, ...]] = {0: ()}
        events = []
        for packet in map(fields, fields(self.export(db, "perfetto"))[1]):
            self.assertEqual(packet[10], [1])
            if 60 in packet:
                track = fields(packet[60][0])
                self.assertNotIn(track[1][0], tracks)
                tracks[track[1][0]] = (*tracks[track.get(5, [0])[0]], track[2][0].decode())
            else:
                events.append((packet[8][0], fields(packet[11][0])))
        begun: Dict[int, Any] = {}
        slices = []
        for time_ns, event in sorted(events, key=lambda pair: pair[0]):
            (uuid,) = event[11]
            if event[9] == [1]:
                self.assertNotIn(uuid, begun)
                begun[uuid] = time_ns, event
            else:
                self.assertEqual(event[9], [2])
                start_ns, begin = begun.pop(uuid)
                args = {arg[10][0].decode(): arg[3][0] if 3 in arg else arg[6][0].decode()
                        for arg in map(fields, begin.get(4, []))}
                slices.append((tracks[uuid], begin[23][0].decode(), start_ns, time_ns - start_ns,
                               args))
        self.assertFalse(begun)
        return slices

    def assert_slices_are_the_views(self, db: Path) -> List[Slice]:
        names = "host, cgroup, comm || ' ' || tid AS thread, start_ns"
        rows = [row for select in [
            "'waiting (' || kind || ')' AS name, wait_ns AS ns, cpu, waker_tid, waker_cgroup "
            "FROM waits",
            "'running' AS name, run_ns AS ns, cpu FROM runs",
            "state AS name, duration_ns AS ns, waker_tid, waker_cgroup, function, io FROM off_cpu",
        ] for row in query(db, f"SELECT {names}, {select}")]
        slices = self.slices(db)
        self.assertTrue(rows)
        found = [repr((*s[:4], sorted(s[4].items()))) for s in slices if len(s[0]) == 3]
        self.assertEqual(sorted(found), sorted(
            repr(((row.pop("host"), row.pop("cgroup"), row.pop("thread")), row.pop("name"),
                  row.pop("start_ns"), row.pop("ns"),
                  sorted(item for item in row.items() if item[1] is not None))) for row in rows))
        return slices

    def test_spans_are_grouped_by_host_and_cgroup_and_gaps_are_shown(self):
        db = self.database(three_windows("a"), three_windows("b").write(self.tmp / "b.reel"))
        slices = self.assert_slices_are_the_views(db)
        self.assertIn((("a", "/app/web", "nginx 101"), "waiting (wakeup)",
                       EPOCH_S * S + MS + 1000, MS,
                       {"cpu": 0, "waker_tid": 201, "waker_cgroup": "/batch"}), slices)
        self.assertCountEqual([(s[0], s[1], s[3], s[4]) for s in slices if len(s[0]) == 2], [
            ((host, "gaps"), "lost", 50 * MS, {"cpu": 0, "lost_events": 7}) for host in "ab"])

    def test_spans_that_a_clock_step_makes_overlap_keep_their_lengths(self):
        script = Script()
        script.cgroup("/a", 100)
        script.open()
        script.at(0.1).turn(100, 300 * MS, 300 * MS)
        script.at(1).do("flush")
        script.do("wall", EPOCH_S * S - START_NS - S)
        script.at(1.2).turn(100, 350 * MS, 350 * MS)
        script.at(2).close()
        slices = self.assert_slices_are_the_views(self.database(script))
        self.assertEqual(sorted(s[2] - EPOCH_S * S for s in slices),
                         [100 * MS, 200 * MS, 400 * MS, 550 * MS])

    def test_a_kernel_s_states_and_wakers(self):
        slices = self.assert_slices_are_the_views(self.analyze(FIXTURES / "6.12/cgroups.reel"))
        self.assertIn("blocked", {s[1] for s in slices})
        self.assertTrue(any("waker_cgroup" in s[4] for s in slices))

    def test_thinning_is_named_in_a_notice_and_in_the_file(self):
        db = self.database(three_windows(), "--min-wait", "5ms")
        self.assertIn("--min-wait", self.perfreel("export", db, "--format=perfetto", "-oa").stderr)
        (host,) = {s[0][0] for s in self.slices(db)}
        self.assertRegex(host, r"synthetic \(only waits of 5.00 ms or more")
        empty = self.database(three_windows(), "--min-wait", "5s")
        self.assertIn("--min-wait", self.refusal(empty, "--format=perfetto"))

    def test_hostile_names_stay_text(self):
        slices = self.assert_slices_are_the_views(self.database(hostile_names()))
        self.assertEqual(len({s[0] for s in slices}), len(HOSTILE))
