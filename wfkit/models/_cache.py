"""Replies on disk, so that nothing is paid for twice.

A key is "FORMAT:" and the SHA-256 of the model's fingerprint as canonical JSON. A value is a
JSON object with `format` and the reply's fields. Errors are never stored.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import diskcache

from wfkit._errors import InputError, ModelUnavailable
from wfkit.models._protocol import Model, Reply, Request, Wrapper

_FORMAT = 1
_STORED = (
    "text",
    "finish_reason",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "cost",
    "seconds",
    "logprobs",
)


class _TextDisk(diskcache.Disk):  # type: ignore[misc]
    """Keeps text in the database and reads nothing else: unpickling a row would run its code."""

    def store(self, value: str, read: bool, key: object = None) -> tuple[int, int, None, str]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: object, value: object, read: bool) -> str | None:
        return value if mode == diskcache.core.MODE_RAW and isinstance(value, str) else None

    def get(self, key: object, raw: bool) -> object:
        return key

    def remove(self, file_path: str) -> None:
        """No row of ours has a file, so a path found in one is not ours to delete."""


class Cached(Wrapper):
    def __init__(self, inner: Model, folder: str | os.PathLike[str]) -> None:
        super().__init__(inner)
        self._folder = Path(folder).expanduser().absolute()
        with self._explained(InputError):
            self._store = diskcache.Cache(self._folder, disk=_TextDisk, eviction_policy="none")
        self._in_flight: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        self._guard = Lock()

    def complete(self, request: Request) -> Reply:
        shape = json.dumps(self._fingerprint(request), sort_keys=True, separators=(",", ":"))
        key = f"{_FORMAT}:{hashlib.sha256(shape.encode()).hexdigest()}"
        with self._guard:
            lock = self._in_flight.setdefault(key, Lock())
        # Duplicate tickets wait for one reply, so the first run sees what a rerun will see.
        with lock:
            with self._explained(ModelUnavailable):
                stored = _decode(self._store.get(key))
            if stored is not None:
                return stored
            reply = self._inner.complete(request)
            entry = {"format": _FORMAT} | {name: getattr(reply, name) for name in _STORED}
            with self._explained(ModelUnavailable):
                self._store.set(key, json.dumps(entry), retry=True)
            return reply

    @contextmanager
    def _explained(self, kind: type[Exception]) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise kind(
                f"The cache in {self._folder} cannot be used ({error}). "
                "Name another folder with cache= or --cache."
            ) from error


def _decode(text: str | None) -> Reply | None:
    """The stored reply. A missing or damaged entry gives None, and is then asked for again."""
    try:
        entry: dict[str, Any] = json.loads(text or "")
        reply = Reply(**{name: entry[name] for name in _STORED}, cached=True, _sent=0)
        if reply.logprobs is None:
            return reply
        return replace(reply, logprobs=tuple((token, value) for token, value in reply.logprobs))
    except (ValueError, KeyError, TypeError):
        return None
