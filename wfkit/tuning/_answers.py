"""Asking the given models about the learning tickets, once with each prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit.engine._context import Context
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._options import EvaluationOptions
from wfkit.models._label_prompt import LabelPrompt
from wfkit.models._protocol import Model
from wfkit.models.classifiers._terms import Floats
from wfkit.tuning._model import System, TunedModel
from wfkit.tuning._predictor import Design, Predictor, Task
from wfkit.tuning._spending import Spending


class Answers(NamedTuple):
    """What one model said under one prompt. Each array has a value for each ticket."""

    llm: Model
    prompt: str
    label: NDArray[np.object_]
    confidence: Floats
    cost: Floats
    """NaN if it is unknown."""
    tokens: float
    """In and out, for an average ticket."""
    failed: NDArray[np.bool_]
    """Whether the provider gave no reply, which says nothing about the model."""

    def of(self, kept: NDArray[np.bool_]) -> "Answers":
        arrays = ("label", "confidence", "cost", "failed")
        return self._replace(**{name: getattr(self, name)[kept] for name in arrays})


def asking_workflow(question: LabelPrompt) -> Workflow:
    flow = Workflow("tuning")

    @flow.node()
    def classify(ctx: Context) -> None:
        guess = ctx.classify(
            ctx.state["asked"], question.labels, instructions=question.instructions
        )
        ctx.state.update(label=guess.label, confidence=guess.confidence)

    return flow


def prompted_models(
    task: Task, llms: Sequence[Model], prompts: Sequence[str]
) -> Iterator[TunedModel]:
    """Each model with each prompt that it can take, giving its own label and confidence."""
    for llm in llms:
        takes_prompts = llm.can_write and not llm._traits.fixed_prompt
        for prompt in dict.fromkeys(prompts) if takes_prompts else ["standard"]:
            yield TunedModel(System(Predictor(task, Design(prompt=prompt)), {}), llm)


def ask(model: TunedModel, tickets: pd.DataFrame, spending: Spending) -> Answers:
    options = replace(
        EvaluationOptions(columns=["asked"], fields=()),
        budget=spending.options.budget,
        concurrency=spending.options.concurrency,
    )
    task, design = model.system.label
    evaluation = spending.evaluate(asking_workflow(task.question), tickets, model, options)
    results, tokens = evaluation.tickets, evaluation.by_node()[["input_tokens", "output_tokens"]]
    return Answers(
        model.inner,
        design.prompt,
        results["predicted"].to_numpy(object),
        results["confidence"].to_numpy(float),
        results["llm_cost"].to_numpy(float),
        float(np.nansum(tokens.to_numpy(float))) / len(tickets),
        (results["status"] != "completed").to_numpy(bool),
    )
