"""Counts that are kept beside the replies: each node's calls today, and what the cache saved.

A key is a JSON list of the format, the kind of count and what it is for. A value is a JSON list.
"""

import atexit
import json
from contextlib import suppress
from datetime import date
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from wfkit._errors import WfkitError
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models.cache._folder import USAGE, explained, open_folder, read_text

_FORMAT = 1
_HITS_PER_WRITE = 5000


class Saving(NamedTuple):
    """A model's cache hits, how many of them had no price, and what the rest would have cost."""

    hits: int = 0
    unpriced: int = 0
    money: float = 0.0

    def plus(self, other: "Saving") -> "Saving":
        return Saving(
            self.hits + other.hits, self.unpriced + other.unpriced, self.money + other.money
        )


class Usage:
    """The counts of one cache folder, which all its processes share."""

    def __init__(self, cache: Path) -> None:
        self._folder = cache / USAGE
        self._store = open_folder(self._folder)

    def take_call(self, model: str, node: str, today: date, cap: int) -> bool:
        """Count one more call for today, unless there have been `cap` of them."""
        key = json.dumps([_FORMAT, "calls", model, node])
        with explained(self._folder), self._store.transact(retry=True):
            day, calls = self._read(key, ("", 0))
            calls = calls if day == today.isoformat() else 0
            if calls < cap:
                self._store.set(key, json.dumps([today.isoformat(), calls + 1]))
        return bool(calls < cap)

    def add_saving(self, model: str, currency: str | None, saving: Saving) -> None:
        key = json.dumps([_FORMAT, "saved", model, currency])
        with explained(self._folder), self._store.transact(retry=True):
            self._store.set(key, json.dumps(saving.plus(Saving(*self._read(key, Saving())))))

    def savings(self) -> dict[tuple[str, str | None], Saving]:
        """By model and currency."""
        prefix = json.dumps([_FORMAT, "saved"])[:-1]
        with explained(self._folder):
            return {
                tuple(json.loads(key)[2:]): Saving(*self._read(key, Saving()))
                for key in list(self._store)
                if isinstance(key, str) and key.startswith(prefix)
            }

    def _read(self, key: str, empty: tuple[Any, ...]) -> tuple[Any, ...]:
        """A count that is missing or damaged starts again from `empty`."""
        try:
            values = json.loads(read_text(self._store, key) or "")
            return tuple(type(like)(value) for like, value in zip(empty, values, strict=True))
        except (ValueError, TypeError):
            return empty


# A write for each hit would be most of the time of a cached run, so hits gather here first.
_unwritten: dict[tuple[str, str, str | None], Saving] = {}
_lock = Lock()


@atexit.register
def write_savings() -> None:
    with _lock:
        savings = dict(_unwritten)
        _unwritten.clear()
    for (folder, model, currency), saving in savings.items():
        # Statistics are not worth failing a run for, nor bringing a deleted cache back.
        with suppress(WfkitError):
            if Path(folder).is_dir():
                Usage(Path(folder)).add_saving(model, currency, saving)


class SavingsCounted(BaseWrapper):
    """Adds the cost of each cached reply to what the cache has saved."""

    def __init__(self, inner: Model, cache: Path) -> None:
        super().__init__(inner)
        self._cache = str(cache)

    def complete(self, request: Request) -> Reply:
        reply = self.inner.complete(request)
        if reply.cached:
            key = self._cache, self.name, self._traits.currency
            hit = Saving(1, int(reply.cost is None), 0.0 if self.simulated else reply.cost or 0.0)
            with _lock:
                _unwritten[key] = total = _unwritten.get(key, Saving()).plus(hit)
            if total.hits >= _HITS_PER_WRITE:
                write_savings()
        return reply
