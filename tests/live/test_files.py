# SPDX-License-Identifier: Apache-2.0
"""Where the recorder writes: files, pipes and rotating folders, on disks that fill or stall."""

import errno
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, List

import harness
from harness import query, scalar
from live import host
from live.host import PATIENCE_S

FIGURES = ("cgroup_latency", "window_latency", "task_latency", "counter_samples", "blame", "gaps")
# Two processes that do nothing but switch.
PING_PONG = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
there, back = os.pipe(), os.pipe()
if os.fork():
    while os.write(there[1], b"x") and os.read(back[0], 1):
        pass
os.close(there[1])
while os.read(there[0], 1) and os.write(back[1], b"x"):
    pass
"""


def reels(folder: Path) -> List[Path]:
    return sorted(folder.glob("*.reel"))


class FilesTest(host.LiveTestCase):
    def setUp(self):
        super().setUp()
        self.folder = self.tmp / "d"
        self.flags = ("-G", f"{self.box.path}/*", "-e", "task-clock", "-m", "1M", "--host", "web")

    def spawn(self, *args: Any, **options: Any) -> subprocess.Popen:
        process = subprocess.Popen(list(map(str, args)), cwd=self.tmp, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def start(self, *args: Any, **options: Any) -> subprocess.Popen:
        return self.spawn(harness.RECORDER, *self.flags, *args, stderr=subprocess.PIPE, **options)

    def stop(self, recorder: subprocess.Popen) -> bytes:
        recorder.terminate()
        stdout, stderr = recorder.communicate(timeout=PATIENCE_S)
        self.assertEqual(recorder.returncode, 0, stderr)
        return stdout

    def wait_for_message(self, recorder: subprocess.Popen, words: bytes) -> None:
        said = b""
        while words not in said:
            self.assertTrue(select.select([recorder.stderr], [], [], PATIENCE_S)[0], said)
            more = os.read(recorder.stderr.fileno(), 4096)
            self.assertTrue(more, said)
            said += more

    def wait_for_files(self, count: int) -> None:
        self.wait_for(lambda: sum(bool(f.stat().st_size) for f in reels(self.folder)) >= count)

    def chunks(self, path: Path) -> List[Any]:
        text = self.perfreel("dump", "--json", "--chunks", path).stdout
        return [json.loads(line) for line in text.splitlines()]

    def holds_trace(self, path: Path) -> bool:
        """Whether a window and some switches have reached the file."""
        text = self.perfreel("info", path, status=None).stdout
        return bool(re.search(r"(?s) windows +[1-9].* sched_switch +[1-9]", text))

    def private_disk(self, size: str) -> Path:
        """A tmpfs in a mount namespace of its own, which ends with the test."""
        if not shutil.which("unshare"):
            self.skipTest("needs unshare")
        (self.tmp / "disk").mkdir()
        holder = self.spawn("unshare", "-m", "--propagation", "private", "sh", "-c",
                            f"mount -t tmpfs -o size={size} tmpfs disk && echo && read -r _",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not holder.stdout.readline():
            self.skipTest("needs a mount namespace")
        return Path(f"/proc/{holder.pid}/root{self.tmp.resolve()}/disk")

    def fill(self, disk: Path) -> Path:
        with self.assertRaises(OSError) as caught:
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).total + 1))
        self.assertEqual(caught.exception.errno, errno.ENOSPC)
        return disk / "filler"

    def test_rotated_files_replay_as_one_and_each_stands_alone(self):
        self.record(*self.flags, "--rotate", "1s", "-o", "d/", "--",
                    *self.schedload("mixed", 2.5))
        files = reels(self.folder)
        self.assertGreaterEqual(len(files), 2)
        (self.tmp / "joined").write_bytes(b"".join(f.read_bytes() for f in files))
        self.perfreel("verify", "joined", *files)
        whole, *others = (self.analyze(*inputs)
                          for inputs in (["joined"], [self.folder], files[::-1]))
        for view in FIGURES:
            for db in others:
                self.assertCountEqual(query(db, f"SELECT * FROM {view}"),
                                      query(whole, f"SELECT * FROM {view}"), view)

        # Alone, a file misses only the waits that began in the one before: one for each thread.
        ours = f"FROM task_latency WHERE cgroup GLOB '{self.box.path}/*'"
        waits, threads = (scalar(whole, f"SELECT {what} {ours}")
                          for what in ("sum(waits)", "count(*)"))
        alone = sum(scalar(self.analyze(f), f"SELECT total(waits) {ours}") for f in files)
        self.assertGreater(waits, 0)
        self.assertLessEqual(abs(waits - alone), threads * len(files))
        for number, path in enumerate(files):
            first = self.chunks(path)[0]
            self.assertEqual((first["key"], first["file_seq"]), (True, number))
            self.assertEqual(path.stat().st_mode & 0o777, 0o600)

    def test_rotation_by_size(self):
        recorder = self.start("--rotate", "1K", "-o", "d/")
        self.wait_for_files(2)
        self.stop(recorder)
        self.assertGreaterEqual(reels(self.folder)[0].stat().st_size, 1024)
        self.assertNotIn("not closed", self.perfreel("verify", *reels(self.folder)).stdout)

    def test_sigusr2_rotates_and_keep_deletes_only_the_oldest_of_its_own(self):
        self.folder.mkdir()
        old = [self.folder / f"web-0000000{n}-20200101T000000Z.reel" for n in (1, 2, 3)]
        others = [self.folder / name for name in ("db-00000001-20200101T000000Z.reel", "a.reel")]
        for path in old + others:
            with open(path, "wb") as file:
                file.truncate(400 << 20)
        recorder = self.start("--keep", "1G", "-o", "d/")
        self.wait_for_files(5)
        self.wait_for(lambda: not old[0].exists())
        for count in (6, 7):
            recorder.send_signal(signal.SIGUSR2)
            self.wait_for(lambda: len(reels(self.folder)) == count)
        self.stop(recorder)
        files = reels(self.folder)
        self.assertEqual(files[:4], sorted(others + old[1:]))
        self.assertEqual([f.name[:12] for f in files[4:]], [f"web-0000000{n}" for n in (4, 5, 6)])
        self.perfreel("verify", *files[4:])

    def test_a_second_recorder_is_refused_and_a_restart_continues(self):
        recorder = self.start("-o", "d/")
        self.wait_for_files(1)
        self.assertIn("another recorder", self.record(*self.flags, "-o", "d/", status=1).stderr)
        self.wait_for(lambda: self.holds_trace(reels(self.folder)[0]))
        recorder.kill()
        recorder.wait()
        self.record(*self.flags, "--time", "200ms", "-o", "d/")
        self.assertEqual([f.name[:12] for f in reels(self.folder)],
                         ["web-00000001", "web-00000002"])
        db = self.analyze(self.folder)
        self.assertEqual(scalar(db, "SELECT count(DISTINCT run) FROM sources"), 2)

    def test_symlinks_terminals_and_old_files_are_refused(self):
        victim = self.tmp / "victim"
        victim.write_text("precious")
        (self.tmp / "link").symlink_to(victim)
        (self.tmp / "d").symlink_to(self.tmp)
        os.lchown(self.tmp / "d", 65534, 65534)
        for args, words in ((["-f", "-o", "link"], "symbolic link"),
                            (["-o", "d/"], "symbolic link"),
                            (["-o", "victim"], "-f")):
            self.assertIn(words, self.record(*self.flags, "--time", "1ms", *args, status=1).stderr)
        self.assertEqual((victim.read_text(), reels(self.tmp)), ("precious", []))
        terminal = pty.openpty()
        for fd in terminal:
            self.addCleanup(os.close, fd)
        result = self.record(*self.flags, "--time", "1ms", "-o", "-", stdout=terminal[1], status=1)
        self.assertIn("terminal", result.stderr)
        self.record(*self.flags, "--time", "100ms", "-f", "-o", "victim")
        self.perfreel("verify", victim)

    def test_a_folder_may_be_a_link_of_ours_and_needs_no_slash(self):
        self.folder.mkdir()
        (self.tmp / "link").symlink_to(self.folder)
        for target in ("link/", "link", "d"):
            self.record("--sched", "off", "-e", "none", "--time", "1ms", "-o", target)
        self.assertEqual(len(reels(self.folder)), 3)

    def test_stdout_feeds_the_analyzer(self):
        recorder = self.start("--time", "300ms", "-o", "-", stdout=subprocess.PIPE)
        db = self.analyze("-", stdin=recorder.stdout)
        self.assertEqual(recorder.wait(), 0)
        self.assertGreater(scalar(db, "SELECT switches FROM sources"), 0)

    def test_a_file_still_being_written_can_be_analyzed(self):
        path = self.tmp / "a.reel"
        recorder = self.start("-o", path)
        self.wait_for(lambda: self.holds_trace(path))
        self.assertIn("still being written", self.perfreel("verify", path).stdout)
        self.assertGreater(scalar(self.analyze(path), "SELECT switches FROM sources"), 0)
        self.stop(recorder)
        self.assertIn("ok, closed", self.perfreel("verify", path).stdout)

    def test_a_file_on_a_full_disk_stays_readable(self):
        disk = self.private_disk("16m")
        recorder = self.start("-o", disk / "a.reel")
        self.wait_for(lambda: self.holds_trace(disk / "a.reel"))
        self.fill(disk)
        self.spawn(sys.executable, "-c", PING_PONG)
        self.wait_for_message(recorder, b"No space left")
        self.assertEqual(recorder.wait(PATIENCE_S), 1)
        self.perfreel("verify", disk / "a.reel")
        self.assertGreater(scalar(self.analyze(disk / "a.reel"), "SELECT switches FROM sources"), 0)

    def test_a_folder_on_a_full_disk_resumes_when_there_is_room(self):
        self.folder = self.private_disk("16m")
        recorder = self.start("-o", f"{self.folder}/")
        self.wait_for(lambda: any(map(self.holds_trace, reels(self.folder))))
        filler = self.fill(self.folder)
        load = self.spawn(sys.executable, "-c", PING_PONG)
        self.wait_for_message(recorder, b"No space left")
        load.kill()
        filler.unlink()
        self.wait_for(lambda: any(map(self.holds_trace, reels(self.folder)[1:])))
        self.stop(recorder)

        before, after = reels(self.folder)
        self.perfreel("verify", before, after)
        first = self.chunks(after)[0]
        self.assertTrue(first["key"] and first["after_drop"])
        db = self.analyze(before, after)
        self.assertTrue(query(db, "SELECT * FROM errors WHERE errno = ?", errno.ENOSPC))
        self.assert_drop_is_a_gap(db, self.chunks(before) + self.chunks(after))

    def assert_drop_is_a_gap(self, db: Path, chunks: List[Any]) -> None:
        trace = [chunk for chunk in chunks if chunk["kind"] == "trace"]
        holes = [(a["until_ns"], b["from_ns"], b["wall_offset_ns"])
                 for a, b in zip(trace, trace[1:]) if b["after_drop"]]
        self.assertTrue(holes)
        for start_ns, end_ns, offset_ns in holes:
            self.assertLess(start_ns, end_ns)
            self.assertTrue(query(db, "SELECT * FROM gaps WHERE ? BETWEEN start_ns AND end_ns",
                                  (start_ns + end_ns) // 2 + offset_ns))

    def test_a_stalled_pipe_becomes_a_gap(self):
        recorder = self.start("-o", "-", stdout=subprocess.PIPE)
        # Behind other work it would switch too seldom to fill the queue.
        self.box.favour()
        (self.box.cpu_dir / "load").mkdir()
        load = self.spawn(sys.executable, "-c", PING_PONG, preexec_fn=lambda:
                          (self.box.cpu_dir / "load/cgroup.procs").write_text("0"))
        self.wait_for_message(recorder, b"recording goes on")
        load.kill()
        path = self.tmp / "a.reel"
        path.write_bytes(self.stop(recorder))
        self.perfreel("verify", path)
        self.assert_drop_is_a_gap(self.analyze(path, "--min-wait", "1s"), self.chunks(path))
