"""What a simulation may know of a result, beyond the result's public API."""

from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import LimitReached
from wfkit.engine.runtime._environment import Models
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._result import Result
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation.runner._ticket_runs import TicketRuns, ticket_runs_of
from wfkit.models._protocol import Identity


class ResultView:
    """The workflow, models, scoring and tickets behind an evaluation or a sweep."""

    def __init__(self, result: Result) -> None:
        self._result, scored = result, result._scored
        self.flow, self.models = scored.runner.flow, scored.runner.models
        self.meter, self.check_live = scored.runner.meter, scored.runner.check_live
        self.scoring, self.assumptions = scored.scoring, scored.assumptions
        self.error_cost_text, self.labelled = scored.error_cost_text, result._labelled
        self.subject, self.title, self.size = scored.subject, result._title, result._size
        self.currency = scored.runner.currency
        self.given_tickets = scored.runner.tickets
        """All of them, with the labels that they had when they were run."""

    def finished_tickets(self) -> pd.DataFrame:
        """With all the columns of the user's file, and any corrected labels."""
        return self._result._finished.reset_index(drop=True)

    def assumed_labels(self) -> "pd.Series[str]":
        """Each finished ticket's true label, or else the one that its run ended with."""
        labels = self.finished_tickets()["label"]
        if self.labelled == len(labels):
            return labels
        ended = pd.Series([outcome.label or "" for outcome in self._result._current()])
        return labels.where(labels != "", ended)


class EvaluationView(ResultView):
    """Adds what is known of each finished ticket, in the order of `Evaluation.tickets`."""

    _result: Evaluation

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation)
        self.outcomes, self.fitted_mock = evaluation._outcomes, evaluation._fitted_mock

    def identities(self) -> dict[str, Identity]:
        return self._result._scored.identities

    def flags(self) -> pd.DataFrame:
        """Whether each is `auto`, `wrong`, `misrouted`, and `distinct` from the others."""
        result, names = self._result, ("auto", "wrong", "misrouted")
        table = result._scored.metric_table()
        flags = {name: getattr(table, name)[result._rows] for name in names}
        distinct = np.isin(result._completion.rows, result._scored.distinct)
        return pd.DataFrame({**flags, "distinct": distinct})

    def errors(self) -> pd.DataFrame:
        """Whether each is automatic and `wrong`, and the `cost` of that.

        An unlabelled automatic ticket has the mean of the labelled ones, or NaN if there are none.
        """
        table, rows = self._result._scored.metric_table(), self._result._rows
        auto, labelled = table.auto[rows], table.labelled[rows]
        errors = pd.DataFrame(
            {"wrong": table.wrong[rows], "cost": table.error_cost[rows]}, dtype=float
        )
        errors.loc[auto & ~labelled] = errors[auto & labelled].mean().to_numpy()
        return errors

    def slip_costs(self) -> NDArray[np.float64]:
        """What a reviewer's error on each would cost, with every wrong label as likely."""
        costs, truths = self.scoring.error_costs, self.assumed_labels()
        if costs.flat is not None:
            return np.full(len(truths), costs.flat)
        labels = sorted(self._result._scored.labels)
        means = {true: fmean([*costs.row(true, labels).values()] or [0]) for true in labels}
        usual = fmean([*means.values()] or [0])
        return np.array([means.get(true, usual) for true in truths])

    def unrun_tickets(self) -> list[TicketRuns]:
        """Each as it was before its first run."""
        runner, rows = self._result._scored.runner, self._result._completion.rows
        return ticket_runs_of(self._result._finished, runner.columns, runner.case_setup, rows)

    def evaluated_on(self, tickets: pd.DataFrame, mock: Models) -> Evaluation:
        """The same workflow, parameters and options, on other tickets and a mock."""
        scored = ScoredRuns.of(self.flow, tickets, mock, self._result._scored.options.in_process())
        return Evaluation(scored, self._result.params)._delivered()


class SweepView(ResultView):
    """Adds the parameter that a sweep would recommend, and its evaluations near the grid."""

    _result: Sweep

    def __init__(self, sweep: Sweep) -> None:
        super().__init__(sweep)
        self.parameter = sweep._gate(None)
        self.is_varied = self.parameter in sweep._grid.numeric

    def near(self, params: dict[str, Any]) -> Evaluation:
        """Raises LimitReached unless it is for all the tickets that the sweep finished."""
        evaluation = self._result._near(**params)
        if evaluation._completion != self._result._completion:
            raise LimitReached("A run needed a new reply.")
        return evaluation
