"""The routes on which an agent works. Each leaves the state with a `reply`, or with a `problem`."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wfkit import Context, InputError, Tool
from wfkit.agents import Agent, Answer, Placeholders, Step
from wfkit.recipes._answer_check import doubt_about

SEARCH_ROUTES = ("documents", "web")
Masking = Callable[[Context], Placeholders | None]
"""Gives the placeholders of the run's conversation, or None if nothing is masked."""


def agent_for(route: str, prompt: str, tools: Sequence[Tool]) -> Agent:
    for tool in tools:
        if not isinstance(tool, Tool):  # The tools of an agent here would escape the binding.
            raise InputError(f"actions cannot hold {tool!r:.60}. Declare each with @wk.tool().")
    is_personal = any("user" in tool.schema.get("properties", ()) for tool in tools)
    bind = {"user": "user"} if is_personal else {}
    # What the user has confirmed stands, and the member of staff who takes over is told of it.
    is_confirmed = all(tool.risky for tool in tools if tool.effects)
    return Agent(route, prompt, tools, bind=bind, keep_effects=is_confirmed)


def by_agent(agent: Agent, masking: Masking, guided: bool) -> Callable[[Context], str]:
    """A node in which the agent chooses its own tool calls."""
    tools = [tool for tool in agent.tools if isinstance(tool, Tool)]

    def serve(ctx: Context) -> str:
        state = ctx.state
        limits = {name: ctx.params[name] for name in ("max_rounds", "deadline")}
        task, inputs = state["request"], None
        if state["memories"] and guided:  # A small model responds to what it reads last.
            listed = "\n".join(f"- {memory}" for memory in state["memories"])
            task = f"What I told you earlier:\n{listed}\n\nMy message now: {task}"
        elif state["memories"]:
            inputs = {"memories": state["memories"]}
        placeholders = masking(ctx)
        answer = replace(agent, **limits).run(
            ctx, task, inputs=inputs, history=state["history"], placeholders=placeholders
        )
        state["done"] = changes_made(answer.steps, tools)
        problem = answer.problem
        if answer and agent.name in SEARCH_ROUTES and ctx.params["answer_threshold"] is not None:
            read = list(_texts_read(answer))
            shown = placeholders.mask(read) if placeholders else read
            problem = doubt_about(ctx, in_context(state), answer.value, shown)
        state.update(answered_by=agent.name, reply=answer.value, problem=problem)
        return "escalate" if problem else "remember"

    return serve


def changes_made(steps: Sequence[Step], tools: Sequence[Tool]) -> list[str]:
    changing = {tool.name for tool in tools if tool.effects}
    return [
        f"{step.tool}: {json.dumps(step.result, ensure_ascii=False, default=str)}"
        for step in steps
        if step.outcome == "ok" and step.tool in changing
    ]


def _texts_read(answer: Answer) -> Iterator[str]:
    """A search gives a list of passages, and reading a document gives one page."""
    for step in answer.steps:
        if step.outcome == "ok":
            found = step.result if isinstance(step.result, list) else [step.result]
            yield from (passage["text"] for passage in found)


def in_context(state: Mapping[str, Any]) -> str:
    """A message such as "close it" means nothing without the exchange before it."""
    before = [f"{message['role']}: {message['content']}" for message in state["history"][-2:]]
    request: str = state["request"]
    return "\n".join([*before, "", "Latest message:", request]) if before else request
