"""The world of the intake and orders recipes: a SQLite file, and a way to send mail."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from wfkit import InputError
from wfkit._errors import check_format
from wfkit._paths import writable
from wfkit.recipes._mail import Smtp, letter

_FORMAT, _APPLICATION = 1, 0x57464F46
_TABLES = {
    "tickets": """id TEXT PRIMARY KEY, received TEXT NOT NULL, sender TEXT, text TEXT NOT NULL,
        status TEXT NOT NULL, kind TEXT, priority TEXT, fields TEXT""",
    "stock": """sku TEXT PRIMARY KEY, name TEXT NOT NULL, cents INTEGER NOT NULL CHECK (cents >= 0),
        on_hand INTEGER NOT NULL CHECK (on_hand >= 0)""",
    "orders": """id TEXT PRIMARY KEY, customer TEXT NOT NULL, reference TEXT, status TEXT NOT NULL,
        cents INTEGER NOT NULL, discount_cents INTEGER NOT NULL DEFAULT 0, note TEXT,
        CHECK (discount_cents BETWEEN 0 AND cents)""",
    "order_lines": """order_id TEXT NOT NULL, sku TEXT NOT NULL, quantity INTEGER NOT NULL,
        cents INTEGER NOT NULL, reserved INTEGER, PRIMARY KEY (order_id, sku)""",
}


class Office:
    """A folder with `office.db`, made on first use. Without `smtp`, mail goes to `outbox/`."""

    def __init__(
        self, folder: str | os.PathLike[str] = "wfkit-out/office", smtp: Smtp | None = None
    ) -> None:
        self.folder, self.smtp = Path(folder).expanduser(), smtp
        self._durable = True
        self._delivered: bytes | None = None
        """The email of the case that a throwaway office was made for."""
        self._began: dict[str, list[dict[str, Any]]] = {}
        """A throwaway office's tables before its case, for scorers to compare with."""

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection whose changes are all kept, or on an error none."""
        file = self.folder / "office.db"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use {self.folder} as a folder: {error.strerror}.") from None
        with closing(sqlite3.connect(file, timeout=5, isolation_level=None)) as db, db:
            try:
                db.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}")
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError:
                raise InputError(f"{file} is no SQLite file, or is damaged.") from None
            _set_up(db, file)
            db.row_factory = sqlite3.Row
            yield db

    def table(self, name: str) -> list[dict[str, Any]]:
        """The rows of "tickets", "stock", "orders" or "order_lines"."""
        if name not in _TABLES:
            raise InputError(f'There is no table "{name}". There are {", ".join(_TABLES)}.')
        with self.transaction() as db:
            return list(map(dict, db.execute(f"SELECT * FROM {name} ORDER BY rowid")))

    def set_stock(self, sku: str, name: str, price: float, on_hand: int) -> None:
        """Add an item to the catalogue, or replace it. `on_hand` leaves out what is reserved."""
        is_price = isinstance(price, int | float) and 0 <= price < 1e12
        if not (sku and is_price and isinstance(on_hand, int) and on_hand >= 0):
            raise InputError(
                "An item needs a sku, and a price and a whole number on hand of 0 or more, not "
                f"{(sku, price, on_hand)!r:.80}."
            )
        with self.transaction() as db:
            row = sku, name, round(price * 100), on_hand
            db.execute("REPLACE INTO stock VALUES (?, ?, ?, ?)", row)

    def send(self, to: str, subject: str, body: str, key: str | None = None) -> None:
        """Send plain text to one address. Messages with the same `key` share their Message-ID."""
        sender = self.smtp.sender if self.smtp else "office@localhost"
        message = letter(sender, to, subject, body, key)
        if self.smtp:
            self.smtp._send(message)
            return
        name = sha256(message["Message-ID"].encode()).hexdigest()[:16]
        with writable(self.folder / "outbox" / f"{name}.eml", "the message") as draft:
            draft.write_bytes(bytes(message))

    @property
    def outbox(self) -> list[EmailMessage]:
        """The mail that no server was given, the oldest first."""
        files = sorted(self.folder.glob("outbox/*.eml"), key=lambda file: file.stat().st_mtime_ns)
        return [message_from_bytes(file.read_bytes(), policy=policy.default) for file in files]

    @contextmanager
    def throwaway(self, state: object = None) -> Iterator[Self]:
        """A copy of the database, with an outbox for a mail server. It serves as a `sandbox`."""
        with self._empty() as copy:
            if (file := self.folder / "office.db").exists():
                with (
                    closing(sqlite3.connect(file)) as source,
                    closing(sqlite3.connect(copy.folder / "office.db")) as target,
                ):
                    target.execute("PRAGMA synchronous = OFF")
                    source.backup(target)
            yield copy

    @classmethod
    @contextmanager
    def _empty(cls) -> Iterator[Self]:
        with TemporaryDirectory(prefix="wfkit-office-", ignore_cleanup_errors=True) as folder:
            office = cls(folder)
            office._durable = False
            yield office

    def __repr__(self) -> str:
        return f"<Office {self.folder.name}>"


def _set_up(db: sqlite3.Connection, file: Path) -> None:
    pragmas = "SELECT * FROM pragma_application_id, pragma_user_version"
    if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        for name, columns in _TABLES.items():
            db.execute(f"CREATE TABLE {name} ({columns})")
        db.execute("CREATE INDEX by_customer ON orders (customer, reference)")
        db.execute(f"PRAGMA application_id = {_APPLICATION}")
        db.execute(f"PRAGMA user_version = {_FORMAT}")
    application, version = db.execute(pragmas).fetchone()
    if application != _APPLICATION:
        raise InputError(f"{file} is another program's database. Name another folder.")
    check_format(file, version, _FORMAT)
