"""The part of a `Workflow` that the runtime reads, so that it need not import the class."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from wfkit.engine._graph import Graph
from wfkit.engine._policy import Policy
from wfkit.engine.observe._hooks import Hook
from wfkit.engine.runtime._environment import Question


class Runnable(Protocol):
    """A checked graph with its settings. `Workflow` describes each of them."""

    name: str
    params: dict[str, Any]
    max_steps: int
    deadline: float | None
    world: Any
    sandbox: Callable[[dict[str, Any]], AbstractContextManager[Any]] | None
    hooks: list[Hook]
    notify: Callable[[Question], object] | str | None
    _policy: Policy | None

    @property
    def _graph(self) -> Graph: ...
