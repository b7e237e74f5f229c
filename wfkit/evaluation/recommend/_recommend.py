"""Choosing a setting from whole runs of a workflow, so that checks and limits count."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from wfkit._errors import InputError, ModelUnavailable
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._per_class import Gated, nested_thresholds
from wfkit.evaluation.recommend._recommendation import Recommendation, recommendation
from wfkit.evaluation.recommend._threshold_tests import Curve, CurveCosts, TestOrder
from wfkit.evaluation.runner._coverage import Coverage
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._ticket_runs import GridLines
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.models._digest import digest

_MOST_PINNED_CANDIDATES = 101
_TUNING_SHARE = 0.3


def recommend(
    scored: ScoredRuns,
    observed: Sequence[Outcome],
    bases: Sequence[Mapping[str, Any]],
    name: str,
    goal: Goal,
    stop: StopCause | None,
    rising: Sequence[float] = (),
    order: TestOrder | None = None,
) -> tuple[Recommendation, StopCause | None]:
    """Test parameter `name` at each of `bases`, the settings of the others, which share `delta`.

    `rising` are the values to try, in place of the confidences that were observed. `order` says how
    to test them, if both were fixed before these tickets were seen.
    After a `stop`, earlier or here, nothing is certified: the tickets that finish first are the
    quick and cheap ones, and a user may have stopped because the figures looked good.
    """
    try:
        if stop:
            raise stop
        if goal.cascade:
            # The grid may never have led some tickets to this gate.
            coverage = _cover(scored, GridLines(bases, name, [0.0]))
            observed = [scored.runner.outcomes[number] for number in np.unique(coverage.outcome)]
        if goal.per_class:
            curves, tested = _by_label(scored, observed, bases, name, goal)
        else:
            tested = scored.distinct
            rising = rising or _candidates(observed, name, set(tested))
            curves = _curves(scored, GridLines(bases, name, rising), bases, rising, tested, goal)
    except (ModelUnavailable, KeyboardInterrupt) as stopped:
        unknown = Recommendation(False, None, goal.max_error, goal.delta, 0, partial=True)
        return replace(unknown, simulated=scored.simulated), stopped
    if unsound := scored.runner.unsound:
        withheld = Recommendation(False, None, goal.max_error, goal.delta, 0, _withheld=unsound)
        return replace(withheld, simulated=scored.simulated), None
    curves = [curve._replace(order=order) for curve in curves]
    return replace(
        recommendation(curves, len(tested), goal, name),
        simulated=scored.simulated,
        _workflow=scored.runner.flow.name,
        _tuned_on=scored.steady_parts(observed),
        _masked=scored.masked,
        _opinions=_opinions(scored, observed, set(tested)),
    ), None


def _opinions(scored: ScoredRuns, observed: Sequence[Outcome], rows: set[int]) -> pd.DataFrame:
    """The model's first answer on each of these tickets, unless its provider failed."""
    answers = {
        o.row: (o.predicted, o.confidence)
        for o in observed
        if o.row in rows and not o.provider_failed
    }
    table = pd.DataFrame(answers.values(), list(answers), ["predicted", "confidence"])
    table = table.astype({"confidence": float}).join(scored.tickets[["text", "label"]])
    return table.assign(correct=table["predicted"] == table["label"]).sort_index()


def _candidates(observed: Sequence[Outcome], name: str, rows: set[int]) -> list[float]:
    """The scores that these tickets brought to the parameter's gates, rising."""
    outcomes = [outcome for outcome in observed if outcome.row in rows]
    scores = {score for outcome in outcomes for gate, score in outcome.scores if gate == name}
    if not any(name in outcome.region.pins for outcome in outcomes):
        return sorted(scores)
    # A workflow that reads the value needs a run per ticket and candidate, so take fewer.
    rising = sorted(scores or {o.confidence for o in outcomes if not isnan(o.confidence)})
    picks = np.linspace(0, len(rising) - 1, min(len(rising), _MOST_PINNED_CANDIDATES))
    return [rising[round(pick)] for pick in picks]


def _by_label(
    scored: ScoredRuns,
    observed: Sequence[Outcome],
    bases: Sequence[Mapping[str, Any]],
    name: str,
    goal: Goal,
) -> tuple[list[Curve], list[int]]:
    if any(name in outcome.region.pins for outcome in observed):
        raise InputError(
            f'The workflow reads "{name}" from ctx.params, so it must be one number. For a '
            f'threshold by label, compare only with ctx.passes(score, "{name}").'
        )
    texts = scored.tickets["text"].tolist()
    shuffled = sorted(scored.distinct, key=lambda row: digest(texts[row]))
    cut = round(_TUNING_SHARE * len(shuffled))
    tuning, tested = shuffled[:cut], shuffled[cut:]
    curves = []
    for base in bases:
        numbers = _cover(scored, GridLines([base], name, [0.0])).at(0)
        gated = [_gated(scored, scored.runner.outcomes[number], name, goal) for number in numbers]
        learnt, unread = ([g for row in rows if (g := gated[row])] for rows in (tuning, tested))
        rising = nested_thresholds(learnt, unread, scored.truths)[::-1]
        lines = GridLines([{**base, name: mapping} for mapping in rising])
        curves += _curves(scored, lines, [base], rising, tested, goal)
    return curves, tested


def _gated(scored: ScoredRuns, outcome: Outcome, name: str, goal: Goal) -> Gated | None:
    for kind, node, _, data in outcome.run.events:
        if kind == "human":
            break
        if kind == "gate" and data["name"] == name and data["score"] is not None:
            if data["label"] is None:
                raise InputError(
                    f'Node "{node}" gates a score without a label. Write ctx.state["label"] '
                    "first, or give ctx.passes a label=."
                )
            said, truth = data["label"], scored.truths[outcome.row]
            route = scored.scoring.route_of
            wrong = said != truth if goal.error == "label" else route(said) != route(truth)
            return Gated(said, data["score"], wrong)
    return None


def _curves(
    scored: ScoredRuns,
    lines: GridLines,
    bases: Sequence[Mapping[str, Any]],
    rising: Sequence[Any],
    rows: Sequence[int],
    goal: Goal,
) -> list[Curve]:
    """A curve for each base, from what these tickets do along its part of the lines."""
    if not rising:
        return [Curve([], np.zeros(0, int), np.zeros(0, int), base) for base in bases]
    coverage, metric_table = _cover(scored, lines), scored.metric_table()
    tested, llm_cost = np.isin(metric_table.row, rows), np.nan_to_num(metric_table.llm_cost)
    auto, wrong, total, running, calls = (
        coverage.tally(values * tested).reshape(len(bases), -1)[:, ::-1]
        for values in (
            metric_table.auto,
            metric_table.wrong if goal.error == "label" else metric_table.misrouted,
            llm_cost + metric_table.handling_cost,
            llm_cost + scored.scoring.human_cost * ~metric_table.auto,
            metric_table.llm_calls,
        )
    )
    priced, n = not np.isnan(metric_table.llm_cost[coverage.outcome]).any(), len(rows)
    return [
        Curve(
            rising[::-1],
            auto[i].astype(int),
            wrong[i].astype(int),
            base,
            CurveCosts(
                total[i].clip(0) / n,
                running[i].clip(0) / n,
                calls[i] / n,
                priced,
                scored.scoring.human_cost,
            ),
        )
        for i, base in enumerate(bases)
    ]


def _cover(scored: ScoredRuns, lines: GridLines) -> Coverage:
    coverage, (_, stop) = scored.runner.cover(lines)
    if stop:
        raise stop
    return coverage
