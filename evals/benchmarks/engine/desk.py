"""The tickets, the instant model and the workflow: once in wfkit, and once as plain functions."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from zlib import crc32

import wfkit as wk

State = dict[str, Any]
LABELS = ["billing", "bug", "delivery"]
THRESHOLD = 0.6
RESULT = ("id", "verified", "label", "confidence", "sure", "reply", "tries", "passed", "archived")
"""The keys of the last state, on which all sides must agree."""

_TEXTS = (
    "I was charged twice for order {}. Please send the money back.",
    "The export of report {} stops with an error since yesterday.",
    "我的订单 {} 还没有送到，请帮我查一下物流。",
)
_SYSTEM = f"Classify the message as one of {LABELS}. Reply with JSON: label and confidence."


def tickets(count: int) -> list[State]:
    return [{"id": str(n), "text": _TEXTS[n % 3].format(n)} for n in range(count)]


def truth(ticket: Mapping[str, Any]) -> str:
    return LABELS[int(ticket["id"]) % 3]


def table(count: int) -> Any:
    """The tickets with their labels, as `wk.evaluate` takes them."""
    import pandas as pd

    return pd.DataFrame([ticket | {"label": truth(ticket)} for ticket in tickets(count)])


def instant(messages: Sequence[Mapping[str, Any]]) -> str:
    """The model of every side. A quarter of its confidences are under the threshold."""
    text = messages[-1]["content"]
    dice = crc32(text.encode())
    confidence = 0.47 + dice % 53 / 100
    wrong = dice // 53 % 100 / 100 > confidence
    label = LABELS[(("export" in text) + 2 * ("订单" in text) + wrong) % 3]
    return f'{{"label": "{label}", "confidence": {confidence:.2f}, "reason": "Its words."}}'


def _is_verified(state: Mapping[str, Any]) -> bool:
    return int(state["id"]) % 10 != 9


def _draft(state: Mapping[str, Any]) -> State:
    tries = state["tries"] + 1
    return {"reply": f"Reply {tries} to {state['id']} from {state['label']}.", "tries": tries}


def _is_good(state: Mapping[str, Any]) -> bool:
    return bool(crc32(state["reply"].encode()) % 10 != 0 or state["tries"] == 3)


def result(state: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(state.get(key) for key in RESULT)


LLM = wk.FunctionLLM(lambda request: instant(request.messages))


def reviewer(question: wk.Question) -> str:
    return truth(question.state)


def workflow() -> wk.Workflow:
    """As a user would write it."""
    flow = wk.Workflow("desk", {"threshold": THRESHOLD})

    @flow.node(to="verify")
    def receive(ctx: wk.Context) -> None:
        ctx.state["tries"] = 0

    @flow.node(to=["classify", "archive"])
    def verify(ctx: wk.Context) -> str:
        ctx.state["verified"] = verified = _is_verified(ctx.state)
        return "classify" if verified else "archive"

    @flow.node(to="gate")
    def classify(ctx: wk.Context) -> None:
        guess = ctx.classify(ctx.state["text"], LABELS)
        ctx.state.update(label=guess.label, confidence=guess.confidence)

    @flow.node(to=[*LABELS, "review"])
    def gate(ctx: wk.Context) -> str:
        ctx.state["sure"] = sure = ctx.passes(ctx.state["confidence"], "threshold")
        return str(ctx.state["label"]) if sure else "review"

    @flow.node(to="archive")
    def review(ctx: wk.Context) -> None:
        ctx.state["label"] = ctx.ask_human("Which queue?", LABELS)

    for label in LABELS:
        flow.node(to="check", name=label)(lambda ctx: ctx.state.update(_draft(ctx.state)))

    @flow.node(to=["archive", *LABELS])
    def check(ctx: wk.Context) -> str:
        ctx.state["passed"] = passed = _is_good(ctx.state)
        return "archive" if passed else str(ctx.state["label"])

    @flow.node()
    def archive(ctx: wk.Context) -> None:
        ctx.state["archived"] = True

    return flow


def _classify(state: Mapping[str, Any]) -> State:
    messages = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": state["text"]}]
    guess = json.loads(instant(messages))
    return {"label": guess["label"], "confidence": guess["confidence"]}


Step = tuple[Callable[[Any], State], list[str], list[str]]
STEPS: dict[str, Step] = {
    "receive": (lambda s: {"tries": 0}, [], ["tries"]),
    "verify": (lambda s: {"verified": _is_verified(s)}, ["id"], ["verified"]),
    "classify": (_classify, ["text"], ["label", "confidence"]),
    "gate": (
        lambda s: {"sure": s["confidence"] >= s["threshold"]},
        ["confidence", "threshold"],
        ["sure"],
    ),
    "review": (lambda s: {"label": truth(s)}, ["id"], ["label"]),
    **dict.fromkeys(LABELS, (_draft, ["id", "label", "tries"], ["reply", "tries"])),
    "check": (lambda s: {"passed": _is_good(s)}, ["reply", "tries"], ["passed"]),
    "archive": (lambda s: {"archived": True}, [], ["archived"]),
}
"""For the peers: each step's function from state to updates, with what it reads and writes."""

_BY_LABEL: dict[str, State] = {label: {"label": label} for label in LABELS}
EDGES: dict[str, dict[str, State]] = {
    "receive": {"verify": {}},
    "verify": {"classify": {"verified": True}, "archive": {}},
    "classify": {"gate": {}},
    "gate": {"review": {"sure": False}, **_BY_LABEL},
    "review": {"archive": {}},
    **{label: {"check": {}} for label in LABELS},
    "check": {"archive": {"passed": True}, **_BY_LABEL},
    "archive": {},
}
"""Each step's exits. The first whose values the state has is taken."""


def next_step(name: str, state: Mapping[str, Any]) -> str | None:
    for target, wanted in EDGES[name].items():
        if wanted.items() <= state.items():
            return target
    return None


def bare_loop(ticket: State, threshold: float = THRESHOLD) -> State:
    state = ticket | {"threshold": threshold}
    name: str | None = "receive"
    while name:
        state |= STEPS[name][0](state)
        name = next_step(name, state)
    return state
