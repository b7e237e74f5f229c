"""What an agent's work leaves behind."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

StepOutcome = Literal[
    "ok", "unknown tool", "bad arguments", "error", "rejected", "repeated", "not run", "undone"
]
Stopped = Literal["rounds", "deadline", "loop", "rules", "refusal", "needs", "unfinished"]


class Step(NamedTuple):
    """One call that a model asked for."""

    agent: str
    round: int
    reason: str
    tool: str
    arguments: Any
    outcome: StepOutcome
    result: Any
    """The tool's result, or what went wrong."""


@dataclass(frozen=True)
class Answer:
    """It is true if the agent answered."""

    agent: str
    """Who had the conversation last."""
    text: str = ""
    value: Any = None
    """The text, or the `output` that it holds. None without an answer."""
    stopped: Stopped | None = None
    problem: str | None = None
    """Why it stopped, in words."""
    rounds: int = 0
    steps: tuple[Step, ...] = field(default=(), repr=False)
    messages: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """The conversation without the system prompt, to pass as the next turn's `history`."""

    def __bool__(self) -> bool:
        return self.stopped is None
