"""Waiting, storing and skipping change nothing, and a store grows linearly."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from random import Random

import pydantic
import pytest

import wfkit as wk


@dataclass
class Order:
    total: int
    lines: list


class Customer(pydantic.BaseModel):
    visits: int = 0


@wk.tool()
def look_up():
    return Order(7, [])


def first_state():
    return {
        "order": Order(100, []),
        "customer": Customer(),
        "items": [{"n": 0}, {"n": 1}],
        "queue": {"ann": 1, "bob": 2, "cy": 3},
        "pair": ([], 1),
        "flags": [1],
        "log": "x" * 1500,
    }


def discount(ctx):
    ctx.state["order"].total -= 10


def visit(ctx):
    ctx.state["customer"].visits += 1


def pick(ctx):
    ctx.state["current"] = ctx.state["items"][-1]
    ctx.state["order"].lines.append(ctx.state["current"])
    ctx.state["pair"] = (ctx.state["items"], 2)


def count(ctx):
    ctx.state.get("current", {"n": 0})["n"] += 1
    ctx.state["pair"][0].insert(0, {"n": 9})


def rotate(ctx):
    queue = ctx.state["queue"]
    name = next(iter(queue))
    queue[name] = queue.pop(name)
    ctx.state["flags"][0] = True
    ctx.state["log"] = ctx.state.pop("log") + name


def fetch(ctx):
    found = ctx.call(look_up)
    found.total += 1
    ctx.state["found"] = found


def ask(ctx):
    ctx.ask_human("Go on?")


def random_workflow(random, depth=1, skipped=True):
    """With `skipped`, each node is followed by one that changes the state and then fails."""
    flow = wk.Workflow("random")
    for number in range(3):
        actions = random.choices([discount, visit, pick, count, rotate, fetch, ask, ask], k=6)
        if depth and random.random() < 0.5:
            inner = random_workflow(random, depth - 1, skipped)
            actions.insert(1, lambda ctx, inner=inner: ctx.state.update(ctx.run(inner, ctx.state)))

        def node(ctx, actions=actions[:4]):
            for action in actions:
                action(ctx)

        def broken(ctx, actions=actions[4:]):
            if skipped:
                node(ctx, actions)
                raise OSError

        flow.node(f"b{number}", name=f"n{number}", retries=random.choice([0, 1]))(node)
        flow.node(f"n{number + 1}" if number < 2 else None, name=f"b{number}", optional=True)(
            broken
        )
    return flow


@pytest.mark.parametrize("seed", range(15))
def test_answering_at_once_waiting_storing_and_skipping_end_alike(seed, store):
    flow = random_workflow(Random(seed))
    expected = random_workflow(Random(seed), skipped=False).run(first_state(), reviewer=repr)
    ends = [flow.run(first_state(), reviewer=repr)]
    for where in (None, store):
        run = flow.run(first_state(), store=where)
        while run.status == "waiting":
            run = flow.resume(run, answer="yes")
        ends += [run, flow.replay(run)]
    ends.append(wk.Runs(store)[run.id])
    assert {(end.status, repr(end.state)) for end in ends} == {("completed", repr(expected.state))}


def test_an_object_that_holds_itself_can_be_in_the_state(steps):
    order = Order(1, [])
    order.lines.append(order)
    end = steps(discount, discount).run({"order": order}).state["order"]
    assert (order.total, end.total, end.lines[0] is end) == (1, -19, True)


GROWTHS = {
    "list": lambda ctx, i: ctx.state["log"].append({"content": "x" * 200}),
    "front": lambda ctx, i: ctx.state["log"].insert(0, f"{i:200}"),
    "text": lambda ctx, i: ctx.state.update(text=ctx.state.get("text", "") + f"{i:200}"),
    "nested": lambda ctx, i: ctx.state["by_id"].update({"last": i, str(i): "x" * 200}),
    "effects": lambda ctx, i: ctx.call(book, seat=i),
}


@wk.tool(undo=lambda seat: None, timeout=None)
def book(seat: int):
    return seat


@pytest.mark.parametrize("growth", GROWTHS)
def test_a_store_grows_linearly_and_reads_back_whole(tmp_path, growth):
    def size(steps):
        flow, store = wk.Workflow("w", max_steps=steps), tmp_path / f"{steps}.db"

        @flow.node(["step", wk.END])
        def step(ctx):
            i = ctx.state["i"] = ctx.state["i"] + 1
            GROWTHS[growth](ctx, i)
            return "step" if i < steps else wk.END

        run = flow.resume(flow.run({"i": 0, "log": [], "by_id": {}}, store=store, steps=steps // 2))
        read = wk.Runs(store)[run.id]
        assert (read.state, read.events) == (run.state, run.events)
        with closing(sqlite3.connect(store)) as database:
            return database.execute("SELECT sum(length(body)) FROM log").fetchone()[0]

    assert size(100) < 6 * size(20)
