"""Choosing a setting from whole runs of a workflow, so that checks and limits count."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import InputError, ModelUnavailable, counted
from wfkit._progress import progress
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.recommend._bounds import BoundCounts
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._mistakes import by_queue, check_goal, errors_of, judged_by, routed
from wfkit.evaluation.recommend._per_class import Gated, nested_thresholds
from wfkit.evaluation.recommend._recommendation import Recommendation, recommendation
from wfkit.evaluation.recommend._threshold_tests import Curve, CurveCosts, TestOrder, error_bound
from wfkit.evaluation.runner._coverage import Coverage
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._ticket_runs import GridLines
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.models._digest import digest

_MOST_PINNED_CANDIDATES = 101
_TUNING_SHARE = 0.3


@progress("Testing thresholds")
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
    check_goal(scored, goal)
    scored, remarks = _without_accepted_suggestions(scored, observed)
    nothing = Recommendation(False, None, goal.max_error, goal.delta, 0, simulated=scored.simulated)
    if not scored.distinct:
        return replace(
            nothing, _withheld="no ticket has a label. `wfkit label` collects some."
        ), None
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
        return replace(nothing, partial=True), stopped
    if unsound := scored.runner.unsound:
        return replace(nothing, _withheld=f"the sweep is unsound. {unsound}"), None
    advice = recommendation([c._replace(order=order) for c in curves], len(tested), goal, name)
    queues = None
    if point := advice._point:
        setting = {**point.curve.params, name: point.curve.thresholds[point.at]}
        queues = by_queue(scored, _cover(scored, GridLines([setting])).at(0)[tested])
    return replace(
        advice,
        simulated=scored.simulated,
        _workflow=scored.runner.flow.name,
        _tuned_on=scored.steady_parts(observed),
        _judged_by=judged_by(scored.runner.flow, scored.options, scored.masked),
        _remarks=remarks,
        _opinions=_opinions(scored, observed, set(tested)),
        _queues=queues,
    ), None


def _without_accepted_suggestions(
    scored: ScoredRuns, observed: Sequence[Outcome]
) -> tuple[ScoredRuns, tuple[str, ...]]:
    """Corrections that all side with the model are its own suggestions, and so no evidence."""
    before = scored.runner.tickets["label"].tolist()
    changed = {row for row, label in enumerate(before) if label and label != scored.truths[row]}
    if not changed or any(
        o.row in changed and o.predicted != scored.truths[o.row] for o in observed
    ):
        return scored, ()
    remark = (
        f"The test used the old labels of {counted(len(changed), 'ticket')}, since every "
        "correction sides with the model. For a blind second look, use wk.label."
    )
    kept = {name: s for name, s in scored.scores.items() if name not in scored.scoring.scorers}
    return ScoredRuns(scored.runner, scored.scoring, None, kept), (remark,)


def holds_at(scored: ScoredRuns, rows: NDArray[np.intp], goal: Goal) -> tuple[bool, str]:
    """Test a setting that was named beforehand. `rows` are its outcomes, one for each ticket."""
    check_goal(scored, goal)
    rows, max_error = rows[scored.distinct], goal.max_error or 0
    tests = [("wrong", max_error, *errors_of(scored, goal.error))]
    tests += [(f"{b.tickets} {b.mistake}", b.limit, *b.flags(routed(scored))) for b in goal.bounds]
    held, seen = not scored.runner.unsound, []
    for words, limit, among, mistakes in tests:
        size, wrong = int(among[rows].sum()), int(mistakes[rows].sum())
        bound = error_bound(wrong, size, goal.delta)
        held &= bound <= limit
        seen.append(
            f"{wrong:,} of {size:,} {words} certifies {bound:.1%}, for a target of {limit:.1%}"
        )
    return held, scored.runner.unsound or "; ".join(seen)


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
            wrong = route(said) != route(truth) if goal.error == "route" else said != truth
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
    coverage, table = _cover(scored, lines), scored.metric_table()
    tested, llm_cost, n = np.isin(table.row, rows), np.nan_to_num(table.llm_cost), len(rows)

    def summed(values: NDArray[Any]) -> NDArray[Any]:
        """By base and falling threshold."""
        sums = coverage.tally(values * tested).reshape(len(bases), -1)[:, ::-1]
        return sums.astype(int) if values.dtype == bool else sums

    auto, (judged, wrong) = summed(table.auto), map(summed, errors_of(scored, goal.error))
    bounded = {bound: [*map(summed, bound.flags(routed(scored)))] for bound in goal.bounds}
    total, calls = (
        summed(llm_cost + np.nan_to_num(table.handling_cost)).clip(0),
        summed(table.llm_calls),
    )
    human_cost = scored.scoring.human_cost
    running = summed(llm_cost + human_cost * ~table.auto).clip(0)
    priced = not np.isnan(table.llm_cost[coverage.outcome]).any()
    return [
        Curve(
            rising[::-1],
            auto[i],
            wrong[i],
            base,
            CurveCosts(total[i] / n, running[i] / n, calls[i] / n, priced, human_cost),
            judged=None if (judged[i] == auto[i]).all() else judged[i],
            bounds=[BoundCounts(b, size[i], bad[i]) for b, (size, bad) in bounded.items()],
        )
        for i, base in enumerate(bases)
    ]


def _cover(scored: ScoredRuns, lines: GridLines) -> Coverage:
    coverage, (_, stop) = scored.runner.cover(lines)
    if stop:
        raise stop
    return coverage
