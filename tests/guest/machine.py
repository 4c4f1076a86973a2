# SPDX-License-Identifier: Apache-2.0
"""Runs commands in a guest of the kernel under test."""

import os
from pathlib import Path
from typing import Any

import harness

HERE = Path(__file__).resolve().parent


class GuestTestCase(harness.TestCase):
    def setUp(self) -> None:
        if not os.environ.get("PERFREEL_KERNEL"):
            self.skipTest("needs a kernel image: run 'make test-guest'")
        super().setUp()
        self.kernel = (harness.TOP / os.environ["PERFREEL_KERNEL"]).resolve()

    def boot(self, command: str, *files: Path, **settings: Any) -> str:
        """What the command leaves arrives in self.tmp. It must succeed. Returns its output."""
        settings = {"CPUS": 4, "CLOCK": "instructions", **os.environ, **settings}
        result = self.command(HERE / "boot", self.kernel, self.tmp, command, *files, status=None,
                              timeout=None, env={key: str(settings[key]) for key in settings})
        log = self.tmp / "log"
        output = result.stderr + (log.read_text(errors="replace") if log.exists() else "")
        self.assertEqual(result.returncode, 0, output)
        return output
