import asyncio
import threading
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel

import wfkit as wk


class Line(BaseModel):
    sku: str
    count: int = 1


def failing(errors, **options):
    """A tool that raises these errors in turn, and the keys of its attempts."""
    keys = []

    @wk.tool(**options)
    def flaky(idempotency_key):
        keys.append(idempotency_key)
        if len(keys) <= len(errors):
            raise errors[len(keys) - 1]
        return "fine"

    return flaky, keys


@pytest.fixture
def call(steps):
    def run(tool, /, **arguments):
        return steps(lambda ctx: ctx.state.update(result=ctx.call(tool, **arguments))).run()

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        "Args:\n    query: What to look\n        for.\n    limit (int): At most.",
        ":param query: What to look for.\n:param int limit: At most.",
        "Parameters\n----------\nquery : str\n    What to look for.\nlimit : int\n    At most.",
    ],
)
def test_the_schema_comes_from_the_signature_and_the_docstring(arguments):
    def search(
        query: str, limit: "int" = 5, *, kind: Literal["a", "b"], world, idempotency_key
    ): ...

    search.__doc__ = f"Find documents.\n\n{arguments}"
    tool = wk.tool()(search)
    assert (tool.name, tool.description) == ("search", "Find documents.")
    assert tool.schema == {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "What to look for."},
            "limit": {"type": "integer", "default": 5, "description": "At most."},
            "kind": {"type": "string", "enum": ["a", "b"]},
        },
        "required": ["query", "kind"],
        "additionalProperties": False,
    }


def test_arguments_are_coerced_whatever_their_names(call):
    @wk.tool
    def order(lines: list[Line], schema: date, _tool: float, tool=None):
        return lines, schema, _tool, tool

    run = call(order, lines=[], schema="2030-01-02", _tool="1.5", tool=1)
    assert run.state["result"] == ([], date(2030, 1, 2), 1.5, 1)
    run = call(order, lines=[{"sku": "a", "count": "2"}], schema=date.min, _tool=1)
    assert run.state["result"][0] == [Line(sku="a", count=2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": "many"}, "count is 'many'"),
        ({}, "count is missing"),
        ({"count": 1, "cuont": 1}, 'no argument "cuont". Did you mean "count"'),
        ({"count": 1, "world": "mine"}, 'no argument "world"'),
    ],
)
def test_bad_arguments_are_named_and_the_tool_does_not_run(call, arguments, message):
    ran = []

    @wk.tool(risky=True)
    def stock(count: int, *, world):
        ran.append(count)

    run = call(stock, **arguments)
    assert (run.status, ran) == ("failed", [])
    assert message in run.error


def test_a_transient_error_is_retried_twice_with_backoff_under_one_key(call, clock):
    tool, keys = failing([ConnectionError(), TimeoutError()])
    assert call(tool).state["result"] == "fine"
    assert (len(keys), len(set(keys))) == (3, 1)
    assert 0.25 <= clock.slept[0] <= 0.5 <= clock.slept[1] <= 1
    tool, keys = failing([ConnectionError("down")] * 9)
    assert (call(tool).error, len(keys)) == ('Node "n1" failed. ConnectionError: down', 3)


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "options", "attempts"),
    [
        (caused(RuntimeError(), caused(OSError(), ConnectionResetError())), {}, 2),
        (caused(RuntimeError(), KeyError()), {}, 1),
        (KeyError(), {}, 1),
        (KeyError(), {"transient": KeyError}, 2),
        (ConnectionError(), {"effects": True}, 1),
        (ConnectionError(), {"effects": True, "retries": 5}, 1),
        (ConnectionError(), {"effects": True, "idempotent": True}, 2),
    ],
)
def test_only_what_is_transient_and_safe_is_retried(call, clock, error, options, attempts):
    tool, keys = failing([error], **options)
    unretried = "waiting" if options.get("effects") else "failed"
    assert call(tool).status == (unretried if attempts == 1 else "completed")
    assert len(keys) == attempts


def test_an_error_that_the_node_is_handling_is_no_cause_for_a_retry(steps, clock):
    tool, keys = failing([KeyError()], timeout=None)

    def node(ctx):
        try:
            raise TimeoutError
        except TimeoutError:
            ctx.call(tool)

    assert (steps(node).run().status, len(keys)) == ("failed", 1)


@pytest.mark.parametrize("amount", ["nan", float("nan"), "inf"])
def test_an_amount_that_is_no_number_is_refused(steps, amount):
    @wk.tool(effects=True)
    def pay(amount: float): ...

    assert "finite number" in steps(lambda ctx: ctx.call(pay, amount=amount)).run().error


class Shelf:
    def __init__(self):
        self.held = []

    def release(self, item):
        self.held.remove(item)

    @wk.tool(undo=release)
    def hold(self, item: str):
        self.held.append(item)
        return item


def test_a_method_is_a_tool_of_its_object_and_is_undone_there(steps, store):
    left, right = Shelf(), Shelf()

    def hold(ctx):
        ctx.call(left.hold, item="lamp"), ctx.call(right.hold, item=7)

    flow = steps(hold, lambda ctx: ctx.ask_human("Go on?") and 1 / 0)
    flow.run(store=store, run_id="r")
    assert (left.held, right.held, [*left.hold.schema["properties"]]) == (["lamp"], ["7"], ["item"])
    assert flow.resume("r", store, "yes").status == "failed"
    assert left.held == right.held == []


def test_an_undo_that_cannot_take_the_result_is_refused_at_once():
    with pytest.raises(wk.InputError, match="must take one argument"):
        wk.tool(undo=lambda: None)(lambda: 1)


def test_a_side_effect_is_no_node():
    with pytest.raises(wk.InputError, match="pay is a tool"):
        wk.Workflow("w").node()(wk.tool(effects=True, name="pay")(lambda ctx: None))


def test_each_call_has_its_own_idempotency_key(steps):
    tool, keys = failing([], effects=True)
    flow = steps(lambda ctx: ctx.state.update(one=ctx.call(tool), two=ctx.call(tool)))
    flow.run(), flow.run()
    assert len(set(keys)) == 4


def test_a_tool_that_overruns_fails_and_a_side_effect_that_does_goes_to_a_person(call):
    over = threading.Event()
    reading = call(wk.tool(timeout=0.01, retries=0, name="slow")(lambda: over.wait(30)))
    writing = call(wk.tool(timeout=0.01, effects=True, name="slow")(lambda: over.wait(30)))
    over.set()
    assert "slow took more than 0.01 s" in reading.error
    assert isinstance(reading.exception, TimeoutError)
    assert (writing.status, writing.questions[0].kind) == ("waiting", "doubt")


def test_with_no_time_out_a_tool_runs_on_the_callers_thread(call):
    tool = wk.tool(timeout=None)(lambda: threading.get_ident())
    assert call(tool).state["result"] == threading.get_ident()


def test_an_async_tool_is_awaited(call):
    @wk.tool()
    async def double(n: int):
        await asyncio.sleep(0)
        return 2 * n

    assert call(double, n="4").state["result"] == 8


def test_a_side_effect_is_a_plain_function_only_outside_a_run(steps):
    paid = []
    pay = wk.tool(risky=True, name="pay")(lambda: paid.append(1))
    wrapper = wk.tool(effects=True, name="wrapper")(lambda: pay())
    for node in (lambda ctx: pay(), lambda ctx: ctx.call(wrapper)):
        assert "write ctx.call(pay" in steps(node).run().error
    assert paid == []
    pay()
    assert paid == [1]


def test_a_plain_function_is_no_tool(call):
    assert "@wk.tool()" in call(print).error


@pytest.mark.parametrize(
    "options", [{"timeout": 0}, {"retries": -1}, {"undo": print, "effects": False}, {"undo": id}]
)
def test_an_impossible_declaration_is_refused(options):
    with pytest.raises(wk.InputError):
        wk.tool(**options)(lambda *, world: None)
