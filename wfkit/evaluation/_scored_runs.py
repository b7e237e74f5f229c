"""What an evaluation and a sweep share: the runs, and how they are scored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from wfkit._errors import InputError
from wfkit.engine._policy import FirstRequest, first_requests, steady_parts
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation.fields._scorers import (
    check_hidden,
    fields_to_measure,
    own_fields,
    with_field_scorers,
    with_truths,
)
from wfkit.evaluation.metrics._judge import JUDGE_ROLE, Judges, judging_model
from wfkit.evaluation.metrics._scoring import Score, Scoring
from wfkit.evaluation.metrics._table import MetricTable
from wfkit.evaluation.runner._evaluation_runner import EvaluationRunner, checked_flow
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._ticket_runs import records_of
from wfkit.evaluation.storage._outcome_table import blocks
from wfkit.models._protocol import Identity, Model
from wfkit.tickets._columns import plain
from wfkit.tickets._duplicates import one_of_each
from wfkit.tickets._load import Source, as_tickets, keeps_unlabelled
from wfkit.tickets._mask import masked_value

_SCORED_AT_ONCE = 2000


class ScoredRuns:
    """A runner's outcomes under one scoring. Several results may share it."""

    def __init__(
        self,
        runner: EvaluationRunner,
        scoring: Scoring,
        tickets: pd.DataFrame | None = None,
        scores: Mapping[str, Sequence[Score]] | None = None,
    ) -> None:
        """`tickets` are the runner's own with corrected labels. `scores` are known already."""
        self.runner, self.scoring = runner, scoring
        self.tickets = runner.tickets if tickets is None else tickets
        self._truth_codes, labels = pd.factorize(self.tickets["label"])
        self.truths: list[str] = labels.to_numpy(object)[self._truth_codes].tolist()
        """Each ticket's true label, or "" if it has none."""
        self.scores: dict[str, list[Score]] = {name: [] for name in scoring.scorers}
        """What each scorer gave each of the runner's outcomes."""
        self.scores |= {name: list(values) for name, values in (scores or {}).items()}
        self.stale: list[str] = []
        """Scorers that saw other labels, and are not at hand to be run again."""
        self._metric_table: MetricTable | None = None
        self._steady: tuple[Sequence[Outcome], dict[str, dict[str, Any]]] | None = None

    @classmethod
    def of(
        cls, flow: Workflow, tickets: Source, llm: Models, options: EvaluationOptions
    ) -> ScoredRuns:
        """With no runs yet. An `Evaluation` or a `Sweep` has those made that it needs."""
        flow = checked_flow(flow)
        if options.routes is None:
            options = replace(options, routes=flow.routes)
        table = as_tickets(tickets, unlabelled=keeps_unlabelled(tickets))
        fields = fields_to_measure(options.fields, flow, table)
        check_hidden(fields, options.columns)
        scorers = with_field_scorers(fields, options.scorers)
        options = replace(options, fields=fields, scorers=scorers)
        scoring, table = options.scoring(), with_truths(table, fields)
        if flow._policy and (keys := [key for key in flow._policy.masked if key in table]):
            table = table.assign(**{key: table[key].map(masked_value) for key in keys})
            table.attrs["masked"] = keys
        runner = EvaluationRunner(flow, table, llm, options)
        runner.case_setup = runner.case_setup._replace(
            fields=(*fields, *own_fields(flow)), default_label=_default_label(flow, table)
        )
        if scoring.judged:
            _attach_judge(runner, scoring)
        return cls(runner, scoring)

    @property
    def masked(self) -> tuple[str, ...]:
        """The columns that the workflow saw masked."""
        masked = set(map(plain, self.tickets.attrs.get("masked", ())))
        return tuple(column for column in self.runner.columns if plain(column) in masked)

    @property
    def options(self) -> EvaluationOptions:
        """Those that were given, with what a rescore has changed."""
        return self.runner.options.updated(vars(self.scoring))

    def metric_table(self) -> MetricTable:
        outcomes = self.runner.outcomes
        if self._metric_table is None or len(self._metric_table.row) < len(outcomes):
            self._score()
            falls_back = any(model._traits.falls_back for model in self.runner.models.values())
            self._metric_table = MetricTable(
                outcomes, self.truths, self._truth_codes, self.scoring, self.scores, falls_back
            )
        return self._metric_table

    def _score(self) -> None:
        """Give the scorers the outcomes that they have not seen. Each trace is opened once."""
        outcomes, due = self.runner.outcomes, {n: self.scores[n] for n in self.scoring.scorers}
        first = min(map(len, due.values()), default=len(outcomes))
        for numbers in blocks(np.arange(first, len(outcomes)), _SCORED_AT_ONCE):
            block = [outcomes[number] for number in numbers]
            tickets = records_of(self.tickets.iloc[[outcome.row for outcome in block]])
            for number, outcome, ticket in zip(numbers, block, tickets, strict=True):
                opened = outcome._replace(source=outcome.run)
                for name, scores in due.items():
                    if len(scores) == number:
                        scores.append(self.scoring.score(name, ticket, opened))

    @property
    def needs_no_labels(self) -> bool:
        """Whether scorers are the measure, and the workflow gives no label."""
        scored = bool(self.scores) or self.runner.case_setup.scripted
        return scored and all(outcome.label is None for outcome in self.runner.outcomes)

    @cached_property
    def labelled(self) -> list[int]:
        """The rows of the tickets that have a true label."""
        return [row for row, truth in enumerate(self.truths) if truth]

    @cached_property
    def distinct(self) -> list[int]:
        """One labelled row from each group of duplicates, since copies are no new evidence."""
        if not self.labelled:
            return []
        tickets = self.tickets.iloc[self.labelled]
        places = one_of_each(tickets["id"].tolist(), tickets["text"].tolist())
        return [self.labelled[place] for place in places]

    @property
    def labels(self) -> set[str]:
        """Those that the tickets have, the routes name, or the runs so far have given."""
        named = [*self.scoring.routes, *(self.runner.flow.routes or ()), self.scoring.out_of_scope]
        given = self.metric_table().given_labels if self.runner.outcomes else ()
        return set(filter(None, [*self.truths, *named, *given]))

    def check_error_cost(self) -> None:
        """Raise InputError for a misspelt label. With no labelled ticket, no error is priced."""
        if self.labelled and self.scoring.error_costs.flat is None:
            self.scoring.error_costs.check_labels(self.labels)

    @property
    def _workflow_models(self) -> dict[str, Model]:
        """By role, without the one that judges for the scorers."""
        models: dict[str, Model] = dict(self.runner.models)
        if self.scoring.judged:
            models.pop(JUDGE_ROLE, None)
        return models

    @cached_property
    def identities(self) -> dict[str, Identity]:
        return {role: model._identity() for role, model in self._workflow_models.items()}

    def requests(self, outcomes: Iterable[Outcome]) -> Iterator[dict[str, FirstRequest]]:
        """For each run, what each of its nodes first asked a model."""
        texts = self.tickets["text"].tolist()
        return (first_requests(o.plain_events, texts[o.row]) for o in outcomes)

    def steady_parts(self, outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
        """It opens every trace, so a sweep's recommendations share it."""
        if self._steady is None or self._steady[0] is not outcomes:
            self._steady = outcomes, steady_parts(self.requests(outcomes), self.identities)
        return self._steady[1]

    @property
    def simulated(self) -> bool:
        return any(model.simulated for model in self.runner.models.values())

    @property
    def model_names(self) -> str:
        return ", ".join(dict.fromkeys(model.name for model in self._workflow_models.values()))

    @property
    def subject(self) -> str:
        on = f" on {self.model_names}" if self.model_names else ""
        stamp = " (simulated)" if self.simulated else ""
        return f"{self.runner.flow.name}{on}{stamp}"

    @property
    def error_cost_text(self) -> str:
        return self.scoring.error_costs.text(self.labels)

    @property
    def assumptions(self) -> str:
        return (
            f"Assumed costs: {self.scoring.human_cost:g} for a ticket that a person handles, and "
            f"{self.error_cost_text} for a wrong automatic one."
        ) + (f" Money is in {self.runner.currency}." if self.runner.currency else "")


def _default_label(flow: Workflow, tickets: pd.DataFrame) -> str | None:
    """The workflow's first label, if it lists its labels and some ticket's is not among them."""
    labels = flow.labels
    return labels[0] if labels and not tickets["label"].isin([*labels, ""]).all() else None


def _attach_judge(runner: EvaluationRunner, scoring: Scoring) -> None:
    """Have each run judged as it ends, so that a spent budget leaves whole tickets."""
    name = scoring.judged[0]
    if runner.options.cluster is not None:
        raise InputError(f'Scorer "{name}" takes judge, which does not work on a cluster.')
    judges = Judges(judging_model(runner.models, name), runner.tickets)
    runner.case_setup = runner.case_setup._replace(inspect=partial(scoring.inspect, judges=judges))
