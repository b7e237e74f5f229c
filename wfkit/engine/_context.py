"""`ctx`: a node's only access to models, tools and people."""

from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import isnan
from typing import Any, TypeVar

from wfkit._errors import BadSetUp, InputError, ModelError, listing
from wfkit.engine._copies import snapshot
from wfkit.engine._state import Params
from wfkit.engine._thresholds import threshold_for
from wfkit.engine.human._ask import ask_customer, ask_human
from wfkit.engine.llm._classify import example_turns, opinion, voted
from wfkit.engine.llm._extract import Examples, extractor
from wfkit.engine.llm._guess import FieldGuess, Guess
from wfkit.engine.llm._repair import Attempt, Checked, Checks, Rule, repair
from wfkit.engine.runtime._branch import BranchState
from wfkit.engine.runtime._journal import Journal, key_of
from wfkit.engine.runtime._nodes import run_in
from wfkit.engine.runtime._runnable import Runnable
from wfkit.engine.runtime._subworkflow import run_inside
from wfkit.engine.tools._calls import call_tool
from wfkit.engine.tools._tool import Tool
from wfkit.models._label_prompt import INSTRUCTIONS, LabelPrompt, label_prompt
from wfkit.models._protocol import LabelChoice, Origin, Reply, Request, without_reasoning
from wfkit.models._tokens import prompt_text
from wfkit.models.fields._field import Fields, TicketField
from wfkit.models.fields._prompt import FIELD_INSTRUCTIONS, FieldsPrompt, fields_prompt

_T = TypeVar("_T")


def request_key(
    journal: Journal,
    role: str,
    messages: list[dict[str, Any]],
    schema: object,
    choice: LabelChoice | None,
    tools: Sequence[object],
) -> Any:
    if choice is None or len(messages) > 2:
        return key_of("llm", role, without_reasoning(messages), schema, *tools)
    # A classification's schema follows from its prompt, and would take most of the time here.
    return journal.key_of_prompt(role, messages[0]["content"], messages[1]["content"])


class Context:
    """What a node is given: `state`, `params`, and the calls below. All of it is traced."""

    def __init__(self, branch: BranchState) -> None:
        self._branch, self._state, self._trace = branch, branch.state, branch.trace
        self._env = branch.env

    @property
    def state(self) -> MutableMapping[str, Any]:
        """This run's own state."""
        return self._state

    @property
    def params(self) -> Mapping[str, Any]:
        """The parameters. For a threshold prefer `passes`, which sweeps with far fewer runs."""
        return Params(self._branch.params, self._trace)

    @property
    def errors(self) -> dict[str, str]:
        """The latest error of each node that was skipped or took its fallback edge."""
        events = self._branch.history
        return {e.node: e.data["message"] for e in events if e.kind in ("error", "skip")}

    def passes(
        self,
        score: float | None,
        name: str = "threshold",
        *,
        label: str | None = None,
        default: str | None = None,
    ) -> bool:
        """Whether `score >= params[name]`. A missing or NaN score never passes.

        The parameter may map each label to its own threshold. `label` says whose score this is,
        and is `state["label"]` by default. A label that the mapping leaves out never passes.
        `default` names the parameter to use while the parameter `name` is None.
        """
        if default is not None and self._branch.params.get(name) is None:
            # Read through `params`, so that a sweep ties this run to the value None.
            self.params[name]
            name = default
        label = self._state.get("label") if label is None else label
        label = None if label is None else str(label)
        threshold = threshold_for(self._branch.params.get(name), label)
        if threshold is None:
            # Read through `params`, so that a sweep ties this failure to this value alone.
            raise InputError(
                f'Parameter "{name}" must be a number, or a number for each label, not '
                f"{self.params[name]!r:.80}."
            )
        score = None if score is None or isnan(score) else float(score)
        passed = score is not None and score >= threshold
        gate = {"name": name, "label": label, "score": score, "threshold": threshold}
        self._trace.add("gate", gate | {"passed": passed})
        return passed

    def llm(
        self,
        prompt: str | Sequence[Mapping[str, Any]],
        *,
        role: str | None = None,
        schema: Mapping[str, Any] | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
    ) -> Reply:
        """Send text or OpenAI-style messages to the model for `role`, and return its reply.

        `schema` is the JSON Schema that the reply should fit. `tools` are functions that it may
        ask for in `reply.message`, each with `name`, `description` and `parameters`.
        Past a daily cap, or if only a fallback that cannot write is left, a person is asked.
        """
        if isinstance(prompt, str):
            prompt = [{"role": "user", "content": prompt}]
        try:
            messages = [snapshot(dict(message)) for message in prompt]
            return self._complete(role, messages, schema, tools=tools)
        except ModelError as error:
            if not error._to_person:
                raise
            question = f"{error} Please write the reply to this:\n\n{prompt_text(prompt)}"
        return Reply(str(self.ask_human(question)), cost=0.0)

    def classify(
        self,
        text: str,
        labels: Iterable[str] | Mapping[str, str | None],
        *,
        instructions: str | None = None,
        role: str | None = None,
        fields: Fields = None,
        examples: Iterable[tuple[str, Guess]] = (),
    ) -> Guess:
        """Pick one of `labels`, which may map each to a description.

        After a bad reply it asks again at most twice, and then gives no label and no confidence,
        so that no gate passes. `fields`, such as {"priority": ["P1", "P2"]}, are asked for in the
        same call, or one at a time if the model can only classify. Such a model gives no tags.
        `examples` are pairs of a text and its `Guess`, which a language model sees as earlier
        turns. They cannot be combined with `fields`.
        """
        if not isinstance(text, str):
            raise InputError(f"classify takes text, not {type(text).__name__}.")
        prompt = label_prompt(labels, str(instructions or INSTRUCTIONS))
        turns = example_turns(examples, prompt.labels) if examples else ()
        if fields is None or not (asked := TicketField.parse(fields)):
            return self._guess(role, text, prompt, turns=turns)
        if turns:
            raise InputError("classify takes examples or fields, not both.")
        together, wanted = fields_prompt(prompt, asked), role or self._trace.node
        if self._env.models[self._resolve(wanted)]._takes_fields(wanted):
            guess = self._guess(role, text, together)
            found = guess.fields or {field.name: FieldGuess() for field in asked}
        else:
            guess = self._guess(role, text, prompt)
            found = {field.name: self._field_guess(role, text, field) for field in asked}
        return replace(guess, fields=found)

    def extract(
        self,
        text: str,
        shape: Any,
        *,
        instructions: str | None = None,
        role: str | None = None,
        examples: Examples | None = None,
        **checks: Any,
    ) -> Checked:
        """Have a model fill in `shape`: a pydantic model, a dataclass, or a dict of types.

        It takes the checks and limits of `repair`. The result's `.value` is None if none passed.
        `examples` are pairs of a text and its fields, which the model sees as earlier turns. With
        a list of them, even an empty one, the prompt lists the fields in place of their JSON
        Schema, which small models follow better.
        """
        attempt = extractor(self.llm, text, shape, instructions, role, examples)
        return self.repair(attempt, **checks)

    def repair(
        self,
        make: Callable[[Attempt | None], Any],
        *,
        rules: Iterable[Rule] = (),
        judge: str | None = None,
        tries: int = 3,
        seconds: float = 60,
        alike: float = 0.9,
    ) -> Checked:
        """Call `make(None)`, then `make(last)` after each failure, with `.draft` and `.problem`.

        `rules` come first. Then the model for the role "check" holds the work against the
        requirement `judge`. It gives up after `tries`, after `seconds`, or when two failed
        attempts are more than `alike`.
        """
        checks = Checks(rules, judge, tries, seconds, alike)
        return repair(make, checks, self.classify, self.elapsed, self._trace)

    def can_write(self, role: str | None = None) -> bool:
        """Whether the model for `role` can do more than classify tickets."""
        wanted = role or self._trace.node
        self._branch.guarded.add(wanted)
        return self._env.models[self._resolve(wanted)]._writes_as(wanted)

    def call(self, tool: Tool, /, **arguments: Any) -> Any:
        """Run a tool and return its result. A risky one waits for approval, or raises Rejected."""
        if not isinstance(tool, Tool):
            raise InputError(
                f"ctx.call takes a tool, not {tool!r:.60}. Declare it with @wk.tool()."
            )
        return call_tool(self._branch, tool, arguments)

    def parallel(self, *branches: Callable[["Context"], _T]) -> list[_T]:
        """Run functions at once, each with a `ctx` of its own, and return their results in order.

        All run to their end, and then the first error is raised. No two may write the same key.
        """

        def run(fn: Callable[[Context], _T], branch: BranchState) -> _T:
            result: _T = run_in(fn, Context(branch))
            return result

        jobs = {f"Branch {n}": partial(run, fn) for n, fn in enumerate(branches, 1)}
        return self._branch.in_parallel(jobs) if jobs else []

    def run(self, flow: Runnable, state: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Run another workflow on a copy of `state`, as part of this run. Returns its final state.

        It has this run's models, reviewer and parameters. If it fails, its error is raised here.
        """
        return run_inside(self._branch, flow, {} if state is None else state, Context)

    def ask_human(self, question: str, options: Iterable[str] | None = None) -> Any:
        """A person's answer. With no reviewer at hand, the run stops with status "waiting"."""
        if isinstance(options, str):
            raise InputError(f"The options are a list, not the text {options!r:.60}.")
        return ask_human(
            self._branch, question, None if options is None else tuple(options) or None
        )

    def ask_customer(self, question: str) -> str | None:
        """The customer's answer. The run waits as for `ask_human`, but it is no reviewer's work.

        In an evaluation it is None, unless a case's `answers` or a `reviewer` plays the customer.
        """
        return ask_customer(self._branch, question)

    def elapsed(self) -> float:
        """Seconds of this run so far, without waits for people. An evaluation counts latency."""
        branch = self._branch
        return (
            branch.spent
            if self._env.recorded_time
            else branch.read("ctx.elapsed()", branch.elapsed)
        )

    def now(self) -> datetime:
        """The time in UTC. A node that is resumed or replayed gets the same one again."""
        return self._branch.read("ctx.now()", partial(datetime.now, UTC))

    def note(self, name: str, /, **data: Any) -> None:
        """Add an event of your own to the trace. A note named "loop" counts in the loop rate."""
        self._trace.add("note", {"name": name, "data": snapshot(data)})

    def _guess(
        self,
        role: str | None,
        text: str,
        prompt: LabelPrompt | FieldsPrompt,
        field: str | None = None,
        turns: Sequence[dict[str, Any]] = (),
    ) -> Guess:
        trace = self._trace
        ask = partial(opinion, self._complete, role, text, prompt, trace, field, turns)
        votes = self._env.models[self._resolve(role or trace.node)]._traits.votes
        try:
            # A "vote" event is always about the label.
            return ask() if votes == 1 else voted(ask, votes, None if field else trace)
        except ModelError as error:
            if not error._to_person:
                raise
            return Guess(None, None, str(error))

    def _field_guess(self, role: str | None, text: str, field: TicketField) -> FieldGuess:
        if field.kind == "tags":
            return FieldGuess()
        prompt = label_prompt(field.values, FIELD_INSTRUCTIONS.format(name=field.name))
        guess = self._guess(role, text, prompt, field.name)
        return FieldGuess(guess.label, guess.confidence, guess.alternatives)

    def _resolve(self, wanted: str) -> str:
        models = self._env.models
        if wanted in models:
            return wanted
        if "default" in models:
            return "default"
        if not models:
            raise BadSetUp("The workflow needs a model. Pass one with llm= or --model.")
        raise BadSetUp(f'llm has {listing(models)}, but no "{wanted}" and no "default".')

    def _complete(
        self,
        role: str | None,
        messages: list[dict[str, Any]],
        schema: Mapping[str, Any] | None = None,
        choice: LabelChoice | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
    ) -> Reply:
        branch, env, node = self._branch, self._env, self._trace.node
        wanted = role or node
        origin = Origin(node, wanted, wanted in branch.guarded)
        role = self._resolve(wanted)
        model, last = env.models[role], messages[-1].get("content") if messages else ""
        key = request_key(env.journal, role, messages, schema, choice, tools)
        asked = branch.call(f'the model call "{str(last)[:80]}"', key)
        branch.keep_deadline(asked)
        repeat = asked.slot[1]
        request = Request(
            messages, schema, repeat, choice, env.ticket, origin, env.clock, tools=tools
        )
        send = partial(model.complete, request)
        if branch.hooks:
            send = partial(branch.with_hooks, "llm", model.name, send, messages=messages, role=role)
        labels = [*choice.labels] if choice else None
        call: dict[str, Any] = {
            "model": model.name,
            "role": role,
            "messages": messages,
            "labels": labels,
        }
        try:
            reply = branch.recall(asked, send)
        except Exception as error:
            self._trace.add("llm", {**call, "error": str(error), "cost": 0.0})
            raise
        call |= {
            "reply": reply.text,
            "finish_reason": reply.finish_reason,
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "cached_tokens": reply.cached_tokens,
            "cost": reply.cost,
            "seconds": reply.seconds,
            "cached": reply.cached,
            "fallback": reply.fallback,
            "note": reply._note or str(reply._failure or ""),
        }
        self._trace.add("llm", call)
        return reply
