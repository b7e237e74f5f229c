"""The stored replies.

A key is "FORMAT:" and the digest of the model's fingerprint. A value is a JSON object with
`format`, `model` and the reply's fields. Errors are never stored.
"""

import json
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from wfkit.models._protocol import Reply
from wfkit.models._reply_json import reply_fields, stored_reply
from wfkit.models.cache._ahead import ReadAhead
from wfkit.models.cache._folder import FAULTS, explained, explanation, open_folder

FORMAT = 1


class ReplyCache:
    def __init__(self, folder: Path) -> None:
        self.folder, self._store = folder, open_folder(folder)
        self._reader = ReadAhead(self._store)

    def get(self, digest: str) -> Reply | None:
        """The stored reply, or None if there is none. ValueError if its entry is damaged."""
        try:
            text = self._reader.get(f"{FORMAT}:{digest}")
        except FAULTS as error:
            raise explanation(error, self.folder) from error
        return None if text is None else stored_reply(_parsed(text))

    def intact(self, digest: str) -> Reply | None:
        try:
            return self.get(digest)
        except ValueError:
            return None

    def put(self, digest: str, model: str, reply: Reply) -> None:
        entry = {"format": FORMAT, "model": model} | reply_fields(reply)
        with explained(self.folder):
            self._store.set(f"{FORMAT}:{digest}", json.dumps(entry), retry=True)
        self._reader.forget(f"{FORMAT}:{digest}")


def _parsed(text: bytes) -> Any:
    try:
        return from_json(text)
    except ValueError:  # It is damaged, or has a lone surrogate, which only `json` reads.
        return json.loads(text.decode())
