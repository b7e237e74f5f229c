"""All that lies outside a run. Live runs, evaluations and simulations differ only in this."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from wfkit._errors import InputError
from wfkit.engine.runtime._journal import Journal
from wfkit.engine.tools._tool import Tool
from wfkit.models._clock import CLOCK, Clock
from wfkit.models._protocol import Model, TicketRef

Models = Model | Mapping[str, Model] | None
Jobs = Sequence[Callable[[], None]]

_MOST_THREADS = 32


class Question(NamedTuple):
    """What a person is asked."""

    text: str
    options: tuple[str, ...] | None
    node: str
    state: Mapping[str, Any]
    kind: Literal["question", "customer", "approval", "doubt"] = "question"
    """A "question" is from `ask_human`, and "customer" from `ask_customer`. A "doubt" is about an
    effect or undo that went wrong."""
    id: str = ""
    """Names it within its run. An approval's id stands for one call with its arguments."""
    run_id: str = ""
    tool: str | None = None
    arguments: Mapping[str, Any] | None = None


Reviewer = Callable[[Question], Any]


def on_threads(jobs: Jobs) -> None:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(len(jobs), _MOST_THREADS), "wfkit") as pool:
        for job in jobs:
            pool.submit(copy_context().run, job)


def in_turn(jobs: Jobs) -> None:
    for job in jobs:
        job()


@dataclass(slots=True)
class RunEnvironment:
    """What a run works with: its models, reviewer, journal and clock."""

    models: Mapping[str, Model]
    reviewer: Reviewer | None
    journal: Journal
    ticket: TicketRef
    clock: Clock = CLOCK
    effects: bool = False
    """Whether side effects happen. If not, a tool gives its stand-in or acts on the sandbox."""
    recorded_time: bool = False
    """Whether a run's time is the latency on record, which is the same for cached replies."""
    hooks: Sequence[Callable[[Any], object]] = ()
    side_by_side: Callable[[Jobs], None] = on_threads
    """Does parallel branches, which raise nothing. Their order does not change the result."""
    before_tool: Callable[[Tool], None] | None = None
    """Called before each attempt at a tool, stand-ins included. It may wait, or raise a fault."""


def by_role(llm: Models) -> dict[str, Model]:
    if isinstance(llm, Model):
        return {"default": llm}
    models = {} if llm is None else dict(llm) if isinstance(llm, Mapping) else {"default": llm}
    for model in models.values():
        if not isinstance(model, Model):
            raise InputError(
                f"llm takes a model or a dict of models, not {type(model).__name__}. Make one "
                "with wk.model(spec) or wk.FunctionLLM(fn)."
            )
    return models
