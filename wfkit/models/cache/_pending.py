"""The notes of pending batches, as the cache sees them. `openai/_jobs.py` writes them."""

import json
from pathlib import Path

from wfkit.models.cache._replies import ReplyCache


def batch_folder(cache: Path) -> Path:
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
