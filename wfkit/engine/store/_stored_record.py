"""A record that writes each change to the store's log, and is read back from it."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from sqlite3 import Connection, IntegrityError
from threading import RLock
from typing import Any

from wfkit._errors import InputError, listing, suggestion
from wfkit.engine._audit_plan import AuditDraw, AuditPlan
from wfkit.engine._run import Run, run_of
from wfkit.engine._trace import Event
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._journal import Journal, JournalCall
from wfkit.engine.runtime._record import Checkpoint, ModelSummary, RunRecord, RunSetup, Status, Stop
from wfkit.engine.runtime._signals import Halt, RunExists
from wfkit.engine.store._audit_tables import add_terms, note_run
from wfkit.engine.store._database import RunDatabase, open_file, timestamp
from wfkit.engine.store._deltas import Deltas
from wfkit.engine.store._entries import (
    ADVICE,
    Body,
    call_body,
    can_store,
    checkpoint_body,
    dump,
    read_call,
    read_checkpoint,
    strictly,
    trace_body,
)
from wfkit.engine.store._values import Unstorable, by_type, decode, encode
from wfkit.models._protocol import Model, TicketRef

_NO_CHECKPOINT = Checkpoint((), {})


class StoredRecord(RunRecord):
    """A run's record that also appends each change, and so its trace, to a store's log."""

    key_of_prompt = Journal.key_of_prompt

    def __init__(self, file: RunDatabase, setup: RunSetup, number: int | None = None) -> None:
        super().__init__(setup)
        self.store, self._file, self._number = file.path, file, number
        self._unwritten: list[tuple[str, str]] = []
        self._position, self._status = 0, ""
        self._missing: set[str] = set()
        self._lock, self._deltas = RLock(), Deltas()
        self._draw: AuditDraw | None = None

    def give(self, question: str, answer: Any) -> None:
        strictly({"answer": answer}, "The {} is")
        super().give(question, answer)

    def add_answer(self, question: str, answer: Any) -> None:
        """For whoever resumes the run next."""
        self.give(question, answer)
        self._write("answer", {"question": question, "answer": encode(answer)}, "", sync=True)

    def withdraw(self, question: str) -> None:
        self._write("answer", {"question": question, "answer": None}, "")
        super().withdraw(question)

    def begin(self, call: JournalCall, urgent: bool) -> None:
        if call.slot not in self.calls:
            add = partial(self._write, sync=True) if urgent else self._note
            add("begin", {"call": call_body(call)})
        super().begin(call, urgent)

    def finish(self, call: JournalCall, result: Any, seconds: float) -> None:
        try:
            stored = encode(result)
        except Unstorable as error:
            value, result = result, Unstorable(f"{call.label} returned {error}, {ADVICE}")
            stored, result.value = encode(result), value
        self._write("result", {"call": call_body(call), "result": stored, "seconds": seconds})
        super().finish(call, result, seconds)

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        body = checkpoint_body(checkpoint, self._last(), self.path, self.events)
        if checkpoint.todo or checkpoint.undo:
            self._write("checkpoint", body)
        else:  # The stop follows at once, and shares its commit.
            self._note("checkpoint", body)
        self.checkpoints.append(checkpoint)

    def add_models(self, models: Mapping[str, Model]) -> None:
        before = self.models.copy()
        super().add_models(models)
        if self.models != before:
            self._note("cast", {"cast": encode({role: [*self.models[role]] for role in models})})

    def was_told(self, question: str) -> bool:
        query = "SELECT 1 FROM told WHERE run = ? AND question = ?"
        return bool(self._file.rows(query, (self._number, question)))

    def add_told(self, question: str) -> None:
        """Not in the log, to which only the holder of the claim may add."""
        self._file.rows("INSERT OR IGNORE INTO told VALUES (?, ?)", (self._number, question))

    def add_stop(self, stop: Stop) -> None:
        last = self._last()
        trace = trace_body(self.events[last.events :])
        body: Body = {"status": stop.status, "path": self.path[last.steps :], "trace": trace}
        if stop.questions:
            body["state"] = encode(stop.state, by_type)
            body["questions"] = [encode(question._asdict(), by_type) for question in stop.questions]
        self._write("stop", body, stop.status, stop=stop)
        if stop.questions:
            # It may lie for days. This syncs it, and makes the main file whole without its log.
            self._file.rows("PRAGMA wal_checkpoint(PASSIVE)")
        super().add_stop(stop)

    def _last(self) -> Checkpoint:
        return self.checkpoints[-1] if self.checkpoints else _NO_CHECKPOINT

    def _text(self, kind: str, body: object) -> str:
        return self._deltas.shrunk(dump(body)) if kind in ("checkpoint", "stop") else dump(body)

    def _note(self, kind: str, body: object) -> None:
        """It is written with the next commit."""
        with self._lock:
            self._unwritten.append((kind, self._text(kind, body)))

    def _write(
        self,
        kind: str,
        body: object,
        status: str = "running",
        sync: bool = False,
        stop: Stop | None = None,
    ) -> None:
        file, text = self._file, self._text(kind, body)
        try:
            with self._lock:
                if status == self._status == "running" and not (sync or self._unwritten):
                    row = kind, text, self._position, self._number
                    if file.use(lambda db: db.execute(file.log.add_unless_pausing, row).rowcount):
                        self._position += 1
                        return
                self._unwritten.append((kind, text))
                file.write(partial(self._commit, status, stop), sync)
                self._position += len(self._unwritten)
                self._unwritten.clear()
        except InputError as error:
            raise Halt(error) from error

    def _commit(self, status: str, stop: Stop | None, database: Connection) -> None:
        if self._number is None:
            self._number = self._insert(database, status)
        elif status and not status == self._status == "running":
            database.execute(
                "UPDATE runs SET status = ?, updated = ?, pause = pause AND ? WHERE number = ?",
                (status, timestamp(), status != "paused", self._number),
            )
        self._status = status or self._status
        rows = [(*row, n, self._number) for n, row in enumerate(self._unwritten, self._position)]
        database.executemany(self._file.log.add, rows)
        if self._draw and self._number and stop and stop.status != "paused":
            note_run(database, self._number, self._draw, self, stop)
        if self._position and rows[-1][0] == "checkpoint":
            wanted = database.execute("SELECT pause FROM runs WHERE number = ?", (self._number,))
            self.pause_wanted |= bool(wanted.fetchone()[0])

    def _insert(self, database: Connection, status: str) -> int | None:
        try:
            return database.execute(
                "INSERT INTO runs (id, workflow, status, started, updated) VALUES (?, ?, ?, ?, ?)",
                (self.setup.id, self.setup.workflow, status, now := timestamp(), now),
            ).lastrowid
        except IntegrityError:
            raise RunExists(
                f'{self.store} already has a run "{self.setup.id}". Go on with it by '
                'flow.resume, get it with if_exists="return", or give the new one another id.'
            ) from None

    def complete_for(self, defaults: Mapping[str, Any]) -> None:
        """Get ready to run nodes. Parameters that could not be stored come from the workflow."""
        if self._missing:
            raise InputError(
                f'Run "{self.setup.id}" holds objects of {listing(sorted(self._missing))}. '
                "Import that class, with the fields that it had, before going on."
            )
        self.setup = self.setup._replace(params={**defaults, **self.setup.params})

    def _read(self, kind: str, body: dict[str, Any]) -> None:
        if kind in ("begin", "result", "checkpoint"):
            self.stop = None
        match kind:
            case "begin":
                RunRecord.begin(self, read_call(body["call"]), False)
            case "result":
                RunRecord.finish(self, read_call(body["call"]), body["result"], body["seconds"])
            case "draw":
                self._draw = AuditDraw(**body)
            case "cast":
                self.models.update(
                    {role: ModelSummary(*fields) for role, fields in body["cast"].items()}
                )
            case "answer" if body["answer"] is None:
                self.answers.pop(body["question"], None)
            case "answer":
                self.answers[body["question"]] = body["answer"]
            case "checkpoint":
                self._read_trace(body)
                self.checkpoints.append(read_checkpoint(body, self._last().state))
            case "stop":
                self._read_trace(body)
                questions = tuple(Question(**fields) for fields in body.get("questions", ()))
                state = body.get("state", self.at.state)
                RunRecord.add_stop(self, Stop(body["status"], state, questions))

    def _read_trace(self, body: dict[str, Any]) -> None:
        last = self._last()
        self.path[last.steps :] = body["path"]
        self.events[last.events :] = [Event(*fields) for fields in body["trace"]]


@contextmanager
def create(
    store: str | os.PathLike[str], setup: RunSetup, given: Iterable[str], audit: AuditPlan | None
) -> Iterator[StoredRecord]:
    """A new run, claimed. It reaches the file with its first checkpoint."""
    try:
        params = encode(setup.params)
    except Unstorable:
        strictly({name: setup.params[name] for name in given}, 'Parameter "{}" is')
        params = encode({name: value for name, value in setup.params.items() if can_store(value)})
    file = open_file(store, create=True)
    with file.claimed(setup.id):
        record = StoredRecord(file, setup)
        record._note("start", setup._asdict() | {"params": params, "ticket": [*setup.ticket]})
        if audit and setup.effects and (draw := audit.draw(setup.id, setup.params)):
            add_terms(file, audit.terms)
            record._draw = draw
            record._note("draw", draw._asdict())
        yield record


@contextmanager
def load(store: str | os.PathLike[str], run_id: str, claim: bool) -> Iterator[StoredRecord]:
    file = open_file(store)
    with file.claimed(run_id) if claim else nullcontext():
        yield read(file, run_id)


def as_it_stands(store: str | os.PathLike[str], run_id: str, wait: bool = False) -> Run:
    """With `wait`, a run that has been claimed just now is given the time for its first commit."""
    file, query = open_file(store), "SELECT 1 FROM runs WHERE id = ?"
    while wait and file.is_claimed(run_id) and not file.rows(query, [run_id]):
        time.sleep(0.005)
    alive = file.is_claimed(run_id)
    record = read(file, run_id)
    status: Status = "running" if alive or file.is_claimed(run_id) else "interrupted"
    stop = record.stop or Stop(status, record.at.state)
    return run_of(record, stop.status, stop.state, stop.questions)


def read(file: RunDatabase, run_id: str) -> StoredRecord:
    rows = file.rows(file.log.read, [run_id])
    if not rows:
        latest = file.rows("SELECT id FROM runs ORDER BY number DESC LIMIT 200")
        hint = suggestion(run_id, (id_ for (id_,) in latest))
        raise InputError(f'{file.path} has no run "{run_id}". {hint}')
    missing: set[str] = set()
    deltas = Deltas()
    try:
        entries = [(kind, decode(deltas.whole(body), missing.add)) for _, kind, body in rows]
        (_, start), *changes = entries
        start |= {"nodes": tuple(start["nodes"]), "ticket": TicketRef(*start["ticket"])}
        record = StoredRecord(file, RunSetup(**start), rows[0][0])
        for kind, body in changes:
            record._read(kind, body)
        at = record.at
    except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
        raise InputError(f'Run "{run_id}" in {file.path} is damaged ({error!r:.100}).') from None
    if record.stop is None:
        del record.path[at.steps :], record.events[at.events :]
    record._position, record._missing, record._deltas = len(rows), missing, deltas
    return record
