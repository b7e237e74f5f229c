"""`AuditTrail`: a hook that stores who did what, why, and on whose approval."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wfkit.agents._database import Layout, opened, storable
from wfkit.agents._guards import masked
from wfkit.engine._trace import Event
from wfkit.engine.observe._hooks import Span
from wfkit.engine.runtime._journal import key_of
from wfkit.engine.runtime._signals import explained
from wfkit.engine.store._values import readable

_FIELDS = ("time", "run", "user", "node", "kind", "detail")
_LAYOUT = Layout(
    "an audit trail",
    int.from_bytes(b"wfkA"),
    (
        f"CREATE TABLE entries (id INTEGER PRIMARY KEY, {', '.join(_FIELDS)}, once UNIQUE)",
        "CREATE INDEX by_run ON entries (run)",
    ),
)
_NOTES = ("step", "answer", "plan", "guard")
_Entry = tuple[str, str, Any, str | None]
"""Node, kind, detail, and a key if a resumed run will come across it again."""


class AuditTrail:
    """A SQLite file that is only ever added to. Give its `.hook` to `Workflow(hooks=)`.

    user: the key of the state that names the user.
    mask: whether personal data is masked in the details.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, user: str = "user", mask: bool = True
    ) -> None:
        self._path, self._user, self._mask = Path(path).expanduser().absolute(), user, mask
        with opened(self._path, _LAYOUT):  # A hook's errors are only logged, so find them now.
            pass

    def hook(self, span: Span) -> Iterator[None]:
        """Store what this span shows."""
        events, is_call = span._runner.record.events, span.kind in ("tool", "undo")
        if is_call:
            # Before the work, so that a call which a crash cuts off is on file with its approval.
            call = {"tool": span.name, "arguments": span.data.get("arguments")}
            kind = "call" if span.kind == "tool" else "undo"
            self._add(span, [*_decisions(span.run_id, events), (span.node, kind, call, None)])
        yield
        error = span.error and explained(span.error)
        if is_call:
            outcome = {"error": error} if error else {"result": span.result}
            self._add(span, [(span.node, "result", {"tool": span.name} | outcome, None)])
        elif span.kind == "run":
            end = {"workflow": span.name, "status": span.status, "error": error}
            self._add(span, [*_decisions(span.run_id, events), ("", "run", end, None)])

    def entries(self, *, run: str | None = None, user: str | None = None) -> list[dict[str, Any]]:
        """The oldest first, each with `time`, `run`, `user`, `node`, `kind` and `detail`."""
        with opened(self._path, _LAYOUT) as db:
            rows = db.execute(
                f"SELECT {', '.join(_FIELDS)} FROM entries WHERE (:run IS NULL OR run = :run) "
                "AND (:user IS NULL OR user = :user) ORDER BY id",
                {"run": run, "user": None if user is None else str(user)},
            ).fetchall()
        return [dict(zip(_FIELDS, [*row[:-1], json.loads(row[-1])], strict=True)) for row in rows]

    def _add(self, span: Span, entries: Iterable[_Entry]) -> None:
        user, shown = span.state.get(self._user), masked if self._mask else readable
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        who = now, span.run_id, None if user is None else storable(str(user))
        rows = [
            (*who, node, kind, storable(json.dumps(shown(detail), ensure_ascii=False)), once)
            for node, kind, detail, once in entries
        ]
        with opened(self._path, _LAYOUT) as db:
            db.executemany("INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)


def _decisions(run_id: str, events: Iterable[Event]) -> Iterator[_Entry]:
    """What models and people decided. Hooks get no span for that, so it comes from the trace."""
    seen: Counter[str] = Counter()
    for kind, node, _, data in list(events):
        if kind == "note" and data["name"] in _NOTES:
            name, detail = data["name"], data["data"]
        elif kind in ("decision", "human", "customer"):
            name, detail = kind, data
        else:
            continue
        key = key_of(run_id, node, name, readable(detail))
        seen[key] += 1
        yield node, name, detail, f"{key}-{seen[key]}"
