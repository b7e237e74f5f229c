"""`wfkit inspect`."""

import json
from typing import Annotated

from typer import Argument

import wfkit as wk
from wfkit.cli._flags import AsJson, Id, Label, Mask, Sheet, Text


def inspect_command(
    source: Annotated[str, Argument(metavar="SOURCE", help="A file of tickets or a data set.")],
    text: Text = None,
    label: Label = None,
    id: Id = None,
    sheet: Sheet = None,
    mask: Mask = False,
    as_json: AsJson = False,
) -> None:
    """Show what is read from a file: columns, labels, lengths and duplicates."""
    found = wk.inspect(source, text, label, id, sheet=sheet, mask=mask)
    print(json.dumps({"format": 1} | found._as_json()) if as_json else found)
