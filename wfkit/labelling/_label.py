"""`label`: begin a labelling, or check that its file is of the same set-up and go on."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from wfkit._errors import InputError, check_number, counted, listing
from wfkit._json_values import to_plain
from wfkit._paths import writable
from wfkit.engine._policy import Policy
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Models, by_role
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._threshold_tests import fewest_automated
from wfkit.evaluation.runner._evaluation_runner import checked_flow
from wfkit.labelling._decisions import DecidedTickets, WorkflowUnderTest
from wfkit.labelling._file import LabellingFile
from wfkit.labelling._labelling import Labelling
from wfkit.labelling._learnt import learnt_by
from wfkit.labelling._pool import TicketPool
from wfkit.labelling._sequence import LabellingPlan, place_thresholds, round_sizes
from wfkit.models._digest import digest
from wfkit.tickets._columns import find_column
from wfkit.tickets._load import Source, as_tickets

_ERRORS_TO_SEE = 50
"""By default the first round has this many tickets for each one that may be wrong."""
_RUN_AGAIN = 20
"""The tickets that are run again when a file is opened, to notice what no name tells."""
_BEGIN_ANEW = (
    "Go on with what it began with, or name a new file. The answers in this one are unchanged."
)


def label(
    flow: Workflow,
    tickets: Source,
    llm: Models,
    path: str | os.PathLike[str],
    *,
    max_error: float = 0.05,
    delta: float = 0.05,
    error: str = "label",
    sample: int | None = None,
    trust_labels: bool = False,
    labels: Iterable[str] | None = None,
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    routes: Mapping[str, str] | None = None,
    out_of_scope: str | None = None,
    columns: Sequence[str] | None = None,
    concurrency: int | None = None,
    budget: float | None = None,
) -> Labelling:
    """Have people label, blind to the model, only the tickets that certify a threshold.

    The same call goes on from the file at `path`, which takes each answer as it is given.

    sample: how many tickets the first round draws at random; by default 50 / `max_error`. The
        model is run on all of them, and people label about as many as can be automated.
    trust_labels: count the labels that the tickets have, and ask only for the missing ones.
        Without it they are no evidence, so that labelled tickets get a blind second look.
    labels: what people choose from. By default it is what the model chooses from.

    The other arguments are those of `sweep` and its `recommend`. `budget` is for each round.
    """
    flow = checked_flow(flow)
    flow._check_declared(["threshold"])
    if error not in ("label", "route"):
        raise InputError(f'error is "label" or "route", not {error!r:.40}.')
    Goal(max_error, delta)
    check_number("seed", seed, whole=True, zero=True)
    sample = round(_ERRORS_TO_SEE / max_error) if sample is None else sample
    check_number("sample", sample, whole=True)
    if isinstance(labels, str):
        raise InputError(f"labels is a list of labels, not the text {labels!r:.60}.")
    routes = flow.routes if routes is None else routes
    options = EvaluationOptions().updated(locals())
    table = as_tickets(tickets, unlabelled=True)
    pool = TicketPool(table, learnt_by(by_role(llm).values(), table), int(seed))
    plan = LabellingPlan([], round_sizes(int(sample), pool.available), max_error, delta)
    _check_size(plan, pool)
    fixed = {k: v for k, v in flow._with_defaults(params).items() if k != "threshold"}
    workflow = WorkflowUnderTest(flow, llm, fixed, options, error, pool.table)
    setup = {"max_error": max_error, "delta": delta, "sample": int(sample), "seed": int(seed)}
    setup |= _setup(workflow, pool, trust_labels)
    if (path := Path(path).expanduser()).exists():
        file = LabellingFile(path)
        _check_same_setup(file, setup)
        _check_same_answers(file, workflow, pool)
    else:
        file = _begin(path, setup, plan, workflow, pool, labels)
        _check_same_setup(file, setup)
    return Labelling(file, workflow, pool)


def _check_size(plan: LabellingPlan, pool: TicketPool) -> None:
    fewest = fewest_automated(plan.max_error, plan.delta)
    if plan.sizes[0] < fewest:
        raise InputError(
            f"The first round can draw {plan.sizes[0]:,} of {pool}. Certifying "
            f"{100 * plan.max_error:g}% error takes {fewest:,} with none wrong. Give more tickets, "
            "a larger sample or a higher max_error."
        )


def _setup(workflow: WorkflowUnderTest, pool: TicketPool, trust_labels: bool) -> dict[str, Any]:
    """What must stay the same, in plain JSON values."""
    flow, options, known = workflow.flow, workflow.options, list(map(str, pool.table.columns))
    columns = [find_column(name, known, "The table", "columns=") for name in options.columns or ()]
    parts = {
        "graph": [flow.name, sorted(flow._nodes), workflow.scoring.routes, options.out_of_scope],
        **{f"parameter {name}": value for name, value in workflow.params.items()},
    }
    return {
        "trust_labels": bool(trust_labels),
        "error": workflow.error,
        "model": {role: list(identity) for role, identity in workflow.identities.items()},
        "tickets": pool.fingerprint([*columns, "label"] if trust_labels else columns),
        "workflow": sorted(digest(to_plain([name, parts[name]]))[:12] for name in parts),
    }


def _begin(
    path: Path,
    setup: dict[str, Any],
    plan: LabellingPlan,
    workflow: WorkflowUnderTest,
    pool: TicketPool,
    labels: Iterable[str] | None,
) -> LabellingFile:
    with writable(path, "the labelling"):  # Before any money is spent.
        pass
    aside = pool.table.iloc[pool.available :]
    thresholds = place_thresholds(
        workflow.scores(aside), len(aside), plan.sizes[0], plan.max_error, plan.delta
    )
    if not thresholds:
        raise InputError(
            f"The workflow automates none of {counted(len(aside), 'ticket')} with a confidence, "
            "even at threshold 0, so no label would count. wk.evaluate and its notes show why."
        )
    decided = workflow.decide(pool.table.iloc[: plan.sizes[0]], thresholds)
    tuned_on = decided.scored.steady_parts(decided.outcomes)
    header = {
        "setup": setup,
        "plan": plan._replace(thresholds=thresholds)._asdict(),
        "labels": _choices(labels, tuned_on, decided, workflow, pool),
        "masked": decided.scored.masked,
        "tuned_on": tuned_on,
    }
    return LabellingFile.create(path, header, decided.decisions)


def _choices(
    given: Iterable[str] | None,
    tuned_on: Mapping[str, Mapping[str, Any]],
    decided: DecidedTickets,
    workflow: WorkflowUnderTest,
    pool: TicketPool,
) -> list[str]:
    """The labels that people choose from, sorted so that their order says nothing."""
    predicted = {decision.predicted for decision in decided.decisions if decision.predicted}
    if given is None:
        offered = (parts["labels"] or () for parts in tuned_on.values())
        given = {label for labels in offered if predicted & set(labels) for label in labels}
        given = given or {*workflow.scoring.routes, *pool.table["label"]}
    choices = {*map(str, given), workflow.options.out_of_scope or ""} - {""}
    if missing := predicted - choices:
        raise InputError(
            f"The workflow gives {listing(sorted(missing))}, which people could not choose. List "
            "every label with labels=."
        )
    return sorted(choices, key=lambda label: (label.casefold(), label))


def _check_same_setup(file: LabellingFile, setup: Mapping[str, Any]) -> None:
    for name, value in setup.items():
        began = file.setup.get(name)
        # A recipe may gain a parameter in an upgrade. Its answers are compared next.
        if not (set(began or ()) <= set(value) if name == "workflow" else value == began):
            other = {
                "tickets": "other tickets" + (" or labels" if setup["trust_labels"] else ""),
                "workflow": "another workflow, or other parameters or routes",
                "model": "another model, or other settings or training",
            }.get(name, f"{name}={began!r}, not {value!r}")
            raise InputError(f"{file.path} began with {other}. {_BEGIN_ANEW}")


def _check_same_answers(file: LabellingFile, workflow: WorkflowUnderTest, pool: TicketPool) -> None:
    """A prompt or a function may have been edited under the same name."""
    if len(file.decisions) not in file.plan.sizes:
        raise InputError(f"{file.path} is damaged: it lacks the model's answers. Name a new file.")
    again = workflow.decide(pool.table.iloc[:_RUN_AGAIN], file.plan.thresholds)
    began = Policy("", {}, False, "", None, 0, "", None, {}, False, file.tuned_on)
    for requests in again.scored.requests(again.outcomes):
        # A model that samples may lead a ticket to a node that none reached before.
        known = {node: request for node, request in requests.items() if node in file.tuned_on}
        if any(began._differences(known, again.scored.identities)):
            raise InputError(f"{file.path} began with another prompt or labels. {_BEGIN_ANEW}")
    pairs = list(zip(file.decisions, again.decisions, strict=False))
    if (other := sum(old.predicted != new.predicted for old, new in pairs)) > len(pairs) / 4:
        raise InputError(
            f"{file.path} began with another model or workflow: {other} of {len(pairs)} tickets "
            f"now get another label. {_BEGIN_ANEW}"
        )
    moved = sum(list(map(tuple, old.automatic)) != new.automatic for old, new in pairs)
    if moved:
        warnings.warn(
            f"{moved} of {len(pairs)} tickets are now handled otherwise than when {file.path} "
            "began. A model that samples its replies does that, and its first replies stand. If "
            "you changed the model or the workflow, name a new file to certify it.",
            stacklevel=3,
        )
