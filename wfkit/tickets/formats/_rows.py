"""The rows of a CSV file or a sheet, before anything is known about them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

FileRow = tuple[str, ...]


class FileRows(NamedTuple):
    """The cells of a file, before its header is known."""

    cells: pd.DataFrame
    """Indexed by row number, with every row cut or padded to one width."""
    uneven: dict[int, FileRow]
    """The rows that had another width, as they were."""

    @classmethod
    def of(cls, rows: Sequence[FileRow], width: int) -> Self:
        uneven = {number: row for number, row in enumerate(rows, 1) if len(row) != width}
        even = [row if len(row) == width else fitted(row, width) for row in rows]
        cells = np.array(even, dtype=object).reshape(len(rows), width)
        return cls(pd.DataFrame(cells, range(1, len(rows) + 1), dtype="str"), uneven)

    def take(self, numbers: Sequence[int]) -> dict[int, FileRow]:
        if not numbers:
            return {}
        # Sliced first, or Arrow would copy each whole column.
        near = self.cells.loc[numbers[0] : numbers[-1]]
        rows = map(tuple, near.loc[list(numbers)].to_numpy(dtype=object))
        return {n: self.uneven.get(n, row) for n, row in zip(numbers, rows, strict=True)}


def fitted(row: FileRow, width: int) -> FileRow:
    return (row + ("",) * width)[:width]


def filled_cells(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
