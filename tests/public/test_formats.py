# SPDX-License-Identifier: Apache-2.0
"""Tracepoint formats from other people's kernels."""

import json

from harness import EMULATOR, TOOLS, TestCase
from public import DATA

FORMATS = DATA / "formats"

# The mark of a preemption inside the kernel, as the collection's README gives it.
PREEMPTED = {
    "2.6.38-x86_64-ubuntu": 0,
    "3.4.0-arm32-hammerhead": 512,
    "3.10.40-arm64-flounder": 1024,
    "3.10.49-arm32-seed": 1024,
    "4.4.88-arm64-walleye": 2048,
    "4.11.0rc4-x86_64": 4096,
    "5.10.43-arm64-raven": 256,
}


class Formats(TestCase):
    def facts(self, path):
        return json.loads(self.command(*EMULATOR, TOOLS / "format_facts", FORMATS / path).stdout)

    def fields(self, path):
        return self.facts(path)["fields"]

    def test_every_format_parses_with_all_its_fields(self):
        paths = [p for p in sorted(FORMATS.glob("*/*")) if not p.name.startswith("header_")]
        self.assertTrue(paths, f"no formats under {FORMATS}")
        for path in paths:
            with self.subTest(path=path):
                facts = self.facts(path)
                self.assertEqual(facts["name"], path.name)
                self.assertEqual(len(facts["fields"]), path.read_text().count("field:"))

    def test_every_switch_has_its_states_and_packs(self):
        for path in sorted(FORMATS.glob("*/sched_switch")):
            with self.subTest(path=path):
                facts = self.facts(path)
                self.assertEqual(facts["stated"], "print fmt:" in path.read_text())
                self.assertEqual([facts["states"][state] for state in "012"], list("RSD"))
                self.assertEqual(facts["task_slots"], [facts["fields"][name]["offset"]
                                                       for name in ("prev_comm", "next_comm")])

    def test_preempted_and_dead(self):
        for kernel, mark in PREEMPTED.items():
            with self.subTest(kernel=kernel):
                facts = self.facts(f"{kernel}/sched_switch")
                self.assertEqual(facts["preempted"], mark)
                self.assertEqual(facts["states"][str(mark)], "R")
                # 64 is dead up to 4.13, and parked from then on.
                self.assertEqual(facts["states"]["64"], "S" if mark == 256 else "X")

    def test_extra_common_fields(self):
        self.assertTrue(self.fields("2.6.38-x86_64-ubuntu/sched_switch")
                        ["common_lock_depth"]["common"])
        fields = self.fields("3.4.0-arm32-hammerhead/sched_switch")
        self.assertTrue(fields["common_padding"]["common"])
        self.assertEqual(fields["prev_state"]["size"], 4)

    def test_missing_print_fmt(self):
        facts = self.facts("rhel9-lazy-64bit/sched_switch")
        self.assertEqual(facts["fields"]["prev_pid"]["offset"], 28)
        self.assertEqual(facts["fields"]["next_pid"]["offset"], 64)
        self.assertEqual([facts["states"][state] for state in ("256", "32")], list("RX"))

    def test_wakeups(self):
        self.assertIn("target_cpu", self.fields("5.15.0-x86_64-ubuntu/sched_waking"))
        self.assertNotIn("success", self.fields("unknown-x86_64-microsoft2023/sched_wakeup"))

    def test_attach_without_a_path_is_not_relied_on(self):
        self.assertFalse(self.facts("4.4.88-arm64-walleye/cgroup_attach_task")["attach"])
        self.assertTrue(self.facts("5.10.43-arm64-raven/cgroup_attach_task")["attach"])

    def test_data_loc_names(self):
        fields = self.fields("6.18.51-talos/sched_process_fork")
        self.assertTrue(fields["child_comm"]["data_loc"])
        self.assertEqual(fields["child_pid"]["offset"], 20)
