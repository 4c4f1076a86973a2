#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Fails on an include that goes against the layers of docs/architecture.md, on a cycle of modules,
and on an output that names a private table."""

import graphlib
import re
import sys
from pathlib import Path
from typing import Dict, Iterator, Set

FORMAT = ["format/base", "format/kernel", "format"]
# In each program a folder includes only from itself and from those before it.
PROGRAMS = [
    FORMAT + ["record/sys", "record/output", "record/trace", "record/cgroups", "record/counters",
              "record"],
    FORMAT + ["analyze/model", "analyze/input", "analyze/replay", "analyze/store", "analyze/query",
              "analyze/output", "analyze/cli"],
]
# These stages meet only in analyze/model.
APART = [("analyze/replay", "analyze/input"), ("analyze/store", "analyze/input"),
         ("analyze/store", "analyze/replay"), ("analyze/query", "analyze/input"),
         ("analyze/query", "analyze/replay"), ("analyze/output", "analyze/input"),
         ("analyze/output", "analyze/replay")]
INCLUDE = re.compile(r'^#include "((?:format|record|analyze)/[^"]+\.h)"', re.MULTILINE)
PRIVATE_TABLE = re.compile(r"\b(?:FROM|JOIN) ([tv]_\w+)")


def layer_of(path: str) -> str:
    return max((layer for program in PROGRAMS for layer in program if path.startswith(layer + "/")),
               key=len, default="")


def may_include(source: str, header: str) -> bool:
    own, other = layer_of(source), layer_of(header)
    return (own, other) not in APART and any(
        own in program and other in program[:program.index(own) + 1] for program in PROGRAMS)


def cycle(graph: Dict[str, Set[str]]) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter({a: needs - {a} for a, needs in graph.items()}).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " -> ".join(reversed(error.args[1]))


def faults(top: Path) -> Iterator[str]:
    """A module is a .c file with its header. It needs those whose headers it includes, and those
    that define a function which it calls: a header that several files share hides no cycle."""
    texts = {str(path.relative_to(top)): path.read_text()
             for folder in ("format", "record", "analyze")
             for path in (top / folder).rglob("*.[ch]")}
    homes = {(str(Path(name).parent), function): name[:-2] for name, text in texts.items()
             if name.endswith(".c")
             for function in re.findall(r"^(?!static)\w[\w *]*?\b(\w+)\([^;{]*\)\n\{", text, re.M)}
    modules: Dict[str, Set[str]] = {}
    for name, text in sorted(texts.items()):
        needs = modules.setdefault(name[:-2], set())
        for header in INCLUDE.findall(text):
            needs.add(header[:-2])
            if not may_include(name, header):
                yield f"{name} may not include {header}"
        code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
        if name.endswith(".c"):
            calls = {(str(Path(name).parent), word) for word in re.findall(r"\b(\w+)\(", code)}
            needs.update(homes[call] for call in calls if call in homes)
        if layer_of(name) in ("analyze/output", "analyze/cli"):
            for table in sorted(set(PRIVATE_TABLE.findall(code))):
                yield f"{name} names the private {table}; figures belong in analyze/query"
    yield from cycle(modules)


def main() -> int:
    found = list(faults(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
    for fault in found:
        print(fault, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
