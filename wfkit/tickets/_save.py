"""`save_tickets`: a table as a file in which a spreadsheet runs nothing."""

import os
import re
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit._paths import writable
from wfkit._progress import progress

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ENDINGS = (".csv", ".xlsx", ".jsonl")
_LONGEST_CELL, _MOST_ROWS, _EXACT = 32_767, 1_048_575, 10**15


def check_ending(path: str | os.PathLike[str]) -> str:
    if (ending := Path(path).suffix.lower()) not in _ENDINGS:
        raise InputError(f"Tickets are saved as {listing(_ENDINGS)}, and {path} is none of them.")
    return ending


@progress("Saving tickets")
def save_tickets(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write tickets, or a result's table, as .csv, .xlsx or .jsonl.

    Text stays text. In CSV, an apostrophe goes before a cell that would be taken for a formula,
    and `load_tickets` takes it off again.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"save_tickets takes a DataFrame first, not a {type(table).__name__}.")
    ending = check_ending(path)
    with writable(path, "the tickets") as draft:
        if ending == ".csv":
            guarded = table.astype(object).map(_guarded).rename(columns=_guarded)
            # Without the byte-order mark, Excel garbles Chinese.
            guarded.to_csv(draft, index=False, encoding="utf-8-sig", lineterminator="\r\n")
        elif ending == ".xlsx":
            _write_workbook(table, draft)
        else:
            table.to_json(
                draft,
                orient="records",
                lines=True,
                force_ascii=False,
                date_format="iso",
                double_precision=15,
            )


def _guarded(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    if len(table) > _MOST_ROWS:
        raise InputError(f"A sheet holds {_MOST_ROWS:,} tickets at most. Save them as .csv.")
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Tickets")
        sheet.freeze_panes(1, 0)
        for number, row in enumerate([tuple(table.columns), *table.itertuples(index=False)]):
            for column, cell in enumerate(row):
                if pd.api.types.is_scalar(cell) and pd.isna(cell):
                    continue
                if isinstance(cell, int | float) and abs(cell) < _EXACT:
                    sheet.write(number, column, cell)
                elif len(str(cell)) <= _LONGEST_CELL:
                    sheet.write_string(number, column, str(cell))
                else:
                    raise InputError(
                        f"Row {number + 1} has a cell over Excel's limit of {_LONGEST_CELL:,} "
                        "characters. Save the tickets as .csv."
                    )
    path.write_bytes(content.getvalue())
