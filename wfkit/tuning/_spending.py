"""Several evaluations under one budget."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from wfkit.engine._workflow import Workflow
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.models._protocol import Model


class Spending:
    """Gives each evaluation what the earlier ones have left of the budget."""

    def __init__(self, options: EvaluationOptions, params: Mapping[str, object] | None) -> None:
        self.options, self._params = options, params
        self._runs: list[ScoredRuns] = []

    @property
    def requests_sent(self) -> int:
        return sum(runs.runner.meter.requests_sent for runs in self._runs)

    @property
    def spent(self) -> float | None:
        """None if a cost is unknown."""
        amounts = [runs.runner.meter.spent for runs in self._runs]
        return None if None in amounts else sum(filter(None, amounts), 0.0)

    def runs(
        self, flow: Workflow, tickets: pd.DataFrame, llm: Model, options: EvaluationOptions
    ) -> ScoredRuns:
        if options.budget is not None:
            options = replace(options, budget=max(options.budget - (self.spent or 0), 0))
        self._runs.append(ScoredRuns.of(flow, tickets, llm, options))
        return self._runs[-1]

    def evaluate(
        self, flow: Workflow, tickets: pd.DataFrame, llm: Model, options: EvaluationOptions
    ) -> Evaluation:
        """A stop is raised, since tuning on the tickets that finished first would be biased."""
        runs = self.runs(flow, tickets, llm, options)
        evaluation = Evaluation(runs, {**flow.params, **(self._params or {})})
        if stop := evaluation._completion.stop:
            raise stop
        return evaluation
