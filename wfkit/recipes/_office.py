"""The world of the intake and orders recipes: a SQLite file, and a way to send mail."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from wfkit.recipes._orders._system import OrderSystem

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


class Office(OrderSystem):
    """A folder with `office.db`, made on first use. Without `smtp`, mail goes to `outbox/`."""

    def __init__(
        self, folder: str | os.PathLike[str] = "wfkit-out/office", smtp: Smtp | None = None
    ) -> None:
        self.folder, self.smtp = Path(folder).expanduser(), smtp
        self._durable = True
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

    def items(self, words: Sequence[str]) -> list[dict[str, Any]]:
        """The items whose SKU or name holds any of the words, in any case."""
        # Not in SQL, which knows the case of ASCII letters only.
        holds = re.compile("|".join(re.escape(word.casefold()) for word in words)).search
        query = "SELECT sku, name, cents / 100.0 AS price, on_hand FROM stock"
        with self.transaction() as db:
            rows = db.execute(query).fetchall()
        return [dict(row) for row in rows if holds(f"{row['sku']} {row['name']}".casefold())]

    def order(self, order: str) -> dict[str, Any]:
        """The order with this id, with its lines."""
        query = """SELECT id, customer, reference, status, note, cents / 100.0 AS total,
            discount_cents / 100.0 AS discount FROM orders WHERE id = ?"""
        lines = "SELECT sku, quantity, reserved FROM order_lines WHERE order_id = ? ORDER BY sku"
        with self.transaction() as db:
            if (row := db.execute(query, [order]).fetchone()) is None:
                raise InputError(f"There is no order {order!r:.40}.")
            return dict(row) | {"lines": list(map(dict, db.execute(lines, [order])))}

    def orders_of(self, customer: str) -> Iterable[dict[str, Any]]:
        """The customer's orders, the latest first."""
        query = "SELECT id FROM orders WHERE customer = ? ORDER BY rowid DESC"
        with self.transaction() as db:
            rows = db.execute(query, [customer]).fetchall()
        return (self.order(row["id"]) for row in rows)

    def create_order(
        self, customer: str, reference: str | None, lines: Mapping[str, int], key: str
    ) -> str | None:
        """The id of a new draft at the catalogue's prices. None if the order is already on file."""
        order = key[:16]
        twin = """SELECT 1 FROM orders
            WHERE customer = ? AND reference = ? COLLATE NOCASE AND status != 'rejected'"""
        line = "INSERT INTO order_lines SELECT ?, sku, ?, cents, NULL FROM stock WHERE sku = ?"
        head = """INSERT INTO orders (id, customer, reference, status, cents)
            SELECT ?, ?, ?, 'draft', sum(quantity * cents) FROM order_lines WHERE order_id = ?"""
        with self.transaction() as db:
            if own := db.execute("SELECT status FROM orders WHERE id = ?", [order]).fetchone():
                return order if own["status"] == "draft" else None
            if db.execute(twin, [customer, reference]).fetchone():
                return None
            for sku, quantity in lines.items():
                if not db.execute(line, [order, quantity, sku]).rowcount:
                    raise InputError(f"The catalogue has no {sku}.")
            db.execute(head, [order, customer, reference, order])
        return order

    def delete_order(self, order: str) -> None:
        """Remove an order, and put back what is reserved for it."""
        with self.transaction() as db:
            lines = db.execute("SELECT sku FROM order_lines WHERE order_id = ?", [order]).fetchall()
            for line in lines:
                _hold(db, order, line["sku"], "NULL")
            db.execute("DELETE FROM order_lines WHERE order_id = ?", [order])
            db.execute("DELETE FROM orders WHERE id = ?", [order])

    def reserve(self, order: str, sku: str) -> None:
        """Set aside a line's quantity, or as much as is on hand, unless that has been done."""
        with self.transaction() as db:
            _hold(db, order, sku, "coalesce(reserved, min(quantity, on_hand))")

    def release(self, order: str, sku: str) -> None:
        """Put back what is reserved for a line."""
        with self.transaction() as db:
            _hold(db, order, sku, "NULL")

    def set_status(self, order: str, status: str, note: str | None) -> None:
        """Set an order's status and its note."""
        with self.transaction() as db:
            db.execute("UPDATE orders SET status = ?, note = ? WHERE id = ?", [status, note, order])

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


def _hold(db: sqlite3.Connection, order: str, sku: str, count: str) -> None:
    """Make a line's reservation the SQL expression `count`, and take the difference from stock."""
    query = f"""SELECT reserved, {count} FROM order_lines JOIN stock USING (sku)
        WHERE order_id = ? AND sku = ?"""
    for old, new in db.execute(query, [order, sku]).fetchall():
        taken = (new or 0) - (old or 0)
        db.execute("UPDATE stock SET on_hand = on_hand - ? WHERE sku = ?", [taken, sku])
        update = "UPDATE order_lines SET reserved = ? WHERE order_id = ? AND sku = ?"
        db.execute(update, [new, order, sku])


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
