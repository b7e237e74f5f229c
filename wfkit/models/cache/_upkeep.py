"""Looking over a whole cache, and pruning it."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from wfkit._errors import InputError, suggestion
from wfkit.models._reply_json import stored_reply
from wfkit.models.cache._folder import USAGE, explained, open_folder
from wfkit.models.cache._replies import FORMAT, pending_batches
from wfkit.models.cache._usage import Saving, Usage, write_savings

_UNNAMED = "unnamed"
"""For an entry that does not say which model gave it."""


class _Entry(NamedTuple):
    """One row of the cache, as pruning sees it."""

    row: int
    stored_at: float
    model: str | None
    """None if the entry is damaged."""


def survey(folder: Path) -> dict[str, Any]:
    """The size, and for each model its entries, hits and money saved."""
    write_savings()
    with _database(folder) as database:
        entries = Counter(entry.model for entry in _entries(database))
    damaged = entries.pop(None, 0)
    savings = Usage(folder).savings() if (folder / USAGE).is_dir() else {}
    used = {model for model, _ in savings}
    savings |= {(str(model), None): Saving() for model in entries if model not in used}
    total = entries.total()
    models = [
        {
            "model": model,
            "entries": entries.pop(model, 0),
            "hits": saving.hits,
            "unpriced_hits": saving.unpriced,
            "saved": saving.money,
            "currency": currency,
        }
        for (model, currency), saving in sorted(savings.items(), key=str)
    ]
    return {
        "folder": str(folder),
        "bytes": sum(file.stat().st_size for file in folder.glob("cache.db*")),
        "entries": total,
        "damaged": damaged,
        "pending_batches": pending_batches(folder),
        "models": models,
    }


def prune(folder: Path, model: str | None, older_than_days: float | None) -> int:
    """Delete damaged entries, and those that meet every condition given. Return how many."""
    newest = time.time() - 86400 * (older_than_days or 0)
    chosen = model is not None or older_than_days is not None
    with _database(folder) as database:
        entries = list(_entries(database))
        known = sorted({entry.model for entry in entries if entry.model})
        if model is not None and model not in known:
            raise InputError(f'The cache has no entry of "{model}". {suggestion(model, known)}')
        doomed = [
            (entry.row,)
            for entry in entries
            if entry.model is None
            or (chosen and model in (None, entry.model) and entry.stored_at <= newest)
        ]
        with database:
            database.executemany("DELETE FROM Cache WHERE rowid = ?", doomed)
        if doomed:
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return len(doomed)


@contextmanager
def _database(folder: Path) -> Iterator[sqlite3.Connection]:
    open_folder(folder).close()
    # diskcache cannot list entries with their age, nor read past one that is not UTF-8.
    with (
        explained(folder, at_start=True),
        closing(sqlite3.connect(folder / "cache.db", timeout=60)) as database,
    ):
        database.text_factory = bytes
        yield database


def _entries(database: sqlite3.Connection) -> Iterator[_Entry]:
    """Those of this format. A later wfkit's entries are not ours to judge."""
    query = "SELECT rowid, store_time, value FROM Cache WHERE key LIKE ?"
    for row, stored_at, value in database.execute(query, [f"{FORMAT}:%"]):
        try:
            fields = json.loads(value)
            stored_reply(fields)
            yield _Entry(row, stored_at, str(fields.get("model", _UNNAMED)))
        except (ValueError, TypeError):
            yield _Entry(row, stored_at, None)
