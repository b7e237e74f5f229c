"""Finding the text, label and id among a table's columns."""

from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from wfkit._errors import InputError, listing, suggestion
from wfkit.tickets._duplicates import normalise

# The first name of each kind wins over the others when several are present.
_USUAL = {
    "text": "text, message, description, body, content, sentence, 内容, 文本, 描述, 问题描述",
    "label": "label, category, intent, queue, group, 标签, 类别, 分类, 类型, 问题类型",
    "id": "id, ticket id, 编号, 工单号, 工单编号",
}


def _plain(name: str) -> str:
    return normalise(name.replace("_", " "))


def find_column(name: str, columns: Collection[str], source: str, flag: str) -> str:
    """The column of this name, forgiving case and spacing."""
    if name in columns:
        return name
    alike = [column for column in columns if _plain(column) == _plain(name)]
    if len(alike) == 1:
        return alike[0]
    hint = suggestion(name, columns)
    raise InputError(f'{source} has no column "{name}". {hint} Pass it with {flag}.')


def usual_column(kind: str, columns: Iterable[str], source: str) -> str | None:
    """The one column with a usual name for this kind. Only an id may be missing."""
    columns = list(columns)
    found = [column for column in columns if _plain(column) in _USUAL[kind].split(", ")]
    found = [column for column in found if _plain(column) == kind] or found
    if len(found) == 1:
        return found[0]
    if kind == "id":
        return None
    problem = f"several columns that could be the {kind}" if found else f"no {kind} column"
    raise InputError(
        f"{source} has {problem}. Pass one of {listing(found or columns, 12)} with --{kind} "
        f"({kind}= in Python)."
    )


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
    for name in names:
        taken[unused_name(name, taken)] = None
    return list(taken)
