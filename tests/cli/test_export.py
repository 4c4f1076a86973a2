# SPDX-License-Identifier: Apache-2.0
"""What holds for every export format. All inputs are synthetic."""

import csv
import os
import pty
import re
import resource
import shutil
import signal

from cli.exports import FORMATS, ExportCase, alter, three_windows
from harness import FIXTURES, query
from script import EPOCH_S, MS, S


class ExportTest(ExportCase):
    def test_the_same_data_gives_the_same_bytes(self):
        (self.tmp / "renamed").mkdir()
        first, second = (three_windows(host).write(self.tmp / f"{host}.reel") for host in "ab")
        shutil.copy(first, self.tmp / "renamed/z.reel")
        shutil.copy(second, self.tmp / "renamed/y.reel")
        together = self.analyze(first, second)
        appended = self.analyze(second)
        self.perfreel("analyze", "--append", "-o", appended, first)
        abroad = {**os.environ, "TZ": "NPT-5:45", "LC_ALL": "de_DE.UTF-8"}
        for form in FORMATS:
            with self.subTest(form):
                expected = self.export(together, form)
                self.assertIn(b"/app/web", expected)
                for source in appended, "renamed":
                    self.assertEqual(self.perfreel("export", source, "--format", form, env=abroad,
                                                   text=False).stdout, expected)

    def test_cgroup_selects_in_every_format(self):
        db = self.database(three_windows())
        for form in FORMATS:
            with self.subTest(form):
                data = self.export(db, form, "--cgroup", "/b*")
                self.assertIn(b"/batch", data)
                self.assertNotIn(b"/app", data)
                self.assertIn("no cgroup matches '/x'",
                              self.refusal(db, "--format", form, "--cgroup", "/x"))

    def test_cgroup_takes_the_names_that_a_report_shows(self):
        script, path = three_windows(), "/docker/" + "0123456789ab" * 5 + "cdef"
        script.cgroup("/docker")
        script.cgroup(path, 301)
        script.turn(301, MS, MS)
        db = self.database(script, three_windows("other").write(self.tmp / "other.reel"))
        for name in "docker 0123456789ab", "0123456789ab", "synthetic:docker 0123456789ab":
            for form in FORMATS:
                self.assertEqual(self.export(db, form, "-G", name),
                                 self.export(db, form, "-G", path))
        self.assertEqual({line["host"] for line in self.lines(db, "-G", "other:/batch")}, {"other"})

    def test_from_and_to_take_whole_windows_and_say_which(self):
        db, flags = self.database(three_windows()), ["--from=2.5s", "--to=22:13:22.6"]
        self.assertEqual(self.lines(db, *flags), [line for line in self.lines(db)
                                                  if line["perf"]["timestamp"] == EPOCH_S + 2])
        for form in FORMATS:
            result = self.perfreel("export", db, "--format", form, "-fo", "out", *flags)
            self.assertRegex(result.stderr, "took 1 window, from .*:22.000 to .*:23.000 UTC")
            self.assertLess((self.tmp / "out").stat().st_size, len(self.export(db, form)))
        counts = re.findall(r'wait_seconds_count{.*"/app/web"} (\d+) (\d+)',
                            self.export(db, "openmetrics", *flags).decode())
        self.assertEqual(counts, [("0", str(EPOCH_S + 2)), ("2", str(EPOCH_S + 3))])
        self.assertNotIn(b"'lost'", self.export(db, "clickhouse", "--to=1s"))
        self.assertIn("take no window", self.refusal(db, "--format=json", "--from=1h"))

    def test_cpu_stat_s_figures(self):
        db = self.analyze(FIXTURES / "6.12/throttle.reel")
        columns = ["quota_ns", "period_ns", "periods", "throttled_periods", "throttled_ns"]
        stats = query(db, f"SELECT {', '.join(columns)} FROM cpu_stats ORDER BY start_ns, cgroup")
        self.assertEqual([line["perf"]["cpu_stat"] for line in self.lines(db)
                          if "cpu_stat" in line["perf"]], stats)
        rows = csv.DictReader(self.export(db, "csv").decode().splitlines())
        self.assertEqual([{name: int(row[f"cpu_stat_{name}"]) for name in columns} for row in rows
                          if row["cpu_stat_periods"]], stats)
        last = dict(re.findall(r"^perfreel_cpu_(\w+){.*} (\S+)",
                               self.export(db, "openmetrics").decode(), re.MULTILINE))
        throttled_ns = sum(stat["throttled_ns"] for stat in stats)
        self.assertGreater(throttled_ns, 0)
        self.assertEqual({name: float(value) for name, value in last.items()}, {
            "periods_total": sum(stat["periods"] for stat in stats),
            "throttled_periods_total": sum(stat["throttled_periods"] for stat in stats),
            "throttled_seconds_total": throttled_ns / S, "quota_seconds": stats[-1]["quota_ns"] / S,
            "period_seconds": stats[-1]["period_ns"] / S})

    def test_usage(self):
        for args, complaint in [
                ([], "name one"), (["a", "b", "--format=json"], "name one"),
                (["a"], "--format is needed"), (["a", "--format=xml"], "'xml'"),
                (["a", "--format=csv", "--bare"], "--bare does not apply"),
                (["a", "--format=perfetto", "--last"], "--last does not apply"),
                (["a", "--format=json", "--last", "--to=1s"], "--last does not go with"),
                (["a", "--format=json", "--from=soon"], "'soon'"),
                (["a", "--cgroup=/a", "--cgroup=/b"], "one glob"), (["--nonsense"], "--nonsense")]:
            self.assertIn(complaint, self.refusal(*args, status=2))
        self.assertIn("absent", self.refusal("absent", "--format=json"))
        for form in FORMATS:
            self.assertIn(f"\n  {form} ", self.perfreel("export", "--help").stdout)

    def test_binary_is_not_written_to_a_terminal(self):
        db = self.database(three_windows())
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        for form in "protobuf", "perfetto":
            result = self.perfreel("export", db, "--format", form, stdout=terminal, status=2)
            self.assertIn("terminal", result.stderr)
        self.perfreel("export", db, "--format=json", "--last", "--cgroup=/batch", stdout=terminal)
        self.assertEqual(os.read(master, 8), b'{"host":')

    def test_an_output_is_replaced_whole_and_only_on_request(self):
        def run_out_of_room() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        db = self.database(three_windows())
        out = self.tmp / "out"
        self.refusal(db, "--format=json", "-f", "-o", db)
        for form in FORMATS:
            with self.subTest(form):
                out.write_text("old")
                before = sorted(self.tmp.iterdir())
                self.assertIn("-f", self.refusal(db, "--format", form, "-o", out))
                self.perfreel("export", db, "--format", form, "-fo", out, status=1,
                              preexec_fn=run_out_of_room)
                self.assertEqual((out.read_text(), sorted(self.tmp.iterdir())), ("old", before))
                self.export(db, form, "-fo", out)
                self.assertEqual(out.read_bytes(), self.export(db, form))

    def test_a_closed_pipe_ends_quietly(self):
        db = self.database(three_windows())
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertEqual(self.perfreel("export", db, "--format=openmetrics", stdout=writer,
                                       status=None).stderr, "")

    def test_damaged_input_is_exported_with_status_3(self):
        reel = three_windows().write(self.tmp / "a.reel")
        data = bytearray(reel.read_bytes())
        data[len(data) * 3 // 4] ^= 0xff
        reel.write_bytes(data)
        self.assertIn("/app/web", self.perfreel("export", reel, "--format=json", status=3).stdout)

    def test_a_database_is_not_trusted(self):
        original = self.database(three_windows())
        statistics = ["protobuf", "json", "csv"]
        for change, refusing in [
                ("t_path SET path = path || char(10, 27) || x'ff'", []),
                ("t_host SET name = char(27)", []), ("t_stint SET comm = char(27)", []),
                ("t_window SET start_ns = -5", [*statistics, "clickhouse", "openmetrics"]),
                ("t_window_latency SET run_ns = 'x'", [*statistics, "clickhouse", "openmetrics"]),
                ("t_window_latency SET buckets = x'99999c'", ["clickhouse", "openmetrics"]),
                ("t_sample SET value = 9e999", [*statistics, "clickhouse", "openmetrics"]),
                ("t_turn SET run_ns = 9223372036854775807", ["perfetto"])]:
            db = alter(shutil.copy(original, self.tmp / "changed.db"), "UPDATE " + change)
            for form in FORMATS:
                with self.subTest(change=change, form=form):
                    result = self.perfreel("export", db, "--format", form, text=False,
                                           status=int(form in refusing))
                    if form not in ("protobuf", "perfetto"):
                        self.assertNotIn("\x1b", result.stdout.decode())
