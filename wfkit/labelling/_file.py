"""The file of a labelling: JSON Lines that are only added to.

docs/reference/formats.md has the format.
"""

import json
import os
from pathlib import Path
from typing import Any

from wfkit._errors import InputError, check_format
from wfkit._paths import writable
from wfkit.labelling._decisions import TicketDecision
from wfkit.labelling._sequence import LabellingPlan
from wfkit.models._protocol import Identity

_FORMAT = 1
_KIND = "wfkit labelling"


class LabellingFile:
    """What the file says. Another process may add to it, and `refresh` reads that."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.decisions: list[TicketDecision] = []
        """Of the tickets drawn so far, in their order."""
        self.asked: set[str] = set()
        self.answers: dict[str, str | None] = {}
        """By id. None is a skip."""
        self.random = 0
        """How many of the first tickets are wanted whatever their confidence."""
        self.unreadable = 0
        """Lines that were cut short, as by a full disk."""
        first = self._lines_from(0)[:1]
        self._read_header(first[0] if first else b"")
        self._read = len(first[0])
        self.refresh()

    @classmethod
    def create(
        cls, path: Path, header: dict[str, Any], decisions: list[TicketDecision]
    ) -> "LabellingFile":
        head = {"format": _FORMAT, "kind": _KIND, **header}
        if not path.exists():  # Another process may have begun while the model ran.
            with writable(path, "the labelling") as draft:
                draft.write_bytes(_line(head) + _line({"start": 0, "decisions": decisions}))
        return cls(path)

    def add(self, **entry: Any) -> None:
        """It is on the disk when this returns."""
        try:
            with self.path.open("ab", buffering=0) as file:
                # The line break first ends any line that was cut short.
                ended = os.fstat(file.fileno()).st_size == self._read
                line = _line(entry) if ended else b"\n" + _line(entry)
                if file.write(line) < len(line):
                    raise OSError("the disk is full")
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(f"Cannot save to {self.path}: {error.strerror or error}.") from None
        self.refresh()

    def refresh(self) -> None:
        for line in self._lines_from(self._read):
            self._read += len(line)
            try:
                if line.strip():
                    self._apply(json.loads(line))
            except (ValueError, KeyError, TypeError, AttributeError):
                self.unreadable += 1

    def _lines_from(self, start: int) -> list[bytes]:
        """The whole lines only, since the last may still be on its way."""
        try:
            with self.path.open("rb") as file:
                file.seek(start)
                return [line for line in file if line.endswith(b"\n")]
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _read_header(self, line: bytes) -> None:
        try:
            header = json.loads(line)
            if header["kind"] != _KIND:
                raise ValueError
            check_format(self.path.name, header["format"], _FORMAT)
            self.setup: dict[str, Any] = dict(header["setup"])
            self.plan = LabellingPlan(**header["plan"])
            self.labels: list[str] = list(header["labels"])
            self.masked: tuple[str, ...] = tuple(header["masked"])
            self.tuned_on = {
                node: parts | {"models": [Identity(*model) for model in parts["models"]]}
                for node, parts in header["tuned_on"].items()
            }
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{self.path} is not the file of a labelling, or is damaged. To begin one, name a "
                "file that does not exist yet."
            ) from None

    def _apply(self, entry: dict[str, Any]) -> None:
        # Of two processes that add the same round, the first counts.
        if entry.get("start") == len(self.decisions):
            self.decisions += [TicketDecision(*decision) for decision in entry["decisions"]]
        self.asked.update(entry.get("asked", ()))
        self.answers.update(entry.get("answers", {}))
        self.random = max(self.random, entry.get("random", 0))


def _line(entry: dict[str, Any]) -> bytes:
    text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    return f"{text}\n".encode(errors="backslashreplace")
