"""A support assistant. Each phase is a node, and each route's agent sees only its own tools."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

import wfkit as wk
from wfkit import END, Context, InputError, Tool, Workflow
from wfkit.agents import AuditTrail, Memory, Placeholders, document_tools, web_search
from wfkit.recipes._assistant import _guided_prompts, _prompts
from wfkit.recipes._assistant._acting import by_one_tool
from wfkit.recipes._assistant._helpdesk import (
    AUDIT,
    MEMORY,
    copy_of,
    mail_tool,
    set_up,
    ticket_tools,
)
from wfkit.recipes._assistant._quoting import by_quoting
from wfkit.recipes._assistant._readings import chosen, question, readings_of, routes_as_readings
from wfkit.recipes._assistant._remembering import has_trigger, is_worth_keeping
from wfkit.recipes._assistant._routes import SEARCH_ROUTES, Masking, agent_for, by_agent, in_context
from wfkit.recipes._mail import Smtp, send_mail

_Path = str | os.PathLike[str]
_MOST_CLARIFICATIONS, _MOST_TURNS, _STEPS_IN_A_TURN = 2, 50, 16
_LONGEST_REPLY, _LONGEST_FACT = 4000, 1000
_WITHHELD = "(This message was passed to a member of staff.)"


def assistant(
    folder: _Path = "wfkit-out/assistant",
    *,
    documents: _Path | None = None,
    web: _Path | None = None,
    actions: Sequence[Tool] = ticket_tools,
    rules: Iterable[Callable[[str], str | bool | None]] = (),
    mask: bool = True,
    threshold: float = 0.6,
    embed: str | None = None,
    smtp: Smtp | None = None,
    moderate: bool = False,
    prompts: Literal["standard", "guided"] = "standard",
    remember: Literal["model", "phrases"] | None = None,
) -> Workflow:
    """Route a user's message to documents, the web, an action or chat, and reply.

    folder: where it keeps tickets.db, memory.db, audit.db and the outbox.
    documents, web: a folder of documents; a SearXNG address. Without one, its route is left out.
    actions: the tools of the route "action". Code fills in any argument named `user`.
    rules: checks of each reply, such as `wk.agents.blocked(...)`. One that fails calls a person.
    mask: whether personal data is masked for the model, in replies, in memory and in the audit
        trail. Tools get the real values.
    embed: an embedding model, to search documents and memories by meaning.
    smtp: the server for `send_mail`, which it adds to the actions. Without one, that tool writes
        to the outbox.
    moderate: whether a model checks messages and replies for harmful content.
    prompts: with "guided", the model makes one small decision at a time, from examples. Replies
        quote the documents, or the result of one tool.
    remember: what decides that a message is worth remembering: a model, or phrases such as
        "I prefer", which cost no call. By default it is a model with the guided prompts.

    The state has `text` and `user`. With `turns` above 1, the run waits for further messages.
    """
    if prompts not in ("standard", "guided"):
        raise InputError(f'prompts is "standard" or "guided", not {prompts!r:.40}.')
    if remember not in ("model", "phrases", None):
        raise InputError(f'remember is "model" or "phrases", not {remember!r:.40}.')
    home, guided = Path(folder).expanduser().absolute(), prompts == "guided"
    model_remembers = remember == "model" if remember else guided
    gates = _gates(guided, model_remembers, moderate)
    wording = _guided_prompts if guided else _prompts
    flow = Workflow(
        "assistant",
        {"threshold": threshold, "max_rounds": 10, "deadline": 30} | gates,
        max_steps=_MOST_TURNS * _STEPS_IN_A_TURN,
        world=home,
        sandbox=lambda _: copy_of(home),
    )
    offered = {
        "documents": document_tools(documents, embed=embed) if documents else None,
        "web": [web_search(web)] if web else None,
        "action": _with_mail(actions, home, smtp) or None,
        "chat": [],
    }
    tools = {name: own for name, own in offered.items() if own is not None}
    if len(tools) < 2:
        raise InputError("The assistant needs documents, web or actions.")

    def masking(ctx: Context) -> Placeholders | None:
        if not mask:
            return None
        state, is_new = ctx.state, "placeholders" not in ctx.state
        placeholders = Placeholders(state.setdefault("placeholders", {}), numbered=guided)
        if is_new:  # What came masked must not be taken for a value that is seen later.
            placeholders.mask([state["history"], state.get("request")])
        return placeholders

    def screened(ctx: Context, text: object) -> str:
        placeholders = masking(ctx)
        return str(placeholders.mask(str(text)) if placeholders else text)

    servers = {name: _server(name, own, masking, guided) for name, own in tools.items()}
    set_up(home)
    flow.hooks.append(AuditTrail(home / AUDIT, mask=mask).hook)
    memory = Memory(
        lambda world: world / MEMORY, threshold="recall_threshold", embed=embed, mask=mask
    )
    abilities = ", ".join(tool.name.replace("_", " ") for tool in tools.get("action", ()))
    routing: _prompts.Classification = wording.ROUTING.among(tools, actions=abilities)
    checks = [_fits, *rules]

    @flow.node(to="moderate" if moderate else "recall")
    def receive(ctx: Context) -> None:
        state = ctx.state
        for key in ("text", "user"):
            if state.get(key) is None or not str(state[key]).strip():
                raise InputError(f'The assistant needs "{key}" in the state.')
        if str(state.get("turns") or 1) not in map(str, range(1, _MOST_TURNS + 1)):
            raise InputError(f"turns is from 1 to {_MOST_TURNS}, not {state['turns']!r:.40}.")
        state.setdefault("history", [])
        state.update(request=screened(ctx, state["text"]), turns=int(state.get("turns") or 1))
        state.update(memories=[], clarifications=0, done=[], reply=None, problem=None)
        state["withheld"] = moderate

    def is_stopped(ctx: Context, what: str, text: str) -> bool:
        if problem := moderate and wk.agents.moderate(ctx, text, "safety_threshold"):
            ctx.state["problem"] = f"The check for harmful content stopped {what}. {problem}"
        return bool(problem)

    if moderate:

        @flow.node(to=["recall", "escalate"], name="moderate", on_error="escalate")
        def moderate_message(ctx: Context) -> str:
            ctx.state["withheld"] = is_stopped(ctx, "the message", ctx.state["request"])
            return "escalate" if ctx.state["withheld"] else "recall"

    @flow.node(to="route", optional=True)
    def recall(ctx: Context) -> None:
        look_up = memory.search if guided else memory.recall
        ctx.state["memories"] = look_up(ctx, ctx.state["request"])

    @flow.node(to=[*tools, "clarify", "escalate"], on_error="escalate")
    def route(ctx: Context) -> str:
        guess = routing.ask(ctx, in_context(ctx.state))
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        if guess.label and ctx.passes(guess.confidence):
            return guess.label
        if ctx.state["clarifications"] < _MOST_CLARIFICATIONS:
            return "clarify"
        ctx.state["problem"] = "The message is still unclear after two questions."
        return "escalate"

    @flow.node(to=[*tools, "route", *(["escalate"] if moderate else [])], on_error="escalate")
    def clarify(ctx: Context) -> str:
        state = ctx.state
        readings = state["readings"] = (
            routes_as_readings(state["request"], tools)
            if guided
            else readings_of(ctx, in_context(state), routing.labels, checks)
        )
        asked = question(state["request"], readings)
        if is_stopped(ctx, "a question to the user", asked):
            return "escalate"
        answer = screened(ctx, ctx.ask_human(asked))
        ctx.note("turn")  # The user has spoken, so coming to `route` again is no loop.
        reading = chosen(answer, readings)
        state["clarifications"] += 1
        if not (guided and reading):  # The name of a route would only mislead the search.
            state["request"] += f"\n({reading['meaning'] if reading else answer})"
        if reading is None:
            state["withheld"] = is_stopped(ctx, "the message", state["request"])
            return "escalate" if state["withheld"] else "route"
        state["label"] = reading["route"]
        return reading["route"]

    for name, serve in servers.items():
        flow.node(["remember", "escalate"], name=name, on_error="escalate")(serve)

    @flow.node(to="guard", name="remember", optional=True)
    def remember_facts(ctx: Context) -> None:
        said, done = str(ctx.state["text"]).strip(), ctx.state["done"]
        keep = is_worth_keeping(ctx) if model_remembers else has_trigger(ctx)
        for fact in [said, *done] if keep else done:
            memory.remember(ctx, (wk.mask(fact) if mask else fact)[:_LONGEST_FACT])

    @flow.node(to=["reply", "escalate"], on_error="escalate" if moderate else None)
    def guard(ctx: Context) -> str:
        if problem := ctx.repair(lambda _: ctx.state["reply"], rules=checks, tries=1).problem:
            ctx.note("guard", problem=problem)
            ctx.state["problem"] = f"A guard stopped the reply. {problem}"
        elif not is_stopped(ctx, "the reply", ctx.state["reply"]):
            return "reply"
        ctx.state["reply"] = None
        return "escalate"

    @flow.node(to="reply")
    def escalate(ctx: Context) -> None:
        state = ctx.state
        state["reply"] = None  # If a guard failed, its draft is still here.
        state["answered_by"], problem = "person", state["problem"] or [*ctx.errors.values()][-1]
        lines = [f"Please take over. {problem}", *(f"Done: {done}" for done in state["done"])]
        state["reply"] = str(ctx.ask_human("\n".join([*lines, "", in_context(state)])))

    @flow.node(to=["receive", END])
    def reply(ctx: Context) -> str:
        state = ctx.state
        by_staff = state["answered_by"] == "person"
        said = {
            # A later turn must not show the model what the check did not pass.
            "user": _WITHHELD if state.get("withheld") else state["request"],
            "assistant": screened(ctx, state["reply"]) if by_staff else state["reply"],
        }
        state["history"] += [{"role": role, "content": text} for role, text in said.items()]
        if state["turns"] == 1 or not (text := str(ctx.ask_human(state["reply"])).strip()):
            return END
        ctx.note("turn")
        state.update(text=text, turns=state["turns"] - 1)
        return "receive"

    return flow


def _server(
    route: str, tools: Sequence[Tool], masking: Masking, guided: bool
) -> Callable[[Context], str]:
    if guided and route in SEARCH_ROUTES:
        return by_quoting(route, tools[0], masking)
    if guided and route == "action":
        return by_one_tool(tools, masking)
    duties = _guided_prompts.DUTIES if guided else _prompts.DUTIES
    return by_agent(agent_for(route, duties[route], tools), masking, guided)


def _gates(guided: bool, model_remembers: bool, moderate: bool) -> dict[str, float | None]:
    """The thresholds of the model's decisions, apart from the route."""
    gates: dict[str, float | None] = (
        {"answer_threshold": 0.6, "tool_threshold": 0.6}
        if guided
        else {"answer_threshold": None, "recall_threshold": 0.0}
    )
    if model_remembers:
        gates["remember_threshold"] = 0.6
    if moderate:
        gates["safety_threshold"] = 0.6
    return gates


def _with_mail(actions: Sequence[Tool], home: Path, smtp: Smtp | None) -> list[Tool]:
    tools = list(actions)
    if smtp and send_mail not in tools:
        tools.append(send_mail)
    return [mail_tool(home, smtp) if tool is send_mail else tool for tool in tools]


def _fits(reply: str) -> str | None:
    return f"It is over {_LONGEST_REPLY:,} characters." if len(reply) > _LONGEST_REPLY else None
