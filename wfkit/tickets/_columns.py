"""Columns' names, and cells as text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from wfkit._errors import InputError, suggestion
from wfkit.tickets._duplicates import normalise


def plain(name: str) -> str:
    """The name without differences of case, spacing, underscores or hyphens."""
    return re.sub(r"[ _\ufeff-]", "", normalise(name))


def plain_names(names: str) -> list[str]:
    return [plain(name) for name in names.split(", ")]


def find_column(name: str, columns: Collection[str], source: str, flag: str) -> str:
    """The column of this name, forgiving case and spacing."""
    if name in columns:
        return name
    alike = [column for column in columns if plain(column) == plain(name)]
    if len(alike) == 1:
        return alike[0]
    hint = suggestion(name, columns)
    raise InputError(f'{source} has no column "{name}". {hint} Pass it with {flag}.')


def field_of(cell: Any, path: str) -> Any:
    """What a path such as "type.name" leads to in a JSON object, or else None."""
    for name in path.split("."):
        cell = cell.get(name) if isinstance(cell, dict) else None
    return cell


class WrittenNumber(float):
    """A JSON number that keeps its spelling, so that the labels 1.10 and 1.1 stay apart."""

    def __init__(self, written: str) -> None:
        self._written = written

    def __repr__(self) -> str:
        return self._written


def with_plain_numbers(cell: Any) -> Any:
    """The cell with each `WrittenNumber` in it as an ordinary float."""
    if type(cell) is dict:
        return {key: with_plain_numbers(value) for key, value in cell.items()}
    if type(cell) is list:
        return list(map(with_plain_numbers, cell))
    return float(cell) if isinstance(cell, WrittenNumber) else cell


def cell_text(cell: Any) -> str:
    """A cell as text. A missing one is empty. 7.0 is "7", as a gap turns integers to floats."""
    if isinstance(cell, str):
        return cell
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name itself, or else name_2, name_3 and so on."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def unique_names(names: Iterable[str]) -> list[str]:
    """The names in order, with each repeat numbered."""
    taken: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique in taken:
            counts[name] += 1
            unique = f"{name}_{counts[name] + 1}"
        taken[unique] = None
    return list(taken)
