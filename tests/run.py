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
from typing import Iterable, List, Set

from harness import BUILD, EMULATOR, TOP


def run_unit(words: List[str]) -> Counter:
    total: Counter = Counter()
    for source in sorted((TOP / "tests/unit").glob("*_test.c")):
        if words and not any(word in source.stem for word in words):
            continue
        result = subprocess.run([*EMULATOR, BUILD / "tests" / source.stem], cwd=TOP, text=True,
                                errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        counts = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", result.stdout)
        checks, failures, errors = map(int, counts.groups()) if counts else (1, 0, 1)
        failed = max(failures + errors, int(result.returncode != 0 or not checks))
        print(f"{source.stem}: {checks - failed} of {checks} passed", flush=True)
        if failed:
            print(result.stdout, flush=True)
        total.update(passed=checks - failed, failed=failed)
    return total


class Outcomes(unittest.TextTestResult):
    """Counts each test once, by the worst that happened to it or to any of its subtests."""

    successes = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.successes += 1

    def counts(self) -> Counter:
        def ids(tests: Iterable[unittest.TestCase]) -> Set[str]:
            return {getattr(test, "test_case", test).id() for test in tests}

        failed = ids(test for test, _ in self.failures + self.errors + self.expectedFailures)
        failed |= ids(self.unexpectedSuccesses)
        skipped = ids(test for test, _ in self.skipped) - failed
        return Counter(passed=self.successes, failed=len(failed), skipped=len(skipped))


def run_folder(folder: str, words: List[str]) -> Counter:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in words] or None
    path = TOP / "tests" / folder
    result = unittest.TextTestRunner(stream=sys.stdout, resultclass=Outcomes).run(
        loader.discover(str(path), top_level_dir=str(path.parent)))
    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    return result.counts()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of tests/, such as unit, cli or live")
    parser.add_argument("-k", action="append", default=[], metavar="WORD",
                        help="only the tests with this word in their name")
    args = parser.parse_args()
    total: Counter = Counter()
    for folder in args.folders:
        total.update(run_unit(args.k) if folder == "unit" else run_folder(folder, args.k))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(bool(total["failed"] or not total["passed"] + total["skipped"]
                    or (total["skipped"] and os.environ.get("CI"))))


if __name__ == "__main__":
    sys.exit(main())
