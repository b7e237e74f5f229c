"""Priority rules: conditions on a kind's fields, given as data."""

import operator
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from wfkit import InputError
from wfkit._errors import suggestion

_COMPARISONS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}
FieldTypes = Mapping[str, TypeAdapter[Any]]


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


class Condition(NamedTuple):
    """A test of one field. It holds if `test(the field's value, operand)` is true."""

    field: str
    type: TypeAdapter[Any]
    test: Callable[[Any, Any], bool]
    operand: Any

    def holds(self, stored: Any) -> bool:
        """`stored` is the field's JSON value, in which a date or a decimal is text."""
        if stored is None:
            return self.test not in _COMPARISONS.values() and self.test(None, self.operand)
        return self.test(self.type.validate_python(stored), self.operand)


def read_rule(rule: object, types: FieldTypes) -> list[Condition]:
    """The conditions of a rule such as {"blocked": True, "amount": {"above": 0}}."""
    if not (isinstance(rule, Mapping) and rule):
        raise InputError(
            f"A rule gives fields and their values, such as {{urgent: true}}, not {rule!r:.60}."
        )
    conditions = []
    for key, wanted in rule.items():
        if (field := str(key)) not in types:
            raise InputError(f'A rule names the unknown field "{field}". {suggestion(key, types)}')
        if wanted in ([], {}):
            raise InputError(f'A rule gives no value for "{field}".')
        if isinstance(wanted, Mapping):
            conditions += [_comparison(field, *pair, types) for pair in wanted.items()]
        else:
            values = wanted if isinstance(wanted, list | tuple) else [wanted]
            typed = [_typed(field, value, types) for value in values]
            conditions.append(Condition(field, types[field], _among, typed))
    return conditions


def _comparison(field: str, name: object, operand: object, types: FieldTypes) -> Condition:
    if name == "given":
        if not isinstance(operand, bool):
            raise InputError(f'"given" is true or false, not {operand!r:.40}.')
        return Condition(field, types[field], _given, operand)
    if name not in _COMPARISONS:
        hint = suggestion(name, [*_COMPARISONS, "given"])
        raise InputError(f'There is no comparison "{name}". {hint}')
    bound = _typed(field, operand, types)
    if isinstance(bound, bool) or not isinstance(bound, int | float | Decimal | date):
        raise InputError(f'"{name}" compares numbers or dates, not "{field}" with {operand!r:.40}.')
    return Condition(field, types[field], _COMPARISONS[str(name)], bound)


def _typed(field: str, value: object, types: FieldTypes) -> Any:
    """The value as the field would hold it, so that a rule which can never hold is refused."""
    if type(value) is int:  # YAML reads the code or the choice 404 as a number.
        with suppress(ValidationError):
            if isinstance(text := types[field].validate_python(str(value)), str):
                return text
    try:
        return types[field].validate_python(value)
    except ValidationError as error:
        raise InputError(f'"{field}" is never {value!r:.40}. {error.errors()[0]["msg"]}.') from None


def _among(value: Any, wanted: list[Any]) -> bool:
    if isinstance(value, str):
        return folded(value) in [folded(other) for other in wanted if isinstance(other, str)]
    return value in wanted


def _given(value: Any, wanted: bool) -> bool:
    return (value not in (None, "", [])) == wanted
