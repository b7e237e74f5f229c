"""One pass over the tickets: which of them must run, and which outcome stands for each point."""

from array import array
from contextlib import suppress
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
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.evaluation.storage._outcome_table import OutcomeTable

_Numbers = NDArray[np.intp]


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
    """Finds the tickets that need a run for some points, and records them as they finish."""

    def __init__(
        self,
        table: OutcomeTable,
        last: _Numbers,
        journals: _Numbers,
        meter: Meter,
        lines: GridLines,
        order: _Numbers,
    ) -> None:
        """It keeps `last` and `journals`, which are by row, up to date. `order` holds rows."""
        self._table, self._last, self._journals, self._order = table, last, journals, order
        self._last_before, self.lines, self.total = last.copy(), lines, len(order)
        self._spans = array("q")
        """For each: the row, the outcome's number, the start and the stop."""
        self._lock, self._ended, self.finished = Lock(), False, 0
        self._known = np.zeros(len(last), bool)
        """The tickets whose runs so far are enough."""
        for row in map(int, order[last[order] >= 0]):
            regions = table.regions(last.item(row))
            if spans := lines.spans(list(regions.values())):
                self._known[row] = True
                self._note(row, list(regions), spans)
        self.due = order[~self._known[order]]
        self.outage = OutageWatch(map(int, self.due), len(order), meter)

    def _note(self, row: int, numbers: list[int], spans: Any) -> None:
        self._spans.fromlist([x for own, a, b in spans for x in (row, numbers[own], a, b)])

    def record(self, finished: FinishedTicket, shift: int = 0) -> None:
        """`shift` moves its places, if they are from a worker's trace store."""
        row, table = finished.row, self._table
        with self._lock:
            if self._ended:
                return
            self._journals[row], last = finished.journal + shift, self._last.item(row)
            if finished.spans:
                numbers = list(table.regions(last))
                for outcome in finished.outcomes:
                    numbers.append(last := table.add(outcome, last, shift))
                self._last[row], self.outage.unread[row] = last, finished.statuses
                self._note(row, numbers, finished.spans)
                self.finished += 1

    def end(self, stop: StopCause | None) -> tuple[Coverage, _Numbers]:
        """The coverage, and the rows of the tickets in it."""
        with self._lock:
            self._ended = True
        spans = np.frombuffer(self._spans, np.int64).reshape(-1, 4)
        counts = np.zeros(len(self._last), bool)
        counts[spans[:, 0]] = True
        if isinstance(stop, ModelUnavailable) and not isinstance(stop, LimitReached):
            for row in self.outage.failed_by_outage():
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
        traces, self._last[row] = self._table.traces, self._last_before[row]
        journal = TicketJournal(*traces.get(self._journals.item(row)))
        with suppress(ModelUnavailable):  # The disk is full, and the work has stopped already.
            self._journals[row] = traces.put(tuple(journal.without_new_failures()))
