"""`wfkit check`: a few tiny requests that show which options a model needs."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from textwrap import fill
from typing import Annotated, Any, NamedTuple

import wfkit as wk
from wfkit._errors import BadSetUp, ModelError, ModelUnavailable, printable
from wfkit.cli._flags import AsJson, BaseUrl, ModelOptions, flag, pairs

_Options = dict[str, Any]
_TICKET = "I was charged twice. Please refund me."
# A small model may ramble in its reason until it is cut off, and yet give the label alone.
_OUTPUTS: Sequence[_Options] = (
    {},
    {"reply": "label"},
    {"output": "json_object"},
    {"output": "text"},
)
_TOOL_SETTINGS: Sequence[_Options] = (
    {},
    {"reasoning_effort": "none"},
    {"api": "responses"},
    {"actions": "json"},
)


class _Feature(NamedTuple):
    """Whether one thing works on a model, and with which options or why not."""

    works: bool
    detail: str


def check_command(
    model: Annotated[str, flag("SPEC", "The model, such as openai:NAME.")],
    base_url: BaseUrl = None,
    option: ModelOptions = None,
    as_json: AsJson = False,
) -> None:
    """Try a model's output modes, logprobs, tools and price, and print the options to use."""
    from wfkit.models._registry import kind_of

    checker = _ModelChecker(model, base_url, pairs(option, "--option"))
    on_server = kind_of(model).on_server
    features = {"output": checker.first_working(_label_problem, _OUTPUTS if on_server else [{}])}
    if not features["output"].works:
        raise BadSetUp(f"{model} gave no label. {features['output'].detail}")
    if on_server:
        features["logprobs"] = checker.first_working(_logprob_problem, [{"confidence": "logprobs"}])
    if checker.build().can_write:
        settings = _TOOL_SETTINGS if on_server else [{}, {"actions": "json"}]
        features["tools"] = checker.first_working(_tool_problem, settings)
    features["price"] = checker.price()
    if as_json:
        found = {name: feature._asdict() for name, feature in features.items()}
        print(json.dumps({"format": 1, "model": model, **found, "options": checker.found}))
        return
    for name, (works, detail) in features.items():
        line = f"{name:9} {'yes' if works else 'no':4} {detail}"
        print(printable(fill(line, 100, subsequent_indent=" " * 15)))
    flags = " ".join(f"--option {shlex.quote(pair)}" for pair in _spelt(checker.found))
    print(f"\nAdd these options: {flags}" if flags else "\nNo further --option is needed.")


@dataclass
class _ModelChecker:
    """Tries options on one model, and keeps those that work for the later tries."""

    spec: str
    base_url: str | None
    given: _Options
    found: _Options = field(default_factory=dict)

    def build(self, **trial: Any) -> wk.Model:
        # A cached reply or a fallback's would say nothing about the server as it is now.
        options: _Options = {"base_url": self.base_url} | self.given | self.found | trial
        options.update(cache=False, fallback=None)
        return wk.model(self.spec, **options)

    def first_working(
        self, problem_of: Callable[[wk.Model], str], trials: Sequence[_Options]
    ) -> _Feature:
        problems = []
        for trial in trials:
            try:
                llm = self.build(**trial)
                problem = problem_of(llm)
                if not problem and "api" in trial:
                    problem = _label_problem(llm)
            except (ModelError, wk.InputError) as error:
                # A bad key or address shows in a first try. Later ones may just lack a feature.
                is_hopeless = isinstance(error, ModelUnavailable | wk.InputError)
                if not trial and is_hopeless and not isinstance(error, BadSetUp):
                    raise
                problem = str(error)
            if not problem:
                self.found |= {k: v for k, v in trial.items() if self.given.get(k) != v}
                return _Feature(True, ", ".join(_spelt(trial)) or "With the options as they are")
            problems.append(problem)
        return _Feature(False, problems[0])

    def price(self) -> _Feature:
        llm = self.build()
        _, call = _classified(llm)
        if call["cost"] is not None:
            cost = f"One tiny classification cost {call['cost']:.6f} {llm._traits.currency or ''}"
            return _Feature(True, " ".join([f"{cost.strip()}.", *llm._notes]))
        if call["input_tokens"] is None or call["output_tokens"] is None:
            return _Feature(False, "It reports no token counts, so no budget can be kept.")
        return _Feature(False, "None is listed. Give the price per million tokens: --price IN,OUT.")


def _spelt(options: _Options) -> list[str]:
    return [f"{name}={value}" for name, value in options.items()]


def _classified(llm: wk.Model) -> tuple[wk.Guess, dict[str, Any]]:
    """The guess for one ticket, and the trace of its last call."""
    flow = wk.Workflow("check")

    @flow.node()
    def classify(ctx: wk.Context) -> None:
        ctx.state["guess"] = ctx.classify(ctx.state["text"], ["refund", "password"])

    run = flow.run({"text": _TICKET}, llm=llm)
    if run.exception:
        raise run.exception
    return run.state["guess"], [dict(e.data) for e in run.events if e.kind == "llm"][-1]


def _label_problem(llm: wk.Model) -> str:
    guess, _ = _classified(llm)
    return "" if guess.label else guess.reason or "It gave no label."


def _logprob_problem(llm: wk.Model) -> str:
    guess, _ = _classified(llm)
    if guess.confidence is None:
        return "The server sent none for the label. Keep to the stated confidence, or use votes."
    return ""


def _tool_problem(llm: wk.Model) -> str:
    asked = []

    @wk.tool()
    def order_status(order_id: str) -> str:
        """The status of an order."""
        asked.append(order_id)
        return "shipped"

    # The second round shows whether the server takes a tool's result back.
    agent = wk.Agent("clerk", "Use a tool to answer the question.", [order_status], max_rounds=2)
    run = wk.Workflow("check").chain(agent).run({"text": "Status of order B42 please"}, llm=llm)
    # An agent that runs out of rounds says something of the model's skill, not of the server.
    if isinstance(run.exception, ModelError):
        raise run.exception
    return "" if asked else "The model called no tool."
