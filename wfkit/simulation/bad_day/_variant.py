"""One policy on a bad day: its parameters, its workers and the real wrappers around its model."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from wfkit._errors import InputError, check_number, listing, suggestion
from wfkit.engine._policy import Policy
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._view import EvaluationView, ResultView
from wfkit.models._protocol import Model
from wfkit.models._registry import model
from wfkit.models.mocks._fitted import FittedMock
from wfkit.models.wrappers._stack import WrapperOptions
from wfkit.simulation.bad_day._faults import FaultScript, FaultyProvider

_STACKED = (
    "retries",
    "breaker_failures",
    "breaker_seconds",
    "fallback",
    "requests_per_minute",
    "tokens_per_minute",
    "daily_cap",
)
_OPTIONS = (*_STACKED, "timeout", "workers", "params")
_MOST_WORKERS = 1000


class Variant:
    """A policy's checked options, from which each day gets fresh model wrappers."""

    def __init__(
        self, name: str, given: Any, evaluation: Evaluation, mock: FittedMock, seconds: float | None
    ) -> None:
        options = dict(given) if isinstance(given, Mapping) else {"params": given}
        for option in options.keys() - _OPTIONS:
            hint = suggestion(option, _OPTIONS)
            raise InputError(f'Policy {listing([name])} has no option "{option}". {hint}')
        self.workers, self._timeout = options.pop("workers", 8), options.pop("timeout", 15.0)
        check_number("workers", self.workers, whole=True)
        check_number("timeout", self._timeout)
        if self.workers > _MOST_WORKERS:
            raise InputError(f"workers is {_MOST_WORKERS:,} at most, not {self.workers:,}.")
        view = ResultView(evaluation)
        params = _params(options.pop("params", {}))
        self.params = view.flow._with_defaults(evaluation.params | params)
        if isinstance(caps := options.get("daily_cap"), Mapping):
            for node in caps.keys() - (nodes := view.flow._nodes.keys()):
                raise InputError(f'daily_cap: there is no node "{node}". {suggestion(node, nodes)}')
        if options.get("breaker_failures", 1) is None:
            options["breaker_failures"] = sys.maxsize
        if options.get("fallback") is not None:
            options["fallback"] = _harmless(options["fallback"])._for_tickets(view.given_tickets)
        self._stack, self._mocks = WrapperOptions(**options), mock._by_role()
        self._seconds = seconds
        self.models(())  # So that a bad option is found before any policy is run.

    def models(
        self, faults: Sequence[FaultScript]
    ) -> tuple[dict[str, Model], list[FaultyProvider]]:
        """Fresh stacks by role, and the providers under them. Roles of one model share both."""
        stacks: dict[str, Model] = {}
        providers = []
        for mock in self._mocks.values():
            if mock.name not in stacks:
                roles = [role for role, other in self._mocks.items() if other.name == mock.name]
                own = [t for t in faults if t.kind != "tool" and t.only in (None, *roles)]
                providers.append(FaultyProvider(mock, own, self._timeout, self._seconds))
                stacks[mock.name] = self._stack.around(providers[-1], None, remote=True)
        return {role: stacks[mock.name] for role, mock in self._mocks.items()}, providers


def _params(given: object) -> dict[str, Any]:
    if isinstance(given, str | os.PathLike):
        given = Policy.load(given)
    if not isinstance(given, Policy | Mapping):
        raise InputError(
            f'A policy is a dict such as {{"retries": 5}}, or a saved policy, not {given!r:.60}.'
        )
    return dict(given.params if isinstance(given, Policy) else given)


def _harmless(fallback: Any) -> Model:
    """A fallback that costs nothing and reaches no server."""
    if isinstance(fallback, Evaluation):
        return FaultyProvider(EvaluationView(fallback).fitted_mock(0), (), float("inf"), None)
    if isinstance(fallback, str) and not fallback.startswith("openai:"):
        fallback = model(fallback, cache=False)
    if isinstance(fallback, Model):
        traits = fallback._traits
        if (fallback.simulated or traits.free) and not (traits.retries or traits.caches):
            return fallback
    raise InputError(
        f"A simulation calls no paid, cached or remote model, so {fallback!r:.60} cannot be its "
        'fallback. Give a local one such as "keywords", or that model\'s result from wk.evaluate.'
    )
