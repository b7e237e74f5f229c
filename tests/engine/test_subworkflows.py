"""`ctx.run`, and the ways round it that an evaluation stops."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import pytest

import wfkit as wk

TICKETS = pd.DataFrame({"id": ["1", "2"], "text": ["x", "y"], "label": ["a", "b"]})


def sure(confidence, asked=None):
    def reply(prompt):
        if asked is not None:
            asked.append(prompt)
        return f'{{"label": "a", "confidence": {confidence}}}'

    return wk.FunctionLLM(reply)


def classify(ctx):
    guess = ctx.classify(ctx.state["text"], ["a", "b"])
    ctx.state["label"] = guess.label
    if not ctx.passes(guess.confidence):
        ctx.state["label"] = ctx.ask_human("Which?")


@pytest.fixture
def inner():
    return wk.Workflow("inner", {"threshold": 0.5}).chain(classify)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("lost", [False, True])
def test_it_waits_resumes_and_rolls_back_with_its_parent(steps, shop, store, stored, lost):
    flow = steps(
        lambda ctx: ctx.state.update(order=ctx.run(shop.flow, {"amount": 7})),
        lambda ctx: 1 / 0 if lost else None,
    )
    run = flow.resume(flow.run(store=store if stored else None), answer="approve")
    assert (run.path, run.state["order"]["paid"]) == (["n1", "n2"], 7)
    undone = ["refund 7", "release lamp"] if lost else []
    assert shop.log == ["reserve lamp", "mail buyer", "pay 7", *undone]
    assert flow.replay(run).state == run.state


def test_its_effects_are_undone_if_the_parent_catches_its_error(steps, shop):
    def order(ctx):
        with suppress(wk.Rejected):
            ctx.run(shop.flow)

    assert steps(order).run(reviewer=lambda _: "reject").status == "completed"
    assert shop.log == ["reserve lamp", "mail buyer", "release lamp"]


def test_its_effects_are_undone_in_its_own_world(steps, store):
    put = wk.tool(name="put", undo=lambda _, *, world: world.append("taken"))(
        lambda *, world: world.append("put")
    )
    inner = steps(lambda ctx: ctx.state.update(put=ctx.call(put)), world=(shelf := []))
    flow = steps(lambda ctx: ctx.run(inner) and None, lambda ctx: ctx.ask_human("?") / 0)
    flow.world = []
    assert flow.resume(flow.run(store=store), answer=1).status == "failed"
    assert (shelf, flow.world) == (["put", "taken"], [])


def test_its_gates_are_swept_and_its_calls_counted(steps, inner):
    flow = steps(lambda ctx: ctx.state.update(ctx.run(inner, ctx.state)), params={"threshold": 0.5})
    asked = []
    sweep = wk.sweep(flow, TICKETS, {"threshold": [0.1, 0.9]}, llm=sure(0.7, asked))
    assert [sweep.at(threshold=t).metrics["human_rate"] for t in (0.1, 0.9)] == [0, 1]
    assert len(asked) == 2


def test_its_labels_and_steps_are_not_the_parents(steps, inner):
    def twice(ctx):
        ctx.run(inner, {"text": "one"}), ctx.run(inner, {"text": "two"})
        ctx.state["label"] = "b"

    flow = steps(twice)
    metrics = wk.evaluate(flow, TICKETS.tail(1), llm=sure(0.7)).metrics
    assert (metrics["accuracy"], metrics["loop_rate"]) == (1, 0)
    run = flow.run(llm=sure(0.7))
    assert (run.edges, run.nodes) == ([("n1", wk.END)], {"n1": "succeeded"})
    assert {event.node for event in run.events if event.kind == "llm"} == {"n1/classify"}


def test_a_nested_run_with_a_model_works_live_and_is_stopped_in_an_evaluation(steps, inner):
    llm = sure(0.7, asked := [])
    flow = steps(lambda ctx: ctx.state.update(inner.run(ctx.state, llm).state))
    with pytest.raises(wk.WfkitError, match=r"ctx\.run\(flow, state\)"):
        wk.evaluate(flow, TICKETS, llm=llm)
    assert asked == []
    assert flow.run({"text": "x"}).state["label"] == "a"


def on_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("where", ["thread", "pool"])
def test_an_evaluation_has_no_side_effect_from_another_thread(steps, where, nested):
    paid = []
    pay = wk.tool(effects=True, name="pay")(lambda: paid.append(1))

    def work():
        with suppress(wk.InputError):
            steps(lambda ctx: ctx.call(pay)).run() if nested else pay()

    with ThreadPoolExecutor(1) as pool:
        flow = steps(
            lambda ctx: pool.submit(work).result() if where == "pool" else on_a_thread(work)
        )
        wk.evaluate(flow, TICKETS, llm=sure(1))
        assert paid == []
        flow.run()
    assert paid == [1]


def test_an_older_worker_may_run_live_during_an_evaluation_but_call_no_tool_directly(steps):
    paid, jobs = [], queue.Queue()
    pay = wk.tool(effects=True, name="pay")(lambda why: paid.append(why))

    def worker():
        jobs.get(timeout=30)
        with suppress(wk.InputError):
            pay("directly")
        steps(lambda ctx: ctx.call(pay, why="live")).run()
        jobs.task_done()

    threading.Thread(target=worker).start()
    wk.evaluate(steps(lambda ctx: jobs.put(1) or jobs.join()), TICKETS.head(1), llm=sure(1))
    assert paid == ["live"]


def test_a_parent_that_takes_over_the_label_has_the_same_accuracy(steps, inner):
    flow = steps(lambda ctx: ctx.state.update(ctx.run(inner, ctx.state)))
    assert wk.evaluate(flow, TICKETS, llm=sure(0.2)).metrics["accuracy"] == 0.5
