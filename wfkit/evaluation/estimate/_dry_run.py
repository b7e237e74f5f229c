"""Running tickets on made-up replies, and adding up the requests that would be paid for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import nan
from random import Random

import numpy as np
from numpy.typing import NDArray

from wfkit._errors import ModelError
from wfkit._progress import progress
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._journal import Journal
from wfkit.evaluation.estimate._dry_run_model import (
    CONTRARY,
    GARBLES,
    REFUSES,
    RIGHT,
    Charge,
    DryRunBehaviour,
    DryRunModel,
)
from wfkit.evaluation.runner._ticket_runs import GridLines, RunConfig, TicketRuns
from wfkit.models._clock import CLOCK
from wfkit.models._deferred import BATCH_SHARE
from wfkit.models._digest import digest
from wfkit.models._protocol import Model, Reply
from wfkit.models._tokens import size_range

_TRIAL_TICKETS, _TRIALS_A_TICKET = 60, 5
MOST_PASSES = 3 + _TRIALS_A_TICKET + 4
"""Of one ticket over the grid: three fixed behaviours, its trials, and the four extreme ones."""
_LOW, _LIKELY, _HIGH = range(3)
_CALLS, _INPUT, _OUTPUT, _COST = range(4)
_Totals = NDArray[np.float64]
"""Low, likely and high, each as calls, input tokens, output tokens and cost."""


class DryRun:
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
        self._tried: dict[int, dict[DryRunBehaviour, list[Charge]]] = {}
        """By row, the charges of the search for extremes, so that no pass is made twice."""
        self.free = 0
        """Tickets that need no request."""
        self.saw_a_call = False
        self.errors: list[str] = []

    def total(self, all_runs: Sequence[TicketRuns]) -> _Totals:
        asked: dict[DryRunBehaviour, set[str]] = {}
        unpaid, usual = [], []
        with progress("Counting requests", len(all_runs)) as step:
            for runs in all_runs:
                if charges := self._run(runs, RIGHT):
                    unpaid.append(runs)
                    usual.append(_totals(charges, asked.setdefault(RIGHT, set())))
                step.advance()
        self.free = len(all_runs) - len(unpaid)
        behaviours, total = [REFUSES, GARBLES, *self._extremes(unpaid)], np.zeros((3, 4))
        with progress("Estimating the range", len(unpaid)) as step:
            for runs, own in zip(unpaid, usual, strict=True):
                passes = self._tried.pop(runs.row, {})
                passes |= {b: self._run(runs, b) for b in behaviours if b not in passes}
                others = [_totals(passes[b], asked.setdefault(b, set())) for b in passes]
                all_totals = np.array([own, *others])
                total += (
                    all_totals[:, _LOW].min(axis=0),
                    own[_LIKELY],
                    all_totals[:, _HIGH].max(axis=0),
                )
                step.advance()
        return total

    def _extremes(self, all_runs: Sequence[TicketRuns]) -> list[DryRunBehaviour]:
        """The cheapest and the dearest of many behaviours, each tried on one of the tickets."""
        sample = Random(0).sample(all_runs, min(len(all_runs), _TRIAL_TICKETS))
        randoms = [DryRunBehaviour("random", n) for n in range(len(sample) * _TRIALS_A_TICKET)]
        behaviours = [*CONTRARY, *randoms][: len(randoms)]
        sizes = []
        for number, runs in enumerate(sample):
            own = behaviours[number :: len(sample)]
            passes = self._tried[runs.row] = {b: self._run(runs, b) for b in (REFUSES, *own)}
            # In units of its first request, so that long and short tickets can be compared.
            unit = _sizes(passes[REFUSES][:1])[_HIGH]
            sizes += [(_sizes(passes[b]) / np.where(unit > 0, unit, 1), b) for b in own]
        if not sizes:
            return []
        table = np.array([size for size, _ in sizes])
        found = [*table[:, _LOW].argmin(axis=0), *table[:, _HIGH].argmax(axis=0)]
        return list(dict.fromkeys(sizes[index][1] for index in found))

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
        runs = replace(runs, journal=self._without_replies(runs.row), outcomes=[], points=[])
        config = RunConfig(self._flow, models, CLOCK)
        runs.cover(config, self._certain)
        certain = len(charges)
        runs.cover(config, self._possible)
        charges[certain:] = [charge._replace(certain=False) for charge in charges[certain:]]
        self.saw_a_call |= any(outcome.llm_calls for outcome in runs.outcomes)
        if behaviour is RIGHT and charges:
            self.errors += [str(o.run.error) for o in runs.outcomes if o.run.exception][:1]
        return charges


def _sizes(charges: Iterable[Charge]) -> NDArray[np.float64]:
    """Low, likely and high, each as calls and cost. Input tokens stand in for an unknown cost."""
    totals = _totals(charges, set())
    return totals[:, [_CALLS, _INPUT if np.isnan(totals[:, _COST]).any() else _COST]]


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
