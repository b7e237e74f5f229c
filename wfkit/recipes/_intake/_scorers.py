"""How the cases of intake are played and scored."""

import json
from collections.abc import Mapping
from typing import Any

from wfkit import Question, Run
from wfkit.recipes._intake._rules import folded
from wfkit.recipes._office import Office

_Case = Mapping[str, Any]


def _wrong_fields(case: _Case, fields: Mapping[str, Any] | None) -> list[str]:
    def same(name: str, wanted: Any, found: Any) -> bool:
        if not (isinstance(wanted, str) and isinstance(found, str)):
            return bool(wanted == found)
        # "Desk scanner" names the scanner too.
        return (
            folded(wanted) in folded(found)
            if name == "product"
            else folded(wanted) == folded(found)
        )

    return [
        name
        for name, wanted in case["expected"]["fields"].items()
        if not (fields and name in fields and same(name, wanted, fields[name]))
    ]


def intake_reviewer(case: _Case, question: Question) -> str | None:
    """Plays a person who knows the expected ticket, and names one fault at a time."""
    state, expected = question.state, case["expected"]
    if question.node == "classify":
        return None
    wrong, fault = _wrong_fields(case, state["fields"]), None
    if state["label"] != case["label"]:
        fault = case["label"]
    elif wrong:
        fault = f"These should be: {json.dumps({name: expected['fields'][name] for name in wrong})}"
    elif state["priority"] != expected["priority"]:
        fault = expected["priority"]
    return fault if question.node == "send_back" else "send back" if fault else "confirm"


def _draft(run: Run) -> dict[str, Any]:
    """What a person was first shown."""
    writes = [event.data for event in run.events if event.kind == "write"]
    return {write["key"]: write["new"] for write in reversed(writes)}


def field_accuracy(case: _Case, run: Run) -> float | None:
    """The share of a case's expected fields that were right before a person saw them."""
    draft, count = _draft(run), len(case["expected"]["fields"])
    fields = draft.get("fields") if draft.get("label") == case["label"] else None
    return 1 - len(_wrong_fields(case, fields)) / count if count else None


def priority_accuracy(case: _Case, run: Run) -> bool:
    """The priority was right before a person saw it."""
    return bool(_draft(run).get("priority") == case["expected"]["priority"])


def repairs(case: _Case, run: Run) -> int:
    """The times per case that a check sent the fields back to the model."""
    return sum(event.kind == "check" and event.data["attempt"] > 1 for event in run.events)


def right_ticket(case: _Case, run: Run, *, world: Office) -> bool:
    """In the end the database held the expected ticket, confirmed or filed automatically."""
    with world.transaction() as db:
        row = db.execute("SELECT * FROM tickets WHERE id = ?", [run.state.get("ticket")]).fetchone()
    if row is None or row["status"] not in ("confirmed", "filed"):
        return False
    if (row["kind"], row["priority"]) != (case["label"], case["expected"]["priority"]):
        return False
    return not _wrong_fields(case, json.loads(row["fields"] or "null"))


intake_scorers = {
    scorer.__name__: scorer for scorer in (field_accuracy, priority_accuracy, repairs, right_ticket)
}
