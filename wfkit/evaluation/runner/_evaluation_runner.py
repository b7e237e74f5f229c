"""Running tickets through a workflow until each has an outcome at every point that is wanted."""

from collections.abc import Iterator, Sequence
from copy import copy
from random import Random
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from wfkit._errors import InputError, LimitReached, ModelUnavailable, check_number
from wfkit._progress import progress
from wfkit.display._text import money
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.evaluation.cluster._connect import Cluster, checked_cluster, connected
from wfkit.evaluation.runner._budget import Meter, Metered
from wfkit.evaluation.runner._case_script import CaseScript, script_of
from wfkit.evaluation.runner._coverage import Coverage, CoveragePass
from wfkit.evaluation.runner._param_region import ParamRegion
from wfkit.evaluation.runner._ticket_runner import (
    NO_MEMORY,
    TicketHistory,
    TicketJournal,
    TicketRunner,
)
from wfkit.evaluation.runner._ticket_runs import (
    UNDIRECTED,
    CaseSetup,
    GridLines,
    RunConfig,
    TicketRuns,
    cases_of,
    records_of,
    visible_columns,
)
from wfkit.evaluation.runner._worker_pool import Stop, WorkerPool
from wfkit.evaluation.storage._outcome_table import OutcomeTable, blocks
from wfkit.models._prices import one_currency
from wfkit.models.cache._usage import write_savings

__all__ = ["Completion", "Coverage", "EvaluationRunner", "checked_flow"]

_OPENED_AT_ONCE = 500


class Completion(NamedTuple):
    """The rows of the tickets that finished, and what stopped the others."""

    rows: Sequence[int]
    stop: Stop | None


def checked_flow(flow: Workflow) -> Workflow:
    if not isinstance(flow, Workflow):
        raise InputError(f"Expected a wk.Workflow first, not a {type(flow).__name__}.")
    return flow._frozen()


class EvaluationRunner:
    """All runs so far of some tickets through one workflow."""

    def __init__(
        self,
        flow: Workflow,
        tickets: pd.DataFrame,
        llm: Models,
        columns: Sequence[str] | None,
        concurrency: int | None,
        budget: float | None,
        case_setup: CaseSetup = UNDIRECTED,
        cluster: Cluster = None,
    ) -> None:
        self.flow, self.tickets, self.meter = checked_flow(flow), tickets, Meter(budget)
        if concurrency is not None:
            check_number("concurrency", concurrency, whole=True)
        self._columns, self.case_setup = visible_columns(tickets, columns, case_setup), case_setup
        self.scripts: list[CaseScript] = [
            script_of(ticket, True, None)
            for ticket in (records_of(tickets) if case_setup.scripted else ())
        ]
        self._cluster = checked_cluster(cluster)
        self.currency = one_currency(by_role(llm).values())
        self.models = {
            role: Metered(model._for_tickets(tickets), role, self.meter)
            for role, model in by_role(llm).items()
        }
        self._workers = concurrency or max((m.concurrency for m in self.models.values()), default=1)
        # A file is often sorted by label, and the tickets before a stop should be a fair sample.
        # One at a time and with no budget, the order is kept for models that follow a script.
        self.shuffled = self._workers > 1 or budget is not None or cluster is not None
        order = list(range(len(tickets)))
        if self.shuffled:
            Random(0).shuffle(order)
        self._order = np.array(order, np.intp)
        self._begin()

    def _begin(self) -> None:
        self.outcomes = OutcomeTable()
        self._last = np.full(len(self.tickets), -1)
        """The number of each ticket's last outcome."""
        self._memories = np.full(len(self.tickets), -1)
        """The place of each ticket's `TicketJournal` on the shelf."""

    @property
    def _cases(self) -> list[TicketRuns]:
        """Every ticket as it is before its first run."""
        return cases_of(self.tickets, self._columns, self.case_setup)

    def regions_of(self, row: int) -> dict[int, ParamRegion]:
        """Those of a ticket's outcomes, by their numbers."""
        return self.outcomes.regions(self._last.item(row))

    def memory_of(self, row: int) -> TicketJournal:
        place = self._memories.item(row)
        return NO_MEMORY if place < 0 else TicketJournal(*self.outcomes.shelf.get(place))

    def pasts_of(self, rows: list[int]) -> dict[int, TicketHistory]:
        """Of those among these tickets that have been run before."""
        seen = np.array(rows)[(self._memories[rows] >= 0) | (self._last[rows] >= 0)].tolist()
        return {
            row: TicketHistory([*self.regions_of(row).values()], self.memory_of(row))
            for row in seen
        }

    def check_live(self, wish: str) -> None:
        """Raise InputError if the wish takes a workflow and models that are no longer at hand."""

    def redrawn(self, draw: int) -> Self:
        """A replay with no runs yet, whose requests are new to any cache. The budget is shared."""
        self.check_live("be repeated")
        twin = copy(self)
        twin.models = {role: model.redrawn(draw) for role, model in self.models.items()}
        twin._begin()
        return twin

    def cover(
        self, lines: GridLines, within: Completion | None = None
    ) -> tuple[Coverage, Completion]:
        """Run what is missing. A stop is raised only if no ticket at all has finished."""
        order = self._order if within is None else self._order[np.isin(self._order, within.rows)]
        tour = CoveragePass(self.outcomes, self._last, self._memories, self.meter, lines, order)
        stop = self._run(tour) if len(tour.due) else None
        coverage, rows = tour.end(stop)
        write_savings()
        if isinstance(stop, ModelUnavailable):
            stop = copy(stop)
            stop._after_replies |= self.meter.has_replies
        if isinstance(stop, LimitReached) and not len(rows):
            sent, spent = self.meter.requests_sent, money(self.meter.spent, self.currency)
            stop.args = (f"{stop} No ticket finished. Requests sent: {sent:,}; spent: {spent}.",)
        if stop and not len(rows):
            raise stop
        if len(rows) == len(order):
            stop = within and within.stop
        return coverage, Completion(
            range(len(rows)) if len(rows) == len(self._order) else rows.tolist(), stop
        )

    def _run(self, tour: CoveragePass) -> Stop | None:
        crew = WorkerPool(self._workers)
        with (
            connected(self._cluster, needed=not self.outcomes) as client,
            progress(len(tour.due), "ticket") as bar,
        ):

            def watch() -> None:
                bar.update(tour.finished - bar.n)
                tour.outage.look()

            if client:
                from wfkit.evaluation.cluster._dispatch import Dispatch

                Dispatch(client, self, tour, crew).run(watch)
            else:
                self._cluster = None
                stage = RunConfig(self.flow, self.models, crew, self.case_setup.inspect)
                walk = TicketRunner(
                    stage, tour.lines, crew, self.meter, self.outcomes.shelf, tour.book
                )
                walk.run(self._opened(tour), watch)
        return crew.stop

    def _opened(self, tour: CoveragePass) -> Iterator[tuple[TicketRuns, TicketHistory | None]]:
        for rows in blocks(tour.due, _OPENED_AT_ONCE):
            pasts = self.pasts_of(rows)
            for case in cases_of(self.tickets.iloc[rows], self._columns, self.case_setup, rows):
                yield case, pasts.get(case.row)
