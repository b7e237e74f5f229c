"""The flags that several commands take, and the parsers of their values."""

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
CacheDir = Annotated[str | None, flag("DIR", "The folder for cached replies.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]


def flag_for(name: str) -> str:
    return "--shift" if name == "shifts" else f"--{name.replace('_', '-')}"


def numbers(text: str, name: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise InputError(f'{name} takes numbers such as 0.5,0.7, not "{text}".') from None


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
