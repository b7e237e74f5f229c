"""Every metric, declared once. docs/reference/metrics.md defines each for users.

A new entry in `METRICS` is computed, given an interval, compared, gated and shown with no other
change.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from math import fsum, isnan, sqrt
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from wfkit.display._text import FigureKind, metric_text
from wfkit.evaluation.runner._outcome import Outcome

OutcomeNumbers = NDArray[np.intp]
Summary = Literal["grid", "comparison", "cases"]
"""The short tables: by threshold or model, of `compare`, and of a suite of cases."""


class JudgedOutcomes(Protocol):
    """What metrics are computed from. Each array has an entry for each outcome."""

    right: NDArray[np.bool_]
    completed: NDArray[np.bool_]
    auto: NDArray[np.bool_]
    wrong: NDArray[np.bool_]
    misrouted: NDArray[np.bool_]
    labelled: NDArray[np.bool_]
    llm_cost: NDArray[np.float64]
    running_cost: NDArray[np.float64]
    total_cost: NDArray[np.float64]
    truth: NDArray[np.intp]
    """The true label as a code, where 0 is out of scope."""
    given: NDArray[np.intp]
    """The outcome's label in the same codes. All that is not automatic is out of scope."""

    def each(self, read: Callable[[Outcome], object]) -> NDArray[Any]:
        """An array of what `read` gives. It may use the fields of `Outcome` from `status` on."""


class Measure(NamedTuple):
    """The value for each outcome, of a metric that is a mean over tickets."""

    values: NDArray[Any]
    among: NDArray[np.bool_] | None = None
    """The outcomes that count, if not all do."""

    def sample(self, rows: OutcomeNumbers) -> NDArray[Any]:
        return self.values[rows if self.among is None else rows[self.among[rows]]]

    def within(self, outcomes: NDArray[np.bool_]) -> "Measure":
        return Measure(self.values, outcomes if self.among is None else self.among & outcomes)

    def mean(self, rows: OutcomeNumbers) -> float | None:
        sample = self.sample(rows)
        mean = float(sample.sum() / len(sample)) if len(sample) else None
        return None if mean is None or isnan(mean) else mean


@dataclass(frozen=True)
class Metric:
    """How a metric is computed, judged and shown. It has either `measure` or `statistic`."""

    kind: FigureKind
    better: Literal["higher", "lower"] | None
    """None for a user's scorer, whose floor or ceiling tells."""
    heading: str
    measure: Callable[[JudgedOutcomes], Measure] | None = None
    """For a mean over tickets. A rate's values are booleans."""
    _: KW_ONLY
    statistic: Callable[[JudgedOutcomes, OutcomeNumbers], float] | None = None
    """For any other figure, which has no interval and no paired test."""
    only_with: Literal["out_of_scope", "fallback", "unlabelled"] | None = None
    needs_label: bool = False
    """Whether it compares the given label with the true one, and so skips unlabelled tickets."""
    has_interval: bool = True
    at_most_one: bool = False
    """For a score. A gate's limit above 1 is then refused, as it is for a rate."""
    summaries: tuple[Summary, ...] = ("grid", "comparison", "cases")
    hide_zero: bool = False
    """Whether a grid leaves out its column when that holds only zeros."""
    column_after: str | None = None
    """The metric that it follows in a grid, if not the one before it here."""

    def text(self, value: float | None) -> str:
        return metric_text(value, self.kind)

    def change_text(self, change: float) -> str:
        """A difference, with its sign. That of a rate is in percentage points."""
        text = self.text(change).replace("%", " pt")
        return f"+{text}" if change > 0 else text


def _label_counts(o: JudgedOutcomes, rows: OutcomeNumbers) -> list[NDArray[np.float64]]:
    """For each label: how often it is true, how often it is given, and how often both."""
    truth, given = o.truth[rows], o.given[rows]
    size = max(truth.max(), given.max()) + 1
    codes = truth, given, truth[truth == given]
    return [np.bincount(each, minlength=size).astype(float) for each in codes]


def _weighted_f1(o: JudgedOutcomes, rows: OutcomeNumbers) -> float:
    true, said, hits = _label_counts(o, rows)
    # Summed exactly, so that the order in which labels got their codes cannot matter.
    return fsum(true * (2 * hits / np.maximum(true + said, 1))) / len(rows)


def _matthews_correlation(o: JudgedOutcomes, rows: OutcomeNumbers) -> float:
    (true, said, hits), n = _label_counts(o, rows), len(rows)
    spread = sqrt((n * n - said @ said) * (n * n - true @ true))
    return float((hits.sum() * n - true @ said) / spread) if spread else 0.0


# Laid out by hand, so that it reads as a table: a metric's meaning, then where it applies.
# fmt: off
METRICS = {
    "n": Metric("count", "higher", "tickets", statistic=lambda _, rows: len(rows), summaries=()),
    "n_labelled": Metric(
        "count", "higher", "labelled", statistic=lambda o, rows: int(o.labelled[rows].sum()),
        only_with="unlabelled", summaries=()),
    "accuracy": Metric("rate", "higher", "accuracy", lambda o: Measure(o.right), needs_label=True),
    "auto_rate": Metric(
        "rate", "higher", "auto", lambda o: Measure(o.auto), summaries=("grid", "comparison")),
    "human_rate": Metric(
        "rate", "lower", "human", lambda o: Measure(o.completed & ~o.auto),
        summaries=("grid", "cases")),
    "failure_rate": Metric(
        "rate", "lower", "failed", lambda o: Measure(~o.completed),
        summaries=("grid", "cases"), hide_zero=True),
    "auto_error": Metric(
        "rate", "lower", "auto error", lambda o: Measure(o.wrong, among=o.auto),
        needs_label=True, summaries=("grid", "comparison")),
    "misroute_rate": Metric(
        "rate", "lower", "misrouted", lambda o: Measure(o.misrouted, among=o.auto),
        needs_label=True, summaries=()),
    "loop_rate": Metric(
        "rate", "lower", "loops", lambda o: Measure(o.each(lambda run: run.looped)),
        summaries=("grid", "cases")),
    "max_steps_rate": Metric(
        "rate", "lower", "cut off", lambda o: Measure(o.each(lambda r: r.status == "max_steps")),
        summaries=()),
    "fallback_rate": Metric(
        "rate", "lower", "fallback", lambda o: Measure(o.each(lambda run: run.fell_back)),
        only_with="fallback", summaries=("grid",), hide_zero=True, column_after="failure_rate"),
    "overall_accuracy": Metric(
        "rate", "higher", "overall accuracy", lambda o: Measure(o.truth == o.given),
        needs_label=True, only_with="out_of_scope", summaries=()),
    "in_scope_accuracy": Metric(
        "rate", "higher", "in scope", lambda o: Measure(o.truth == o.given, among=o.truth != 0),
        needs_label=True, only_with="out_of_scope", summaries=()),
    "oos_recall": Metric(
        "rate", "higher", "rejected", lambda o: Measure(o.truth == o.given, among=o.truth == 0),
        needs_label=True, only_with="out_of_scope", summaries=()),
    "weighted_f1": Metric(
        "score", "higher", "weighted F1", statistic=_weighted_f1,
        needs_label=True, only_with="out_of_scope", at_most_one=True, summaries=()),
    "mcc": Metric(
        "score", "higher", "MCC", statistic=_matthews_correlation,
        needs_label=True, only_with="out_of_scope", at_most_one=True, summaries=()),
    "llm_calls": Metric(
        "count", "lower", "LLM calls", lambda o: Measure(o.each(lambda run: run.llm_calls)),
        has_interval=False, summaries=("cases",)),
    "llm_cost": Metric("money", "lower", "LLM cost", lambda o: Measure(o.llm_cost)),
    "running_cost": Metric(
        "money", "lower", "running cost", lambda o: Measure(o.running_cost),
        only_with="unlabelled", summaries=("grid", "comparison")),
    "total_cost": Metric(
        "money", "lower", "total cost", lambda o: Measure(o.total_cost),
        needs_label=True, summaries=("grid", "comparison")),
}
# fmt: on


def metric_names(
    *, out_of_scope: bool, fallback: bool = True, unlabelled: bool = False
) -> list[str]:
    """The metrics of an evaluation that has, or lacks, each of these."""
    present = {
        None: True,
        "out_of_scope": out_of_scope,
        "fallback": fallback,
        "unlabelled": unlabelled,
    }
    return [name for name, metric in METRICS.items() if present[metric.only_with]]
