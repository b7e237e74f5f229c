"""The HTML report."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import isnan
from typing import Any

import pandas as pd

from wfkit._errors import InputError
from wfkit._paths import writable
from wfkit.display._text import metric_text, money, shorten
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation.analysis._compare import Comparison
from wfkit.evaluation.analysis._diagnose import Diagnosis, faults, rival_hits
from wfkit.evaluation.metrics._rows import frame_rows
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.report._sliders import explorer_view
from wfkit.evaluation.suite._candidate_result import CandidateResult, comparison

_MOST_ROWS = 20
_MOST_TRACES = 8
_SAMPLE_CAP = 0.25
_FREE_RIVALS = ("keywords", "baseline")


def write_report(
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str],
    candidates: Sequence[CandidateResult],
    versus: Comparison | None = None,
    gates: Sequence[Sequence[str]] = (),
    tried: Sequence[Sequence[str]] = (),
) -> None:
    """`tried` lists what `tune` weighed before it chose the one candidate."""
    from wfkit.display._explorer import explorer_script
    from wfkit.display._html import page_html
    from wfkit.display.plots._figure import svg_address

    paired = versus and {
        "picture": svg_address(versus.plot()),
        "notes": versus.notes,
        "flipped": frame_rows(versus.flipped.groupby(["evaluation", "change"]).head(10)),
    }
    page = page_html(
        "report.html",
        title=title,
        notes=notes,
        comparison=comparison(candidates),
        gates=gates,
        tried=tried,
        paired=paired,
        sections=[_section(candidate, candidates, svg_address) for candidate in candidates],
        script=explorer_script(),
    )
    with writable(path, "the report") as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _section(
    candidate: CandidateResult, candidates: Sequence[CandidateResult], address: Callable[[Any], str]
) -> dict[str, Any]:
    sweep, evaluation, advice = candidate.sweep, candidate.evaluation, candidate.advice
    curves, name = sweep._picture(advice), sweep._plotted
    trust = None
    if not all(isnan(outcome.confidence) for outcome in evaluation._outcomes):
        with suppress(InputError):
            found = evaluation.calibration()
            trust = {
                "picture": address(found.plot()),
                "rows": found._summary(),
                "notes": found.notes,
            }
    several = len(advice._curves or ()) > 1 and advice._point is not None
    return {
        "heading": candidate.heading,
        "advice": str(advice),
        "certified": advice.certified,
        "tables": advice._tables(),
        "notes": candidate.notes,
        "setting": candidate.setting,
        "fields": evaluation._fields.rows() if evaluation._fields.names else [],
        "curves": curves and address(curves),
        "frontier": several and address(advice._plot("The settings that were weighed")),
        "held": candidate.held,
        "ways": _ways(candidate),
        "view": name and explorer_view(sweep, name, evaluation.params),
        "graph": None if name else evaluation.draw().svg,
        "faults": _diagnosis(candidate, candidates)._entries(),
        "thresholds": sweep._summary(most=21),
        "metrics": evaluation._summary(),
        "calibration": trust,
        "errors": _errors(evaluation, address) if evaluation._labelled else None,
        "nodes": [
            frame_rows(evaluation.by_node().nlargest(_MOST_ROWS, "visits")),
            frame_rows(evaluation.loops().head(_MOST_ROWS)),
        ],
    }


def _errors(evaluation: Evaluation, address: Callable[[Any], str]) -> dict[str, Any]:
    labels = evaluation.by_label()
    worst = f"The worst {_MOST_ROWS} labels" if len(labels) > _MOST_ROWS else "Labels, worst first"
    return {
        "confusion": address(evaluation.plot_confusion()),
        "failures": [
            ("Commonest confusions", frame_rows(evaluation.confusions())),
            (worst, frame_rows(labels.head(_MOST_ROWS))),
            *((f"By {column}", frame_rows(table)) for column, table in _slices(evaluation)),
        ],
        "listed": [
            ("Most confident mistakes", _traced(evaluation, evaluation.mistakes(_MOST_TRACES))),
            ("Likely label errors", _traced(evaluation, evaluation.label_errors(_MOST_TRACES))),
        ],
    }


def _ways(candidate: CandidateResult) -> list[list[str]]:
    """Other recommendations, as far as they take no new request. Each is certified alone."""
    sweep, advice = candidate.sweep, candidate.advice
    was_planned = any(curve.order for curve in (advice._curves or {}).values())
    if candidate.partial or was_planned or not sweep._is_gate(sweep._plotted):
        return []
    if not candidate.evaluation._labelled:
        return []
    plain = Goal(advice.max_error if advice.max_human is None else None, advice.delta)
    target, cap = f"{100 * (plain.max_error or 0):g}%", advice.max_human or _SAMPLE_CAP
    goals = {f"{target} wrong labels": plain}
    labels = set(sweep._scored.truths) - {""}
    if len(set(map(sweep._scored.scoring.route_of, labels))) < len(labels):
        goals[f"{target} wrong routes"] = replace(plain, error="route")
    goals |= {
        f"{target} wrong labels, per class": replace(plain, per_class=True),
        f"{100 * cap:g}% to people": Goal(None, advice.delta, max_human=cap),
        "least cost": Goal(None, advice.delta, least_cost=True),
    }
    rows = [["aim", "setting", "auto", "error", "total cost", "certified"]]
    with sweep._scored.runner.meter.closed():
        for aim, goal in goals.items():
            with suppress(InputError):  # Not every workflow can take a threshold for each label.
                found, stop = sweep._advice(goal)
                if stop:
                    rows.append([aim, "takes more requests: ask for it", "-", "-", "-", "-"])
                else:
                    shares = (metric_text(x, "rate") for x in (found.auto_rate, found.auto_error))
                    cost = "-" if found.total_cost is None else money(found.total_cost)
                    promise = f"yes, within {found._aim}" if found.certified else "no"
                    rows.append([aim, shorten(found._setting, 50) or "-", *shares, cost, promise])
    return rows


def _diagnosis(candidate: CandidateResult, candidates: Sequence[CandidateResult]) -> Diagnosis:
    """The baseline is a rival only if it is a candidate, since fitting it takes time."""
    scored, current = candidate.sweep._scored, candidate.evaluation._outcomes
    rivals = {} if candidate.partial else rival_hits(scored, current, ["keywords"])
    for other in candidates if rivals else ():
        if other is not candidate and other.name in _FREE_RIVALS and not other.partial:
            rivals[other.name] = other.evaluation.tickets["correct"].dropna().to_numpy(bool)
    target = candidate.advice.max_error if candidate.advice.max_human is None else None
    found = faults(scored, candidate.sweep._outcomes, current, target or 0.05, rivals)
    return Diagnosis(found, candidate.heading)


def _slices(evaluation: Evaluation) -> list[tuple[str, pd.DataFrame]]:
    """The first few columns that sort the tickets into a handful of groups."""
    others = evaluation._finished.drop(columns=["id", "text", "label"]).iloc[:, :50]
    few = [name for name, cells in others.items() if 1 < cells.astype(str).nunique() <= 8]
    shown = ["n", "accuracy", "auto_rate", "auto_error", "total_cost"]
    return [
        (str(name), evaluation.by(str(name))[shown]) for name in few[:3] if isinstance(name, str)
    ]


def _traced(evaluation: Evaluation, tickets: pd.DataFrame) -> list[tuple[str, str, str]]:
    places = {row: place for place, row in enumerate(evaluation.tickets.index)}
    return [
        (
            shorten(f"{t['label']} → {t['predicted']} ({t['confidence']:.3g})", 100),
            shorten(f"{t['id']}: {t['text']}", 300),
            evaluation._restated(evaluation._outcomes[places[row]].run)._repr_html_(),
        )
        for row, t in tickets.iterrows()
    ]
