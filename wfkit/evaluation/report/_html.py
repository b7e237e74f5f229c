"""The HTML report on one or more models, and the part of it that a notebook shows."""

import os
from collections.abc import Sequence
from typing import Any

from wfkit._paths import writable
from wfkit._progress import progress
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation.analysis import _nodes
from wfkit.evaluation.analysis._diagnose import Diagnosis, faults, rival_hits
from wfkit.evaluation.metrics._rows import frame_rows
from wfkit.evaluation.report import _model_rows as tables
from wfkit.evaluation.report._browser import IN_NOTEBOOK, IN_REPORT, browser_view
from wfkit.evaluation.report._decision import ReportDecision
from wfkit.evaluation.report._mistake_views import mistakes_view
from wfkit.evaluation.report._positions import Positions, positions_of
from wfkit.evaluation.report._sliders import slider_view
from wfkit.evaluation.suite._candidate_result import CandidateResult

_MOST_READ = 500
"""The table of steps opens traces, so it is taken from about this many tickets at most."""
_MOST_RIVALLED = 5000
"""With more tickets, running the keywords only for the diagnosis would slow the report."""


@progress("Writing the report")
def write_report(
    path: str | os.PathLike[str],
    title: str,
    decision: ReportDecision,
    candidates: Sequence[CandidateResult],
    notes: Sequence[str],
    gates: Sequence[tuple[str, str, bool, str]] = (),
    gate_note: str = "",
    tried: Sequence[Sequence[str]] = (),
) -> None:
    """`gates` are `GateResult`s. `tried` lists what `tune` weighed before it chose one model."""
    best = next(place for place, each in enumerate(candidates) if each is decision.candidate)
    positions, names = list(map(positions_of, candidates)), tables.model_names(candidates)
    write_page(
        path,
        "report/decision-page.html",
        title=title,
        decision=decision,
        assumptions=decision.candidate.result._scored.assumptions,
        notes=notes,
        gates=gates,
        gate_note=gate_note,
        tried=tried,
        comparison=tables.model_rows(candidates),
        verdicts=tables.verdicts(candidates, decision.candidate),
        best=best,
        models=[
            _model_view(candidate, positions[place], names) | {"name": names[place], "place": place}
            for place, candidate in enumerate(candidates)
        ],
        browser=browser_view(candidates, positions, best, IN_REPORT),
    )


def write_page(path: str | os.PathLike[str], template: str, /, **values: Any) -> None:
    from wfkit.display._html import page_html

    page = page_html(template, **values)
    with writable(path, "the report") as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def explorer_view(candidate: CandidateResult) -> dict[str, Any]:
    positions = positions_of(candidate)
    browser = browser_view([candidate], [positions], 0, IN_NOTEBOOK)
    return {"slider": slider_view(candidate, positions), "browser": browser}


def _model_view(
    candidate: CandidateResult, positions: Positions, names: Sequence[str]
) -> dict[str, Any]:
    shown, advice = candidate.shown, candidate.advice
    return {
        "setting": candidate.setting(),
        "advice": advice._sentence,
        "advice_notes": [*advice._remarks, *advice._notes],
        "targets": advice._target_rows(),
        "weighed": tables.weighed_rows(candidate),
        "queues": tables.shown_queue_rows(candidate, whole=True),
        "fields": shown._fields.rows(),
        "field_notes": list(shown._fields.commonest_confusions()),
        "faults": _diagnosis(candidate, names)._entries(),
        "notes": candidate.notes,
        "slider": slider_view(candidate, positions),
        "mistakes": mistakes_view(shown) if shown._labelled else None,
        "thresholds": tables.threshold_rows(candidate, 21),
        "held": tables.held(candidate),
        "metrics": shown._summary(),
        "steps": steps_view(shown),
    }


def steps_view(evaluation: Evaluation) -> dict[str, Any]:
    """Each node's cost and latency, and the loops."""
    scored, total = evaluation._scored, len(evaluation._outcomes)
    sample = evaluation._outcomes[:: -(-total // _MOST_READ)]
    opened, nodes = [o._replace(source=o.run) for o in sample], list(scored.runner.flow._nodes)
    by_node = _nodes.by_node(opened, nodes, scored.scoring).query("visits > 0")
    return {
        "nodes": frame_rows(by_node.sort_values("visits", ascending=False, kind="stable")),
        "loops": frame_rows(_nodes.loops(opened, nodes)),
        "sample": f"On a sample of {len(sample):,} of {total:,}." if len(sample) < total else "",
    }


def _diagnosis(candidate: CandidateResult, names: Sequence[str]) -> Diagnosis:
    """It leaves the threshold and the other candidates to the decision, so that the two agree."""
    scored, current, advice = candidate.result._scored, candidate.shown._outcomes, candidate.advice
    is_free = all(model._traits.free for model in scored.runner.models.values())
    rivals = {}
    if not (is_free or candidate.partial or "keywords" in names or len(current) > _MOST_RIVALLED):
        rivals = rival_hits(scored, current, ["keywords"])
    target = advice.max_error if advice.max_human is None else None
    seen = candidate.sweep._outcomes
    found = faults(scored, seen, current, target or 0.05, rivals, judge_threshold=False)
    return Diagnosis(found, candidate.heading)
