"""`estimate`: the bill before it is run up, from dry runs of the real workflow."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wfkit._errors import BadSetUp, counted
from wfkit.display._shown import Shown
from wfkit.display._text import money
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.evaluation.estimate._dry_run import MOST_PASSES, DryRun
from wfkit.evaluation.runner._evaluation_runner import checked_flow
from wfkit.evaluation.runner._grid import THRESHOLDS, Grid
from wfkit.evaluation.runner._param_region import is_number
from wfkit.evaluation.runner._ticket_runs import GridLines, RunConfig, TicketRuns, ticket_runs_of
from wfkit.models._clock import CLOCK
from wfkit.models._prices import one_currency
from wfkit.models._protocol import Model
from wfkit.tickets._load import Source, as_tickets, keeps_unlabelled

_PROBED_TICKETS = 3
_NO_CALL_SEEN = (
    "No model call was seen through ctx. What a node spends with a client of its own is not "
    "counted: call the model with ctx.llm or ctx.classify."
)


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

    The workflow's nodes really run, for each ticket up to 12 times as often as in a sweep. They
    get cached replies where there are some, and else made-up ones that take them along the
    cheapest, the usual and the dearest path. A call that goes round `ctx` is made and not counted.
    """
    flow = checked_flow(flow)
    table = as_tickets(tickets, unlabelled=keeps_unlabelled(tickets))
    flow._check_declared(() if grid is None else Grid(grid).axes)
    models = by_role(llm)
    names = ", ".join(dict.fromkeys(model.name for model in models.values())) or "no model"
    title = f"Estimate for {flow.name} on {names}, {counted(len(table), 'ticket')}"
    all_runs, lines = (
        ticket_runs_of(table, columns),
        _lines(grid, flow._with_defaults(params)),
    )
    _announce(flow)
    if all(model._traits.free and not model.can_write for model in models.values()):
        zero = Range(0, 0, 0)
        note = _unpaid_note(flow, all_runs, lines[0].bases[0], bool(models))
        return Estimate(zero, zero, zero, zero, None, [note], title)

    models = {role: model._for_tickets(table) for role, model in models.items()}
    dry_run = DryRun(flow, models, lines, table["label"].tolist())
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


def _announce(flow: Workflow) -> None:
    """The recipes reach the world only through ctx. Of other nodes that is not known."""
    if not all(_is_from_a_recipe(node.fn) for node in flow._nodes.values()):
        logging.getLogger("wfkit").warning(
            'The estimate runs the nodes of "%s" on made-up replies, for each ticket up to %d '
            "times as often as a sweep does. What they do without ctx really happens.",
            flow.name,
            MOST_PASSES,
        )


def _is_from_a_recipe(function: object) -> bool:
    if isinstance(function, partial):
        function = function.func
    return (getattr(function, "__module__", None) or "").startswith("wfkit.recipes.")


def _unpaid_note(
    flow: Workflow, all_runs: Sequence[TicketRuns], point: Mapping[str, Any], has_model: bool
) -> str:
    """With no model to pay. A few tickets are run without any, to see whether one is asked for."""
    config = RunConfig(flow, {}, CLOCK)
    ends = (runs.run_once(config, point) for runs in all_runs[:_PROBED_TICKETS])
    if not any(isinstance(run.exception, BadSetUp) for run in ends):
        return _NO_CALL_SEEN
    if has_model:
        return "Its calls through ctx go to a local model, which costs nothing."
    return "The workflow needs a model, so its cost is not known. Pass one with llm= or --model."


def _notes(models: Sequence[Model], dry_run: DryRun, cost: Range | None) -> list[str]:
    if not dry_run.saw_a_call:
        return [_NO_CALL_SEEN]
    notes = [
        "Likely: right labels, checks that pass and short replies. Low and high: every ticket on "
        "its cheapest or its dearest path, with each loop run to its limit."
    ]
    if any(model.simulated for model in models):
        notes.append("The money is simulated: a mock would answer.")
    if dry_run.free:
        has_cache = any(model._traits.caches for model in models)
        what = "The cache, or the workflow alone," if has_cache else "The workflow"
        notes.append(f"{what} settles {counted(dry_run.free, 'ticket')} with no paid call.")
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
