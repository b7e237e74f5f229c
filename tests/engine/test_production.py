"""Retries and time-outs of nodes, failed runs, async servers and redelivered requests."""

import asyncio
import json
import threading

import pytest

import wfkit as wk


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("wfkit.engine.runtime._attempts._FIRST_WAIT", 0.001)


def one_node(fn, **options):
    flow = wk.Workflow("w")
    flow.node(name="work", **options)(fn)
    if options.get("on_error"):
        flow.node(name=options["on_error"])(lambda ctx: None)
    return flow


def test_a_retried_node_repeats_only_the_call_that_failed(store):
    log = []
    pay = wk.tool(effects=True, name="pay")(lambda: log.append("pay"))

    @wk.tool(retries=0)
    def read():
        log.append("read")
        if log.count("read") < 3:
            raise ConnectionError

    def work(ctx):
        ctx.state["n"] += 1
        ctx.llm("Hello?"), ctx.call(pay), ctx.call(read), ctx.ask_human("Done?")

    flow, llm = one_node(work, retries=2), wk.FunctionLLM(lambda _: log.append("model") or "hi")
    run = flow.resume(flow.run({"n": 0}, llm, store=store), answer="yes")
    assert (run.status, run.state) == ("completed", {"n": 1})
    assert log == ["model", "pay", "read", "read", "read"]
    kinds = [event.kind for event in run.events]
    assert (kinds.count("llm"), kinds.count("retry")) == (1, 2)
    assert flow.replay(run).state == run.state


@pytest.mark.parametrize(("error", "attempts"), [(TimeoutError, 3), (KeyError, 1)])
def test_a_node_is_retried_only_after_a_transient_error(error, attempts):
    seen = []

    def work(ctx):
        seen.append(1)
        raise error

    assert (one_node(work, retries=2).run().status, len(seen)) == ("failed", attempts)


def test_a_node_that_overruns_is_undone_and_can_do_no_more(store):
    go, log, threads = threading.Event(), [], []
    act = wk.tool(name="act", undo=log.remove)(lambda what: log.append(what) or what)

    def work(ctx):
        threads.append(threading.current_thread())
        ctx.state["early"] = ctx.call(act, what="early")
        go.wait(30)
        ctx.state["late"] = ctx.call(act, what="late")

    flow = one_node(work, timeout=0.3, on_error="plan_b")
    run = flow.run(store=store)
    go.set()
    threads[0].join()
    assert (run.path, run.state, log) == (["work", "plan_b"], {}, [])
    assert flow.replay(run).path == run.path


def test_a_node_within_its_time_out_writes_and_waits_as_any_other():
    flow = one_node(lambda ctx: ctx.state.update(said=ctx.ask_human("?")), timeout=30)
    assert flow.resume(flow.run(), answer="yes").state == {"said": "yes"}


def test_yaml_takes_retries_and_a_time_out(tmp_path):
    file = tmp_path / "flow.yaml"
    file.write_text("nodes:\n  a: {run: 'builtins:id', retries: 1, timeout: 0}\n")
    with pytest.raises(wk.InputError, match="line 2: timeout is a number above 0"):
        wk.load_workflow(file)


@pytest.mark.parametrize("stored", [False, True])
def test_a_retried_run_makes_undone_effects_again_and_no_others(shop, store, stored):
    flow, approve = shop.flow, lambda question: "approve"
    run = flow.run({"lost": True}, store=store if stored else None, reviewer=approve)
    assert flow.resume(run, retry=True, reviewer=approve).status == "failed"
    run = flow.resume(run, retry=True, edit={"lost": False})
    assert run.questions[0].tool == "pay"
    run = flow.resume(run, answer="approve")
    assert (run.status, run.error, run.state["paid"]) == ("completed", None, 30)
    assert shop.log.count("mail buyer") == 1
    assert (shop.log.count("pay 30"), shop.log.count("refund 30")) == (3, 2)
    assert flow.replay(run).state == run.state
    with pytest.raises(wk.InputError, match="has not failed"):
        flow.resume(run, retry=True)


def test_a_run_with_nothing_undone_is_retried_from_the_step_that_failed(steps):
    flow = steps(lambda ctx: None, lambda ctx: ctx.state.update(y=1 / ctx.state["x"]))
    assert flow.resume(flow.run({"x": 0}), retry=True, edit={"x": 1}).path == ["n1", "n2", "n2"]


def test_async_runs_leave_the_loop_free(steps):
    together = threading.Barrier(40, timeout=30)
    flow = steps(lambda ctx: together.wait() & 0 or None, lambda ctx: ctx.ask_human("?") and None)

    async def serve():
        runs = await asyncio.gather(*(flow.arun({"n": n}) for n in range(40)))
        return await flow.aresume(runs[3], answer="yes")

    run = asyncio.run(serve())
    assert (run.status, run.state) == ("completed", {"n": 3})


def test_a_redelivered_request_gets_the_first_run(shop, steps, store):
    def deliver(flow):
        return flow.run(store=store, run_id="event-1", if_exists="return")

    first, second = deliver(shop.flow), deliver(shop.flow)
    assert (second.status, second.questions) == ("waiting", first.questions)
    assert shop.log == ["reserve lamp", "mail buyer"]
    with pytest.raises(wk.InputError, match='belongs to workflow "shop"'):
        deliver(steps(lambda ctx: None))


def test_a_request_that_is_redelivered_meanwhile_finds_the_run_running(steps, store):
    def deliver():
        return flow.run(store=store, run_id="event-1", if_exists="return")

    flow = steps(lambda ctx: ctx.state.update(seen=deliver().status))
    assert deliver().state == {"seen": "running"}


def test_events_cannot_be_edited(steps):
    flow = steps(lambda ctx: ctx.state.update(notes=["a"]), lambda ctx: None)
    run = flow.run(steps=1)
    data = run.events[1].data
    assert json.loads(json.dumps(data))["new"] == ["a"]
    with pytest.raises(TypeError, match="cannot be changed"):
        data["new"] = "forged"
    data["new"].append("forged")
    end = flow.resume(run)
    assert end.state["notes"] == end.events[1].data["new"] == ["a"]
