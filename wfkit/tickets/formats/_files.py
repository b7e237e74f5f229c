"""From a file to a table whose index is the row number that the user sees."""

import re
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from wfkit._errors import InputError, listing
from wfkit.tickets._limits import MOST_BYTES, check_size
from wfkit.tickets._options import ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets.formats._delimited import read_delimited
from wfkit.tickets.formats._examples import is_fasttext, read_fasttext, read_rasa
from wfkit.tickets.formats._records import read_records

_ENCODINGS = {"utf_8": "", "utf_16": "", "gb18030": "GB18030", "cp1252": "Windows-1252"}
_FLAG = "--encoding (encoding= in Python)"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r"\s*(\{|\[\s*[][{])")


def read_table(path: Path, remarks: Remarks, options: ReadOptions | None = None) -> pd.DataFrame:
    """The content decides the format, except for YAML. Names of columns may repeat."""
    options = options or ReadOptions()
    try:
        check_size(path.stat().st_size, f"{path.name} has")
        with path.open("rb") as file:
            content = file.read(-1 if path.is_file() else MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    check_size(len(content), f"{path.name} has over")
    if content.startswith(_WORKBOOKS):
        from wfkit.tickets.formats._workbook import read_workbook

        return read_workbook(content, remarks, options)
    is_parquet = content.startswith(b"PAR1") and b"\0" in content
    text, encoding = ("", "") if is_parquet else _text(content, options.encoding, remarks)
    if text and (path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _JSON.match(text)):
        return read_records(text, remarks, options.wanted, options.sheet)
    if options.sheet is not None:
        raise InputError(f"{path.name} is no workbook, so it has no sheet to choose.")
    if is_parquet:
        from wfkit.tickets.formats._parquet import read_parquet

        return read_parquet(content, path.name)
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_rasa(path)
    if options.header is None and is_fasttext(text):
        return read_fasttext(text)
    return read_delimited(text, content if encoding == "utf_8" else text.encode(), remarks, options)


def _text(content: bytes, encoding: str | None, remarks: Remarks) -> tuple[str, str]:
    """The text, and the encoding that was found, if none was named."""
    if encoding is None:
        text, found = _detected(content, remarks)
    else:
        text, found = _decoded(content, encoding, remarks.source), ""
    if not text or text.isspace():
        raise InputError(
            f"{remarks.source} is empty. It needs a header row and one ticket per row."
        )
    return text, found


def _decoded(content: bytes, encoding: str, source: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(
            f"There is no encoding {listing([encoding])}. Use a name such as utf-8, gb18030, big5, "
            "shift_jis or cp1251."
        ) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}, line {line}, is not {encoding}. Name another with {_FLAG}."
        ) from None


def _detected(content: bytes, remarks: Remarks) -> tuple[str, str]:
    # One zero-width space makes UTF-8 look messier than its misreading, so it wins if it fits.
    fits = from_bytes(content, cp_isolation=list(_ENCODINGS), threshold=1.0)
    decoded = min(fits, key=lambda fit: fit.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError(
            f"{remarks.source} is not a text file, a workbook or Parquet, or else it is cut short, "
            f"mixes encodings or has a rare one. Save it as CSV in UTF-8, or name it with {_FLAG}."
        )
    if encoding := _ENCODINGS.get(decoded.encoding):
        remarks.chose(f"read as {encoding}. If letters look wrong, name another with {_FLAG}.")
    return str(decoded), decoded.encoding
