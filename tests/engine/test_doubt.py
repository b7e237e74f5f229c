"""A side effect that may have happened is never taken for one that has not."""

import threading
from urllib.error import URLError

import pytest

import wfkit as wk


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
