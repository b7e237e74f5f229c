"""The true values of a field, from its column of the tickets."""

from dataclasses import replace

import pandas as pd

from wfkit._errors import InputError, suggestion
from wfkit.models.fields._field import FieldValue, TicketField
from wfkit.tickets._columns import plain
from wfkit.tickets._labels import spelt_as
from wfkit.tickets._limits import MOST_LABELS


def column_of(tickets: pd.DataFrame, name: str) -> str | None:
    """The field's column, forgiving case and spacing."""
    if name in tickets:
        return name
    alike = [column for column in tickets.columns if plain(str(column)) == plain(name)]
    return alike[0] if len(alike) == 1 else None


def true_values(tickets: pd.DataFrame, field: TicketField) -> list[FieldValue | None]:
    """Each ticket's value, or None where its cell is empty."""
    column = column_of(tickets, field.name)
    if column is None:
        others = [str(name) for name in tickets.columns if name not in ("id", "text", "label")]
        raise InputError(
            f'The tickets have no column for the field "{field.name}". '
            f"{suggestion(field.name, others) if others else 'Add one with its true values.'}"
        )
    return [true_value(cell, field) for cell in tickets[column].tolist()]


def true_value(cell: object, field: TicketField) -> FieldValue | None:
    """Zendesk writes "-" for an empty cell."""
    is_dash = isinstance(cell, str) and cell == "-" and cell not in field.values
    return None if is_dash else field.read(cell)


def with_values(field: TicketField, tickets: pd.DataFrame) -> TicketField:
    """The field with the values that its column has. One that holds lists is a field of tags."""
    column = column_of(tickets, field.name)
    if column is not None and any(map(pd.api.types.is_list_like, tickets[column])):
        field = replace(field, kind="tags")
    truths = true_values(tickets, field)
    found = [
        value
        for truth in truths
        if truth
        for value in ([truth] if isinstance(truth, str) else truth)
    ]
    commonest_first = pd.Series(sorted(found), dtype=object).value_counts().index
    values = sorted(set(spelt_as((), commonest_first).values()))
    if not 0 < len(values) <= MOST_LABELS:
        raise InputError(
            f'The column "{field.name}" has {len(values):,} different values, and a field takes '
            f"from 1 to {MOST_LABELS:,}. Name a column of categories."
        )
    return replace(field, values=dict.fromkeys(values, ""))


def labelled_by(tickets: pd.DataFrame, field: TicketField) -> pd.DataFrame:
    """The tickets with the field as their label, which is "" where it is unknown."""
    labels = [str(truth or "") for truth in true_values(tickets, field)]
    return tickets[["id", "text"]].assign(label=labels)
