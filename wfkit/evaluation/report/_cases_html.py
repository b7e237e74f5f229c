"""The HTML report for a suite of cases."""

import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any

from wfkit._progress import progress
from wfkit.display._text import excerpt, shorten
from wfkit.evaluation.report._case_failure import as_text, case_failure
from wfkit.evaluation.report._case_rows import (
    cases_headline,
    label_rows,
    misses,
    score_rows,
    shown_metrics,
)
from wfkit.evaluation.report._html import steps_view, write_page
from wfkit.evaluation.report._traces import steps
from wfkit.evaluation.runner._ticket_runs import records_of
from wfkit.evaluation.suite._candidate_result import Measured
from wfkit.evaluation.suite._gates import GateResult

_MOST_CASES = 100
_LONGEST_STEP = 10_000
_TERMS = {
    "accuracy": "The first label that the workflow gave was the case's own.",
    "human_rate": "Completed after asking a person, whom the case's script plays.",
    "failure_rate": "Not completed. That includes a run that was rightly rolled back.",
    "loop_rate": "Entered some node twice in one turn, or repeated a call.",
    "llm_calls": "Per case.",
    "llm_cost": "Per case, as if nothing were cached.",
}


@progress("Writing the report")
def write_cases_report(
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str],
    candidates: Sequence[Measured],
    gate_results: Sequence[GateResult],
) -> None:
    scorers = candidates[0].evaluation._scored.scoring.scorers
    meanings = _TERMS | {
        name: (inspect.getdoc(scorer) or "").partition("\n\n")[0]
        for name, scorer in scorers.items()
        if inspect.isroutine(scorer)
    }
    terms = [(name, meanings[name]) for name in shown_metrics(candidates[0]) if meanings.get(name)]
    write_page(
        path,
        "report/cases-page.html",
        title=title,
        headline=cases_headline(candidates, gate_results),
        simulated=any(found.result.simulated for found in candidates),
        partial=any(found.partial for found in candidates),
        notes=notes,
        gates=gate_results,
        scores=score_rows(candidates),
        models=[_model_view(found, meanings) for found in candidates],
        terms=terms,
    )


def _model_view(found: Measured, meanings: Mapping[str, str]) -> dict[str, Any]:
    evaluation, missed = found.evaluation, misses(found)
    listed = list(missed.items())[:_MOST_CASES]
    return {
        "name": found.heading,
        "notes": [*evaluation.notes, found.bill],
        "labels": label_rows(found),
        "total": len(evaluation._rows),
        "missed": len(missed),
        "cases": [_case_view(found, place, names, meanings) for place, names in listed],
        "graph": evaluation.draw().svg,
        "fields": evaluation._fields.rows(),
        "steps": steps_view(evaluation),
    }


def _case_view(
    found: Measured, place: int, missed: Sequence[str], meanings: Mapping[str, str]
) -> dict[str, Any]:
    outcome = found.evaluation._outcomes[place]
    [case], run = records_of(found.evaluation._scored.tickets.iloc[[outcome.row]]), outcome.run
    return {
        "id": case["id"],
        "missed": [(name, meanings.get(name, "")) for name in missed],
        "line": shorten(case["text"], 120),
        "text": case["text"],
        "set_up": [(name, as_text(case[name])) for name in ("answers", "faults") if case.get(name)],
        "failure": case_failure(case, run, by_label="accuracy" in missed),
        "path": " → ".join(run.path),
        "trace": [
            (number, node, kind, excerpt(detail, _LONGEST_STEP))
            for number, node, kind, detail in steps(run)
        ],
    }
