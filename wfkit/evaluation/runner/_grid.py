"""A grid of parameter values, laid out as the lines that a runner covers."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from wfkit._errors import InputError
from wfkit.engine._state import same
from wfkit.evaluation.runner._param_region import is_number
from wfkit.evaluation.runner._ticket_runs import GridLines

THRESHOLDS = tuple(step / 100 for step in range(101))


def tidy(value: Any) -> Any:
    """A plain Python value, rounded so that 0.7000000000000001 does not reject a score of 0.7."""
    value = value.item() if isinstance(value, np.generic) else value
    return round(value, 12) if isinstance(value, float) else value


class Grid:
    """The values of each parameter of a sweep."""

    def __init__(self, axes: Mapping[str, Iterable[Any]]) -> None:
        if not isinstance(axes, Mapping) or not axes:
            raise InputError('grid maps parameters to values, like {"threshold": [0.5, 0.7]}.')
        self.axes: dict[str, list[Any]] = {}
        for name, values in axes.items():
            listed = isinstance(values, Iterable) and not isinstance(values, str)
            self.axes[name] = [tidy(value) for value in values] if listed else []
            if not self.axes[name]:
                raise InputError(
                    f'grid["{name}"] must list one or more values, not {values!r:.60}.'
                )
        self.numeric = [name for name, values in self.axes.items() if all(map(is_number, values))]
        self.along = max(self.numeric, key=lambda name: len(self.axes[name]), default=None)
        """The numeric parameter with the most values."""

    def points(self, without: str | None = None) -> list[dict[str, Any]]:
        axes = {name: values for name, values in self.axes.items() if name != without}
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]

    def nearest(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The grid's point that is most like this one."""

        def distance(name: str, value: Any) -> float:
            if name in self.numeric and is_number(point[name]):
                return float(abs(value - point[name]))
            return not same(value, point[name])

        return {
            name: min(values, key=partial(distance, name)) for name, values in self.axes.items()
        }

    def lines(self, base: Mapping[str, Any]) -> tuple[GridLines, list[int]]:
        """Lines that hold every point, and where on them each of `points()` lies."""
        bases = [{**base, **point} for point in self.points(without=self.along)]
        if self.along is None:
            return GridLines(bases), list(range(len(bases)))
        values = self.axes[self.along]
        rising = sorted(set(values))
        others = [len(axis) for name, axis in self.axes.items() if name != self.along]
        places = np.arange(len(bases))[:, None] * len(rising) + np.searchsorted(rising, values)
        ordered = np.moveaxis(places.reshape(*others, -1), -1, list(self.axes).index(self.along))
        return GridLines(bases, self.along, rising), ordered.ravel().tolist()
