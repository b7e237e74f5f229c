"""Reading ahead in a cache, since a rerun asks for its replies in the order they were stored."""

from time import monotonic
from typing import Any

from diskcache.core import MODE_RAW

_MOST_ROWS, _SECONDS = 128, 1.0
# As bytes, because one row that is not UTF-8 would fail the whole query.
_FROM_KEY_ON = f"""
SELECT CAST(key AS BLOB), CAST(CASE WHEN mode = {MODE_RAW} AND typeof(value) = 'text'
    THEN value ELSE '' END AS BLOB)
FROM Cache WHERE rowid >= (SELECT rowid FROM Cache WHERE key = ? AND raw = 1)
ORDER BY rowid LIMIT ?"""


class ReadAhead:
    """A query for each row would take a fifth of a cached run's time.

    It reads further while the rows read ahead are asked for, and less when they are not. None is
    kept for long, so one that is pruned meanwhile is soon gone. Threads may share it: the worst
    that a race can cost is a query.
    """

    def __init__(self, store: Any) -> None:
        self._store, self._size, self._until = store, 1, 0.0
        self._rows: dict[bytes, bytes] = {}

    def get(self, key: str) -> bytes | None:
        """None for a missing row, and no bytes for one that holds no text."""
        spelled, now = key.encode(), monotonic()
        is_fresh = now < self._until
        if is_fresh and (value := self._rows.pop(spelled, None)) is not None:
            return value
        was_used = is_fresh and 2 * len(self._rows) < self._size
        size = min(2 * self._size, _MOST_ROWS) if was_used else max(self._size // 2, 1)
        # diskcache has no query of this kind, but keeps a connection for each thread and process.
        rows: dict[bytes, bytes] = dict(self._store._sql(_FROM_KEY_ON, (key, size)).fetchall())
        if (value := rows.pop(spelled, None)) is not None:
            self._rows, self._size, self._until = rows, size, now + _SECONDS
        return value

    def forget(self, key: str) -> None:
        self._rows.pop(key.encode(), None)
