"""A DataFrame whose texts can be read in a notebook, where pandas would cut them short."""

from typing import Any, NamedTuple, Self

import pandas as pd

_ID_COLUMNS = ("id", "run_id")
_MOST_COLUMNS, _LONGEST_TEXT = 60, 20_000


class _Column(NamedTuple):
    """A column as it is shown."""

    name: str
    cells: list[str]
    is_text: bool


class ReadableTable(pd.DataFrame):
    """A DataFrame that a notebook shows with every column, and with whole texts."""

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds a plain DataFrame, so that it opens without wfkit."""
        return pd.DataFrame, (pd.DataFrame(self),)

    def _repr_html_(self) -> str | None:
        from wfkit.display._html import page_html

        table = pd.DataFrame(self)
        most_rows = pd.get_option("display.max_rows")
        has_levels = table.index.nlevels > 1 or table.columns.nlevels > 1
        if has_levels or table.empty or len(table.columns) > _MOST_COLUMNS:
            return table._repr_html_()  # type: ignore[operator, no-any-return]
        if most_rows and len(table) > most_rows:
            table = table.head(pd.get_option("display.min_rows") or most_rows)
        columns = [_column(name, cells) for name, cells in table.items()]
        # Beside an id, a row's number would only be mistaken for it.
        if table.index.name or not any(name in table for name in _ID_COLUMNS):
            columns.insert(0, _column(table.index.name or "", table.index.to_series()))
        return page_html(
            "readable_table.html",
            columns=columns,
            ids=_ID_COLUMNS,
            shown=len(table),
            total=len(self),
            longest=_LONGEST_TEXT,
        )


def _column(name: object, cells: "pd.Series[Any]") -> _Column:
    if pd.api.types.is_numeric_dtype(cells):
        # Pandas gives all numbers of a column the same decimals, by the user's display options.
        lines = cells.reset_index(drop=True).to_string(index=False).splitlines()
        return _Column(str(name), [line.strip() for line in lines], is_text=False)
    texts = ["" if gap else str(cell) for cell, gap in zip(cells, cells.isna(), strict=True)]
    return _Column(str(name), texts, is_text=True)
