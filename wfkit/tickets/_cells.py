"""A column's cells as the text that they stand for."""

from typing import Any, TypeAlias

import pandas as pd
import pyarrow.compute

from wfkit.tickets._columns import cell_text, plain

Texts: TypeAlias = "pd.Series[str]"


def texts(column: pd.Series) -> Texts:
    """Every cell as text. A gap is empty."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").astype("str")
    return pd.Series([sound(cell_text(cell)) for cell in column], column.index, dtype="str")


def sound(text: str) -> str:
    """The text without half of an emoji, which an export leaves when it cuts a cell."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def filled(cells: Texts, column: str) -> "pd.Series[bool]":
    """Zendesk writes "-" for an empty cell. Under wfkit's own names, or beside "+", it stays."""
    empty, dashes = (cells == "") | cells.str.isspace(), cells == "-"
    if plain(column) in ("text", "label") or not dashes.any() or (cells == "+").any():
        return ~empty
    return ~(empty | dashes)


def replaced(cells: Texts, where: "pd.Series[bool]", other: "Texts | str") -> Texts:
    """Usually there is nothing to replace, and then no need to copy a whole column of text."""
    return cells.mask(where, other) if where.any() else cells


def joined(first: Texts, second: Texts) -> Texts:
    """With a blank line between, where both have text."""
    both = pyarrow.compute.binary_join_element_wise(
        _arrow(first), _arrow(second), pyarrow.scalar("\n\n", pyarrow.large_string())
    )
    cells: Texts = both.to_pandas().set_axis(first.index)
    return replaced(replaced(cells, first == "", second), second == "", first)


def _arrow(cells: Texts) -> Any:
    return pyarrow.array(cells, pyarrow.large_string())


def longer_than(cells: Texts, characters: int) -> "pd.Index[int]":
    # Counting bytes takes no time, and no character has fewer than one.
    suspects = cells[pyarrow.compute.binary_length(_arrow(cells)).to_numpy() > characters]
    rows: pd.Index[int] = suspects.index[suspects.str.len() > characters]
    return rows
