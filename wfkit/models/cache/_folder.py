"""A folder of text under text keys, which threads and processes can share."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diskcache

from wfkit._errors import BadSetUp, InputError, ModelUnavailable, WfkitError

USAGE = "usage"
"""The folder of counts inside a cache."""


class _TextDisk(diskcache.Disk):  # type: ignore[misc]
    """Keeps text in the database and reads nothing else: unpickling a row would run its code."""

    def store(self, value: str, read: bool, key: object = None) -> tuple[int, int, None, str]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: object, value: object, read: bool) -> str:
        return value if mode == diskcache.core.MODE_RAW and isinstance(value, str) else ""

    def get(self, key: object, raw: bool) -> object:
        return key

    def remove(self, file_path: str) -> None:
        """No row of ours has a file, so a path found in one is not ours to delete."""


def open_folder(folder: Path) -> Any:
    with explained(folder, at_start=True):
        return diskcache.Cache(folder, disk=_TextDisk, eviction_policy="none")


def read_text(store: Any, key: str) -> str | None:
    """None for a missing row, and empty text for one that holds no text."""
    try:
        text: str | None = store.get(key)
    except sqlite3.OperationalError as error:
        if "UTF-8" not in str(error):
            raise
        return ""
    return text


@contextmanager
def explained(folder: Path, at_start: bool = False) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, diskcache.Timeout) as error:
        raise _explanation(error, folder, at_start) from error


def _explanation(error: Exception, folder: Path, at_start: bool) -> WfkitError:
    problem = f"The cache in {folder} cannot be used ({error or 'it is locked'})."
    damaged = type(error) is sqlite3.DatabaseError
    advice = "Name another folder with cache= or --cache."
    if any(sign in str(error) for sign in ("full", "No space", "quota", "disk I/O")):
        advice = "Free some space, or name another folder with cache= or --cache."
    elif damaged and folder.name == USAGE:
        advice = "Delete that folder, which holds only counts."
    elif damaged:
        advice += ' The ".recover" command of sqlite3 can save the replies in its cache.db.'
    if at_start:
        return InputError(f"{problem} {advice}")
    stop = (BadSetUp if damaged else ModelUnavailable)(f"{problem} {advice}")
    stop._sent = 0
    return stop
