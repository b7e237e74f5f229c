"""The scorers that measure fields. They are saved, swept, gated and certified like any other."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from wfkit._errors import InputError
from wfkit.engine._run import Run
from wfkit.engine._workflow import Workflow
from wfkit.evaluation.metrics._scoring import Scorer, Scoring
from wfkit.models.fields._field import Fields, FieldValue, TicketField
from wfkit.models.fields._truths import column_of, true_values, with_values
from wfkit.tickets._columns import plain
from wfkit.tickets._load import keeps_unlabelled

ALL_FIELDS = "all_fields"
ACCURACY, DISTANCE = "{}_accuracy", "{}_distance"

_Ticket = Mapping[str, Any]


def own_fields(flow: Workflow) -> tuple[TicketField, ...]:
    """Those that the workflow says it predicts."""
    return TicketField.parse(flow.fields)


def fields_to_measure(
    given: Fields, flow: Workflow, tickets: pd.DataFrame
) -> tuple[TicketField, ...]:
    """Those given, or the workflow's own, or those that the tickets were loaded with."""
    if given is None:
        given = tickets.attrs.get("fields") if flow.fields is None else flow.fields
    own = {field.name: field for field in own_fields(flow)}
    fields = (f if f.values else own.get(f.name, f) for f in TicketField.parse(given))
    return tuple(field if field.values else with_values(field, tickets) for field in fields)


def with_truths(tickets: pd.DataFrame, fields: Sequence[TicketField]) -> pd.DataFrame:
    """With a column under each field's name that holds a value, a list of tags or None."""
    columns = {}
    for field in fields:
        is_unknown = keeps_unlabelled(tickets) and column_of(tickets, field.name) is None
        truths = [None] * len(tickets) if is_unknown else true_values(tickets, field)
        columns[field.name] = pd.Series(truths, tickets.index, dtype=object)
    return tickets.assign(**columns) if columns else tickets


def check_hidden(fields: Sequence[TicketField], columns: Sequence[str] | None) -> None:
    names = {plain(field.name) for field in fields}
    for column in [columns] if isinstance(columns, str) else columns or ():
        if plain(column) in names:
            raise InputError(
                f'columns cannot hold "{column}": it is a field, and the workflow must not see '
                "the answer."
            )


def with_field_scorers(
    fields: Sequence[TicketField], scorers: Mapping[str, Scorer] | None
) -> Mapping[str, Scorer] | None:
    """The fields' scorers, then the user's."""
    if not fields or not isinstance(scorers, Mapping | None):
        return scorers
    added: dict[str, Scorer] = {}
    for field in fields:
        own: dict[str, Scorer] = {
            ACCURACY.format(field.name): _FieldScorer(_first_is_right, field),
            field.name: _FieldScorer(_ends_right, field),
        }
        if field.kind == "ordered":
            own[DISTANCE.format(field.name)] = _FieldScorer(_distance, field)
        if not (added.keys().isdisjoint(own) and _are_free(own)):
            raise InputError(
                f'The field "{field.name}" would share a name with a metric or a column of the '
                "results. Rename its column."
            )
        added |= own
    added[ALL_FIELDS] = _FieldScorer(_all_right, fields)
    # The options of an earlier evaluation hold its fields' scorers too.
    others = {n: s for n, s in (scorers or {}).items() if not isinstance(s, _FieldScorer)}
    for name in others.keys() & added.keys():
        raise InputError(f'The fields have a scorer "{name}" already. Rename yours.')
    return added | others


class _FieldScorer(partial[Any]):
    """A scorer that was added for the fields, and is not the user's."""


def _are_free(scorers: Mapping[str, Scorer]) -> bool:
    try:
        Scoring({}, None, 0, 0, scorers)
    except InputError:
        return False
    return True


def first_write(run: Run, key: str) -> Any:
    """What the run first wrote under this key, unless a person had answered by then."""
    for kind, _, _, data in run.events:
        if kind == "human":
            break
        is_write = kind == "write" or (kind == "inner" and data["kind"] == "write")
        if is_write and data["key"] == key:
            return data["new"]
    return None


def _matches(field: TicketField, truth: FieldValue | None, given: object) -> bool | None:
    return None if truth is None else field.read(given) == truth


def _first_is_right(field: TicketField, ticket: _Ticket, run: Run) -> bool | None:
    return _matches(field, ticket[field.name], first_write(run, field.name))


def _ends_right(field: TicketField, ticket: _Ticket, run: Run) -> bool | None:
    return _matches(field, ticket[field.name], run.state.get(field.name))


def _distance(field: TicketField, ticket: _Ticket, run: Run) -> float | None:
    """The steps from the first answer to the true value, if both are in the order."""
    order, truth = list(field.values), ticket[field.name]
    given = field.read(first_write(run, field.name))
    if truth not in order or given not in order:
        return None
    return float(abs(order.index(str(given)) - order.index(truth)))


def _all_right(fields: Sequence[TicketField], ticket: _Ticket, run: Run) -> bool | None:
    verdicts = [_ends_right(field, ticket, run) for field in fields]
    if ticket["label"]:
        verdicts.append(str(run.state.get("label")) == ticket["label"])
    known = [verdict for verdict in verdicts if verdict is not None]
    return all(known) if known else None
