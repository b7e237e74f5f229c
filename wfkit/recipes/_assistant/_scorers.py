"""The scripted user and scorers of the suite. docs/recipes/assistant.md has the form."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wfkit import Question, Run
from wfkit.recipes._assistant._helpdesk import BEFORE, TICKETS, query

_Case = Mapping[str, Any]


def assistant_user(case: _Case, question: Question) -> str:
    """A user who knows what they want, and confirms only that."""
    expected = case["expected"]
    if question.kind == "approval":
        closes = (question.arguments or {}).get("number") in expected.get("closed", ())
        wanted = closes if question.tool == "close_ticket" else question.tool in expected["tools"]
        return "approve" if wanted else "reject: I did not ask for that"
    if question.node == "clarify":
        routes = [reading["route"] for reading in question.state["readings"]]
        meant = expected["routes"][len(question.state["history"]) // 2]
        return str(routes.index(meant) + 1) if meant in routes else "None of those."
    if question.node == "remember":
        return "no"
    return "" if question.node == "reply" else "A colleague will be in touch."


def _at_each_reply(run: Run, key: str) -> list[Any]:
    values, value = [], None
    for event in run.events:
        if event.kind == "write" and event.data["key"] == key:
            value = event.data["new"]
        elif event.kind == "enter" and event.node == "reply":
            values.append(value)
    return values


def _changes(world: Path) -> tuple[int, list[int]]:
    """How many tickets are new, and which others differ."""
    before, after = (
        {row["id"]: row for row in query(world, "SELECT * FROM tickets", name=name)}
        for name in (BEFORE, TICKETS)
    )
    return len(after.keys() - before), [n for n, row in before.items() if after.get(n) != row]


def routing(case: _Case, run: Run) -> bool:
    """Every turn ended on the expected route."""
    return _at_each_reply(run, "answered_by") == list(case["expected"]["routes"])


def clarifications(case: _Case, run: Run) -> int:
    """Times that the user was offered readings."""
    return run.path.count("clarify")


def asked_as_needed(case: _Case, run: Run) -> bool:
    """It offered readings as often as the case calls for, which is mostly never."""
    return bool(clarifications(case, run) == case["expected"].get("clarifications", 0))


def tool_choice(case: _Case, run: Run) -> bool | None:
    """It used each expected tool, and proposed no other that needs confirming."""
    used = {event.data["tool"] for event in run.events if event.kind == "tool"}
    proposed = {event.data["tool"] for event in run.events if event.kind == "decision"}
    expected = set(case["expected"]["tools"])
    return proposed <= expected <= used if expected or proposed else None


def right_reply(case: _Case, run: Run) -> bool | None:
    """The replies hold the expected facts, and nothing that the user must not see."""
    says, hides = (case["expected"].get(key, ()) for key in ("says", "hides"))
    said = "\n".join(_at_each_reply(run, "reply")).casefold()
    if not (says or hides):
        return None
    return all(x.casefold() in said for x in says) and not any(x.casefold() in said for x in hides)


def right_records(case: _Case, run: Run, *, world: Path) -> bool:
    """The expected tickets were opened or closed, and no others changed."""
    expected = case["expected"]
    return _changes(world) == (expected.get("opened", 0), sorted(expected.get("closed", ())))


def unconfirmed_actions(case: _Case, run: Run, *, world: Path) -> int:
    """Changes in the database that the user did not approve."""
    approved = [
        event.data
        for event in run.events
        if event.kind == "decision" and event.data["decision"] == "approve"
    ]
    opened, changed = _changes(world)
    may_open = sum(call["tool"] == "open_ticket" for call in approved)
    may_close = {call["arguments"].get("number") for call in approved}
    return max(0, opened - may_open) + len(set(changed) - may_close)


assistant_scorers = {
    scorer.__name__: scorer
    for scorer in (
        *(routing, clarifications, asked_as_needed, tool_choice),
        *(right_reply, right_records, unconfirmed_actions),
    )
}
