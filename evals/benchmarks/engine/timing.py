"""Timing the sides in turn, and holding a ratio against its target."""

import gc
from collections.abc import Callable, Mapping
from operator import truediv
from resource import RUSAGE_CHILDREN, getrusage
from statistics import median
from time import process_time
from typing import Any, NamedTuple


class Row(NamedTuple):
    measure: str
    value: float
    detail: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        return not (self.at_least or 0) <= self.value <= (self.at_most or self.value)

    def __str__(self) -> str:
        least, most = self.at_least, self.at_most
        target = f"at least {least:g}" if least else f"at most {most:g}" if most else "none"
        verdict = "MISSED" if self.missed else "met" if least or most else ""
        return f"| {self.measure} | {self.value:,.2f} | {target} | {verdict} | {self.detail} |"


HEADER = "| Measure | Result | Target | Verdict | From |\n|---|---|---|---|---|"


def cpu() -> float:
    """Seconds of user and system time, of all threads and of the children that have ended."""
    children = getrusage(RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


def race(
    sides: Mapping[str, Callable[[], Any]], rounds: int
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each side's seconds, and what it returned in a first round that is not timed.

    The sides take turns, so that a change in the machine's speed meets them all. The first gets
    its median, and each other that times the median of its ratio to the first within a round.
    """
    results = {name: work() for name, work in sides.items()}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, work in sides.items():
            gc.collect()
            start = cpu()
            work()
            seconds[name].append(cpu() - start)
    first = next(iter(seconds.values()))
    ratios = {name: median(map(truediv, times, first)) for name, times in seconds.items()}
    return {name: median(first) * ratio for name, ratio in ratios.items()}, results


def agree(results: Mapping[str, Any]) -> None:
    (first, expected), *others = results.items()
    for name, found in others:
        if found != expected:
            raise SystemExit(f"{name} and {first} gave different results, so no time counts.")


def per_ticket(seconds: Mapping[str, float], count: int, *names: str) -> str:
    return ", ".join(f"{name} {seconds[name] / count * 1000:.3g} ms" for name in names)
