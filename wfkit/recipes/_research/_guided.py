"""The guided prompts: each role first takes one small step, and code does the rest.

Where a step gives nothing, the role's agent takes over. Where it gives something that fails its
check, a person does, since a small model that is told of a wrong value gives it again.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from wfkit import Checked, Context, InputError, Tool, WfkitError
from wfkit.agents import Agent, Answer, Placeholders, Step, Subtask, calculate
from wfkit.recipes._research._prompts import CALCULATE, LOOK_UP, PLAN, WRITE, StepPrompt

_MOST_FACTS, _PASSAGES_FROM_EACH = 7, 2
_SUMS = "Work out what the request asks."
_Inputs = Mapping[str, Any]


@dataclass(eq=False, repr=False, kw_only=True)
class GuidedAgent(Agent):
    """An agent that runs its loop only if `step` gives no answer."""

    step: Callable[[Context, Agent, str, _Inputs], Answer | None]

    def run(
        self,
        ctx: Context,
        task: str,
        *,
        inputs: _Inputs | None = None,
        history: Iterable[Mapping[str, Any]] = (),
        placeholders: Placeholders | None = None,
    ) -> Answer:
        answer = self.step(ctx, self, task, inputs or {})
        if answer is None:
            return super().run(ctx, task, inputs=inputs, history=history, placeholders=placeholders)
        ctx.note("answer", agent=self.name, rounds=1, stopped=answer.stopped, reason="")
        return answer


def guided(agent: Agent) -> Agent:
    step = {"researcher": _look_up, "calculator": _calculate, "writer": _write}[agent.name]
    settings = {field.name: getattr(agent, field.name) for field in fields(agent)}
    return GuidedAgent(**settings, step=step)


def _ask(ctx: Context, role: str, prompt: StepPrompt, text: str) -> Checked:
    return ctx.extract(
        text,
        prompt.shape,
        instructions=prompt.instructions,
        examples=prompt.examples,
        role=role,
        tries=1,
    )


def plan(ctx: Context, question: str) -> list[Subtask] | None:
    """A look-up for each fact that the model lists, and then the arithmetic on all of them."""
    listed = _ask(ctx, "planner", PLAN, question)
    lines = (" ".join(fact.split()) for fact in (listed.value["facts"] if listed else ()))
    facts = [fact for fact in dict.fromkeys(lines) if fact not in ("", "sums")]
    if not 0 < len(facts) <= _MOST_FACTS:
        return None
    look_ups = [Subtask(fact, "researcher", fact) for fact in facts]
    return [*look_ups, Subtask("sums", "calculator", _SUMS, after=facts)]


def _look_up(ctx: Context, agent: Agent, task: str, inputs: _Inputs) -> Answer | None:
    """Code searches every source. The model copies the fact, and code finds its passage."""
    query = task.partition("\n")[0]
    hits = []
    for tool in agent.tools:
        if isinstance(tool, Tool) and "query" in tool.schema["properties"]:
            with suppress(WfkitError, OSError):
                hits += ctx.call(tool, query=query)[:_PASSAGES_FROM_EACH]
    if inputs or not hits:
        return None
    passages = "\n".join(f"- {' '.join(hit['text'].split())}" for hit in hits)
    found = _ask(ctx, agent.name, LOOK_UP, f"Passages:\n{passages}\n\nFind: {query}")
    if not (found and (value := found.value["value"])):
        return None
    if (hit := _passage_with(value, hits)) is None:
        return _failed(agent, f"No passage has {value!r:.80}.")
    result = {"value": value, "source": hit.get("document") or hit["url"]}
    search = Step(agent.name, 1, "", "search", {"query": query}, "ok", [hit])
    return Answer(agent.name, value, result, rounds=1, steps=(search,))


def _failed(agent: Agent, problem: str) -> Answer:
    return Answer(agent.name, stopped="rules", problem=problem, rounds=1)


def _passage_with(value: str, hits: Sequence[Mapping[str, str]]) -> Mapping[str, str] | None:
    """The first that has the very words, or else all their numbers."""
    numbers = _numbers(value)
    holding = [hit for hit in hits if numbers <= _numbers(hit["text"])]
    quoted = [hit for hit in holding if _folded(value) in _folded(hit["text"])]
    return next(iter(quoted or (holding if numbers else ())), None)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _numbers(text: str) -> set[float]:
    ungrouped = re.sub(r"(?<=\d),(?=\d{3})", "", _folded(text))
    return set(map(float, re.findall(r"\d+(?:\.\d+)?", ungrouped)))


def _calculate(ctx: Context, agent: Agent, task: str, inputs: _Inputs) -> Answer | None:
    """The model writes the arithmetic, if there is any, and code works it out."""
    question = ctx.state["text"] if task.startswith(_SUMS) else task
    found = _ask(ctx, agent.name, CALCULATE, _with_facts(question, inputs))
    if not found:
        return None
    steps = []
    # A model that has nothing to work out may put the answer's words here.
    for expression in filter(_numbers, dict.fromkeys(found.value["expressions"])):
        try:
            result = ctx.call(calculate, expression=expression)
        except InputError as error:
            return _failed(agent, str(error))
        steps.append(Step(agent.name, 1, "", "calculate", {"expression": expression}, "ok", result))
    sums = [f"{step.arguments['expression']} = {step.result}" for step in steps]
    return Answer(agent.name, "; ".join(sums), {"value": sums}, rounds=1, steps=tuple(steps))


def _write(ctx: Context, agent: Agent, task: str, inputs: _Inputs) -> Answer | None:
    """The model words the answer, and code checks that it made up no number."""
    brief = _with_facts(task, {id_: subtask["result"] for id_, subtask in inputs.items()})
    found = _ask(ctx, agent.name, WRITE, brief)
    if not (found and (answer := found.value["answer"].strip())):
        return None
    known = {round(number, places) for number in _numbers(brief) for places in range(5)}
    if _numbers(answer) - _numbers(brief) - known:
        return _failed(agent, f"Its draft has a number that the facts do not: {answer}")
    return Answer(agent.name, answer, answer, rounds=1)


def _with_facts(question: str, results: _Inputs) -> str:
    lines: list[str] = []
    for name, result in results.items():
        value = "not found" if result["value"] is None else result["value"]
        lines += value if isinstance(value, list) else [f"{name}: {value}"]
    return "\n".join(["Facts:", *(f"- {line}" for line in lines), "", f"Question: {question}"])
