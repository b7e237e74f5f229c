"""Real processes that are killed, race each other, or share one store."""

import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wfkit as wk

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="forks processes")


def forked(work):
    """Start `work` in a child. The result waits for it, and gives its exit code."""
    if not (pid := os.fork()):
        code = 99
        try:
            code = work() or 0
        finally:
            os._exit(code)
    return lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def in_forks_die_at(boundary):
    """Returns `tick`. The process is killed at that tick, or either side of a commit."""
    ticks = itertools.count()

    def tick():
        if next(ticks) == boundary:
            os.kill(os.getpid(), signal.SIGKILL)

    class Connection(sqlite3.Connection):
        def execute(self, query, *values):
            alone = query.startswith(("INSERT", "UPDATE")) and not self.in_transaction
            commits = alone or query == "COMMIT"
            commits and tick()
            cursor = super().execute(query, *values)
            commits and tick()
            return cursor

    connect = sqlite3.connect
    sqlite3.connect = lambda *given, **named: connect(*given, **named, factory=Connection)
    return tick


class Order:
    """A model call, parallel effects, a sub-workflow that waits twice, and perhaps a rollback."""

    def __init__(self, folder, lost):
        self.file, self.store, self.lost = folder / "ledger", folder / "runs.db", lost
        folder.mkdir()
        self.file.touch()
        self.tick = lambda: None
        self.llm = wk.FunctionLLM(lambda _: self.act("model") or "lamp")

        def release(item, idempotency_key):
            self.once("release", idempotency_key)

        @wk.tool(undo=release, idempotent=True)
        def reserve(item: str, idempotency_key):
            self.once("reserve", idempotency_key)
            return item

        mail = wk.tool(effects=True, name="mail")(lambda: self.act("mail"))
        pay = wk.tool(risky=True, undo=lambda _: self.act("refund"), name="pay")(
            lambda: self.act("pay") or "receipt"
        )
        self.flow = flow = wk.Workflow("order")
        flow.node(name="read")(lambda ctx: ctx.state.update(item=ctx.llm("What?").text))
        flow.node(name="mail", after="read")(lambda ctx: ctx.state.update(sent=ctx.call(mail)))

        @flow.node(after="read")
        def hold(ctx):
            ctx.state["held"] = ctx.call(reserve, item=ctx.state["item"])

        dispatch = wk.Workflow("dispatch")
        dispatch.node("load", name="pay")(lambda ctx: ctx.state.update(paid=ctx.call(pay)))
        dispatch.node(name="load")(lambda ctx: ctx.state.update(van=ctx.ask_human("Which van?")))

        @flow.node(after=["hold", "mail"])
        def ship(ctx):
            ctx.state.update(ctx.run(dispatch))
            if lost:
                raise RuntimeError("no van")

    def done(self):
        return [line.split()[0] for line in self.file.read_text().splitlines()]

    def act(self, line):
        self.tick()
        with self.file.open("a") as file:
            file.write(f"{line}\n")
        self.tick()

    def once(self, name, key):
        if key not in self.file.read_text():
            self.act(f"{name} {key}")

    def answer(self, question):
        """In doubt, the reviewer looks at the ledger."""
        if question.kind != "doubt":
            return question.kind == "approval" or "blue"
        action = "refund" if "undone" in question.text else question.tool
        if action not in self.done():
            return "retry"
        return {"done": "receipt"} if action == "pay" else "done"

    def finish(self):
        known = self.store.exists() and len(wk.Runs(self.store))
        start = {"llm": self.llm, "store": self.store}
        run = self.flow.resume("r", **start) if known else self.flow.run(run_id="r", **start)
        while run.status == "waiting":
            run = self.flow.resume("r", answer=self.answer(run.questions[0]), **start)
        return run


@pytest.mark.parametrize("lost", [False, True], ids=["completes", "rolls-back"])
def test_a_kill_at_any_boundary_ends_in_the_same_state_with_each_effect_once(tmp_path, lost):
    whole = Order(tmp_path / "whole", lost)
    expected, effects = whole.finish(), sorted(set(whole.done()) - {"model"})
    assert len(effects) == (5 if lost else 3)
    asked_twice, doubts = 0, 0
    for boundary in itertools.count():
        order = Order(tmp_path / str(boundary), lost)

        def doomed(order=order, boundary=boundary):
            order.tick = in_forks_die_at(boundary)
            order.finish()

        if (code := forked(doomed)()) == 0:
            break
        assert code == -signal.SIGKILL
        run, done = order.finish(), order.done()
        assert (run.status, run.path, run.state) == (expected.status, expected.path, expected.state)
        assert sorted(name for name in done if name != "model") == effects, boundary
        assert not lost or done[-2:] == ["refund", "release"] or "decision" in str(run.events[-3:])
        assert order.flow.replay(run).state == run.state
        asked_twice += done.count("model") - 1
        doubts += any(event.data.get("about") == "doubt" for event in run.events)
    # Only a reply that had arrived, and was not yet committed, is asked for again.
    assert asked_twice == 2
    assert boundary > 35
    assert doubts >= 8
    print(f"{boundary} boundaries, {doubts} put to a person")


def test_a_run_is_resumed_by_a_fresh_interpreter(tmp_path):
    script = """
import sys, wfkit as wk
@wk.tool(undo=lambda tags: print("undo", sorted(tags)))
def tag(tags: set[str]):
    print("tag")
    return tags
def one(ctx): ctx.call(tag, tags=set("abcdef"))
def two(ctx): ctx.call(tag, tags=set("uvwxyz")), ctx.ask_human("Which?", set("abcdef")), 1 / 0
flow = wk.Workflow("w").chain(one, two)
go = flow.resume("r", store="s", answer="a") if sys.argv[1:] else flow.run(store="s", run_id="r")
print(go.status)
"""

    def lines(*arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()

    assert lines() == ["tag", "tag", "waiting"]
    assert lines("go") == [f"undo {[*'uvwxyz']}", f"undo {[*'abcdef']}", "failed"]


@pytest.mark.parametrize("rival", ["thread", "process", "memory"])
def test_of_two_simultaneous_resumes_exactly_one_proceeds(steps, store, rival):
    inside, leave, paid = threading.Event(), threading.Event(), []

    @wk.tool(risky=True)
    def pay():
        paid.append(inside.set() or leave.wait(30))

    def second():
        with pytest.raises(wk.RunBusy):
            flow.resume(run, answer=True)
        assert rival == "memory" or wk.Runs(store)[run.id].status == "running"

    flow = steps(lambda ctx: ctx.call(pay))
    run = flow.run(store=None if rival == "memory" else store)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(flow.resume, run, answer=True)
        assert inside.wait(30)
        try:
            assert not (forked(second)() if rival == "process" else second())
        finally:
            leave.set()
    assert (first.result().status, paid) == ("completed", [True])


def test_a_crashed_run_is_listed_as_interrupted(steps, store):
    flow = steps(lambda ctx: None, lambda ctx: os._exit(1))
    assert forked(lambda: flow.run(store=store, run_id="r"))() == 1
    runs = wk.Runs(store)
    assert [row["id"] for row in runs.list("interrupted")] == ["r"]
    assert (runs.list("running"), runs["r"].next) == ([], ("n2",))


def test_200_runs_at_once_on_one_new_store_lose_nothing(steps, store, tmp_path):
    @wk.tool(risky=True)
    def pay(number: int):
        Path(tmp_path, f"paid-{number}").touch(exist_ok=False)
        return number

    def fifty(first):
        together = threading.Barrier(50, timeout=60)
        flow = steps(
            lambda ctx: together.wait() & 0 or None,
            lambda ctx: ctx.state.update(paid=ctx.call(pay, number=ctx.state["number"])),
        )

        def one(number):
            flow.resume(flow.run({"number": number}, store=store, run_id=number), answer=True)

        with ThreadPoolExecutor(50) as pool:
            list(pool.map(one, range(first, first + 50)))

    children = [forked(lambda first=first: fifty(first)) for first in range(0, 200, 50)]
    assert [child() for child in children] == [0] * 4
    runs = wk.Runs(store)
    assert sorted(runs[id_].state["paid"] for id_ in runs) == list(range(200))
    assert len(runs.list("completed")) == len(list(tmp_path.glob("paid-*"))) == 200
