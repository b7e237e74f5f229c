"""A column of dates as people export them. One that could be read two ways is never guessed."""

import re
import unicodedata
import warnings

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.tickets._cells import texts

_YEAR_LAST = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)(?!\d)")
_CHINESE = {
    "年": "-",
    "月": "-",
    "日": " ",
    "时": ":",
    "分": ":",
    "秒": "",
    "(上|下)午 ?([\\d:]+)": r"\2 \1",
}
_DAYS = range(20_000, 80_000)
"""A spreadsheet's serial numbers for 1954 to 2118."""


def read_times(
    tickets: pd.DataFrame, column: str, day_first: bool | None
) -> "pd.Series[pd.Timestamp]":
    """In UTC, which a time with no zone is taken to be. A gap is NaT."""
    cells = texts(tickets[column]).map(_tidy)
    dates = {cell: found for cell in cells.unique() if (found := _YEAR_LAST.match(cell))}
    if dates and day_first is None:
        day_first = _is_day_first(dates, column)
    spelt = cells.map(
        lambda cell: _year_first(cell, dates[cell], day_first) if cell in dates else cell
    )
    numbers = pd.to_numeric(spelt, errors="coerce")
    with warnings.catch_warnings(action="ignore"):
        if numbers.between(_DAYS.start, _DAYS.stop).any():
            days = numbers.where(numbers.between(_DAYS.start, _DAYS.stop))
            times = pd.to_datetime(days, unit="D", origin="1899-12-30", utc=True)
        elif numbers.between(1e9, 1e13).any():
            seconds = numbers.where(numbers < 1e11, numbers / 1000)
            times = pd.to_datetime(seconds, unit="s", utc=True, errors="coerce")
        else:
            times = pd.to_datetime(spelt, format="mixed", utc=True, errors="coerce")
    if (bad := times.isna() & ~cells.isin(["", "-"])).any():
        raise InputError(
            f"Column {listing([column])} holds {listing(cells[bad], 1)}, which is no date. "
            f"The first is in ticket {listing(tickets['id'][bad][:1])}."
        )
    return times


def _tidy(cell: str) -> str:
    if cell.isascii():
        return cell.strip()
    cell = unicodedata.normalize("NFKC", cell)
    for pattern, plain in _CHINESE.items():
        cell = re.sub(pattern, plain, cell)
    return cell.replace("上", "AM").replace("下", "PM").strip(" :")


def _is_day_first(dates: dict[str, re.Match[str]], column: str) -> bool:
    day_first = next((cell for cell, date in dates.items() if int(date[1]) > 12), None)
    month_first = next((cell for cell, date in dates.items() if int(date[2]) > 12), None)
    if day_first and month_first:
        raise InputError(
            f"Column {listing([column])} mixes two orders of day and month: "
            f"{listing([day_first, month_first])}. Export it again with one."
        )
    unclear = [cell for cell, date in dates.items() if int(date[1]) != int(date[2])]
    if unclear and not (day_first or month_first):
        raise InputError(
            f"In column {listing([column])}, {listing(unclear[:1])} could have the day or the "
            "month first. Pass day_first=True or day_first=False; on the command line, "
            "--day-first or --month-first."
        )
    return bool(day_first)


def _year_first(cell: str, date: re.Match[str], day_first: bool | None) -> str:
    day, month = (date[1], date[2]) if day_first else (date[2], date[1])
    if int(month) > 12:
        return "no date"
    year = date[3] if len(date[3]) == 4 else f"20{date[3]}"
    return f"{year}-{month:0>2}-{day:0>2}{cell[date.end() :]}"
