"""Checking and saving the true label and fields of a finished run."""

import json
from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import Any

from wfkit._errors import InputError, listing, suggestion
from wfkit.engine._run import FINAL
from wfkit.engine.store._audit_tables import (
    DrawnRun,
    FieldValue,
    all_terms,
    field_value,
    make_tables,
    rows_if_any,
)
from wfkit.engine.store._database import RunDatabase, timestamp
from wfkit.engine.store._stored_record import StoredRecord, read
from wfkit.models.fields._field import TicketField

_RUNS_FOR_LABELS = 20


def comparable(value: FieldValue | None) -> str | frozenset[str] | None:
    """A value without differences of case or spacing, or of the order of tags."""
    if isinstance(value, list):
        return frozenset(map(_folded, value))
    return None if value is None else _folded(value)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _unpadded(text: str) -> str:
    return text.lstrip("0") if text.isdecimal() else _folded(text)


def correct(
    file: RunDatabase, run_id: str, answers: Mapping[str, Any], new_label: bool, replace: bool
) -> bool:
    """Save the answers that are not None. Returns whether any was new."""
    record = read(file, run_id)
    if record.stop is None or record.stop.status not in FINAL:
        raise InputError(
            f'Run "{run_id}" has not finished, so it cannot be corrected yet. If it waits for a '
            "person, answer its question."
        )
    values = {
        name: _checked(file, record, name, value, new_label)
        for name, value in answers.items()
        if value is not None
    }
    if not values:
        raise InputError(f'Give the true label of run "{run_id}".')
    earlier: dict[str, FieldValue] = {}

    def save(database: Connection) -> None:
        make_tables(database)
        query = "SELECT field, value, counts FROM corrections WHERE run = ? ORDER BY number"
        rows = database.execute(query, [record._number]).fetchall()
        earlier.update((name, json.loads(text)) for name, text, counts in rows if counts)
        kept = {(name, text) for name, text, _ in rows}
        for name, value in values.items():
            text, counts = json.dumps(value), replace or name not in earlier
            is_same = comparable(earlier.get(name)) == comparable(value)
            if not is_same and (counts or (name, text) not in kept):
                database.execute(
                    "INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?, ?)",
                    (record._number, name, text, counts, timestamp()),
                )

    file.write(save, sync=True)
    changed = [name for name in values if comparable(earlier.get(name)) != comparable(values[name])]
    for name in changed:
        if name in earlier and not replace:
            raise InputError(
                f'Run "{run_id}" already has the {name} {listing([earlier[name]])} from a person. '
                f"The answer {listing([values[name]])} is kept beside it, and does not count. To "
                "make it count, give it again with replace=True or --replace."
            )
    return bool(changed)


def _checked(
    file: RunDatabase, record: StoredRecord, name: str, answer: object, new_label: bool
) -> FieldValue:
    run, state = f'Run "{record.setup.id}"', record.at.state
    if name != "label" and name not in state:
        hint = suggestion(name, map(str, state))
        raise InputError(f"{run} has no field {listing([name])}. {hint}")
    terms = all_terms(file).get(record._draw.plan) if record._draw and name != "label" else None
    value, listed = field_value(answer), list(terms.values.get(name, ()) if terms else ())
    if answer != answer or value is None or (isinstance(value, str) and not value.strip()):
        raise InputError(f"{run} was given an empty {name}.")
    if isinstance(field_value(state.get(name)), list):
        tags = TicketField(name, dict.fromkeys(listed, ""), "tags").read(value) or []
        return sorted({_spelt(file, record, name, tag, listed, new_label) for tag in tags})
    if isinstance(value, list):
        raise InputError(f"{run} takes one {name}, not {answer!r:.60}.")
    return _spelt(file, record, name, value.strip(), listed or _offered(record, name), new_label)


def _spelt(
    file: RunDatabase,
    record: StoredRecord,
    name: str,
    value: str,
    offered: list[str],
    new_label: bool,
) -> str:
    """The value as its list has it. With no list, any value is taken."""
    if value in offered:
        return value
    known = [*offered, *_known_to_store(file, record.setup.workflow, name)]
    # A spreadsheet turns the label "01" into the number 1.
    if spelt := [label for label in known if _unpadded(label) == _unpadded(value)]:
        return value if value in spelt else spelt[0]
    if offered and not new_label:
        raise InputError(
            f'Run "{record.setup.id}" cannot take the {name} {listing([value])}, which is not in '
            f"its list. {suggestion(value, dict.fromkeys(known))} If it is a new one, give it "
            "with new_label=True or --new-label."
        )
    return value


def _offered(record: StoredRecord, name: str) -> list[str]:
    """The list from which a model or a person chose the field's value, if there was one."""
    value = record.at.state.get(name)
    for kind, _, _, data in record.events:
        if kind in ("llm", "human"):
            options = list(map(str, data.get("labels") or data.get("options") or ()))
            has_no_label = value is None and name == "label" and kind == "llm"
            if options and (has_no_label or str(value) in options):
                return options
    return []


def _known_to_store(file: RunDatabase, workflow: str, name: str) -> list[str]:
    """The labels of the workflow's policies, and the values that people have given before."""
    rows = rows_if_any(
        file,
        "SELECT DISTINCT value FROM corrections JOIN runs ON run = runs.number "
        "WHERE field = ? AND workflow = ? AND counts",
        [name, workflow],
    )
    known = [value for (text,) in rows if isinstance(value := json.loads(text), str)]
    if name == "label":
        terms = (terms for terms in all_terms(file).values() if terms.workflow == workflow)
        return [*(label for each in terms for label in each.labels), *known]
    return known


def labels_to_offer(file: RunDatabase, audits: Iterable[DrawnRun]) -> list[str]:
    """One list for all audits, since a list of its own could give a run's answer away."""
    audits = list(audits)
    labels: set[str] = set()
    for workflow in {audit.terms.workflow for audit in audits}:
        labels.update(_known_to_store(file, workflow, "label"))
    for audit in audits[-_RUNS_FOR_LABELS:]:
        labels.update(_offered(read(file, audit.id), "label"))
    return sorted(labels)
