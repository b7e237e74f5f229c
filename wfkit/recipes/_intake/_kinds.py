"""Kinds of message: each has a description, its fields, and the rules for its priority."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError, create_model

from wfkit import Guess, InputError
from wfkit._errors import listing, suggestion
from wfkit.recipes._intake._rules import Condition, folded, read_rule

PRIORITIES = ("P0", "P1", "P2")
_EXAMPLE_CONFIDENCE = 0.9
_SETTINGS = {"copied", "default_priority", "examples", "priority_rules"}


class Kind:
    """One kind, read from a pydantic model's docstring, fields and class variables."""

    def __init__(self, model: type[BaseModel], priorities: Sequence[str]) -> None:
        for name in model.model_fields.keys() & _SETTINGS:
            raise InputError(f"{name} would be asked of the model. Write {name}: ClassVar = ...")
        self.model, self._priorities = model, priorities
        self.description = inspect.cleandoc(model.__doc__ or "")
        self._attributes = {info.alias or name: name for name, info in model.model_fields.items()}
        self.types = {
            name: TypeAdapter[Any](model.model_fields[attribute].annotation or Any)
            for name, attribute in self._attributes.items()
        }
        copied = getattr(model, "copied", ())
        self.copied: list[str] = [copied] if isinstance(copied, str) else list(copied)
        for name in self.copied:
            if name not in self.types:
                hint = suggestion(name, self.types)
                raise InputError(f'copied names the unknown field "{name}". {hint}')
        default = getattr(model, "default_priority", None)
        self._default = priorities[-1] if default is None else self._known(default)
        self._rules = self._read_rules(getattr(model, "priority_rules", {}))
        self.examples = self._read_examples(getattr(model, "examples", {}))

    def _known(self, priority: object) -> str:
        if str(priority) not in self._priorities:
            raise InputError(
                f'"{priority}" is not among the priorities, {listing(self._priorities)}. '
                'List your own in "priorities", the most pressing first.'
            )
        return str(priority)

    def _read_rules(self, given: object) -> dict[str, list[list[Condition]]]:
        if not isinstance(given, Mapping):
            raise InputError("priority_rules maps each priority to a rule, or to a list of rules.")
        return {
            self._known(priority): [
                read_rule(rule, self.types)
                for rule in (rules if isinstance(rules, list | tuple) else [rules])
            ]
            for priority, rules in given.items()
        }

    def _read_examples(self, given: object) -> list[tuple[str, dict[str, Any]]]:
        if not isinstance(given, Mapping):
            raise InputError("examples maps each message to its fields.")
        examples = []
        for text, fields in given.items():
            which = f"The example {listing([str(text)])}"
            for name in fields if isinstance(fields, Mapping) else ():
                if name not in self.types:
                    hint = suggestion(name, self.types)
                    raise InputError(f'{which} has the unknown field "{name}". {hint}')
            try:
                examples.append((str(text), self.stored(self.model.model_validate(fields or {}))))
            except ValidationError as error:
                fault = error.errors()[0]
                where = "".join(f", {name}" for name in fault["loc"])
                raise InputError(f"{which}{where}: {fault['msg']}.") from None
        return examples

    def values(self, found: BaseModel) -> dict[str, Any]:
        """The fields as Python values, under the names that the model is shown."""
        return {name: getattr(found, attribute) for name, attribute in self._attributes.items()}

    def stored(self, found: BaseModel) -> dict[str, Any]:
        """The fields as JSON values, which the state and the database hold."""
        values = self.values(found)
        return {name: self.types[name].dump_python(values[name], mode="json") for name in values}

    def priority(self, fields: Mapping[str, Any] | None) -> str:
        """The most pressing one that has a rule which holds for these stored fields."""
        if fields is None:
            # Nothing says that it can wait, or that it cannot.
            middle = self._priorities[(len(self._priorities) - 1) // 2]
            return min(middle, self._default, key=self._priorities.index)
        for priority in self._priorities:
            for rule in self._rules.get(priority, ()):
                if all(condition.holds(fields.get(condition.field)) for condition in rule):
                    return priority
        return self._default


class Kinds(dict[str, Kind]):
    """The kinds by name, and the priorities that they share, the most pressing first."""

    def __init__(self, priorities: Iterable[object] | None = None) -> None:
        super().__init__()
        self.priorities = tuple(map(str, PRIORITIES if priorities is None else priorities))
        different = len(set(map(folded, self.priorities))) == len(self.priorities)
        if isinstance(priorities, str) or not (self.priorities and different):
            raise InputError(f"priorities is a list of different names, not {priorities!r:.60}.")

    def examples(self) -> list[tuple[str, Guess]]:
        """The kinds take turns, since a small model tends to repeat a run of one label."""
        by_kind = [
            [(text, Guess(name, _EXAMPLE_CONFIDENCE, "")) for text, _ in kind.examples]
            for name, kind in self.items()
        ]
        return list(filter(None, chain(*zip_longest(*by_kind))))

    def add(self, name: str, model: type[BaseModel]) -> None:
        if not name.strip():
            raise InputError("A kind needs a name.")
        try:
            self[name] = Kind(model, self.priorities)
        except InputError as error:
            raise InputError(f'Kind "{name}": {error}') from None


def kinds_of(given: object, priorities: Iterable[object] | None = None) -> Kinds:
    """From a list of models or names, or a mapping from each name to its model or description."""
    if isinstance(given, type) or not isinstance(given, Iterable):
        raise InputError(f"kinds is a YAML file, a list or a mapping, not {given!r:.60}.")
    kinds = Kinds(priorities)
    for name, kind in given.items() if isinstance(given, Mapping) else map(_named, given):
        if kind is None or isinstance(kind, str):
            kind = create_model("Fields", __doc__=kind)
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            raise InputError(
                f'Kind "{name}" is a pydantic model or a description, not {kind!r:.60}.'
            )
        if str(name) in kinds:
            raise InputError(f'There are two kinds named "{name}".')
        kinds.add(str(name), kind)
    if not kinds:
        raise InputError("intake needs at least one kind.")
    return kinds


def _named(kind: Any) -> tuple[str, Any]:
    if not isinstance(kind, type):
        return kind, None
    return getattr(kind, "model_config", {}).get("title") or kind.__name__, kind
