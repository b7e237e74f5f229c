"""The scorers of the research suite."""

import re
from collections.abc import Mapping
from math import isclose
from typing import Any

from wfkit import Run

_Case = Mapping[str, Any]


def _notes(run: Run, name: str) -> list[dict[str, Any]]:
    return [e.data["data"] for e in run.events if e.kind == "note" and e.data["name"] == name]


def success(case: _Case, run: Run) -> bool:
    """The team's own answer holds each expected number or phrase."""
    if run.status != "completed" or "escalate" in run.path:
        return False
    answer = re.sub(r"(?<=\d),(?=\d{3})", "", run.state["answer"]).casefold()
    numbers = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", answer)]
    return all(
        fact.casefold() in answer
        if isinstance(fact, str)
        else any(isclose(fact, number, abs_tol=0.006) for number in numbers)
        for fact in case["expected"]["facts"]
    )


def rounds(case: _Case, run: Run) -> int:
    """Rounds of all the agents together."""
    return sum(note["rounds"] for note in _notes(run, "answer"))


def invented_tools(case: _Case, run: Run) -> int:
    """Calls to a tool that the agent does not have."""
    return sum(note["outcome"] == "unknown tool" for note in _notes(run, "step"))


def seconds(case: _Case, run: Run) -> float | None:
    """From the question to the answer, by the latency on record."""
    return run.state.get("seconds")


def seconds_saved(case: _Case, run: Run) -> float | None:
    """How much longer the same subtasks would have taken one after the other."""
    return run.state.get("seconds_saved")


research_scorers = {
    scorer.__name__: scorer for scorer in (success, rounds, invented_tools, seconds, seconds_saved)
}
