"""One candidate's results, and their forms: an HTML report and JSON."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from wfkit._errors import InputError
from wfkit.display._text import grid_rows, money
from wfkit.evaluation._certify import Recommendation
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._sweep import Sweep


class Finding(NamedTuple):
    name: str
    sweep: Sweep
    evaluation: Evaluation
    """At the threshold that the user named."""
    advice: Recommendation

    @property
    def heading(self) -> str:
        return f"{self.name} (simulated)" if self.sweep.simulated else self.name

    @property
    def setting(self) -> str:
        params = self.evaluation.params
        return ", ".join(f"{name} {params[name]!r:.40}" for name in self.sweep._grid.axes)

    @property
    def bill(self) -> str:
        spent = "simulated spending" if self.sweep.simulated else "spent now"
        return f"Requests sent: {self.sweep.requests_sent:,}; {spent}: {money(self.sweep.spent)}."


def shared_notes(notes: Sequence[str], findings: Sequence[Finding]) -> list[str]:
    """The notes on the tickets, then their credit and the assumed costs."""
    study = findings[0].sweep._study
    credit = study.replay.tickets.attrs.get("credit")
    return [*notes, *([credit] if credit else []), study.assumptions]


def comparison(findings: Sequence[Finding]) -> list[list[str]]:
    """A row for each candidate, at the named threshold, with what could be certified."""
    rows = grid_rows(
        [{"model": f.heading} for f in findings], [f.evaluation.metrics for f in findings]
    )
    certified = [f"{f.advice.auto_rate:.1%}" if f.advice.certified else "none" for f in findings]
    return [[*row, cell] for row, cell in zip(rows, ["certified auto", *certified], strict=True)]


def as_json(finding: Finding) -> dict[str, Any]:
    sweep = finding.sweep
    points = zip(sweep._grid.points(), sweep._metrics, strict=True)
    advice = {
        key: value
        for key, value in vars(finding.advice).items()
        if key not in ("_setting", "params")
    }
    return {
        "name": finding.name,
        "simulated": sweep.simulated,
        "requests_sent": sweep.requests_sent,
        "spent": sweep.spent,
        "metrics": finding.evaluation.metrics,
        "intervals": finding.evaluation.intervals,
        "thresholds": [point | metrics for point, metrics in points],
        "recommendation": advice | {"advice": str(finding.advice)},
        "notes": sweep.notes,
    }


def write_report(
    path: str | os.PathLike[str], title: str, notes: Sequence[str], findings: Sequence[Finding]
) -> None:
    from wfkit.display._figure import svg_address
    from wfkit.display._html import report_html

    sections = [
        {
            "heading": finding.heading,
            "advice": str(finding.advice),
            "certified": finding.advice.certified,
            "notes": [*finding.sweep.notes, finding.bill],
            "setting": finding.setting,
            "curves": finding.sweep._plotted
            and svg_address(finding.sweep.plot(finding.advice.max_error, finding.advice.delta)),
            "thresholds": finding.sweep._summary(most=21),
            "metrics": finding.evaluation._summary(),
            "confusion": svg_address(finding.evaluation.plot_confusion()),
            "graph": finding.evaluation.draw().svg,
        }
        for finding in findings
    ]
    page = report_html(
        title=title,
        notes=shared_notes(notes, findings),
        comparison=comparison(findings),
        sections=sections,
    )
    with _explained(path):
        report_path(path).write_text(page, encoding="utf-8", errors="replace")


def report_path(path: str | os.PathLike[str]) -> Path:
    """The path, with its folder made. Call it early, to fail before any money is spent."""
    with _explained(path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


@contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}.") from None
