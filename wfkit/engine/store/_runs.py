"""`Runs`: a store as reviewers and operators see it. It needs no workflow."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfkit._errors import InputError, check_number, counted, require_extra, suggestion
from wfkit.engine._run import FINAL, Run
from wfkit.engine.human._answers import check_answer, question_for
from wfkit.engine.runtime._environment import Models, Question
from wfkit.engine.runtime._signals import Halt
from wfkit.engine.store._database import open_file
from wfkit.engine.store._stored_record import StoredRecord, as_it_stands, load, read

if TYPE_CHECKING:
    import pandas as pd

    from wfkit.engine._workflow import Workflow

_STATUSES = ("waiting", "paused", "running", "interrupted", *FINAL)
_COLUMNS = ("id", "workflow", "status", "started", "updated")
_SHOWN = 20


class Runs:
    """The runs in a store. `runs[id]` gives one, as it stands now."""

    def __init__(self, store: str | os.PathLike[str]) -> None:
        self._path = open_file(store).path

    def __len__(self) -> int:
        return int(open_file(self._path).rows("SELECT count(*) FROM runs")[0][0])

    def __iter__(self) -> Iterator[str]:
        """The ids, oldest first."""
        return (row["id"] for row in reversed(self.list()))

    def __getitem__(self, run_id: str) -> Run:
        return as_it_stands(self._path, str(run_id))

    def list(self, status: str | None = None, limit: int | None = None) -> list[dict[str, str]]:
        """The id, workflow, status and times of each run, newest first.

        A run whose process died has the status "interrupted".
        """
        if status not in (None, *_STATUSES):
            raise InputError(f'There is no status "{status}". {suggestion(status, _STATUSES)}')
        if limit is not None:
            check_number("limit", limit, whole=True)
        file, stored = open_file(self._path), "running" if status == "interrupted" else status
        found = file.rows(
            f"SELECT {', '.join(_COLUMNS)} FROM runs WHERE status = coalesce(?, status) "
            "ORDER BY number DESC LIMIT ?",
            [stored, -1 if limit is None or stored == "running" else limit],
        )
        rows = [dict(zip(_COLUMNS, row, strict=True)) for row in found]
        for row in rows:
            if row["status"] == "running" and not file.is_claimed(row["id"]):
                row["status"] = self[row["id"]].status
        return [row for row in rows if status in (None, row["status"])][:limit]

    def pending(self, workflow: str | None = None) -> builtins.list[Question]:
        """The questions that have no answer yet, oldest first. Forks on stand-ins are left out."""
        file, rows = open_file(self._path), reversed(self.list("waiting"))
        records = (read(file, row["id"]) for row in rows if workflow in (None, row["workflow"]))
        return [q for record in records if record.setup.effects for q in _unanswered(record)]

    def _unanswered(self, run_id: str) -> builtins.list[Question]:
        return _unanswered(read(open_file(self._path), run_id))

    def answer(self, run_id: str, answer: Any, question: str | None = None) -> Question:
        """Save an answer, which takes effect at the next `flow.resume`. Returns its question."""
        with load(self._path, str(run_id), claim=True) as record:
            asked = self._question(run_id, question)
            if answer is None:
                raise InputError("None is no answer.")
            check_answer(record, asked, answer)
            try:
                record.add_answer(asked.id, answer)
            except Halt as halt:
                raise halt.error from None
            return asked

    def _question(self, run_id: str, question: str | None) -> Question:
        if (asked := question_for(read(open_file(self._path), str(run_id)), question)) is None:
            raise InputError(f'Run "{run_id}" is not waiting for an answer.')
        return asked

    def pause(self, run_id: str) -> None:
        """Have a run pause after the step that it is in, in whichever process it runs."""
        if (status := self[run_id].status) in FINAL:
            raise InputError(f'Run "{run_id}" has ended as {status}, so it cannot be paused.')
        file = open_file(self._path)
        # A resumed run is on file as paused until its first commit.
        if status != "paused" or file.is_claimed(str(run_id)):
            file.rows("UPDATE runs SET pause = 1 WHERE id = ?", [str(run_id)])

    def labelled(self, node: str | None = None, workflow: str | None = None) -> pd.DataFrame:
        """The tickets that people labelled, as `wk.evaluate` takes them.

        The label is the last one that the run wrote after `ask_human`. With `node`, it is the
        answer given there, or "approve", "edit" or "reject". These are the tickets that the
        workflow was unsure of, so they are no fair sample of all.
        """
        import pandas as pd

        file, listed = open_file(self._path), reversed(self.list())
        records = (read(file, row["id"]) for row in listed if workflow in (None, row["workflow"]))
        rows = [row for record in records if (row := _labelled(record, node))]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["id", "text", "label"])

    def inbox(self, flow: Workflow, llm: Models = None) -> Any:
        """A notebook widget in which a reviewer answers the workflow's questions."""
        require_extra("The inbox", "lab", "ipywidgets")
        from wfkit.display._inbox import Inbox
        from wfkit.engine.store._inbox_cards import InboxCards

        return Inbox(InboxCards(flow, llm, self._path, self.pending))

    def __repr__(self) -> str:
        return f"<Runs {Path(self._path).name}: {counted(len(self), 'run')}>"

    def _repr_html_(self) -> str:
        from wfkit.display._html import summary_html

        rows = [[*_COLUMNS], *([*row.values()] for row in self.list(limit=_SHOWN))]
        more = [f"The latest {_SHOWN} are shown."] if len(self) > _SHOWN else []
        return summary_html(counted(len(self), "run"), rows, more)


def _unanswered(record: StoredRecord) -> list[Question]:
    questions = record.stop.questions if record.stop else ()
    return [question for question in questions if question.id not in record.answers]


def _labelled(record: StoredRecord, at: str | None) -> dict[str, Any] | None:
    label, answered = None, False
    for kind, node, _, data in record.events:
        given = data.get({"human": "answer", "decision": "decision"}.get(kind, ""))
        if at is not None:
            label = given if node == at and given is not None else label
        elif kind == "human":
            answered |= given is not None
        elif kind == "write" and answered and data["key"] == "label":
            label = data["new"]
    setup = record.setup
    # A fork is an experiment, and would count its parent's ticket twice.
    if label is None or not setup.ticket.text or record.checkpoints[0].imposed:
        return None
    first = record.checkpoints[0].state
    others = {key: value for key, value in first.items() if isinstance(value, str | int | float)}
    row = {"id": setup.ticket.id or setup.id, "text": setup.ticket.text, "label": str(label)}
    return row | {key: value for key, value in others.items() if key not in row}
