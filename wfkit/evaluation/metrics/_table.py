"""From outcomes to metrics. docs/evaluation.md defines each."""

from collections.abc import Callable, Mapping, Sequence
from math import fsum, isnan, sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit.evaluation.metrics._intervals import Interval, bootstrap_t, wilson
from wfkit.evaluation.metrics._scoring import Score, Scoring
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.storage._outcome_table import OutcomeTable

Metrics = dict[str, Any]
Rows = NDArray[np.intp]


class Measure(NamedTuple):
    """A metric that is a mean over tickets: a rate, if its values are booleans."""

    values: NDArray[Any]
    among: NDArray[np.bool_] | None = None
    """The outcomes that count, if not all do."""

    @property
    def is_rate(self) -> bool:
        return self.values.dtype == np.bool_

    def sample(self, rows: Rows) -> NDArray[Any]:
        return self.values[rows if self.among is None else rows[self.among[rows]]]

    def mean(self, rows: Rows) -> float | None:
        sample = self.sample(rows)
        mean = float(sample.sum() / len(sample)) if len(sample) else None
        return None if mean is None or isnan(mean) else mean


class MetricTable:
    """One row per outcome. Any choice of rows with each ticket once is an evaluation."""

    def __init__(
        self,
        outcomes: OutcomeTable,
        truths: Sequence[str],
        truth_codes: Rows,
        scoring: Scoring,
        scores: Mapping[str, Sequence[Score]],
        falls_back: bool,
    ) -> None:
        self.scoring, self.row = scoring, outcomes.column("row")
        # Outcomes of one kind with one true label are judged alike, so one of them stands for all.
        alike = outcomes.column("kind") * len(truths) + truth_codes[self.row]
        _, firsts, self._pair = np.unique(alike, return_index=True, return_inverse=True)
        self._pairs = [(outcomes[first], truths[self.row[first]]) for first in firsts]
        each = self._each
        self.right = each(lambda o, truth: o.predicted == truth)
        self.completed = each(lambda o, _: o.status == "completed")
        self.auto = each(lambda o, _: scoring.is_auto(o))
        self.wrong = self.auto & each(lambda o, truth: o.label != truth)
        self.misrouted = self.auto & each(
            lambda o, t: scoring.route_taken(o) != scoring.route_of(t)
        )
        self.looped = each(lambda o, _: o.looped)
        self.fell_back = each(lambda o, _: o.fell_back)
        self.llm_calls = each(lambda o, _: o.llm_calls)
        self.llm_cost = outcomes.column("llm_cost")
        if scoring.prices:
            self.llm_cost = np.array([scoring.llm_cost(o) for o in outcomes])
        self.handling_cost = scoring.human_cost * ~self.auto + scoring.error_cost * self.wrong
        self.total_cost = self.llm_cost + self.handling_cost
        self.measures = {
            "accuracy": Measure(self.right),
            "auto_rate": Measure(self.auto),
            "human_rate": Measure(self.completed & ~self.auto),
            "failure_rate": Measure(~self.completed),
            "auto_error": Measure(self.wrong, self.auto),
            "misroute_rate": Measure(self.misrouted, self.auto),
            "loop_rate": Measure(self.looped),
            "max_steps_rate": Measure(each(lambda o, _: o.status == "max_steps")),
        }
        if falls_back:
            self.measures["fallback_rate"] = Measure(self.fell_back)
        if scoring.out_of_scope is not None:
            self.measures |= self._out_of_scope(scoring.out_of_scope)
        for name in ("llm_calls", "llm_cost", "total_cost"):
            self.measures[name] = Measure(getattr(self, name))
        self._scored = list(scores)
        for name, values in scores.items():
            kind = bool if all(isinstance(v, bool | None) for v in values) else float
            given = np.array([value is not None for value in values])
            self.measures[name] = Measure(
                np.array([value or 0 for value in values], kind), None if given.all() else given
            )

    def _each(self, fact: Callable[[Outcome, str], object]) -> NDArray[Any]:
        return np.array([fact(*pair) for pair in self._pairs])[self._pair]

    def _out_of_scope(self, label: str) -> dict[str, Measure]:
        given = [o.label if self.scoring.is_auto(o) else label for o, _ in self._pairs]
        names = np.array([label, *(truth for _, truth in self._pairs), *given], dtype=object)
        codes, _ = pd.factorize(names, use_na_sentinel=False)
        self._truth, self._given = (half[self._pair] for half in np.split(codes[1:], 2))
        agree, inside = self._truth == self._given, self._truth != codes[0]
        return {
            "overall_accuracy": Measure(agree),
            "in_scope_accuracy": Measure(agree, inside),
            "oos_recall": Measure(agree, ~inside),
        }

    def metrics(self, rows: Rows) -> Metrics:
        metrics: Metrics = {"n": len(rows)}
        for name, measure in self.measures.items():
            metrics[name] = measure.mean(rows)
            if name == "oos_recall":
                metrics |= _agreement(self._truth[rows], self._given[rows])
        return metrics

    @property
    def rates(self) -> list[str]:
        return [name for name, measure in self.measures.items() if measure.is_rate]

    def rate_intervals(self, rows: Rows) -> dict[str, Interval | None]:
        samples = {name: self.measures[name].sample(rows) for name in self.rates}
        return {name: wilson(int(hits.sum()), len(hits)) for name, hits in samples.items()}

    def cost_intervals(self, rows: Rows) -> dict[str, Interval | None]:
        """Those of the two costs, and of the scorers that give numbers."""
        names = ["llm_cost", "total_cost", *(n for n in self._scored if n not in self.rates)]
        found = {name: bootstrap_t(self.measures[name].sample(rows)) for name in names}
        total, unseen = found["total_cost"], wilson(0, len(rows))
        if total and unseen and self.auto[rows].any() and not self.wrong[rows].any():
            # A bootstrap knows nothing of errors that the sample happens to lack.
            found["total_cost"] = total[0], total[1] + self.scoring.error_cost * unseen[1]
        return found


def _agreement(truth: NDArray[np.intp], given: NDArray[np.intp]) -> dict[str, float]:
    """Support-weighted F1 and the multiclass Matthews correlation, from label codes."""
    n, size = len(truth), max(truth.max(), given.max()) + 1
    true, said, hits = (
        np.bincount(codes, minlength=size).astype(float)
        for codes in (truth, given, truth[truth == given])
    )
    spread = sqrt((n * n - said @ said) * (n * n - true @ true))
    return {
        # Summed exactly, so that the order in which labels got their codes cannot matter.
        "weighted_f1": fsum(true * (2 * hits / np.maximum(true + said, 1))) / n,
        "mcc": float((hits.sum() * n - true @ said) / spread) if spread else 0.0,
    }
