"""One candidate's results, as rows of text and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wfkit._json_values import to_plain
from wfkit.display._text import money, shorten
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._result import Result
from wfkit.evaluation.analysis._compare import Comparison
from wfkit.evaluation.metrics._rows import grid_rows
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
    """A candidate with its sweep and advice. The evaluation is at the named threshold."""

    sweep: ReportedSweep
    advice: Recommendation

    @property
    def result(self) -> Result:
        assert isinstance(self.sweep, Result)
        return self.sweep

    @property
    def partial(self) -> bool:
        return self.advice.partial or self.evaluation.partial

    @property
    def notes(self) -> list[str]:
        notes, point = [*self.sweep.notes, self.bill], self.advice._point
        if point and point.curve.by_label:
            limits = point.curve.thresholds[point.at].items()
            each = ", ".join(f"{shorten(label, 60)} {limit:.4g}" for label, limit in limits)
            notes.append(f"By label, rounded: {each}. Any other label goes to a person.")
        if self.held:
            notes.append(f"The tables are at {self.held}.")
        scored = self.sweep._scored
        distinct, labelled = len(scored.distinct), len(scored.labelled)
        if not self.partial and distinct < labelled:
            notes.append(
                f"Advice counts duplicates once ({distinct:,} of {labelled:,} tickets), "
                "so its figures differ from those of the tables."
            )
        return notes

    @property
    def held(self) -> str:
        """The parameters that the advice changes, at the values that the tables keep."""
        moved = self.sweep._moved_by(self.advice)
        return ", ".join(f"{name} {self.evaluation.params[name]!r:.40}" for name in moved)

    @property
    def setting(self) -> str:
        params = self.evaluation.params
        return ", ".join(
            f"{name} by label"
            if isinstance(params[name], Mapping)
            else f"{name} {params[name]!r:.40}"
            for name in self.sweep._grid.axes
        )


def shared_notes(notes: Sequence[str], candidates: Sequence[CandidateResult]) -> list[str]:
    """The notes on the tickets, then their credit and the assumed costs."""
    scored = next((c for c in candidates if c.currency), candidates[0]).sweep._scored
    credit = scored.runner.tickets.attrs.get("credit")
    return [*notes, *([credit] if credit else []), scored.assumptions]


def comparison(candidates: Sequence[CandidateResult]) -> list[list[str]]:
    """A row for each candidate, at the named threshold, with what could be certified."""
    rows = grid_rows(
        [{"model": c.heading} for c in candidates], [c.evaluation.metrics for c in candidates]
    )
    certified = [f"{c.advice.auto_rate:.1%}" if c.advice.certified else "none" for c in candidates]
    return [[*row, cell] for row, cell in zip(rows, ["certified auto", *certified], strict=True)]


def paired(candidates: Sequence[CandidateResult]) -> Comparison | None:
    """Each later candidate against the first."""
    if len(candidates) < 2 or any(candidate.partial for candidate in candidates):
        return None
    names = [candidate.heading for candidate in candidates]
    if len(set(names)) < len(names):
        names = [f"{number}. {name}" for number, name in enumerate(names, 1)]
    return Comparison({name: c.evaluation for name, c in zip(names, candidates, strict=True)})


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
