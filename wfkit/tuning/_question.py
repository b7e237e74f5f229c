"""The workflow to tune, and the question that it puts to its model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from wfkit._errors import InputError, ModelError, listing, suggestion
from wfkit.engine._workflow import Workflow
from wfkit.evaluation.runner._evaluation_runner import checked_flow
from wfkit.models._label_prompt import INSTRUCTIONS, LabelPrompt, label_prompt
from wfkit.models._protocol import BaseWrapper, LabelChoice, Model, Reply, Request
from wfkit.models.fields._field import TicketField
from wfkit.recipes._triage._recipe import triage
from wfkit.tickets._labels import spelt_as
from wfkit.tuning._model import NoLanguageModel, asks_about
from wfkit.tuning._options import TuningOptions
from wfkit.tuning._spending import Spending


def routing_workflow(
    learning: pd.DataFrame, fields: Sequence[TicketField], options: TuningOptions
) -> tuple[Workflow, LabelPrompt]:
    """Triage without drafts. A label that only the certifying tickets have is not offered."""
    labels: dict[str, str | None] = dict.fromkeys(sorted(set(learning["label"])))
    given = options.labels or {}
    described = given if isinstance(given, Mapping) else dict.fromkeys(given)
    for name, label in spelt_as(labels, described).items():
        labels[label] = described[name]
    if (outside := options.out_of_scope) is not None:
        labels.setdefault(outside)
    routes = options.evaluation.routes
    for label in set(routes or ()) - set(labels):
        raise InputError(f'routes: there is no label "{label}". {suggestion(label, labels)}')
    flow = triage(
        labels,
        routes,
        out_of_scope=outside,
        instructions=options.instructions,
        reply=False,
        fields=fields,
    )
    return flow, label_prompt(labels, options.instructions or INSTRUCTIONS)


class _QuestionRecorder(BaseWrapper):
    """Notes the first question about the tickets' labels in each run, and ends the run there."""

    def __init__(self, inner: Model, labels: set[str]) -> None:
        self._labels = labels
        self.asked: dict[int | None, LabelChoice] = {}
        super().__init__(inner, votes=1)

    def complete(self, request: Request) -> Reply:
        choice, row = request._choice, request._ticket.row
        if choice and asks_about(choice, self._labels):
            self.asked.setdefault(row, choice)
        if row not in self.asked:
            return self.inner.complete(request)
        error = ModelError("Only the question was wanted.")
        error._sent = 0
        raise error


def own_question(
    flow: Workflow, learning: pd.DataFrame, llm: Model | None, spending: Spending
) -> tuple[pd.DataFrame, LabelPrompt]:
    """Run a user's workflow up to its classification, and see what it asks there.

    The tickets that got there come back with the text that it passed as the column "asked".
    """
    checked_flow(flow)._check_declared(["threshold"])
    recorder = _QuestionRecorder(llm or NoLanguageModel(), set(learning["label"]))
    evaluation = spending.evaluate(
        flow, learning, recorder, replace(spending.options, scorers=None)
    )
    if not recorder.asked:
        first = next(filter(None, evaluation.tickets["error"].dropna()), "")
        raise InputError(
            f'Workflow "{flow.name}" never asks ctx.classify for the tickets\' labels, such as '
            f"{listing(sorted(set(learning['label'])), 3)}, so there is nothing to tune. {first}"
        )
    forms = Counter(label_prompt(c.labels, c.instructions).system for c in recorder.asked.values())
    commonest = forms.most_common(1)[0][0]
    question = next(
        prompt
        for choice in recorder.asked.values()
        if (prompt := label_prompt(choice.labels, choice.instructions)).system == commonest
    )
    texts = pd.Series({row: choice.text for row, choice in recorder.asked.items()})
    reached = learning.loc[texts.index].assign(asked=texts)
    reached["label"] = reached["label"].map(spelt_as(question.labels, reached["label"].unique()))
    return reached[reached["label"].isin(question.labels)].sort_index(), question
