"""`estimate`: the bill before it is run up, from dry runs of the real workflow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wfkit._errors import ModelError, counted
from wfkit._progress import progress
from wfkit.display._shown import Shown
from wfkit.display._text import money
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.engine.runtime._journal import Journal
from wfkit.evaluation.estimate._dry_run_model import (
    GARBLES,
    REFUSES,
    RIGHT,
    Charge,
    DryRunBehaviour,
    DryRunModel,
)
from wfkit.evaluation.runner._evaluation_runner import checked_flow
from wfkit.evaluation.runner._grid import THRESHOLDS, Grid
from wfkit.evaluation.runner._param_region import is_number
from wfkit.evaluation.runner._ticket_runs import GridLines, RunConfig, TicketRuns, ticket_runs_of
from wfkit.models._clock import CLOCK
from wfkit.models._deferred import BATCH_SHARE
from wfkit.models._digest import digest
from wfkit.models._prices import one_currency
from wfkit.models._protocol import Model, Reply
from wfkit.models._tokens import size_range
from wfkit.tickets._load import Source, as_tickets

_TRIAL_TICKETS, _TRIAL_BEHAVIOURS = 4, 300
_LOW, _LIKELY, _HIGH = range(3)
_Totals = NDArray[np.float64]
"""Low, likely and high, each as calls, input tokens, output tokens and cost."""


class Range(NamedTuple):
    """An estimated figure."""

    low: float
    likely: float
    high: float


@dataclass(frozen=True, repr=False)
class Estimate(Shown):
    """What is left to pay. Each figure has `.low`, `.likely` and `.high`."""

    calls: Range
    input_tokens: Range
    output_tokens: Range
    cost: Range | None
    """None if a price is unknown."""
    currency: str | None
    notes: list[str]
    _title: str

    def _summary(self) -> list[list[str]]:
        counts = {
            "calls": self.calls,
            "input tokens": self.input_tokens,
            "output tokens": self.output_tokens,
        }
        cost = [money(amount, self.currency) for amount in self.cost or (None,) * 3]
        rows = [[name, *(f"{count:,}" for count in counts[name])] for name in counts]
        return [["", *Range._fields], *rows, ["cost", *cost]]


def estimate(
    flow: Workflow,
    tickets: Source,
    llm: Models = None,
    params: Mapping[str, Any] | None = None,
    *,
    grid: Mapping[str, Iterable[Any]] | None = None,
    columns: Sequence[str] | None = None,
) -> Estimate:
    """The calls, tokens and money that `evaluate` or `sweep` would take. It sends nothing.

    The workflow runs on cached replies where there are some, and else on made-up ones that take
    it along its cheapest, its usual and its dearest path.
    """
    flow, table = checked_flow(flow), as_tickets(tickets)
    flow._check_declared(() if grid is None else Grid(grid).axes)
    models = by_role(llm)
    names = ", ".join(dict.fromkeys(model.name for model in models.values())) or "no model"
    title = f"Estimate for {flow.name} on {names}, {counted(len(table), 'ticket')}"
    all_runs, lines = (
        ticket_runs_of(table, columns),
        _lines(grid, flow._with_defaults(params)),
    )
    if all(model._traits.free and not model.can_write for model in models.values()):
        zero = Range(0, 0, 0)
        return Estimate(zero, zero, zero, zero, None, ["It runs locally, for free."], title)

    models = {role: model._for_tickets(table) for role, model in models.items()}
    dry_run = _DryRun(flow, models, lines, table["label"].tolist())
    total = dry_run.total(all_runs)
    calls, inputs, outputs = (Range(*map(round, total[:, column])) for column in range(3))
    cost = None if np.isnan(total[:, 3]).any() else Range(*total[:, 3].tolist())
    notes = _notes(list(models.values()), dry_run, cost)
    return Estimate(calls, inputs, outputs, cost, one_currency(models.values()), notes, title)


def _lines(
    grid: Mapping[str, Iterable[Any]] | None, base: Mapping[str, Any]
) -> tuple[GridLines, GridLines]:
    """The points that will be run, and those that may be."""
    axes = Grid({"threshold": THRESHOLDS} if grid is None else grid).axes
    own = [base["threshold"]] if is_number(base.get("threshold")) else []
    certain = GridLines([base]) if grid is None and own else Grid(axes).lines(base)[0]
    if all(map(is_number, axes.get("threshold", [None]))):
        # A recommendation looks beyond the grid, on both sides of most tickets' scores.
        axes["threshold"] += [0.0, 1.0, *own]
    return certain, Grid(axes).lines(base)[0]


class _DryRun:
    """Runs each ticket on made-up replies, and adds up the requests that it would pay for."""

    def __init__(
        self,
        flow: Workflow,
        models: Mapping[str, Model],
        lines: tuple[GridLines, GridLines],
        truths: Sequence[str],
    ) -> None:
        self._flow, self._models, self._truths = flow, models, truths
        self._certain, self._possible = lines
        self._journals: dict[int, Journal] = {}
        self.free = 0
        """Tickets that need no request."""
        self.errors: list[str] = []

    def total(self, all_runs: Sequence[TicketRuns]) -> _Totals:
        asked: dict[DryRunBehaviour, set[str]] = {}
        unpaid, usual = [], []
        with progress(len(all_runs), "ticket") as bar:
            for runs in all_runs:
                if charges := self._run(runs, RIGHT):
                    unpaid.append(runs)
                    usual.append(_totals(charges, asked.setdefault(RIGHT, set())))
                bar.update()
        self.free = len(all_runs) - len(unpaid)
        behaviours, total = [REFUSES, GARBLES, *self._extremes(unpaid)], np.zeros((3, 4))
        with progress(len(unpaid), "ticket") as bar:
            for runs, own in zip(unpaid, usual, strict=True):
                others = [
                    _totals(self._run(runs, s), asked.setdefault(s, set())) for s in behaviours
                ]
                all_totals = np.array([own, *others])
                total += (
                    all_totals[:, _LOW].min(axis=0),
                    own[_LIKELY],
                    all_totals[:, _HIGH].max(axis=0),
                )
                bar.update()
        return total

    def _extremes(self, all_runs: Sequence[TicketRuns]) -> set[DryRunBehaviour]:
        """Of many random behaviours, the cheapest and the dearest on a few of the tickets."""
        behaviours = [DryRunBehaviour("random", seed) for seed in range(_TRIAL_BEHAVIOURS)]
        found: set[DryRunBehaviour] = set()
        trial = Random(0).sample(all_runs, min(len(all_runs), _TRIAL_TICKETS))
        totals = sum(np.array([_totals(self._run(c, s), set()) for s in behaviours]) for c in trial)
        if isinstance(totals, np.ndarray):
            for column in np.nan_to_num(totals).transpose(2, 1, 0):
                found |= {behaviours[column[_LOW].argmin()], behaviours[column[_HIGH].argmax()]}
        return found

    def _without_replies(self, row: int) -> Journal:
        """A tool that only reads really runs, so the dry runs of a ticket share its results."""
        journal = self._journals.setdefault(row, Journal())
        for slot, result in list(journal.entries.items()):
            if isinstance(result, Reply | ModelError):
                del journal.entries[slot], journal.seconds[slot]
        return journal

    def _run(self, runs: TicketRuns, behaviour: DryRunBehaviour) -> list[Charge]:
        charges: list[Charge] = []
        models = {
            role: DryRunModel(model, behaviour, self._truths, charges)
            for role, model in self._models.items()
        }
        runs = replace(runs, journal=self._without_replies(runs.row), outcomes=[])
        config = RunConfig(self._flow, models, CLOCK)
        runs.cover(config, self._certain)
        certain = len(charges)
        runs.cover(config, self._possible)
        charges[certain:] = [charge._replace(certain=False) for charge in charges[certain:]]
        if behaviour is RIGHT and charges:
            self.errors += [str(o.run.error) for o in runs.outcomes if o.run.exception][:1]
        return charges


def _totals(charges: Iterable[Charge], asked: set[str]) -> _Totals:
    """`asked` holds the requests of earlier tickets, which a cache answers the second time."""
    totals = [[0.0] * 4 for _ in range(3)]
    for model, request, certain in charges:
        key = digest([model.name, request.messages, request.repeat])
        repeated = key in asked
        asked.add(key)
        counts = certain and not repeated, not (repeated and model._traits.caches), True
        share = BATCH_SHARE if model._traits.defers else 1
        for end, size in enumerate(size_range(request, model._traits.longest_reply)):
            if counts[end]:
                # At the low end the provider has all of the prompt in its own cache.
                cost = model._cost_of(size.input, size.output, size.input if end == _LOW else 0)
                for column, amount in enumerate((1, *size, nan if cost is None else cost * share)):
                    totals[end][column] += amount
    return np.array(totals)


def _notes(models: Sequence[Model], dry_run: _DryRun, cost: Range | None) -> list[str]:
    notes = [
        "Likely: right labels, checks that pass and short replies. Low and high: every ticket on "
        "its cheapest or its dearest path, with each loop run to its limit."
    ]
    if any(model.simulated for model in models):
        notes.append("The money is simulated: a mock would answer.")
    if dry_run.free:
        notes.append(
            f"The cache, or the workflow alone, settles {counted(dry_run.free, 'ticket')}."
        )
    if any(model._traits.defers for model in models):
        notes.append("The cost is at a batch's half price.")
    if cost is None:
        notes.append("The price is unknown. Give one with price=(input, output) or --price IN,OUT.")
    if any(not (m.simulated or m._traits.free or m._traits.longest_reply) for m in models):
        notes.append(
            "Replies have no length limit, so a wordy or a reasoning model can pass the high end. "
            "Set max_completion_tokens, or a budget."
        )
    if dry_run.errors:
        notes.append(
            f"{counted(len(dry_run.errors), 'ticket')} failed on made-up replies, so later calls "
            f"are not counted. The first: {dry_run.errors[0]:.300}"
        )
    return notes
