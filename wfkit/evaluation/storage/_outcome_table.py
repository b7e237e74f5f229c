"""The outcomes of a replay, in some 60 bytes each. What they have in common is kept once."""

from collections.abc import Iterable, Iterator, Sequence
from struct import Struct
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit.evaluation.runner._outcome import Inspected, Outcome
from wfkit.evaluation.runner._param_region import ParamRegion
from wfkit.evaluation.storage._trace_store import TraceStore

_ENTRY = Struct("=qqddqqq")
_COLUMNS = np.dtype(
    {
        "names": ["place", "row", "confidence", "llm_cost", "gating", "kind", "earlier"],
        "formats": list(_ENTRY.format[1:]),
    }
)
_KIND = Outcome._fields.index("status")
_MOST_GATINGS_SHARED = 50_000
_SIMPLE = (str, int, float, bool)
_BLOCK = 10_000
_Gating = tuple[ParamRegion, tuple[tuple[str, float], ...]]


class _Numbered(Sequence[Outcome]):
    def _outcome(self, index: int) -> Outcome:
        raise NotImplementedError

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Outcome: ...
    @overload
    def __getitem__(self, index: slice) -> list[Outcome]: ...
    def __getitem__(self, index: int | np.integer[Any] | slice) -> Outcome | list[Outcome]:
        found = range(len(self))[index]
        return list(map(self._outcome, found)) if isinstance(found, range) else self._outcome(found)


class OutcomeTable(_Numbered):
    """Outcomes by their number. It only grows, and each is added in one step, for Ctrl-C's sake."""

    def __init__(self) -> None:
        self.shelf = TraceStore()
        self._entries = bytearray()
        self._kinds: list[tuple[Any, ...]] = []
        self._gatings: list[_Gating] = []
        self._kind_numbers: dict[tuple[Any, ...], int] = {}
        self._gating_numbers: dict[object, int] = {}
        self._inspected: dict[int, Inspected] = {}

    def __len__(self) -> int:
        return len(self._entries) // _ENTRY.size

    def __iter__(self) -> Iterator[Outcome]:
        return map(self._outcome, range(len(self)))

    def add(self, outcome: Outcome, earlier: int, shift: int = 0) -> int:
        """`earlier` is the number of its ticket's last outcome, or -1. `shift` moves its place."""
        number, kind = len(self), outcome[_KIND:]
        if (kind_number := self._kind_numbers.get(kind)) is None:
            self._kinds.append(kind)
            kind_number = self._kind_numbers[kind] = len(self._kinds) - 1
        if outcome.inspected:
            self._inspected[number] = outcome.inspected
        gating = self._gating_number(outcome)
        self._entries += _ENTRY.pack(
            outcome.place + shift, *outcome[2:5], gating, kind_number, earlier
        )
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

    def _outcome(self, index: int) -> Outcome:
        entry = _ENTRY.unpack_from(self._entries, index * _ENTRY.size)
        gating, inspected = self._gatings[entry[4]], self._inspected.get(index)
        return tuple.__new__(
            Outcome, (self.shelf, *entry[:4], *gating, inspected, *self._kinds[entry[5]])
        )

    def regions(self, last: int) -> dict[int, ParamRegion]:
        """By number, the boxes of a ticket whose last outcome is this one, oldest first."""
        found = []
        while last >= 0:
            entry = _ENTRY.unpack_from(self._entries, last * _ENTRY.size)
            found.append((last, self._gatings[entry[4]][0]))
            last = entry[6]
        return dict(reversed(found))

    def column(self, name: str) -> NDArray[Any]:
        """Each outcome's `row`, `llm_cost`, or `kind`: a number for its fields from `status` on."""
        return np.frombuffer(self._entries, _COLUMNS)[name].copy()


class Selection(_Numbered):
    """Some of a ledger's outcomes."""

    def __init__(self, ledger: OutcomeTable, numbers: NDArray[np.intp]) -> None:
        self._ledger, self._numbers = ledger, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Outcome]:
        for block in blocks(self._numbers, _BLOCK):
            yield from map(self._ledger._outcome, block)

    def regions(self) -> Iterator[ParamRegion]:
        """Their boxes in order, with few repeats."""
        gatings = pd.unique(self._ledger.column("gating")[self._numbers])
        return (self._ledger._gatings[number][0] for number in gatings)

    def _outcome(self, index: int) -> Outcome:
        return self._ledger._outcome(int(self._numbers[index]))


def blocks(numbers: NDArray[np.intp], size: int) -> Iterable[list[int]]:
    return (numbers[start : start + size].tolist() for start in range(0, len(numbers), size))
