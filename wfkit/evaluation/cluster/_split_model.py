"""A model in two parts. Its cache, limits and budget stay in the user's process, and workers call.

So there is one cache, one pace and one meter however many workers there are, and they are the very
ones that a single process uses.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

from wfkit._errors import BadSetUp
from wfkit.evaluation.runner._budget import Metered
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models.cache._cached import Cached
from wfkit.models.wrappers._daily_cap import DailyCapped
from wfkit.models.wrappers._fallback import WithFallback
from wfkit.models.wrappers._rate_limit import RateLimited

_KNOWN = ("name", "simulated", "can_write", "concurrency", "_notes", "_traits")


def is_shared(model: Model) -> bool:
    """Whether a copy on each worker would have a cache or a limit of its own."""
    if isinstance(model, Cached | RateLimited | DailyCapped | Metered):
        return True
    if isinstance(model, WithFallback) and is_shared(model._fallback):
        return True
    return isinstance(model, BaseWrapper) and is_shared(model.inner)


def with_cores(model: Model, swap: Callable[[Model], Model]) -> Model:
    """The same wrappers, sharing their state, around what `swap` gives for each bare model."""
    if not isinstance(model, BaseWrapper):
        return swap(model)
    twin = copy(model)
    twin.inner = with_cores(model.inner, swap)
    if isinstance(twin, WithFallback):
        twin._fallback = with_cores(twin._fallback, swap)
    return twin


def outline(model: Model) -> dict[str, Any]:
    """What a run may ask of a model besides a reply."""
    core = model
    while isinstance(core, BaseWrapper):
        core = core.inner
    return {name: getattr(model, name) for name in _KNOWN} | {"inner": core}


class WorkerModel(BaseWrapper):
    """On a worker, a model whose wrappers stayed with the coordinator."""

    def __init__(self, known: dict[str, Any]) -> None:
        vars(self).update(known)

    def complete(self, request: Request) -> Reply:
        raise BadSetUp(
            f"{self.name} has a cache or a limit, which hold across workers only if the model "
            "itself is given as llm. Pass it there, under a role, and ask it through ctx."
        )
