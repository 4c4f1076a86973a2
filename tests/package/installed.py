# SPDX-License-Identifier: Apache-2.0
"""Runs make's installing targets on temporary folders."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import List, Type

from harness import BUILD, TOP


def make(folder: Path, *args: str) -> None:
    """Runs make with none of the variables that steer the make that runs these tests."""
    env = {key: value for key, value in os.environ.items()
           if key not in ("MAKEFLAGS", "MAKELEVEL", "O", "DESTDIR", "PREFIX")}
    result = subprocess.run(["make", "-C", folder, *args], env=env, text=True, umask=0o077,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode:
        raise AssertionError(f"make {args} failed:\n{result.stdout}")


def class_folder(case: Type[unittest.TestCase]) -> Path:
    """A folder that lasts as long as the tests of a class."""
    folder = tempfile.TemporaryDirectory(prefix="perfreel-test-")
    case.addClassCleanup(folder.cleanup)
    return Path(folder.name)


def install_build(case: Type[unittest.TestCase]) -> Path:
    """Installs this build for the tests of a class, and returns its prefix."""
    prefix = class_folder(case)
    make(TOP, f"O={os.path.relpath(BUILD, TOP)}", f"PREFIX={prefix}", "install")
    return prefix


def files_below(folder: Path) -> List[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
