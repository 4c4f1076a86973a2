# SPDX-License-Identifier: Apache-2.0
"""The recorder's command line, as far as it needs no privilege."""

import re

import harness


class UsageTest(harness.TestCase):
    def record(self, *args, **options):
        return self.command(*harness.EMULATOR, harness.RECORDER, *args, **options)

    def test_version(self):
        self.assertRegex(self.record("--version").stdout, r"^perfreel-record \d+\.\d+\.\d+\n$")

    def test_help_and_manual_name_the_same_flags(self):
        text = self.record("--help").stdout
        manual = (harness.TOP / "docs" / "recording.md").read_text()
        table = manual.split("## Flags")[1].split("\n## ")[0]
        flag = r"(?<![\w-])--[a-z][\w-]*"
        self.assertEqual(set(re.findall(flag, text)), set(re.findall(flag, table)))
        self.assertLessEqual(max(map(len, text.splitlines())), 100)

    def test_wrong_usage_runs_and_writes_nothing(self):
        for flags in (["--window", "2s"], ["--bogus"], ["--time", "10"]):
            with self.subTest(flags):
                result = self.record("-o", "out.reel", *flags, "--", "touch", "ran", status=2)
                self.assertRegex(result.stderr, r"^perfreel-record: .*\(see --help\)\n$")
                self.assertEqual(result.stdout, "")
                self.assertEqual(list(self.tmp.iterdir()), [])

    def test_a_full_stdout_is_a_failure(self):
        with open("/dev/full", "w") as full:
            self.assertIn("stdout", self.record("--help", stdout=full, status=1).stderr)
