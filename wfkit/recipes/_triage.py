"""Ticket triage: code owns the route, and a model gives opinions."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

from wfkit import Context, Guess, InputError, TicketField, Workflow
from wfkit.recipes._amounts import read_amount
from wfkit.recipes._triage_fields import FieldReview, likeliest_first

_WRITE = (
    "You work in customer support, on the {route} team. Write a reply of one or two sentences to "
    "the customer's message, in its language. Promise nothing that you are not told is decided."
)
_CHECK = "Check a support team's reply to a customer's message."
_VERDICTS = {
    "pass": "the label fits the message, and the reply is polite and answers it",
    "fail": "the label or the reply is wrong, or the reply promises what was not decided",
}
_PROPOSE = "Propose what to do with this customer's request for a refund."
_PROPOSALS = {
    "approve": "a clear and ordinary request",
    "escalate": "unclear, disputed, suspicious, or a legal threat",
}
_MOST_REWRITES = 3
_CHEAP_THRESHOLD = 0.95
_EVEN_ODDS = 0.5


class TriageWorkflow(Workflow):
    """A workflow that tells an evaluation what it predicts."""

    labels: tuple[str, ...] = ()
    """In the order in which they were listed."""
    fields: tuple[TicketField, ...] = ()


def _field(state: Mapping[str, Any], *names: str, default: object = None) -> object:
    """The value under the first of these names, however an export's header spells it."""
    keys = {str(key).casefold().replace(" ", "_"): key for key in state}
    found = (name if name in state else keys.get(name) for name in names)
    return next((state[key] for key in found if key is not None), default)


def _flagged_as_verified(state: Mapping[str, Any]) -> bool:
    flag = _field(state, "sender_verified", default=True)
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
    reply_threshold: float = _EVEN_ODDS,
    verify: Callable[[Mapping[str, Any]], bool] = _flagged_as_verified,
    cascade: bool = False,
    instructions: str | None = None,
    reply: bool = True,
    fields: Mapping[str, Any] | Iterable[TicketField] | None = None,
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
    extra = FieldReview(fields)
    params = {"threshold": threshold, "refund_limit": refund_limit, **extra.params}
    params |= {"refund_threshold": refund_threshold, "reply_threshold": reply_threshold}
    if cascade:
        params["cheap_threshold"] = _CHEAP_THRESHOLD
    first = "screen" if cascade else "classify"
    flow = TriageWorkflow("triage", params, max_steps=20 + len(extra.nodes), routes=table)
    flow.labels, flow.fields = tuple(described), extra.fields
    opinion = ["label", "confidence", "reason", "alternatives", *extra.keys]

    def destination(ctx: Context) -> str:
        label = ctx.state["label"]
        return "archive" if label == out_of_scope else branches[table[label]]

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
        return "verify" if text and text.strip() else _escalate(ctx, "The ticket has no text.")

    @flow.node(to=[first, "escalate"], name="verify", writes="escalation")
    def verify_sender(ctx: Context) -> str:
        return first if verify(ctx.state) else _escalate(ctx, "The sender is not verified.")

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
        flow.node([*(extra.nodes or handlers), "classify"], writes=[*opinion, "route"])(screen)

    @flow.node(to="gate", writes=opinion)
    def classify(ctx: Context) -> None:
        keep(ctx, ask(ctx, "classify"))

    @flow.node(to=[*(extra.nodes or handlers), "review"], writes=["route", *extra.keys])
    def gate(ctx: Context) -> str:
        label = ctx.state["label"]
        sure = label not in (None, out_of_scope) and ctx.passes(ctx.state["confidence"])
        extra.gate(ctx, "threshold")
        return assign(ctx, label) if sure else "review"

    after_review = handlers if out_of_scope is None else [*handlers, "archive"]

    @flow.node(to=extra.nodes or after_review, writes=["label", "route"])
    def review(ctx: Context) -> str:
        return decide(ctx, "Which label fits this ticket?")

    def dispatch(ctx: Context) -> str:
        return "archive" if ctx.state.get("escalation") else destination(ctx)

    if extra.fields:
        extra.add_nodes(flow)
        flow.node([*handlers, "archive"], writes=[])(dispatch)

    for route, name in branches.items():
        handle, writes = _write_reply, ["reply"]
        if route == refund_route:
            handle, writes = _handle_refund, ["reply", "proposal", "refund"]
        if reply:
            exits = ["check", "escalate", "archive"]
            flow.node(exits, name=name, writes=[*writes, "escalation"])(handle)
        else:
            flow.node("archive", name=name, writes=[])(_only_route)

    def check(ctx: Context) -> str:
        state = ctx.state
        work = f"Label: {state['label']}\n{_brief(state)}\n\nReply:\n{state['reply']}"
        verdict = ctx.classify(work, _VERDICTS, instructions=_CHECK, role="check")
        if verdict.label == "pass":
            score = _EVEN_ODDS if verdict.confidence is None else verdict.confidence
            if ctx.passes(score, "reply_threshold"):
                return "archive"
            return _escalate(ctx, "The check is not sure of the reply.")
        if verdict.label is None:
            return _escalate(ctx, "The check gave no verdict.")
        state["feedback"] = verdict.reason or "No reason was given."
        if state["rewrites"] == _MOST_REWRITES:
            return _escalate(ctx, f"The reply failed its check after {_MOST_REWRITES} rewrites.")
        state["rewrites"] += 1
        return branches[state["route"]]

    if reply:
        exits = ["archive", *handlers, "escalate"]
        flow.node(exits, writes=["feedback", "rewrites", "escalation"])(check)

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


def _as_label(label: Any) -> Any:
    """A column of whole numbers is loaded as their digits."""
    return str(label) if isinstance(label, Integral) else label


def _escalate(ctx: Context, why: str) -> str:
    ctx.state["escalation"] = why
    return "escalate"


def _brief(state: Mapping[str, Any]) -> str:
    """The ticket and what code has decided about it."""
    decided = "Decided: the refund is approved.\n" if state.get("refund") == "approved" else ""
    return f"{decided}Message:\n{state['text']}"


def _only_route(ctx: Context) -> None:
    """The ticket has reached its route, and nothing is drafted."""


def _write_reply(ctx: Context) -> str:
    if not ctx.can_write("write"):
        return "archive"
    state, prompt = ctx.state, _brief(ctx.state)
    if state["rewrites"]:
        prompt += (
            f"\n\nYour last reply was:\n{state['reply']}\n\n"
            f"It failed a check: {state['feedback']}\nWrite a better one."
        )
    system = {"role": "system", "content": _WRITE.format(route=state["route"])}
    reply = ctx.llm([system, {"role": "user", "content": prompt}], role="write")
    # A reasoning model's thoughts are not for the customer.
    text = reply.text.rpartition("</think>")[2].strip()
    if reply.finish_reason != "stop" or not text:
        return _escalate(ctx, "The model wrote no complete reply.")
    state["reply"] = text
    return "check" if ctx.can_write("check") else "archive"


def _handle_refund(ctx: Context) -> str:
    state = ctx.state
    if state["rewrites"]:
        return _write_reply(ctx)
    try:
        amount = read_amount(_field(state, "amount", "金额", "退款金额"))
    except ValueError:
        return _escalate(ctx, "The amount is not a plain number.")
    if amount is not None and not amount <= ctx.params["refund_limit"]:
        return _escalate(ctx, "The amount is over the refund limit.")
    if not ctx.can_write("write"):
        return "archive"
    request = f"Amount: {'not given' if amount is None else amount}\nMessage:\n{state['text']}"
    proposal = ctx.classify(request, _PROPOSALS, instructions=_PROPOSE, role="write")
    state["proposal"] = proposal.label
    if state["proposal"] != "approve":
        return _escalate(ctx, "The model did not propose to approve the refund.")
    if not ctx.passes(proposal.confidence, "refund_threshold"):
        return _escalate(ctx, "The model is not sure that the refund should be approved.")
    # With no amount there is nothing to hold against the limit, so nothing is approved.
    state["refund"] = None if amount is None else "approved"
    return _write_reply(ctx)
