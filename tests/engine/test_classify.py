import math
import pickle
from dataclasses import FrozenInstanceError, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wfkit as wk

GOOD = '{"label": "refund", "confidence": 0.8}'


def classify(llm, labels=("refund", "standard")):
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(guess=ctx.classify("the text", labels)))
    run = flow.run(llm=llm)
    assert run.status == "completed", run.error
    return run.state["guess"].label, run.state["guess"].confidence


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        f"```json\n{GOOD}\n```",
        f'<think>maybe {{"label": "standard"}}</think>{GOOD}',
        f'maybe {{"label": "standard"}}</think>{GOOD}',
        f"Sure {{friend}}! {GOOD} Anything else?",
        f"{GOOD}\n{GOOD}",
        "{'label': 'refund', 'confidence': 0.8,}",
        '{"Label": " Refund ", "Confidence": "0.8"}',
        '{"label": "refund", "confidence": 80}',
        '{"label": "refund", "confidence": "80%"}',
        '{"label": "refund", "confidence": 0.8, "reason": "says \\"{label: x}\\" <think>"}',
    ],
)
def test_wrapping_is_forgiven(reply):
    with wk.ScriptedLLM([reply]) as llm:
        assert classify(llm) == ("refund", 0.8)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I think it is not a refund.",
        '{"label": "refunds", "confidence": 0.9}',
        '{"label": ["refund", "standard"], "confidence": 0.9}',
        '{"label": "refund or standard", "confidence": 0.9}',
        '{"label": "refund" or "standard", "confidence": 0.9}',
        '{"label": "refund", "standard", "confidence": 0.9}',
        '{"label": "refund", "label": "standard", "confidence": 0.9}',
        "{'label': 'refund', 'label': 'standard'}",
        GOOD + '{"label": "standard", "confidence": 0.9}',
        '{"label": "refund", "confidence": 0.',
        f"<think>{GOOD}",
        '{"a":' * 5000,
        wk.Reply(GOOD, "length"),
    ],
    ids=lambda reply: str(reply)[:60],
)
def test_a_bad_reply_is_asked_again_twice_and_never_guessed(reply):
    with wk.ScriptedLLM([reply] * 3) as llm:
        assert classify(llm) == (None, None)


def test_a_repair_says_what_was_wrong():
    with wk.ScriptedLLM([{"label": "spam"}, ("'spam' is not one of the labels", GOOD)]) as llm:
        assert classify(llm) == ("refund", 0.8)


def test_a_refusal_is_final():
    with wk.ScriptedLLM([wk.Reply("No.", "refusal")]) as llm:
        assert classify(llm) == (None, None)


@pytest.mark.parametrize("value", [None, "high", True, -0.1, 1.5, 250, float("nan"), [0.9]])
def test_an_unclear_confidence_is_none(value):
    assert classify(wk.ScriptedLLM([{"label": "refund", "confidence": value}])) == ("refund", None)


def test_descriptions_reach_the_prompt():
    with wk.ScriptedLLM([("- refund: wants money back", GOOD)]) as llm:
        assert classify(llm, {"refund": "wants money back", "standard": None})[0] == "refund"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["card_fee", "refund"], math.exp(-0.1)),
        (["card_fee", "card_lost"], math.exp(-0.3)),
        (["card_fee", "card_fee_twice"], math.exp(-0.7)),
    ],
)
def test_logprobs_count_tokens_until_the_label_is_the_only_one_left(labels, expected):
    # The tokens hold a fence that the text lacks, as on llama.cpp.
    tokens = (("```json\n", -3), ('{"label": "', -2), ("card", -0.1), ("_fee", -0.2), ('",', -0.4))
    reply = wk.Reply('{"label": "card_fee", "confidence": 1}', logprobs=tokens)
    assert classify(wk.ScriptedLLM([reply]), labels) == ("card_fee", pytest.approx(expected))


@pytest.mark.parametrize("tokens", [(), (('{"label": "', 0.0), ("refund", -9999.0))])
def test_missing_logprobs_never_fall_back_to_the_stated_confidence(tokens):
    assert classify(wk.ScriptedLLM([wk.Reply(GOOD, logprobs=tokens)])) == ("refund", None)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    label=st.sampled_from(["refund", "Refund", " standard", "退款", "other", 'a\\"b', ""]),
    confidence=st.sampled_from(["0.8", "1.0", "1", "0", "0.", "1.5", "80", "0.5e1", "null"]),
    reason=st.none() | st.text('a 退{}<think>\\"\n', max_size=6),
    gap=st.sampled_from(["", " "]),
)
def test_spacing_does_not_change_what_a_reply_says(label, confidence, reason, gap):
    """A reply that is exactly as asked takes a short cut, and a space at its end does not."""
    tail = "" if reason is None else f',{gap}"reason":{gap}"{reason}"'
    reply = f'{{"label":{gap}"{label}",{gap}"confidence":{gap}{confidence}{tail}}}'
    flow = wk.Workflow("w")
    labels = ["refund", "standard", "退款", 'a"b']
    flow.node(name="n")(lambda ctx: ctx.state.update(guess=ctx.classify("the text", labels)))
    usual, spaced = (
        flow.run(llm=wk.ScriptedLLM([text] * 3)).state["guess"] for text in (reply, f"{reply} ")
    )
    assert usual == spaced and type(usual) is wk.Guess


def test_a_model_that_edits_its_request_changes_no_later_one():
    def answer(request):
        request.schema.pop("additionalProperties")
        request.schema["properties"]["label"]["enum"].remove("standard")
        return GOOD

    assert [classify(wk.FunctionLLM(answer)) for _ in range(2)] == [("refund", 0.8)] * 2


def test_requests_and_replies_are_the_frozen_dataclasses():
    flow, seen = wk.Workflow("w"), []
    flow.node(name="n")(lambda ctx: seen.append(ctx.llm("Hello")))
    flow.run(llm=wk.FunctionLLM(lambda request: seen.append(request) or "Hi"))
    request, reply = seen
    assert reply == wk.Reply("Hi", cost=0.0, seconds=reply.seconds)
    assert replace(request, repeat=1).repeat == 1 and type(request) is wk.Request
    assert pickle.loads(pickle.dumps(reply)) == reply
    with pytest.raises(FrozenInstanceError):
        reply.text = "Bye"


def test_examples_are_earlier_turns_and_a_stored_run_tells_their_texts_apart(steps, store):
    examples = [("退钱", wk.Guess("refund", 0.9, "money"))]

    def ask(ctx):
        guesses = [ctx.classify(t, ["refund", "standard"], examples=examples) for t in "ab"]
        ctx.state["labels"] = [guess.label for guess in guesses]
        ctx.ask_human("Go on?")

    run = steps(ask).run(llm=wk.ScriptedLLM([GOOD, "standard"]), store=store)
    first = next(event.data["messages"] for event in run.events if event.kind == "llm")
    assert [(message["role"], message["content"]) for message in first[1:]] == [
        ("user", "退钱"),
        ("assistant", '{"label": "refund", "confidence": 0.9, "reason": "money"}'),
        ("user", "a"),
    ]
    assert steps(ask).resume(run.id, store, "yes").state["labels"] == ["refund", "standard"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"examples": [("Hi", "refund")]}, "pair of a text and a wk.Guess"),
        ({"examples": [("Hi", wk.Guess("other", 1))]}, 'one of the labels "refund"'),
        ({"examples": [("Hi", wk.Guess("refund", 1))], "fields": {"p": ["1", "2"]}}, "not both"),
    ],
)
def test_unusable_examples_are_refused_before_a_call(steps, options, problem):
    flow = steps(lambda ctx: ctx.classify("a", ["refund"], **options))
    assert problem in flow.run(llm=wk.ScriptedLLM([])).error
