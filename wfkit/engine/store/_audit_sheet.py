"""Open audits out to a spreadsheet, and their answers back."""

import os
from collections.abc import Sequence

from wfkit._errors import InputError, counted
from wfkit.engine.store._audit_tables import DrawnRun, drawn_runs, open_audits
from wfkit.engine.store._corrections import correct, labels_to_offer
from wfkit.engine.store._database import RunDatabase
from wfkit.tickets.formats._label_sheet import read_label_sheet, write_label_sheet

_ID = "run_id"
_PROBLEMS_SHOWN = 20


def write_audits(file: RunDatabase, path: str | os.PathLike[str]) -> int:
    audits = open_audits(file)
    columns = _columns(audits) | {"label": labels_to_offer(file, audits)}
    for audit in audits:
        columns |= {name: audit.choices(name) for name in audit.given if name != "label"}
    write_label_sheet(path, _texts(audits), columns, _ID)
    return len(audits)


def read_audits(
    file: RunDatabase, path: str | os.PathLike[str], new_label: bool, replace: bool
) -> int:
    audits = {run.id: run for run in drawn_runs(file) if run.automatic}
    every = list(audits.values())
    columns = _columns([audit for audit in every if audit.missing] or every[-1:])
    sheet = read_label_sheet(path, _texts(every), columns, _ID)
    saved, problems = 0, list(sheet.problems)
    for run_id, cells in sheet.answers.items():
        answers = {name: cell for name, cell in cells.items() if name in audits[run_id].given}
        try:
            saved += bool(answers) and correct(file, run_id, answers, new_label, replace)
        except InputError as error:
            problems.append(str(error))
    if problems:
        lines = [f"Saved the answers to {counted(saved, 'audit')}, and left {len(problems):,}:"]
        lines += problems[:_PROBLEMS_SHOWN]
        raise InputError("\n".join([*lines, "Mend these, and read the same sheet again."]))
    return saved


def _columns(audits: Sequence[DrawnRun]) -> dict[str, Sequence[str]]:
    """Any answer is read, since `correct` checks it against the list of its own run."""
    return dict.fromkeys(["label", *(name for audit in audits for name in audit.given)], ())


def _texts(audits: Sequence[DrawnRun]) -> dict[str, str]:
    return {audit.id: audit.text for audit in audits}
