"""The guided prompts: each role first takes one small step, and code does the rest.

Where a step gives nothing that passes its check, the role's agent takes over.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from wfkit import Checked, Context, InputError, Tool, WfkitError
from wfkit.agents import Agent, Answer, Step, Subtask, calculate
from wfkit.recipes._research._prompts import CALCULATE, LOOK_UP, PLAN, WRITE, StepPrompt

_MOST_FACTS, _PASSAGES_FROM_EACH = 7, 3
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
    ) -> Answer:
        if answer := self.step(ctx, self, task, inputs or {}):
            ctx.note("answer", agent=self.name, rounds=1, stopped=None, reason="")
            return answer
        return super().run(ctx, task, inputs=inputs, history=history)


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
    searches: list[Step] = []
    for tool in agent.tools:
        if isinstance(tool, Tool) and "query" in tool.schema["properties"]:
            with suppress(WfkitError, OSError):
                hits = ctx.call(tool, query=query)[:_PASSAGES_FROM_EACH]
                searches.append(Step(agent.name, 1, "", tool.name, {"query": query}, "ok", hits))
    hits = [hit for search in searches for hit in search.result]
    if inputs or not hits:
        return None
    passages = "\n".join(f"- {' '.join(hit['text'].split())}" for hit in hits)
    found = _ask(ctx, agent.name, LOOK_UP, f"Passages:\n{passages}\n\nFind: {query}")
    value = found.value["value"] if found else None
    if not (value and (hit := _passage_with(value, hits))):
        return None
    result = {"value": value, "source": hit.get("document") or hit["url"]}
    return Answer(agent.name, value, result, rounds=1, steps=tuple(searches))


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
    try:
        sums = [f"{e} = {ctx.call(calculate, expression=e)}" for e in found.value["expressions"]]
    except InputError:
        return None
    return Answer(agent.name, "; ".join(sums), {"value": sums}, rounds=1)


def _write(ctx: Context, agent: Agent, task: str, inputs: _Inputs) -> Answer | None:
    results = {id_: subtask["result"] for id_, subtask in inputs.items()}
    found = _ask(ctx, agent.name, WRITE, _with_facts(task, results))
    answer = found.value["answer"].strip() if found else ""
    return Answer(agent.name, answer, answer, rounds=1) if answer else None


def _with_facts(question: str, results: _Inputs) -> str:
    lines = []
    for name, result in results.items():
        value = "not found" if result["value"] is None else result["value"]
        lines += value if isinstance(value, list) else [f"{name}: {value}"]
    return "\n".join(["Facts:", *(f"- {line}" for line in lines), "", f"Question: {question}"])
