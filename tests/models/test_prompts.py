import json
import re

import pandas as pd
import pytest

import wfkit as wk

TOPICS = ["card", "loan", "login", "parcel", "refund", "salary", "tax", "visa"]
TRAIN = pd.DataFrame(
    {"text": f"{topic} {topic} question {n}", "label": topic} for topic in TOPICS for n in range(9)
)
FLOW = wk.recipes.triage([*TOPICS, "new"], reply=False)


class Listener(wk.Model):
    """Keeps its requests, and answers with the ticket's first word."""

    name = "listener"

    def __init__(self):
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        label = request.messages[-1]["content"].split()[0].lower()
        return wk.Reply(json.dumps({"label": label}), cost=0.0)


def sent(text, flow=FLOW, **options):
    llm = Listener()
    flow.run({"text": text}, llm=wk.model(llm, **options))
    return llm.requests[0]


def examples(request):
    return re.findall(r'^"(.*)" -> (.*)$', request.messages[0]["content"], re.MULTILINE)


def test_the_nearest_tickets_are_the_examples_and_the_nearest_comes_last():
    request = sent("loan question 3 please", train=TRAIN)
    assert [label for _, label in examples(request)] == ["loan"] * 8
    assert examples(request)[-1][0] == "loan loan question 3"
    assert request.messages[-1]["content"] == "loan question 3 please"


def test_the_shortlist_has_near_labels_and_those_with_no_past_ticket():
    offered = sent("loan question", train=TRAIN).schema["properties"]["label"]["enum"]
    assert len(offered) == 6
    assert {"loan", "new"} <= set(offered)


def test_a_ticket_never_sees_itself_or_its_duplicate():
    train = pd.concat([TRAIN, TRAIN.assign(text=TRAIN.text.str.upper())])
    shown = [text.lower() for text, _ in examples(sent("Loan  loan question 3", train=train))]
    assert len(set(shown)) == 8
    assert "loan loan question 3" not in shown


def test_a_question_about_other_labels_keeps_its_prompt():
    flow = wk.recipes.triage(["pass", "fail"], reply=False)
    assert sent("pass loan", flow, train=TRAIN).messages == sent("pass loan", flow).messages


def test_the_label_alone_is_asked_for():
    request = sent("loan question", reply="label")
    assert list(request.schema["properties"]) == ["label"]
    assert "confidence" not in request.messages[0]["content"]


def test_examples_show_the_label_alone_too():
    flow = wk.Workflow("ask")

    @flow.node()
    def ask(ctx):
        ctx.classify("loan", TOPICS, examples=[("My visa", wk.Guess("visa", 0.9, "It says so"))])

    turns = [message["content"] for message in sent("", flow, reply="label").messages[1:]]
    assert turns == ["My visa", '{"label": "visa"}', "loan"]


def test_the_cache_and_the_estimate_follow_the_prompt_that_is_sent(tmp_path):
    tickets = TRAIN[::36]
    for options in ({}, {"reply": "label"}, {"train": TRAIN}, {"train": TRAIN[1::2]}):
        llm = wk.model(Listener(), cache=tmp_path, **options)
        assert wk.evaluate(FLOW, tickets, llm).requests_sent == 2
        assert wk.estimate(FLOW, tickets, llm).calls.high == 0
    reordered = wk.model(Listener(), cache=tmp_path, train=TRAIN[::-1])
    assert wk.evaluate(FLOW, tickets, reordered).requests_sent == 0


def test_an_estimate_counts_the_examples():
    llm = wk.model(listener := Listener(), train=TRAIN)
    tokens = wk.estimate(FLOW, TRAIN[:1], llm).input_tokens.likely
    wk.evaluate(FLOW, TRAIN[:1], llm)
    (request,) = listener.requests
    assert tokens == pytest.approx(sum(len(m["content"]) for m in request.messages) / 4, abs=12)


@pytest.mark.parametrize(
    ("options", "message"), [({"reply": "short"}, '"full" or "label"'), ({"embed": "x"}, "both")]
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(wk.InputError, match=message):
        wk.model(Listener(), **options)
