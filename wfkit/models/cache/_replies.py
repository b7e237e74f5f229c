"""The stored replies, and the batches that still owe some.

A key is "FORMAT:" and the digest of the model's fingerprint. A value is a JSON object with
`format`, `model` and the reply's fields. Errors are never stored.
"""

import json
from pathlib import Path

from wfkit.models._protocol import Reply
from wfkit.models._reply_json import reply_fields, stored_reply
from wfkit.models.cache._folder import explained, open_folder, read_text

FORMAT = 1


class ReplyCache:
    """The replies in one cache folder, by the digest of what shaped them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._store = folder, open_folder(folder)

    def get(self, digest: str) -> Reply | None:
        """The stored reply, or None if there is none. ValueError if its entry is damaged."""
        with explained(self.folder):
            text = read_text(self._store, f"{FORMAT}:{digest}")
        return None if text is None else stored_reply(json.loads(text))

    def intact(self, digest: str) -> Reply | None:
        try:
            return self.get(digest)
        except ValueError:
            return None

    def put(self, digest: str, model: str, reply: Reply) -> None:
        entry = {"format": FORMAT, "model": model} | reply_fields(reply)
        with explained(self.folder):
            self._store.set(f"{FORMAT}:{digest}", json.dumps(entry), retry=True)


def batch_folder(cache: Path) -> Path:
    """Where `openai/_jobs.py` keeps its notes of pending batches."""
    return cache / "batches"


def pending_batches(cache: Path) -> int:
    """How many batches still owe the cache a reply."""
    paths = list(batch_folder(cache).glob("*.json"))
    return sum(_owes(path, ReplyCache(cache)) for path in paths)


def _owes(path: Path, replies: ReplyCache) -> bool:
    try:
        return not all(map(replies.intact, json.loads(path.read_bytes())["requests"]))
    except (OSError, ValueError, LookupError, TypeError):
        return True
