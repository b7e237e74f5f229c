"""Which columns hold the text, the label and the id."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.tickets._columns import find_column, plain
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import is_firm, usual_id, usual_label, usual_text


class Chosen(NamedTuple):
    """The columns taken as text, label and id."""

    text: list[str]
    label: str
    id: str | None
    kept: list[str]
    """Those of them that also stay as columns of their own, where a program may look for them."""

    def __str__(self) -> str:
        ids = f"the id is {listing([self.id])}" if self.id else "tickets are numbered from 1"
        text = " and ".join(listing([column]) for column in self.text)
        return f"the text is {text}, the label is {listing([self.label])}, and {ids}."


def choose(
    table: pd.DataFrame, text: Sequence[str], label: str | None, id: str | None, remarks: Remarks
) -> tuple[pd.DataFrame, Chosen]:
    """The table gains a column for each name that points into a JSON object, as "type.name"."""
    source = remarks.source

    def named(name: str, kind: str) -> str:
        nonlocal table
        outer, *inner = str(name).split(".")
        if name not in table and inner and outer in table and _holds(table[outer], dict):
            cells = [reduce(_field, inner, cell) for cell in table[outer]]
            table = table.assign(**{name: pd.Series(cells, table.index, dtype=object)})
        return find_column(str(name), table.columns, source, f"--{kind} ({kind}= in Python)")

    texts = [named(name, "text") for name in text]
    label = None if label is None else named(label, "label")
    id = None if id is None else named(id, "id")
    given = {*texts, label, id}
    texts = texts or usual_text(table, [label], source)
    label = label or usual_label(table, texts, bool(text), remarks)
    id = id or usual_id([column for column in table.columns if column not in (*texts, label)])
    if label in (*texts, id):
        raise InputError(f'Column "{label}" is the label, so the workflow must not see it.')
    for column in (*texts, label):
        if _holds(table[column], dict):
            raise InputError(
                f"{source} holds JSON objects in {listing([column])}. Name one of their fields, as "
                f'in "{column}.name".'
            )
    if _holds(table[label], list):
        remarks.warn(
            f"{listing([label])} holds lists, and each different list counts as one label. Give "
            "each ticket a single label."
        )
    found = [column for column in (*texts, label, id) if column and column not in given]
    chosen = Chosen(texts, label, id, [c for c in found if c != label and not is_firm(c)])
    if any(plain(column) not in ("text", "label", "id") for column in found):
        remarks.chose(str(chosen))
    return table, chosen


def _holds(column: pd.Series, kind: type) -> bool:
    return column.dtype == object and any(isinstance(cell, kind) for cell in column)


def _field(cell: Any, name: str) -> Any:
    return cell.get(name) if isinstance(cell, dict) else None
