"""A support assistant. Each phase is a node, and each route's agent sees only its own tools."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import wfkit as wk
from wfkit import END, Context, InputError, Tool, Workflow
from wfkit.agents import Agent, AuditTrail, Memory, document_tools, web_search
from wfkit.recipes._helpdesk import AUDIT, MEMORY, TICKET_TOOLS, copy_of, set_up
from wfkit.recipes._readings import chosen, question, readings_of

_Path = str | os.PathLike[str]
_ROUTES = {
    "documents": "a question about our own products, prices, rules or how to do something",
    "web": "a question about the outside world, such as news or other companies",
    "action": "looking at, opening or changing the user's own tickets or records",
    "chat": "greetings, thanks, small talk, or things to remember or recall about the user",
}
_PROMPT = "You are a support assistant. Answer briefly, in the user's language. "
_DUTIES = {
    "documents": "Answer from our documents alone, and name the one you used.",
    "web": "Answer from a web search alone, and give the address of the page you used.",
    "action": "Use the tools to do what the user asks. The system asks them to confirm, so you "
    "need not. Say that something is done only if a tool's result shows it.",
    "chat": "You have no tools here, so promise no action.",
}
_ROUTE = "Decide what the user's latest message asks for."
_WORTH_KEEPING = re.compile(
    r"(?<!you )\bremember\b|\bi prefer\b|\bcall me\b|\bmy name is\b|记住|我喜欢|我习惯|叫我",
    re.IGNORECASE,
)
_MOST_CLARIFICATIONS, _MOST_TURNS, _STEPS_IN_A_TURN = 2, 50, 12
_LONGEST_REPLY, _LONGEST_FACT = 4000, 1000


def assistant(
    folder: _Path = "wfkit-out/assistant",
    *,
    documents: _Path | None = None,
    web: _Path | None = None,
    actions: Sequence[Tool] = TICKET_TOOLS,
    rules: Iterable[Callable[[str], str | bool | None]] = (),
    mask: bool = True,
    threshold: float = 0.6,
    embed: str | None = None,
) -> Workflow:
    """Route a user's message to documents, the web, an action or chat, and reply.

    folder: where it keeps tickets.db, memory.db and audit.db.
    documents, web: a folder of documents; a SearXNG address. Without one, its route is left out.
    actions: the tools of the route "action". Code fills in any argument named `user`.
    rules: checks of each reply, such as `wk.agents.blocked(...)`. One that fails calls a person.
    mask: whether personal data is masked for the model, in replies and in what is stored.
    embed: an embedding model, to search documents and memories by meaning.

    The state has `text` and `user`. With `turns` above 1, the run waits for further messages.
    """
    home = Path(folder).expanduser().absolute()
    flow = Workflow(
        "assistant",
        {"threshold": threshold, "max_rounds": 10, "deadline": 30},
        max_steps=_MOST_TURNS * _STEPS_IN_A_TURN,
        world=home,
        sandbox=lambda _: copy_of(home),
    )
    tools = {
        "documents": document_tools(documents, embed=embed) if documents else None,
        "web": [web_search(web)] if web else None,
        "action": list(actions) or None,
        "chat": [],
    }
    agents = {name: _agent(name, own, mask) for name, own in tools.items() if own is not None}
    if len(agents) < 2:
        raise InputError("The assistant needs documents, web or actions.")
    set_up(home)
    flow.hooks.append(AuditTrail(home / AUDIT, mask=mask).hook)
    memory = Memory(lambda world: world / MEMORY, embed=embed, mask=mask)
    screened, checks = wk.mask if mask else str, [_fits, *rules]
    routes = {name: _ROUTES[name] for name in agents}

    @flow.node(to="recall")
    def receive(ctx: Context) -> None:
        state = ctx.state
        for key in ("text", "user"):
            if state.get(key) is None or not str(state[key]).strip():
                raise InputError(f'The assistant needs "{key}" in the state.')
        if str(state.get("turns") or 1) not in map(str, range(1, _MOST_TURNS + 1)):
            raise InputError(f"turns is from 1 to {_MOST_TURNS}, not {state['turns']!r:.40}.")
        state.setdefault("history", [])
        state.update(request=screened(str(state["text"])), turns=int(state.get("turns") or 1))
        state.update(memories=[], clarifications=0, done=[], reply=None, problem=None)

    @flow.node(to="route", optional=True)
    def recall(ctx: Context) -> None:
        ctx.state["memories"] = memory.recall(ctx, ctx.state["request"])

    @flow.node(to=[*agents, "clarify", "escalate"], on_error="escalate")
    def route(ctx: Context) -> str:
        guess = ctx.classify(_in_context(ctx.state), routes, instructions=_ROUTE)
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        if guess.label and ctx.passes(guess.confidence):
            return guess.label
        if ctx.state["clarifications"] < _MOST_CLARIFICATIONS:
            return "clarify"
        ctx.state["problem"] = "The message is still unclear after two questions."
        return "escalate"

    @flow.node(to=[*agents, "route"], on_error="escalate")
    def clarify(ctx: Context) -> str:
        state = ctx.state
        readings = state["readings"] = readings_of(ctx, _in_context(state), routes, checks)
        answer = screened(str(ctx.ask_human(question(state["request"], readings))))
        ctx.note("turn")  # The user has spoken, so coming to `route` again is no loop.
        reading = chosen(answer, readings)
        state["clarifications"] += 1
        state["request"] += f"\n({reading['meaning'] if reading else answer})"
        if reading is None:
            return "route"
        state["label"] = reading["route"]
        return reading["route"]

    for name, agent in agents.items():
        flow.node(["remember", "escalate"], name=name, on_error="escalate")(_serving(agent))

    @flow.node(to="guard", optional=True)
    def remember(ctx: Context) -> None:
        said = str(ctx.state["text"]).strip()
        keep = _WORTH_KEEPING.search(said) and not said.endswith(("?", "？"))
        for fact in [said, *ctx.state["done"]] if keep else ctx.state["done"]:
            memory.remember(ctx, screened(fact)[:_LONGEST_FACT])

    @flow.node(to=["reply", "escalate"])
    def guard(ctx: Context) -> str:
        if problem := ctx.repair(lambda _: ctx.state["reply"], rules=checks, tries=1).problem:
            ctx.note("guard", problem=problem)
            ctx.state.update(reply=None, problem=f"A guard stopped the reply. {problem}")
        return "escalate" if problem else "reply"

    @flow.node(to="reply")
    def escalate(ctx: Context) -> None:
        state = ctx.state
        state["answered_by"], problem = "person", state["problem"] or [*ctx.errors.values()][-1]
        lines = [f"Please take over. {problem}", *(f"Done: {done}" for done in state["done"])]
        state["reply"] = str(ctx.ask_human("\n".join([*lines, "", _in_context(state)])))

    @flow.node(to=["receive", END])
    def reply(ctx: Context) -> str:
        state = ctx.state
        said = {"user": state["request"], "assistant": screened(state["reply"])}
        state["history"] += [{"role": role, "content": text} for role, text in said.items()]
        if state["turns"] == 1 or not (text := str(ctx.ask_human(state["reply"])).strip()):
            return END
        ctx.note("turn")
        state.update(text=text, turns=state["turns"] - 1)
        return "receive"

    return flow


def _agent(name: str, tools: list[Tool], mask: bool) -> Agent:
    for tool in tools:
        if not isinstance(tool, Tool):  # The tools of an agent here would escape the binding.
            raise InputError(f"actions cannot hold {tool!r:.60}. Declare each with @wk.tool().")
    is_personal = any("user" in tool.schema.get("properties", ()) for tool in tools)
    bind = {"user": "user"} if is_personal else {}
    return Agent(name, _PROMPT + _DUTIES[name], tools, bind=bind, mask=mask)


def _serving(agent: Agent) -> Callable[[Context], str]:
    changes = {tool.name for tool in agent.tools if isinstance(tool, Tool) and tool.effects}

    def serve(ctx: Context) -> str:
        state = ctx.state
        limits = {name: ctx.params[name] for name in ("max_rounds", "deadline")}
        answer = replace(agent, **limits).run(
            ctx,
            state["request"],
            inputs={"memories": state["memories"]} if state["memories"] else None,
            history=state["history"],
        )
        state["done"] = [
            f"{step.tool}: {json.dumps(step.result, ensure_ascii=False, default=str)}"
            for step in answer.steps
            if step.outcome == "ok" and step.tool in changes
        ]
        state.update(answered_by=agent.name, reply=answer.value, problem=answer.problem)
        return "remember" if answer else "escalate"

    return serve


def _in_context(state: Mapping[str, Any]) -> str:
    """A message such as "close it" means nothing without the exchange before it."""
    before = [f"{message['role']}: {message['content']}" for message in state["history"][-2:]]
    request: str = state["request"]
    return "\n".join([*before, "", "Latest message:", request]) if before else request


def _fits(reply: str) -> str | None:
    return f"It is over {_LONGEST_REPLY:,} characters." if len(reply) > _LONGEST_REPLY else None
