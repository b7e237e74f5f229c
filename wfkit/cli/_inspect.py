"""`wfkit inspect`."""

import json
from typing import Annotated

from typer import Argument

import wfkit as wk
from wfkit.cli._flags import AsJson
from wfkit.cli._ticket_flags import TicketFlags, with_ticket_flags


@with_ticket_flags
def inspect_command(
    source: Annotated[str, Argument(metavar="SOURCE", help="A file of tickets or a data set.")],
    *,
    ticket_flags: TicketFlags,
    as_json: AsJson = False,
) -> None:
    """Show what is read from a file: columns, labels, lengths and duplicates."""
    found = wk.inspect(source, **ticket_flags)
    print(json.dumps({"format": 1} | found._as_json()) if as_json else found)
