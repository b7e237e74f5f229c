"""What `tune` would send and spend."""

from dataclasses import replace
from functools import partial
from typing import Any

from wfkit._errors import InputError, LimitReached, counted, suggestion
from wfkit.evaluation.estimate._estimate import Estimate, Range, estimate
from wfkit.models._prices import one_currency
from wfkit.tickets._load import Source
from wfkit.tuning._answers import asking_workflow
from wfkit.tuning._learning import askers
from wfkit.tuning._options import TuningOptions
from wfkit.tuning._tune import GivenModels, prepare, tune, tuning_options

_FIGURES = ("calls", "input_tokens", "output_tokens", "cost")


def estimate_tuning(tickets: Source, llm: GivenModels = None, **options: Any) -> Estimate:
    """The calls, tokens and money that `tune` would take with the same arguments.

    It sends nothing, but it does learn from the tickets, since the prompts quote them.
    """
    known = tune.__annotations__
    for name in options.keys() - known:
        raise InputError(f'tune has no argument "{name}". {suggestion(name, known)}')
    return estimate_with(tickets, llm, tuning_options(options))


def estimate_with(tickets: Source, llm: GivenModels, options: TuningOptions) -> Estimate:
    nothing = replace(options, evaluation=replace(options.evaluation, budget=0))
    try:
        setup, parts, flow, learnt, fields = prepare(tickets, llm, nothing)
    except LimitReached:
        raise InputError(
            "The workflow asks a model before it classifies, so tuning it cannot be estimated. "
            "Give a budget instead."
        ) from None
    models, certifying = askers(learnt, setup), parts.certifying
    asking = partial(estimate, asking_workflow(learnt.task.question), columns=["asked"])
    learning = [asking(learnt.sample, model) for model in models]
    for own in (own for field, own in fields if field.kind != "tags"):
        flow_of_field = asking_workflow(own.task.question)
        for model in askers(own, setup._replace(llms=setup.llms[:1])):
            learning.append(estimate(flow_of_field, own.sample, model, columns=["asked"]))
    if models and len(parts.unlabelled):
        learning.append(asking(parts.unlabelled.assign(label="unknown"), models[0]))
    # Any one candidate is certified. The cheapest asks no model, and the dearest always asks.
    columns = options.evaluation.columns
    tests = [estimate(flow, certifying, model, options.params, columns=columns) for model in models]

    def total(figure: str) -> Any:
        ranges = [getattr(part, figure) for part in (*learning, *tests)]
        if None in ranges:
            return None
        asked, tested = ranges[: len(learning)], ranges[len(learning) :]
        return Range(
            sum(part.low for part in asked),
            sum(part.likely for part in asked) + max((part.likely for part in tested), default=0),
            sum(part.high for part in asked) + max((part.high for part in tested), default=0),
        )

    notes = [
        f"{counted(len(learnt.sample), 'learning ticket')} under {counted(len(models), 'prompt')}, "
        f"then {counted(len(certifying), 'certifying ticket')} under one. The low end is for a "
        "winner that asks no language model."
    ]
    if not models:
        notes = ["No language model is named, so nothing is sent."]
    notes += dict.fromkeys(note for part in learning for note in part.notes[1:])
    calls, inputs, outputs, cost = map(total, _FIGURES)
    title = f"Estimate for tuning {flow.name}"
    return Estimate(calls, inputs, outputs, cost, one_currency(setup.llms), notes, title)
