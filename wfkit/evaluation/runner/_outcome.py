"""What one run's trace says: about the ticket, and about the parameters that it stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from math import nan
from typing import Any, NamedTuple

from wfkit.engine._run import Run
from wfkit.engine._state import same
from wfkit.engine._trace import Event
from wfkit.evaluation.runner._param_region import ParamRegion, is_number, region_of
from wfkit.evaluation.storage._trace_store import TraceStore

Inspected = Mapping[str, tuple[object, Any]]
"""By name, each scorer that looked at the run's world, and what it gave."""

_RUN_FIELDS = [field.name for field in fields(Run)]


class Outcome(NamedTuple):
    """All that metrics need of a run. Many runs agree in the fields from `status` on."""

    source: Run | TraceStore | None
    place: int
    """Where the run is, if `source` is a trace store."""
    row: int
    confidence: float
    llm_cost: float
    """NaN if any call's cost is unknown."""
    region: ParamRegion
    scores: tuple[tuple[str, float], ...]
    """Each gate's parameter and score, up to the first question to a person."""
    inspected: Inspected | None
    status: str
    error: str | None
    path: tuple[str, ...]
    edges: tuple[tuple[str, str], ...]
    predicted: str | None
    label: str | None
    route: str | None
    asked_person: bool
    llm_calls: int
    bad_replies: int
    rescaled: int
    fell_back: bool
    model_error: str
    refused: bool
    """Whether a content filter or the model turned a request down."""
    note: str
    """What the first call that had something to report said."""
    looped: bool
    """Whether it entered a node twice in one turn, or noted a loop inside one."""

    @property
    def provider_failed(self) -> bool:
        """Whether a request got an error or a refusal, which says nothing of the model's skill."""
        return bool(self.model_error) or self.refused

    @property
    def run(self) -> Run:
        """The whole trace. It is unpacked each time, which takes far longer than any field."""
        if isinstance(self.source, Run):
            return self.source
        assert self.source
        stored = self.source.get(self.place)
        stored["events"] = tuple(map(Event._make, stored["events"]))
        return Run(**stored)

    @property
    def plain_events(self) -> Sequence[tuple[str, str, float, Mapping[str, Any]]]:
        """The run's events as plain tuples, which are twice as quick to get."""
        assert self.source
        if isinstance(self.source, Run):
            return self.source.events
        events: list[Any] = self.source.get(self.place)["events"]
        return events

    def stored_in(self, traces: TraceStore) -> "Outcome":
        """With its run moved to the store. It has no `source` until an `OutcomeTable` takes it."""
        stored = {name: getattr(self.source, name) for name in _RUN_FIELDS}
        stored["events"] = list(map(tuple, stored["events"]))  # The store packs only plain types.
        return self._replace(source=None, place=traces.put(stored))


def read_outcome(row: int, run: Run, inspected: Inspected | None = None) -> Outcome:
    entered: set[str] = set()
    told = False  # An approval tells a run nothing about the true label, but an answer does.
    asked = looped = fell_back = refused = False
    calls = bad_replies = rescaled = 0
    cost, model_error, note = 0.0, "", ""
    opinion: dict[str, Any] = {}
    last: dict[str, Any] = {}
    inner_opinion: dict[str, Any] = {}
    inner_last: dict[str, Any] = {}
    edges, gates, scores, pins = [], [], [], {}
    for kind, node, _, data in run.events:
        if kind == "write":
            key = data["key"]
            if key in ("label", "confidence", "route"):
                last[key] = data["new"]
                if not told:
                    opinion.setdefault(key, data["new"])
                elif key in inner_opinion and same(inner_last[key], data["new"]):
                    # It takes over a sub-workflow's result, and so that one's opinion too.
                    opinion.setdefault(key, inner_opinion[key])
        elif kind == "inner" and data["kind"] == "write":
            inner_last[data["key"]] = data["new"]
            if not told:
                inner_opinion.setdefault(data["key"], data["new"])
        elif kind == "enter":
            looped = looped or node in entered
            entered.add(node)
        elif kind == "exit":
            edges.append((node, data["to"]))
        elif kind == "gate":
            gates.append(data)
            if data["score"] is not None and not asked:
                scores.append((data["name"], data["score"]))
        elif kind == "param":
            pins[data["name"]] = data["value"]
        elif kind == "llm":
            calls += 1
            cost += nan if data["cost"] is None else data["cost"]
            fell_back |= bool(data.get("fallback"))
            model_error = model_error or data.get("error", "")
            refused |= _is_refusal(data)
            note = note or data.get("note", "")
        elif kind == "parse":
            bad_replies += "problem" in data
            rescaled += data.get("rescaled", False)
        elif kind == "human":
            asked = told = True
        elif kind == "decision":
            asked = True
        elif kind == "note":
            looped |= data["name"] == "loop"
            if data["name"] == "turn":
                entered.clear()
    confidence = opinion.get("confidence", nan)
    return Outcome(
        source=run,
        place=0,
        row=row,
        confidence=float(confidence) if is_number(confidence) else nan,
        llm_cost=cost,
        region=region_of(gates, pins),
        scores=tuple(scores),
        inspected=inspected,
        status=run.status,
        error=run.error,
        path=tuple(run.path),
        edges=tuple(edges),
        predicted=_text(opinion.get("label")),
        label=_text(last.get("label")),
        route=_text(last.get("route")),
        asked_person=asked,
        llm_calls=calls,
        bad_replies=bad_replies,
        rescaled=rescaled,
        fell_back=fell_back,
        model_error=model_error,
        refused=refused,
        note=note,
        looped=looped,
    )


def _is_refusal(call: Mapping[str, Any]) -> bool:
    """A local classifier abstains with the same finish reason, but has no tokens and no cost."""
    is_local = call.get("input_tokens") is None and call["cost"] == 0
    return call.get("finish_reason") == "refusal" and not is_local


def _text(value: object) -> str | None:
    return None if value is None else str(value)
