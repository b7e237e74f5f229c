"""Answers and replies in the words that people and models really use."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wfkit as wk

YES = ["确认", "通过", "confirm", "Confirmed.", "ＣＯＮＦＩＲＭ", " 确认！", "“通过”", "通过了",
       "確認", "好的", "审核通过。", "yes please", "go  ahead"]  # fmt: skip
NO = ["取消", "退回", "cancel", "Cancelled!", "ｃａｎｃｅｌ", "退回。", "取消吧", "驳回",
      "Send back", "不通过", "不确认", "未通过", "don’t confirm", "Do not approve."]  # fmt: skip
UNCLEAR = ["确认？", "确认吗", "不确定", "通过不了", "确认取消", "不取消", "don't cancel",
           "not confirmed", "confirm if it is small", "确认，但先别发", "。"]  # fmt: skip
LABELS = ["refund", "refund_status", "card_not_working", "故障", "投诉", "故障报修", "other"]


def decided(steps, answer):
    def node(ctx):
        try:
            ctx.state["said"] = ctx.call(wk.tool(risky=True, name="pay")(lambda: "paid"))
        except wk.Rejected as rejected:
            ctx.state["said"] = "rejected", rejected.reason or None

    flow = steps(node)
    return flow.resume(flow.run(), answer=answer).state["said"]


def chosen(steps, options, answer):
    flow = steps(lambda ctx: ctx.state.update(said=ctx.ask_human("Go?", options)))
    return flow.resume(flow.run(), answer=answer).state["said"]


@pytest.mark.parametrize("answer", YES + NO)
def test_a_yes_or_a_no_settles_an_approval_and_any_choice_between_them(steps, answer):
    assert decided(steps, answer) == ("paid" if answer in YES else ("rejected", None))
    for yes, no in [("Yes", "No"), ("confirm", "send back"), ("通过", "驳回"), ("ok", "cancel")]:
        assert chosen(steps, [no, yes], answer) == (yes if answer in YES else no)


@pytest.mark.parametrize("answer", UNCLEAR)
def test_doubt_and_conditions_decide_nothing(steps, answer):
    with pytest.raises(wk.InputError, match="unclear"):
        decided(steps, answer)
    with pytest.raises(wk.InputError, match="not one of"):
        chosen(steps, ["confirm", "send back"], answer)


@pytest.mark.parametrize("no", ["退回，", "取消：", "不通过。", "Cancel: ", "send it back, "])
def test_a_reason_after_a_no_is_kept_as_typed(steps, no):
    assert decided(steps, f"{no}金额（２）不对") == ("rejected", "金额（２）不对")


@pytest.mark.parametrize(
    ("answer", "meant"),
    [("Cancel", "cancel"), ("取消", "cancel"), ("no", "reject"), ("退回", "send back"),
     ("确认", "confirm"), ("APPROVE", "approve")],
)  # fmt: skip
def test_the_nearest_of_several_like_options_is_meant(steps, answer, meant):
    assert chosen(steps, ["approve", "confirm", "reject", "cancel", "send back"], answer) == meant


def test_a_no_does_not_pick_a_label_that_is_called_cancel(steps):
    with pytest.raises(wk.InputError, match="not one of"):
        chosen(steps, ["billing", "cancel"], "no")


def read(reply, labels=LABELS, **options):
    """The guess, and the last message of each request."""
    flow, asked = wk.Workflow("w"), []

    def answer(request):
        asked.append(request.messages[-1]["content"])
        return reply

    flow.node(name="n")(lambda ctx: ctx.state.update(guess=ctx.classify("hi", labels, **options)))
    return flow.run(llm=wk.FunctionLLM(answer)).state["guess"], asked


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("故障。原因如下：设备无法开机，用户不能工作。", "故障"),
        ("故障，因为设备没有反应", "故障"),
        ("设备无法开机，属于故障类。", "故障"),
        ("类别：【投诉】", "投诉"),
        ("这是故障报修。", "故障报修"),
        ("Refund. The customer wants a refund. They were not refunded.", "refund"),
        ("Refund. The customer wants their money back.", "refund"),
        ("**ＲＥＦＵＮＤ** - it did not arrive", "refund"),
        ("Refund, because it never came", "refund"),
        ("I think it is a refund.", "refund"),
        ("It did not arrive, so this is a refund request.", "refund"),
        ("Label: refund\nConfidence: 0.9", "refund"),
        ("<think>other? 投诉?</think>The label is refund status.", "refund_status"),
        ("It is card_not_working.", "card_not_working"),
        ("Other. It is about the weather.", "other"),
        ("这是refund类", "refund"),
    ],
)
def test_one_label_in_plain_words_takes_one_call_and_has_no_confidence(reply, label):
    guess, asked = read(reply)
    assert (guess.label, guess.confidence, len(asked)) == (label, None, 1)


@pytest.mark.parametrize(
    "reply",
    [
        *("故障或投诉", "故障。也可能是投诉。", "Refund. Or else other.", "refund, refund_status"),
        *("not a refund", "This isn’t a refund.", "It is not, in my view, a refund."),
        *("Refund is not the right label.", "Refund? Hard to say.", "Refund: no", "Not: refund"),
        *("Anything but a refund", "I cannot tell whether it is a refund", "A non-refund matter"),
        *(
            "不是故障",
            "这不属于故障。",
            "并非故障",
            "无故障",
            "故障：否",
            "是故障吗",
            "可以排除故障",
        ),
        *("我不认为，这是故障", "故障。其实不是故障。"),
        *("It is refundable.", "Refunded.", "prerefund", "refund_fee", "故障率很高", "事故障碍"),
        *("Ask me some other time.", '{"kind": "refund"}', '{"label": "refund", "confi'),
    ],
)
def test_two_labels_a_denial_or_a_part_of_a_word_is_never_guessed(reply):
    guess, asked = read(reply)
    assert (guess.label, len(asked)) == (None, 3)


@pytest.mark.parametrize(
    ("reply", "labels"),
    [("I have no idea.", ["yes", "no"]), ("It fails to pass.", ["pass", "fail"]),
     ("Mend it to pass.", ["pass", "fail"]), ("That is a hard one.", ["A", "B"]),
     ("Bug.", ["bug", "BUG"])],
)  # fmt: skip
def test_a_label_that_occurs_by_chance_is_not_guessed(reply, labels):
    assert read(reply, labels)[0].label is None


def test_logprobs_give_plain_words_no_confidence(steps):
    reply = wk.Reply("Refund. Clearly.", logprobs=(("Refund", -0.1), (". Clearly.", 0.0)))
    flow = steps(lambda ctx: ctx.state.update(guess=ctx.classify("hi", LABELS)))
    guess = flow.run(llm=wk.ScriptedLLM([reply])).state["guess"]
    assert (guess.label, guess.confidence) == ("refund", None)


def test_missing_fields_are_asked_for_with_the_requests_that_caches_hold():
    fields = {"priority": ["P1", "P2"]}
    guess, asked = read("Refund. Clearly.", fields=fields)
    assert (guess.label, asked) == ("refund", read("Hello.", fields=fields)[1])


STATED = [
    "{}. It did not work.",
    "The label is {}.",
    "{}。原因如下：无法使用。",
    "这是{}。",
    "**{}**",
]
DENIED = ["Not {}.", "I don't think it is {}.", "不是{}。", "这不属于{}", "{}? No."]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    labels=st.lists(
        st.from_regex(r"[qxz]{3,5}([_ ][qxz]{3})?|[甲乙丙]{2,4}", fullmatch=True),
        min_size=2,
        max_size=5,
        unique_by=lambda label: label.replace("_", " "),
    ),
    stated=st.sampled_from(STATED),
    denied=st.sampled_from(DENIED),
)
def test_any_label_is_read_when_stated_alone_and_never_when_denied_or_joined(
    labels, stated, denied
):
    one, other = labels[:2]
    assert read(stated.format(one), labels)[0].label == one
    assert read(denied.format(one), labels)[0].label is None
    assert read(f"{stated.format(one)}\n{stated.format(other)}", labels)[0].label is None
