import asyncio
import copy
import dataclasses
import itertools
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import wfkit as wk


def one_node(fn, params=None, **node):
    flow = wk.Workflow("one", params)
    flow.node(name="only", **node)(fn)
    return flow


def graph(**exits):
    flow = wk.Workflow("graph", max_steps=5)
    for name, to in exits.items():
        flow.node(to, name=name)(lambda ctx: None)
    return flow


def data_of(run, kind):
    return [event.data for event in run.events if event.kind == kind]


def test_a_run_traces_prompt_reply_parse_gate_and_cost(flow):
    raw = '{"label": "refund", "confidence": 0.6, "reason": "asks for money"}'
    run = flow.run({"text": "pay me"}, llm=wk.FunctionLLM(lambda _: raw, price_per_call=0.25))
    assert (run.status, run.path, run.error) == ("completed", ["classify", "refund"], None)
    kinds = [event.kind for event in run.events]
    assert kinds == ["enter", "llm", "parse", "write", "write", "gate", "exit", "enter", "exit"]
    (call,) = data_of(run, "llm")
    assert (call["messages"][-1]["content"], call["reply"], call["cost"]) == ("pay me", raw, 0.25)
    assert data_of(run, "parse")[0]["reason"] == "asks for money"
    gate = {"name": "threshold", "label": "refund", "score": 0.6, "threshold": 0.6, "passed": True}
    assert data_of(run, "gate") == [gate]
    times = [event.time for event in run.events]
    assert times == sorted(times)


def test_every_write_is_recorded_even_one_made_in_place():
    def node(ctx):
        ctx.state["n"] = 2
        ctx.state["notes"].append("b")
        del ctx.state["gone"]

    run = one_node(node).run({"n": 1, "notes": ["a"], "gone": 0})
    writes = [(e.node, *e.data.values()) for e in run.events if e.kind == "write"]
    assert writes == [
        ("only", "n", 1, 2),
        ("only", "gone", 0, None),
        ("only", "notes", ["a"], ["a", "b"]),
    ]


def test_runs_share_no_state_with_each_other_or_the_caller():
    def node(ctx):
        ctx.state["deep"]["notes"].append(1)
        ctx.params["seen"].append(1)

    flow, start = one_node(node, {"seen": []}), {"deep": {"notes": []}}
    assert flow.run(start).state == flow.run(start).state == {"deep": {"notes": [1]}}
    assert (start, flow.params) == ({"deep": {"notes": []}}, {"seen": []})


@pytest.mark.parametrize(
    "write",
    [lambda s: s.update(amount=9), lambda s: s["notes"].append(1), lambda s: s.pop("notes")],
)
def test_a_write_outside_the_whitelist_fails_the_run(write):
    run = one_node(lambda ctx: write(ctx.state), writes=["label"]).run({"notes": []})
    assert run.status == "failed"
    assert 'may write only "label"' in run.error
    assert "amount" not in run.state


@pytest.mark.parametrize(
    ("exits", "message"),
    [
        ({"a": "reveiw", "review": None}, 'unknown node "reveiw". Did you mean "review"'),
        ({"a": None, "island": None}, '"island" is unreachable'),
        ({"a": ["trap", wk.END], "trap": "trap"}, '"trap" has no way to the end'),
        ({}, "no nodes"),
    ],
)
def test_a_faulty_graph_is_named_before_it_runs(exits, message):
    with pytest.raises(wk.InputError, match=message):
        graph(**exits).run({})


def test_the_step_limit_counts_node_executions():
    assert graph(a="b", b="c", c="d", d="e", e=None).run().status == "completed"
    run = one_node(lambda ctx: "only", to=["only", wk.END]).run()
    assert (run.status, len(run.path)) == ("max_steps", 50)


@pytest.mark.parametrize("limit", [None, 0, float("inf")])
def test_the_step_limit_cannot_be_turned_off(limit):
    with pytest.raises(wk.InputError, match="max_steps"):
        wk.Workflow("w", max_steps=limit)


@pytest.mark.parametrize("returned", ["elsewhere", None, {"next": "only"}])
def test_only_declared_exits_are_taken(returned):
    run = one_node(lambda ctx: returned, to=["only", wk.END]).run()
    assert run.status == "failed"
    assert "not among its exits" in run.error


def test_an_exception_gives_a_failed_run_that_names_the_node():
    run = one_node(lambda ctx: 1 / 0).run()
    assert run.status == "failed"
    assert run.error == 'Node "only" failed. ZeroDivisionError: division by zero'
    assert isinstance(run.exception, ZeroDivisionError)


@pytest.mark.parametrize("score", [None, float("nan")])
def test_a_missing_score_never_passes(score):
    flow = one_node(lambda ctx: ctx.state.update(ok=ctx.passes(score, "t")), {"t": 0})
    assert flow.run().state["ok"] is False


def test_a_misspelt_parameter_is_refused(flow):
    with pytest.raises(wk.InputError, match='Did you mean "threshold"'):
        flow.run({"text": "x"}, params={"treshold": 0.1})


def test_a_question_waits_even_inside_a_broad_except():
    def node(ctx):
        try:
            ctx.state["answer"] = ctx.ask_human("Well?", ["a", "b"])
        except Exception:
            ctx.state["answer"] = "refused"

    flow = one_node(node)
    assert (flow.run().status, flow.run().state) == ("waiting", {})
    assert flow.run(reviewer=lambda question: question.options[1]).state == {"answer": "b"}
    assert flow.run(reviewer=lambda question: "c").state == {"answer": "refused"}


def test_models_are_picked_by_role_then_node_then_default():
    def node(ctx):
        ctx.state["said"] = [ctx.llm("hi", role=role).text for role in ("big", None, "other")]

    llm = {name: wk.FunctionLLM(lambda _, n=name: n) for name in ("big", "only", "default")}
    assert one_node(node).run(llm=llm).state["said"] == ["big", "only", "default"]
    assert "llm=" in one_node(node).run().error


def test_declaring_a_node_again_replaces_it():
    flow = graph(a="b", b=None)
    flow.run()
    flow.node("b", name="a")(lambda ctx: ctx.state.update(new=True))
    assert (flow.run().path, flow.run().state) == (["a", "b"], {"new": True})


def test_async_nodes_run_in_a_script_and_under_a_running_loop():
    async def node(ctx):
        await asyncio.sleep(0)
        ctx.state["said"] = ctx.llm("hi").text
        ctx.ask_human("Well?")

    def go():
        return one_node(node).run(llm=wk.FunctionLLM(lambda _: "hello"))

    async def notebook():
        return go()

    for run in (go(), asyncio.run(notebook())):
        assert (run.status, run.state) == ("waiting", {"said": "hello"})


def test_async_nodes_of_different_tickets_run_at_once(make_tickets):
    together = threading.Barrier(4, timeout=30)

    async def node(ctx):
        ctx.llm("hi")

    llm = wk.FunctionLLM(lambda _: str(together.wait()))
    result = wk.evaluate(one_node(node), make_tickets(4), llm=llm, concurrency=4)
    assert result.metrics["failure_rate"] == 0


def test_the_state_cannot_be_replaced_but_can_be_mocked(steps):
    assert isinstance(steps(lambda ctx: setattr(ctx, "state", {})).run().exception, AttributeError)
    assert mock.create_autospec(wk.Context, instance=True).state


def test_a_run_has_one_ctx_and_follows_a_faked_clock(steps):
    ticks = itertools.count(step=4)
    flow = steps(
        lambda ctx: setattr(ctx, "own", 1), *[lambda ctx: ctx.own and None] * 5, deadline=10
    )
    assert flow.run().status == "completed"
    with mock.patch("time.monotonic", lambda: next(ticks)):
        assert "deadline" in flow.run().error


def test_two_threads_of_a_node_may_each_branch(steps):
    both = threading.Barrier(2, timeout=10)

    def node(ctx):
        def branch(own):
            both.wait()
            return own.llm("Hello").text

        with ThreadPoolExecutor(2) as pool:
            ctx.state["said"] = list(pool.map(ctx.parallel, [branch] * 2))

    assert steps(node).run(llm=wk.FunctionLLM(lambda _: "Hi")).state["said"] == [["Hi"]] * 2


def test_a_runs_events_survive_copying_before_they_are_read(steps):
    flow = steps(lambda ctx: ctx.state.update(a=1))
    for twin in (copy.deepcopy, dataclasses.replace, lambda run: pickle.loads(pickle.dumps(run))):
        run = flow.run()
        events = twin(run).events
        assert events == run.events and run.events is run.events
        assert [event.kind for event in events] == ["enter", "write", "exit"]
    with mock.patch.object(run := flow.run(), "events", ()):
        assert run.edges == []
    assert run.edges == [("n1", wk.END)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
def test_a_forked_process_gives_its_runs_other_ids():
    script = (
        "import os, wfkit as wk; flow = wk.Workflow('w'); flow.node(name='n')(lambda ctx: None);"
        "flow.run(); child = os.fork(); child and os.wait();"
        "print(*(flow.run().id for _ in range(100)))"
    )
    assert len(set(subprocess.check_output([sys.executable, "-c", script]).split())) == 200


@pytest.mark.parametrize("send", [lambda run: run, lambda run: pickle.loads(pickle.dumps(run))])
def test_vars_of_a_run_has_its_fields_before_its_events_are_read(send):
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: None)
    run = send(flow.run({}))
    assert set(vars(run)) == {field.name for field in dataclasses.fields(run)}
    twin = type(run)(**vars(run))
    assert twin.events == run.events and twin.events[0].node == "n"
    assert twin.nodes == run.nodes == {"n": "succeeded"}
