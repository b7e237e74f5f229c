"""The HTML report for a suite of cases."""

import inspect
import json
import os
from collections.abc import Sequence
from typing import Any

from wfkit._paths import writable
from wfkit.display._text import shorten
from wfkit.evaluation.metrics._rows import frame_rows
from wfkit.evaluation.report._case_rows import label_rows, misses, score_rows, shown_metrics
from wfkit.evaluation.runner._case_script import HIDDEN
from wfkit.evaluation.runner._ticket_runs import records_of
from wfkit.evaluation.suite._candidate_result import Measured
from wfkit.evaluation.suite._gates import GateResult, gate_rows, gate_summary

_MOST_ROWS = 20
_TERMS = {
    "accuracy": "The first label that the workflow gave was the case's own.",
    "human_rate": "Completed after asking a person, whom the case's script plays.",
    "failure_rate": "Not completed. That includes a run that was rightly rolled back.",
    "loop_rate": "Entered some node twice in one turn, or repeated a call.",
    "llm_calls": "Per case.",
    "llm_cost": "Per case, as if nothing were cached.",
}


def write_cases_report(
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str],
    candidates: Sequence[Measured],
    gate_results: Sequence[GateResult],
) -> None:
    from wfkit.display._html import page_html

    scorers = candidates[0].evaluation._scored.scoring.scorers
    meanings = _TERMS | {
        name: (inspect.getdoc(scorer) or "").partition("\n\n")[0]
        for name, scorer in scorers.items()
        if inspect.isroutine(scorer)
    }
    page = page_html(
        "cases.html",
        title=title,
        notes=notes,
        gates=gate_rows(gate_results) if gate_results else [],
        gate_line=gate_summary(gate_results),
        passed=all(judged.passed for judged in gate_results),
        scores=score_rows(candidates),
        sections=list(map(_section, candidates)),
        terms=[
            (name, meanings[name]) for name in shown_metrics(candidates[0]) if meanings.get(name)
        ],
    )
    with writable(path, "the report") as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _section(found: Measured) -> dict[str, Any]:
    evaluation, missed = found.evaluation, misses(found)
    return {
        "heading": found.heading,
        "notes": [*evaluation.notes, found.bill],
        "labels": label_rows(found)[: _MOST_ROWS + 1],
        "missed": len(missed),
        "cases": [_case(found, *miss) for miss in list(missed.items())[:_MOST_ROWS]],
        "graph": evaluation.draw().svg,
        "nodes": [
            frame_rows(evaluation.by_node().nlargest(_MOST_ROWS, "visits")),
            frame_rows(evaluation.loops().head(_MOST_ROWS)),
        ],
    }


def _case(found: Measured, place: int, missed: Sequence[str]) -> dict[str, Any]:
    outcome = found.evaluation._outcomes[place]
    [case] = records_of(found.evaluation._scored.tickets.iloc[[outcome.row]])
    return {
        "id": shorten(case["id"], 60),
        "missed": ", ".join(missed),
        "text": shorten(case["text"], 200),
        "columns": [
            (name, shorten(json.dumps(case[name], ensure_ascii=False, default=str), 1000))
            for name in ("label", *HIDDEN)
            if case.get(name) is not None
        ],
        "trace": outcome.run._repr_html_(),
    }
