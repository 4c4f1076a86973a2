# SPDX-License-Identifier: Apache-2.0
"""The recorder on the running kernel."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import harness
import truth
from harness import query, scalar
from live import host

NOBODY = 65534
# Two processes that wake each other, and so switch as fast as they can.
PING_PONG = """
import os
a, b = os.pipe(), os.pipe()
first = os.fork()
for _ in range(5000):
    os.write((a if first else b)[1], b"x")
    os.read((b if first else a)[0], 1)
"""
# A thread that keeps to one CPU and wakes often, while the first one sleeps for good.
PINNED_WORKER = """
import os, threading, time
def work():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(threading.get_native_id(), flush=True)
    while True:
        time.sleep(0.01)
threading.Thread(target=work).start()
"""


def child_named(parent, name):
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if re.match(rf"\d+ \({name}\) . {parent} ", path.read_text(errors="replace")):
                return int(path.parent.name)
    return None


class RecordTestCase(host.LiveTestCase):
    def start(self, *args, **options):
        """Starts a recorder, and returns when it is live."""
        process = subprocess.Popen(
            [harness.RECORDER, "-o", "out.reel", "-e", "none", *args, "--",
             "sh", "-c", "echo; exec cat"],
            cwd=self.tmp, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.send_signal, signal.SIGCONT)
        if not process.stdout.readline():
            self.fail(process.stderr.read())
        return process

    def finish(self, process):
        _, messages = process.communicate()
        self.assertEqual(process.returncode, 0, messages)
        return self.analyze("out.reel")

    def sources(self):
        """Those that work on this kernel."""
        return [source for source in ("bpf", "tracefs", "perf") if not self.record(
            "--dry-run", "--source", source, "-e", "none", status=None).returncode]

    def require(self, source):
        if self.record("--dry-run", "--source", source, "-e", "none", status=None).returncode:
            self.skipTest(f"needs the source {source}")

    def with_tracefs(self, script, *args, **options):
        """Runs a script in a mount namespace of its own, where tracefs is mounted."""
        mount = ("mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing;"
                 "cd /sys/kernel/tracing;")
        return self.command("unshare", "-m", "sh", "-c", mount + script, "sh", *args, **options)


class AccuracyTest(RecordTestCase):
    def check(self, scenario, source):
        self.require(source)
        result = self.record("--source", source, "-G", f"{self.box.path}/*", "-o", "out.reel",
                             "--", *self.schedload(scenario, 1))
        db = self.analyze("out.reel")
        self.assertEqual(query(db, "SELECT * FROM gaps"), [])
        ours = Counter()
        for row in query(db, "SELECT * FROM task_latency"):
            ours[row["cgroup"], row["tid"]] += row["total_ns"]
        hidden = self.hidden_wait_ns("out.reel", db)
        workers = [row for row in host.parse_truth(result.stdout) if row["role"] == "worker"]
        self.assertEqual(len({row["cgroup"] for row in workers}), 3)
        for name in {row["cgroup"] for row in workers}:
            rows = [row for row in workers if row["cgroup"] == name]
            total_ns = sum(ours[f"{self.box.path}/{name}", row["tid"]] for row in rows)
            expected_ns = sum(row["wait_ns"] for row in rows)
            tolerance_ns = (0.02 * expected_ns
                            + host.SWITCH_IN_NS * sum(row["slices"] for row in rows))
            hidden_ns = sum(hidden[row["tid"]] for row in rows)
            least_ns, most_ns = truth.bounds(expected_ns, tolerance_ns)
            self.assertLessEqual(total_ns, most_ns, name)
            self.assertGreaterEqual(total_ns, least_ns - hidden_ns, name)

    def test_mixed_through_bpf(self):
        self.check("mixed", "bpf")

    def test_mixed_through_tracefs(self):
        self.check("mixed", "tracefs")

    def test_mixed_through_perf(self):
        self.check("mixed", "perf")

    def test_neighbor_through_bpf(self):
        self.check("neighbor", "bpf")

    def test_neighbor_through_tracefs(self):
        self.check("neighbor", "tracefs")

    def test_neighbor_through_perf(self):
        self.check("neighbor", "perf")


class ThreadTest(RecordTestCase):
    def test_each_source_gives_the_process_and_affinity_of_threads_that_ran_before_it(self):
        process = subprocess.Popen([sys.executable, "-c", PINNED_WORKER], stdout=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        worker = int(process.stdout.readline())
        name = Path(f"/proc/{process.pid}/comm").read_text().strip()
        for source in self.sources():
            with self.subTest(source):
                self.record("--source", source, "-e", "none", "--time", "300ms", "-fo", "out.reel")
                found = {event["fields"]["pid"]: event["fields"]
                         for event in self.events("out.reel") if event["name"] == "thread_info"}
                self.assertEqual([(found[tid]["tgid"], found[tid]["allowed_cpus"])
                                  for tid in (worker, process.pid)],
                                 [(process.pid, 1), (process.pid, len(os.sched_getaffinity(0)))])
                self.assertEqual(found[process.pid]["comm"], name)


class ScheduleTest(RecordTestCase):
    def duty_cycle(self, mode):
        self.record("--perf_interval", "0.5secs", "--perf_duration", "250ms", "--time", "1.4s",
                    "--sched", mode, "-G", self.box.path, "-e", "task-clock", "-o", "out.reel")
        db = self.analyze("out.reel")
        windows = query(db, "SELECT start_ns, duration_ns FROM counter_samples ORDER BY 1")
        self.assertEqual(len(windows), 3)
        for index, window in enumerate(windows):
            self.assertEqual(round((window["start_ns"] - windows[0]["start_ns"]) / 500e6), index)
        return db

    def test_tracing_follows_the_windows(self):
        db = self.duty_cycle("window")
        self.assertGreater(scalar(db, "SELECT switches FROM sources"), 0)
        self.assertGreaterEqual(scalar(db, "SELECT count(*) FROM gaps"), 2)
        self.assertEqual(scalar(db, "SELECT count(*) FROM waits WHERE window_id IS NULL"), 0)

    def test_tracing_always(self):
        db = self.duty_cycle("always")
        self.assertGreater(scalar(db, "SELECT switches FROM sources"), 0)
        self.assertEqual(query(db, "SELECT * FROM gaps"), [])

    def test_tracing_off(self):
        self.assertEqual(scalar(self.duty_cycle("off"), "SELECT switches FROM sources"), 0)


class InstanceTest(RecordTestCase):
    def test_its_options_take_effect_and_those_of_the_host_stay(self):
        self.require("tracefs")
        survey = "cat trace_options trace_clock events/enable; ls instances"
        before = self.with_tracefs(survey).stdout.split()
        recorder = self.start("--source", "tracefs")
        ours = self.with_tracefs(f"cd instances/perfreel-{recorder.pid}-*; cat trace_options "
                                 "trace_clock").stdout.split()
        during = self.with_tracefs(survey).stdout.split()
        recorder.terminate()
        self.finish(recorder)
        self.assertLessEqual({"disable_on_free", "overwrite", "nostacktrace", "[mono]"}, set(ours))
        self.assertEqual("record-cmd" in during, "record-cmd" in before)
        # With no event enabled at the top and no other instance, nobody needs task names saved.
        if before[-1] == "0" and during[:-1] == before:
            self.assertIn("norecord-cmd", ours)


class FaultTest(RecordTestCase):
    def instances(self, recorder):
        """Whether each tracefs instance of a recorder is tracing: "0" or "1"."""
        return self.with_tracefs(f"cat instances/perfreel-{recorder.pid}-*/tracing_on",
                                 status=None).stdout.split()

    def test_kill_leaves_a_recording_and_no_tracing(self):
        self.require("tracefs")
        survivor = self.start("--source", "tracefs", "-o", "survivor.reel")
        victim = self.start("--source", "tracefs", start_new_session=True)
        time.sleep(2.3)
        self.assertEqual(self.instances(victim), ["1"])
        os.killpg(victim.pid, signal.SIGKILL)
        killed_ns = time.time_ns()
        victim.communicate()  # the janitor holds the pipes until it has done
        self.assertEqual((self.instances(victim), self.instances(survivor)), ([], ["1"]))
        end_ns = scalar(self.analyze("out.reel"), "SELECT end_ns FROM sources")
        self.assertLess(killed_ns - end_ns, 1.5e9)
        survivor.communicate()
        self.assertEqual(self.instances(survivor), [])

    def test_kill_leaves_a_recording_and_nothing_loaded(self):
        self.require("bpf")
        victim = self.start()
        # It opens and closes other files all the while.
        infos = self.command("cat", *Path(f"/proc/{victim.pid}/fdinfo").iterdir(),
                             status=None).stdout
        objects = set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", infos, re.MULTILINE))
        self.assertEqual({kind for kind, _ in objects}, {"prog", "map", "link"})

        def loaded():
            return [(kind, number) for kind, number in objects if not self.command(
                "bpftool", kind, "show", "id", number, status=None).returncode]

        self.assertCountEqual(loaded(), objects)
        time.sleep(1.2)
        victim.kill()
        killed_ns = time.time_ns()
        victim.wait()
        # The command lives on, and must have inherited nothing. Maps go after a grace period.
        while loaded():
            self.assertLess(time.time_ns() - killed_ns, 30e9, loaded())
            time.sleep(0.05)
        end_ns = scalar(self.analyze("out.reel"), "SELECT end_ns FROM sources")
        self.assertLess(killed_ns - end_ns, 1.5e9)

    def test_killing_its_janitor_too_leaves_an_idle_instance_for_the_next_start(self):
        self.require("tracefs")
        victim = self.start("--source", "tracefs")
        self.wait_for(lambda: child_named(victim.pid, "perfreel-sweep"))
        os.kill(child_named(victim.pid, "perfreel-sweep"), signal.SIGKILL)
        victim.kill()
        victim.communicate()
        # Another recorder on this host may have tidied up already.
        self.assertIn(self.instances(victim), (["0"], []))
        self.record("--dry-run", "--source", "tracefs")
        self.assertEqual(self.instances(victim), [])

    def test_a_trace_that_somebody_stops_is_a_gap_and_starts_again(self):
        self.require("tracefs")
        for switch in ("tracing_on", "events/enable"):
            with self.subTest(switch):
                recorder = self.start("-f", "--source", "tracefs")
                self.with_tracefs(f'cd instances/perfreel-{recorder.pid}-* && echo 0 > {switch}')
                stopped_ns = time.time_ns()
                self.with_tracefs(f'cd instances/perfreel-{recorder.pid}-* && '
                                  f'while grep -qx 0 {switch}; do sleep 0.1; done; sleep 0.2',
                                  timeout=30)
                db = self.finish(recorder)
                gaps = query(db, "SELECT * FROM gaps")
                self.assertLess(gaps[0]["start_ns"], stopped_ns)
                self.assertTrue(query(db, "SELECT * FROM errors WHERE operation = ?",
                                      "trace stopped from outside"))
                self.assertGreater(scalar(db, "SELECT max(start_ns) FROM waits"), gaps[0]["end_ns"])

    def test_a_stop_with_a_tiny_ring_is_a_gap_and_recording_goes_on(self):
        for source in self.sources():
            with self.subTest(source):
                recorder = self.start("-f", "--source", source, "-m", "8K")
                recorder.send_signal(signal.SIGSTOP)
                os.waitpid(recorder.pid, os.WUNTRACED)
                self.command("python3", "-c", PING_PONG)
                recorder.send_signal(signal.SIGCONT)
                resumed_ns = time.time_ns()
                time.sleep(0.3)
                db = self.finish(recorder)
                # Each of its passes is a wakeup, and a ring has room for fewer than 200 events.
                self.assertGreater(scalar(db, "SELECT total(lost_events) FROM gaps"), 4000)
                self.assertIn("recorder stalled",
                              [row["operation"] for row in query(db, "SELECT * FROM errors")])
                self.assertGreater(scalar(db, "SELECT max(start_ns) FROM waits"), resumed_ns)

    def test_sigterm_finishes_the_file_and_ends_the_command(self):
        recorder = self.start()
        recorder.terminate()
        self.assertEqual(recorder.wait(), 128 + signal.SIGTERM)
        self.assertRegex(recorder.stderr.read(), r"\d+ events, 0 lost, 1 window, .* to out.reel\n$")
        self.perfreel("verify", "out.reel")

    def test_a_second_signal_stops_at_once(self):
        recorder = subprocess.Popen(
            [harness.RECORDER, "-o", self.tmp / "out.reel", "--sched", "off", "-e", "none", "--",
             "sh", "-c", "trap '' TERM; echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        with recorder:
            recorder.stdout.readline()
            recorder.send_signal(signal.SIGINT)
            self.assertIn(b"written to", recorder.stderr.readline())
            time.sleep(0.2)
            self.assertIsNone(recorder.poll())
            recorder.send_signal(signal.SIGINT)
            self.assertEqual(recorder.wait(), -signal.SIGINT)

    def test_sigusr2_rotates(self):
        recorder = self.start("-o", "reels/")
        recorder.send_signal(signal.SIGUSR2)
        time.sleep(0.3)
        recorder.communicate()
        self.assertEqual(len(list(self.tmp.glob("reels/*.reel"))), 2)
        self.assertEqual(query(self.analyze("reels"), "SELECT * FROM gaps"), [])


class CommandTest(RecordTestCase):
    QUICK = ("-f", "-o", "out.reel", "--sched", "off", "-e", "none")

    def test_status_and_stdout_are_its_own(self):
        result = self.record(*self.QUICK, "-q", "--", "sh", "-c", "echo hello; exit 7", status=7)
        self.assertEqual((result.stdout, result.stderr), ("hello\n", ""))
        self.record(*self.QUICK, "--", "sh", "-c", "kill -9 $$", status=137)
        self.assertIn("cannot run", self.record(*self.QUICK, "--", "./absent", status=127).stderr)

    def test_it_does_not_run_unless_recording_does(self):
        self.record(*self.QUICK, "-o", "absent/out.reel", "--", "touch", "ran", status=125)
        self.assertIn("cycels", self.record("-e", "cycels", "--sched", "off", "-o", "out.reel",
                                            "--", "touch", "ran", status=2).stderr)
        self.assertEqual(list(self.tmp.iterdir()), [])

    def test_it_sees_nothing_of_the_recorder(self):
        def confine():
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1000))
            signal.signal(signal.SIGUSR2, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])

        for probe in (["sh", "-c", "ulimit -n; nice; ls /proc/self/fd; cat /proc/mounts"],
                      ["grep", "^Sig[BIC]", "/proc/self/status"]):
            self.assertEqual(
                self.record("-f", "-o", "out.reel", "--", *probe, preexec_fn=confine).stdout,
                self.command(*probe, preexec_fn=confine).stdout)


class PrivilegeTest(RecordTestCase):
    def as_nobody(self, capabilities, *args, **options):
        """Records as an ordinary user who holds just these capabilities."""
        if not shutil.which("setpriv"):
            self.skipTest("needs setpriv")
        recorder = shutil.copy(harness.RECORDER, self.tmp)
        self.tmp.chmod(0o777)
        granted = ",".join(["-all"] + [f"+{name}" for name in capabilities])
        return self.with_tracefs('exec "$@"', "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
                                 "--clear-groups", f"--inh-caps={granted}",
                                 f"--ambient-caps={granted}", recorder, "--time", "100ms",
                                 "-o", self.tmp / "out.reel", *args, **options)

    def test_without_privilege_it_names_what_is_missing(self):
        self.assertRegex(self.as_nobody([], status=1).stderr, "CAP_DAC_OVERRIDE|paranoid")
        self.assertFalse((self.tmp / "out.reel").exists())

    def test_the_documented_capabilities_are_enough(self):
        with open("/proc/sys/kernel/perf_event_paranoid") as setting:
            perf = "sys_admin" if int(setting.read()) > 2 else "perfmon"
        for source in self.sources():
            self.as_nobody([perf, "dac_override", *["bpf"] * (source == "bpf")], "-f",
                           "--source", source, "-G", "/")
            db = self.analyze("out.reel")
            self.assertGreater(scalar(db, "SELECT switches FROM sources"), 0)
            self.assertGreater(scalar(db, "SELECT sum(value) FROM counter_samples"), 0)

    def test_without_the_capability_for_bpf_it_falls_back_and_says_why(self):
        self.require("bpf")
        self.as_nobody(["perfmon", "dac_override"], "-e", "none")
        facts = {row["key"]: row["value"]
                 for row in query(self.analyze("out.reel"), "SELECT * FROM facts")}
        self.assertEqual(facts["trace_source"], "tracefs")
        self.assertIn("CAP_BPF", facts["why_not_bpf"])

    def test_it_will_not_trace_from_another_pid_namespace(self):
        for proc in ([], ["--mount-proc"]):
            result = self.command("unshare", "--pid", "--fork", *proc, harness.RECORDER,
                                  "--time", "10ms", "-o", "out.reel", status=1)
            self.assertIn("--pid=host", result.stderr)

    def test_it_will_not_trace_on_a_shifted_clock(self):
        if self.command("unshare", "--time", "--fork", "true", status=None).returncode:
            self.skipTest("needs time namespaces")
        for shift, sched, status in ((1000, "window", 1), (1000, "off", 0), (0, "window", 0)):
            result = self.command("unshare", "--time", f"--monotonic={shift}", "--fork",
                                  harness.RECORDER, "--sched", sched, "-e", "none", "--time",
                                  "10ms", "-f", "-o", "out.reel", status=status)
            self.assertEqual("time namespace" in result.stderr, bool(status))
