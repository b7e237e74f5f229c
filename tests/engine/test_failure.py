import threading
from smtplib import SMTPDataError
from urllib.error import URLError

import pytest

import wfkit as wk

ROLLED_BACK = ["reserve lamp", "mail buyer", "pay 30", "refund 30", "release lamp"]
UNDONE = []


@wk.tool(undo=UNDONE.append)
def book(ref):
    return ref


def fail(ctx):
    raise RuntimeError("broken")


def test_a_failed_run_undoes_its_effects_in_reverse_order(shop):
    run = shop.flow.run({"lost": True}, reviewer=lambda _: True)
    assert (run.status, run.error) == ("failed", 'Node "ship" failed. RuntimeError: no van')
    assert shop.log == ROLLED_BACK
    undone = [(e.data["tool"], e.data["error"]) for e in run.events if e.kind == "undo"]
    assert undone == [("pay", None), ("mail", "It has no undo."), ("reserve", None)]


def test_effects_from_before_a_wait_are_undone_by_a_workflow_built_anew(shop, store):
    run = shop.flow.run({"lost": True}, store=store)
    assert shop.build().resume(run.id, store, True).status == "failed"
    assert shop.flow.resume(run.id, store).error.endswith("no van")
    assert shop.log == ROLLED_BACK


def test_an_importable_tool_is_undone_without_running_its_node_again(steps, store):
    refs, UNDONE[:] = iter("ab"), []
    flow = steps(
        lambda ctx: ctx.call(book, ref=next(refs)) and None,
        lambda ctx: ctx.ask_human("Go?") and None,
        fail,
    )
    assert flow.resume(flow.run(store=store), answer="go").status == "failed"
    assert (UNDONE, list(refs)) == (["a"], ["b"])


def test_the_step_limit_rolls_back_too(shop):
    assert shop.build(max_steps=1).run().status == "max_steps"
    assert shop.log == ["reserve lamp", "release lamp"]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(("answer", "tries"), [("done", 1), ("fail", 1), ("retry", 2)])
def test_an_undo_that_fails_goes_to_a_person_after_the_rest(steps, store, stored, answer, tries):
    log = []

    def undo(name):
        log.append(name)
        if log == ["b"]:
            raise ConnectionError("bank is down")

    act = wk.tool(undo=undo, name="act")(lambda name: name)
    flow = steps(lambda ctx: [ctx.call(act, name=name) for name in "ab"] and None, fail)
    run = flow.run(store=store if stored else None)
    assert (run.status, log) == ("waiting", ["b", "a"])
    assert "act(name='b') could not be undone. ConnectionError: bank" in run.questions[0].text
    run = flow.resume(run, answer=answer)
    assert (run.status, log.count("a"), log.count("b")) == ("failed", 1, tries)
    assert run.error.endswith("broken")


def test_a_failed_run_never_goes_forward_again(steps, store):
    troubles = [RuntimeError()]

    def once(ctx):
        if troubles:
            raise troubles.pop()

    act = wk.tool(undo=lambda _: 1 / 0, name="act")(lambda: 1)
    flow = steps(lambda ctx: ctx.call(act) and None, once)
    assert flow.resume(flow.run(store=store), answer="done").status == "failed"


@pytest.mark.parametrize(
    ("policy", "path", "state"),
    [
        ({"optional": True}, ["risk", "go"], "skipped"),
        ({"on_error": "b"}, ["risk", "b", "go"], "failed"),
    ],
)
def test_a_node_that_may_fail_leaves_no_write_and_no_effect(policy, path, state):
    flow, UNDONE[:] = wk.Workflow("w"), []

    @flow.node("go", **policy)
    def risk(ctx):
        ctx.state["half"] = ctx.call(book, ref="half")
        ctx.state["notes"].append(1)
        fail(ctx)

    flow.node(name="go")(lambda ctx: ctx.state.update(errors=ctx.errors, undone=UNDONE[:]))
    if "on_error" in policy:
        flow.node("go", name="b")(lambda ctx: None)
    run = flow.run({"notes": []})
    assert (run.status, run.path, run.nodes["risk"]) == ("completed", path, state)
    errors = {"risk": 'Node "risk" failed. RuntimeError: broken'}
    assert run.state == {"notes": [], "errors": errors, "undone": ["half"]}
    assert ("on error" in flow.draw().mermaid) == ("on_error" in policy)


@pytest.mark.parametrize("node", [lambda ctx: "nowhere", lambda ctx: ctx.llm("no model")])
def test_a_fault_of_the_set_up_is_not_skipped(node):
    flow = wk.Workflow("w")
    flow.node(name="a", optional=True)(node)
    assert flow.run().status == "failed"


def test_the_deadline_fails_a_run_between_calls_and_cannot_be_caught(steps, clock):
    UNDONE[:] = []

    def slow(ctx):
        ctx.call(book, ref="first")
        clock.now += 11
        try:
            ctx.call(book, ref="second")
        except Exception:
            ctx.state["caught"] = True

    run = steps(slow, deadline=10).run()
    assert (run.status, run.error) == ("failed", 'The deadline of 10 s passed at "n1".')
    assert (UNDONE, run.state) == (["first"], {})


def test_the_deadline_counts_work_across_waits_but_not_the_waits(steps, clock, store):
    def work(ctx):
        clock.now += 4

    def slow_reviewer(_):
        clock.now += 3600
        return "go"

    def ask(ctx):
        ctx.ask_human("Go?")
        ctx.state["at"] = ctx.elapsed()

    flow = steps(work, ask, work, work, work, deadline=10)
    waiting = flow.run(store=store)
    clock.now += 3600
    for run in (flow.resume(waiting, answer="go"), flow.run(reviewer=slow_reviewer)):
        assert (run.state["at"], run.error) == (4, 'The deadline of 10 s passed at "n5".')
        assert flow.replay(run).error == run.error


def client_error(name, base):
    """Named like an HTTP client's own errors, which derive from none of Python's network errors."""
    return type(name, (type(base, (Exception,), {}),), {})()


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "in_doubt"),
    [
        (TimeoutError(), True),
        (caused(URLError("reset"), ConnectionResetError()), True),
        (client_error("ReadTimeout", "TimeoutException"), True),
        (caused(RuntimeError(), client_error("RemoteProtocolError", "ProtocolError")), True),
        (caused(URLError("refused"), ConnectionRefusedError()), False),
        (caused(client_error("ConnectTimeout", "TimeoutException"), TimeoutError()), False),
        (caused(wk.NotSent("no login"), TimeoutError()), False),
        (caused(ConnectionError(), SMTPDataError(451, "Try later.")), False),
        (ValueError("declined"), False),
    ],
)
def test_no_fallback_follows_an_effect_in_doubt(store, error, in_doubt):
    @wk.tool(effects=True)
    def charge():
        raise error

    flow = wk.Workflow("w")
    flow.node(name="card", on_error="wallet")(lambda ctx: ctx.call(charge))
    flow.node(name="wallet")(lambda ctx: None)
    run = flow.run(store=store)
    assert run.path == (["card"] if in_doubt else ["card", "wallet"])
    if in_doubt:
        assert flow.resume(run, answer="done").path == ["card"]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("verdict", ["fail", "retry"])
def test_an_attempt_that_overran_does_not_outlive_a_rollback(steps, store, stored, verdict):
    go, charges, attempts = threading.Event(), [], []

    @wk.tool(undo=charges.remove, timeout=0.05)
    def charge():
        attempts.append(threading.current_thread())
        if len(attempts) == 1:
            go.wait(30)
        charges.append("card")
        return "card"

    flow = steps(lambda ctx: ctx.call(charge) / 0)
    run = flow.resume(flow.run(store=store if stored else None), answer=verdict)
    assert "still running" in run.questions[0].text
    go.set()
    attempts[0].join()
    assert charges == ["card"]
    assert (flow.resume(run, answer="retry").status, charges) == ("failed", [])
