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
        self.labelled = self._judge(lambda _, truth: truth != "")
        """An outcome whose ticket is not labelled is neither right, wrong nor misrouted."""
        self.right = self.labelled & self._judge(lambda o, truth: o.predicted == truth)
        self.completed = self.each(lambda o: o.status == "completed")
        self.auto = self.each(scoring.is_auto)
        self.wrong = self._judge(self._is_wrong)
        self.misrouted = (self.auto & self.labelled) & self._judge(
            lambda o, truth: scoring.route_taken(o) != scoring.route_of(truth)
        )
        self.looped = self.each(lambda o: o.looped)
        self.fell_back = self.each(lambda o: o.fell_back)
        self.llm_calls = self.each(lambda o: o.llm_calls)
        self.llm_cost = outcomes.column("llm_cost")
        if scoring.prices:
            self.llm_cost = np.array([scoring.llm_cost(o) for o in outcomes])
        self.error_cost = self._judge(self._cost_of_error)
        self.handling_cost = scoring.human_cost * ~self.auto + self.error_cost
        self.running_cost = self.llm_cost + scoring.human_cost * ~self.auto
        self.total_cost = self.llm_cost + self.handling_cost
        self.total_cost[self.auto & ~self.labelled] = np.nan
        self.given_labels = {o.label or "" for o, _ in self._pairs if scoring.is_auto(o)}
        """Those of automatic outcomes, with "" for none."""
        self.truth, self.given = self._label_codes()
        names = metric_names(
            out_of_scope=scoring.out_of_scope is not None,
            fallback=falls_back,
            unlabelled="" in truths,
        )
        self.definitions = {name: METRICS[name] for name in names}
        """The metrics that apply here, then the user's scorers."""
        self.measures = {
            name: metric.measure(self)
            for name, metric in self.definitions.items()
            if metric.measure
        }
        if not self.labelled.all():
            for name, measure in self.measures.items():
                if self.definitions[name].needs_label:
                    self.measures[name] = measure.within(self.labelled)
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

    def _is_wrong(self, outcome: Outcome, truth: str) -> bool:
        return truth != "" and self.scoring.is_auto(outcome) and outcome.label != truth

    def _cost_of_error(self, outcome: Outcome, truth: str) -> float:
        if not self._is_wrong(outcome, truth):
            return 0.0
        return self.scoring.error_costs.of(truth, outcome.label or "")

    def where_labelled(self, flags: NDArray[np.bool_], rows: OutcomeNumbers) -> Any:
        """The flags of these outcomes as a column, which is empty for unlabelled tickets."""
        if self.labelled[rows].all():
            return flags[rows]
        return pd.arrays.BooleanArray(flags[rows], ~self.labelled[rows])

    def mean_handling_cost(self, rows: OutcomeNumbers) -> float | None:
        return Measure(self.handling_cost, self.labelled).mean(rows)

    def _label_codes(self) -> list[NDArray[np.intp]]:
        outside = self.scoring.out_of_scope
        given = [o.label if self.scoring.is_auto(o) else outside for o, _ in self._pairs]
        names = np.array([outside, *(truth for _, truth in self._pairs), *given], dtype=object)
        codes, _ = pd.factorize(names, use_na_sentinel=False)
        return [half[self._pair] for half in np.split(codes[1:], 2)]

    def metrics(self, rows: OutcomeNumbers) -> dict[str, Any]:
        return {name: self._value(name, rows) for name in self.definitions}

    def _value(self, name: str, rows: OutcomeNumbers) -> float | None:
        metric = self.definitions[name]
        if metric.statistic is None:
            return self.measures[name].mean(rows)
        if metric.needs_label:
            rows = rows[self.labelled[rows]]
        return metric.statistic(self, rows) if len(rows) else None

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
        if total := found["total_cost"]:
            found["total_cost"] = total[0], total[1] + self._unseen_cost(rows[self.labelled[rows]])
        return found

    def _unseen_cost(self, rows: OutcomeNumbers) -> float:
        """What errors may add that the sample happens to lack, of which a bootstrap knows nothing.

        They are priced at what the dearest possible error costs beyond the dearest seen.
        """
        unseen = wilson(0, len(rows))
        if not (unseen and self.auto[rows].any()):
            return 0.0
        truths = {self._pairs[pair][1] for pair in np.unique(self._pair[rows])}
        dearest = self.scoring.error_costs.dearest(truths, truths | self.given_labels)
        return max(dearest - float(self.error_cost[rows].max()), 0) * unseen[1]
