"""JSON and JSON Lines."""

import io
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.tickets._columns import WrittenNumber
from wfkit.tickets._limits import MOST_DEPTH, check_gaps
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import header_score

_JSON = json.JSONDecoder(parse_float=WrittenNumber)


def read_records(
    text: str, remarks: Remarks, wanted: Collection[str], key: str | int | None
) -> pd.DataFrame:
    """Rows are numbered by line in JSON Lines, and else by their place in the list."""
    source = remarks.source
    try:
        records = _records(text, remarks, wanted, key)
        _check_depth(list(records.values()))
    except RecursionError:
        raise InputError(f"{source} is nested deeper than the limit of {MOST_DEPTH}.") from None
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(
                f"{source}, item {number}, is not a JSON object: {str(record)[:60]!r}. A ticket "
                'looks like {"text": ..., "label": ...}.'
            )
    if not records:
        raise InputError(f"{source} is empty: its list holds no ticket.")
    keys = {key for record in records.values() for key in record}
    check_gaps(len(records), len(keys), sum(map(len, records.values())))
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _records(
    text: str, remarks: Remarks, wanted: Collection[str], key: str | int | None
) -> dict[int, Any]:
    source = remarks.source
    try:
        document = _JSON.decode(text)
    except ValueError as error:
        if not (text.lstrip().startswith("{") and "Extra data" in str(error)):
            raise InputError(f"{source} is not valid JSON. {str(error)[:200]}.") from None
        return dict(_lines(text, source))
    if isinstance(document, dict):
        lists = dict(_lists(document))
        fields = [name for name, value in document.items() if not isinstance(value, dict | list)]
        if key is None and (not lists or header_score(fields, wanted) >= 2):
            return {1: document}
        if (len(lists) > 1 and key is None) or (key is not None and key not in lists):
            raise InputError(
                f"{source} has these lists of records: {listing(lists)}. Pass one with --sheet "
                "(sheet= in Python)."
            )
        document = lists[str(key)] if key is not None else next(iter(lists.values()))
    return dict(enumerate(document if isinstance(document, list) else [document], 1))


def _lists(document: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, value in document.items():
        if isinstance(value, dict):
            yield from _lists(value, f"{path}{name}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{path}{name}", value


def _lines(text: str, source: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            if (record := _line(line)) is None:
                raise InputError(
                    f"{source}, line {number}, is not a JSON object. JSON Lines has one whole "
                    "ticket on each line."
                )
            yield number, record


def _line(line: str) -> dict[str, Any] | None:
    try:
        record = _JSON.decode(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def _check_depth(level: list[Any]) -> None:
    for _ in range(MOST_DEPTH):
        level = [
            child
            for value in level
            if isinstance(value, dict | list)
            for child in (value.values() if isinstance(value, dict) else value)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise RecursionError
