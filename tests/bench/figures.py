# SPDX-License-Identifier: Apache-2.0
"""Repeated measurements, and the rows of the table that compares them."""

import statistics
from dataclasses import dataclass
from typing import Callable, Dict, List, Optional, Sequence, TypeVar, Union

T = TypeVar("T")


class Unavailable(Exception):
    """Something cannot be measured on this machine. The text says why."""


# What was measured, or why it could not be.
Figure = Union[Sequence[float], Unavailable]

HEADER = "| Measure | perfreel | Against | Ratio | Target | |\n|---|--:|--:|--:|--:|---|"


def in_turn(rounds: int,
            contenders: Dict[str, Callable[[], T]]) -> Dict[str, Union[List[T], Unavailable]]:
    """Runs each contender once a round. The order rotates, so that drift favours none."""
    results: Dict[str, Union[List[T], Unavailable]] = {name: [] for name in contenders}
    names = list(contenders)
    for turn in range(rounds):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            so_far = results[name]
            try:
                if not isinstance(so_far, Unavailable):
                    so_far.append(contenders[name]())
            except Unavailable as reason:
                results[name] = reason
    return results


def each(runs: Union[List[T], Unavailable], value: Callable[[T], float]) -> Figure:
    return runs if isinstance(runs, Unavailable) else [value(run) for run in runs]


def added(figure: Figure, base: Figure) -> Figure:
    """How far each run lies above the base run of the same round."""
    for side in (figure, base):
        if isinstance(side, Unavailable):
            return side
    return [value - bare for value, bare in zip(figure, base)]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(figure: Figure, unit: str) -> str:
    """The median, then the least and the greatest."""
    if isinstance(figure, Unavailable):
        return f"not run: {figure}"
    low, high = number(min(figure)), number(max(figure))
    median = f"{number(statistics.median(figure))} {unit}".rstrip()
    return median if low == high else f"{median} ({low} to {high})"


@dataclass
class Row:
    """Bounds are on the ratio of the medians, or on our worst run if there is no peer."""

    measure: str
    unit: str
    ours: Figure
    peer_name: str = ""
    peer: Optional[Figure] = None
    at_most: Optional[float] = None
    at_least: Optional[float] = None

    def judged(self) -> Optional[float]:
        if isinstance(self.ours, Unavailable) or isinstance(self.peer, Unavailable):
            return None
        if self.peer is None:
            return max(self.ours) if self.at_least is None else min(self.ours)
        peer = statistics.median(self.peer)
        return statistics.median(self.ours) / peer if peer > 0 else None

    def verdict(self) -> str:
        value = self.judged()
        if self.at_most is None and self.at_least is None:
            return ""
        if value is None:
            return "unknown"
        met = value <= self.at_most if self.at_least is None else value >= self.at_least
        return "met" if met else "**missed**"

    def __str__(self) -> str:
        value, compared = self.judged(), self.peer is not None
        target = "".join(f"{sign} {number(bound)} {'×' if compared else self.unit}".rstrip()
                         for sign, bound in (("≤", self.at_most), ("≥", self.at_least))
                         if bound is not None)
        cells = [self.measure, spread(self.ours, self.unit),
                 f"{self.peer_name}: {spread(self.peer, self.unit)}" if compared else "",
                 f"{value:.3g} ×" if compared and value is not None else "",
                 target, self.verdict()]
        return f"| {' | '.join(cells)} |"
