"""The options of an evaluation. A new one goes here, and into `evaluate`'s and `sweep`'s signature.

One that changes only how runs are scored is also a field of `Scoring`, under the same name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from wfkit._errors import InputError
from wfkit.evaluation.cluster._connect import Cluster
from wfkit.evaluation.metrics._error_cost import ErrorCost
from wfkit.evaluation.metrics._judge import takes_judge
from wfkit.evaluation.metrics._scoring import Scorer, Scoring
from wfkit.evaluation.runner._case_script import TicketReviewer
from wfkit.evaluation.runner._ticket_runs import CaseSetup
from wfkit.models.fields._field import Fields


@dataclass(frozen=True)
class EvaluationOptions:
    """The keyword arguments of `evaluate` and `sweep`, whose docstrings explain them."""

    routes: Mapping[str, str] | None = None
    out_of_scope: str | None = None
    fields: Fields = None
    columns: Sequence[str] | None = None
    concurrency: int | None = None
    human_cost: float = 1.0
    error_cost: ErrorCost = 5.0
    budget: float | None = None
    scorers: Mapping[str, Scorer] | None = None
    scripted: bool = False
    reviewer: TicketReviewer | None = None
    cluster: Cluster = None

    def updated(self, values: Mapping[str, Any]) -> Self:
        """With those of the values that are options, such as a function's arguments."""
        return replace(self, **_fields_in(values, EvaluationOptions))

    def in_process(self) -> Self:
        """With no budget, threads, cluster or judge, for a rerun on a mock."""
        scorers = {name: fn for name, fn in (self.scorers or {}).items() if not takes_judge(fn)}
        return replace(self, budget=None, concurrency=None, cluster=None, scorers=scorers)

    def scoring(self) -> Scoring:
        routes = {} if self.routes is None else dict(self.routes)
        filled = {"routes": routes, "scorers": self.scorers or {}}
        return Scoring(**_fields_in(vars(self) | filled, Scoring))

    def case_setup(self) -> CaseSetup:
        reviewer, scoring = self.reviewer, self.scoring()
        if not (reviewer is None or callable(reviewer)):
            raise InputError(f"reviewer is a function (ticket, question), not {reviewer!r:.60}.")
        if inspectors := {name: scoring.scorers[name] for name in scoring.inspectors}:
            inspect = replace(scoring, scorers=inspectors).inspect
            return CaseSetup(self.scripted, reviewer, inspect, inspectors)
        return CaseSetup(self.scripted, reviewer)


def _fields_in(values: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(kind) if field.name in values}
