# SPDX-License-Identifier: Apache-2.0
"""The man pages and the completion agree with --help and with docs/."""

import re
import subprocess
from pathlib import Path
from typing import List

import harness
from package.installed import install_build


def words(text: str) -> List[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


class ManualTest(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = install_build(cls)
        cls.pages = {page.name: page for page in cls.prefix.glob("share/man/*/*")}
        usage = subprocess.check_output([harness.PERFREEL, "--help"], text=True)
        cls.commands = re.findall(r"^  ([a-z]+)  ", usage, re.M)
        assert {"record", "analyze", "dump"} <= set(cls.commands), usage

    def render(self, page: Path) -> str:
        return re.sub(".\b", "", self.command("mandoc", "-Tutf8", page).stdout)

    def complete(self, *line: str) -> List[str]:
        script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
                  '_perfreel "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"')
        result = self.command("bash", "-c", script,
                              self.prefix / "share/bash-completion/completions" / line[0], *line,
                              env={"PATH": f"{self.prefix}/bin:/usr/bin:/bin"})
        self.assertEqual(result.stderr, "")
        return result.stdout.split()

    def test_the_pages_are_well_formed_and_name_only_each_other(self):
        for name, page in self.pages.items():
            with self.subTest(name):
                lint = self.command("mandoc", "-Tlint", "-Wwarning", page, status=None).stdout
                # A date would make two builds differ.
                self.assertEqual([line for line in lint.splitlines()
                                  if "date" not in line and "skipping paragraph" not in line], [])
                named = re.findall(r"(perfreel[a-z-]*)\((\d)\)", self.render(page))
                self.assertTrue(named)
                self.assertLessEqual({".".join(other) for other in named}, set(self.pages))

    def test_a_command_s_page_has_all_of_its_help(self):
        for command in self.commands:
            with self.subTest(command):
                page = self.render(self.pages[f"perfreel-{command}.1"])
                shown = iter(words(page))
                usage = self.perfreel(command, "--help").stdout
                self.assertEqual([word for word in words(usage)[1:]
                                  if word != "example" and word not in shown], [])
                for flag in re.findall(r"--[a-z_-]+", usage):
                    self.assertIn(flag, page)

    def test_a_topic_s_page_has_every_word_of_its_source(self):
        for name, page in self.pages.items():
            if not name.endswith(".1"):
                source = harness.TOP / "docs" / f"{page.stem.removeprefix('perfreel-')}.md"
                text = re.sub(r"^!\[.*|```.*|\]\([^)]*\)|\.md", "", source.read_text(),
                              flags=re.M)
                self.assertEqual(set(words(text)) - set(words(self.render(page))), set(), name)

    def test_commands_are_completed(self):
        self.assertEqual(self.complete("perfreel", ""), self.commands)
        self.assertEqual(self.complete("perfreel", "re"), ["record", "report"])

    def test_each_flag_of_help_is_completed(self):
        for command in self.commands:
            usage = self.perfreel(command, "--help").stdout
            self.assertEqual(self.complete("perfreel", command, "--"),
                             re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", usage, re.M))
        self.assertEqual(self.complete("perfreel-record", "--ro"), ["--rotate"])

    def test_the_values_that_are_completed_are_those_of_help(self):
        for command, flag, count in [("record", "--sched", 3), ("record", "--source", 4),
                                     ("record", "--counters", 3),
                                     ("report", "--sort", 7), ("export", "--format", 6)]:
            values = self.complete("perfreel", command, flag, "")
            self.assertEqual(len(values), count)
            self.assertLessEqual(set(values), set(words(self.perfreel(command, "--help").stdout)))
        self.assertEqual(self.complete("perfreel", "export", "--format", "=", "j"), ["json"])

    def test_events_are_completed_within_a_list(self):
        self.assertEqual(self.complete("perfreel-record", "-e", "cs,task-c"), ["cs,task-clock"])

    def test_file_names_and_the_recorded_command_are_left_to_bash(self):
        self.assertEqual(self.complete("perfreel", "analyze", ""), [])
        self.assertEqual(self.complete("perfreel-record", "--", "ls", "--"), [])
