"""The user's assumptions and scorers. None of them changes how a ticket runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, nan
from typing import Any, cast

import numpy as np

from wfkit._errors import InputError, ModelUnavailable, listing
from wfkit.engine._run import Run
from wfkit.engine.tools._tool import supplied_to
from wfkit.evaluation.metrics._definitions import METRICS
from wfkit.evaluation.metrics._error_cost import ErrorCost, ErrorCosts
from wfkit.evaluation.metrics._judge import Judges, NoVerdict, takes_judge
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._param_region import is_number
from wfkit.models._prices import token_price

Score = bool | float | None
Scorer = Callable[..., Score]
"""From a ticket's columns and its run to a score, or None where it does not apply.

With a keyword-only parameter `world`, it also gets the world as the run's tools left it. With a
keyword-only `judge`, it gets a function that asks a model for a verdict.
"""

_TICKET_COLUMNS = (
    *("id", "text", "label", "predicted", "confidence", "correct", "outcome", "route", "handled"),
    *("status", "path", "looped", "error"),
)


@dataclass(frozen=True)
class Scoring:
    """How outcomes are judged and priced."""

    routes: Mapping[str, str]
    out_of_scope: str | None
    human_cost: float
    error_cost: ErrorCost
    scorers: Mapping[str, Scorer] = field(default_factory=dict)
    prices: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By a model's name, a price that replaces the one at which its calls were made."""
    error_costs: ErrorCosts = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not (is_number(self.human_cost) and 0 <= self.human_cost < inf):
            raise InputError(f"human_cost is a number from 0 up, not {self.human_cost!r}.")
        object.__setattr__(self, "error_costs", ErrorCosts(self.error_cost))
        if not isinstance(self.scorers, Mapping) or not all(
            isinstance(name, str) and callable(scorer) for name, scorer in self.scorers.items()
        ):
            raise InputError('scorers maps names to functions, like {"short": fn(ticket, run)}.')
        if taken := [name for name in self.scorers if name in (*METRICS, *_TICKET_COLUMNS)]:
            raise InputError(f"A metric or column is called {listing(taken)}. Rename the scorer.")
        for price in self.prices.values():
            token_price(price)

    def route_of(self, label: str | None) -> str | None:
        return None if label is None else str(self.routes.get(label, label))

    def route_taken(self, outcome: Outcome) -> str | None:
        return self.route_of(outcome.label) if outcome.route is None else outcome.route

    def is_auto(self, outcome: Outcome) -> bool:
        rejected = self.out_of_scope is not None and outcome.predicted == self.out_of_scope
        return outcome.status == "completed" and not outcome.asked_person and not rejected

    def call_cost(self, call: Mapping[str, Any]) -> float:
        """The cost of one "llm" event, or NaN if that is unknown."""
        price = self.prices.get(call.get("fallback") or call["model"])
        tokens = call.get("input_tokens"), call.get("output_tokens")
        if price is not None and tokens[0] is not None and tokens[1] is not None:
            return token_price(price)(tokens[0], tokens[1], min(call["cached_tokens"], tokens[0]))
        if call["cost"] is None or (price is not None and call["cost"]):
            return nan
        return float(call["cost"])

    def llm_cost(self, outcome: Outcome) -> float:
        if not self.prices:
            return outcome.llm_cost
        return sum(self.call_cost(e.data) for e in outcome.run.events if e.kind == "llm")

    @cached_property
    def inspectors(self) -> list[str]:
        """The scorers that take `world`."""
        return [name for name, scorer in self.scorers.items() if "world" in supplied_to(scorer)]

    @cached_property
    def judged(self) -> list[str]:
        """The scorers that take `judge`. Like the inspectors, they are called as each run ends."""
        return [name for name, scorer in self.scorers.items() if takes_judge(scorer)]

    def inspect(
        self, ticket: Mapping[str, Any], run: Run, world: Any, judges: Judges | None = None
    ) -> dict[str, tuple[object, Score]]:
        scores: dict[str, tuple[object, Score]] = {}
        for name, scorer in self.scorers.items():
            supplied = {"world": world} if name in self.inspectors else {}
            if name not in self.judged:
                if supplied:
                    scores[name] = scorer, self._score(name, ticket, run, **supplied)
            elif judges:
                try:
                    score = self._score(name, ticket, run, judge=judges.of(ticket), **supplied)
                except NoVerdict as cause:
                    score = None
                    judges.note_no_verdict(ticket, cause)
                scores[name] = scorer, score
        return scores

    def score(self, name: str, ticket: Mapping[str, Any], outcome: Outcome) -> Score:
        if name not in self.inspectors and name not in self.judged:
            return self._score(name, ticket, outcome.run)
        scorer, score = (outcome.inspected or {}).get(name, (None, None))
        if scorer is not self.scorers[name]:
            problem = "takes world, and the runs' worlds are gone"
            if name in self.judged:
                problem = "takes judge, and rescoring calls no model"
            raise InputError(f'Scorer "{name}" {problem}. Evaluate again with it.')
        return cast(Score, score)

    def _score(self, name: str, ticket: Mapping[str, Any], run: Run, **supplied: Any) -> Score:
        where = f'Scorer "{name}", on ticket {listing([ticket["id"]])},'
        try:
            value: object = self.scorers[name](ticket, run, **supplied)
        except (NoVerdict, ModelUnavailable):
            raise
        except Exception as error:
            raise InputError(f"{where} raised {type(error).__name__}: {error}") from error
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or value != value:
            return None
        if isinstance(value, int | float) and abs(value) < inf:
            return value
        raise InputError(f"{where} gave {value!r:.60}. Return a number, True, False or None.")
