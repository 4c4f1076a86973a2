# SPDX-License-Identifier: Apache-2.0
"""What holds for every export format. All inputs are synthetic."""

import os
import pty
import resource
import shutil
import signal

from cli.exports import FORMATS, ExportCase, alter, three_windows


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

    def test_usage(self):
        for args, complaint in [
                ([], "name one"), (["a", "b", "--format=json"], "name one"),
                (["a"], "--format is needed"), (["a", "--format=xml"], "'xml'"),
                (["a", "--format=csv", "--bare"], "--bare does not apply"),
                (["a", "--format=perfetto", "--last"], "--last does not apply"),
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
                ("t_window_latency SET buckets = '{\"99999\":1}'", ["clickhouse", "openmetrics"]),
                ("t_sample SET value = 9e999", [*statistics, "clickhouse", "openmetrics"]),
                ("t_wait SET run_ns = 9223372036854775807", ["perfetto"])]:
            db = alter(shutil.copy(original, self.tmp / "changed.db"), "UPDATE " + change)
            for form in FORMATS:
                with self.subTest(change=change, form=form):
                    result = self.perfreel("export", db, "--format", form, text=False,
                                           status=int(form in refusing))
                    if form not in ("protobuf", "perfetto"):
                        self.assertNotIn("\x1b", result.stdout.decode())
