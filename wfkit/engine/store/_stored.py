"""A record that writes each change to the store's log, and is read back from it."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import compress
from threading import RLock
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from wfkit._errors import InputError, listing, suggestion
from wfkit.engine._journal import Call
from wfkit.engine._record import Checkpoint, Effect, Mark, Record, Setting, Stop
from wfkit.engine._signals import Halt
from wfkit.engine._state import SCALARS
from wfkit.engine._trace import new
from wfkit.engine._values import Unstorable, by_type, decode, encode
from wfkit.engine._world import Question
from wfkit.engine.store._file import File, open_file, timestamp
from wfkit.models._protocol import Model, TicketRef

_ADVICE = "which cannot be stored. Use JSON values, dates, dataclasses or pydantic models."
_NO_CHECKPOINT = Checkpoint((), {})
_PLAIN = ("enter", "exit")


class StoredRecord(Record):
    def __init__(self, file: File, setting: Setting, number: int | None = None) -> None:
        super().__init__(setting)
        self.store, self._file, self._number = file.path, file, number
        self._unwritten: list[tuple[str, str]] = []
        self._position, self._status = 0, ""
        self._missing: set[str] = set()
        self._lock = RLock()

    def give(self, question: str, answer: Any) -> None:
        _strictly({"answer": answer}, "The {} is")
        super().give(question, answer)

    def add_answer(self, question: str, answer: Any) -> None:
        """For whoever resumes the run next."""
        self.give(question, answer)
        self._write("answer", {"question": question, "answer": encode(answer)}, "", sync=True)

    def withdraw(self, question: str) -> None:
        self._write("answer", {"question": question, "answer": None}, "")
        super().withdraw(question)

    def begin(self, call: Call, urgent: bool) -> None:
        if call.slot not in self.calls:
            add = partial(self._write, sync=True) if urgent else self._note
            add("begin", {"call": _call(call)})
        super().begin(call, urgent)

    def finish(self, call: Call, result: Any, seconds: float) -> None:
        try:
            stored = encode(result)
        except Unstorable as error:
            value, result = result, Unstorable(f"{call.label} returned {error}, {_ADVICE}")
            stored, result.value = encode(result), value
        self._write("result", {"call": _call(call), "result": stored, "seconds": seconds})
        super().finish(call, result, seconds)

    def add_checkpoint(self, mark: Mark) -> None:
        checkpoint, last = new(Checkpoint, mark), self._last()
        body = self._since(last)
        # Fields at their defaults are left out.
        body.update(compress(zip(Checkpoint._fields, checkpoint, strict=True), checkpoint))
        body.pop("state", None)
        if checkpoint.effects or checkpoint.undo:
            body["effects"], body["undo"] = map(_effects, (checkpoint.effects, checkpoint.undo))
        changes = _changes(last.state, checkpoint.state)
        name, state = ("state", checkpoint.state) if changes is None else ("changes", changes)
        # A failed run is kept whatever its state holds, since it may have effects to undo.
        failed = checkpoint.ending
        body[name] = encode(state, by_type) if failed else _strictly(state, 'State key "{}" holds')
        if checkpoint.todo or checkpoint.undo:
            self._write("checkpoint", body)
        else:  # The stop follows at once, and shares its commit.
            self._note("checkpoint", body)
        super().add_checkpoint(checkpoint)

    def checkpointer(self) -> Callable[[Mark], None]:
        return self.add_checkpoint

    def add_cast(self, models: Mapping[str, Model]) -> None:
        before = self.cast.copy()
        super().add_cast(models)
        if self.cast != before:
            self._note("cast", {"cast": encode({role: [*self.cast[role]] for role in models})})

    def was_told(self, question: str) -> bool:
        query = "SELECT 1 FROM told WHERE run = ? AND question = ?"
        return bool(self._file.rows(query, (self._number, question)))

    def add_told(self, question: str) -> None:
        """Not in the log, to which only the holder of the claim may add."""
        self._file.rows("INSERT OR IGNORE INTO told VALUES (?, ?)", (self._number, question))

    def add_stop(self, stop: Stop) -> None:
        body = {"status": stop.status} | self._since(self._last())
        if stop.questions:
            body["state"] = encode(stop.state, by_type)
            body["questions"] = [encode(question._asdict(), by_type) for question in stop.questions]
        self._write("stop", body, stop.status)
        if stop.questions:
            # It may lie for days. This syncs it, and makes the main file whole without its log.
            self._file.rows("PRAGMA wal_checkpoint(PASSIVE)")
        super().add_stop(stop)

    def _last(self) -> Checkpoint:
        return self.at if self.marks else _NO_CHECKPOINT

    def _since(self, last: Checkpoint) -> dict[str, Any]:
        events = [
            (kind, node, time, data if kind in _PLAIN else encode(data, by_type))
            for kind, node, time, data in self.events[last.events :]
        ]
        return {"path": self.path[last.steps :], "trace": events}

    def _note(self, kind: str, body: object) -> None:
        """It is written with the next commit."""
        with self._lock:
            self._unwritten.append((kind, _dump(body)))

    def _write(self, kind: str, body: object, status: str = "running", sync: bool = False) -> None:
        try:
            with self._lock:
                row = self._position, kind, _dump(body), self._number
                is_simple = status == self._status == "running" and not (sync or self._unwritten)
                if is_simple and self._file.use(_append_unless_pausing, row):
                    self._position += 1
                    return
                self._unwritten.append(row[1:3])
                self._file.write(partial(self._commit, status), sync)
                self._position += len(self._unwritten)
                self._unwritten.clear()
        except InputError as error:
            raise Halt(str(error)) from error

    def _commit(self, status: str, database: sqlite3.Connection) -> None:
        if self._number is None:
            self._number = self._insert(database, status)
        elif status and not status == self._status == "running":
            database.execute(
                "UPDATE runs SET status = ?, updated = ?, pause = pause AND ? WHERE number = ?",
                (status, timestamp(), status != "paused", self._number),
            )
        self._status = status or self._status
        rows = [(self._number, n, *row) for n, row in enumerate(self._unwritten, self._position)]
        database.executemany("INSERT INTO log VALUES (?, ?, ?, ?)", rows)
        if self._position and rows[-1][2] == "checkpoint":
            wanted = database.execute("SELECT pause FROM runs WHERE number = ?", (self._number,))
            self.pause_wanted |= bool(wanted.fetchone()[0])

    def _insert(self, database: sqlite3.Connection, status: str) -> int | None:
        try:
            return database.execute(
                "INSERT INTO runs (id, workflow, status, started, updated) VALUES (?, ?, ?, ?, ?)",
                (self.setting.id, self.setting.workflow, status, now := timestamp(), now),
            ).lastrowid
        except sqlite3.IntegrityError:
            raise InputError(
                f'{self.store} already has a run "{self.setting.id}". Go on with it by '
                "flow.resume, or give the new one another id."
            ) from None

    def complete_for(self, defaults: Mapping[str, Any]) -> None:
        """Get ready to run nodes. Parameters that could not be stored come from the workflow."""
        if self._missing:
            raise InputError(
                f'Run "{self.setting.id}" holds objects of {listing(sorted(self._missing))}. '
                "Import that class, with the fields that it had, before going on."
            )
        self.setting = self.setting._replace(params={**defaults, **self.setting.params})

    def _read(self, kind: str, body: dict[str, Any]) -> None:
        if kind in ("begin", "result", "checkpoint"):
            self.stop = None
        match kind:
            case "begin":
                Record.begin(self, _read_call(body["call"]), False)
            case "result":
                Record.finish(self, _read_call(body["call"]), body["result"], body["seconds"])
            case "cast":
                self.cast.update({role: tuple(part) for role, part in body["cast"].items()})
            case "answer" if body["answer"] is None:
                self.answers.pop(body["question"], None)
            case "answer":
                self.answers[body["question"]] = body["answer"]
            case "checkpoint":
                self._read_trace(body)
                self.marks.append(_read_checkpoint(body, self._last()))
            case "stop":
                self._read_trace(body)
                questions = tuple(Question(**fields) for fields in body.get("questions", ()))
                state = body.get("state", self.at.state)
                Record.add_stop(self, Stop(body["status"], state, questions))

    def _read_trace(self, body: dict[str, Any]) -> None:
        last = self._last()
        self.path[last.steps :] = body.pop("path")
        self.events[last.events :] = [
            (kind, node, time, data) for kind, node, time, data in body.pop("trace")
        ]


def _dump(body: object) -> str:
    try:
        return to_json(body).decode()
    except PydanticSerializationError:  # A lone surrogate, which only an escape can spell.
        return json.dumps(body)


def _append_unless_pausing(database: sqlite3.Connection, row: tuple[Any, ...]) -> int:
    """Most commits are this one statement. It adds nothing if a pause has been asked for."""
    query = "INSERT INTO log SELECT number, ?, ?, ? FROM runs WHERE number = ? AND NOT pause"
    return database.execute(query, row).rowcount


def _changes(old: dict[str, Any], state: dict[str, Any]) -> dict[str, Any] | None:
    """What `old` must be updated with, or None if a key has gone or moved.

    Only a scalar is known to be unchanged, since any other value may hold a shared object.
    """
    if [*state][: len(old)] != [*old]:
        return None
    return {
        key: value
        for key, value in state.items()
        if value is not old.get(key, _NO_CHECKPOINT) or type(value) not in SCALARS
    }


def _strictly(values: dict[str, Any], place: str) -> Any:
    """The values encoded, or an error that names the key of one that cannot be."""
    try:
        return encode(values)
    except Unstorable:
        for key, value in values.items():
            try:
                encode({key: value})
            except Unstorable as error:
                named = Unstorable(f"{place.format(key)} {error}, {_ADVICE}")
                named.key = key
                raise named from None
        raise


def _can_store(value: object) -> bool:
    try:
        encode(value)
    except Unstorable:
        return False
    return True


def _call(call: Call) -> list[Any]:
    return [*call.slot, call.place, call.label]


def _read_call(fields: list[Any]) -> Call:
    key, repeat, place, label = fields
    return Call((key, repeat), tuple(place), label)


def _effects(effects: Iterable[Effect]) -> list[dict[str, Any]]:
    return [
        {name: getattr(effect, name) for name in ("name", "node", "undoable", "home")}
        | {
            "call": _call(effect.call),
            "result": encode(effect.result, by_type),
            "known": effect.known and _can_store(effect.result),
        }
        for effect in effects
    ]


def _read_checkpoint(body: dict[str, Any], last: Checkpoint) -> Checkpoint:
    if "changes" in body:
        body["state"] = last.state | body.pop("changes")
    for name in ("effects", "undo"):
        listed = body.get(name, ())
        body[name] = tuple(Effect(**e | {"call": _read_call(e["call"])}) for e in listed)
    body["todo"] = tuple(body.get("todo", ()))
    body["arrived"] = tuple(map(tuple, body.get("arrived", ())))
    body["ending"] = tuple(body.get("ending") or ()) or None
    return Checkpoint(**body)


@contextmanager
def create(
    store: str | os.PathLike[str], setting: Setting, given: Iterable[str]
) -> Iterator[StoredRecord]:
    """A new run, claimed. It reaches the file with its first checkpoint."""
    _strictly({name: setting.params[name] for name in given}, 'Parameter "{}" is')
    params = encode({name: value for name, value in setting.params.items() if _can_store(value)})
    file = open_file(store, create=True)
    with file.claimed(setting.id):
        record = StoredRecord(file, setting)
        record._note("start", setting._asdict() | {"params": params})
        yield record


@contextmanager
def load(store: str | os.PathLike[str], run_id: str, claim: bool) -> Iterator[StoredRecord]:
    file = open_file(store)
    with file.claimed(run_id) if claim else nullcontext():
        yield read(file, run_id)


def read(file: File, run_id: str) -> StoredRecord:
    rows = file.rows(
        "SELECT number, kind, body FROM runs JOIN log ON run = number WHERE id = ? "
        "ORDER BY position",
        [run_id],
    )
    if not rows:
        latest = file.rows("SELECT id FROM runs ORDER BY number DESC LIMIT 200")
        hint = suggestion(run_id, (id_ for (id_,) in latest))
        raise InputError(f'{file.path} has no run "{run_id}". {hint}')
    missing: set[str] = set()
    try:
        (_, start), *changes = [(kind, decode(body, missing.add)) for _, kind, body in rows]
        start |= {"nodes": tuple(start["nodes"]), "ticket": TicketRef(*start["ticket"])}
        record = StoredRecord(file, Setting(**start), rows[0][0])
        for kind, body in changes:
            record._read(kind, body)
        at = record.at
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        raise InputError(f'Run "{run_id}" in {file.path} is damaged ({error!r:.100}).') from None
    if record.stop is None:
        del record.path[at.steps :], record.events[at.events :]
    record._position, record._missing = len(rows), missing
    return record
