"""The SQLite files of memory and the audit trail, each marked with its kind and format."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from wfkit._errors import InputError, check_format

_FORMAT = 1


class Layout(NamedTuple):
    """One kind of file: its name in messages, its application id and its tables."""

    what: str
    application_id: int
    tables: tuple[str, ...]


@contextmanager
def opened(path: str | os.PathLike[str], layout: Layout) -> Iterator[sqlite3.Connection]:
    """One transaction. A new or empty file is set up, and any other program's is left alone."""
    path = Path(path).expanduser()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db, db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute("BEGIN IMMEDIATE")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                db.execute(f"PRAGMA application_id = {layout.application_id}")
                db.execute(f"PRAGMA user_version = {_FORMAT}")
                for statement in layout.tables:
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone()[0] != layout.application_id:
                raise InputError(f"{path} is not {layout.what}. Name another file.")
            check_format(path, db.execute("PRAGMA user_version").fetchone()[0], _FORMAT)
            yield db
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot use {path} as {layout.what}: {error}.") from None


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that a cut-off emoji leaves."""
    return text.encode(errors="replace").decode()
