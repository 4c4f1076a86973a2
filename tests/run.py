#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Runs the tests of the folders named, and ends with one count. With CI set, a skip fails."""

import argparse
import io
import os
import re
import subprocess
import sys
import time
import unittest
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Callable, Dict, Iterable, Iterator, List, Set, Tuple

from harness import BUILD, EMULATOR, TOP


# These share nothing, not even a clock, so they run on all CPUs at once. The others need the
# machine to themselves.
SIDE_BY_SIDE = ("unit", "cli", "guest")

# Runs some tests, and gives how they ended and what to print.
Job = Callable[[], Tuple[Counter, str]]
JOBS: List[Job] = []


def run_program(name: str) -> Tuple[Counter, str]:
    result = subprocess.run([*EMULATOR, BUILD / "tests" / name], cwd=TOP, text=True,
                            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    counts = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", result.stdout)
    checks, failures, errors = map(int, counts.groups()) if counts else (1, 0, 1)
    failed = max(failures + errors, int(result.returncode != 0 or not checks))
    return Counter(passed=checks - failed, failed=failed), result.stdout if failed else ""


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


def run_suite(suite: unittest.TestSuite) -> Tuple[Counter, str]:
    output = io.StringIO()
    result = unittest.TextTestRunner(stream=output, resultclass=Outcomes).run(suite)
    counts = result.counts()
    return counts, (output.getvalue() if counts["failed"] else "") + "".join(
        f"skipped {test.id()}: {reason}\n" for test, reason in result.skipped)


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def find_jobs(folder: str, words: List[str]) -> Dict[str, Job]:
    """One for each Check program, for each module, or for each guest."""
    path = TOP / "tests" / folder
    if folder == "unit":
        return {source.stem: partial(run_program, source.stem)
                for source in sorted(path.glob("*_test.c"))
                if not words or any(word in source.stem for word in words)}
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in words] or None
    modules: Dict[str, unittest.TestSuite] = defaultdict(unittest.TestSuite)
    for test in cases(loader.discover(str(path), top_level_dir=str(path.parent))):
        modules[test.id() if folder == "guest" else type(test).__module__].addTest(test)
    return {name: partial(run_suite, suite) for name, suite in modules.items()}


def run_job(index: int) -> Tuple[Counter, str, float]:
    began = time.monotonic()
    return (*JOBS[index](), time.monotonic() - began)


def run_folder(folder: str, words: List[str]) -> Counter:
    jobs = find_jobs(folder, words)
    JOBS[:] = jobs.values()  # which the workers inherit
    total: Counter = Counter()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("fork")) as pool:
        outcomes = (pool.map if folder in SIDE_BY_SIDE else map)(run_job, range(len(jobs)))
        for name, (counts, output, seconds) in zip(jobs, outcomes):
            print(f"{output}{name}: {counts['passed']} of {sum(counts.values())} passed, "
                  f"in {seconds:.0f} s", flush=True)
            total.update(counts)
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of tests/, such as unit, cli or live")
    parser.add_argument("-k", action="append", default=[], metavar="WORD",
                        help="only the tests with this word in their name")
    args = parser.parse_args()
    total: Counter = Counter()
    for folder in args.folders:
        total.update(run_folder(folder, args.k))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(bool(total["failed"] or not total["passed"] + total["skipped"]
                    or (total["skipped"] and os.environ.get("CI"))))


if __name__ == "__main__":
    sys.exit(main())
