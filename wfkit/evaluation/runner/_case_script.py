"""What a case has its people say and its tools suffer. docs/guides/cases.md gives the format."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from threading import Lock, local
from typing import Any, NamedTuple

from wfkit._errors import InputError, listing, suggestion
from wfkit.engine.runtime._environment import Question
from wfkit.engine.tools._tool import Tool
from wfkit.models._clock import Clock
from wfkit.tickets._columns import plain

HIDDEN = ("expected", "answers", "faults", "script")
"""The columns of scripted cases that no workflow may see."""
ANY = "*"
_FAULTS = {"ok": None, "down": ConnectionError, "timeout": TimeoutError, "error": RuntimeError}

Ticket = Mapping[str, Any]
TicketReviewer = Callable[[Ticket, Question], Any]
_Turns = dict[str, list[Any]]


class CaseScript(NamedTuple):
    """One case's scripted answers and tool faults."""

    ticket: Ticket
    answers: _Turns
    """By the name of the tool to approve, or of the node that asks."""
    faults: _Turns
    reviewer: TicketReviewer | None

    @property
    def is_empty(self) -> bool:
        return not (self.answers or self.faults or self.reviewer)


NO_SCRIPT = CaseScript({}, {}, {}, None)


def script_of(ticket: Ticket, scripted: bool, reviewer: TicketReviewer | None) -> CaseScript:
    answers, faults = (_turns(ticket, name) if scripted else {} for name in ("answers", "faults"))
    for kind in (kind for kinds in faults.values() for kind in kinds):
        if not (isinstance(kind, str) and kind in _FAULTS):
            raise InputError(
                f"Case {listing([ticket['id']])} has the fault {kind!r:.40}. "
                f"{suggestion(kind, _FAULTS)}"
            )
    return CaseScript(ticket, answers, faults, reviewer)


def cell_of(ticket: Ticket, column: str) -> Any:
    """A spreadsheet may spell the header in capitals, and holds lists and mappings as JSON."""
    cell = next((value for name, value in ticket.items() if plain(str(name)) == column), None)
    if not (isinstance(cell, str) and cell.lstrip().startswith(("{", "["))):
        return cell
    try:
        return json.loads(cell)
    except ValueError as error:
        where = f"Case {listing([ticket['id']])}"
        raise InputError(f'{where}: "{column}" is not valid JSON. {error}.') from None


def _turns(ticket: Ticket, column: str) -> _Turns:
    cell = cell_of(ticket, column)
    blank = isinstance(cell, str) and not cell
    by_name = cell if isinstance(cell, Mapping) else {} if blank else {ANY: cell}
    # Parquet gives a list as an array, and a name that only other cases have as null.
    lists = {str(name): getattr(v, "tolist", lambda v=v: v)() for name, v in by_name.items()}
    return {
        name: turns if isinstance(turns, list) else [turns]
        for name, turns in lists.items()
        if turns is not None and turns != []
    }


class ScriptedRun(Clock):
    """One run of a script. It is also the run's clock: nobody waits out an injected fault."""

    def __init__(self, script: CaseScript, usual: Callable[[Question], Any], clock: Clock) -> None:
        self._script, self._usual, self._clock = script, usual, clock
        self._taken: Counter[tuple[str, str]] = Counter()
        self._lock, self._thread = Lock(), local()

    def answer(self, question: Question) -> Any:
        script = self._script
        # A "doubt" has other options than the approval of the same tool.
        names = ["doubt"] if question.kind == "doubt" else [question.tool, question.node, ANY]
        answer = self._next("answers", script.answers, names)
        if answer is None and script.reviewer:
            answer = script.reviewer(script.ticket, question)
        return self._usual(question) if answer is None else answer

    def before_tool(self, tool: Tool) -> None:
        kind = self._next("faults", self._script.faults, [tool.name, ANY]) or "ok"
        if error := _FAULTS[kind]:
            self._thread.injected = True
            raise error(f"{tool.name} had an injected fault: {kind}.")

    def _next(self, what: str, turns: _Turns, names: list[Any]) -> Any:
        """The next entry under the first of these names that has any. The last one repeats."""
        name = next((name for name in names if name in turns), None)
        if name is None:
            return None
        with self._lock:
            self._taken[what, name] += 1
            return turns[name][min(self._taken[what, name], len(turns[name])) - 1]

    def now(self) -> float:
        skipped: float = vars(self._thread).get("skipped", 0.0)
        return self._clock.now() + skipped

    def sleep(self, seconds: float) -> None:
        thread = vars(self._thread)
        if thread.pop("injected", False):
            thread["skipped"], seconds = thread.get("skipped", 0.0) + seconds, 0
        self._clock.sleep(seconds)
