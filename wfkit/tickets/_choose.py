"""Which columns hold the text, the label and the id."""

from typing import NamedTuple

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.tickets._cells import texts
from wfkit.tickets._columns import field_of, find_column, plain
from wfkit.tickets._options import ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import (
    NO_HEADER,
    THREADS,
    among,
    is_firm,
    is_usual,
    usual_id,
    usual_label,
    usual_text,
)
from wfkit.tickets.threads._messages import as_lists, holds_messages

_SENTENCE_WORDS, _SENTENCE_BYTES = 4, 30


class Chosen(NamedTuple):
    """The columns taken as text, label, fields and id."""

    text: list[str]
    label: str | None
    fields: list[str]
    id: str | None
    thread: str | None
    kept: list[str]
    """Those of them that also stay as columns of their own, where a program may look for them."""
    singled_out: list[str]
    """Those that were given by position, and so stand apart from others of the same name."""

    def __str__(self) -> str:
        ids = f"the id is {listing([self.id])}" if self.id else "tickets are numbered from 1"
        label = f"the label is {listing([self.label])}" if self.label else "there is no label"
        text = " and ".join(listing([column]) for column in self.text)
        return f"the text is {text}, {label}, and {ids}."


def choose(
    table: pd.DataFrame, options: ReadOptions, remarks: Remarks
) -> tuple[pd.DataFrame, Chosen]:
    """The table gains a column for each name that points into a JSON object, as "type.name"."""
    source, by_position = remarks.source, []
    positions = {str(number): name for number, name in enumerate(table.columns, 1)}

    def named(name: str, kind: str) -> str:
        nonlocal table
        if name not in table and name in positions:
            by_position.append(positions[name])
            return positions[name]
        table = _with_field(table, name, source)
        return find_column(name, table.columns, source, f"--{kind} ({kind}= in Python)")

    text = [named(name, "text") for name in options.text or ()]
    answers = list(dict.fromkeys(named(name, "label") for name in options.label or ()))
    label, fields = answers[0] if answers else None, answers[1:]
    thread = None if options.thread is None else named(options.thread, "thread")
    id = thread if options.id is None else named(options.id, "id")
    given = {*text, label, id}
    threads = [name for name in among(table.columns, THREADS) if holds_messages(table[name])]
    text = text or usual_text(table, answers, threads, remarks)
    label = label or usual_label(table, text, options, remarks)
    id = id or usual_id(
        [column for column in table.columns if column not in (*text, label, *fields)]
    )
    if label is not None and label in (*text, id):
        raise InputError(f'Column "{label}" is the label, so the workflow must not see it.')
    for column in set(fields).intersection([*text, id]):
        raise InputError(f'Column "{column}" is a field, so the workflow must not see it.')
    for column in filter(None, (*text, label, *fields)):
        if holds(table[column], dict):
            raise InputError(
                f"{source} holds JSON objects in {listing([column])}. Name one of their fields, as "
                f'in "{column}.name".'
            )
    found = [column for column in (*text, label, id) if column and column not in given]
    kept = [column for column in found if column != label and not is_firm(column)]
    chosen = Chosen(text, label, fields, id, thread, kept, by_position)
    if remarks.assumed_header:
        _check_header(table, chosen, remarks)
    if any(plain(column) not in ("text", "label", "id") for column in found):
        remarks.chose(str(chosen))
    if not options.text and (unread := [name for name in threads if name not in text]):
        remarks.chose(f"the messages in {listing(unread)} are not in the text. --text adds them.")
    return table, chosen


def holds(column: pd.Series, kind: type) -> bool:
    return column.dtype == object and any(isinstance(cell, kind) for cell in column)


def _with_field(table: pd.DataFrame, name: str, source: str) -> pd.DataFrame:
    outer, _, inner = name.partition(".")
    if name in table or not inner or outer not in table:
        return table
    if holds(table[outer], dict):
        cells = [field_of(cell, inner) for cell in table[outer]]
    elif holds_messages(table[outer]):
        cells = [
            [item | {"text": field_of(item, inner)} for item in items if isinstance(item, dict)]
            for items in as_lists(table[outer], source)
        ]
    else:
        return table
    return table.assign(**{name: pd.Series(cells, table.index, dtype=object)})


def _check_header(table: pd.DataFrame, chosen: Chosen, remarks: Remarks) -> None:
    """A file with no header would lose its first ticket, whose cells become the names."""
    if any(map(is_usual, chosen.text)):
        return
    row = remarks.assumed_header
    advice = f"{NO_HEADER} If it is a header, pass --header (header=True in Python)."
    if chosen.label and (texts(table[chosen.label]).str.strip() == chosen.label).any():
        raise InputError(
            f"{remarks.source}, row {row}, looks like a ticket and not a header, since "
            f"{listing([chosen.label])} is also a label further down. {advice}"
        )
    is_sentence = any(
        len(name.split()) >= _SENTENCE_WORDS or len(name.encode()) >= _SENTENCE_BYTES
        for name in chosen.text
    )
    if (chosen.singled_out or is_sentence) and not is_usual(chosen.label or ""):
        remarks.warn(f"took row {row} for the header. {advice}")
