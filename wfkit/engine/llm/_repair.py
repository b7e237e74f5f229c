"""Check and repair: a failed attempt goes back with its reason, a bounded number of times."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from wfkit._errors import check_number
from wfkit.engine._trace import Trace
from wfkit.engine.llm._classify import Guess
from wfkit.engine.store._values import as_text

Rule = Callable[[Any], str | bool | None]
"""Returns None or True for a good value. Else it returns the reason, or raises ValueError."""

_JUDGE = "Check this work against the requirement: {}"
_VERDICTS = {"pass": "it meets the requirement", "fail": "it does not"}
_LONGEST_BY_LETTER = 200
_WORD = re.compile(r"[A-Za-z0-9]+|\S")


@dataclass(frozen=True, slots=True)
class Checked:
    """The outcome of a check. It is true if the work passed."""

    value: Any
    """None unless it passed."""
    draft: Any
    """The latest attempt, passed or not."""
    problem: str | None
    """Why that attempt failed."""
    tries: int
    stopped: str | None = None
    """Why there was no further try: "tries", "time", "alike" or "no verdict"."""

    def __bool__(self) -> bool:
        return self.problem is None


class Attempt(NamedTuple):
    """A failed try, as the next one sees it. Unlike a failed `Checked`, it is true."""

    draft: Any
    problem: str
    tries: int


class Unusable(Exception):
    """An attempt that gave no value to check."""

    def __init__(self, draft: object, problem: str, final: bool = False) -> None:
        self.draft, self.problem, self.final = draft, problem, final


class Checks(NamedTuple):
    """The checks and limits that `ctx.repair` was given."""

    rules: Iterable[Rule]
    judge: str | None
    tries: int
    seconds: float
    alike: float


def repair(
    make: Callable[[Attempt | None], Any],
    checks: Checks,
    classify: Callable[..., Guess],
    elapsed: Callable[[], float],
    trace: Trace,
) -> Checked:
    check_number("tries", checks.tries, whole=True)
    check_number("seconds", checks.seconds)
    check_number("alike", checks.alike)
    rules, start = list(checks.rules), elapsed()
    earlier: list[str] = []
    last = None
    while True:
        try:
            draft = make(last)
            problem = broken_rule(rules, draft) or _judged(classify, checks.judge, draft)
            stopped = None
        except Unusable as unusable:
            draft, problem = unusable.draft, unusable.problem
            stopped = "no verdict" if unusable.final else None
        tries, text = len(earlier) + 1, as_text(draft)
        if problem and not stopped:
            if tries == checks.tries:
                stopped = "tries"
            elif any(_likeness(text, other) > checks.alike for other in earlier):
                stopped = "alike"
            elif elapsed() - start >= checks.seconds:
                stopped = "time"
        trace.add("check", {"attempt": tries, "problem": problem, "stopped": stopped})
        if stopped or not problem:
            return Checked(None if problem else draft, draft, problem, tries, stopped)
        last = Attempt(draft, problem, tries)
        earlier.append(text)


def broken_rule(rules: Iterable[Rule], value: Any) -> str | None:
    for rule in rules:
        try:
            verdict = rule(value)
        except ValueError as error:
            verdict = str(error) or False
        if isinstance(verdict, str) and verdict:
            return verdict
        if verdict not in (None, "") and not verdict:
            return f'It breaks the rule "{getattr(rule, "__name__", rule)}".'
    return None


def _judged(classify: Callable[..., Guess], requirement: str | None, value: Any) -> str | None:
    if requirement is None:
        return None
    instructions = _JUDGE.format(requirement)
    verdict = classify(as_text(value), _VERDICTS, instructions=instructions, role="check")
    if verdict.label is None:
        raise Unusable(value, f"The check gave no verdict. {verdict.reason}", final=True)
    return None if verdict.label == "pass" else verdict.reason or "The check gave no reason."


def _likeness(a: str, b: str) -> float:
    """Long texts are compared by word, since the time grows with the square of the length."""
    if max(len(a), len(b)) <= _LONGEST_BY_LETTER:
        return SequenceMatcher(None, a, b, autojunk=False).ratio()
    return SequenceMatcher(None, _WORD.findall(a), _WORD.findall(b)).ratio()
