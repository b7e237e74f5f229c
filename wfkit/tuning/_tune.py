"""`tune`: split, learn, choose and certify."""

from collections.abc import Mapping, Sequence
from dataclasses import fields as dataclass_fields
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wfkit._errors import InputError, counted
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation.fields._scorers import fields_to_measure, with_field_scorers
from wfkit.evaluation.metrics._error_cost import ErrorCost, ErrorCosts
from wfkit.evaluation.metrics._scoring import Scorer
from wfkit.evaluation.recommend._recommend import recommend
from wfkit.evaluation.runner._grid import THRESHOLDS, Grid
from wfkit.models._prices import one_currency
from wfkit.models._protocol import Model
from wfkit.models._registry import model
from wfkit.models.classifiers._embeddings import Embeddings
from wfkit.models.fields._field import Fields, TicketField
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets, keeps_unlabelled
from wfkit.tuning._candidates import TunedCandidate, choose
from wfkit.tuning._fields import joined, learn_field
from wfkit.tuning._forecast import Forecast
from wfkit.tuning._learning import Learnt, Setup, compare, learn
from wfkit.tuning._model import System, TunedModel
from wfkit.tuning._notes import embedding_notes
from wfkit.tuning._options import PROMPTS, TuningOptions
from wfkit.tuning._predictor import Predictor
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
    labels: Mapping[str, str | None] | Sequence[str] | None = None,
    instructions: str | None = None,
    prompts: Sequence[str] = PROMPTS,
    flow: Workflow | None = None,
    params: Mapping[str, Any] | None = None,
    fields: Fields = None,
    error: str | None = None,
    max_miss: Mapping[str, float] | None = None,
    max_wrong_arrivals: Mapping[str, float] | None = None,
    scorers: Mapping[str, Scorer] | None = None,
    routes: Mapping[str, str] | None = None,
    columns: Sequence[str] | None = None,
    concurrency: int | None = None,
    human_cost: float = 1.0,
    error_cost: ErrorCost = 5.0,
    budget: float | None = None,
) -> Tuned:
    """Find the system that can automate most, and certify it on tickets that it never saw.

    tickets: if they were loaded with `unlabelled=True`, a language model's answers on the
        unlabelled ones are learnt from too. Only people's labels certify.
    llm: a model, or a list of them, to try alone and together with the past tickets.
    test: the tickets to certify on, or their share. By default a quarter to a half are held out,
        by label and at random from `seed`, or the latest by the column `by_time`.
    embed: the name of an embedding model, such as "Xenova/all-MiniLM-L6-v2".
    labels, instructions: descriptions of the labels, and your own words for a language model.
    prompts: which of "standard", "label" and "examples" to try. Each is paid for.
    fields: more to predict, as for triage. `error` is then "all_fields" unless you name another.
    flow, params: your own workflow, which gates on "threshold". The default is triage's routing.

    The other arguments are those of `evaluate` and `recommend`. A spent `budget` raises
    ModelUnavailable, and the same call then goes on from the cache, if the model has one.
    """
    given = dict(locals())
    return run_tuning(tickets, llm, tuning_options(given))


def tuning_options(given: Mapping[str, Any]) -> TuningOptions:
    """From the arguments of `tune`."""
    own = {
        field.name: given[field.name]
        for field in dataclass_fields(TuningOptions)
        if field.name in given
    }
    return TuningOptions(**own, evaluation=EvaluationOptions().updated(given))


class Prepared(NamedTuple):
    """A tuning that is checked and split, and has learnt from its past tickets."""

    setup: Setup
    parts: Parts
    flow: Workflow
    learnt: Learnt
    fields: list[tuple[TicketField, Learnt]]


def run_tuning(tickets: Source, llm: GivenModels, options: TuningOptions) -> Tuned:
    setup, parts, flow, learnt, fields = prepare(tickets, llm, options)
    candidates, notes = compare(learnt, parts.unlabelled, setup)
    chosen = [choose(candidates)]
    # One language model serves the label and all fields.
    used = [chosen[0].llm] if chosen[0].llm else setup.llms[:1]
    for field, own in fields:
        asked = setup._replace(llms=[] if field.kind == "tags" else used)
        tried, _ = compare(own, parts.unlabelled[:0], asked)
        tried = [each._replace(name=f"{field.name}: {each.name}") for each in tried]
        candidates += tried
        chosen.append(choose(tried))
    tuned = _assembled(chosen, used, parts, options)
    label, *others = (each.forecast.answers for each in chosen)
    answers = joined(label, dict(zip(tuned.system.fields, others, strict=True)))
    forecast = Forecast(answers, setup.test_size, setup.goal)

    # Everything is fixed now. Only from here on are the certifying tickets' labels used.
    measured = replace(options.evaluation, fields=[field for field, _ in fields])
    runs = setup.spending.runs(flow, parts.certifying, tuned, measured)
    params = flow._with_defaults(options.params)
    swept = Sweep(runs, Grid({"threshold": THRESHOLDS}), params)
    advice, stop = recommend(
        runs,
        swept._outcomes,
        [params],
        "threshold",
        setup.goal,
        swept._completion.stop,
        forecast.thresholds[::-1].tolist(),
        forecast.shares_of_delta,
    )
    if stop:
        raise stop
    automated = advice.auto_rate if advice.certified else 0
    notes = [*parts.notes, *notes, *embedding_notes(learnt.task.evidence.past, automated)]
    return Tuned(tuned, advice, flow, swept, candidates, chosen, setup.spending, notes)


def _assembled(
    chosen: Sequence[TunedCandidate], llms: Sequence[Model], parts: Parts, options: TuningOptions
) -> TunedModel:
    label, *fields = (Predictor(each.task, each.design) for each in chosen)
    system = System(
        label,
        {str(predictor.task.field): predictor for predictor in fields},
        masked="text" in parts.learning.attrs.get("masked", ()),
        passes_on=options.flow is not None,
    )
    needs_llm = system.passes_on or any(each.design.asks for each in chosen)
    return TunedModel(system, llms[0] if needs_llm and llms else None)


def prepare(tickets: Source, llm: GivenModels, options: TuningOptions) -> Prepared:
    llms, table = _models(llm), as_tickets(tickets, unlabelled=keeps_unlabelled(tickets))
    parts, spending = split_tickets(table, options), Spending(options.evaluation, options.params)
    learning = parts.learning.assign(asked=parts.learning["text"])
    fields = fields_to_measure(options.evaluation.fields, options.flow or Workflow(""), learning)
    if options.flow is None:
        flow, question = routing_workflow(learning, fields, options)
    else:
        flow = options.flow
        learning, question = own_question(flow, learning, next(iter(llms), None), spending)
    flow._check_declared(options.params or ())
    routes, goal = options.evaluation.routes or flow.routes, options.goal(fields)
    scorers = with_field_scorers(fields, options.evaluation.scorers) or {}
    goal.check_names(scorers, {label: routes.get(label, label) for label in set(table["label"])})
    ErrorCosts(options.evaluation.error_cost).check_labels({*table["label"], *routes} - {""})
    if len(parts.unlabelled) and (options.flow or not llms):
        unused = counted(len(parts.unlabelled), "unlabelled ticket")
        parts.notes.append(
            f"Learning from {unused} takes a language model and the default routing."
        )
        parts = parts._replace(unlabelled=parts.unlabelled[:0])

    embeddings = None if options.embed is None else Embeddings(options.embed)
    size = parts.certifying["text"].map(normalise).nunique()
    setup = Setup(options, llms, embeddings, spending, routes, goal, size)
    places = np.random.default_rng(options.seed).permutation(len(learning))
    most = _MOST_ASKED if llms else _MOST_COMPARED
    learning = learning.assign(place=places, compared=places < most)
    learnt = [(field, learn_field(field, learning, setup)) for field in fields]
    return Prepared(setup, parts, flow, learn(learning, question, setup), learnt)


def _models(given: GivenModels) -> list[Model]:
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    llms = []
    for item in listed:
        llm = model(item) if isinstance(item, str) else item
        if not isinstance(llm, Model):
            raise InputError(f"llm is a model or a list of models, not {llm!r:.60}.")
        if not llm._traits.cross_fitted:
            llms.append(llm)
        elif llm.name != "baseline":  # That one is always a candidate.
            raise InputError(
                f"{llm.name} holds a baseline with no training tickets, which would learn from the "
                "tickets that certify. Give that baseline train=, or leave it out."
            )
    one_currency(llms)
    return llms
