# SPDX-License-Identifier: Apache-2.0
"""PerfStatistics, as protobuf, JSON and CSV. All inputs are synthetic."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any, Dict, List

from cli.exports import HOSTILE, ExportCase, delimited, hostile_names, three_windows
from harness import FIXTURES, TOP, query
from script import EPOCH_S, MS, S, Script

PROTO = TOP / "proto/perfreel.proto"

# The events of Mesos's fields 3 to 53.
EVENTS = """cycles stalled-cycles-frontend stalled-cycles-backend instructions cache-references
cache-misses branches branch-misses bus-cycles ref-cycles cpu-clock task-clock page-faults
minor-faults major-faults context-switches cpu-migrations alignment-faults emulation-faults
L1-dcache-loads L1-dcache-load-misses L1-dcache-stores L1-dcache-store-misses L1-dcache-prefetches
L1-dcache-prefetch-misses L1-icache-loads L1-icache-load-misses L1-icache-prefetches
L1-icache-prefetch-misses LLC-loads LLC-load-misses LLC-stores LLC-store-misses LLC-prefetches
LLC-prefetch-misses dTLB-loads dTLB-load-misses dTLB-stores dTLB-store-misses dTLB-prefetches
dTLB-prefetch-misses iTLB-loads iTLB-load-misses branch-loads branch-load-misses node-loads
node-load-misses node-stores node-store-misses node-prefetches node-prefetch-misses""".split()
FIELDS = [event.lower().replace("-", "_") for event in EVENTS]
MESOS = ["required double timestamp = 1", "required double duration = 2"] + [
    f"optional {'double' if 'clock' in field else 'uint64'} {field} = {number}"
    for number, field in enumerate(FIELDS, 3)]
LATENCY = """waits total_ns mean_ns min_ns p50_ns p90_ns p95_ns p99_ns p999_ns max_ns run_ns
unmeasured censored max_censored_ns traced_ns gap_ns""".split()
CPU_STAT = ["quota_ns", "period_ns", "periods", "throttled_periods", "throttled_ns", "burst_ns"]

# A line here may be added, and never changed or removed.
PINNED = {
    "Envelope": ["required string host = 1", "required string cgroup = 2",
                 "required PerfStatistics perf = 3"],
    "PerfStatistics": MESOS + [
        "repeated Event events = 1000", "optional SchedLatency sched_latency = 1001",
        "repeated CounterNote counter_notes = 1002", "optional bool incomplete = 1003",
        "optional bool relative_timestamp = 1004", "optional bool unknown_duration = 1005",
        "optional CpuStat cpu_stat = 1006"],
    "CpuStat": [f"optional uint64 {name} = {n}" for n, name in enumerate(CPU_STAT, 1)],
    "Event": ["required string name = 1", "required double value = 2", "optional string unit = 3",
              "optional bool gauge = 4", "optional uint64 exact_value = 5"],
    "SchedLatency": [f"optional uint64 {name} = {n}" for n, name in enumerate(LATENCY, 1)] + [
        "optional bool preemption_only = 17"],
    "CounterNote": ["required string name = 1", "required string status = 2",
                    "optional string scope = 3", "optional string origin = 4",
                    "optional uint64 enabled_ns = 5", "optional uint64 running_ns = 6",
                    "optional uint64 duration_ns = 7"],
}
DATED = ["--start", "2023-11-14 22:13:20", "--duration", "10s"]


def parse_text_format(text: str) -> Dict[str, Any]:
    """What protoc prints, in the shape of our JSON."""
    stack: List[Dict[str, Any]] = [{}]
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.partition(": ")
        if line == "}":
            stack.pop()
        elif value.startswith('"'):
            stack[-1][name] = value[1:-1].encode().decode("unicode_escape").encode("l1").decode()
        elif value:
            stack[-1][name] = value if name.isdigit() else json.loads(value)
        else:
            name, inner = line[:-2], {}
            if name in ("events", "counter_notes"):
                stack[-1].setdefault(name, []).append(inner)
            else:
                stack[-1][name] = inner
            stack.append(inner)
    return stack[0]


class StatisticsTest(ExportCase):
    def decode(self, data: bytes, message: str, proto: Path = PROTO) -> Dict[str, Any]:
        result = self.command("protoc", "-I", proto.parent, f"--decode={message}", proto,
                              input=data, text=False)
        self.assertEqual(result.stderr, b"")
        return parse_text_format(result.stdout.decode())

    def assert_protobuf_is_json(self, db: Path, *flags: str) -> None:
        decoded = [self.decode(message, "perfreel.Envelope")
                   for message in delimited(self.export(db, "protobuf", *flags))]
        self.assertTrue(decoded)
        self.assertEqual(decoded, self.lines(db, *flags))

    def table(self, db: Path, *flags: str) -> List[Dict[str, str]]:
        text = io.StringIO(self.export(db, "csv", *flags).decode())
        header, *rows = csv.reader(text, strict=True)
        self.assertEqual({len(row) for row in rows}, {len(header)})
        return [dict(zip(header, row)) for row in rows]

    def perf_stat(self, text: str, *flags: str) -> Path:
        (self.tmp / "stat.csv").write_text(text)
        return self.analyze("stat.csv", *flags)

    def test_the_fields_are_pinned(self):
        text = re.sub(r"//.*", "", PROTO.read_text())
        found = {name: [field.strip() for field in body.split(";")[:-1]]
                 for name, body in re.findall(r"message (\w+) {(.*?)}", text, re.S)}
        self.assertEqual(found, PINNED)
        self.assertEqual(len(MESOS), 53)

    def test_the_spelling_of_json_and_the_csv_columns_are_pinned(self):
        db = self.database(three_windows())
        self.assertEqual(
            self.export(db, "json", "--cgroup", "/app/web").decode().splitlines()[1],
            '{"host":"synthetic","cgroup":"/app/web","perf":{"counter_notes":[{"enabled_ns":'
            '1000000000,"name":"cycles","running_ns":500000000,"status":"ok"}],"cycles":80000004,'
            '"duration":1.0,"sched_latency":{"censored":0,"gap_ns":50000000,"max_ns":4000000,'
            '"mean_ns":3000000,"min_ns":2000000,"p50_ns":2000000,"p90_ns":4000000,"p95_ns":4000000,'
            '"p999_ns":4000000,"p99_ns":4000000,"run_ns":20000000,"total_ns":6000000,"traced_ns":'
            '950000000,"unmeasured":0,"waits":2},"task_clock":20.000001,"timestamp":1700000002.0}}')
        self.assertEqual(list(self.table(db)[0]), [
            "host", "cgroup", "timestamp", "duration", *FIELDS, "incomplete", "relative_timestamp",
            "unknown_duration", *(f"sched_{name}" for name in LATENCY), "sched_preemption_only",
            "counter_notes", *(f"cpu_stat_{name}" for name in CPU_STAT)])

    def test_each_of_the_51_events_lands_in_its_field_for_a_mesos_reader(self):
        values = {field: 1000 + n + (0.25 if "clock" in field else 0)
                  for n, field in enumerate(FIELDS)}
        db = self.perf_stat("".join(
            f"{values[field]},{'msec' if 'clock' in field else ''},{event},web,1000,100.00,,\n"
            for event, field in zip(EVENTS, FIELDS)) + "5,,r01c2,web,1000,100.00,,\n", *DATED)
        expected = {"timestamp": EPOCH_S, "duration": 10, **values}
        mesos = self.tmp / "mesos.proto"
        mesos.write_text('syntax = "proto2"; message Perf {' + ";".join(MESOS) + ";}")
        bare = self.export(db, "protobuf", "--bare")
        known = self.decode(bare, "Perf", mesos)
        self.assertTrue(known.pop("1000"))
        self.assertEqual(known, expected)
        (row,) = self.table(db)
        self.assertEqual({name: float(row[name]) for name in expected}, expected)
        self.assertEqual(row["event:r01c2"], "5.0")
        expected["events"] = [{"name": "r01c2", "value": 5}]
        self.assertEqual(self.decode(bare, "perfreel.PerfStatistics"), expected)
        self.assertEqual(self.lines(db, "--bare"), [expected])

    def test_latency_is_that_of_the_subtree_and_never_of_the_time_between_windows(self):
        db = self.database(three_windows())
        lines = self.lines(db)
        self.assertEqual([(line["perf"]["timestamp"] - EPOCH_S, line["cgroup"]) for line in lines],
                         [(at, path) for at in (0, 2, 4)
                          for path in ("/", "/app", "/app/idle", "/app/web", "/batch")])
        found = {(line["cgroup"], line["perf"]["timestamp"] * S): line["perf"]["sched_latency"]
                 for line in lines}
        rows = query(db, "SELECT * FROM subtree_window_latency")
        self.assertEqual(len(rows), 12)
        for row in rows:
            latency = found[row["cgroup"], row["start_ns"]]
            for name in set(LATENCY) - {"traced_ns"}:
                self.assertEqual(latency.get(name), row[name], name)
        self.assertEqual(found["/app", EPOCH_S * S]["total_ns"], 5 * MS)
        self.assertEqual(found["/app/idle", EPOCH_S * S], {
            "waits": 0, "total_ns": 0, "run_ns": 0, "unmeasured": 0, "censored": 0,
            "traced_ns": S, "gap_ns": 0})
        self.assertEqual([line["perf"].get("incomplete") for line in lines[::5]],
                         [None, None, True])
        self.assert_protobuf_is_json(db, "--cgroup", "/app/*")

    def test_counters_claim_no_latency_when_it_is_in_other_windows(self):
        lines = self.lines(self.database(three_windows(), "--interval", "10s"), "--cgroup=/app/web")
        self.assertEqual([("cycles" in line["perf"], line["perf"].get("sched_latency", {})
                           .get("waits")) for line in lines], [(False, 8)] + [(True, None)] * 3)

    def test_a_counter_without_a_value_is_unset_and_every_caveat_is_noted(self):
        script = Script()
        script.cgroup("/a")
        for name in "cycles", "instructions", "branches", "page-faults", "r01", "r02", "bus-cycles":
            script.counter(name)
        script.counter("llc/occupancy/", "Bytes", gauge=True)
        script.counter("power/energy/", "Joules", "0.25")
        script.open()
        script.at(1).count("/a", "cycles", status="not_supported")
        script.count("/a", "instructions", 0)
        script.count("/a", "branches", 9, status="partial", since_ns=script.now - 200 * MS)
        script.count("/a", "page-faults", 3, origin=1, self_only=True)
        script.count("/a", "bus-cycles", 2**62 + 1)
        script.count("/a", "r01", status="skipped")
        script.count("/a", "r02", 2**60 + 1)
        script.count("/a", "llc/occupancy/", 4096)
        script.count("/a", "power/energy/", 10)
        script.close()
        db = self.database(script)
        self.assertEqual(self.lines(db, "--bare"), [{
            "timestamp": EPOCH_S, "duration": 1, "instructions": 0, "branches": 9, "page_faults": 3,
            "bus_cycles": 2**62 + 1,
            "events": [{"name": "llc/occupancy/", "value": 4096, "unit": "Bytes", "gauge": True},
                       {"name": "power/energy/", "value": 2.5, "unit": "Joules"},
                       {"name": "r02", "value": 2**60, "exact_value": 2**60 + 1}],
            "counter_notes": [
                {"name": "branches", "status": "partial", "duration_ns": 200 * MS},
                {"name": "cycles", "status": "not_supported"},
                {"name": "page-faults", "status": "ok", "scope": "self", "origin": "threads"},
                {"name": "r01", "status": "skipped"}]}])
        self.assert_protobuf_is_json(db)
        self.assertEqual({name: cell for name, cell in self.table(db)[0].items() if cell}, {
            "host": "synthetic", "cgroup": "/a", "timestamp": "1700000000.0", "duration": "1.0",
            "instructions": "0", "branches": "9", "page_faults": "3", "bus_cycles": str(2**62 + 1),
            "gauge:llc/occupancy/ (Bytes)": "4096.0", "event:power/energy/ (Joules)": "2.5",
            "event:r02": str(2**60 + 1),
            "counter_notes": "branches status=partial duration_ns=200000000; "
                             "cycles status=not_supported; "
                             "page-faults status=ok scope=self origin=threads; r01 status=skipped"})

    def test_the_lives_of_a_path_share_their_window(self):
        script = Script()
        script.cgroup("/a")
        for name in "cycles", "branches", "instructions":
            script.counter(name)
        script.counter("level", gauge=True)
        script.open()
        script.at(0.25).count("/a", "cycles", 10, status="partial")
        script.count("/a", "branches", 4, status="partial")
        script.count("/a", "instructions", status="failed")
        script.count("/a", "level", 9, status="partial")
        script.remove("/a")
        script.at(0.5).cgroup("/a")
        born_ns = script.now
        script.at(1).count("/a", "branches", status="failed", since_ns=born_ns)
        for name, value in ("cycles", 20), ("instructions", 6), ("level", 2):
            script.count("/a", name, value, status="partial", since_ns=born_ns)
        script.close()
        (perf,) = self.lines(self.database(script), "--bare")
        self.assertEqual([perf["cycles"], perf["branches"], perf["instructions"],
                          perf["events"][0]["value"]], [30, 4, 6, 2])
        self.assertEqual([(note["status"], note["duration_ns"]) for note in perf["counter_notes"]],
                         [("partial", ms * MS) for ms in (250, 750, 500, 500)])

    def test_a_missing_time_or_duration_is_not_invented(self):
        db = self.perf_stat("7,,cycles,web,1000,100.00,,\n")
        self.assertEqual(self.lines(db, "--bare"), [{
            "timestamp": 0, "duration": 0, "cycles": 7, "relative_timestamp": True,
            "unknown_duration": True}])
        self.assertEqual(self.table(db)[0]["duration"], "")
        self.assertRegex(self.perfreel("export", db, "--format=json").stderr,
                         "(?s)--start.*--duration")
        self.assertEqual(self.perfreel("export", db, "--format=json", "-q").stderr, "")
        dated = self.analyze("stat.csv", *DATED[:2])
        for form in "clickhouse", "openmetrics":
            self.assertIn("--start", self.refusal(db, "--format", form))
            self.assertIn("--duration", self.refusal(dated, "--format", form))

    def test_a_trace_without_wakeups_says_so(self):
        switch = ("  {0}-{1} [000] d... 5.00{2}000: sched_switch: prev_comm={0} prev_pid={1} "
                  "prev_prio=120 prev_state=R ==> next_comm={3} next_pid={4} next_prio=120\n")
        (self.tmp / "trace").write_text(switch.format("a", 7, 1, "b", 8) +
                                        switch.format("b", 8, 4, "a", 7) +
                                        switch.format("a", 7, 5, "b", 8))
        (self.tmp / "tasks").write_text("tid\tcgroup\n7\tweb\n")
        db = self.analyze("trace", "--tasks", "tasks")
        (perf,) = self.lines(db, "--cgroup", "/web", "--bare")
        self.assertEqual((perf["sched_latency"]["total_ns"], perf["relative_timestamp"],
                          perf["sched_latency"]["preemption_only"]), (3 * MS, True, True))
        self.assertIn(b"only waits after preemption", self.export(db, "perfetto"))

    def test_last_gives_each_live_cgroup_its_latest_complete_window(self):
        script = Script()
        for path in "/busy", "/gone", "/reborn", "/skipped", "/uncounted":
            script.cgroup(path, 100 if path == "/busy" else None)
        script.counter("cycles")
        for window in range(3):
            script.at(window).open()
            script.at(window + 0.1).turn(100, MS, MS)
            if window == 1:
                script.at(1.5).remove("/reborn")
                script.cgroup("/reborn")
            script.at(window + (1 if window < 2 else 0.5)).count("/busy", "cycles", window + 1)
            script.count("/skipped", "cycles", 9, status="skipped" if window else "ok")
            if window == 0:
                script.count("/gone", "cycles", 5)
                script.count("/reborn", "cycles", 5)
                script.remove("/gone")
            if window < 2:
                script.close()
        script.cgroup("/young")
        db = self.database(script)
        last = {line["cgroup"]: line["perf"] for line in self.lines(db, "--last")}
        self.assertEqual(
            {path: (perf["timestamp"] - EPOCH_S, perf["duration"], perf.get("cycles"))
             for path, perf in last.items()},
            {"/": (1, 1, None), "/busy": (1, 1, 2), "/skipped": (0, 1, 9),
             "/uncounted": (1, 1, None), "/reborn": (1.5, 0, None), "/young": (2.5, 0, None)})
        self.assertEqual(last["/young"], {"timestamp": EPOCH_S + 2.5, "duration": 0})
        self.assertEqual(self.lines(db, "--last", "--cgroup=/busy", "--bare"), [last["/busy"]])

    def test_last_forgets_the_cgroups_of_a_run_that_another_followed(self):
        later = Script(run=2, start_ns=Script().at(60).now)
        later.cgroup("/new")
        later.open()
        later.at(61).close()
        db = self.database(later, three_windows().write(self.tmp / "a.reel"),
                           three_windows("other").write(self.tmp / "b.reel"))
        self.assertEqual([(line["host"], line["cgroup"])
                          for line in self.lines(db, "--last", "--cgroup", "/?*")],
                         [("other", "/app"), ("other", "/batch"), ("synthetic", "/new")])

    def test_last_says_what_it_leaves_out(self):
        reel, flags = FIXTURES / "6.12/both.reel", ("--format=json", "--last")
        self.assertEqual(self.perfreel("export", reel, *flags).stderr, "")
        self.assertIn("no such cgroup is alive",
                      self.perfreel("export", reel, *flags, "--cgroup", "/capped").stderr)
        self.assertIn("analyze without that flag", self.perfreel(
            "export", self.analyze(reel, "--interval", "250ms"), *flags).stderr)

    def test_bare_needs_exactly_one_message(self):
        db = self.database(three_windows())
        self.assertIn("several", self.refusal(db, "--format=protobuf", "--bare"))
        script = Script()
        script.cgroup("/a")
        script.open()
        script.at(1).close()
        self.assertIn("none", self.refusal(self.database(script), "--format=json", "--bare"))

    def test_hostile_names_stay_text(self):
        db = self.database(hostile_names())
        expected = {"/" + clean.replace("/", "|"): clean for clean in HOSTILE.values()}
        lines = self.lines(db, "--cgroup", "/?*")
        self.assertEqual({line["cgroup"]: line["perf"]["events"][0]["name"] for line in lines},
                         expected)
        self.assert_protobuf_is_json(db, "--cgroup", "/?*")
        rows = self.table(db, "--cgroup", "/?*")
        self.assertEqual({row["cgroup"] for row in rows}, set(expected))
        for row in rows:
            name = expected[row["cgroup"]]
            self.assertEqual(row["host"], "'=host\"\\'")
            self.assertTrue(row[f"event:{name} ({name})"])
            self.assertFalse([cell for cell in [*row, *row.values()] if re.match("[=+@-]", cell)])
