"""The tables of audits and corrections. A store of any format gains them when first needed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from sqlite3 import Connection
from typing import Any, NamedTuple

from wfkit.engine._audit_plan import AuditDraw, AuditTerms, reviewers_label, summarise
from wfkit.engine.runtime._record import RunRecord, Stop
from wfkit.engine.store._database import RunDatabase

_TABLES = (
    "audit_terms (id TEXT PRIMARY KEY, policy TEXT NOT NULL, body TEXT NOT NULL)",
    "monitored (run INTEGER PRIMARY KEY, terms TEXT NOT NULL, drawn INTEGER NOT NULL, "
    "automatic INTEGER NOT NULL, predicted TEXT, confidence REAL, details TEXT)",
    "corrections (number INTEGER PRIMARY KEY, run INTEGER NOT NULL, field TEXT NOT NULL, "
    "value TEXT NOT NULL, counts INTEGER NOT NULL, time TEXT NOT NULL)",
)
# A run that ended automatic keeps that row. Else running a wrong one again would hide its error.
_NOTE = (
    "INSERT INTO monitored VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run) DO UPDATE SET "
    "automatic = excluded.automatic, predicted = excluded.predicted, "
    "confidence = excluded.confidence, details = excluded.details WHERE NOT automatic"
)
_OF_POLICY = "terms IN (SELECT id FROM audit_terms WHERE policy = coalesce(?, policy))"

FieldValue = str | list[str]
"""A list is a set of tags."""


class DrawnRun(NamedTuple):
    """A run of the random sample. It is an audit if it ended automatic."""

    id: str
    started: str
    terms: AuditTerms
    automatic: bool
    text: str
    given: Mapping[str, FieldValue | None]
    """The label and the fields that the run ended with."""
    route: str | None
    truth: Mapping[str, FieldValue]
    """What people have said so far."""
    has_other_answers: bool

    @property
    def missing(self) -> list[str]:
        """The fields that an audit still needs answers for."""
        return [name for name in self.given if name not in self.truth] if self.automatic else []

    def choices(self, field: str) -> Sequence[str]:
        """The values to pick one from. There are none for tags, of which several may be true."""
        return () if isinstance(self.given[field], list) else self.terms.values.get(field, ())


def make_tables(database: Connection) -> None:
    for table in _TABLES:
        database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    database.execute("CREATE INDEX IF NOT EXISTS corrections_of_run ON corrections (run)")


def add_terms(file: RunDatabase, terms: AuditTerms) -> None:
    def add(database: Connection) -> None:
        make_tables(database)
        row = terms.id, terms.policy, json.dumps(asdict(terms))
        database.execute("INSERT OR IGNORE INTO audit_terms VALUES (?, ?, ?)", row)

    if terms.id not in file.known_terms:
        file.write(add)
        file.known_terms.add(terms.id)


def note_run(
    database: Connection, number: int, draw: AuditDraw, record: RunRecord, stop: Stop
) -> None:
    summary, details = summarise(record.events, stop.status, draw.out_of_scope), None
    if draw.drawn:
        names = ["label", *(name for name in draw.fields if name in stop.state)]
        details = json.dumps(
            {
                "text": record.setup.ticket.text if summary.automatic else "",
                "given": {name: field_value(stop.state.get(name)) for name in names},
                "route": summary.route,
                "reviewed": reviewers_label(record.events),
            }
        )
    # A label may hold a lone surrogate, which SQLite refuses.
    predicted = summary.predicted and summary.predicted.encode(errors="replace").decode()
    row = number, draw.plan, draw.drawn, summary.automatic, predicted, summary.confidence, details
    database.execute(_NOTE, row)


def field_value(value: object) -> FieldValue | None:
    if isinstance(value, list | tuple | set | frozenset):
        return sorted(set(map(str, value)))
    return None if value is None else str(value)


def rows_if_any(file: RunDatabase, query: str, values: Sequence[object] = ()) -> list[Any]:
    """No rows from a store without these tables, which reading must not change."""
    has_tables = file.rows("SELECT 1 FROM sqlite_master WHERE name = 'corrections'")
    return file.rows(query, values) if has_tables else []


def all_terms(file: RunDatabase) -> dict[str, AuditTerms]:
    rows = rows_if_any(file, "SELECT id, body FROM audit_terms")
    return {id_: AuditTerms(**json.loads(body)) for id_, body in rows}


def corrections(file: RunDatabase) -> dict[str, dict[str, FieldValue]]:
    """By run id, the answer that counts for each field."""
    query = (
        "SELECT id, field, value FROM corrections JOIN runs ON run = runs.number WHERE counts "
        "ORDER BY corrections.number"
    )
    found: dict[str, dict[str, FieldValue]] = {}
    for run_id, field, value in rows_if_any(file, query):
        found.setdefault(run_id, {})[field] = json.loads(value)
    return found


def drawn_runs(file: RunDatabase, policy: str | None = None) -> list[DrawnRun]:
    """The random sample under a policy's fingerprint, or under all, in the order of starting."""
    rows = rows_if_any(
        file,
        "SELECT id, started, terms, automatic, details, run IN (SELECT run FROM corrections "
        "GROUP BY run, field HAVING count(*) > 1) FROM monitored JOIN runs ON run = number "
        f"WHERE drawn AND {_OF_POLICY} ORDER BY run",
        [policy],
    )
    terms, corrected = all_terms(file), corrections(file)
    runs = []
    for run_id, started, terms_id, automatic, body, has_others in rows:
        details = json.loads(body)
        reviewed = {} if details["reviewed"] is None else {"label": details["reviewed"]}
        runs.append(
            DrawnRun(
                id=run_id,
                started=started,
                terms=terms[terms_id],
                automatic=bool(automatic),
                text=details["text"],
                given=details["given"],
                route=details["route"],
                truth=reviewed | corrected.get(run_id, {}),
                has_other_answers=bool(has_others),
            )
        )
    return runs


def open_audits(file: RunDatabase) -> list[DrawnRun]:
    return [run for run in drawn_runs(file) if run.missing]


def monitored_runs(file: RunDatabase, policy: str, columns: Iterable[str]) -> list[Any]:
    """These columns of every run under a policy, drawn or not, in the order of starting."""
    query = (
        f"SELECT {', '.join(columns)} FROM monitored JOIN runs ON run = number "
        f"WHERE {_OF_POLICY} ORDER BY run"
    )
    return rows_if_any(file, query, [policy])
