"""The graph of triage."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

from wfkit import Context, Guess, InputError, TicketField, Workflow
from wfkit.recipes._triage._details import MissingDetails, Needs
from wfkit.recipes._triage._documents import DocumentAnswers
from wfkit.recipes._triage._fields import FieldReview, likeliest_first
from wfkit.recipes._triage._replies import (
    EVEN_ODDS,
    check_reply,
    handle_refund,
    only_route,
    write_reply,
)
from wfkit.recipes._triage._ticket import column, hand_over

_CHEAP_THRESHOLD = 0.95


def _flagged_as_verified(state: Mapping[str, Any]) -> bool:
    flag = column(state, "sender_verified", default=True)
    return str(flag).strip().lower() in ("true", "yes", "1", "1.0", "是")


def triage(
    labels: Iterable[str] | Mapping[str, str | None],
    routes: Mapping[str, str] | None = None,
    *,
    out_of_scope: str | None = None,
    threshold: float = 0.6,
    refund_route: str | None = "refund",
    refund_limit: float = 200,
    refund_threshold: float = 0.6,
    reply_threshold: float = EVEN_ODDS,
    verify: Callable[[Mapping[str, Any]], bool] = _flagged_as_verified,
    cascade: bool = False,
    instructions: str | None = None,
    reply: bool = True,
    fields: Mapping[str, Any] | Iterable[TicketField] | None = None,
    documents: str | os.PathLike[str] | None = None,
    document_routes: Iterable[str] | None = None,
    embed: str | None = None,
    answer_threshold: float = 0.6,
    needs: Needs | None = None,
    details_threshold: float = 0.6,
) -> Workflow:
    """Receive, verify, classify, gate, handle, check and archive a ticket.

    labels: the names, or a mapping from each to its description.
    routes: label to route. A label that is left out is its own route.
    out_of_scope: a label that always goes to a person.
    refund_route: the route on which refunds are decided, up to `refund_limit` in `amount`.
    refund_threshold: the confidence that a proposal to approve a refund needs. It is apart from
        `threshold`, which is tuned on labels, and perhaps for another model.
    reply_threshold: the confidence that a reply's passed check needs. A pass that states none
        counts as 0.5, so it stands at the default and at nothing stricter.
    verify: whether the sender is who they claim to be. By default it reads `sender_verified`,
        and accepts a ticket that has no such field.
    cascade: ask the model for role "cheap" first, and the "classify" model only if the cheap one's
        confidence is under the parameter "cheap_threshold".
    instructions: your own words for the model, above the list of labels.
    reply: False only routes. Nothing is drafted or checked, and no refund is decided.
    fields: more to predict, such as {"priority": ["P1", "P2"]}. In place of a list, a field may
        have {"ordered": [...]} or {"tags": [...]}. Each gets the parameter NAME_threshold, which
        is "threshold" while it is None, and a person is asked only about the doubtful ones.
    documents: a folder to answer from, with citations. `embed` is as for `document_tools`.
    document_routes: the routes that answer from it. By default, all but the refund route.
    answer_threshold: the confidence needed that the cited passages support an answer.
    needs: by label, the details that the customer is asked for if the ticket lacks them. Give
        their names, or map each name to the words to ask with, or to {"en": WORDS, "zh": WORDS,
        "pattern": REGEX}, of which any may be left out. Code alone finds a detail with a pattern.
    details_threshold: the confidence needed that words which a model has found are the detail.

    The model's roles are "classify", "write" and "check". Each node lists the keys it may write.
    """
    if isinstance(labels, str):
        raise InputError(f"triage takes a list of labels, not the text {labels!r}.")
    described = (
        dict(labels)
        if isinstance(labels, Mapping)
        else dict.fromkeys(sorted(set(map(_as_label, labels))))
    )
    described.pop("", None)  # It is the label of unlabelled tickets.
    if not described:
        raise InputError("triage needs at least one label.")
    if out_of_scope is not None:
        described.setdefault(out_of_scope)
    table = {label: label for label in described} | dict(routes or {})
    branches = {
        table[label]: f"handle:{table[label]}" for label in described if label != out_of_scope
    }
    handlers = list(branches.values())
    answered = _answered_routes(documents, document_routes, [*branches], refund_route, reply)
    answers = DocumentAnswers(documents, embed) if documents else None
    wanted = MissingDetails(needs, [x for x in described if x != out_of_scope]) if needs else None
    # Where a ticket may go once its label and its fields are settled.
    starts = [*handlers, "details"] if wanted else handlers
    taken = [*(answers.names if answers else ()), *(wanted.names if wanted else ())]
    extra = FieldReview(fields, taken)
    params = {"threshold": threshold, "refund_limit": refund_limit, **extra.params}
    params |= {"refund_threshold": refund_threshold, "reply_threshold": reply_threshold}
    if cascade:
        params["cheap_threshold"] = _CHEAP_THRESHOLD
    if answers:
        params["answer_threshold"] = answer_threshold
    if wanted:
        params["details_threshold"] = details_threshold
    first = "screen" if cascade else "classify"
    steps = 20 + len(extra.nodes) + (wanted.steps if wanted else 0)
    flow = Workflow("triage", params, max_steps=steps, routes=table)
    flow.labels, flow.fields = tuple(described), extra.fields
    opinion = ["label", "confidence", "reason", "alternatives", *extra.keys]

    def handler(ctx: Context) -> str:
        return branches[ctx.state["route"]]

    def destination(ctx: Context) -> str:
        label = ctx.state["label"]
        if label == out_of_scope:
            return "archive"
        return "details" if wanted and label in wanted.by_label else handler(ctx)

    def assign(ctx: Context, label: str) -> str:
        ctx.state["route"] = table[label]
        return extra.next_node(ctx) or destination(ctx)

    def decide(ctx: Context, question: str) -> str:
        # Before a model has answered, any label in the state came with the ticket.
        guessed = ctx.state.get("label") if "confidence" in ctx.state else None
        options = likeliest_first(described, guessed, ctx.state.get("alternatives"))
        ctx.state["label"] = ctx.ask_human(question, options)
        return assign(ctx, ctx.state["label"])

    def ask(ctx: Context, role: str) -> Guess:
        text = ctx.state["text"]
        return ctx.classify(
            text, described, instructions=instructions, role=role, fields=extra.fields or None
        )

    def keep(ctx: Context, guess: Guess) -> None:
        ctx.state.update(label=guess.label, confidence=guess.confidence, reason=guess.reason)
        if guess.alternatives:
            ctx.state["alternatives"] = list(guess.alternatives)
        extra.keep(ctx, guess)

    @flow.node(to=["verify", "escalate"], writes=["escalation", "rewrites", *extra.keys])
    def receive(ctx: Context) -> str:
        ctx.state["rewrites"] = 0
        extra.begin(ctx)
        text = ctx.state["text"]
        return "verify" if text and text.strip() else hand_over(ctx, "The ticket has no text.")

    @flow.node(to=[first, "escalate"], name="verify", writes="escalation")
    def verify_sender(ctx: Context) -> str:
        return first if verify(ctx.state) else hand_over(ctx, "The sender is not verified.")

    def screen(ctx: Context) -> str:
        # A threshold that no confidence can reach turns this stage off, and saves its call.
        if ctx.passes(1, "cheap_threshold"):
            guess = ask(ctx, "cheap")
            label, score = guess.label, guess.confidence
            if (
                label
                and label != out_of_scope
                and ctx.passes(score, "cheap_threshold", label=label)
                and all(
                    ctx.passes(field.confidence, "cheap_threshold", label=label)
                    for field in (guess.fields or {}).values()
                )
            ):
                keep(ctx, guess)
                extra.gate(ctx, "cheap_threshold")
                return assign(ctx, label)
        return "classify"

    if cascade:
        flow.node([*(extra.nodes or starts), "classify"], writes=[*opinion, "route"])(screen)

    @flow.node(to="gate", writes=opinion)
    def classify(ctx: Context) -> None:
        keep(ctx, ask(ctx, "classify"))

    @flow.node(to=[*(extra.nodes or starts), "review"], writes=["route", *extra.keys])
    def gate(ctx: Context) -> str:
        label = ctx.state["label"]
        sure = label not in (None, out_of_scope) and ctx.passes(ctx.state["confidence"])
        extra.gate(ctx, "threshold")
        return assign(ctx, label) if sure else "review"

    after_review = starts if out_of_scope is None else [*starts, "archive"]

    @flow.node(to=extra.nodes or after_review, writes=["label", "route"])
    def review(ctx: Context) -> str:
        return decide(ctx, "Which label fits this ticket?")

    def dispatch(ctx: Context) -> str:
        return "archive" if ctx.state.get("escalation") else destination(ctx)

    if extra.fields:
        extra.add_nodes(flow)
        flow.node([*starts, "archive"], writes=[])(dispatch)
    if wanted:
        wanted.add_nodes(flow, handlers, handler)

    for route, name in branches.items():
        handle, writes = write_reply, ["reply"]
        if route == refund_route:
            handle, writes = handle_refund, ["reply", "proposal", "refund"]
        if answers and route in answered:
            writes = ["reply", "citations", "escalation"]
            flow.node(["archive", "escalate"], name=name, writes=writes)(answers.answer)
        elif reply:
            exits = ["check", "escalate", "archive"]
            flow.node(exits, name=name, writes=[*writes, "escalation"])(handle)
        else:
            flow.node("archive", name=name, writes=[])(only_route)

    drafting = [name for route, name in branches.items() if route not in answered]
    if reply and (drafting or not answers):
        exits, writes = ["archive", *drafting, "escalate"], ["feedback", "rewrites", "escalation"]
        flow.node(exits, name="check", writes=writes)(partial(check_reply, branches))

    @flow.node(to=[*extra.reviews, "archive"], writes=["label", "route", "reply", "refund"])
    def escalate(ctx: Context) -> str:
        # The person takes the ticket over, so nothing that a model drafted or approved stands.
        ctx.state.update(reply=None, refund=None)
        decide(ctx, f"{ctx.state['escalation']} Please take this ticket over. Which label fits?")
        return extra.next_review(ctx) or "archive"

    @flow.node(writes="archived")
    def archive(ctx: Context) -> None:
        ctx.state["archived"] = True

    return flow


def _answered_routes(
    documents: object,
    named: Iterable[str] | None,
    routes: list[str],
    refund: str | None,
    reply: bool,
) -> list[str]:
    """The routes that answer from the documents."""
    possible = [route for route in routes if route != refund]
    if not documents:
        if named:
            raise InputError("document_routes needs a folder. Name it with documents=.")
        return []
    if not reply:
        raise InputError("With reply=False nothing is answered, so leave documents out.")
    listed = possible if named is None else [named] if isinstance(named, str) else list(named)
    for route in listed:
        if route not in possible:
            raise InputError(
                f'document_routes: "{route}" is not one of the routes that can answer from '
                f"documents: {', '.join(possible):.200}."
            )
    return listed


def _as_label(label: Any) -> Any:
    """A column of whole numbers is loaded as their digits."""
    return str(label) if isinstance(label, Integral) else label
