"""From a file to a table whose index is the row number that the user sees."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from wfkit._errors import InputError
from wfkit.tickets._columns import unique_names
from wfkit.tickets._limits import MOST_BYTES, check_size
from wfkit.tickets._remarks import Remarks
from wfkit.tickets.formats._delimited import read_delimited
from wfkit.tickets.formats._records import read_records

_ENCODINGS = {"utf_8": "", "utf_16": "", "gb18030": "GB18030", "cp1252": "Windows-1252"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r"\s*(\{|\[\s*[][{])")


def read_table(
    path: Path, remarks: Remarks, wanted: Collection[str] = (), sheet: str | int | None = None
) -> pd.DataFrame:
    """The content decides the format. `wanted` names columns, which helps to find the header."""
    try:
        check_size(path.stat().st_size, f"{path.name} has")
        with path.open("rb") as file:
            content = file.read(-1 if path.is_file() else MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    check_size(len(content), f"{path.name} has over")
    if content.startswith(_WORKBOOKS):
        from wfkit.tickets.formats._workbook import read_workbook

        return read_workbook(content, remarks, wanted, sheet)
    is_parquet = content.startswith(b"PAR1") and b"\0" in content
    text, encoding = ("", "") if is_parquet else _text(content, remarks)
    if text and (path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _JSON.match(text)):
        return read_records(text, remarks, wanted, sheet)
    if sheet is not None:
        raise InputError(f"{path.name} is no workbook, so it has no sheet to choose.")
    if is_parquet:
        return _parquet(content, path.name)
    return read_delimited(text, content if encoding == "utf_8" else text.encode(), remarks, wanted)


def _text(content: bytes, remarks: Remarks) -> tuple[str, str]:
    # One zero-width space makes UTF-8 look messier than its misreading, so it wins if it fits.
    fits = from_bytes(content, cp_isolation=list(_ENCODINGS), threshold=1.0)
    decoded = min(fits, key=lambda fit: fit.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError(
            f"{remarks.source} is not a text file, a workbook or Parquet, or else it is cut short, "
            "mixes encodings or has a rare one. Save it as CSV, in UTF-8."
        )
    text = str(decoded)
    if not text or text.isspace():
        raise InputError(
            f"{remarks.source} is empty. It needs a header row and one ticket per row."
        )
    if encoding := _ENCODINGS.get(decoded.encoding):
        remarks.chose(f"read as {encoding}. If letters look wrong, save it as UTF-8.")
    return text, decoded.encoding


def _parquet(content: bytes, source: str) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), f"{source} unpacks to")
        # As objects, or a gap would turn long ids into floats.
        table: pd.DataFrame = file.read().to_pandas(integer_object_nulls=True, ignore_metadata=True)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file: {str(error)[:200]}") from None
    table = table.set_axis(unique_names(table.columns), axis=1).filter(regex="^(?!__index_level_)")
    return table.set_axis(range(1, len(table) + 1))
