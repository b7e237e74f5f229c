"""The outcomes of a runner, in some 60 bytes each. What they have in common is kept once."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from struct import Struct
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit.evaluation.runner._outcome import Inspected, Outcome
from wfkit.evaluation.runner._param_region import ParamRegion
from wfkit.evaluation.storage._trace_store import TraceStore

_ENTRY = Struct("=qqddqqq")
_NAMES = ("place", "row", "confidence", "llm_cost", "gating", "kind", "earlier")
_COLUMNS = np.dtype(list(zip(_NAMES, _ENTRY.format.removeprefix("="), strict=True)))
_OWN = ("source", "place", "row", "confidence", "llm_cost", "region", "scores", "inspected")
_kind_of = attrgetter(*(name for name in Outcome._fields if name not in _OWN))
_MOST_GATINGS_SHARED = 50_000
_SIMPLE = (str, int, float, bool)
_Gating = tuple[ParamRegion, tuple[tuple[str, float], ...]]


class _OutcomeSequence(Sequence[Outcome]):
    """Outcomes that are built when they are read."""

    def _outcome(self, index: int) -> Outcome:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Outcome]:
        return map(self._outcome, range(len(self)))

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Outcome: ...
    @overload
    def __getitem__(self, index: slice) -> list[Outcome]: ...
    def __getitem__(self, index: int | np.integer[Any] | slice) -> Outcome | list[Outcome]:
        found = range(len(self))[index]
        return list(map(self._outcome, found)) if isinstance(found, range) else self._outcome(found)


class OutcomeTable(_OutcomeSequence):
    """Outcomes by their number. It only grows, and each is added in one step, for Ctrl-C's sake."""

    def __init__(self) -> None:
        self.traces = TraceStore()
        self._entries = bytearray()
        self._kinds: list[tuple[Any, ...]] = []
        self._gatings: list[_Gating] = []
        self._kind_numbers: dict[tuple[Any, ...], int] = {}
        self._gating_numbers: dict[object, int] = {}
        self._inspected: dict[int, Inspected] = {}

    def __len__(self) -> int:
        return len(self._entries) // _ENTRY.size

    def add(self, outcome: Outcome, earlier: int, shift: int = 0) -> int:
        """`earlier` is the number of its ticket's last outcome, or -1. `shift` moves its place."""
        number, kind = len(self), _kind_of(outcome)
        if (kind_number := self._kind_numbers.get(kind)) is None:
            self._kinds.append(kind)
            kind_number = self._kind_numbers[kind] = len(self._kinds) - 1
        if outcome.inspected:
            self._inspected[number] = outcome.inspected
        own = outcome.place + shift, outcome.row, outcome.confidence, outcome.llm_cost
        self._entries += _ENTRY.pack(*own, self._gating_number(outcome), kind_number, earlier)
        return number

    def _gating_number(self, outcome: Outcome) -> int:
        region, known = outcome.region, self._gating_numbers
        key: tuple[object, ...] = region.gates, outcome.scores
        for name, value in region.pins.items():
            key += name, type(value), value if type(value) in _SIMPLE else id(value)
        if (number := known.get(key)) is None:
            if len(known) >= _MOST_GATINGS_SHARED:  # Scores that never repeat are not worth a key.
                known.clear()
            self._gatings.append((region, outcome.scores))
            number = known[key] = len(self._gatings) - 1
        return number

    def _entry(self, number: int) -> tuple[Any, ...]:
        return _ENTRY.unpack_from(self._entries, number * _ENTRY.size)

    def _outcome(self, index: int) -> Outcome:
        place, row, confidence, cost, gating, kind, _ = self._entry(index)
        (region, scores), inspected = self._gatings[gating], self._inspected.get(index)
        own = self.traces, place, row, confidence, cost, region, scores, inspected
        return Outcome._make((*own, *self._kinds[kind]))

    def regions(self, last: int) -> dict[int, ParamRegion]:
        """By number, the regions of a ticket whose last outcome is this one, oldest first."""
        found = []
        while last >= 0:
            *_, gating, _, earlier = self._entry(last)
            found.append((last, self._gatings[gating][0]))
            last = earlier
        return dict(reversed(found))

    def column(self, name: str) -> NDArray[Any]:
        """Each outcome's `row`, `llm_cost`, or `kind`: a number for its fields from `status` on."""
        return np.frombuffer(self._entries, _COLUMNS)[name].copy()


class Selection(_OutcomeSequence):
    """Some of a table's outcomes."""

    def __init__(self, table: OutcomeTable, numbers: NDArray[np.intp]) -> None:
        self._table, self._numbers = table, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def regions(self) -> Iterator[ParamRegion]:
        """Their regions in order, with few repeats."""
        gatings = pd.unique(self._table.column("gating")[self._numbers])
        return (self._table._gatings[number][0] for number in gatings)

    def _outcome(self, index: int) -> Outcome:
        return self._table._outcome(int(self._numbers[index]))


def blocks(numbers: NDArray[np.intp], size: int) -> Iterable[list[int]]:
    return (numbers[start : start + size].tolist() for start in range(0, len(numbers), size))
