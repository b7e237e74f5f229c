import itertools
from functools import partial

import pytest

import wfkit as wk


def inside(figure, estimate):
    return estimate.low - 1e-12 <= figure <= estimate.high + 1e-12


class Counting(wk.MockLLM):
    def complete(self, request):
        self.replies.append(super().complete(request))
        return self.replies[-1]


@pytest.mark.parametrize(
    "behaviour",
    [
        {"accuracy": 1, "qa_false_alarm": 0},
        {"accuracy": 0.85, "malformed": 0.05},
        {"accuracy": 0.3, "qa_catch": 1, "qa_false_alarm": 1},
        {"malformed": 1},
    ],
)
def test_the_real_bill_of_triage_falls_inside_the_range(behaviour):
    tickets = wk.load_tickets("bundled").sample(60, random_state=0)
    flow, llm = wk.recipes.triage(tickets.label), Counting(tickets, **behaviour)
    options = {"llm": llm, "columns": ["amount", "sender_verified"]}
    llm.replies = []
    bill = wk.estimate(flow, tickets, **options)
    assert llm.replies == []
    for measure in (wk.evaluate, wk.sweep):
        llm.replies = []
        result = measure(flow, tickets, **options)
        assert inside(result.requests_sent, bill.calls)
        assert inside(result.spent, bill.cost)
        assert inside(sum(reply.input_tokens for reply in llm.replies), bill.input_tokens)
        assert inside(sum(reply.output_tokens for reply in llm.replies), bill.output_tokens)
    if behaviour.get("accuracy") == 1:
        assert result.requests_sent == bill.calls.likely


def test_it_sends_nothing_and_leaves_out_duplicates_and_what_is_cached(server, flow, make_tickets):
    tickets, llm = make_tickets(50), server.model(price=(1, 2), daily_cap=50)
    tickets.loc[45:, "text"] = tickets.text[44]
    assert wk.estimate(flow, tickets, llm=llm).calls == (45, 45, 150)
    assert server.requests == []
    wk.evaluate(flow, tickets[:30], llm=llm)
    bill = wk.estimate(flow, tickets, llm=llm)
    assert (bill.calls, "settles 30 tickets" in repr(bill)) == ((15, 15, 60), True)
    wk.evaluate(flow, tickets, llm=llm)
    assert wk.estimate(flow, tickets, llm=llm).cost == (0, 0, 0)


def test_a_grid_of_prompts_a_length_limit_and_a_batch_all_count(server, make_tickets):
    flow = wk.Workflow("w", {"prompt": "a"})
    flow.node(name="n")(lambda ctx: ctx.llm(ctx.params["prompt"] + ctx.state["text"]) and None)

    def bill(**options):
        llm = server.model(price=(1, 2), max_completion_tokens=2000, **options)
        return wk.estimate(flow, make_tickets(10), llm=llm, grid={"prompt": ["a", "b", "c"]})

    assert (bill().calls, bill().output_tokens.high) == ((30, 30, 30), 60_000)
    assert bill(batch=True).cost.likely == pytest.approx(bill().cost.likely / 2)


def test_what_it_cannot_know_is_said(server, make_tickets):
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(number=float(ctx.llm("A number").text)))
    bill = wk.estimate(flow, make_tickets(3), llm=server.model())
    assert bill.cost is None
    for words in ("price is unknown", "no length limit", "3 tickets failed on made-up replies"):
        assert words in bill._repr_html_()


def test_a_function_is_never_called_and_has_its_price(flow, make_tickets):
    llm = wk.FunctionLLM(lambda _: pytest.fail("It may be a paid call."), price_per_call=0.5)
    assert wk.estimate(flow, make_tickets(4), llm=llm).cost == (2, 2, 6)


def test_a_cascade_and_a_vote_fall_inside_too(make_tickets):
    flow = wk.Workflow("w", {"threshold": 0.6})

    @flow.node()
    def decide(ctx):
        ask = partial(ctx.classify, ctx.state["text"], ["refund", "standard"])
        if not ctx.passes(ask(role="free").confidence) and ask().label != ask().label:
            ask(role="judge")

    tickets, labels = make_tickets(40), itertools.cycle(["refund", "standard"])
    tickets.loc[:19, "text"] += " refund"
    voter, judge = (wk.FunctionLLM(lambda _: next(labels), price) for price in (1, 100))
    llm = {"free": wk.model("keywords"), "default": voter, "judge": judge}
    bill, result = wk.estimate(flow, tickets, llm=llm), wk.evaluate(flow, tickets, llm=llm)
    assert (bill.calls.low, result.requests_sent, inside(result.spent, bill.cost)) == (40, 60, True)


def test_the_high_end_has_an_agent_use_all_its_rounds(make_tickets):
    flow = wk.Workflow("sums").chain(wk.Agent("clerk", "", [wk.agents.calculate], max_rounds=7))
    estimate = wk.estimate(flow, make_tickets(2), wk.FunctionLLM(str, price_per_call=1))
    assert (estimate.cost.low, estimate.cost.high) == (2, 14)


@pytest.mark.parametrize("spec", [None, "keywords", "mock"])
def test_a_node_with_its_own_client_is_announced_and_not_called_free(make_tickets, caplog, spec):
    flow, warned = wk.Workflow("own"), []
    flow.node(name="n")(lambda ctx: warned.append("runs the nodes" in caplog.text))
    bill = wk.estimate(flow, make_tickets(1), llm=spec and wk.model(spec))
    assert warned == [True]
    assert [note.split(".")[0] for note in bill.notes] == ["No model call was seen through ctx"]


def test_a_local_model_and_a_missing_one_are_told_apart(flow, make_tickets):
    assert "costs nothing" in wk.estimate(flow, make_tickets(2), wk.model("keywords")).notes[0]
    assert "needs a model" in wk.estimate(flow, make_tickets(2)).notes[0]


@pytest.mark.parametrize("size", [1, 20])
def test_a_ticket_is_run_at_most_twelve_times_as_often_as_in_a_sweep(make_tickets, size):
    flow, ids = wk.Workflow("w", {"threshold": 0.6}), []

    @flow.node()
    def decide(ctx):
        ids.append(ctx.state["id"])
        ctx.passes(ctx.classify(ctx.state["text"], ["refund", "standard"]).confidence)

    wk.estimate(flow, make_tickets(size), llm=wk.FunctionLLM(str, price_per_call=1))
    assert max(map(ids.count, ids)) <= 12 * 2
