#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Runs the tests of the folders named, and ends with one count. With CI set, a skip fails."""

import argparse
import os
import re
import subprocess
import sys
import unittest
from collections import Counter
from typing import List

from harness import BUILD, EMULATOR, TOP

# What else the machine does can disturb these, so a failure is printed and tried once more.
TIMED_BY_A_KERNEL = ("live", "guest")


def run_unit(words: List[str]) -> Counter:
    tally: Counter = Counter()
    for source in sorted((TOP / "tests/unit").glob("*_test.c")):
        if words and not any(word in source.stem for word in words):
            continue
        result = subprocess.run([*EMULATOR, BUILD / "tests" / source.stem], cwd=TOP, text=True,
                                errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        counts = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", result.stdout)
        checks, failures, errors = map(int, counts.groups()) if counts else (1, 0, 1)
        failed = max(failures + errors, int(result.returncode != 0))
        print(f"{source.stem}: {checks - failed} of {checks} passed", flush=True)
        if failed:
            print(result.stdout, flush=True)
        tally.update(passed=checks - failed, failed=failed)
    return tally


def failed_ids(result: unittest.TestResult) -> List[str]:
    return sorted({getattr(test, "test_case", test).id()
                   for test, _ in result.failures + result.errors})


def run_folder(folder: str, words: List[str]) -> Counter:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in words] or None
    suite = loader.discover(str(TOP / "tests" / folder), top_level_dir=str(TOP / "tests"))
    runner = unittest.TextTestRunner(stream=sys.stdout)
    result = runner.run(suite)
    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    failed = failed_ids(result)
    if failed and folder in TIMED_BY_A_KERNEL:
        print("trying once more:", *failed, flush=True)
        failed = failed_ids(runner.run(loader.loadTestsFromNames(failed)))
    skipped = len(result.skipped)
    return Counter(passed=max(result.testsRun - len(failed) - skipped, 0), failed=len(failed),
                   skipped=skipped)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of tests/, such as unit, cli or live")
    parser.add_argument("-k", action="append", default=[], metavar="WORD",
                        help="only the tests with this word in their name")
    args = parser.parse_args()
    tally: Counter = Counter()
    for folder in args.folders:
        tally.update(run_unit(args.k) if folder == "unit" else run_folder(folder, args.k))
    print(f"{tally['passed']} passed, {tally['failed']} failed, {tally['skipped']} skipped")
    return int(bool(tally["failed"] or not tally["passed"] + tally["skipped"]
                    or (tally["skipped"] and os.environ.get("CI"))))


if __name__ == "__main__":
    sys.exit(main())
