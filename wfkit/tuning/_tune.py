"""`tune`: split, learn, choose and certify."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfkit._errors import InputError, ModelUnavailable, counted, listing
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation.recommend._recommend import recommend
from wfkit.evaluation.runner._grid import THRESHOLDS, Grid
from wfkit.models._prices import one_currency
from wfkit.models._protocol import Model
from wfkit.models._registry import model
from wfkit.models.classifiers._past_tickets import index_tickets
from wfkit.models.classifiers._terms import Rows
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets
from wfkit.tuning._answers import Answers, ask, prompted_models
from wfkit.tuning._candidates import CandidateBuilder, TunedCandidate, choose
from wfkit.tuning._evidence import Evidence, learn_evidence
from wfkit.tuning._model import Task, TunedModel
from wfkit.tuning._notes import embedding_notes
from wfkit.tuning._options import PROMPTS, TuningOptions
from wfkit.tuning._question import own_question, routing_workflow
from wfkit.tuning._result import Tuned
from wfkit.tuning._spending import Spending
from wfkit.tuning._split import Parts, split_tickets

_MOST_COMPARED = 5000
_MOST_ASKED = 2000
"""Candidates are compared on a sample of the learning tickets. A few weights need no more."""

GivenModels = Model | str | Sequence[Model | str] | None


def tune(
    tickets: Source,
    llm: GivenModels = None,
    test: Source | float | None = None,
    embed: str | None = None,
    out_of_scope: str | None = None,
    max_error: float = 0.05,
    delta: float = 0.05,
    seed: int = 0,
    *,
    by_time: str | None = None,
    day_first: bool | None = None,
    labels: Mapping[str, str | None] | None = None,
    instructions: str | None = None,
    prompts: Sequence[str] = PROMPTS,
    flow: Workflow | None = None,
    params: Mapping[str, Any] | None = None,
    error: str = "label",
    routes: Mapping[str, str] | None = None,
    columns: Sequence[str] | None = None,
    concurrency: int | None = None,
    human_cost: float = 1.0,
    error_cost: float = 5.0,
    budget: float | None = None,
) -> Tuned:
    """Find the system that can automate most, and certify it on tickets that it never saw.

    llm: a model, or a list of them, to try alone and together with the past tickets.
    test: the tickets to certify on, or their share. By default a quarter to a half are held out,
        by label and at random from `seed`, or the latest by the column `by_time`.
    embed: the name of an embedding model, such as "Xenova/all-MiniLM-L6-v2".
    labels, instructions: descriptions of the labels, and your own words for a language model.
    prompts: which of "standard", "label" and "examples" to try. Each is paid for.
    flow, params: your own workflow, which gates on "threshold". The default is triage's routing.

    The other arguments are those of `evaluate` and `recommend`. A spent `budget` raises
    ModelUnavailable, and the same call then goes on from the cache.
    """
    given = dict(locals())
    return run_tuning(tickets, llm, tuning_options(given))


def tuning_options(given: Mapping[str, Any]) -> TuningOptions:
    """From the arguments of `tune`."""
    own = {field.name: given[field.name] for field in fields(TuningOptions) if field.name in given}
    return TuningOptions(**own, evaluation=EvaluationOptions().updated(given))


class Learnt(NamedTuple):
    """All that is known before any language model is asked for a label."""

    parts: Parts
    flow: Workflow
    llms: list[Model]
    task: Task
    sample: pd.DataFrame
    """The learning tickets on which candidates are compared."""
    evidence: Evidence
    truths: Rows
    """These two are for the sample."""


def run_tuning(tickets: Source, llm: GivenModels, options: TuningOptions) -> Tuned:
    spending = Spending(options.evaluation, options.params)
    learnt = learn(tickets, llm, options, spending)
    askers = prompted_models(learnt.task, learnt.llms, options.prompts)
    answers = [ask(asker, learnt.sample, spending) for asker in askers]
    candidates, notes = _compared(learnt, answers, options)
    chosen = choose(candidates)
    writer = next(iter(learnt.llms), None) if learnt.task.passes_on else None
    tuned = TunedModel(learnt.task, chosen.design, chosen.llm or writer)

    # Everything is fixed now. Only from here on are the certifying tickets' labels used.
    runs = spending.runs(learnt.flow, learnt.parts.certifying, tuned, options.evaluation)
    params = learnt.flow._with_defaults(options.params)
    swept = Sweep(runs, Grid({"threshold": THRESHOLDS}), params)
    advice, stop = recommend(
        runs,
        swept._outcomes,
        [params],
        "threshold",
        options.goal,
        swept._completion.stop,
        chosen.forecast.thresholds[::-1].tolist(),
        chosen.forecast.shares_of_delta,
    )
    if stop:
        raise stop
    notes += embedding_notes(learnt.task.evidence.past, advice.auto_rate if advice.certified else 0)
    return Tuned(tuned, advice, learnt.flow, swept, candidates, chosen, spending, notes)


def learn(tickets: Source, llm: GivenModels, options: TuningOptions, spending: Spending) -> Learnt:
    llms, table = _models(llm), as_tickets(tickets)
    parts = split_tickets(table, options)
    if options.flow is None:
        flow, question = routing_workflow(parts.learning, options)
        learning = parts.learning.assign(asked=parts.learning["text"])
    else:
        flow = options.flow
        learning, question = own_question(flow, parts.learning, next(iter(llms), None), spending)
    flow._check_declared(options.params or ())

    past, corpus = index_tickets(learning.assign(text=learning["asked"]), options.embed)
    shuffled = np.random.default_rng(options.seed).permutation(len(learning))
    rows = np.sort(shuffled[: _MOST_ASKED if llms else _MOST_COMPARED])
    local, evidence = learn_evidence(past, corpus, rows)
    masked, passes_on = "text" in table.attrs.get("masked", ()), options.flow is not None
    task = Task(question, local, options.out_of_scope, masked, passes_on)
    sample = learning.iloc[rows].reset_index(drop=True)
    return Learnt(parts, flow, llms, task, sample, evidence, past.targets[rows])


def _models(given: GivenModels) -> list[Model]:
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    llms = []
    for item in listed:
        llm = model(item) if isinstance(item, str) else item
        if not isinstance(llm, Model):
            raise InputError(f"llm is a model or a list of models, not {llm!r:.60}.")
        # The baseline is always a candidate. Given as a model, it would learn the test's labels.
        if llm.name != "baseline":
            llms.append(llm)
    one_currency(llms)
    return llms


def _compared(
    learnt: Learnt, answers: list[Answers], options: TuningOptions
) -> tuple[list[TunedCandidate], list[str]]:
    """The candidates, on the tickets that every model answered, and notes on the tickets."""
    kept, notes = np.ones(len(learnt.sample), bool), list(learnt.parts.notes)
    for asked in answers:
        kept &= ~asked.failed
    if kept.mean() < 0.5:
        names = listing({asked.llm.name: None for asked in answers if asked.failed.any()})
        raise ModelUnavailable(f"{names} failed on most tickets. `wfkit eval` shows the errors.")
    if failed := int((~kept).sum()):
        notes.append(f"The comparison leaves out {counted(failed, 'ticket')} whose request failed.")
    routes = options.evaluation.routes or learnt.flow.routes
    builder = CandidateBuilder(
        {kind: values[kept] for kind, values in learnt.evidence.items()},
        learnt.truths[kept],
        learnt.task.evidence.past.labels,
        lambda label: routes.get(label, label),
        learnt.parts.certifying["text"].map(normalise).nunique(),
        options,
    )
    return builder.candidates([asked.of(kept) for asked in answers]), notes
