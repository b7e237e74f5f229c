"""What the workflow does with tickets at each threshold. No label goes into it."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from math import isfinite
from typing import Any, NamedTuple

import pandas as pd

from wfkit._errors import InputError
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.runner._coverage import Coverage
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._ticket_runs import GridLines


class TicketDecision(NamedTuple):
    """The model's first opinion of a ticket, and what the workflow makes of the ticket."""

    predicted: str | None
    confidence: float | None
    automatic: Sequence[tuple[int, int, str | None]]
    """From which threshold up to which, counted from the highest, it gets which label or route."""


class DecidedTickets(NamedTuple):
    """Some tickets' decisions, with the runs that they were read from."""

    decisions: list[TicketDecision]
    scored: ScoredRuns
    outcomes: list[Outcome]


class WorkflowUnderTest:
    """A workflow with its models, and with all parameters but the threshold fixed."""

    def __init__(
        self,
        flow: Workflow,
        llm: Models,
        params: Mapping[str, Any],
        options: EvaluationOptions,
        error: str,
        tickets: pd.DataFrame,
    ) -> None:
        """`tickets` are all those that may be drawn."""
        self.flow, self.params, self.options, self.error = flow, params, options, error
        self.scoring = options.scoring()
        self.identities = {role: model._identity() for role, model in by_role(llm).items()}
        # A mock needs an answer key. No other model sees a label.
        self._models = {
            role: model._for_tickets(tickets) if model.simulated else model
            for role, model in by_role(llm).items()
        }

    @property
    def simulated(self) -> bool:
        return any(model.simulated for model in self._models.values())

    def right_answer(self, label: str) -> str | None:
        """What an automatic run must give a ticket with this true label."""
        return label if self.error == "label" else self.scoring.route_of(label)

    def scores(self, tickets: pd.DataFrame) -> list[float]:
        """For each ticket that is automatic at threshold 0, the score that the gate saw."""
        scored, coverage = self._run(tickets, [0.0])
        found = []
        for outcome in (scored.runner.outcomes[number] for number in coverage.at(0)):
            gated = (score for name, score in outcome.scores if name == "threshold")
            if self.scoring.is_auto(outcome):
                found.append(float(min(gated, default=outcome.confidence)))
        return list(filter(isfinite, found))

    def decide(self, tickets: pd.DataFrame, falling: Sequence[float]) -> DecidedTickets:
        scored, coverage = self._run(tickets, falling[::-1])
        outcomes = {number: scored.runner.outcomes[number] for number in coverage.used()}
        by_step = [coverage.at(point) for point in reversed(range(len(falling)))]
        decisions = [
            self._decision([outcomes[number] for number in numbers])
            for numbers in zip(*by_step, strict=True)
        ]
        return DecidedTickets(decisions, scored, list(outcomes.values()))

    def _decision(self, by_step: list[Outcome]) -> TicketDecision:
        spans, start = [], 0
        for (is_auto, given), steps in groupby(by_step, self._handling):
            stop = start + len(list(steps))
            if is_auto:
                spans.append((start, stop, given))
            start = stop
        last = by_step[-1]
        confidence = last.confidence if isfinite(last.confidence) else None
        return TicketDecision(last.predicted, confidence, spans)

    def _handling(self, outcome: Outcome) -> tuple[bool, str | None]:
        given = outcome.label if self.error == "label" else self.scoring.route_taken(outcome)
        return self.scoring.is_auto(outcome), given

    def _run(self, tickets: pd.DataFrame, rising: Sequence[float]) -> tuple[ScoredRuns, Coverage]:
        scored = ScoredRuns.of(self.flow, _unlabelled(tickets), self._models, self.options)
        coverage, (_, stop) = scored.runner.cover(GridLines([self.params], "threshold", rising))
        if stop:
            raise stop
        if unsound := scored.runner.unsound:
            raise InputError(f"No threshold can be certified for this workflow. {unsound}")
        return scored, coverage


def _unlabelled(tickets: pd.DataFrame) -> pd.DataFrame:
    table = tickets.assign(label="").reset_index(drop=True)
    table.attrs["unlabelled"] = True
    return table
