"""Learning one question from the learning tickets, and comparing the candidates on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import ModelUnavailable, counted, listing
from wfkit._progress import progress
from wfkit.evaluation.recommend._goal import Goal
from wfkit.models._label_prompt import LabelPrompt
from wfkit.models._protocol import Model
from wfkit.models.classifiers._embeddings import Embeddings
from wfkit.models.classifiers._past_tickets import in_label_order, index_tickets
from wfkit.tuning._answers import Answers, ask, prompted_models
from wfkit.tuning._candidates import CandidateBuilder, TunedCandidate
from wfkit.tuning._evidence import HeldOut, learn_evidence
from wfkit.tuning._model import TunedModel
from wfkit.tuning._options import TuningOptions
from wfkit.tuning._predictor import Task
from wfkit.tuning._spending import Spending


class Setup(NamedTuple):
    """What is the same for every question of one tuning."""

    options: TuningOptions
    llms: Sequence[Model]
    embeddings: Embeddings | None
    spending: Spending
    routes: Mapping[str, str]
    goal: Goal
    test_size: int
    """The number of different certifying tickets, which is all that is known of them here."""


class Learnt(NamedTuple):
    """All that is known of a question before a language model is asked."""

    task: Task
    tickets: pd.DataFrame
    """With the text that the model gets as the column "asked"."""
    sample: pd.DataFrame
    """Those of them on which the candidates are compared."""
    held_out: HeldOut


def learn(
    tickets: pd.DataFrame, question: LabelPrompt, setup: Setup, field: str | None = None
) -> Learnt:
    """Fit the local evidence. The column "compared" marks the sample, and "place" numbers it."""
    # The order and the duplicates that count are those of the text that the model gets.
    ordered = in_label_order(tickets.assign(text=tickets["asked"], own_text=tickets["text"]))
    past, corpus = index_tickets(ordered, setup.embeddings)
    rows = np.flatnonzero(ordered["compared"])
    local, held_out = learn_evidence(past, corpus, rows)
    task = Task(question, local, None if field else setup.options.out_of_scope, field)
    ordered = ordered.assign(text=ordered["own_text"]).drop(columns="own_text")
    return Learnt(task, ordered, ordered.iloc[rows].reset_index(drop=True), held_out)


def askers(learnt: Learnt, setup: Setup) -> list[TunedModel]:
    return list(prompted_models(learnt.task, setup.llms, setup.options.prompts))


def compare(
    learnt: Learnt, unlabelled: pd.DataFrame, setup: Setup
) -> tuple[list[TunedCandidate], list[str]]:
    """Every candidate, on the tickets that all the models answered, and notes on those."""
    models = askers(learnt, setup)
    answers = [ask(model, learnt.sample, setup.spending) for model in models]
    kept, notes = _answered(learnt, answers), []
    if failed := int((~kept).sum()):
        notes.append(f"The comparison leaves out {counted(failed, 'ticket')} whose request failed.")
    candidates = _candidates(learnt, answers, kept, setup)
    if answers and len(unlabelled):
        truths = learnt.sample["label"].to_numpy(object)
        best = int(np.argmax([np.mean(said.label == truths) for said in answers]))
        extended = _with_model_labels(learnt, unlabelled, models[best], setup)
        # The prompt with examples would now show other examples than it was tried with.
        usable = [said for said in answers if said.prompt != "examples"]
        added = len(extended.tickets) - len(learnt.tickets)
        for candidate in _candidates(extended, usable, kept, setup):
            if candidate.design.local or candidate.design.combined:
                candidates.append(candidate._replace(name=f"{candidate.name}, with model labels"))
        notes.append(
            f'The candidates "with model labels" also learnt from {counted(added, "ticket")} that '
            f"{models[best].inner.name} labelled. Only people's labels compare and certify."
        )
    return candidates, notes


def _answered(learnt: Learnt, answers: Sequence[Answers]) -> NDArray[np.bool_]:
    kept = np.ones(len(learnt.sample), bool)
    for said in answers:
        kept &= ~said.failed
    if kept.mean() < 0.5:
        names = listing({said.llm.name: None for said in answers if said.failed.any()})
        raise ModelUnavailable(f"{names} failed on most tickets. `wfkit eval` shows the errors.")
    return kept


@progress("Comparing candidates")
def _candidates(
    learnt: Learnt, answers: Sequence[Answers], kept: NDArray[np.bool_], setup: Setup
) -> list[TunedCandidate]:
    # A field is chosen by its own errors, and the bounds are about the label.
    goal = Goal(setup.goal.max_error, setup.goal.delta) if learnt.task.field else setup.goal
    places, held_out = learnt.sample["place"].to_numpy()[kept], learnt.held_out.of(kept)
    builder = CandidateBuilder(learnt.task, held_out, places, setup.routes, setup.test_size, goal)
    return builder.candidates([said.of(kept) for said in answers])


def _with_model_labels(
    learnt: Learnt, unlabelled: pd.DataFrame, model: TunedModel, setup: Setup
) -> Learnt:
    """Learn again, also from what a language model says of the unlabelled tickets."""
    said = ask(model, unlabelled.assign(label="unknown"), setup.spending).label
    guessed = unlabelled.assign(label=said, compared=False, place=-1)
    guessed = guessed[guessed["label"].isin(learnt.task.evidence.past.labels)]
    return learn(pd.concat([learnt.tickets, guessed]), learnt.task.question, setup)
