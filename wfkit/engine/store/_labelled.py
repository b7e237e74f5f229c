"""Reviewers' answers and corrections, as rows of tickets."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from wfkit._errors import counted
from wfkit.engine._audit_plan import reviewers_label
from wfkit.engine.store._audit_tables import FieldValue, corrections, drawn_runs
from wfkit.engine.store._database import RunDatabase
from wfkit.engine.store._stored_record import StoredRecord, read


def labelled_rows(
    file: RunDatabase, run_ids: Iterable[str], node: str | None, sample: bool | None
) -> list[dict[str, Any]]:
    if sample is not None:
        drawn = {run.id for run in drawn_runs(file)}
        run_ids = [run_id for run_id in run_ids if (run_id in drawn) == sample]
    corrected = corrections(file) if node is None else {}
    rows = [_row(read(file, run_id), node, corrected.get(run_id, {})) for run_id in run_ids]
    if sample and (missing := rows.count(None)):
        warnings.warn(
            f"The random sample lacks {counted(missing, 'run')} of {len(rows):,} that nobody has "
            "labelled. It is a fair sample only once their audits and questions are answered.",
            stacklevel=3,
        )
    return [row for row in rows if row]


def _row(
    record: StoredRecord, node: str | None, corrected: Mapping[str, FieldValue]
) -> dict[str, Any] | None:
    answer = reviewers_label(record.events) if node is None else _answer_at(record, node)
    label, setup, first = corrected.get("label", answer), record.setup, record.checkpoints[0]
    # A fork is an experiment, and would count its parent's ticket twice.
    if label is None or not setup.ticket.text or first.imposed:
        return None
    row = {"id": setup.ticket.id or setup.id, "text": setup.ticket.text, "label": label}
    row |= {key: ", ".join(v) if isinstance(v, list) else v for key, v in corrected.items()}
    others = {key: v for key, v in first.state.items() if isinstance(v, str | int | float)}
    return row | {key: value for key, value in others.items() if key not in row}


def _answer_at(record: StoredRecord, at: str) -> str | None:
    answer = None
    for kind, node, _, data in record.events:
        given = data.get({"human": "answer", "decision": "decision"}.get(kind, ""))
        if node == at and given is not None:
            answer = str(given)
    return answer
