#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Runs the fuzzers, replays their committed corpus, or makes that corpus again."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, List

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import seeds  # noqa: E402
from harness import BUILD  # noqa: E402

FLAGS = ["-close_fd_mask=3", "-timeout=600", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]
# SQLite's caches look like a leak after most runs, so leaks are sought only at the end.
FUZZ_FLAGS = ["-detect_leaks=0", "-len_control=0", "-print_funcs=0", "-print_final_stats=1"]
MAX_BYTES = {"container": 8192, "perf_data": 16384, "payload": 8192, "reel": 64, "database": 96,
             "words": 256, "membership": 1024, "trace_dat": 8192}
KEPT_FILES, KEPT_BYTES = 24, 32 << 10  # of each fuzzer's corpus, beside the regressions


def command(name: str, *args: Any) -> List[str]:
    return [str(BUILD / name), *FLAGS, f"-artifact_prefix={BUILD}/{name}-", *map(str, args)]


def committed(name: str) -> List[Path]:
    return [path for path in (HERE / "corpus" / name, HERE / "regressions" / name) if path.is_dir()]


def cpu_seconds(pid: int) -> float:
    """With that of its children, since a trace.dat is read in one."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def fuzz(name: str, seconds: int) -> bool:
    """libFuzzer's own limit goes by the wall clock, which means little on a busy machine."""
    corpus, log, stop = BUILD / "corpus" / name, BUILD / f"{name}.log", BUILD / f"{name}.stop"
    if not corpus.exists():
        seeds.write(name, corpus)
    stop.unlink(missing_ok=True)
    words = [f"-dict={path}" for path in HERE.glob(f"dict/{name}.dict")]
    used = 0.0
    with log.open("w") as out, subprocess.Popen(
            command(name, f"-stop_file={stop}", f"-max_len={MAX_BYTES.get(name, 4096)}",
                    *FUZZ_FLAGS, *words, corpus, *committed(name)), stderr=out) as process:
        while process.poll() is None:
            used = cpu_seconds(process.pid)
            if used >= seconds:
                stop.write_text("stop")
            time.sleep(1)
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace"))
    print(f"{name}: {used:.0f} s of CPU, {runs[0] if runs else 0} runs,",
          f"FAILED: see {log}" if process.returncode else "no finding", flush=True)
    return not process.returncode


def replay(name: str) -> bool:
    files = [path for folder in committed(name) for path in sorted(folder.iterdir())]
    if not files:
        print(f"{name}: FAILED: it has no corpus; run 'make fuzz fuzz-corpus T={name}'")
        return False
    result = subprocess.run(command(name, *files), stderr=subprocess.PIPE, errors="replace")
    print(f"{name}: {len(files)} inputs", f"FAILED\n{result.stderr}" if result.returncode else "ok")
    return not result.returncode


def distill(name: str) -> bool:
    """Keeps the inputs that add the most edges, for as long as there is room."""
    target = HERE / "corpus" / name
    with tempfile.TemporaryDirectory() as folder:
        control, merged = Path(folder, "control"), tempfile.mkdtemp(dir=folder)
        subprocess.run(command(name, "-merge=1", f"-merge_control_file={control}", merged,
                               BUILD / "corpus" / name, *committed(name)),
                       stderr=subprocess.DEVNULL, check=True)
        lines = control.read_text().splitlines()
    paths = [Path(line) for line in lines[2:2 + int(lines[0])]]
    edges = {paths[int(words[1])].read_bytes(): set(words[2:])
             for words in map(str.split, lines) if words[0] == "COV"}
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    room, seen = KEPT_BYTES, set()
    for number in range(KEPT_FILES):
        best = max((data for data in edges if len(data) <= room), default=None,
                   key=lambda data: len(edges[data] - seen))
        if best is None or edges[best] <= seen:
            break
        (target / f"{number:02}").write_bytes(best)
        room -= len(best)
        seen |= edges[best]
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["fuzz", "replay", "distill"])
    parser.add_argument("names", nargs="+")
    parser.add_argument("--seconds", type=int, default=600)
    args = parser.parse_intermixed_args()
    os.environ.setdefault("ASAN_OPTIONS", "quarantine_size_mb=16:malloc_context_size=8")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    action = {"fuzz": lambda name: fuzz(name, args.seconds), "replay": replay, "distill": distill}
    with ThreadPoolExecutor(int(os.environ.get("FUZZ_JOBS", os.cpu_count() or 1))) as pool:
        return not all(list(pool.map(action[args.action], args.names)))


if __name__ == "__main__":
    sys.exit(main())
