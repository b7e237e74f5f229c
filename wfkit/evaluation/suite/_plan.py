"""From a suite to its tickets, workflow and models."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from wfkit._errors import InputError, counted, listing, suggestion
from wfkit.engine._policy import Policy
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation.fields._scorers import fields_to_measure, with_field_scorers
from wfkit.evaluation.metrics._definitions import metric_names
from wfkit.evaluation.metrics._error_cost import ErrorCost, ErrorCosts
from wfkit.evaluation.metrics._judge import JUDGE_ROLE, takes_judge
from wfkit.evaluation.metrics._scoring import Scorer
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.runner._case_script import HIDDEN, cell_of
from wfkit.evaluation.runner._grid import tidy
from wfkit.evaluation.runner._ticket_runs import records_of
from wfkit.evaluation.suite._candidate_result import Limits
from wfkit.evaluation.suite._candidates import build_candidate, column_named, label_menu
from wfkit.evaluation.suite._format import Candidate, RecommendSection, Suite
from wfkit.evaluation.suite._gates import Gate, gates_of, limits_of
from wfkit.evaluation.suite._imports import import_workflow, imported
from wfkit.models._prices import one_currency
from wfkit.models._protocol import Model
from wfkit.models.fields._field import TicketField
from wfkit.models.fields._truths import with_values
from wfkit.tickets._columns import plain
from wfkit.tickets._datasets import named_dataset
from wfkit.tickets._load import load

_USUAL_THRESHOLD = 0.6
_WORKFLOW_FLAGS = {"instructions": "--instructions", "reply": "--no-reply"}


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
    tickets, notes = loaded.tickets, list(loaded.notes)
    if wanted.only:
        _check_known(wanted.only, tickets["label"], "tickets.only")
        tickets = tickets[tickets["label"].isin(wanted.only)]
    if suite.of_cases:
        tickets = _unpacked(tickets)
    labels = sorted(set(tickets["label"]) - {""})
    unlabelled = bool((tickets["label"] == "").any())
    if len(labels) < 2 and not (suite.of_cases or unlabelled):
        raise InputError(
            f'{loaded.name} has only one label, "{labels[0]}", so there is nothing to route. '
            "Name another column with --label, or add tickets of other kinds."
        )
    fields = _fields(suite, tickets)
    if wanted.limit and wanted.limit < len(tickets):
        notes.append(f"A seeded random sample of {wanted.limit:,} of {len(tickets):,} tickets.")
        tickets = tickets.sample(wanted.limit, random_state=0).sort_index()

    roles = by_role(given)
    if roles:
        name = ", ".join(dict.fromkeys(llm.name for llm in roles.values()))
        suite = suite.model_copy(update={"candidates": [Candidate(name=name, model=name)]})
    built = [(llm, set[str]()) for llm in roles.values()] or [
        build_candidate(candidate, suite, loaded, tickets, notes) for candidate in suite.candidates
    ]
    cheap = [build_candidate(suite.cheap, suite, loaded, tickets, notes)] if suite.cheap else []
    menu = label_menu(labels, suite.labels, built + cheap)
    if unlabelled and len(menu) < 2 and "labels" in _arguments(suite, folder):
        raise InputError(
            f"{loaded.name} has too few labels to show which there are. Name them with --labels "
            'A,B,C or a suite\'s "labels:", or give labelled tickets to learn from with --train.'
        )
    _check_known(suite.routes or (), menu, "routes")
    outside = suite.out_of_scope
    _check_known([] if outside is None else [outside], menu, "--out-of-scope")
    dataset = named_dataset(wanted.source)
    if outside is None and dataset and dataset.out_of_scope in menu:
        outside = dataset.out_of_scope
    offered: dict[str, Any] = {"labels": menu, "routes": suite.routes, "out_of_scope": outside}
    if fields:
        offered["fields"] = fields
    flow = _workflow(suite, folder, offered | ({"cascade": True} if cheap else {}))
    fields = fields_to_measure(fields or None, flow, tickets)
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
    columns = [column_named(name, loaded, "--column") for name in suite.columns]
    # The workflow finds a column under the name that was given, as well as under the file's.
    typed = {a: b for a, b in zip(suite.columns, columns, strict=True) if plain(a) == plain(b)}
    tickets = tickets.assign(**{a: tickets[b] for a, b in typed.items() if a not in tickets})
    columns += typed
    scorers = _scorers(suite.scorers, folder)
    scored = list(with_field_scorers(fields, scorers) or ())
    judge = {}
    if any(map(takes_judge, scorers.values())):
        notes.append("The judge's calls count against the budget, but are in no estimate.")
        if suite.judge:
            judge[JUDGE_ROLE], _ = build_candidate(suite.judge, suite, loaded, tickets, notes)
    elif suite.judge:
        raise InputError("judge is for scorers with a keyword-only judge, and there is none.")
    # They share the budget and the assumed costs.
    one_currency([*(llm for llm, _ in built + cheap), *judge.values()])
    reviewer = suite.reviewer and imported("reviewer", suite.reviewer, folder)
    metrics = [*metric_names(out_of_scope=bool(outside), unlabelled=unlabelled), *scored]
    known = {*menu, *(flow.routes or ()), *loaded.tickets["label"]} - {""}
    _check_known(suite.recommend.max_miss or (), sorted(known), "max_miss")
    if (error := suite.recommend.error) not in (kinds := ["label", "route", *scored]):
        raise InputError(
            f'recommend.error (--error) is "label", "route" or the name of a scorer, not '
            f"{listing([error])}. {suggestion(error, kinds)}"
        )
    goal = Goal(suite.max_error, suite.delta, **dict(suite.recommend), cascade=bool(cheap))
    pinned, candidates = bool(suite.policy) or suite.threshold is not None, []
    for candidate, (llm, _) in zip(suite.candidates, built, strict=False):
        gates = candidate.gates or suite.gates
        planned = PlannedCandidate(
            candidate.name or llm.name,
            judge | (roles or by_role(llm)),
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
    if unlabelled:
        size = f"{counted(len(tickets), 'ticket')}, {(tickets['label'] != '').sum():,} labelled"
    size = counted(len(tickets), "case") if suite.of_cases else size
    title = f"{suite.name or loaded.name}: {size}"
    options = EvaluationOptions(
        routes=suite.routes,
        out_of_scope=outside,
        fields=fields,
        columns=columns,
        concurrency=suite.concurrency,
        human_cost=suite.costs.human,
        error_cost=_error_cost(suite, folder, known),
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


def _fields(suite: Suite, tickets: pd.DataFrame) -> tuple[TicketField, ...]:
    """The label's further columns, then the suite's `fields`, which may say more of those."""
    declared = {plain(field.name): field for field in TicketField.parse(suite.fields)}
    columns = {plain(f.name): f for f in TicketField.parse(tickets.attrs.get("fields"))}
    fields = (columns | declared).values()
    return tuple(field if field.values else with_values(field, tickets) for field in fields)


def _workflow(suite: Suite, folder: Path, offered: Mapping[str, Any]) -> Workflow:
    """The workflow may leave out what is `offered`, but not what the user has asked of it."""
    asked = suite.arguments | suite.model_dump(include=set(_WORKFLOW_FLAGS), exclude_none=True)
    flow = import_workflow(suite.workflow, folder, {**offered, **asked})
    ignored = asked.keys() - _arguments(suite, folder) if asked else ()
    for name in sorted(ignored):
        flag = _WORKFLOW_FLAGS.get(name, "--argument")
        raise InputError(
            f'The workflow "{suite.workflow}" does not take {name} ({flag}). '
            f'Leave it out, or name a function that builds a workflow and has an argument "{name}".'
        )
    return flow


def _arguments(suite: Suite, folder: Path) -> set[str]:
    """Those of the function that builds the workflow."""
    with suppress(InputError):  # It is a workflow itself, and no function that builds one.
        return set(signature(imported("workflow", suite.workflow, folder)).parameters)
    return set()


def _error_cost(suite: Suite, folder: Path, labels: set[str]) -> ErrorCost:
    given = suite.costs.error
    cost: ErrorCost = imported("costs.error", given, folder) if isinstance(given, str) else given
    if labels:
        ErrorCosts(cost).check_labels(labels)
    return cost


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


def _check_known(names: Iterable[str], labels: Iterable[str], where: str) -> None:
    known = dict.fromkeys(labels)
    for name in names:
        if name not in known:
            raise InputError(f'{where}: there is no label "{name}". {suggestion(name, known)}')
