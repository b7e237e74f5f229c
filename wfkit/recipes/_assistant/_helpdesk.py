"""The assistant's world: a folder with the users' tickets, memories and mail, and its tools."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wfkit import InputError, Tool, WfkitError, tool
from wfkit._errors import check_format
from wfkit.recipes._mail import Smtp, send_mail
from wfkit.recipes._office import Office

TICKETS, MEMORY, AUDIT = "tickets.db", "memory.db", "audit.db"
BEFORE = "before.db"
"""In a throwaway world, the tickets as its case found them."""
_APPLICATION, _FORMAT = int.from_bytes(b"wfkT"), 1
_TABLE = """CREATE TABLE tickets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, subject TEXT NOT NULL,
    details TEXT NOT NULL DEFAULT '', status TEXT NOT NULL DEFAULT 'open', call TEXT UNIQUE)"""
_Row = dict[str, Any]


def query(folder: Path, statement: str, *values: object, name: str = TICKETS) -> list[_Row]:
    file = folder / name
    with closing(sqlite3.connect(file, timeout=20, isolation_level=None)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.execute(_TABLE)
            db.execute(f"PRAGMA application_id = {_APPLICATION}")
            db.execute(f"PRAGMA user_version = {_FORMAT}")
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise InputError(f"{file} is another program's database. Name another folder.")
        check_format(file, db.execute("PRAGMA user_version").fetchone()[0], _FORMAT)
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


def set_up(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        query(folder, "SELECT 1")
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"Cannot use {folder / TICKETS}: {error}.") from None


@contextmanager
def copy_of(folder: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="wfkit-") as copy:
        for source, target in ((TICKETS, TICKETS), (TICKETS, BEFORE), (MEMORY, MEMORY)):
            if (folder / source).exists():
                with (
                    closing(sqlite3.connect(folder / source)) as real,
                    closing(sqlite3.connect(Path(copy, target))) as throwaway,
                ):
                    throwaway.execute("PRAGMA synchronous = OFF")
                    real.backup(throwaway)
        yield Path(copy)


@tool()
def list_tickets(user: str, *, world: Path) -> list[_Row]:
    """List the user's latest tickets, each with its number, subject and status."""
    latest = "SELECT id, subject, status FROM tickets WHERE user = ? ORDER BY id DESC LIMIT 50"
    return query(world, latest, user)


@tool()
def read_ticket(user: str, number: int, *, world: Path) -> _Row:
    """Read one of the user's tickets."""
    own = "SELECT id, subject, details, status FROM tickets WHERE user = ? AND id = ?"
    if not (found := query(world, own, user, number)):
        # The same words whether or not it is someone else's.
        raise WfkitError(f"This user has no ticket {number}.")
    return found[0]


def _withdraw(ticket: _Row, *, world: Path) -> None:
    query(world, "DELETE FROM tickets WHERE id = ?", ticket["id"])


@tool(risky=True, undo=_withdraw, idempotent=True)
def open_ticket(
    user: str, subject: str, details: str = "", *, world: Path, idempotency_key: str
) -> _Row:
    """Open a new ticket for the support team."""
    add = "INSERT OR IGNORE INTO tickets (user, subject, details, call) VALUES (?, ?, ?, ?)"
    query(world, add, user, subject, details, idempotency_key)
    added = "SELECT id, subject, status FROM tickets WHERE call = ?"
    return query(world, added, idempotency_key)[0]


def _reopen(ticket: _Row, *, world: Path) -> None:
    query(world, "UPDATE tickets SET status = ? WHERE id = ?", ticket["was"], ticket["id"])


@tool(risky=True, undo=_reopen)
def close_ticket(user: str, number: int, *, world: Path) -> _Row:
    """Close one of the user's tickets."""
    ticket = read_ticket(user, number, world=world)
    query(world, "UPDATE tickets SET status = 'closed' WHERE id = ?", number)
    return {"id": number, "subject": ticket["subject"], "status": "closed", "was": ticket["status"]}


ticket_tools = (list_tickets, read_ticket, open_ticket, close_ticket)


def mail_tool(home: Path, smtp: Smtp | None) -> Tool:
    """`send_mail` for a world that is a folder. From an evaluation's copy, no server is reached."""

    @tool(risky=True, timeout=120, name=send_mail.name, description=send_mail.description)
    def send(to: str, subject: str, body: str, idempotency_key: str, *, world: Path) -> str:
        Office(world, smtp if world == home else None).send(to, subject, body, idempotency_key)
        return f"Sent to {to}."

    return send
