"""The models of a run side by side, and each one's settings, as rows of text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfkit._errors import counted
from wfkit.display._quantities import error_text
from wfkit.display._text import metric_text, money, shorten_apart
from wfkit.engine._state import same
from wfkit.evaluation.analysis._paired import accuracy_verdict, mcnemar
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._mistakes import by_queue
from wfkit.evaluation.recommend._recommendation import recommendation, short_threshold
from wfkit.evaluation.recommend._wording import queue_rows
from wfkit.evaluation.report._figures import Tally, wrong_words
from wfkit.evaluation.runner._param_region import is_number
from wfkit.evaluation.suite._candidate_result import CandidateResult


def model_names(candidates: Sequence[CandidateResult]) -> list[str]:
    """Their headings, with numbers if two are alike."""
    names = [candidate.heading for candidate in candidates]
    if len(set(names)) == len(names):
        return names
    return [f"{number}. {name}" for number, name in enumerate(names, 1)]


def model_rows(candidates: Sequence[CandidateResult]) -> list[list[str]]:
    """A row for each candidate, at the setting at which it is shown."""
    error = candidates[0].advice.error
    header = ["model", "certified", "threshold", "automated", wrong_words(error), "accuracy"]
    rows = [[*header, "cost per 1,000"]]
    names = shorten_apart(model_names(candidates), 60)
    for name, candidate in zip(names, candidates, strict=True):
        tally, accuracy = Tally(candidate.shown, error), candidate.shown.metrics["accuracy"]
        cost = tally.cost_of_thousand
        cost += "" if tally.is_priced or tally.cost is None else " + model"
        figures = tally.automated, tally.error, error_text(accuracy, 1), cost
        rows.append([name, _certified(candidate), _value(candidate.setting()), *figures])
    return rows


def _value(setting: str) -> str:
    return setting.replace("a threshold for each", "by").removeprefix("threshold ")


def _certified(candidate: CandidateResult) -> str:
    advice = candidate.advice
    if not advice.certified:
        return "no"
    if candidate.result.simulated:
        return "simulated"
    return f"at {_value(advice._setting)}" if candidate.is_named else "yes"


class PairVerdict(NamedTuple):
    """Which of two models is more accurate, and the test behind that."""

    sentence: str
    statistics: str


def pair_verdict(candidates: Sequence[CandidateResult], one: int, other: int) -> PairVerdict:
    """The candidates have the same tickets. Copies of a ticket count once in the test."""
    names, sides = model_names(candidates), [candidates[one], candidates[other]]
    if any(side.evaluation.partial for side in sides):
        return PairVerdict(f"{names[one]} and {names[other]} did not both finish.", "")
    scored, tables = sides[0].result._scored, [s.result._scored.metric_table() for s in sides]
    pairs = [(table, side.shown._rows) for table, side in zip(tables, sides, strict=True)]
    if not scored.labelled:
        first, second = (table.each(lambda o: o.predicted or "")[rows] for table, rows in pairs)
        differ = counted(int((first != second).sum()), "ticket")
        return PairVerdict(f"{names[one]} and {names[other]} give {differ} different labels.", "")
    first, second = (table.right[rows] for table, rows in pairs)
    gained, lost = first & ~second, second & ~first
    p = mcnemar(int(lost[scored.distinct].sum()), int(gained[scored.distinct].sum()))
    sentence = accuracy_verdict(names[one], names[other], int(gained.sum()), int(lost.sum()), p)
    return PairVerdict(sentence, f"{names[one]} against {names[other]}: McNemar's p is {p:.2g}.")


def verdicts(candidates: Sequence[CandidateResult], best: CandidateResult) -> list[PairVerdict]:
    """The best candidate against each other one. A simulated model is no measure of a real one."""
    one = next(place for place, candidate in enumerate(candidates) if candidate is best)
    return [
        pair_verdict(candidates, one, place)
        for place, other in enumerate(candidates)
        if other is not best and other.result.simulated == best.result.simulated
    ]


def threshold_rows(candidate: CandidateResult, most: int) -> list[list[str]]:
    """Some points of the grid, with the advice's own among them if it lies on the same line."""
    sweep, advice, advised = candidate.sweep, candidate.advice, candidate.advised
    name, grid = advice._parameter, sweep._grid
    if advised is None or advice._point is None or list(grid.axes) != [name] or held(candidate):
        return sweep._summary(most)
    value, values = advised.params[name], grid.axes[name]
    if not is_number(value):
        return sweep._summary(most)
    picks = np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))
    points = {values[i]: (values[i], sweep._metrics[i]) for i in picks}
    mark = "uncertified" if advice.threshold is None else "recommended"
    points[value] = f"{short_threshold(*advice._point)} ({mark})", advised.metrics
    shown = [points[key] for key in sorted(points)]
    return sweep._rows_of([{name: text} for text, _ in shown], [metrics for _, metrics in shown])


def held(candidate: CandidateResult) -> str:
    """The parameters off the grid that the advice changes, at the values that the grid keeps."""
    kept, point = candidate.evaluation.params, candidate.advice._point
    return ", ".join(
        f"{name} {kept[name]!r:.40}"
        for name, value in (point.curve.params.items() if point else ())
        if name not in (*candidate.sweep._grid.axes, candidate.advice._parameter)
        and not same(value, kept.get(name))
    )


def weighed_rows(candidate: CandidateResult) -> list[list[str]]:
    """The best that each setting of the other parameters gives, if several were weighed."""
    advice = candidate.advice
    curves = advice._curves or {}
    if len(curves) < 2 or advice.max_human is not None:
        return []
    goal = Goal(advice.max_error, advice.delta / len(curves), least_cost=bool(advice._cost))
    header = ["setting", "certified", advice._parameter, "automated", wrong_words(advice.error)]
    rows = [[*header, "cost per ticket"]]
    for name, curve in curves.items():
        best = recommendation([curve], advice.n, goal, advice._parameter)
        shares = (metric_text(share, "rate") for share in (best.auto_rate, best.auto_error))
        value, cost = "-", "-"
        if best._point:
            value = "by label" if curve.by_label else short_threshold(*best._point)
            cost = money(best.total_cost)
        rows.append([name, "yes" if best.certified else "no", value, *shares, cost])
    return rows


def shown_queue_rows(candidate: CandidateResult, whole: bool = False) -> list[list[str]]:
    """Where the labelled tickets go, at the setting that is shown."""
    scored, rows = candidate.result._scored, candidate.shown._rows
    rows = rows[scored.metric_table().labelled[rows]]
    return queue_rows(by_queue(scored, rows), whole) if len(rows) else []
