"""A sweep says so when its runs cannot stand for the points that they are counted at."""

import itertools
import random
import uuid
from collections import Counter

import pytest

import wfkit as wk

LABELS = ["refund", "standard"]


def sure():
    return wk.FunctionLLM(lambda _: '{"label": "refund", "confidence": 0.7}')


def gated(before):
    """A workflow that calls `before(ctx)`, and then classifies and gates."""
    flow = wk.Workflow("w", {"threshold": 0.6, "limit": 1})

    @flow.node()
    def decide(ctx):
        before(ctx)
        guess = ctx.classify(ctx.state["text"], LABELS)
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        if not ctx.passes(guess.confidence):
            ctx.state["label"] = ctx.ask_human("Which?")

    return flow


def warnings_of(result):
    return [note for note in result.notes if "nothing is certified" in note]


@pytest.mark.parametrize("size", [4, 60])
@pytest.mark.parametrize("thresholds", [[0.1, 0.9], [0.1, 0.2]], ids=["two runs", "one run"])
def test_a_node_that_remembers_tickets_is_named(make_tickets, tmp_path, size, thresholds):
    seen = Counter()

    def remember(ctx):
        seen[ctx.state["id"]] += 1
        if seen[ctx.state["id"]] > 1:
            ctx.ask_human("A duplicate?")

    swept = wk.sweep(gated(remember), make_tickets(size), {"threshold": thresholds}, llm=sure())
    swept.save(tmp_path / "sweep.jsonl")
    assert swept.notes[0].startswith('Node "decide" went another way')
    assert wk.load_result(tmp_path / "sweep.jsonl").notes[0] == swept.notes[0]


def test_one_ticket_that_parts_is_found_among_many(make_tickets):
    turns = itertools.count()

    def odd_one(ctx):
        if ctx.state["id"] == "t47" and next(turns):
            ctx.ask_human("Again?")

    assert '"t47"' in wk.sweep(gated(odd_one), make_tickets(60), llm=sure()).notes[0]


@pytest.fixture
def hidden_limit():
    """Only a few late tickets call a tool, which gets the limit behind the workflow's back."""
    settings = {}

    @wk.tool()
    def allowance():
        return settings["limit"]

    def look_up(ctx):
        settings["limit"] = ctx.params["limit"]
        if ctx.state["id"] in ("t50", "t55") and ctx.call(allowance) > 1:
            ctx.llm("Is that too much?")

    return gated(look_up)


def test_a_tool_that_follows_a_parameter_is_named_and_no_request_is_added(
    hidden_limit, make_tickets
):
    swept = wk.sweep(hidden_limit, make_tickets(60), {"limit": [1, 2]}, llm=sure())
    assert swept.notes[0].startswith('Tool "allowance" gives another result')
    assert ('when "limit" changes' in swept.notes[0], swept.requests_sent) == (True, 60)


def test_such_a_tool_is_also_found_at_a_point_off_the_grid(hidden_limit, make_tickets):
    swept = wk.sweep(hidden_limit, make_tickets(60), llm=sure())
    assert not warnings_of(swept)
    assert '"allowance"' in swept.at(limit=2).notes[0]


@pytest.mark.parametrize("kind", ["counter", "coin"])
def test_a_tool_that_merely_varies_is_shared_and_sound(make_tickets, kind):
    draw = {"counter": itertools.count().__next__, "coin": random.Random(0).random}[kind]

    @wk.tool()
    def reading():
        return draw() if kind == "counter" else draw() < 0.5

    def look(ctx):
        if ctx.call(reading) % 2 and ctx.params["limit"]:
            ctx.llm("Odd?")

    assert not warnings_of(wk.sweep(gated(look), make_tickets(60), {"limit": [1, 2]}, llm=sure()))


def test_ids_and_times_that_change_no_figure_are_sound(make_tickets):
    def stamp(ctx):
        ctx.state["trace"] = uuid.uuid4().hex
        ctx.llm(f"It is {ctx.now()}, and this is {ctx.state['trace']}.")

    swept = wk.sweep(gated(stamp), make_tickets(60), llm=sure())
    assert (warnings_of(swept), swept.requests_sent) == ([], 180)


def test_a_sweep_adds_three_fresh_runs_and_an_evaluation_none(make_tickets):
    entered = []
    flow, tickets = gated(entered.append), make_tickets(60)
    assert not warnings_of(wk.evaluate(flow, tickets, llm=sure()))
    assert len(entered) == 60
    assert not warnings_of(wk.sweep(flow, tickets, llm=sure()))
    assert len(entered) == 60 + 2 * 60 + 3


def test_a_result_says_when_no_model_call_was_seen(make_tickets):
    own = wk.Workflow("own")
    own.node(name="n")(lambda ctx: ctx.state.update(label="refund"))
    for flow, unseen in ((own, True), (gated(id), False)):
        notes = wk.evaluate(flow, make_tickets(2), llm=sure()).notes
        assert any("No model call was seen through ctx" in note for note in notes) == unseen
