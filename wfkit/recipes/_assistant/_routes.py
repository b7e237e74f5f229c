"""The work of each route. It leaves the state with a `reply`, or with a `problem`."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wfkit import Context, InputError, Tool
from wfkit.agents import Agent, Answer, Placeholders

_Masking = Callable[[Context], Placeholders | None]
_Passage = Mapping[str, str]
_REWORD = (
    "A search for the user's message found no answer. Give a few other key words, in the same "
    "language, that a page with the answer would use."
)
_CHECK = "Decide whether the passages back up the answer to the question."
_VERDICTS = {
    "supported": "the answer gives what was asked for, and the passages say so",
    "unsupported": "the answer says that it does not know, or the passages do not say so",
}


def agent_for(route: str, prompt: str, tools: Sequence[Tool]) -> Agent:
    for tool in tools:
        if not isinstance(tool, Tool):  # The tools of an agent here would escape the binding.
            raise InputError(f"actions cannot hold {tool!r:.60}. Declare each with @wk.tool().")
    is_personal = any("user" in tool.schema.get("properties", ()) for tool in tools)
    bind = {"user": "user"} if is_personal else {}
    # What the user has confirmed stands, and the member of staff who takes over is told of it.
    is_confirmed = all(tool.risky for tool in tools if tool.effects)
    return Agent(route, prompt, tools, bind=bind, keep_effects=is_confirmed)


def by_agent(agent: Agent, masking: _Masking) -> Callable[[Context], str]:
    """A node in which the agent chooses its own tool calls."""
    changes = {tool.name for tool in agent.tools if isinstance(tool, Tool) and tool.effects}

    def serve(ctx: Context) -> str:
        state = ctx.state
        answer = _ask(ctx, agent, state["request"], masking)
        state["done"] = [
            f"{step.tool}: {json.dumps(step.result, ensure_ascii=False, default=str)}"
            for step in answer.steps
            if step.outcome == "ok" and step.tool in changes
        ]
        state.update(answered_by=agent.name, reply=answer.value, problem=answer.problem)
        return "remember" if answer else "escalate"

    return serve


def from_search(writer: Agent, search: Tool, masking: _Masking) -> Callable[[Context], str]:
    """A node in which code searches, the model answers from the hits, and the answer is checked."""

    def serve(ctx: Context) -> str:
        state, placeholders = ctx.state, masking(ctx)
        state["problem"] = "The search found nothing."
        for query in _queries(ctx):
            if not (hits := ctx.call(search, query=query)):
                continue
            hits = placeholders.mask(hits) if placeholders else hits
            passages = "\n\n".join(hit["text"] for hit in hits)
            task = f"Passages:\n{passages}\n\nQuestion: {state['request']}"
            answer = _ask(ctx, writer, task, masking)
            state["problem"] = answer.problem or _doubt(ctx, task, answer.text)
            if not state["problem"]:
                state.update(answered_by=writer.name, reply=f"{answer.text} ({_source(hits)})")
                return "remember"
        return "escalate"

    return serve


def in_context(state: Mapping[str, Any]) -> str:
    """A message such as "close it" means nothing without the exchange before it."""
    before = [f"{message['role']}: {message['content']}" for message in state["history"][-2:]]
    request: str = state["request"]
    return "\n".join([*before, "", "Latest message:", request]) if before else request


def _ask(ctx: Context, agent: Agent, task: str, masking: _Masking) -> Answer:
    state = ctx.state
    limits = {name: ctx.params[name] for name in ("max_rounds", "deadline")}
    return replace(agent, **limits).run(
        ctx,
        task,
        inputs={"memories": state["memories"]} if state["memories"] else None,
        history=state["history"],
        placeholders=masking(ctx),
    )


def _queries(ctx: Context) -> Iterator[str]:
    """The user's own words, and if those fail, the model's."""
    yield ctx.state["request"]
    found = ctx.extract(
        in_context(ctx.state), {"words": str}, instructions=_REWORD, role="reword", tries=1
    )
    if found:
        yield found.value["words"]


def _doubt(ctx: Context, task: str, answer: str) -> str | None:
    text = f"{task}\n\nAnswer: {answer}"
    guess = ctx.classify(text, _VERDICTS, instructions=_CHECK, role="check")
    is_supported = guess.label == "supported"
    if is_supported and ctx.passes(guess.confidence, "answer_threshold", label="supported"):
        return None
    return f"The passages may not back up this draft: {answer}"


def _source(hits: Sequence[_Passage]) -> str:
    return hits[0].get("document") or hits[0]["url"]
