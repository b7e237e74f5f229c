"""What `wfkit eval` prints."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from typer import Exit

from wfkit._errors import printable
from wfkit.cli import _decision_output as printed
from wfkit.cli._decision_output import bullets, section, wrapped
from wfkit.cli._files import Files
from wfkit.display._text import text_table
from wfkit.evaluation.estimate._estimate import Estimate
from wfkit.evaluation.report._case_rows import cases_headline, miss_notes, misses, score_rows
from wfkit.evaluation.report._decision import ReportDecision
from wfkit.evaluation.suite._candidate_result import CandidateResult, Measured, as_json
from wfkit.evaluation.suite._gates import gate_rows, gate_summary
from wfkit.evaluation.suite._plan import SuitePlan
from wfkit.evaluation.suite._run_suite import SuiteResult, estimate_suite, run_plan

_FORMAT = 1
_GATE_FAILED = 1


class Output(NamedTuple):
    """Where `wfkit eval` prints and writes, and in what form."""

    stream: TextIO
    as_json: bool
    files: Files
    with_prompts: bool
    source: Path

    def print(
        self,
        plan: SuitePlan,
        lines: Callable[[], list[str]],
        document: Callable[[], dict[str, Any]],
    ) -> None:
        """Only the form that is wanted is worked out."""
        head = {"format": _FORMAT, "tickets": plan.counts, "labels": plan.labels}
        if self.as_json:
            print(json.dumps(head | document(), allow_nan=False), file=self.stream)
        else:
            print(printable("\n".join([plan.title, *lines()])), file=self.stream)


def show_results(plan: SuitePlan, output: Output, cluster: str | None) -> None:
    output.files.check(plan, output.source)
    result = run_plan(plan, cluster)
    decision = output.files.decision(result) if result._swept else None
    written = output.files.write(result, decision, output.with_prompts)

    def lines() -> list[str]:
        return [
            *(_sweep_lines(result, decision) if decision else _case_lines(result)),
            "",
            *written,
        ]

    def document() -> dict[str, Any]:
        return {
            "partial": result._stop is not None,
            "recommended": decision.candidate.name
            if decision and decision.is_recommended
            else None,
            "candidates": list(map(_candidate, result._results)),
            "gates": [judged._asdict() for judged in result._gate_results],
            "notes": result.notes,
            "report": str(output.files.report),
        }

    output.print(plan, lines, document)
    if result._stop:
        raise result._stop
    if not result.passed:
        raise Exit(_GATE_FAILED)


def _candidate(found: Measured) -> dict[str, Any]:
    if isinstance(found, CandidateResult):
        return as_json(found)
    ids = found.evaluation.tickets["id"].tolist()
    missed = [{"id": ids[place], "metrics": names} for place, names in misses(found).items()]
    return as_json(found) | {"missed": missed}


def _sweep_lines(result: SuiteResult, decision: ReportDecision) -> list[str]:
    best, candidates = decision.candidate, result._swept
    lines = printed.decision_lines(decision) + _gate_lines(result)
    lines += printed.comparison_lines(decision, candidates)
    lines += printed.evidence_lines(best) + printed.threshold_lines(best)
    notes = [note for note in result.notes if note not in decision.remarks]
    lines += section("Notes", *bullets([*notes, *best.notes]))
    for other in (candidate for candidate in candidates if candidate is not best):
        own = [note for note in other.notes if note not in best.notes]
        lines += section(other.heading, *bullets([other.advice._sentence, *own]))
    return lines


def _case_lines(result: SuiteResult) -> list[str]:
    candidates = result._results
    lines = ["", f"{cases_headline(candidates, result._gate_results)}."]
    lines += _gate_lines(result, "Gates.")
    lines += section("Scores", text_table(score_rows(candidates)))
    for found in candidates:
        notes = [*miss_notes(found), *found.evaluation.notes, found.bill]
        lines += section(found.heading, *bullets(notes)) + printed.field_lines(found, "Fields")
    return lines + section("Notes", *bullets(result.notes))


def _gate_lines(result: SuiteResult, title: str = "") -> list[str]:
    if not (gates := result._gate_results):
        return []
    heading = wrapped(f"{title or gate_summary(gates)} {result._gate_note}")
    return section(heading, text_table(gate_rows(gates), left=True))


def show_estimates(plan: SuitePlan, output: Output) -> None:
    estimates, lines = estimate_suite(plan), list(map(wrapped, plan.notes))
    for name, estimate in estimates:
        lines += ["", name]
        if estimate.calls.high:
            lines.append(text_table(estimate._summary()))
        lines += [wrapped(note, "  ") for note in estimate.notes]
    candidates = [
        {"name": name, "estimate": estimate_json(estimate)} for name, estimate in estimates
    ]
    document = {"candidates": candidates, "notes": plan.notes}
    lines += ["", "This is an estimate. Nothing was sent."]
    output.print(plan, lambda: lines, lambda: document)


def estimate_json(estimate: Estimate) -> dict[str, Any]:
    return {
        name: value._asdict() if hasattr(value, "_asdict") else value
        for name, value in vars(estimate).items()
        if not name.startswith("_")
    }
