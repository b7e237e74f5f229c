"""The flags that say how tickets are read, declared once for every command that reads them."""

import functools
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

from wfkit.cli._flags import flag

TicketFlags = dict[str, Any]
"""The flags that were given, under the names of the arguments of `load_tickets`."""


def _switch(names: str, help: str) -> Any:
    return Annotated[bool | None, Option(names, help=help, show_default=False)]


_FLAGS = {
    "text": Annotated[list[str] | None, flag("COL", "The text column. Repeat to join some.")],
    "label": Annotated[
        list[str] | None,
        flag("COL", "The column of true labels. Repeat to predict more columns, as fields."),
    ],
    "id": Annotated[str | None, flag("COL", "The column of ticket ids.")],
    "sheet": Annotated[str | None, flag("NAME", "A workbook's sheet, by name or counted from 1.")],
    "mask": _switch("--mask", "Hide emails and phone, card and id numbers."),
    "header": _switch("--header/--no-header", "With no header, the columns are 1, 2 and so on."),
    "encoding": Annotated[str | None, flag("NAME", "The file's encoding, such as cp1252.")],
    "unlabelled": _switch("--unlabelled", "Keep the tickets that have no label."),
    "thread": Annotated[str | None, flag("COL", "Rows that share this are one ticket's messages.")],
    "author": Annotated[str | None, flag("COL", "The column or key that says who wrote each.")],
    "staff": Annotated[list[str] | None, flag("WHO", "An author or @domain of the staff. Repeat.")],
    "messages": Annotated[
        str | None, flag("WHICH", "opening (before the staff's reply), first, customer or all.")
    ],
    "strip_quotes": _switch("--strip-quotes", "Leave out quoted earlier mail and signatures."),
}


def with_ticket_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put these flags in place of the command's parameter `ticket_flags`, which receives them."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _FLAGS}
        given = {name: value for name, value in flags.items() if value is not None}
        command(ticket_flags=given, **arguments)

    parameters = []
    for parameter in signature(command).parameters.values():
        if parameter.name == "ticket_flags":
            parameters += [
                Parameter(name, parameter.kind, default=None, annotation=annotation)
                for name, annotation in _FLAGS.items()
            ]
        else:
            parameters.append(parameter)
    # Typer makes a command's flags from its signature.
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    return run
