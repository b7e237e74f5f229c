"""The parameter values that one run stands for."""

from collections.abc import Iterable, Mapping
from math import inf
from numbers import Real
from typing import Any, NamedTuple

from wfkit.engine._state import same
from wfkit.engine._thresholds import threshold_for


class ParamRegion(NamedTuple):
    """The parameter values at which a run would have gone exactly the same way."""

    gates: tuple[tuple[str, str | None, float, float], ...]
    """For each parameter and label that was gated: low < value <= high."""
    pins: Mapping[str, Any]
    """For a parameter that was read: its value."""

    @property
    def bounds(self) -> list[str]:
        """The parameters used in gates, in the order that the run met them."""
        return list({name: None for name, _, _, _ in self.gates})

    def highest(self, name: str) -> float:
        """The highest single number for this parameter that the region holds."""
        return min((high for gated, _, _, high in self.gates if gated == name), default=inf)

    def holds(self, point: Mapping[str, Any]) -> bool:
        for name, label, low, high in self.gates:
            value = threshold_for(point[name], label)
            if value is None or not low < value <= high:
                return False
        return all(same(point[name], value) for name, value in self.pins.items())


def region_of(gates: Iterable[Mapping[str, Any]], pins: Mapping[str, Any]) -> ParamRegion:
    """From the data of a run's "gate" events."""
    found: dict[tuple[str, str | None], tuple[str, str | None, float, float]] = {}
    for gate in gates:
        key, score = (gate["name"], gate["label"]), gate["score"]
        name, label, low, high = found.get(key) or (*key, -inf, inf)
        if score is not None:
            low, high = (low, min(high, score)) if gate["passed"] else (max(low, score), high)
        found[key] = name, label, low, high
    return ParamRegion(tuple(found.values()), pins)


def is_number(value: object) -> bool:
    return isinstance(value, float | Real) and not isinstance(value, bool) and value == value
