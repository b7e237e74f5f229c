"""Traces are packed as tickets end, and past a size they leave the memory."""

import gc
import tracemalloc
from threading import Lock

import numpy as np
import pytest

import wfkit as wk


@pytest.fixture
def wordy(monkeypatch):
    """A workflow with 20 kB of state that does not compress, and little room for it."""
    monkeypatch.setattr("wfkit.evaluation.storage._trace_store._MOST_IN_MEMORY", 200_000)
    flow = wk.Workflow("wordy")

    @flow.node()
    def write(ctx):
        ctx.state.update(label="refund", noise=noise(ctx.state["id"]))

    return flow


def noise(id_):
    return np.random.default_rng(int(id_[1:])).bytes(20_000)


def test_traces_leave_the_memory_and_each_still_opens(wordy, make_tickets):
    tickets = make_tickets(500)
    wk.evaluate(wordy, tickets[:2])
    tracemalloc.start()
    try:
        result = wk.evaluate(wordy, tickets, concurrency=3)
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < 1_500_000  # The traces are 10 MB.
    assert all(result.run(id_).state["noise"] == noise(id_) for id_ in tickets.id)


def test_with_no_room_for_traces_the_finished_tickets_come_back(
    wordy, make_tickets, monkeypatch, tmp_path
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(wk.ModelUnavailable, match=r"traces cannot be kept.*TMPDIR") as caught:
        wk.evaluate(wordy, make_tickets(100))
    part = caught.value.partial
    assert 5 < part.metrics["n"] < 100
    assert all(part.run(id_).state["noise"] == noise(id_) for id_ in part.tickets.id)


def test_a_trace_keeps_objects_of_any_kind_and_the_traceback(make_tickets):
    flow, things = wk.Workflow("odd"), [Lock(), lambda: 1, np.float64(0.5), np.arange(3), "\ud800"]

    @flow.node()
    def keep(ctx):
        ctx.state["things"] = things
        raise KeyError("no")

    run = wk.evaluate(flow, make_tickets(3)).run("t1")
    *objects, text = run.state["things"]
    assert all(kept is own for kept, own in zip(objects, things, strict=False))
    assert text == "\ud800"
    assert isinstance(run.exception, KeyError) and run.exception.__traceback__


def test_tickets_that_need_no_new_run_do_not_skew_a_partial_result(flow, make_tickets):
    def reply(request):
        number = int(request.messages[-1]["content"].split()[-1].strip("."))
        return f'{{"label": "refund", "confidence": {0.9 if number % 2 else 0.3}}}'

    @flow.node()
    def refund(ctx):
        ctx.llm("Write to customer 1.")

    tickets, llm = make_tickets(200), wk.FunctionLLM(reply, price_per_call=1)
    sweep = wk.sweep(flow, tickets, {"threshold": [1]}, llm, budget=220)
    part = sweep.at(threshold=0.5)
    assert part.partial and 0.3 < part.metrics["auto_rate"] < 0.7
