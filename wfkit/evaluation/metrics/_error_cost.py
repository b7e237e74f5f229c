"""What a wrong automatic label costs, which may depend on the true and the given label."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import permutations
from math import inf
from typing import Any

import pandas as pd

from wfkit._errors import InputError, listing, suggestion
from wfkit.evaluation.runner._param_region import is_number

ErrorCost = float | Mapping[Any, Any] | pd.DataFrame | Callable[[str, str], float]
CostTable = dict[str, dict[str, float]]
"""Costs by the true label, and then by the given one."""

USUAL_ERROR_COST = 5.0
_ANY = "*"


class ErrorCosts:
    """An `error_cost` in any of its forms, checked. A run that gives no label gives ""."""

    def __init__(self, given: ErrorCost) -> None:
        self._function: Callable[[str, str], float] | None = None
        self._table: CostTable = {}
        self.flat: float | None = None
        """The cost of every error, if it was given as one number."""
        if isinstance(given, pd.DataFrame):
            given = {true: row.dropna().to_dict() for true, row in given.iterrows()}
        if isinstance(given, Mapping):
            for true, said, cost in _entries(given):
                self._add(str(true), str(said), cost)
        elif callable(given):
            self._function = given
        else:
            self.flat = _checked(given, "error_cost")
            self._table = {_ANY: {_ANY: self.flat}}

    def _add(self, true: str, given: str, cost: object) -> None:
        name, row = _name(true, given), self._table.setdefault(true, {})
        if given in row:
            raise InputError(f"{name} is given twice. Keep one.")
        row[given] = _checked(cost, name)
        if true == given != _ANY and cost:
            raise InputError(f"{name} is {cost!r}, but that is no error. Leave it out, or give 0.")

    def of(self, true: str, given: str) -> float:
        """The cost of giving a ticket of the label `true` another one."""
        if self._function is None:
            for row, column in ((true, given), (true, _ANY), (_ANY, given), (_ANY, _ANY)):
                if column in self._table.get(row, ()):
                    return self._table[row][column]
            return USUAL_ERROR_COST
        try:
            cost = self._function(true, given)
        except Exception as error:
            problem = f"raised {type(error).__name__}: {error}"
            raise InputError(f"{_name(true, given)} {problem}") from error
        return _checked(cost, _name(true, given))

    def check_labels(self, labels: Iterable[str]) -> None:
        """Raise InputError if a table names another label, or a function fails on two of these."""
        known = sorted(labels)
        if self._function:
            for true, given in permutations(known, 2):
                self.of(true, given)
        for true, row in self._table.items():
            for name in (true, *row):
                if name not in (_ANY, "") and name not in known:
                    raise InputError(
                        f"error_cost: there is no label {listing([name])}. "
                        f'{suggestion(name, known)} The key for all other labels is "{_ANY}".'
                    )

    def table(self, labels: Iterable[str]) -> CostTable:
        """As a table. A function's holds every error among these labels."""
        if self._function is None:
            return self._table
        table, names = {}, sorted(labels)
        for true in filter(None, names):
            row = self.row(true, names)
            for usual, _ in Counter(row.values()).most_common(1):
                table[true] = {_ANY: usual} | {k: cost for k, cost in row.items() if cost != usual}
        return table

    def row(self, true: str, labels: Iterable[str]) -> dict[str, float]:
        """What it would cost to give each of these labels in place of the true one."""
        costs = {}
        for given in labels:
            if given != true:
                with suppress(InputError):  # A function need not know a label that a run made up.
                    costs[given] = self.of(true, given)
        return costs

    def dearest(self, truths: Iterable[str], labels: Collection[str]) -> float:
        """The most that it can cost to give one of these labels in place of one of the truths."""
        if self.flat is not None:
            return self.flat
        return max((cost for true in truths for cost in self.row(true, labels).values()), default=0)

    def text(self, labels: Collection[str]) -> str:
        """The cost, or its range among these labels."""
        if self.flat is not None:
            return f"{self.flat:g}"
        costs = {cost for true in labels for cost in self.row(true, labels).values()}
        if len(costs) > 1:
            return f"{min(costs):g} to {max(costs):g} (by label)"
        return f"{costs.pop():g}" if costs else "a cost by label"


def _entries(costs: Mapping[Any, Any]) -> Iterator[tuple[object, object, object]]:
    """Each true label, given label and cost."""
    for key, value in costs.items():
        if isinstance(key, tuple):
            if len(key) != 2:
                raise InputError(f"error_cost has the key {key!r:.60}. A pair is (true, given).")
            yield key[0], key[1], value
        elif isinstance(value, Mapping):
            yield from ((key, given, cost) for given, cost in value.items())
        else:
            yield key, _ANY, value


def _name(true: str, given: str) -> str:
    if given == _ANY:
        return f"error_cost for {listing([true])}"
    return f"error_cost for {listing([true])} taken as {listing([given])}"


def _checked(cost: Any, name: str) -> float:
    if not (is_number(cost) and 0 <= cost < inf):
        raise InputError(f"{name} is a number from 0 up, not {cost!r:.60}.")
    return float(cost)
