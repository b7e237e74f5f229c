"""Recordings: a run's replies as JSON Lines, and the model that answers from them.

docs/reference/formats.md gives the format.
"""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from wfkit._errors import BadSetUp, InputError, ModelError, check_format
from wfkit._paths import BUNDLED_RECORDINGS, writable
from wfkit.models._digest import digest
from wfkit.models._prices import one_currency
from wfkit.models._protocol import Identity, Model, Reply, Request, Traits
from wfkit.models._reply_json import reply_fields, stored_reply

_FORMAT = 1
_KIND = "wfkit recording"


class RecordedCall(NamedTuple):
    """One request of a run, with its reply or its error."""

    role: str
    request: Request
    result: Reply | Exception


def _key(request: Request) -> str:
    return digest(request._key)


def write_recording(
    path: str | os.PathLike[str],
    models: Mapping[str, Model],
    calls: Iterable[RecordedCall],
    prompts: bool,
) -> None:
    """`calls` come in ticket order, so that the file does not depend on which thread was first."""
    header = {
        "format": _FORMAT,
        "kind": _KIND,
        "roles": {
            role: {"model": model.name, "can_write": model.can_write}
            for role, model in sorted(models.items())
        },
        "simulated": any(model.simulated for model in models.values()),
        "falls_back": any(model._traits.falls_back for model in models.values()),
        "votes": min((model._traits.votes for model in models.values()), default=1),
        "currency": one_currency(models.values()),
        "notes": list(dict.fromkeys(note for model in models.values() for note in model._notes)),
    }
    if any(model.can_write and not model._takes_fields(role) for role, model in models.items()):
        header["fields_apart"] = True
    lines: dict[tuple[str, ...], dict[str, Any]] = {}
    for role, request, result in calls:
        key, answer = _key(request), _answer(result)
        line = {"role": role, "key": key, "node": request._origin.node} | answer
        if prompts:
            line["messages"] = request.messages
        first = lines.setdefault((role, key), line)
        if any(first.get(name) != answer[name] for name in answer.keys() - {"seconds"}):
            lines[role, key, request._ticket.id] = line | {"ticket": request._ticket.id}
    text = "".join(
        json.dumps(line, ensure_ascii=False) + "\n"
        for line in (header, *(lines[place] for place in sorted(lines)))
    )
    with writable(path, "the recording") as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def _answer(result: Reply | Exception) -> dict[str, Any]:
    if isinstance(result, Exception):
        return {"error": str(result), "to_person": getattr(result, "_to_person", False)}
    # The cost is recorded, so what it came from is not needed.
    fields = reply_fields(replace(result, seconds=round(result.seconds, 3), _served=None))
    return fields | {"fallback": result.fallback} if result.fallback else fields


class Recorded(Model):
    """Answers from a recording, with no network. Costs are those of the recorded run."""

    def __init__(self, file: str) -> None:
        path, bundled = Path(file).expanduser(), BUNDLED_RECORDINGS / f"{file}.jsonl"
        path = bundled if is_bundled(file) and not path.exists() else path
        self.name, self._file = f"replay:{path.stem}", path.name
        self._roles: dict[str, bool] = {}
        """Whether each role's model could write."""
        self._answers: dict[tuple[str, str, str | None], Reply | Mapping[str, Any]] = {}
        try:
            lines = path.read_text("utf-8-sig").split("\n")
        except OSError as error:
            raise InputError(f"Cannot read the recording {file}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path.name} is not UTF-8, as a recording is.") from None
        self._read_header(lines[0])
        for number, line in enumerate(lines[1:], 2):
            try:
                if line.strip():
                    self._read_entry(json.loads(line))
            except (ValueError, KeyError, TypeError, RecursionError):
                raise InputError(
                    f"{path.name}, line {number}, is damaged. Restore the file, or record again."
                ) from None

    def _read_header(self, line: str) -> None:
        try:
            header = json.loads(line)
            version = header["format"] if header["kind"] == _KIND else None
            if version == _FORMAT:
                self._roles = {role: bool(m["can_write"]) for role, m in header["roles"].items()}
                names = ", ".join(dict.fromkeys(m["model"] for m in header["roles"].values()))
                self._notes = (f"The replies were recorded from {names}.", *header["notes"])
                self.simulated, self.can_write = header["simulated"], any(self._roles.values())
                self._traits = Traits(
                    fixed_prompt=True,
                    recorded_fields=not header.get("fields_apart"),
                    free=True,
                    currency=header["currency"],
                    falls_back=header["falls_back"],
                    votes=int(header.get("votes", 1)),
                )
                self._recorded_from = names
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            version = None
        if version is None:
            raise InputError(f"{self._file} is no recording. Make one with --record FILE.")
        check_format(self._file, version, _FORMAT)

    def _read_entry(self, entry: Mapping[str, Any]) -> None:
        place = entry["role"], entry["key"], entry.get("ticket")
        if "error" in entry:
            self._answers[place] = entry
        else:
            self._answers[place] = replace(stored_reply(entry), fallback=entry.get("fallback"))

    def _role(self, wanted: str) -> str:
        """The role that answered when this was recorded."""
        if wanted in self._roles or len(self._roles) != 1:
            return wanted if wanted in self._roles else "default"
        return next(iter(self._roles))

    def _identity(self) -> Identity:
        """A policy tuned on a recording is for the model that was recorded."""
        return Identity(self._recorded_from)

    def _writes_as(self, role: str) -> bool:
        return self._roles.get(self._role(role), self.can_write)

    def complete(self, request: Request) -> Reply:
        role, key, ticket = self._role(request._origin.role), _key(request), request._ticket.id
        answer = self._answers.get((role, key, ticket)) or self._answers.get((role, key, None))
        if isinstance(answer, Reply):
            return answer
        error: ModelError
        if answer is None:
            error = BadSetUp(
                f'{self._file} has no reply to what node "{request._origin.node}" asked'
                f"{f' for ticket {ticket}' if ticket else ''}. The ticket, the prompt, the labels "
                "or the path is new. Record again from the real model, with --record FILE or "
                "result.save_recording(FILE)."
            )
        else:
            error = ModelError(str(answer["error"]))
            error._to_person = bool(answer.get("to_person"))
        error._sent = 0
        raise error

    def _free_reply(self, request: Request) -> Reply | None:
        return self.complete(request)


def is_bundled(name: str) -> bool:
    return name in (file.stem for file in BUNDLED_RECORDINGS.glob("*.jsonl"))
