"""From outcomes to the values and intervals of their metrics."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit.evaluation.metrics._definitions import (
    METRICS,
    Measure,
    Metric,
    OutcomeNumbers,
    metric_names,
)
from wfkit.evaluation.metrics._intervals import Interval, bootstrap_t, wilson
from wfkit.evaluation.metrics._scoring import Score, Scoring
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.storage._outcome_table import OutcomeTable


class MetricTable:
    """One row per outcome. Any choice of rows with each ticket once is an evaluation."""

    def __init__(
        self,
        outcomes: OutcomeTable,
        truths: Sequence[str],
        truth_codes: NDArray[np.intp],
        scoring: Scoring,
        scores: Mapping[str, Sequence[Score]],
        falls_back: bool,
    ) -> None:
        self.scoring, self.row = scoring, outcomes.column("row")
        # Outcomes of one kind with one true label are judged alike, so one of them stands for all.
        alike = outcomes.column("kind") * len(truths) + truth_codes[self.row]
        _, firsts, self._pair = np.unique(alike, return_index=True, return_inverse=True)
        self._pairs = [(outcomes[first], truths[self.row[first]]) for first in firsts]
        self.right = self._judge(lambda o, truth: o.predicted == truth)
        self.completed = self.each(lambda o: o.status == "completed")
        self.auto = self.each(scoring.is_auto)
        self.wrong = self.auto & self._judge(lambda o, truth: o.label != truth)
        self.misrouted = self.auto & self._judge(
            lambda o, truth: scoring.route_taken(o) != scoring.route_of(truth)
        )
        self.looped = self.each(lambda o: o.looped)
        self.fell_back = self.each(lambda o: o.fell_back)
        self.llm_calls = self.each(lambda o: o.llm_calls)
        self.llm_cost = outcomes.column("llm_cost")
        if scoring.prices:
            self.llm_cost = np.array([scoring.llm_cost(o) for o in outcomes])
        self.handling_cost = scoring.human_cost * ~self.auto + scoring.error_cost * self.wrong
        self.total_cost = self.llm_cost + self.handling_cost
        self.truth, self.given = self._label_codes()
        names = metric_names(out_of_scope=scoring.out_of_scope is not None, fallback=falls_back)
        self.definitions = {name: METRICS[name] for name in names}
        """The metrics that apply here, then the user's scorers."""
        self.measures = {
            name: metric.measure(self)
            for name, metric in self.definitions.items()
            if metric.measure
        }
        for name, values in scores.items():
            is_rate = all(isinstance(value, bool | None) for value in values)
            given = np.array([value is not None for value in values])
            filled = np.array([value or 0 for value in values], bool if is_rate else float)
            self.measures[name] = Measure(filled, None if given.all() else given)
            self.definitions[name] = Metric("rate" if is_rate else "score", None, name)

    def each(self, read: Callable[[Outcome], object]) -> NDArray[Any]:
        return self._judge(lambda outcome, _: read(outcome))

    def _judge(self, judge: Callable[[Outcome, str], object]) -> NDArray[Any]:
        return np.array([judge(*pair) for pair in self._pairs])[self._pair]

    def _label_codes(self) -> list[NDArray[np.intp]]:
        outside = self.scoring.out_of_scope
        given = [o.label if self.scoring.is_auto(o) else outside for o, _ in self._pairs]
        names = np.array([outside, *(truth for _, truth in self._pairs), *given], dtype=object)
        codes, _ = pd.factorize(names, use_na_sentinel=False)
        return [half[self._pair] for half in np.split(codes[1:], 2)]

    def metrics(self, rows: OutcomeNumbers) -> dict[str, Any]:
        return {
            name: metric.statistic(self, rows)
            if metric.statistic
            else self.measures[name].mean(rows)
            for name, metric in self.definitions.items()
        }

    @property
    def rates(self) -> list[str]:
        return [name for name in self.measures if self.definitions[name].kind == "rate"]

    def rate_intervals(self, rows: OutcomeNumbers) -> dict[str, Interval | None]:
        samples = {name: self.measures[name].sample(rows) for name in self.rates}
        return {name: wilson(int(hits.sum()), len(hits)) for name, hits in samples.items()}

    def cost_intervals(self, rows: OutcomeNumbers) -> dict[str, Interval | None]:
        """Those of the costs, and of the other means that are not rates."""
        found = {
            name: bootstrap_t(measure.sample(rows))
            for name, measure in self.measures.items()
            if name not in self.rates and self.definitions[name].has_interval
        }
        total, unseen = found["total_cost"], wilson(0, len(rows))
        if total and unseen and self.auto[rows].any() and not self.wrong[rows].any():
            # A bootstrap knows nothing of errors that the sample happens to lack.
            found["total_cost"] = total[0], total[1] + self.scoring.error_cost * unseen[1]
        return found
