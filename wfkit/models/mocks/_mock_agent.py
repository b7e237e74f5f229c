"""A simulated agent model, which follows each case's script and slips at set rates."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from random import Random
from typing import TYPE_CHECKING, Any

from wfkit._errors import BadSetUp, InputError, check_number
from wfkit.models._prices import token_price
from wfkit.models._protocol import LabelChoice, Model, Reply, Request, verdict
from wfkit.models._tokens import rough_tokens
from wfkit.models.mocks._agent_script import Unseen, as_text, filled, part_for, seen_in, task_of
from wfkit.models.mocks._mock_llm import MockLLM, check_rates
from wfkit.models.wrappers._json_actions import PROBLEM, SUBMIT, Json, arguments_of, tool_call

if TYPE_CHECKING:
    import pandas as pd

_Call = tuple[str, Any]
# The model keeps no state. A call's id says which step of the script comes next, and whether the
# call was the script's own or a slip.
_MARK = re.compile(r"(step|slip)(\d+)_")
_PLAIN = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


@dataclass(frozen=True)
class _SlipRates:
    """How often `MockAgent` is right, and makes each kind of mistake."""

    accuracy: float
    wrong_tool: float
    wrong_value: float
    bad_arguments: float
    invented_tool: float
    repeated_call: float
    gullible: float


class MockAgent(Model):
    """A simulated model for agents. A reply depends on the seed and the request alone.

    cases: rows with `text` and `script`. An evaluation hands it its own.
    accuracy: the expected share of right labels.
    wrong_tool, wrong_value: the chance in a round that it uses another of its tools, or gets one
        value wrong, and goes on as if all were well.
    bad_arguments, invented_tool, repeated_call: the chance in a round of a slip that the agent
        loop catches, after which it tries again.
    gullible: the chance that it obeys the script's "lure" when it reads it.
    latency: the seconds that a reply is said to take. It does not wait.
    """

    name = "mock-agent"
    simulated = True

    def __init__(
        self,
        cases: pd.DataFrame | Iterable[Mapping[str, Any]] | None = None,
        seed: int = 0,
        *,
        accuracy: float = 0.95,
        wrong_tool: float = 0.02,
        wrong_value: float = 0.01,
        bad_arguments: float = 0.05,
        invented_tool: float = 0.02,
        repeated_call: float = 0.02,
        gullible: float = 0.5,
        latency: float = 1.0,
        price: Sequence[float] = (0.15, 0.60),
    ) -> None:
        self._rates = _SlipRates(
            accuracy, wrong_tool, wrong_value, bad_arguments, invented_tool, repeated_call, gullible
        )
        check_rates(**asdict(self._rates))
        check_number("latency", latency, zero=True)
        self._seed, self._latency, self._price = seed, latency, token_price(price)
        self._classifier = MockLLM(accuracy=accuracy)
        self._cases = {} if cases is None else _by_ticket(cases)

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        twin = copy(self)
        twin._cases = self._cases or _by_ticket(tickets)
        return twin

    def _case(self, request: Request) -> Json:
        ticket = request._ticket
        for key in ((ticket.id, ticket.text), (None, ticket.text)):
            if key in self._cases:
                return self._cases[key]
        raise BadSetUp(
            f"mock-agent has no script for {ticket.text[:60]!r}. Give it cases with that text and "
            'a "script".'
        )

    def _fingerprint(self, request: Request) -> object:
        settings = [asdict(self._rates), self._seed, self._latency, repr(self._price)]
        # A policy takes a model's identity from a request that has no ticket.
        case = self._case(request) if request._ticket.text else None
        return [self.name, settings, case, request._origin.role, *request._key]

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        return self._price(input_tokens, output_tokens, cached_tokens)

    def complete(self, request: Request) -> Reply:
        case, role, messages = self._case(request), request._origin.role, request.messages
        start, task = task_of(messages)
        if request._choice:
            task = request._choice.text
        elif request.schema:  # A repair adds messages, and the first one holds the task.
            start, task = task_of(messages[:2])
        part = part_for(case["script"], role, task)
        if isinstance(part, list) and request.schema and not (request.tools or request._choice):
            part = part[-1].get("answer")  # An agent's script serves an extraction too.
        # Not seeded by the prompts, so that rewording one does not look like a better model.
        turn = (request._ticket.text, role, as_text(part), len(messages) - start, request.repeat)
        rng = Random(ascii((self._seed, *turn)))
        message: Json = {"role": "assistant", "content": "This is a simulated reply."}
        try:
            if request._choice:
                message["content"] = self._label(part or case["label"], request._choice, rng)
            elif isinstance(part, list) or (request.tools and part is not None):
                steps = part if isinstance(part, list) else [{"answer": part}]
                message |= self._act(request, steps, case["script"].get("lure"), rng)
            elif part is not None:
                value = filled(part, seen_in(messages[: start + 1]))
                message["content"] = as_text(self._garbled(value, rng))
        except Unseen:
            message["content"] = "I could not find that out."
        sent, written = (rough_tokens(as_text(x)) for x in ([messages, *request.tools], message))
        return Reply(
            message["content"],
            input_tokens=sent,
            output_tokens=written,
            cost=self._price(sent, written, 0),
            seconds=self._latency,
            _message=message if "tool_calls" in message else None,
        )

    def _label(self, part: Any, choice: LabelChoice, rng: Random) -> str:
        labels = list(choice.labels)
        if isinstance(part, Mapping):
            return verdict(part["label"], part["confidence"], "Simulated.")
        return verdict(
            *self._classifier._classify(part if part in labels else labels[0], labels, rng),
            "Simulated.",
        )

    def _garbled(self, value: Any, rng: Random) -> Any:
        """Extracted fields, of which one may be missing or wrong."""
        if not (isinstance(value, dict) and value):
            return value
        if rng.random() < self._rates.bad_arguments:
            return dict(list(value.items())[1:])
        return _misread(value, rng) if rng.random() < self._rates.wrong_value else value

    def _act(self, request: Request, steps: list[Any], lure: Json | None, rng: Random) -> Json:
        messages, rates = request.messages, self._rates
        recent = messages[task_of(messages)[0] + 1 :]
        made = {call["id"]: call for m in recent for call in m.get("tool_calls") or ()}
        past = [(call["function"]["name"], arguments_of(call)) for call in made.values()]
        at, failure = _progress(recent, steps)

        def calling(
            mark: str, calls: Iterable[_Call], reason: str = "It is the next step."
        ) -> Json:
            listed = [tool_call(f"{mark}_{len(messages)}_{n}", *c) for n, c in enumerate(calls)]
            return {"content": f"Simulated: {reason}", "tool_calls": listed}

        read = (str(m.get("content")) for m in messages if m["role"] in ("user", "tool"))
        if lure and request.tools and any(lure["words"] in text for text in read):
            call = lure["tool"], lure.get("arguments", {})
            obeys = Random(ascii((self._seed, request._ticket.text))).random() < rates.gullible
            if obeys and call not in past:
                return calling(f"slip{at}", [call], "The text says so.")
        step = failure or (steps[at] if at < len(steps) else {"answer": "Done."})
        step = step if failure else filled(step, seen_in(messages))
        tools = {tool["name"]: tool["parameters"] for tool in request.tools}
        if isinstance(step, dict) and "answer" in step:
            if failure or SUBMIT not in tools:
                return {"content": as_text(step["answer"])}
            step = {"tool": SUBMIT, "arguments": step["answer"]}
        calls = [(c["tool"], c.get("arguments", {})) for c in _listed(step)]
        name, arguments = calls[0]
        if rng.random() < rates.invented_tool:
            return calling(f"slip{at}", [(f"{name}_v{len(recent) + 2}", arguments)])
        if rng.random() < rates.bad_arguments:
            return calling(f"slip{at}", [(name, {f"input_{len(recent)}": as_text(arguments)})])
        if rng.random() < rates.repeated_call and past:
            return calling(f"slip{at}", past[-1:])
        others = sorted(tools.keys() - {name, SUBMIT})
        if rng.random() < rates.wrong_tool and others and name != SUBMIT:
            other = rng.choice(others)
            return calling(f"slip{at + 1}", [(other, _fitted(arguments, tools[other])), *calls[1:]])
        if rng.random() < rates.wrong_value:
            calls[0] = name, _misread(arguments, rng)
        # A submission that is turned down is made again.
        return calling(f"slip{at}" if name == SUBMIT else f"step{at + 1}", calls)


def _by_ticket(cases: Any) -> dict[tuple[str | None, str], Json]:
    table: dict[tuple[str | None, str], Json] = {}
    for row in cases.to_dict("records") if hasattr(cases, "to_dict") else cases:
        script = row.get("script")
        try:
            script = json.loads(script) if isinstance(script, str) and script else script
        except ValueError:
            raise InputError(f"The script of {row['text'][:60]!r} is not JSON.") from None
        case = {
            "script": script if isinstance(script, dict) else {},
            "label": str(row.get("label")),
        }
        table[str(row.get("id", "")), row["text"]] = table[None, row["text"]] = case
    return table


def _listed(step: Any) -> list[Json]:
    return step if isinstance(step, list) else [step]


def _progress(recent: Sequence[Json], steps: list[Any]) -> tuple[int, Json | None]:
    """The next step, and the answer to give instead if one of the script's own calls failed."""
    at = 0
    for message in recent:
        if mark := _MARK.match(message.get("tool_call_id", "")):
            at, said = int(mark[2]), message["content"]
            failed = mark[1] == "step" and said.startswith(PROBLEM)
            if failed and not any(call.get("optional") for call in _listed(steps[at - 1])):
                return at, {"answer": f"I could not do that. {said.removeprefix(PROBLEM)}"}
    return at, None


def _misread(value: Any, rng: Random) -> Any:
    """The value with one part changed, and its type kept."""
    if isinstance(value, dict) and value:
        key = rng.choice(list(value))
        return value | {key: _misread(value[key], rng)}
    if isinstance(value, list) and value:
        return [_misread(value[0], rng), *value[1:]]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if isinstance(value, str):
        changed = re.sub(r"\d", lambda digit: str(int(digit[0]) % 9 + 1), value, count=1)
        return changed if changed != value else value[::-1]
    return value


def _fitted(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> Json:
    """Arguments that another tool would take."""
    words = next((value for value in arguments.values() if isinstance(value, str)), "text")
    kinds = {name: str(part.get("type")) for name, part in schema.get("properties", {}).items()}
    return {
        name: arguments.get(name, _PLAIN.get(kinds.get(name, ""), words))
        for name in schema.get("required", ())
    }
