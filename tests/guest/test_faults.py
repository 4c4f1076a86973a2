# SPDX-License-Identifier: Apache-2.0
"""What must not be done to a real host. The guest needs only busybox, so any kernel will do."""

import harness
import truth
from guest import machine
from harness import query, scalar
from live.host import SCHEDLOAD, parse_truth

HOUR_NS = 3600 * 10**9
CPU1 = "/sys/devices/system/cpu/cpu1/online"
# Makes the cgroup /hog, with a process in it that spins.
START_HOG = """
for dir in $HIERARCHIES; do mkdir $dir/hog; done
sh -c 'while :; do :; done' &
hog=$!
for dir in $HIERARCHIES; do echo $hog >$dir/hog/tasks || echo $hog >$dir/hog/cgroup.procs; done
"""
# Stands for the last hierarchy in the guest's shell.
HIERARCHY = "${HIERARCHIES##* }"
# Flags for the default, which is BPF where that loads, for tracefs where that works, and for perf.
EACH_SOURCE = ("", "$(perfreel-record --dry-run --source tracefs >/dev/null 2>&1 && "
               "echo --source tracefs)", "--source perf")
# The defaults fall back without a word, which would leave BPF untested.
BPF_LOADS = ('case $(uname -r) in [2-5].*) ;; *) perfreel-record --dry-run --source bpf '
             '--counters shared >/dev/null || exit 1 ;; esac')


class FaultTestCase(machine.GuestTestCase, truth.Checks):
    def record(self, script, *flag_sets, before=""):
        """Runs a script under a recorder for each set of flags at once, and gives the databases."""
        (self.tmp / "script").write_text(script)
        command = "sh -e /bin/script"
        for index, flags in enumerate(flag_sets):
            command = f"perfreel-record -o {index}.reel -G \"{HIERARCHY}/*\" {flags} -- {command}"
        self.boot(f"sleep 2\n{before}\n{command}", self.tmp / "script", harness.RECORDER, SCHEDLOAD)
        if (self.tmp / "truth.tsv").exists():
            self.truth = parse_truth((self.tmp / "truth.tsv").read_text())
        return [self.analyze(f"{index}.reel") for index in range(len(flag_sets))]

    def errors(self, operation):
        return scalar(self.db, "SELECT total(count) FROM errors WHERE operation = ?", operation)


class HotplugTest(FaultTestCase):
    def check_cpu1_is_back(self, script, before=""):
        """The bystanders run on CPU 1 alone, so only new rings and counters can see them."""
        script += "\nsleep 2.5\nschedload neighbor 3 $HIERARCHIES >>truth.tsv"
        for self.db in self.record(script, *EACH_SOURCE, before=f"{BPF_LOADS}\n{before}"):
            self.assertGreater(self.errors("CPU hotplug"), 0)
            self.check_switch_ins()
            for row in query(self.db, "SELECT * FROM gaps"):
                self.assertEqual(row["cpu"], 1, row)
            self.assertAlmostEqual(
                scalar(self.db, "SELECT avg(value * 1.0 / duration_ns) FROM counter_samples WHERE "
                       "cgroup = '/bystander' AND event = 'task-clock' AND status = 'ok'"),
                1, delta=0.25)
        # The last is the perf source, whose ring cannot outlive its CPU.
        self.assertGreater(scalar(self.db, "SELECT count(*) FROM gaps"), 0)

    def test_a_busy_cpu_leaves_and_returns(self):
        self.check_cpu1_is_back(f"{START_HOG}\ntaskset -p 2 $hog; sleep 1\n"
                                f"echo 0 >{CPU1}; sleep 1.5; echo 1 >{CPU1}\n"
                                # Its SIGCHLD would cut short the shell's next sleep.
                                "kill $hog; wait $hog || true")

    def test_a_cpu_is_back_at_once(self):
        self.check_cpu1_is_back(f"sleep 0.3; echo 0 >{CPU1}; echo 1 >{CPU1}")

    def test_a_cpu_first_appears_during_the_recording(self):
        self.check_cpu1_is_back(f"sleep 0.3; echo 1 >{CPU1}", before=f"echo 0 >{CPU1}")


class ClockTest(FaultTestCase):
    def test_a_step_moves_labels_and_no_duration(self):
        script = """
            schedload neighbor 7 $HIERARCHIES >>truth.tsv &
            for step in 3600 -7200; do sleep 2.2; date -s @$(($(date +%s) + step)); done
            wait $!"""
        for self.db in self.record(script, *EACH_SOURCE):
            self.assertEqual(self.errors("wall clock step"), 2)
            self.assertEqual(query(self.db, "SELECT * FROM gaps"), [])
            self.check_switch_ins()
            self.check_times("worker")
            windows = query(self.db, "SELECT * FROM windows ORDER BY window_id")
            hours = [round((row["start_ns"] - windows[0]["start_ns"]) / HOUR_NS) for row in windows]
            self.assertEqual(list(dict.fromkeys(hours)), [0, 1, -1])
            self.assertLess(max(row["duration_ns"] for row in windows), 2 * 10**9)


class StallTest(FaultTestCase):
    def test_workers_born_while_the_recorder_is_stopped_are_in_their_cgroups(self):
        (self.db,) = self.record("""
            sleep 0.3; kill -STOP $PPID
            schedload neighbor 3 $HIERARCHIES >>truth.tsv &
            sleep 1; kill -CONT $PPID; wait $!""", "")
        self.assertGreater(self.errors("recorder stalled"), 0)
        self.check_switch_ins()


class TeardownTest(FaultTestCase):
    """On RHEL 6, rmdir sleeps for as long as anybody has an event open on the cgroup."""

    def check_teardown(self, flags):
        script = f"""{START_HOG}
            sleep 2.5; kill $hog; wait $hog || true
            for dir in $HIERARCHIES; do timeout 3 rmdir $dir/hog; done"""
        (self.db,) = self.record(script, flags)
        self.assertGreater(scalar(self.db, "SELECT total FROM counter_stats WHERE cgroup = '/hog' "
                                  "AND event = 'task-clock'"), 10**9)

    def test_teardown_with_default_flags(self):
        self.check_teardown("")

    def test_teardown_with_cgroup_events_open_for_an_hour(self):
        self.check_teardown("--sched off --interval 1h")
