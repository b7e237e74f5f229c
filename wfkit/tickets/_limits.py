"""Limits on what is read. They lie well above real use, to refuse a wrong file quickly."""

from wfkit._errors import InputError

MOST_BYTES = 1_000_000_000
MOST_CELLS = 200_000_000
MOST_CHARACTERS = 2_000_000
MOST_LABELS = 5_000
MOST_DEPTH = 100
MOST_PARQUET_ROWS = 10_000_000
MOST_NESTING = 5_000_000
"""In a cell of HTML, the depths of all its tags added up."""
_MOST_GAPS = 50_000_000


def check_size(size: int, what: str) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{what} {size / 1e6:,.0f} MB, and the limit is {MOST_BYTES / 1e6:,.0f} MB. Export "
            "fewer tickets or fewer columns."
        )


def check_gaps(rows: int, columns: int, cells: int) -> None:
    """A table has a cell for every row and column, however few of them the file holds."""
    if rows * columns - cells > _MOST_GAPS:
        raise InputError(
            f"The file has {rows:,} rows and {columns:,} columns, but most rows lack most columns. "
            f"The limit is {_MOST_GAPS:,} missing cells. Export only the columns that you need."
        )
