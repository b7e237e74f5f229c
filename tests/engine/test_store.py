import copy
import pickle
import shutil
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum, StrEnum
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel

import wfkit as wk

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Colour(Enum):
    RED = "red"


class Line(BaseModel):
    colour: Colour


@dataclass(frozen=True)
class Basket:
    lines: list


def ask(ctx):
    ctx.ask_human("Go?")


def test_state_comes_back_as_the_same_values(steps, store):
    state = {
        "text": "退款 \ud800 \x00",
        "numbers": [10**30, float("inf"), Decimal("0.10"), True, None],
        "times": (date(2030, 1, 2), datetime(2030, 1, 2, tzinfo=UTC), timedelta(days=1.5)),
        "shapes": [{1: b"\xff", (2, 3): {4}}, {"$": "set", "value": []}, Counter("aab")],
        "objects": [Basket([Line(colour=Colour.RED)]), wk.Guess("a", 0.5), wk.Reply("hi")],
    }
    flow = steps(lambda ctx: ctx.state.update(state, score=np.float32(0.5)), ask)
    run = flow.resume(flow.run(store=store).id, store=store, answer="go")
    assert repr(run.state) == repr(state | {"score": 0.5})


@pytest.mark.parametrize("value", [threading.Lock(), {"deep": [print]}, np.zeros(2)])
def test_state_that_cannot_be_stored_is_named_by_key_and_node(shop, store, value):
    shop.flow.node("ship", name="charge")(lambda ctx: ctx.state.update(ok=1, handle=value))
    run = shop.flow.run(store=store)
    assert run.error.startswith('Node "charge" failed. State key "handle" holds a value of type')
    assert (wk.Runs(store)[run.id].status, shop.log[-1]) == ("failed", "release lamp")
    with pytest.raises(wk.InputError, match='State key "handle"'):
        shop.flow.run({"handle": value}, store=store)
    assert len(wk.Runs(store)) == 1


def test_an_effect_whose_result_cannot_be_stored_is_still_undone(steps, store):
    undone, handle = [], object()
    open_ = wk.tool(undo=undone.append, name="open")(lambda: handle)
    run = steps(lambda ctx: ctx.call(open_)).run(store=store)
    assert "open() returned a value of type object" in run.error
    assert undone == [handle]


def test_an_error_that_a_node_caught_comes_back_with_its_type_and_words(steps, store):
    class OutOfStock(LookupError):
        def __init__(self, item, left):
            super().__init__(f"{left} of {item}")
            self.left = left

    calls = []

    @wk.tool
    def look(how):
        calls.append(how)
        if how == "own":
            raise OutOfStock("lamp", 2)
        return Path("no such file").read_text() if how == "file" else Line(colour="blue")

    def node(ctx):
        for how, kind in {
            "own": OutOfStock,
            "file": FileNotFoundError,
            "model": ValueError,
        }.items():
            try:
                ctx.call(look, how=how)
            except kind as error:
                ctx.state[how] = type(error).__name__, str(error), getattr(error, "left", None)
        ask(ctx)

    flow = steps(node)
    run = flow.run(store=store)
    assert (flow.resume(run.id, store, "go").state, len(calls)) == (run.state, 3)


def test_a_resumed_run_keeps_its_parameters_replies_and_times(steps, store):
    def node(ctx):
        ctx.state.update(said=ctx.llm("Hi").text, at=ctx.now())
        ask(ctx)
        ctx.state["limit"] = ctx.params["tidy"](ctx.params["limit"])

    flow = steps(node, params={"limit": 1, "tidy": str})
    run = flow.run({}, wk.ScriptedLLM(["once"]), {"limit": 2}, store=store)
    assert flow.resume(run.id, store=store, answer="go").state == run.state | {"limit": "2"}
    with pytest.raises(wk.InputError, match='Parameter "tidy"'):
        flow.run(params={"tidy": int}, store=store)


def test_a_resume_that_lacks_its_model_loses_nothing(steps, store):
    flow = steps(ask, lambda ctx: ctx.state.update(said=ctx.llm("Hi").text))
    flow.run(store=store, run_id="r")
    with pytest.raises(wk.InputError, match='Node "n2" needs a model'):
        flow.resume("r", store=store, answer="go")
    assert flow.resume("r", store=store, llm=wk.ScriptedLLM(["ho"])).state == {"said": "ho"}


def test_a_policy_warns_of_another_model_in_a_resumed_run(steps, store, make_tickets):
    def classify(ctx):
        guess = ctx.classify(ctx.state["text"], ["refund", "standard"])
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        ctx.passes(guess.confidence)

    def tuned(_):
        return '{"label": "refund", "confidence": 0.9}'

    flow = steps(classify, params={"threshold": 0.5})
    policy = Path(store.parent, "policy.json")
    wk.sweep(flow, make_tickets(200, ["refund"]), llm=wk.FunctionLLM(tuned)).recommend().save(
        policy
    )
    flow = flow.with_policy(policy)
    run = flow.run({"text": "x"}, store=store, steps=0)
    with pytest.warns(UserWarning, match="was tuned on") as caught:
        flow.resume(run.id, store, llm=wk.FunctionLLM(lambda request: tuned(request)))
    assert caught[0].filename == __file__


def test_a_changed_graph_is_reported_and_the_run_is_kept(shop, store):
    run = shop.flow.run(store=store)
    renamed, longer, broken = shop.build(), shop.build(), shop.build()
    renamed.name = "store"
    longer.node("vet", name="hold")(print), longer.node("charge", name="vet")(print)
    broken.node("ship", name="charge")(lambda ctx: 1 / 0)
    for flow, message in [
        (renamed, 'expected workflow "store", recorded "shop"'),
        (longer, 'expected "vet" after "hold", recorded "charge"'),
        (broken, r"expected a failure .*ZeroDivisionError.*, recorded mail\(to='buyer'\)"),
    ]:
        with pytest.raises(wk.InputError, match=message):
            flow.resume(run.id, store, True)
    assert wk.Runs(store).pending() == list(run.questions)
    assert shop.flow.resume(run.id, store, True).status == "completed"


def test_a_wrong_store_or_id_is_named_and_nothing_is_touched(shop, store, tmp_path):
    shop.flow.run(store=store, run_id="order-1")
    (text := tmp_path / "notes.txt").write_text("words " * 200)
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE runs (mine)")
    shutil.copy(store, newer := tmp_path / "newer.db")
    with closing(sqlite3.connect(newer)) as database:
        database.execute("PRAGMA user_version = 3")
    for place, message in [
        (store, 'already has a run "order-1"'),
        (text, "not a database"),
        (other, "another program's"),
        (newer, "needs a newer wfkit"),
        (tmp_path, "cannot be used"),
        (":memory:", "path of a file"),
    ]:
        with pytest.raises(wk.InputError, match=message):
            shop.flow.run(store=place, run_id="order-1")
    for place, message in [
        (store, 'Did you mean "order-1"'),
        (tmp_path / "no", "no store"),
        (None, "store="),
    ]:
        with pytest.raises(wk.InputError, match=message):
            shop.flow.resume("order-2", place)
    assert (len(shop.log), text.read_text()) == (2, "words " * 200)


def test_a_waiting_store_can_be_copied_and_a_deleted_one_starts_afresh(shop, store, tmp_path):
    shop.flow.run(store=store, run_id="r")
    store.rename(tmp_path / "moved.db")
    assert shop.flow.run(store=store, run_id="r").status == "waiting"
    assert shop.flow.resume("r", tmp_path / "moved.db", True).status == "completed"
    assert wk.Runs(store)["r"].status == "waiting"


def test_no_api_key_reaches_the_store(flow, store, server):
    server.answer = lambda _: (400, {"error": {"message": "Bad key sk-SECRET-123456"}})
    llm = server.model(api_key="sk-SECRET-123456", cache=False)
    assert flow.run({"text": "x"}, llm, store=store).status == "failed"
    assert not any(b"SECRET" in file.read_bytes() for file in store.parent.glob("runs.db*"))


@pytest.mark.parametrize("name", ["1", "1-changes", "2"])
def test_a_store_of_each_format_resumes_rolls_back_and_takes_new_runs(shop, store, name):
    """A checkpoint holds either the whole state or its changes."""
    with closing(sqlite3.connect(store)) as database:
        database.executescript((FIXTURES / f"runs-format-{name}.sql").read_text("utf-8"))
    assert wk.Runs(store)["asked"].state["said"].text == "Hello."
    assert shop.flow.resume("order", store, True).error.endswith("no van")
    assert shop.log == ["pay 30", "refund 30", "release lamp"]
    waiting = shop.flow.run(store=store)
    done = shop.flow.resume(waiting.id, store, True)
    assert done.status == "completed" and wk.Runs(store)[done.id].events == done.events
    assert wk.Runs(store)["order"].status == "failed"
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (int(name[0]),)


def test_a_role_from_an_enum_is_the_same_call_as_its_text(steps, store):
    fast = Enum("Role", {"FAST": "quick one"}, type=str).FAST

    def flow(role):
        return steps(lambda ctx: ctx.classify("hi", ["a"], role=role) and ask(ctx))

    run = flow(fast).run(llm={"quick one": wk.ScriptedLLM(["a"])}, store=store)
    assert flow("quick one").resume(run.id, store, "yes").status == "completed"


def test_members_of_an_enum_name_nodes_and_exits(store):
    queue = StrEnum("Queue", ["ask", "skip"])
    flow = wk.Workflow("queues")
    flow.node(list(queue), name="pick")(lambda ctx: queue.ask)
    flow.node(name=queue.ask)(lambda ctx: ctx.state.update(answer=ctx.ask_human("Why?")))
    flow.node(name=queue.skip)(lambda ctx: None)
    run = flow.resume(flow.run(store=store).id, store, "because")
    assert (run.status, run.path) == ("completed", ["pick", "ask"])


@pytest.mark.parametrize("send", [copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_run_can_be_sent_to_another_process_and_goes_on_there_from_its_store(shop, store, send):
    run = shop.flow.run({"amount": 5}, store=store)
    sent = send(run)
    assert (sent.state, sent.events, sent.questions) == (run.state, run.events, run.questions)
    assert shop.flow.resume(sent, store, "approve").status == "completed"


def test_each_checkpoint_reads_back_whole_although_only_its_changes_are_stored(steps, store):
    def fill(ctx):
        ctx.state["basket"].lines.append("lamp")
        ctx.state.update(count=True, odd="\ud800")

    def move(ctx):
        ctx.state["count"] = ctx.state.pop("count")
        del ctx.state["odd"]

    flow = steps(fill, move, lambda ctx: ctx.state.update(more=None), lambda ctx: None)
    run = flow.run({"count": 1, "basket": Basket([]), "text": "x" * 5000}, store=store, steps=1)
    while run.status == "paused":
        assert repr(wk.Runs(store)[run.id].state) == repr(run.state)
        run = flow.resume(run.id, store, steps=1)
    assert [*run.state] == ["basket", "text", "count", "more"]
    assert (run.state["basket"], run.state["count"]) == (Basket(["lamp"]), True)


def test_a_large_state_is_not_stored_again_at_each_step(steps, store):
    steps(*[lambda ctx: None] * 20).run({"page": "x" * 50_000}, store=store)
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("SELECT sum(length(body)) FROM log").fetchone()[0] < 60_000


def test_a_checkpoint_stored_as_a_difference_resumes(steps, store):
    script = (FIXTURES / "runs-format-2-differences.sql").read_text("utf-8")
    assert '"$":"delta"' in script
    with closing(sqlite3.connect(store)) as database:
        database.executescript(script)

    def add(ctx):
        ctx.state["notes"] = [*ctx.state["notes"], f"note {len(ctx.state['notes'])}"]

    run = steps(add, add, add).resume("long", store)
    assert run.status == "completed"
    assert run.state["notes"] == ["x" * 2000, "note 1", "note 2", "note 3"]
    assert wk.Runs(store)["long"].state == run.state
