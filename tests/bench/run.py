# SPDX-License-Identifier: Apache-2.0
"""Runs perfreel and its peers in turn on the same work, and prints a table in Markdown."""

import argparse
import resource
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench import (advice, counting, database, figures, footprint, gate, incidents, machine,
                   overhead, page, recording, replay, scale, watching)
from harness import BUILD

USUAL = (overhead.overhead, recording.recording, counting.counting, footprint.footprint,
         watching.watch, replay.replay, scale.scale, database.database, page.page, gate.gate,
         advice.advice, incidents.incidents)
# These take ten minutes each, so they run only by name.
LONG = (watching.watch_soak, watching.spike)
PARTS = {part.__name__: part for part in USUAL + LONG}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{name:10} {part.__doc__}" for name, part in PARTS.items()))
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all but the long")
    parser.add_argument("--rounds", type=int, default=5,
                        help="runs of each contender; noisy measures get more, slow ones fewer")
    args = parser.parse_args()
    if set(args.parts) - set(PARTS) or args.rounds < 1:
        parser.error(f"the parts are {', '.join(PARTS)}, and there is at least one round")
    return args


def main() -> None:
    args = parse_arguments()
    began = time.monotonic()
    verdicts: Counter = Counter()
    # perf stat needs a descriptor for each event, cgroup and CPU.
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    print(machine.describe())
    for name in args.parts or [part.__name__ for part in USUAL]:
        print(f"\n### {name}\n\n{figures.HEADER}", flush=True)
        with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
            try:
                for row in PARTS[name](Path(folder), args.rounds):
                    verdicts[row.verdict()] += 1
                    print(row, flush=True)
            except figures.Unavailable as reason:
                print(f"| not run: {reason} | | | | | |")
    print(f"\n{verdicts['met']} targets met, {verdicts['**missed**']} missed, "
          f"{verdicts['unknown']} unknown, in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
