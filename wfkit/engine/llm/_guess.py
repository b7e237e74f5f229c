"""What a classification gives a node."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wfkit.models.fields._field import FieldValue


@dataclass(frozen=True, slots=True)
class FieldGuess:
    """A model's opinion of one field. If it gave none, `value` and `confidence` are None."""

    value: FieldValue | None = None
    """For a field of tags, a sorted list."""
    confidence: float | None = None
    alternatives: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Guess:
    """A model's opinion. With no usable reply, `label` and `confidence` are None."""

    label: str | None
    confidence: float | None
    reason: str = ""
    fallback: str | None = None
    """The name of the fallback model, if the opinion is its own."""
    alternatives: tuple[str, ...] = field(default=(), compare=False)
    """The runner-up labels, the likeliest first, if the model can give them."""
    fields: Mapping[str, FieldGuess] | None = None
    """By name, if `classify` was given fields."""
