# SPDX-License-Identifier: Apache-2.0
"""The hardware and the versions that a table of figures belongs to."""

import os
import platform
import re
from pathlib import Path

from bench import process
from bench.figures import Unavailable


def first_line(*command: str) -> str:
    try:
        return process.run(*command).output.splitlines()[0]
    except Unavailable as reason:
        return str(reason)


def describe() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    clock = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"
            f"{' (virtual)' if ' hypervisor' in cpuinfo else ''}, {memory_gib:.0f} GiB; "
            f"Linux {platform.release()}, clock source "
            f"{clock.read_text().strip() if clock.exists() else 'unknown'}; "
            f"{first_line('perf', '--version')}; {first_line('runqlat', '--version')}; "
            f"load average {os.getloadavg()[0]:.2f} at the start")
