"""The nodes of triage that draft a reply, decide a refund and check the reply."""

from collections.abc import Mapping
from typing import Any

from wfkit import Context
from wfkit.recipes._amounts import read_amount
from wfkit.recipes._triage._ticket import column, conversation, hand_over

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
EVEN_ODDS = 0.5


def _brief(state: Mapping[str, Any]) -> str:
    """The ticket and what code has decided about it."""
    decided = "Decided: the refund is approved.\n" if state.get("refund") == "approved" else ""
    return f"{decided}Message:\n{conversation(state)}"


def only_route(ctx: Context) -> None:
    """The ticket has reached its route, and nothing is drafted."""


def write_reply(ctx: Context) -> str:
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
        return hand_over(ctx, "The model wrote no complete reply.")
    state["reply"] = text
    return "check" if ctx.can_write("check") else "archive"


def handle_refund(ctx: Context) -> str:
    state = ctx.state
    if state["rewrites"]:
        return write_reply(ctx)
    try:
        amount = read_amount(column(state, "amount", "金额", "退款金额"))
    except ValueError:
        return hand_over(ctx, "The amount is not a plain number.")
    if amount is not None and not amount <= ctx.params["refund_limit"]:
        return hand_over(ctx, "The amount is over the refund limit.")
    if not ctx.can_write("write"):
        return "archive"
    request = (
        f"Amount: {'not given' if amount is None else amount}\nMessage:\n{conversation(state)}"
    )
    proposal = ctx.classify(request, _PROPOSALS, instructions=_PROPOSE, role="write")
    state["proposal"] = proposal.label
    if state["proposal"] != "approve":
        return hand_over(ctx, "The model did not propose to approve the refund.")
    if not ctx.passes(proposal.confidence, "refund_threshold"):
        return hand_over(ctx, "The model is not sure that the refund should be approved.")
    # With no amount there is nothing to hold against the limit, so nothing is approved.
    state["refund"] = None if amount is None else "approved"
    return write_reply(ctx)


def check_reply(handlers: Mapping[str, str], ctx: Context) -> str:
    """`handlers` names each route's node, to which a failed reply goes back."""
    state = ctx.state
    work = f"Label: {state['label']}\n{_brief(state)}\n\nReply:\n{state['reply']}"
    verdict = ctx.classify(work, _VERDICTS, instructions=_CHECK, role="check")
    if verdict.label == "pass":
        score = EVEN_ODDS if verdict.confidence is None else verdict.confidence
        if ctx.passes(score, "reply_threshold"):
            return "archive"
        return hand_over(ctx, "The check is not sure of the reply.")
    if verdict.label is None:
        return hand_over(ctx, "The check gave no verdict.")
    state["feedback"] = verdict.reason or "No reason was given."
    if state["rewrites"] == _MOST_REWRITES:
        return hand_over(ctx, f"The reply failed its check after {_MOST_REWRITES} rewrites.")
    state["rewrites"] += 1
    return handlers[state["route"]]
