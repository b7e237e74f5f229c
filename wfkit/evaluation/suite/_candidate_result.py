"""One candidate's results, as rows of text and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wfkit._json_values import to_plain
from wfkit.display._text import money, shorten
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._result import Result
from wfkit.evaluation.recommend._recommendation import Recommendation
from wfkit.evaluation.report._reported_sweep import ReportedSweep

Limits = Mapping[str, tuple[float | None, float | None]]
"""The floor and the ceiling of each metric that has either."""


@dataclass(frozen=True)
class Measured:
    """A candidate evaluated at one setting, with the limits that its gates set."""

    name: str
    evaluation: Evaluation
    limits: Limits

    @property
    def result(self) -> Result:
        """All that was run."""
        return self.evaluation

    @property
    def heading(self) -> str:
        stamps = ["simulated"] if self.result.simulated else []
        if self.partial:
            stamps.append("partial")
        return f"{self.name} ({', '.join(stamps)})" if stamps else self.name

    @property
    def partial(self) -> bool:
        return self.evaluation.partial

    @property
    def currency(self) -> str | None:
        return self.result._scored.runner.currency

    @property
    def bill(self) -> str:
        spent = "simulated spending" if self.result.simulated else "spent now"
        amount = money(self.result.spent, self.currency)
        return f"Requests sent: {self.result.requests_sent:,}; {spent}: {amount}."


@dataclass(frozen=True)
class CandidateResult(Measured):
    """A candidate with its sweep and advice.

    `evaluation` is at the threshold that the user named, or else at the default. Gates, JSON and
    exports read it, so that their figures do not move with the advice. People are shown `shown`.
    """

    sweep: ReportedSweep
    advice: Recommendation
    is_named: bool = False
    """Whether the user named the setting, by a threshold or a policy."""
    has_own_bill: bool = True
    """False if it is one part of a larger run, whose bill is given elsewhere."""

    @property
    def result(self) -> Result:
        assert isinstance(self.sweep, Result)
        return self.sweep

    @property
    def partial(self) -> bool:
        return self.advice.partial or self.evaluation.partial

    @cached_property
    def advised(self) -> Evaluation | None:
        """At the recommended setting, or else at the one that looks best, if there is either."""
        params = self.advice._best_params
        return None if params is None else self.sweep._near(**params)

    @property
    def shown(self) -> Evaluation:
        return self.evaluation if self.is_named or self.advised is None else self.advised

    def setting(self, evaluation: Evaluation | None = None) -> str:
        """In words, that of `evaluation`, which by default is the one that is shown."""
        evaluation = self.shown if evaluation is None else evaluation
        if evaluation is self.advised:
            return self.advice._setting
        values = {name: evaluation.params[name] for name in self.sweep._grid.axes}
        return ", ".join(
            f"{name} by label" if isinstance(value, Mapping) else f"{name} {value!r:.40}"
            for name, value in values.items()
        )

    @cached_property
    def notes(self) -> list[str]:
        notes, point = list(self.sweep.notes), self.advice._point
        if self.has_own_bill:
            notes.append(self.bill)
        if point and point.curve.by_label:
            limits = point.curve.thresholds[point.at].items()
            each = ", ".join(f"{shorten(label, 60)} {limit:.4g}" for label, limit in limits)
            notes.append(f"By label, rounded: {each}. Any other label goes to a person.")
        scored = self.sweep._scored
        distinct, labelled = len(scored.distinct), len(scored.labelled)
        if not self.partial and distinct < labelled:
            notes.append(
                f"The guarantee's test counts duplicates once ({distinct:,} of {labelled:,} "
                "tickets). The other figures count every ticket."
            )
        return notes


def shared_notes(notes: Sequence[str], candidates: Sequence[CandidateResult]) -> list[str]:
    """The notes on the tickets, then their credit and the assumed costs."""
    scored = next((c for c in candidates if c.currency), candidates[0]).sweep._scored
    credit = scored.runner.tickets.attrs.get("credit")
    return [*notes, *([credit] if credit else []), scored.assumptions]


def as_json(found: Measured) -> dict[str, Any]:
    result, metrics = found.result, found.evaluation._meaningful
    thresholds, advice = [], {"certified": False, "threshold": None}
    if isinstance(found, CandidateResult):
        points = zip(found.sweep._grid.points(), found.sweep._metrics, strict=True)
        thresholds, metrics = [point | row for point, row in points], found.evaluation.metrics
        advice = advice_json(found.advice)
    document = {
        "name": found.name,
        "simulated": result.simulated,
        "partial": found.partial,
        "currency": found.currency,
        "requests_sent": result.requests_sent,
        "spent": result.spent,
        "metrics": metrics,
        "intervals": {k: v for k, v in found.evaluation.intervals.items() if k in metrics},
        "thresholds": thresholds,
        "recommendation": advice,
        "notes": result.notes,
    }
    if fields := found.evaluation._fields.as_json():
        document["fields"] = fields
    return document


def advice_json(advice: Recommendation) -> dict[str, Any]:
    fields = {key: value for key, value in vars(advice).items() if key[0] != "_"}
    targets = [target._asdict() for target in advice._targets]
    document: dict[str, Any] = to_plain(fields | {"advice": str(advice), "targets": targets})
    return document
