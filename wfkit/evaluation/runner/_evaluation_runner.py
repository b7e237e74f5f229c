"""Running tickets through a workflow until each has an outcome at every point that is wanted."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from random import Random
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from wfkit._errors import InputError, LimitReached, ModelUnavailable, check_number
from wfkit._progress import progress
from wfkit.display._text import money
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation.cluster._connect import checked_cluster, connected
from wfkit.evaluation.runner._budget import Meter, Metered
from wfkit.evaluation.runner._case_script import CaseScript, script_of
from wfkit.evaluation.runner._coverage import Coverage, CoveragePass
from wfkit.evaluation.runner._param_region import ParamRegion
from wfkit.evaluation.runner._soundness import SoundnessCheck
from wfkit.evaluation.runner._ticket_runner import (
    EMPTY_JOURNAL,
    TicketHistory,
    TicketJournal,
    TicketRunner,
)
from wfkit.evaluation.runner._ticket_runs import (
    GridLines,
    RunConfig,
    TicketRuns,
    records_of,
    ticket_runs_of,
    visible_columns,
)
from wfkit.evaluation.runner._worker_pool import StopCause, WorkerPool
from wfkit.evaluation.storage._outcome_table import OutcomeTable, blocks
from wfkit.models._prices import one_currency
from wfkit.models.cache._usage import write_savings

_OPENED_AT_ONCE = 500
_CHECKED_AT_ONCE_FROM = 40
"""With fewer tickets the fresh runs would be much of the work, so they wait until asked for."""


class Completion(NamedTuple):
    """The rows of the tickets that finished, and what stopped the others."""

    rows: Sequence[int]
    stop: StopCause | None


def checked_flow(flow: Workflow) -> Workflow:
    if not isinstance(flow, Workflow):
        raise InputError(f"Expected a wk.Workflow first, not a {type(flow).__name__}.")
    return flow._frozen()


class EvaluationRunner:
    """All runs so far of some tickets through one workflow."""

    def __init__(
        self, flow: Workflow, tickets: pd.DataFrame, llm: Models, options: EvaluationOptions
    ) -> None:
        case_setup, concurrency = options.case_setup(), options.concurrency
        self.flow, self.tickets, self.meter = checked_flow(flow), tickets, Meter(options.budget)
        if concurrency is not None:
            check_number("concurrency", concurrency, whole=True)
        self.columns = visible_columns(tickets, options.columns, case_setup)
        self.options, self.case_setup = replace(options, columns=self.columns), case_setup
        self.scripts: list[CaseScript] = [
            script_of(ticket, True, None)
            for ticket in (records_of(tickets) if case_setup.scripted else ())
        ]
        self._cluster = checked_cluster(options.cluster)
        self.currency = one_currency(by_role(llm).values())
        self.models = {
            role: Metered(model._for_tickets(tickets), role, self.meter)
            for role, model in by_role(llm).items()
        }
        self._workers = concurrency or max((m.concurrency for m in self.models.values()), default=1)
        # A file is often sorted by label, and the tickets before a stop should be a fair sample.
        # One at a time and with no budget, the order is kept for models that follow a script.
        self.shuffled = self._workers > 1 or options.budget is not None or self._cluster is not None
        order = list(range(len(tickets)))
        if self.shuffled:
            Random(0).shuffle(order)
        self._order = np.array(order, np.intp)
        self._unsound: str | None = None
        self._unfinished_checks: tuple[SoundnessCheck, ...] = ()
        self._begin()

    @property
    def unsound(self) -> str | None:
        """Why a run cannot stand for other parameter values. If set, nothing is certified."""
        for check in self._unfinished_checks:
            if self._unsound is None:
                check.finish()
                self._unsound = check.problem
        self._unfinished_checks = ()
        return self._unsound

    @unsound.setter
    def unsound(self, problem: str | None) -> None:
        self._unsound = problem

    def _begin(self) -> None:
        self.outcomes = OutcomeTable()
        self._last = np.full(len(self.tickets), -1)
        """The number of each ticket's last outcome."""
        self._journals = np.full(len(self.tickets), -1)
        """The place of each ticket's `TicketJournal` in the trace store."""

    def regions_of(self, row: int) -> dict[int, ParamRegion]:
        """Those of a ticket's outcomes, by their numbers."""
        return self.outcomes.regions(self._last.item(row))

    def journal_of(self, row: int) -> TicketJournal:
        place = self._journals.item(row)
        return EMPTY_JOURNAL if place < 0 else TicketJournal(*self.outcomes.traces.get(place))

    def histories_of(self, rows: list[int]) -> dict[int, TicketHistory]:
        """Of those among these tickets that have been run before."""
        seen = np.array(rows)[(self._journals[rows] >= 0) | (self._last[rows] >= 0)].tolist()
        return {
            row: TicketHistory([*self.regions_of(row).values()], self.journal_of(row))
            for row in seen
        }

    @property
    def has_cache(self) -> bool:
        """Whether some model has a cache, and each of the others is free."""
        traits = [model._traits for model in self.models.values()]
        return any(t.caches for t in traits) and all(t.caches or t.free for t in traits)

    def rerun_note(self) -> str:
        """What running these tickets again would ask of the models."""
        if self.has_cache:
            return "Running it again sends only what the cache lacks."
        return "Running it again starts from the beginning."

    def check_live(self, wish: str) -> None:
        """Raise InputError if the wish takes a workflow and models that are no longer at hand."""

    def redrawn(self, draw: int) -> Self:
        """A runner with no runs yet, whose requests are new to any cache. The budget is shared."""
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
        coverage_pass = CoveragePass(
            self.outcomes, self._last, self._journals, self.meter, lines, order
        )
        stop = self._run(coverage_pass) if len(coverage_pass.due) else None
        coverage, rows = coverage_pass.end(stop)
        write_savings()
        if isinstance(stop, ModelUnavailable):
            stop = copy(stop)
            stop._after_replies |= self.meter.has_replies
            stop._has_cache = self.has_cache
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

    def _run(self, coverage_pass: CoveragePass) -> StopCause | None:
        pool = WorkerPool(self._workers)
        with (
            connected(self._cluster, needed=not self.outcomes) as client,
            progress("Running tickets", len(coverage_pass.due)) as step,
        ):

            def watch() -> None:
                step.done = coverage_pass.finished
                coverage_pass.outage.look()

            if client:
                from wfkit.evaluation.cluster._dispatch import Dispatch

                Dispatch(client, self, coverage_pass, pool).run(watch)
            else:
                self._cluster = None
                config = RunConfig(self.flow, self.models, pool, self.case_setup.inspect)
                traces = self.outcomes.traces
                runner = TicketRunner(
                    config, coverage_pass.lines, pool, self.meter, traces, coverage_pass.record
                )
                runner.run(self._opened(coverage_pass), watch)
                self._take_check(runner.soundness, pool, len(coverage_pass.due))
        return pool.stop

    def _take_check(self, check: SoundnessCheck, pool: WorkerPool, tickets: int) -> None:
        if tickets >= _CHECKED_AT_ONCE_FROM:
            with pool.stoppable():
                check.finish()
        elif not pool.stop:
            self._unfinished_checks += (check,)
        self._unsound = self._unsound or check.problem

    def _opened(
        self, coverage_pass: CoveragePass
    ) -> Iterator[tuple[TicketRuns, TicketHistory | None]]:
        for rows in blocks(coverage_pass.due, _OPENED_AT_ONCE):
            histories = self.histories_of(rows)
            for runs in ticket_runs_of(
                self.tickets.iloc[rows], self.columns, self.case_setup, rows
            ):
                yield runs, histories.get(runs.row)
