"""The positions of a slider, and the run that each ticket has at each."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from wfkit._errors import ModelUnavailable
from wfkit.engine._state import same
from wfkit.evaluation.recommend._recommendation import short_threshold
from wfkit.evaluation.runner._coverage import Coverage
from wfkit.evaluation.runner._param_region import is_number
from wfkit.evaluation.runner._ticket_runs import GridLines
from wfkit.evaluation.storage._loaded import NotSaved
from wfkit.evaluation.suite._candidate_result import CandidateResult


class Positions(NamedTuple):
    """The grid's values of one parameter, with those that are shown and advised among them."""

    name: str
    values: list[float]
    """They rise. A shown setting that is no number, such as one by label, comes after them."""
    texts: list[str]
    start: int
    advised: int | None
    coverage: Coverage


def positions_of(candidate: CandidateResult) -> Positions:
    """It sends no request, so it has fewer positions if some would need one."""
    sweep, shown, advice = candidate.sweep, candidate.shown, candidate.advice
    name = sweep._plotted or advice._parameter
    start, advised = shown.params.get(name), _advised_value(candidate, name)
    values, coverage = _covered(candidate, name, {x for x in (start, advised) if is_number(x)})
    texts = [f"{value:g}" for value in values]
    if not (is_number(start) and start in values):
        rows, last = shown._rows, len(values)
        own = Coverage(rows, np.full(len(rows), last), np.full(len(rows), last + 1))
        coverage = Coverage(*map(np.concatenate, zip(coverage, own, strict=True)))
        texts.append("by label" if isinstance(start, Mapping) else f"{start!r:.20}")

    def place(value: Any) -> int | None:
        if is_number(value) and value in values:
            return values.index(value)
        return len(values) if value is start else None

    marked = None if advised is None else place(advised)
    if marked is not None and is_number(advised) and advice._point and name == advice._parameter:
        texts[marked] = short_threshold(*advice._point)
    return Positions(name, values, texts, place(start) or 0, marked, coverage)


def _advised_value(candidate: CandidateResult, name: str) -> Any:
    """None if the slider cannot reach the advice, since that also moves another parameter."""
    if candidate.advised is None:
        return None
    advised, shown = candidate.advised.params, candidate.shown.params
    is_on_line = all(key == name or same(value, shown.get(key)) for key, value in advised.items())
    return advised.get(name) if is_on_line else None


def _covered(candidate: CandidateResult, name: str, own: set[Any]) -> tuple[list[float], Coverage]:
    sweep, shown, point = candidate.sweep, candidate.shown, candidate.advice._point
    runner, grid = sweep._scored.runner, sweep._grid.axes[name] if sweep._plotted else []
    choices = [grid] if grid else []
    if grid and point and not point.curve.by_label:
        # The test has run every ticket at the values up to its highest.
        choices.append([value for value in grid if value <= point.curve.thresholds[0]])
    for choice in choices:
        values = sorted({*choice, *own})
        with runner.meter.closed(), suppress(ModelUnavailable, NotSaved):
            lines = GridLines([shown.params], name, values)
            coverage, completion = runner.cover(lines, shown._completion)
            if len(completion.rows) == len(shown._rows):
                return values, coverage
    none = np.zeros(0, np.intp)
    return [], Coverage(none, none, none)
