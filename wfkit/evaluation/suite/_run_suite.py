"""Running a suite: each candidate on the same tickets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from wfkit._errors import InputError, ModelUnavailable, listing
from wfkit._paths import suite_path
from wfkit.display._shown import Shown
from wfkit.engine.runtime._environment import Models
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._result import raise_or_warn, reason
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation._sweep import FIRST_STAGES, Sweep
from wfkit.evaluation.cluster._connect import Cluster
from wfkit.evaluation.estimate._estimate import Estimate, estimate
from wfkit.evaluation.recommend._recommendation import OFF
from wfkit.evaluation.report._case_rows import score_rows
from wfkit.evaluation.report._model_rows import model_rows
from wfkit.evaluation.runner._grid import THRESHOLDS, Grid
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.evaluation.suite._candidate_result import (
    CandidateResult,
    Measured,
    shared_notes,
)
from wfkit.evaluation.suite._format import read_suite
from wfkit.evaluation.suite._gates import GateResult, gate_summary
from wfkit.evaluation.suite._plan import PlannedCandidate, SuitePlan, plan_suite


@dataclass(frozen=True, repr=False)
class SuiteResult(Shown):
    """The result of `run_suite`: `.passed`, `.gates`, and each model's `.evaluations`."""

    _plan: SuitePlan
    _results: list[Measured]
    _gate_results: list[GateResult]
    """A run that stopped early is not judged."""
    _stop: StopCause | None = None
    """What ended the run early. The results are those made until then."""

    @property
    def passed(self) -> bool:
        """Whether it ran to its end and met every gate."""
        return not self._stop and all(gate.passed for gate in self._gate_results)

    @property
    def gates(self) -> pd.DataFrame:
        """A row for each model and gate, with what was seen."""
        return pd.DataFrame(self._gate_results, columns=list(GateResult._fields))

    @property
    def evaluations(self) -> dict[str, Evaluation]:
        """By the model's name."""
        return {found.name: found.evaluation for found in self._results}

    @property
    def notes(self) -> list[str]:
        """What to know about the tickets and the assumed costs. Evaluations have their own."""
        notes = list(self._plan.notes)
        if self._stop:
            notes.insert(0, self._stop_note)
        return shared_notes(notes, self._swept) if self._swept else notes

    @property
    def _stop_note(self) -> str:
        missing = [later.name for later in self._plan.candidates[len(self._results) :]]
        lost = f" There are no figures for {listing(missing)}." if missing else ""
        return f"Stopped early. {reason(self._stop)}{lost}" if self._stop else ""

    @property
    def _gate_note(self) -> str:
        """Where the gates were judged, if that is not where the figures are shown."""
        for found in self._swept:
            if found.shown is not found.evaluation:
                return (
                    f"Unless a gate names another setting, it is judged at "
                    f"{found.setting(found.evaluation)}, the default."
                )
        return ""

    @property
    def _swept(self) -> list[CandidateResult]:
        return [found for found in self._results if isinstance(found, CandidateResult)]

    @property
    def _title(self) -> str:
        return self._plan.title

    def _summary(self) -> list[list[str]]:
        return model_rows(self._swept) if self._swept else score_rows(self._results)

    def _footnotes(self) -> list[str]:
        failed = [
            f"{result.candidate} failed {result.gate}: {result.seen}."
            for result in self._gate_results
            if not result.passed
        ]
        return (
            [gate_summary(self._gate_results), *failed, *self.notes]
            if self._gate_results
            else self.notes
        )


def run_suite(
    suite: str | os.PathLike[str], llm: Models = None, *, cluster: Cluster = None
) -> SuiteResult:
    """Run a suite's file, or the bundled suite of this name, and judge its gates.

    `llm` replaces its candidates, and is held to the suite's own gates. `cluster` is a Dask
    client, or a scheduler's address.
    """
    path = suite_path(suite)
    result = run_plan(plan_suite(read_suite(path), path.parent, llm), cluster)
    raise_or_warn(result._stop, result)
    return result


def estimate_suite(plan: SuitePlan) -> list[tuple[str, Estimate]]:
    grid: dict[str, Sequence[float]] = {"threshold": plan.suite.thresholds or THRESHOLDS}
    if plan.goal.cascade and "cheap_threshold" in plan.flow.params:
        grid["cheap_threshold"] = [*FIRST_STAGES, OFF]
    swept = grid if plan.sweeps else None
    estimated = partial(estimate, params=plan.params, grid=swept, columns=plan.options.columns)
    return [(e.name, estimated(plan.flow, plan.tickets, e.llm)) for e in plan.candidates]


def run_plan(plan: SuitePlan, cluster: Cluster = None) -> SuiteResult:
    """A stop is raised if a rerun will not mend it, or if there is nothing to show."""
    results: list[Measured] = []
    stop: StopCause | None = None
    for candidate in plan.candidates:
        spent = sum(f.result.spent or 0 for f in results if not f.result.simulated)
        budget = plan.suite.budget and max(plan.suite.budget - spent, 0)
        options = replace(plan.options, budget=budget, cluster=cluster)
        try:
            result, stop = _run_candidate(plan, candidate, options)
            results.append(result)
        except (ModelUnavailable, KeyboardInterrupt) as at_once:
            stop = at_once
        if stop and not (results and (isinstance(stop, KeyboardInterrupt) or stop._resumable)):
            raise stop
        if stop:
            return SuiteResult(plan, results, [], stop)
    gate_results = [
        GateResult(result.heading, gate.name, *gate.judge(result))
        for candidate, result in zip(plan.candidates, results, strict=True)
        for gate in candidate.gates
    ]
    return SuiteResult(plan, results, gate_results)


def _run_candidate(
    plan: SuitePlan, candidate: PlannedCandidate, options: EvaluationOptions
) -> tuple[Measured, StopCause | None]:
    suite = plan.suite
    scored = ScoredRuns.of(plan.flow, plan.tickets, candidate.llm, options)
    if not plan.sweeps:
        evaluation = Evaluation(scored, plan.flow._with_defaults(plan.params))
        metrics, stop = evaluation.metrics, evaluation._completion.stop
        # A model so poor that no case completes is for the gates to judge.
        if metrics["failure_rate"] == 1 and not (
            stop or (candidate.gates and metrics["llm_calls"])
        ):
            raise InputError(f"No case completed. {evaluation._outcomes[0].error}")
        return Measured(candidate.name, evaluation, candidate.limits), stop
    swept = Sweep(scored, Grid({"threshold": suite.thresholds or THRESHOLDS}), plan.params)
    evaluation = swept._near(threshold=plan.params["threshold"])
    if not swept.partial and (swept.table["failure_rate"] == 1).all():
        raise InputError(f"No ticket completed. {evaluation._outcomes[0].error}")
    advice, stop = swept._advice(plan.goal, stop=evaluation._completion.stop)
    is_named = bool(suite.policy) or suite.threshold is not None
    found = CandidateResult(candidate.name, evaluation, candidate.limits, swept, advice, is_named)
    return found, stop
