"""One pass over the tickets: which of them must run, and which outcome stands for each point."""

from array import array
from contextlib import suppress
from itertools import chain
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import LimitReached, ModelUnavailable
from wfkit.evaluation.runner._budget import Meter
from wfkit.evaluation.runner._outage import OutageWatch
from wfkit.evaluation.runner._ticket_runner import FinishedTicket, TicketJournal
from wfkit.evaluation.runner._ticket_runs import GridLines
from wfkit.evaluation.runner._worker_pool import Stop
from wfkit.evaluation.storage._outcome_table import OutcomeTable, blocks

_Numbers = NDArray[np.intp]
_BLOCK = 10_000


class Coverage(NamedTuple):
    """Outcome `outcome[i]` stands for points `start[i] <= p < stop[i]`, counted line by line."""

    outcome: _Numbers
    start: _Numbers
    stop: _Numbers

    def at(self, point: int) -> _Numbers:
        """Each ticket's outcome at one point, in ticket order."""
        return self.outcome[(self.start <= point) & (point < self.stop)]

    def used(self) -> _Numbers:
        """Each outcome once, in ticket order, whichever ticket finished first."""
        return pd.unique(self.outcome)

    def tally(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """At each point, the sum over all tickets of their outcomes' values."""
        weights, edges = values[self.outcome], self.stop.max() + 1
        begun = np.bincount(self.start, weights, edges)
        ended = np.bincount(self.stop, weights, edges)
        return (begun - ended).cumsum()[:-1]


class CoveragePass:
    def __init__(
        self,
        ledger: OutcomeTable,
        last: _Numbers,
        memories: _Numbers,
        meter: Meter,
        lines: GridLines,
        order: _Numbers,
    ) -> None:
        """It keeps `last` and `memories`, which are by row, up to date. `order` holds rows."""
        self._ledger, self._last, self._memories, self._order = ledger, last, memories, order
        self._last_before, self.lines, self.total = last.copy(), lines, len(order)
        self._spans = array("q")
        """For each: the row, the outcome's number, the start and the stop."""
        self._lock, self._ended, self.finished = Lock(), False, 0
        self._known = np.zeros(len(last), bool)
        """The tickets whose runs so far are enough."""
        for row in chain.from_iterable(blocks(order[last[order] >= 0], _BLOCK)):
            regions = ledger.regions(last.item(row))
            if spans := lines.spans(list(regions.values())):
                self._known[row] = True
                self._note(row, list(regions), spans)
        self.due = order[~self._known[order]]
        self.outage = OutageWatch(chain.from_iterable(blocks(self.due, _BLOCK)), len(order), meter)

    def _note(self, row: int, numbers: list[int], spans: Any) -> None:
        self._spans.fromlist([x for own, a, b in spans for x in (row, numbers[own], a, b)])

    def book(self, walked: FinishedTicket, shift: int = 0) -> None:
        """`shift` moves its places, if they are from another shelf."""
        row, ledger = walked.row, self._ledger
        with self._lock:
            if self._ended:
                return
            self._memories[row], last = walked.memory + shift, self._last.item(row)
            if walked.spans:
                numbers = list(ledger.regions(last)) if last >= 0 else []
                for outcome in walked.outcomes:
                    numbers.append(last := ledger.add(outcome, last, shift))
                self._last[row], self.outage.unread[row] = last, walked.signs
                self._note(row, numbers, walked.spans)
                self.finished += 1

    def end(self, stop: Stop | None) -> tuple[Coverage, _Numbers]:
        """The coverage, and the rows of the tickets in it."""
        with self._lock:
            self._ended = True
        spans = np.frombuffer(self._spans, np.int64).reshape(-1, 4)
        counts = np.zeros(len(self._last), bool)
        counts[spans[:, 0]] = True
        if isinstance(stop, ModelUnavailable) and not isinstance(stop, LimitReached):
            for row in self.outage.victims():
                counts[row] = False
                self._forget(row)
        if not (finished := counts[self._order]).all():
            # Those that needed no run are no fair sample, so none counts from beyond the stop.
            beyond = self._order[finished.argmin() :]
            counts[beyond] &= ~self._known[beyond]
        picks = np.argsort(spans[:, 0], kind="stable")
        picks = picks[counts[spans[picks, 0]]]
        return Coverage(spans[picks, 1], spans[picks, 2], spans[picks, 3]), np.flatnonzero(counts)

    def _forget(self, row: int) -> None:
        """Drop its new runs and the failures in them, so that a later pass asks again."""
        shelf, self._last[row] = self._ledger.shelf, self._last_before[row]
        memory = TicketJournal(*shelf.get(self._memories.item(row)))
        with suppress(ModelUnavailable):  # The disk is full, and the work has stopped already.
            self._memories[row] = shelf.put(tuple(memory.without_new_failures()))
