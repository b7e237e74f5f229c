"""Scripted faults, and the stand-ins for the provider and the tools that suffer them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from wfkit._errors import InputError, ModelError, check_number, listing, suggestion
from wfkit.engine.tools._tool import Tool
from wfkit.models._clock import Clock
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models.mocks._mock_llm import MALFORMED
from wfkit.simulation.queue._settings import check_share

_NEEDS = {
    "outage": (),
    "slow": ("seconds",),
    "throttle": ("per_minute",),
    "malformed": (),
    "tool": (),
}
_TAKES = {"throttle": ("retry_after",), "tool": ("share", "seconds")}
_EXAMPLE = '{"kind": "outage", "start": 5, "minutes": 10}'
_REFUSAL_SECONDS = 0.2
_BURST_SECONDS = 5


@dataclass(frozen=True)
class FaultScript:
    """One entry of `trouble`: what fails, from which minute and for how long."""

    kind: str
    start: float
    minutes: float
    share: float = 1.0
    only: str | None = None
    seconds: float = 0.0
    per_minute: float = 0.0
    retry_after: float | None = None

    @property
    def end(self) -> float:
        return self.start + self.minutes

    def is_active(self, clock: Clock) -> bool:
        return self.start <= clock.now() / 60 < self.end and clock.jitter() < self.share

    def __str__(self) -> str:
        what = {
            "slow": f"replies {self.seconds:g} s slower",
            "throttle": f"throttling to {self.per_minute:g} a minute",
            "malformed": "malformed replies",
            "tool": "failing tools",
        }.get(self.kind, self.kind)
        only = f" ({self.only})" if self.only else ""
        share = f" for {self.share:.0%}" if self.share < 1 else ""
        return f"{what}{only}{share} in minutes {self.start:g} to {self.end:g}"


def script(given: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> list[FaultScript]:
    several = isinstance(given, Iterable) and not isinstance(given, Mapping | str)
    faults = [_checked(spec) for spec in (given if several else [given])]
    if not faults:
        raise InputError(f"trouble is empty. Script some, such as {_EXAMPLE}.")
    return faults


def _checked(spec: Any) -> FaultScript:
    if not isinstance(spec, Mapping) or "kind" not in spec:
        raise InputError(f"A trouble is a dict such as {_EXAMPLE}, not {spec!r:.60}.")
    if (kind := str(spec["kind"])) not in _NEEDS:
        raise InputError(f"There is no trouble {listing([kind])}. {suggestion(kind, _NEEDS)}")
    needed = ("start", "minutes", *_NEEDS[kind])
    known = ("kind", *needed, "only", *_TAKES.get(kind, ("share",)))
    for name in spec.keys() - known:
        raise InputError(f'Trouble "{kind}" has no setting "{name}". {suggestion(name, known)}')
    if missing := [name for name in needed if name not in spec]:
        raise InputError(f'Trouble "{kind}" needs {listing(missing)}.')
    for name in spec.keys() - {"kind", "only", "share"}:
        check_number(f"The trouble's {name}", spec[name], zero=name in ("start", "retry_after"))
    if not isinstance(spec.get("only"), str | None):
        raise InputError(f"only names one role or one tool, not {spec['only']!r:.60}.")
    check_share("The trouble's share", spec.get("share", 1))
    return FaultScript(**spec)


def check_targets(
    faults: Sequence[FaultScript], roles: Collection[str], tools: Collection[str]
) -> None:
    """A fault that can affect nothing would pass for one that did no harm."""
    for fault in faults:
        if fault.kind == "tool" and not tools:
            raise InputError("No tool can fail, since the evaluation made no ctx.call.")
        known = tools if fault.kind == "tool" else roles
        if fault.only not in (None, *known):
            lack = "The evaluation called no tool" if known is tools else "No model has the role"
            raise InputError(f"{lack} {listing([fault.only])}. {suggestion(fault.only, known)}")


class FaultyTools:
    """Fails an attempt at a tool before it begins. The tool's own retries then take over."""

    def __init__(self, faults: Sequence[FaultScript]) -> None:
        self._faults = [fault for fault in faults if fault.kind == "tool"]
        self.attempts = 0

    def attempt(self, clock: Clock, tool: Tool) -> None:
        self.attempts += 1
        for fault in self._faults:
            if fault.only in (None, tool.name) and fault.is_active(clock):
                clock.sleep(min(fault.seconds or _REFUSAL_SECONDS, tool._timeout or inf))
                raise ConnectionError(f"Simulated: {tool.name} cannot be reached.")


class FaultyProvider(BaseWrapper):
    """Takes the server's place at the bottom of the real stack. `inner` is a mock."""

    def __init__(
        self, inner: Model, faults: Sequence[FaultScript], timeout: float, seconds: float | None
    ) -> None:
        super().__init__(inner)
        self._faults, self._timeout, self._seconds = faults, timeout, seconds
        self._booked = dict.fromkeys(faults, 0.0)
        self.asked: list[float] = []
        """When each request came."""

    def _fingerprint(self, request: Request) -> object:
        # An evaluated ticket that is drawn twice stands for two, which would share no reply.
        return id(request)

    def complete(self, request: Request) -> Reply:
        clock = request._clock
        self.asked.append(clock.now())
        active = [fault for fault in self._faults if fault.is_active(clock)]
        for refusal in self._refusals(active, clock.now()):
            clock.sleep(_REFUSAL_SECONDS)
            raise refusal
        reply = self.inner.complete(request)
        seconds = reply.seconds if self._seconds is None else self._seconds
        seconds += sum(fault.seconds for fault in active)
        clock.sleep(min(seconds, self._timeout))
        if seconds > self._timeout:
            raise ModelError(f"Simulated: no reply in {self._timeout:g} s.", transient=True)
        if any(fault.kind == "malformed" for fault in active):
            text = MALFORMED[int(clock.jitter() * len(MALFORMED))]
            reply = replace(reply, text=text, _message=None)
        return replace(reply, seconds=seconds)

    def _refusals(self, active: Sequence[FaultScript], now: float) -> Iterator[ModelError]:
        for fault in active:
            if fault.kind == "outage":
                yield ModelError("Simulated: the server answered 503.", transient=True)
            elif fault.kind == "throttle":
                if self._booked[fault] > now + _BURST_SECONDS:
                    said = "Simulated: the server answered 429."
                    yield ModelError(said, transient=True, retry_after=fault.retry_after)
                self._booked[fault] = max(self._booked[fault], now) + 60 / fault.per_minute
