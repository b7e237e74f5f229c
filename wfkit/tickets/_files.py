"""From a CSV or JSON Lines file to a table whose index is the row number that the user sees."""

import csv
import io
import json
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from wfkit._errors import InputError
from wfkit.tickets._columns import unique_names

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 50
_LONGEST_CELL = 2**31 - 1


def read_table(path: Path) -> pd.DataFrame:
    try:
        decoded = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS).best()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if decoded is None:
        raise InputError(f"{path.name} is not a text file. Save it as CSV or JSON Lines, in UTF-8.")
    text = str(decoded)
    if not text.strip():
        raise InputError(f"{path.name} is empty. It needs a header row and one ticket per row.")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith("{"):
        return _json_lines(text, path.name)
    return _csv(text, path.name)


def _json_lines(text: str, source: str) -> pd.DataFrame:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            records[number] = json.loads(line)
        except (ValueError, RecursionError):
            records[number] = None
        if not isinstance(records[number], dict):
            raise InputError(
                f"{source}, line {number}, is not a JSON object: {line.strip()[:60]!r}. "
                "JSON Lines has one whole ticket on each line."
            )
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _csv(text: str, source: str) -> pd.DataFrame:
    csv.field_size_limit(_LONGEST_CELL)
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(text, candidate))
    rows: dict[int, list[str]] = {}
    number = 0
    try:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        for number, row in enumerate(reader, 1):
            if any(cell.strip() for cell in row):
                rows[number] = row
    except csv.Error:
        raise InputError(
            f"{source}, row {number + 1}, has a quote that is not closed, or text after a closing "
            'quote. Inside a quoted cell, write a quote as "".'
        ) from None
    if not rows:
        raise InputError(f"{source} is empty. It needs a header row and one ticket per row.")
    # A title above the header fills only one cell.
    top = next((n for n, row in rows.items() if sum(map(bool, row)) > 1), min(rows))
    header = unique_names(name.strip() for name in rows[top])
    body = {n: row for n, row in rows.items() if n > top}
    for number, row in body.items():
        if any(row[len(header) :]):
            raise InputError(
                f"{source}, row {number}, has {len(row)} cells, but the header in row {top} has "
                f"{len(header)}. Put quotes around text that holds {separator!r}."
            )
    cells = [(row + [""] * len(header))[: len(header)] for row in body.values()]
    return pd.DataFrame(cells, index=list(body), columns=header, dtype=object)


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows this separator splits into the same number of cells, and that."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(text[:1_000_000], newline=""), delimiter=separator)
        widths.update(len(row) for row in islice(reader, _SAMPLE_ROWS) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
