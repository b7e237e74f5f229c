"""Reads a YAML file of settings, within limits that keep a small file from expanding."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from wfkit._errors import InputError

_MOST_BYTES = 1_000_000
_MOST_EXPANDED = 2 * _MOST_BYTES
_MOST_DEPTH = 100
_HINTS = {
    "'\\t'": "Indent with spaces.",
    "mapping values": "Check the indentation and spaces here and above. MODULE:NAME has no space.",
    "expected ':'": "A key ends with a plain colon and a space, not a full-width one.",
}


class YamlFile(NamedTuple):
    """A file's values, and the tree that knows the line of each."""

    document: Any
    tree: Any
    name: str

    @contextmanager
    def at(self, *keys: object) -> Iterator[None]:
        """Gives an error the line of these nested keys, or of as many of them as there are."""
        try:
            yield
        except InputError as error:
            node, line = self.tree, 0
            for key in keys:
                for name, value in node.value if isinstance(node, MappingNode) else ():
                    if name.value == str(key):
                        node, line = value, name.start_mark.line
            raise InputError(f"{self.name}, line {line + 1}: {error}") from error.__cause__


def read_yaml(path: Path, kind: str) -> YamlFile:
    """`kind` is what the file should be, such as "a suite"."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise InputError(f"{path.name} is over 1 MB, which is too large for {kind}.")
    return parse_yaml(content, path.name, kind)


def parse_yaml(content: bytes | str, name: str, kind: str) -> YamlFile:
    """`name` says in a message where the content is from."""
    try:
        tree = YAML(typ="safe", pure=True).compose(content)
        _check_expanded(tree, name, kind)
        return YamlFile(YAML(typ="safe", pure=True).load(content), tree, name)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{name} is nested deeper than the limit of {_MOST_DEPTH}.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise _invalid(name, error) from None


def _check_expanded(tree: Node | None, name: str, kind: str) -> None:
    """Visits an aliased value each time that it is used, level by level, and stops at a limit."""
    size, level = 0, [] if tree is None else [tree]
    for _ in range(_MOST_DEPTH):
        size += sum(len(node.value) for node in level)
        if size > _MOST_EXPANDED:
            raise InputError(
                f"{name} is over 2 MB once its aliases (*name) are written out, which is too "
                f"large for {kind}. Use fewer aliases inside one another."
            )
        level = [child for node in level for child in _children(node)]
    if level:
        raise RecursionError


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [part for pair in node.value for part in pair]
    return [] if isinstance(node, ScalarNode) else list(node.value)


def _invalid(name: str, error: Exception) -> InputError:
    # The library's own message quotes the line, which may hold a key or a webhook's secret.
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or "save it as UTF-8, and check its values"
    line = f", line {mark.line + 1}" if mark else ""
    cause = problem.partition(" with value")[0]
    hint = next((f" {hint}" for words, hint in _HINTS.items() if words in cause), "")
    return InputError(f"{name}{line}: This is not valid YAML: {cause}.{hint}")
