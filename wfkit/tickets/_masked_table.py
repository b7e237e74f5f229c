"""Masking a table of tickets, and what is said about it."""

import re

import pandas as pd

from wfkit._errors import counted
from wfkit.tickets._columns import unique_names
from wfkit.tickets._mask import mask, masked_value
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import TIMES, among

# A message quotes only the start of a long cell, which may end inside an address.
_CUT_ADDRESS = re.compile(r"""[^\s"'@]+@[^\s"']*(?=["'])""")


def masked_tickets(tickets: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    """A workflow may be shown any column, so all are masked but the id, the label and the time."""
    # The keys of a JSON record become names. A long number in one is part of a field's name.
    names = unique_names(mask(name) if "@" in name else name for name in tickets.columns)
    result = tickets.set_axis(names, axis=1).copy()
    columns = result.columns.drop(["id", "label", *among(names, TIMES)]).tolist()
    result.attrs["masked"] = columns  # A policy that is tuned on these tickets masks the same.
    for column in columns:
        old = result[column].tolist()
        new = list(map(masked_value, old))
        if any(a is not b for a, b in zip(old, new, strict=True)):
            result[column] = pd.Series(new, tickets.index, dtype=object).infer_objects()
    changed = int((result["text"] != tickets["text"]).sum())
    remarks.chose(f"masked personal data in the text of {counted(changed, 'ticket')}.")
    return result


def masked_message(message: str, source: str) -> str:
    """A note or an error, masked after the source's name, in which a date may look like a phone."""
    rest = message.removeprefix(source)
    return message.removesuffix(rest) + _CUT_ADDRESS.sub("[EMAIL]", mask(rest))
