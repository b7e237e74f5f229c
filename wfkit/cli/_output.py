"""What `wfkit eval` prints."""

import json
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple, TextIO

from typer import Exit

from wfkit._errors import printable
from wfkit.cli._files import Files
from wfkit.display._text import text_table
from wfkit.evaluation.estimate._estimate import Estimate
from wfkit.evaluation.report._case_rows import miss_notes, misses, score_rows
from wfkit.evaluation.suite._candidate_result import (
    CandidateResult,
    Measured,
    as_json,
    comparison,
    paired,
)
from wfkit.evaluation.suite._gates import gate_rows
from wfkit.evaluation.suite._plan import SuitePlan
from wfkit.evaluation.suite._run_suite import estimate_suite, run_plan

_FORMAT = 1
_GATE_FAILED = 1


class Output(NamedTuple):
    """Where `wfkit eval` prints and writes, and in what form."""

    stream: TextIO
    as_json: bool
    files: Files
    with_prompts: bool
    source: Path

    def print(self, plan: SuitePlan, lines: list[str], document: dict[str, Any]) -> None:
        head = {"format": _FORMAT, "tickets": plan.counts, "labels": plan.labels}
        if self.as_json:
            print(json.dumps(head | document, allow_nan=False), file=self.stream)
        else:
            print(printable("\n".join([plan.title, *lines])), file=self.stream)


def show_results(plan: SuitePlan, output: Output, cluster: str | None) -> None:
    output.files.check(plan, output.source)
    result = run_plan(plan, cluster)
    versus, gate_results = paired(result._swept), result._gate_results
    lines = [
        *map(wrapped, result.notes),
        *(_tables(result._swept) if plan.sweeps else _scores(result._results)),
        *map(wrapped, versus.notes if versus else ()),
    ]
    if gate_results:
        lines += ["", text_table(gate_rows(gate_results), left=True)]
    lines += ["", *output.files.write(result, versus, output.with_prompts)]
    document = {
        "partial": result._stop is not None,
        "candidates": list(map(_candidate, result._results)),
        "gates": [judged._asdict() for judged in gate_results],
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


def _tables(candidates: list[CandidateResult]) -> list[str]:
    lines = []
    for candidate in candidates:
        sweep = candidate.sweep
        lines += [
            "",
            candidate.heading,
            text_table(sweep._summary(11 if len(candidates) == 1 else 6)),
        ]
        lines += [wrapped(note, "  ") for note in candidate.notes]
        lines.append(wrapped(str(candidate.advice)))
        lines += [f"\n{text_table(table)}" for table in candidate.advice._tables()]
        lines += _field_lines(candidate, f"Fields at {candidate.setting}")
    return [*lines, "", f"At {candidates[0].setting}", text_table(comparison(candidates))]


def _scores(candidates: list[Measured]) -> list[str]:
    lines = ["", text_table(score_rows(candidates))]
    for found in candidates:
        notes = [*miss_notes(found), *found.evaluation.notes, found.bill]
        lines += ["", found.heading, *(wrapped(note, "  ") for note in notes)]
        lines += _field_lines(found, "Fields")
    return lines


def _field_lines(found: Measured, heading: str) -> list[str]:
    fields = found.evaluation._fields
    if not fields.names:
        return []
    confusions = (wrapped(sentence, "  ") for sentence in fields.commonest_confusions())
    return ["", heading, text_table(fields.rows()), *confusions]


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
    output.print(plan, [*lines, "", "This is an estimate. Nothing was sent."], document)


def estimate_json(estimate: Estimate) -> dict[str, Any]:
    return {
        name: value._asdict() if hasattr(value, "_asdict") else value
        for name, value in vars(estimate).items()
        if not name.startswith("_")
    }


def wrapped(text: str, indent: str = "") -> str:
    return fill(text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
