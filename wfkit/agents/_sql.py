"""A tool that reads a SQLite file with the model's own queries."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from wfkit._errors import InputError, WfkitError
from wfkit.agents._result_limits import ResultLimits, json_size
from wfkit.engine.tools._tool import Tool

_LONGEST_VALUE, _LONGEST_SCHEMA = 1_000_000, 4000
_STEPS_BETWEEN_CHECKS = 1000
_READING_PRAGMAS = ("table_info", "data_version")
"""Full-text search needs the second."""
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_ONLY_SELECT = "This database is read-only. Send one SELECT."


def sql_tool(
    database: str | os.PathLike[str],
    description: str = "Look something up in our database.",
    *,
    name: str = "query_database",
    max_rows: int = 50,
    max_bytes: int = 8000,
    timeout: float = 10,
) -> Tool:
    """A tool that runs one SELECT on a SQLite file. The model can read all of it, and write none.

    description: what the model is told, before the names of the tables and their columns.
    max_rows, max_bytes: rows past either limit are left out, and the result says so.
    timeout: the seconds after which a query is stopped.
    """
    path, limits = Path(database).expanduser().resolve(), ResultLimits(max_rows, max_bytes, timeout)
    try:
        with _read_only(path, timeout) as db:
            tables = _schema(db)
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {database} as a SQLite file: {error}.") from None

    def query(sql: str, values: list[str | int | float | None] | None = None) -> dict[str, Any]:
        """Run the model's query.

        Args:
            sql: One SQLite SELECT. Write ? in place of any text that came from the user.
            values: The value of each ?, in order.
        """
        try:
            with _read_only(path, timeout) as db:
                return _result(db.execute(sql, values or ()), limits)
        except (sqlite3.Error, ValueError, OverflowError) as error:
            raise WfkitError(_explained(error, timeout)) from None

    # SQLite stops the query itself. The tool's later time-out is for a single step that hangs.
    about = f"{description} The tables:\n{tables}"
    return Tool(query, name=name, description=about, timeout=timeout + 1, retries=0)


@contextmanager
def _read_only(path: Path, seconds: float) -> Iterator[sqlite3.Connection]:
    """A new connection for each query, so that none can leave anything for the next."""
    deadline, address = time.monotonic() + seconds, f"{path.as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, timeout=seconds, isolation_level=None)) as db:
        db.text_factory = lambda raw: raw.decode(errors="replace")
        db.execute("PRAGMA query_only = ON")  # The mode alone would allow temporary tables.
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        db.set_authorizer(_authorize)
        db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
        yield db


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    """Denies what a read-only connection could still do: reach other files, or change settings."""
    denied = (
        action == sqlite3.SQLITE_ATTACH
        or (action == sqlite3.SQLITE_PRAGMA and str(first).lower() not in _READING_PRAGMAS)
        or (action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS)
    )
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


def _schema(db: sqlite3.Connection) -> str:
    names = db.execute(
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') "
        "AND name NOT GLOB 'sqlite_*' ORDER BY name"
    )
    lines = []
    for (table,) in names.fetchall():
        try:
            found = db.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
        except sqlite3.OperationalError:  # A broken view, or a table that needs an extension.
            continue
        columns = (f"{_identifier(column)} {kind}".strip() for column, kind in found)
        lines.append(f"{_identifier(table)}({', '.join(columns)})")
    text = "\n".join(lines)
    if len(text) > _LONGEST_SCHEMA:
        return f"{text[:_LONGEST_SCHEMA]}…\nFor the rest, select name and sql from sqlite_master."
    return text


def _identifier(name: str) -> str:
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def _result(cursor: sqlite3.Cursor, limits: ResultLimits) -> dict[str, Any]:
    if cursor.description is None:
        raise WfkitError(_ONLY_SELECT)
    columns = [column[0] for column in cursor.description]
    rows: list[list[object]] = []
    size, truncated = json_size(columns), False
    for found in cursor:
        row = [f"[{len(cell)} bytes]" if isinstance(cell, bytes) else cell for cell in found]
        size += json_size(row) + len(", ")
        if truncated := len(rows) == limits.rows or size > limits.size:
            break
        rows.append(row)
    if size > limits.size and not rows:
        raise WfkitError(
            f"One row is over the limit of {limits.size:,} bytes. Select fewer columns, or part "
            "of a text with substr()."
        )
    return {"columns": columns, "rows": rows, "truncated": truncated}


def _explained(error: Exception, seconds: float) -> str:
    match getattr(error, "sqlite_errorcode", None):
        case sqlite3.SQLITE_INTERRUPT:
            return f"The query was stopped after {seconds:g} s. Send a simpler one."
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_AUTH:
            return _ONLY_SELECT
    return f"The query failed: {error!s:.300}"
