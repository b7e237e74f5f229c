"""Having a model fill in a kind's fields, and checking that it copied and did not invent."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from wfkit import Context
from wfkit.recipes._amounts import read_amount
from wfkit.recipes._intake._kinds import Kind
from wfkit.recipes._intake._rules import folded

_STANDARD = "Extract the fields of this customer's {kind}."
_GUIDED = (
    'Fill in the fields of a message of the kind "{kind}". Give null for what the message does '
    "not state, and true only for what it clearly says. Copy names, codes and numbers exactly as "
    "it writes them, in its language."
)
_CHECK = 'Check the fields that were filled in for a message of the kind "{kind}".'
_VERDICTS = {
    "right": "each field agrees with the message",
    "wrong": "a field says what the message does not, or misses what it does say",
}


def extract_fields(
    ctx: Context, kind: Kind, guided: bool
) -> tuple[dict[str, Any] | None, str | None]:
    """The fields, or None if none passed, and any problem that a person should see."""
    state = ctx.state
    if not kind.types:
        return {}, None
    if not ctx.can_write("extract"):
        return None, "The model can only classify."
    notes = "".join(f"\nA reviewer sent it back with this note: {note}" for note in state["notes"])
    source = "\n".join([state["text"], *state["notes"]])
    instructions = (_GUIDED if guided else _STANDARD).format(kind=state["label"])
    checked = ctx.extract(
        state["text"],
        kind.model,
        instructions=instructions + notes,
        role="extract",
        examples=kind.examples if guided else None,
        rules=[] if guided else [lambda found: _feedback(_invented(kind, found, source))],
    )
    if not checked:
        return None, checked.problem
    # A small model that is told of an invented value gives it again, so a person is told.
    invented = _invented(kind, checked.value, source)
    said = ", ".join(f"{name} {value!r:.40}" for name, value in invented.items())
    problem = f"Left empty, as the message does not have it: {said}." if invented else None
    return kind.stored(checked.value) | dict.fromkeys(invented), problem


def fields_pass(ctx: Context, kind: Kind) -> bool:
    """Whether the model for the role "check" is sure enough that the fields are right."""
    state = ctx.state
    if not state["fields"] or ctx.params.get("fields_threshold") is None:
        return True
    meanings = [
        f"- {info.alias or name}: {info.description}"
        for name, info in kind.model.model_fields.items()
        if info.description
    ]
    verdict = ctx.classify(
        f"Message:\n{state['text']}\n\nFields: {json.dumps(state['fields'], ensure_ascii=False)}",
        _VERDICTS,
        instructions="\n".join([_CHECK.format(kind=state["label"]), *meanings]),
        role="check",
    )
    return verdict.label == "right" and ctx.passes(verdict.confidence, "fields_threshold")


def _invented(kind: Kind, found: BaseModel, source: str) -> dict[str, Any]:
    """The fields that should be copied, with the values that the text does not have."""
    values, text = kind.values(found), folded(source)
    return {name: values[name] for name in kind.copied if not _is_in(values[name], text)}


def _is_in(value: Any, text: str) -> bool:
    if isinstance(value, list):
        return all(_is_in(item, text) for item in value)
    if isinstance(value, int | float | Decimal):
        return float(value) in _numbers(text)
    return value is None or (folded(str(value)) or "\0") in text


def _numbers(text: str) -> set[float]:
    numbers: set[float] = set()
    for sign, number in re.findall(r"((?<![a-z0-9])[-−]|零下)?([0-9]+(?:[.,][0-9]+)*)", text):
        readings = []
        with suppress(ValueError):  # "1,200" is two sums to read_amount, and either will do here.
            readings.append(float(number.replace(",", "")))
        with suppress(ValueError):
            readings.append(read_amount(number) or 0)
        numbers.update(readings, [-reading for reading in readings if sign])
    return numbers


def _feedback(invented: Mapping[str, Any]) -> str | None:
    for name, value in invented.items():
        if isinstance(value, int | float | Decimal):
            return f"The message has no {name} {value:g}. Copy its figure, or give null."
        return f"The message has no {name} {value!r:.40}. Copy it exactly, or give null."
    return None
