"""The flags that several commands take, and the parsers of their values."""

import csv
import json
from typing import Annotated, Any

from typer import Option

from wfkit._errors import InputError


def flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Limit = Annotated[int | None, flag("N", "Use a seeded random sample of N tickets.")]
Flow = Annotated[str | None, flag("MODULE:NAME", "The workflow. Default: triage.")]
OutOfScope = Annotated[str | None, flag("LABEL", "A label that goes to a person.")]
BaseUrl = Annotated[str | None, flag("URL", "An OpenAI-compatible server.")]
ModelOptions = Annotated[
    list[str] | None,
    flag("KEY=VALUE", "A model option, such as confidence=logprobs or timeout=60."),
]
Train = Annotated[str | None, flag("FILE", "Past tickets to learn from, or to show as examples.")]
Columns = Annotated[list[str] | None, flag("COL", "Another column that the workflow may see.")]
Predicted = Annotated[str | None, flag("COL", "A column of another system's predictions.")]
Confidence = Annotated[str | None, flag("COL", "The confidences of --predicted.")]
Price = Annotated[str | None, flag("IN,OUT", "The price per million tokens.")]
Currency = Annotated[str | None, flag("CODE", "The currency of --price, such as CNY.")]
Estimate = Annotated[
    bool,
    Option(
        "--estimate", help="Show calls, tokens and money, and send nothing. It runs your nodes."
    ),
]
Budget = Annotated[float | None, flag("MONEY", "Stop once this much is spent.")]
Batch = Annotated[
    bool, Option("--batch", help="Use the Batch API: half price, but it may take days.")
]
Concurrency = Annotated[int | None, flag("N", "Tickets at once. Default: 8 on a server.")]
MaxError = Annotated[float | None, flag("E", "The error to certify. Default: 0.05.")]
ErrorKind = Annotated[
    str | None, flag("KIND", "What counts as wrong: label, route or a scorer's name.")
]
MaxMiss = Annotated[
    list[str] | None,
    flag("LABEL=SHARE", "Also certify how much of a label is automated to another. Repeat."),
]
MaxWrongArrivals = Annotated[
    list[str] | None,
    flag("ROUTE=SHARE", "Also certify how much of what a route gets is wrong. Repeat."),
]
Instructions = Annotated[
    str | None, flag("TEXT", "Your own words for the model, above the labels.")
]
CacheDir = Annotated[
    str | None, flag("DIR", "The folder for cached replies and the baseline's scores.")
]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]


def flag_for(name: str) -> str:
    return "--shift" if name == "shifts" else f"--{name.replace('_', '-')}"


def numbers(text: str, name: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise InputError(f'{name} takes numbers such as 0.5,0.7, not "{text}".') from None


def shares(given: list[str], name: str) -> dict[str, float]:
    """Each NAME=SHARE. The name may hold an equals sign."""
    found = {}
    for pair in given:
        key, _, text = pair.rpartition("=")
        try:
            found[key.strip()] = float(text)
        except ValueError:
            key = ""
        if not key:
            raise InputError(f'{name} takes a name and a share, such as fraud=0.01, not "{pair}".')
    return found


def names(text: str) -> list[str]:
    """Names between commas. One that holds a comma is in double quotes, as in a CSV file."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def pairs(given: list[str] | None, name: str, *, keep_ids: bool = False) -> dict[str, Any]:
    """Each KEY=VALUE, whose value is JSON or else text. `keep_ids` keeps one like 12e5 as text."""
    values = {}
    for pair in given or ():
        key, equals, text = pair.partition("=")
        if not (key and equals):
            example = "amount=49.9" if keep_ids else "timeout=60"
            raise InputError(f"{name} takes KEY=VALUE, such as {example}.")
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        looks_like_an_id = isinstance(value, float) and text.strip("-0123456789.")
        values[key] = text if keep_ids and looks_like_an_id else value
    return values
