"""Budgets and interrupts: what has finished comes back, and says that it is not the whole."""

import itertools
import threading

import pytest

import wfkit as wk


def interrupting(after):
    calls = itertools.count()

    def reply(request):
        if next(calls) == after:
            raise KeyboardInterrupt
        return '{"label": "refund", "confidence": 0.9}'

    return wk.FunctionLLM(reply)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_budget_is_passed_by_no_more_than_the_calls_in_flight_and_a_rerun_does_the_rest(
    server, flow, make_tickets, concurrency
):
    server.answer = server.classify
    tickets, llm = make_tickets(60), server.model(price=(100, 0))
    first = wk.sweep(flow, tickets, llm=llm, budget=2, concurrency=concurrency)
    assert first.partial
    assert 20 <= first.requests_sent == len(server.requests) < 20 + concurrency
    assert first.spent == pytest.approx(first.requests_sent / 10)
    second = wk.sweep(flow, tickets, llm=llm, budget=10)
    assert (second.partial, len(server.requests)) == (False, 60)
    assert not wk.sweep(flow, tickets, llm=llm, budget=0).partial


def test_a_partial_result_is_that_of_a_fair_sample_of_the_tickets(server, flow, make_tickets):
    server.answer = server.classify
    tickets, llm = make_tickets(200).sort_values("label"), server.model(price=(1000, 0))
    part = wk.evaluate(flow, tickets, llm=llm, budget=50, concurrency=1)
    assert 0.3 < (part.tickets.label == "refund").mean() < 0.7
    whole = wk.evaluate(flow, tickets[tickets.id.isin(part.tickets.id)], llm=llm)
    assert (part.metrics, part.intervals) == (whole.metrics, whole.intervals)
    assert part.tickets.reset_index(drop=True).equals(whole.tickets)


def test_every_view_of_a_partial_sweep_says_so_and_nothing_is_certified(
    make_tickets, flow, tmp_path
):
    tickets = make_tickets(900)
    llm = wk.MockLLM(tickets, accuracy=0.99)
    assert wk.sweep(flow, tickets[:400], llm=llm).recommend().certified
    sweep = wk.sweep(flow, tickets, llm=llm, budget=0.015)
    at, advice = sweep.at(threshold=0.5), sweep.recommend()
    assert 400 < at.metrics["n"] == sweep.table.n[0] < 900
    assert (at.partial, advice.partial, advice.certified, advice.threshold) == (
        True,
        True,
        False,
        None,
    )
    sweep.save_report(tmp_path / "report.html")
    titles = " ".join(t.get_text() for t in sweep.plot().findobj(lambda x: hasattr(x, "get_text")))
    views = [repr(sweep), at._repr_html_(), at.draw().svg, titles]
    for view in (*views, (tmp_path / "report.html").read_text("utf-8")):
        assert f"{at.metrics['n']} of 900 tickets" in view


def test_a_budget_that_buys_no_ticket_or_has_no_price_is_an_error(server, flow, make_tickets):
    with pytest.raises(
        wk.ModelUnavailable, match=r"budget is spent. No ticket finished. Requests sent: 0"
    ):
        wk.evaluate(flow, make_tickets(9), llm=server.model(price=(1, 1)), budget=0)
    with pytest.raises(wk.ModelUnavailable, match=r"budget cannot be kept.*--price"):
        wk.evaluate(flow, make_tickets(9), llm=server.model(), budget=5, concurrency=1)
    assert len(server.requests) == 1
    assert not wk.evaluate(flow, make_tickets(9), llm=wk.model("keywords"), budget=0).partial


def test_a_node_that_catches_errors_cannot_turn_a_spent_budget_into_an_outcome(make_tickets):
    flow = wk.Workflow("w")

    @flow.node()
    def hopeful(ctx):
        try:
            ctx.llm("hi")
        except Exception:
            ctx.state["label"] = "wrong"

    llm = wk.FunctionLLM(lambda _: "", price_per_call=0.1)
    result = wk.evaluate(flow, make_tickets(30), llm=llm, budget=1)
    assert (result.metrics["n"], result.tickets.outcome.isna().all()) == (10, True)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_an_interrupt_gives_what_has_finished(flow, make_tickets, concurrency, caplog):
    result = wk.evaluate(flow, make_tickets(500), llm=interrupting(25), concurrency=concurrency)
    assert (result.partial, result.metrics["failure_rate"]) == (True, 0)
    assert 25 - concurrency < result.metrics["n"] < 500
    assert "Interrupted. The result is partial." in caplog.text


@pytest.mark.parametrize("cache", [False, True])
def test_only_a_model_with_a_cache_is_promised_one(flow, make_tickets, cache):
    llm = wk.model(wk.FunctionLLM(str, price_per_call=1, name="mine"), cache=cache)
    result = wk.evaluate(flow, make_tickets(9), llm=llm, budget=4)
    assert result.partial and ("cache" in repr(result)) == cache
    assert ("starts from the beginning" in result.notes[0]) != cache


def test_an_interrupt_before_any_ticket_has_finished_is_raised(flow, make_tickets):
    with pytest.raises(KeyboardInterrupt):
        wk.evaluate(flow, make_tickets(5), llm=interrupting(0))


def test_a_stop_does_not_sit_out_the_backoff_of_other_tickets(server, flow, make_tickets):
    throttled = threading.Event()

    def answer(body):
        if "number 0." in str(body):
            throttled.set()
            return 429, {}, {"Retry-After": "299"}
        return throttled.wait(30) and (401, {})

    server.answer = answer
    with pytest.raises(wk.ModelUnavailable, match="API key"):
        wk.evaluate(flow, make_tickets(2), llm=server.model())
    assert len(server.requests) == 2


def test_a_whole_sweep_survives_an_outage_in_a_later_question(server, make_tickets):
    flow = wk.Workflow("w", {"prompt": "a"})
    flow.node(name="n")(lambda ctx: ctx.llm(ctx.params["prompt"] + ctx.state["text"]) and None)
    sweep = wk.sweep(flow, make_tickets(30), {"prompt": ["a"]}, llm=server.model(retries=0))
    server.answer = lambda _: (503, {})
    with pytest.raises(wk.ModelUnavailable):
        sweep.at(prompt="b")
    server.answer = lambda _: server.completion()
    later = sweep.at(prompt="b")
    assert (sweep.partial, later.partial, later.metrics["failure_rate"]) == (False, False, 0)
