"""Parquet, which stores a repeated value once, so that a tiny file can unpack to any size."""

from typing import Any

import pandas as pd
import pyarrow
import pyarrow.compute
from pyarrow import parquet, types

from wfkit._errors import InputError
from wfkit.tickets._limits import MOST_PARQUET_ROWS, check_size

_CELL_BYTES = 8


def read_parquet(content: bytes, source: str) -> pd.DataFrame:
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(content))
        _check_unpacked(content, file.metadata, source)
        # As objects, or a gap would turn long ids into floats.
        table: pd.DataFrame = file.read().to_pandas(integer_object_nulls=True, ignore_metadata=True)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file: {str(error)[:200]}") from None
    table = table.loc[:, ~table.columns.str.startswith("__index_level_")]
    return table.set_axis(range(1, len(table) + 1))


def _check_unpacked(content: bytes, metadata: Any, source: str) -> None:
    if metadata.num_rows > MOST_PARQUET_ROWS:
        raise InputError(
            f"{source} has {metadata.num_rows:,} rows, and the limit is {MOST_PARQUET_ROWS:,}. "
            "Export fewer tickets."
        )
    what = f"{source} unpacks to at least"
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    check_size(sum(group.total_byte_size for group in groups), what)
    chunks, size = [], 0
    for place in range(metadata.num_columns):
        column = [group.column(place) for group in groups]
        width = max(_CELL_BYTES, metadata.schema.column(place).length)
        size += width * sum(chunk.num_values for chunk in column)
        chunks += [chunk for chunk in column if chunk.physical_type == "BYTE_ARRAY"]
    check_size(size, what)
    # Texts in a dictionary are measured without unpacking them. Texts that are stored as changes
    # to the one before cannot be, so those are unpacked a few at a time.
    as_changes = {c.path_in_schema for c in chunks if "DELTA_BYTE_ARRAY" in c.encodings}
    in_dictionary = {c.path_in_schema for c in chunks if c.has_dictionary_page} - as_changes
    file = parquet.ParquetFile(pyarrow.BufferReader(content), read_dictionary=in_dictionary)
    for group in range(len(groups)):
        for batch in file.iter_batches(256 if as_changes else 65_536, row_groups=[group]):
            size += sum(map(_text_bytes, batch.columns))
            check_size(size, what)


def _text_bytes(cells: Any) -> int:
    kind = cells.type
    if types.is_struct(kind):
        return sum(map(_text_bytes, cells.flatten()))
    if types.is_nested(kind):
        return _text_bytes(cells.values)
    values = cells.dictionary if types.is_dictionary(kind) else cells
    if values.type not in ("string", "large_string", "binary", "large_binary"):
        return 0
    lengths = pyarrow.compute.binary_length(values)
    if types.is_dictionary(kind):
        lengths = lengths.take(cells.indices)
    return int(pyarrow.compute.sum(lengths, min_count=0).as_py())
