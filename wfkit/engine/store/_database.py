"""The SQLite file: a row for each run, and an append-only log of what it did."""

import os
import sqlite3
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple, TypeVar

from wfkit._errors import InputError, check_format
from wfkit.engine.runtime._signals import RunBusy
from wfkit.engine.store._locks import RunLocks

_T = TypeVar("_T")
FORMAT = 2
_APPLICATION = int.from_bytes(b"wfkr")
_SET_UP = 0
"""The byte that is claimed while the tables are made."""
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, workflow TEXT NOT NULL,
    status TEXT NOT NULL, started TEXT NOT NULL, updated TEXT NOT NULL,
    pause INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS log (entry INTEGER PRIMARY KEY, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS told (
    run INTEGER NOT NULL, question TEXT NOT NULL, PRIMARY KEY (run, question)) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Log(NamedTuple):
    """The statements on the log. A row is a kind, a body, a position and the run's number."""

    add: str
    add_unless_pausing: str
    """Most commits are this one statement."""
    read: str


def _log(columns: str, key: str, of_run: str, order: str) -> Log:
    into = f"INSERT INTO log (kind, body, {columns})"
    return Log(
        f"{into} VALUES (?, ?, {key.replace('number', '?')})",
        f"{into} SELECT ?, ?, {key} FROM runs WHERE number = ? AND NOT pause",
        f"SELECT number, kind, body FROM runs JOIN log ON {of_run} WHERE id = ? ORDER BY {order}",
    )


# The formats differ only in the log's key, so a file keeps the one that it began with. With one
# number for run and position, SQLite appends without rebalancing, and writes 40% fewer pages.
_OF_RUN = "entry >= (number << 32) AND entry < ((number + 1) << 32)"
_LOGS = {
    1: _log("position, run", "?, number", "run = number", "position"),
    2: _log("entry", "? + (number << 32)", _OF_RUN, "entry"),
}


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())


class RunDatabase:
    """A store's file. The threads of a process share one connection, since closing costs a sync."""

    def __init__(self, path: str) -> None:
        self.path, self._lock = path, RLock()
        self.known_terms: set[str] = set()
        """The ids of the audit terms that this process has seen to be in the file."""
        self._connections: list[sqlite3.Connection] = []
        weakref.finalize(self, _close_all, self._connections)
        self.use(self._open)

    def _open(self, database: sqlite3.Connection) -> None:
        is_new = self._is_new(database)
        self._claims = RunLocks(f"{self.path}-claims")
        weakref.finalize(self, self._claims.close)
        if is_new:
            self._set_up(database)
        # Not by the version: an older wfkit may have been making the same file just now.
        columns = {name for _, name, *_ in database.execute("PRAGMA table_info(log)")}
        self.log = _LOGS[2 if "entry" in columns else 1]
        self._inode = Path(self.path).stat().st_ino

    def is_at(self, path: str | os.PathLike[str]) -> bool:
        """False once it has been deleted or replaced."""
        try:
            return os.stat(path).st_ino == self._inode  # noqa: PTH116
        except OSError:
            return False

    def _is_new(self, database: sqlite3.Connection) -> bool:
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != _APPLICATION and tables:
            raise InputError(f"{self.path} is another program's database. Name a file for runs.")
        if version:  # It is 0 until the tables are made.
            check_format(self.path, version, FORMAT)
        return not tables

    def _set_up(self, database: sqlite3.Connection) -> None:
        # SQLite does not wait for another process that is changing the journal mode.
        while not self._claims.take(_SET_UP):
            time.sleep(0.005)
        try:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(_SCHEMA)
        finally:
            self._claims.free(_SET_UP)

    def use(self, work: Callable[[sqlite3.Connection], _T]) -> _T:
        """Call `work` with the connection."""
        try:
            with self._lock:
                if not self._connections:
                    database = sqlite3.connect(
                        self.path, timeout=60, isolation_level=None, check_same_thread=False
                    )
                    self._connections.append(database)
                    database.execute("PRAGMA synchronous = NORMAL")
                return work(self._connections[0])
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"The store {self.path} cannot be used: {error}.") from error

    def write(self, work: Callable[[sqlite3.Connection], object], sync: bool = False) -> None:
        """A transaction that outlasts its process, and with `sync` a power cut too."""

        def transaction(database: sqlite3.Connection) -> None:
            if sync:
                database.execute("PRAGMA synchronous = FULL")
            try:
                database.execute("BEGIN IMMEDIATE")
                with database:  # It rolls back. Its own commit would be parsed anew each time.
                    work(database)
                    database.execute("COMMIT")
            finally:
                if sync:
                    database.execute("PRAGMA synchronous = NORMAL")

        self.use(transaction)

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        return self.use(lambda database: database.execute(query, values).fetchall())

    @contextmanager
    def claimed(self, run_id: str) -> Iterator[None]:
        if not self._claims.take(byte := _byte(run_id)):
            raise RunBusy(f'Run "{run_id}" is running in another thread or process.')
        try:
            yield
        finally:
            self._claims.free(byte)

    def is_claimed(self, run_id: str) -> bool:
        return self._claims.is_taken(_byte(run_id))


def _byte(run_id: str) -> int:
    return 1 + int.from_bytes(blake2b(run_id.encode(), digest_size=5).digest())


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()


_open: weakref.WeakValueDictionary[str, RunDatabase] = weakref.WeakValueDictionary()
_recent: deque[RunDatabase] = deque(maxlen=4)
_opening = RLock()
_forking: list[RunDatabase] = []


def open_file(store: str | os.PathLike[str], create: bool = False) -> RunDatabase:
    if not isinstance(store, str | os.PathLike) or str(store) in ("", ":memory:"):
        raise InputError(f"store is the path of a file, not {store!r:.60}.")
    # Resolving a path takes as long as a commit, and most need none.
    if (file := _open.get(os.path.abspath(store))) and file.is_at(store):  # noqa: PTH100
        return file
    path = Path(store).expanduser().resolve()
    with _opening:
        if (file := _open.get(str(path))) and file.is_at(path):
            return file
        if file:  # It was deleted or replaced.
            with file._lock:
                _close_all(file._connections)
            with suppress(ValueError):
                _recent.remove(file)
            del _open[str(path)], file
        if create:
            with suppress(OSError):  # Opening it then fails, and says so.
                path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise InputError(f"There is no store {store}. A run makes one with store= or --store.")
        _open[str(path)] = file = RunDatabase(str(path))
        _recent.append(file)
        return file


def _before_fork() -> None:
    """A connection that crosses a fork can corrupt the file, so each side opens its own."""
    _opening.acquire()
    for file in list(_open.values()):
        file._lock.acquire()
        _forking.append(file)
        _close_all(file._connections)


def _after_fork(in_child: bool) -> None:
    while _forking:
        file = _forking.pop()
        if in_child:
            file._claims.forget()
        file._lock.release()
    _opening.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
