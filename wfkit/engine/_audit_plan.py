"""Which live runs are drawn for audit, and what is noted of each for the monitor."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from math import isfinite
from numbers import Real
from random import Random, SystemRandom
from typing import Any, NamedTuple

from wfkit._errors import InputError
from wfkit.engine._policy import Policy
from wfkit.engine._state import same
from wfkit.engine._trace import BY_HAND, Event
from wfkit.models._digest import digest
from wfkit.models.fields._field import TicketField


class AuditDraw(NamedTuple):
    """Made before a run's first node and stored with it, so no answer or resume can change it."""

    plan: str
    drawn: bool
    out_of_scope: str | None
    fields: Sequence[str]


@dataclass(frozen=True)
class AuditTerms:
    """What a store keeps of a policy, so that audits can be answered and judged without it."""

    policy: str
    """The policy's fingerprint."""
    workflow: str
    labels: Sequence[str]
    routes: Mapping[str, str]
    out_of_scope: str | None
    fields: Sequence[str]
    """The keys of the state, besides "label", whose true values an audit asks for."""
    values: Mapping[str, Sequence[str]]
    """The values of each field for which the workflow lists them."""

    @cached_property
    def id(self) -> str:
        return digest(asdict(self))[:16]

    def route_of(self, label: str) -> str:
        return self.routes.get(label, label)


@dataclass(frozen=True)
class AuditPlan:
    """A workflow's settings for drawing runs."""

    terms: AuditTerms
    params: Mapping[str, Any]
    rate: float
    seed: int | None

    @classmethod
    def of(
        cls,
        policy: Policy,
        workflow: str,
        routes: Mapping[str, str],
        fields: Sequence[TicketField],
        rate: float,
        seed: int | None,
    ) -> "AuditPlan":
        if isinstance(rate, bool) or not (isinstance(rate, Real) and 0 <= rate <= 1):
            raise InputError(f"audit is a share from 0 to 1, such as 0.05, not {rate!r:.60}.")
        table = {str(label): str(route) for label, route in (policy.routes or routes).items()}
        labels = {*table, *map(str, (policy._reference or {}).get("labels", ()))}
        if policy.out_of_scope is not None:
            labels.add(policy.out_of_scope)
        policy = replace(policy, fields=policy.fields or tuple(field.name for field in fields))
        terms = AuditTerms(
            policy._fingerprint(),
            workflow,
            sorted(labels),
            table,
            policy.out_of_scope,
            policy._judged_fields(),
            {field.name: list(field.values) for field in fields},
        )
        return cls(terms, policy.params, rate, seed)

    def draw(self, run_id: str, params: Mapping[str, Any]) -> AuditDraw | None:
        """None for a run with other parameters, of which the policy promises nothing."""
        if not all(same(params.get(name), value) for name, value in self.params.items()):
            return None
        chance = SystemRandom() if self.seed is None else Random(f"{self.seed} {run_id}")
        terms = self.terms
        return AuditDraw(terms.id, chance.random() < self.rate, terms.out_of_scope, terms.fields)


class RunSummary(NamedTuple):
    """What the monitor needs of a run that has ended, or that waits for a person."""

    automatic: bool
    predicted: str | None
    confidence: float | None
    route: str | None


def summarise(events: Iterable[Event], status: str, out_of_scope: str | None) -> RunSummary:
    """A run is automatic as in an evaluation, unless a person has edited its state."""
    first: dict[str, Any] = {}
    route, had_person, was_told = None, False, False
    for kind, node, _, data in events:
        had_person |= kind in ("human", "decision") or node == BY_HAND
        was_told |= kind == "human"
        if kind == "write":
            if not was_told:
                first.setdefault(data["key"], data["new"])
            if data["key"] == "route":
                route = data["new"]
    predicted, confidence = _text(first.get("label")), first.get("confidence")
    is_rejected = out_of_scope is not None and predicted == out_of_scope
    return RunSummary(
        automatic=status == "completed" and not had_person and not is_rejected,
        predicted=predicted,
        confidence=float(confidence)
        if isinstance(confidence, Real) and isfinite(confidence)
        else None,
        route=_text(route),
    )


def reviewers_label(events: Iterable[Event]) -> str | None:
    """The last label that a run wrote after a person had answered."""
    label, answered = None, False
    for kind, _, _, data in events:
        if kind == "human":
            answered |= data.get("answer") is not None
        elif kind == "write" and answered and data["key"] == "label":
            label = data["new"]
    return _text(label)


def _text(value: object) -> str | None:
    return None if value is None else str(value)
