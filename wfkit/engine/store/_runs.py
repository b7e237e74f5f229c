"""`Runs`: a store as reviewers and operators see it. It needs no workflow."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfkit._errors import InputError, check_number, counted, require_extra, suggestion
from wfkit.engine._run import FINAL, Run
from wfkit.engine.human._answers import check_answer, question_for
from wfkit.engine.runtime._environment import Models, Question
from wfkit.engine.runtime._signals import Halt
from wfkit.engine.store._audit_tables import open_audits
from wfkit.engine.store._corrections import correct
from wfkit.engine.store._database import open_file
from wfkit.engine.store._labelled import labelled_rows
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

    def audits(self) -> pd.DataFrame:
        """The `run_id` and `text` of each open audit, oldest first, without the model's answer."""
        from wfkit.display._readable_table import ReadableTable

        rows = [(audit.id, audit.text) for audit in open_audits(open_file(self._path))]
        return ReadableTable(rows, columns=["run_id", "text"])

    def correct(
        self,
        run_id: str,
        label: object = None,
        *,
        fields: Mapping[str, Any] | None = None,
        new_label: bool = False,
        replace: bool = False,
    ) -> None:
        """Record the true label of a finished run, and in `fields` the true values of other keys.

        This also answers the run's audit. A label outside the run's list needs `new_label`, and one
        that differs from an earlier answer needs `replace`. The run itself does not change.
        """
        if not isinstance(fields, Mapping | None):
            raise InputError(f'fields is a dict like {{"priority": "P1"}}, not {fields!r:.60}.')
        answers = {"label": label, **(fields or {})}
        correct(open_file(self._path), str(run_id), answers, new_label, replace)

    def export_audits(self, path: str | os.PathLike[str]) -> int:
        """Write the open audits as a .xlsx or .csv sheet to fill in. Returns how many."""
        from wfkit.engine.store._audit_sheet import write_audits

        return write_audits(open_file(self._path), path)

    def import_audits(
        self, path: str | os.PathLike[str], *, new_label: bool = False, replace: bool = False
    ) -> int:
        """Take the answers in such a sheet, as `correct` does. Returns how many were new.

        Every sound answer is saved. If there are others, an InputError then names them.
        """
        from wfkit.engine.store._audit_sheet import read_audits

        return read_audits(open_file(self._path), path, new_label, replace)

    def labelled(
        self, node: str | None = None, workflow: str | None = None, *, sample: bool | None = None
    ) -> pd.DataFrame:
        """The tickets that people labelled, as `wk.evaluate` and `wk.tune` take them.

        The label is the run's correction, or else the last one that it wrote after `ask_human`.
        With `node`, it is the answer given there, or "approve", "edit" or "reject". Together they
        are no fair sample, since people mostly see doubtful tickets. `sample=True` gives one: the
        runs drawn under `audit=`, automatic or not. `sample=False` gives all the others.
        """
        import pandas as pd

        ids = [row["id"] for row in reversed(self.list()) if workflow in (None, row["workflow"])]
        rows = labelled_rows(open_file(self._path), ids, node, sample)
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["id", "text", "label"])

    def inbox(self, flow: Workflow, llm: Models = None) -> Any:
        """A notebook widget in which a reviewer answers the workflow's questions and audits."""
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
