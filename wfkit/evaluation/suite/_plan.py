"""From a suite to its tickets, workflow and models."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from wfkit._errors import InputError, counted, listing, suggestion
from wfkit.engine._policy import Policy
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation.metrics._definitions import metric_names
from wfkit.evaluation.metrics._scoring import Scorer
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.runner._case_script import HIDDEN, cell_of
from wfkit.evaluation.runner._grid import tidy
from wfkit.evaluation.runner._ticket_runs import records_of
from wfkit.evaluation.suite._candidate_result import Limits
from wfkit.evaluation.suite._format import Candidate, RecommendSection, Suite
from wfkit.evaluation.suite._gates import Gate, gates_of, limits_of
from wfkit.evaluation.suite._imports import import_workflow, imported
from wfkit.models._prices import one_currency
from wfkit.models._protocol import Model
from wfkit.models._registry import model
from wfkit.models.classifiers._predicted import Predicted
from wfkit.tickets._cells import Texts, texts
from wfkit.tickets._columns import find_column, plain
from wfkit.tickets._datasets import named_dataset
from wfkit.tickets._labels import spelt_as
from wfkit.tickets._load import Loaded, check_labelled, load

_USUAL_THRESHOLD = 0.6


class PlannedCandidate(NamedTuple):
    """A model of a suite, with the gates that it must pass."""

    name: str
    llm: dict[str, Model]
    gates: list[Gate]
    limits: Limits


class SuitePlan(NamedTuple):
    """A checked suite, with all that it names loaded."""

    suite: Suite
    title: str
    counts: dict[str, int]
    labels: list[str]
    notes: list[str]
    flow: Workflow
    tickets: pd.DataFrame
    candidates: list[PlannedCandidate]
    params: dict[str, Any]
    """The setting at which all metrics are shown."""
    goal: Goal
    options: EvaluationOptions
    sweeps: bool
    """Whether a threshold is swept and chosen."""


def plan_suite(suite: Suite, folder: Path, given: Models = None) -> SuitePlan:
    """Check all the set-up first, so that no mistake is found after money was spent.

    `given` is a model, or models by role, in place of the suite's candidates.
    """
    wanted = suite.tickets
    loaded = load(wanted.source, wanted)
    check_labelled(loaded.tickets, loaded.name)
    tickets, notes = loaded.tickets, list(loaded.notes)
    if wanted.only:
        _check_known(wanted.only, tickets["label"], "tickets.only")
        tickets = tickets[tickets["label"].isin(wanted.only)]
    if suite.of_cases:
        tickets = _unpacked(tickets)
    labels = sorted(set(tickets["label"]))
    if len(labels) < 2 and not suite.of_cases:
        raise InputError(
            f'{loaded.name} has only one label, "{labels[0]}", so there is nothing to route. '
            "Name another column with --label, or add tickets of other kinds."
        )
    if wanted.limit and wanted.limit < len(tickets):
        notes.append(f"A seeded random sample of {wanted.limit:,} of {len(tickets):,} tickets.")
        tickets = tickets.sample(wanted.limit, random_state=0).sort_index()

    roles = by_role(given)
    if roles:
        name = ", ".join(dict.fromkeys(llm.name for llm in roles.values()))
        suite = suite.model_copy(update={"candidates": [Candidate(name=name, model=name)]})
    built = [(llm, set[str]()) for llm in roles.values()] or [
        _build(candidate, suite, loaded, tickets, notes) for candidate in suite.candidates
    ]
    cheap = [_build(suite.cheap, suite, loaded, tickets, notes)] if suite.cheap else []
    menu = _menu(labels, suite.labels, built + cheap)
    _check_known(suite.routes or (), menu, "routes")
    outside = suite.out_of_scope
    _check_known([] if outside is None else [outside], menu, "--out-of-scope")
    dataset = named_dataset(wanted.source)
    if outside is None and dataset and dataset.out_of_scope in menu:
        outside = dataset.out_of_scope
    offered = {"labels": menu, "routes": suite.routes, "out_of_scope": outside}
    flow = import_workflow(suite.workflow, folder, offered | ({"cascade": True} if cheap else {}))
    # A workflow that declares no parameters may still gate on a threshold.
    sweeps = not suite.of_cases and "threshold" in (flow.params or ["threshold"])
    if not sweeps:
        _refuse_choosing(suite)
    params = ({"threshold": _USUAL_THRESHOLD} if sweeps else {}) | suite.params
    if suite.policy:
        flow = flow.with_policy(policy := Policy.load(suite.policy))
        params |= {**policy.params, **suite.params}
        notes.append(f"The policy {Path(suite.policy).name} says: {policy.advice}")
    if suite.threshold is not None:
        params["threshold"] = tidy(suite.threshold)
    columns = [_column(name, loaded, "--column") for name in suite.columns]
    # The workflow finds a column under the name that was given, as well as under the file's.
    typed = {a: b for a, b in zip(suite.columns, columns, strict=True) if plain(a) == plain(b)}
    tickets = tickets.assign(**{a: tickets[b] for a, b in typed.items() if a not in tickets})
    columns += typed
    # They share the budget and the assumed costs.
    one_currency(llm for llm, _ in built + cheap)
    scorers = _scorers(suite.scorers, folder)
    reviewer = suite.reviewer and imported("reviewer", suite.reviewer, folder)
    metrics = [*metric_names(out_of_scope=bool(outside)), *scorers]
    goal = Goal(suite.max_error, suite.delta, **dict(suite.recommend), cascade=bool(cheap))
    pinned, candidates = bool(suite.policy) or suite.threshold is not None, []
    for candidate, (llm, _) in zip(suite.candidates, built, strict=False):
        gates = candidate.gates or suite.gates
        planned = PlannedCandidate(
            candidate.name or llm.name,
            roles or by_role(llm),
            gates_of(gates, metrics, goal, pinned, flow),
            limits_of(gates),
        )
        for first, _ in cheap:
            planned = planned._replace(
                name=f"{first.name}, then {planned.name}", llm={"cheap": first, **planned.llm}
            )
        candidates.append(planned)
    counts = {
        "read": loaded.read,
        "used": len(tickets),
        "skipped": loaded.read - len(loaded.tickets),
    }
    size = f"{counted(len(tickets), 'ticket')}, {len(labels)} labels"
    size = counted(len(tickets), "case") if suite.of_cases else size
    title = f"{suite.name or loaded.name}: {size}"
    options = EvaluationOptions(
        routes=suite.routes,
        out_of_scope=outside,
        columns=columns,
        concurrency=suite.concurrency,
        human_cost=suite.costs.human,
        error_cost=suite.costs.error,
        scorers=scorers,
        scripted=suite.of_cases,
        reviewer=reviewer or None,
    )
    return SuitePlan(
        suite,
        title,
        counts,
        labels,
        notes,
        flow,
        tickets,
        candidates,
        params,
        goal,
        options,
        sweeps,
    )


def _unpacked(cases: pd.DataFrame) -> pd.DataFrame:
    """The columns of the format under their own names, with JSON in their cells read."""
    spelt = {name: plain(name) for name in cases.columns if plain(name) in HIDDEN}
    rows = records_of(cases)
    cells = {
        column: pd.Series([cell_of(row, column) for row in rows], cases.index, dtype=object)
        for column in spelt.values()
    }
    return cases.drop(columns=list(spelt)).assign(**cells)


def _scorers(wanted: dict[str, str] | list[str], folder: Path) -> dict[str, Scorer]:
    """A path that has no name of its own leads to a function, or to a dict of them."""
    if isinstance(wanted, dict):
        return {name: imported("scorer", path, folder) for name, path in wanted.items()}
    scorers: dict[str, Scorer] = {}
    for path in wanted:
        found = imported("scorer", path, folder)
        scorers |= found if isinstance(found, Mapping) else {path.rpartition(":")[2]: found}
    return scorers


def _refuse_choosing(suite: Suite) -> None:
    gates = filter(None, [suite.gates, *(candidate.gates for candidate in suite.candidates)])
    asked = {
        "thresholds": suite.thresholds,
        "max_error": suite.max_error,
        "recommend": suite.recommend != RecommendSection(),
        "cheap": suite.cheap,
        "The gate certified": any(each.certified for each in gates),
    }
    for name in filter(asked.get, asked):
        raise InputError(
            f"{name} is for choosing a threshold, but this suite runs at one setting. A sweep "
            'takes "tickets:", and a workflow with the parameter "threshold".'
        )


def _build(
    candidate: Candidate, suite: Suite, loaded: Loaded, tickets: pd.DataFrame, notes: list[str]
) -> tuple[Model, set[str]]:
    """A candidate's model, and the labels that it may give beyond those of the tickets."""
    if candidate.predicted is not None:
        label = _column(candidate.predicted, loaded, "--predicted")
        confidence = _column(str(candidate.confidence), loaded, "--confidence")
        said = _respelt(texts(tickets[label]).str.strip(), tickets)
        return Predicted(tickets.assign(**{label: said}), label, confidence), set(said) - {""}
    options = candidate.model_dump(exclude_none=True, exclude={"name", "model", "gates"})
    if candidate.train is None:
        return model(str(candidate.model), **options), set()
    wanted = suite.tickets
    train = load(candidate.train, wanted.for_training())
    notes += train.notes
    rows = train.tickets.assign(label=_respelt(train.tickets["label"], tickets))
    rows = rows[rows["label"].isin(wanted.only)] if wanted.only else rows
    options["train"] = rows
    return model(str(candidate.model), **options), set(rows["label"])


def _respelt(labels: Texts, tickets: pd.DataFrame) -> Texts:
    return labels.map(spelt_as(tickets["label"].unique(), labels.unique()))


def _menu(
    labels: list[str], described: dict[str, str | None], built: list[tuple[Model, set[str]]]
) -> dict[str, str | None]:
    """Every label that a model may give, spelt as in the tickets, with its description."""
    for llm, known in built:
        if known and known.isdisjoint(labels):
            raise InputError(
                f"{llm.name} gives {listing(sorted(known), 4)}, but the tickets' labels are "
                f"{listing(labels, 4)}. Spell them alike, or name another column."
            )
    menu: dict[str, str | None] = dict.fromkeys(labels)
    others = [*described, *sorted({label for _, known in built for label in known})]
    for label, name in spelt_as(labels, others).items():
        menu[name] = menu.get(name) or described.get(label)
    return menu


def _column(name: str, loaded: Loaded, flag: str) -> str:
    return loaded.columns[find_column(name, loaded.columns, loaded.name, flag)]


def _check_known(names: Iterable[str], labels: Iterable[str], where: str) -> None:
    known = dict.fromkeys(labels)
    for name in names:
        if name not in known:
            raise InputError(f'{where}: there is no label "{name}". {suggestion(name, known)}')
