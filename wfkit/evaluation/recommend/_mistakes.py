"""Which outcomes count against a goal, and where the automatic tickets go."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import InputError
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.recommend._bounds import Routed
from wfkit.evaluation.recommend._goal import Goal
from wfkit.models.fields._field import TicketField


class Errors(NamedTuple):
    """For each outcome: whether it is automatic and can be judged, and whether it is wrong."""

    judged: NDArray[np.bool_]
    wrong: NDArray[np.bool_]


def check_goal(scored: ScoredRuns, goal: Goal) -> None:
    labels = {*scored.truths, *scored.scoring.routes}
    goal.check_names(scored.scores, {x: str(scored.scoring.route_of(x)) for x in labels})


def errors_of(scored: ScoredRuns, error: str) -> Errors:
    table = scored.metric_table()
    if error in ("label", "route"):
        return Errors(table.auto, table.wrong if error == "label" else table.misrouted)
    if error not in table.rates:
        raise InputError(f'The scorer "{error}" gives numbers. To be certified, it says yes or no.')
    right, known = table.measures[error]
    judged = table.auto if known is None else table.auto & known
    return Errors(judged, judged & ~right)


def routed(scored: ScoredRuns) -> Routed:
    """For each outcome."""
    table, scoring = scored.metric_table(), scored.scoring
    truths = pd.Series(scored.truths, dtype=object)
    kept = table.each(
        lambda o: o.label == o.predicted and o.label not in (None, scoring.out_of_scope)
    )
    has_fields = bool(scored.options.fields)
    return Routed(
        table.auto,
        table.auto | (table.completed & kept & has_fields),
        table.each(lambda outcome: outcome.label or ""),
        truths.to_numpy()[table.row],
        table.each(lambda outcome: scoring.route_taken(outcome) or ""),
        truths.map(scoring.route_of).to_numpy()[table.row],
    )


def by_queue(scored: ScoredRuns, numbers: NDArray[np.intp]) -> pd.DataFrame:
    """For these outcomes, a row for each route, the busiest first."""
    runs = Routed(*(values[numbers] for values in routed(scored)))
    misrouted = runs.auto & (runs.route != runs.true_route)
    counted: dict[str, NDArray[Any]] = {
        "tickets": runs.true_route,
        "arrivals": runs.route[runs.auto],
        "wrong_arrivals": runs.route[misrouted],
        "astray": runs.true_route[misrouted],
    }
    counts = {
        name: pd.Series(routes, dtype=object).value_counts() for name, routes in counted.items()
    }
    table = pd.DataFrame(counts).fillna(0).astype(int).sort_index().rename_axis("queue")
    return table.sort_values(["arrivals", "tickets"], ascending=False, kind="stable")


def judged_by(
    flow: Workflow, options: EvaluationOptions, masked: tuple[str, ...]
) -> dict[str, Any]:
    """What a policy needs to treat live tickets as the tested ones were."""
    routes = options.routes
    return {
        "masked": masked,
        "out_of_scope": options.out_of_scope,
        "routes": None if routes is None or routes == flow.routes else dict(routes),
        "fields": tuple(field.name for field in TicketField.parse(options.fields)),
    }
