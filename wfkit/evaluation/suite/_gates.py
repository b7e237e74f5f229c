"""A suite's gates: what each candidate must meet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wfkit._errors import InputError, counted, suggestion
from wfkit.engine._policy import Policy
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._rescore import rescored
from wfkit.evaluation.analysis._compare import Comparison
from wfkit.evaluation.metrics._definitions import METRICS
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._recommend import holds_at
from wfkit.evaluation.storage._result_file import load_result
from wfkit.evaluation.suite._candidate_result import CandidateResult, Limits, Measured
from wfkit.evaluation.suite._format import GateSection


class Gate(NamedTuple):
    """One condition that a candidate must meet."""

    name: str
    judge: Callable[[Measured], tuple[bool, str]]
    """Whether it passed, and what was seen."""


class GateResult(NamedTuple):
    """Whether a candidate passed a gate, and what was seen."""

    candidate: str
    gate: str
    passed: bool
    seen: str


def gate_rows(gate_results: Sequence[GateResult]) -> list[list[str]]:
    """Those that failed come first."""
    ordered = sorted(gate_results, key=lambda judged: judged.passed)
    rows = [["pass" if g.passed else "FAIL", g.candidate, g.gate, g.seen] for g in ordered]
    return [["result", "model", "gate", "seen"], *rows]


def gate_summary(gate_results: Sequence[GateResult]) -> str:
    failed = sum(not judged.passed for judged in gate_results)
    gates = counted(len(gate_results), "gate")
    return f"{failed} of {gates} failed." if failed else f"{len(gate_results)} of {gates} passed."


def limits_of(wanted: GateSection) -> Limits:
    floors, ceilings = wanted.floors, wanted.ceilings
    return {name: (floors.get(name), ceilings.get(name)) for name in floors | ceilings}


def gates_of(
    wanted: GateSection, metrics: Sequence[str], goal: Goal, pinned: bool, flow: Workflow
) -> list[Gate]:
    """Checked, and with the saved result read, before anything is spent.

    `pinned` is whether the suite names the setting to ship, by a threshold or a policy.
    """
    saved = wanted.no_regression
    for name in (*wanted.floors, *wanted.ceilings, *(saved.metrics if saved else ())):
        if name not in metrics:
            raise InputError(f'gates: there is no metric "{name}". {suggestion(name, metrics)}')
    for name, limit in (*wanted.floors.items(), *wanted.ceilings.items()):
        metric = METRICS.get(name)
        if metric and (metric.kind == "rate" or metric.at_most_one) and limit > 1:
            raise InputError(f"gates: {name} is a share, so write {limit:g}% as {limit / 100:g}.")
    gates = [
        Gate(f"{name} at {word} {limit:g}", partial(_within, name, limit, sign))
        for limits, word, sign in ((wanted.floors, "least", 1), (wanted.ceilings, "most", -1))
        for name, limit in limits.items()
    ]
    if wanted.certified:
        if goal.max_error is None:
            raise InputError("gates: certified needs max_error, the error to certify.")
        judge = partial(_holds, goal) if pinned or wanted.policy else _certified
        gates.append(Gate("certified", judge))
    if wanted.policy:
        flow._check_declared(params := Policy.load(wanted.policy).params)
        gates = [Gate(f"{g.name} under the policy", partial(_under, params, g)) for g in gates]
    if saved:
        for name in saved.metrics:
            if name in METRICS and METRICS[name].statistic:
                raise InputError(f"gates: {name} has no paired test. Give it a floor instead.")
        for name in set(saved.metrics).difference(METRICS, wanted.floors, wanted.ceilings):
            raise InputError(
                f"gates: give {name} a floor if more of it is better, or else a ceiling, so that "
                "no_regression knows which way is worse."
            )
        result, file = load_result(saved.against), Path(saved.against).name
        before = result if isinstance(result, Evaluation) else result._near()
        gates += [
            Gate(f"{name} no worse than in {file}", partial(_no_worse, name, before))
            for name in saved.metrics
        ]
    return gates


def _under(params: Mapping[str, Any], gate: Gate, candidate: Measured) -> tuple[bool, str]:
    shown = candidate.evaluation
    judged = Evaluation(shown._scored, {**shown.params, **params}, shown._completion)
    if judged._completion.stop:
        raise judged._completion.stop
    return gate.judge(replace(candidate, evaluation=judged))


def _certified(candidate: Measured) -> tuple[bool, str]:
    assert isinstance(candidate, CandidateResult)  # A suite of cases is refused this gate.
    return candidate.advice.certified, candidate.advice._headline


def _holds(goal: Goal, candidate: Measured) -> tuple[bool, str]:
    """A setting that was named beforehand takes one exact test."""
    return holds_at(candidate.result._scored, candidate.evaluation._rows, goal)


def _within(name: str, limit: float, sign: int, candidate: Measured) -> tuple[bool, str]:
    """A figure that is unknown passes no gate."""
    value = candidate.evaluation.metrics.get(name)
    if value is None:
        return False, "unknown"
    metric = candidate.result._scored.metric_table().definitions[name]
    return sign * (value - limit) >= -1e-12, metric.text(value)


def _no_worse(name: str, before: Evaluation, candidate: Measured) -> tuple[bool, str]:
    now, scored = candidate.evaluation, candidate.result._scored
    if name in METRICS and METRICS[name].needs_label and not now._labelled:
        return False, "unknown"
    # Under today's labels and costs, so that only the workflow and the model can differ.
    names = "human_cost", "error_cost", "out_of_scope"
    today = {key: value for key in names if (value := getattr(scored.scoring, key)) is not None}
    try:
        rescoring = rescored(before._scored, today, None, scored.tickets, {})
    except InputError:
        return False, "the saved result has none of these tickets"
    alike = before._on(rescoring)
    comparison = Comparison({"before": alike, "now": now})
    shared, fewer = len(comparison._places), min(len(alike._rows), len(now._rows))
    if 2 * shared < fewer:
        return False, f"the two results share only {shared:,} of {fewer:,} tickets"
    if name not in comparison._common:
        return False, "one of the two results has no such metric"
    row, metric = comparison._paired("now", name), scored.metric_table().definitions[name]
    values = " to ".join(metric.text(row[key]) for key in ("first", "value"))
    if row["difference"] != row["difference"]:
        return row["first"] != row["first"], f"from {values}"
    floor, ceiling = candidate.limits.get(name, (None, None))
    better = metric.better or ("lower" if floor is None and ceiling is not None else "higher")
    worse = row["difference"] > 0 if better == "lower" else row["difference"] < 0
    interval = " to ".join(metric.change_text(row[key]) for key in ("low", "high"))
    seen = f"from {values} ({interval}) on {counted(shared, 'ticket')}"
    return not (worse and row["significant"]), seen
