import numpy as np
import pytest

import wfkit as wk


def sure(confidence):
    return wk.FunctionLLM(lambda _: f'{{"label": "refund", "confidence": {confidence}}}')


def test_the_default_grid_takes_two_runs_a_ticket_and_one_request(flow, make_tickets):
    ends = []
    for name in ("refund", "standard"):
        flow.node(name=name)(lambda ctx: ends.append(ctx.state["id"]))
    swept = wk.sweep(flow, make_tickets(10), llm=sure(0.7))
    assert swept.table.threshold.tolist() == [i / 100 for i in range(101)]
    assert swept.table.auto_rate.tolist() == [1] * 71 + [0] * 30
    assert (len(ends), swept.requests_sent) == (20, 10)


def test_grid_values_are_rounded(flow, make_tickets):
    grid = {"threshold": np.arange(0, 1, 0.1)}
    assert wk.sweep(flow, make_tickets(2), grid, llm=sure(0.7)).table.auto_rate[7] == 1


def test_models_sweep_through_a_role_parameter(make_tickets):
    flow = wk.Workflow("w", {"model": "weak"})

    @flow.node()
    def classify(ctx):
        guess = ctx.classify(ctx.state["text"], ["refund", "standard"], role=ctx.params["model"])
        ctx.state["label"] = guess.label

    llm = {"weak": wk.MockLLM(accuracy=0), "strong": wk.MockLLM(accuracy=1)}
    swept = wk.sweep(flow, make_tickets(4), {"model": ["weak", "strong"]}, llm=llm)
    assert swept.table.accuracy.tolist() == [0, 1]


def test_a_bad_value_fails_only_its_own_point(flow, make_tickets):
    swept = wk.sweep(flow, make_tickets(2), {"threshold": [None, 0.5]}, llm=sure(0.7))
    assert swept.table.failure_rate.tolist() == [1, 0]


def test_any_point_opens_as_an_evaluation_with_its_own_threshold_in_the_trace(flow, make_tickets):
    tickets = make_tickets(50)
    swept = wk.sweep(flow, tickets, llm=wk.MockLLM(tickets))
    alone = wk.evaluate(flow, tickets, llm=wk.MockLLM(tickets), params={"threshold": 0.815})
    flow.node(name="refund")(lambda ctx: 1 / 0)  # A later edit does not reach the sweep.
    point = swept.at(threshold=0.815)
    assert point.tickets.equals(alone.tickets)
    assert [e.data["threshold"] for e in point.run("t3").events if e.kind == "gate"] == [0.815]
    row, bounds = swept.table.iloc[80], swept.intervals.iloc[80]
    assert bounds.auto_rate_low < row.auto_rate < bounds.auto_rate_high


def test_a_parameter_that_nothing_uses_is_noted(make_tickets):
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(label="refund"))
    swept = wk.sweep(flow, make_tickets(4))
    assert 'No run used "threshold", so it changes nothing.' in swept.notes
    assert not swept.recommend().certified


@pytest.mark.parametrize("grid", [{}, {"threshold": []}, {"threshold": 0.5}, {"treshold": [0.5]}])
def test_a_bad_grid_is_refused(flow, make_tickets, grid):
    with pytest.raises(wk.InputError):
        wk.sweep(flow, make_tickets(2), grid, llm=sure(0.7))
