"""Two worker processes on loopback. This file is not importable there, just as a notebook isn't."""

import itertools
import json
import logging
import os
import signal
import sqlite3
import sys
import threading
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

import wfkit as wk
from wfkit.cli._main import main

KEY = "sk-very-secret"
BESIDE_THE_SUITE = """
import os
import wfkit as wk

flow = wk.Workflow("mine", {"threshold": 0.6})

def pid():
    return os.getpid()

@flow.node()
def classify(ctx):
    assert pid() != %d
    guess = ctx.classify(ctx.state["text"], ["refund", "standard"])
    ctx.state.update(label=guess.label, confidence=guess.confidence)
    if not ctx.passes(guess.confidence):
        ctx.ask_human("Which?")
"""


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "threads_per_worker": 1, "silence_logs": logging.INFO}
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=2, scheduler_kwargs=no_dashboard, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def both_workers(client):
    client.wait_for_workers(2)


def assert_same(spread, alone):
    assert spread.table.equals(alone.table)
    assert spread.at(threshold=0.5).tickets.equals(alone.at(threshold=0.5).tickets)
    assert (spread.notes, spread.partial) == (alone.notes, False)


def test_a_workers_finding_that_a_sweep_is_unsound_reaches_the_notes(client, make_tickets):
    flow, settings = wk.Workflow("w", {"limit": 1}), {}

    @wk.tool()
    def limit():
        return settings["limit"]

    @flow.node()
    def decide(ctx):
        settings["limit"] = ctx.params["limit"]
        ctx.state["label"] = "refund" if ctx.call(limit) > 1 else "standard"

    swept = wk.sweep(flow, make_tickets(4), {"limit": [1, 2]}, cluster=client)
    assert swept.notes[0].startswith('Tool "limit" gives another result')


def test_a_users_wrapper_works_as_in_one_process(client):
    class Surcharged(wk.Wrapper):
        def complete(self, request):
            return replace(self.inner.complete(request), cost=1.0)

    tickets = wk.load_tickets("bundled").sample(10, random_state=0)
    flow, llm = wk.recipes.triage(tickets["label"]), Surcharged(wk.model("mock", votes=3))
    spread, alone = (wk.evaluate(flow, tickets, llm=llm, cluster=c) for c in (client, None))
    assert spread.tickets.equals(alone.tickets)
    assert spread.spent == alone.spent >= 3 * len(tickets)


def test_a_sweep_and_all_that_is_read_from_it_equal_those_of_one_process(client, tmp_path):
    tickets = wk.load_tickets("bundled").sample(60, random_state=0)
    flow = wk.recipes.triage(tickets["label"])
    llm, scorers = wk.MockLLM(tickets, malformed=0.1), {"steps": lambda _, run: len(run.path)}
    spread, alone = (
        wk.sweep(flow, tickets, {"threshold": [0.9]}, llm, scorers=scorers, cluster=cluster)
        for cluster in (client, None)
    )
    assert_same(spread, alone)  # It needs new runs, which must find the old replies.
    assert repr(spread.recommend(0.2)) == repr(alone.recommend(0.2))
    assert repr(spread.diagnose(rivals=())) == repr(alone.diagnose(rivals=()))
    assert spread.requests_sent == alone.requests_sent
    assert spread.spent == pytest.approx(alone.spent)
    ours, theirs = (result.at().run(tickets["id"].iloc[7]) for result in (spread, alone))
    assert [(e.kind, e.data) for e in ours.events] == [(e.kind, e.data) for e in theirs.events]
    for name, result in (("spread", spread), ("alone", alone)):
        result.save_recording(tmp_path / name)
    assert (tmp_path / "spread").read_bytes() == (tmp_path / "alone").read_bytes()
    spread.save(tmp_path / "saved.jsonl")
    assert wk.load_result(tmp_path / "saved.jsonl").table.equals(alone.table)


def test_tools_sandboxes_scripts_and_odd_objects_of_a_notebook_work(client, make_tickets):
    class Order:
        paid = 0

    class Refused(Exception):
        def __init__(self, who, why):
            super().__init__(f"{who}: {why}")

    @wk.tool(risky=True)
    def pay(amount: int, *, world):
        world.paid += amount

    flow = wk.Workflow("pay", sandbox=lambda state: nullcontext(Order()))

    @flow.node()
    def act(ctx):
        ctx.state.update(order=Order(), pid=os.getpid(), rows=(n for n in range(3)))
        if ctx.state["id"] == "t1":
            raise Refused("the bank", "no")
        ctx.call(pay, amount=5)

    tickets = make_tickets(20).assign(answers=["reject"] + [None] * 19)
    options = {"scripted": True, "scorers": {"paid": lambda ticket, run, *, world: world.paid}}
    result = wk.evaluate(flow, tickets, cluster=client, **options)
    assert result.tickets.equals(wk.evaluate(flow, tickets, **options).tickets)
    assert result.metrics["paid"] == 4.5
    state, error = result.run("t2").state, result.run("t1").exception
    assert isinstance(state["order"], Order) and "generator" in state["rows"]
    assert state["pid"] != os.getpid()
    assert str(error) == "the bank: no"


def test_replies_reach_the_cache_that_no_worker_opens_and_the_key_reaches_no_log(
    client, server, flow, make_tickets, tmp_path, caplog, capfd
):
    def watch_databases(dask_worker):
        opened = dask_worker.opened = []
        sys.addaudithook(lambda event, what: event == "sqlite3.connect" and opened.append(what))

    client.run(watch_databases)
    server.answer = server.classify
    tickets, options = make_tickets(30), {"api_key": KEY, "cache": tmp_path, "price": (1, 1)}
    tickets.loc[29, "text"] = tickets.text[0]
    wk.evaluate(flow, tickets[:10], server.model(**options))
    spread = wk.sweep(flow, tickets, llm=server.model(**options), cluster=client, concurrency=2)
    assert (len(server.requests), spread.requests_sent) == (29, 19)
    assert server.last.headers["Authorization"] == f"Bearer {KEY}"
    assert_same(spread, wk.sweep(flow, tickets, llm=server.model(**options), budget=0))
    assert not any(client.run(lambda dask_worker: dask_worker.opened).values())

    server.answer = lambda _: (401, {"error": {"message": f"Bad key {KEY}"}})
    with pytest.raises(wk.ModelUnavailable, match="Check the API key") as caught:
        wk.evaluate(flow, tickets, server.model("other", **options), cluster=client)
    assert caught.value.__context__ is None
    logs = client.get_worker_logs(), client.get_scheduler_logs(), client.get_events()
    assert KEY not in repr([caught.value, logs, caplog.text, capfd.readouterr()])


def test_a_budget_and_a_daily_cap_hold_for_all_workers_together(client, flow, make_tickets):
    tickets = make_tickets(200)
    llm = wk.FunctionLLM(lambda _: '{"label": "refund", "confidence": 0.9}', price_per_call=1)
    part = wk.sweep(flow, tickets, llm=llm, budget=20, cluster=client)
    assert part.partial and "budget is spent" in part.notes[0]
    assert 20 <= part.table.n[0] == part.requests_sent == part.spent <= 21
    assert not part.recommend().certified
    capped = wk.evaluate(flow, tickets, wk.model(llm, daily_cap=15), cluster=client)
    assert (capped.partial, capped.requests_sent) == (True, 15)


def test_a_rate_limit_holds_for_all_workers_together(client, flow, make_tickets):
    def stamp(request):
        return json.dumps({"label": "refund", "reason": f"{time.time()} {os.getpid()}"})

    tickets, llm = make_tickets(32), wk.model(wk.FunctionLLM(stamp), requests_per_minute=1200)
    start = time.time()
    result = wk.evaluate(flow, tickets, llm, cluster=client)
    events = (event for id_ in tickets.id for event in result.run(id_).events)
    sent = sorted(e.data["reason"].split() for e in events if e.kind == "parse")
    assert len({pid for _, pid in sent}) == 2
    assert all(float(at) >= start + turn * 0.049 for turn, (at, _) in enumerate(sent))


def test_ctrl_c_gives_the_finished_tickets_and_keeps_every_paid_reply(
    client, server, flow, make_tickets
):
    calls = itertools.count()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

    def answer(body):
        if next(calls) == 10:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return server.classify(body)

    server.answer, tickets = answer, make_tickets(80)
    part = wk.evaluate(flow, tickets, server.model(), concurrency=2, cluster=client)
    assert part.partial and "Interrupted" in part.notes[0]
    assert 10 < part.metrics["n"] == len(server.requests) < 80
    assert not wk.evaluate(flow, tickets, server.model()).partial
    assert len(server.requests) == 80


def test_an_outage_stops_the_work_and_is_not_measured(client, flow, make_tickets):
    calls = itertools.count()  # Each worker has its own.

    def reply(request):
        if next(calls) >= 5:
            raise wk.ModelError("Down.", transient=True)
        return '{"label": "refund", "confidence": 0.9}'

    with pytest.raises(wk.ModelUnavailable, match="tickets in a row failed") as caught:
        wk.evaluate(flow, make_tickets(200), wk.FunctionLLM(reply), cluster=client)
    assert caught.value.partial.metrics["failure_rate"] == 0


def test_a_result_outlives_its_client(client, flow, make_tickets):
    tickets = make_tickets(20)
    with Client(client.scheduler.address, set_as_default=False) as own:
        sweep = wk.sweep(flow, tickets, {"threshold": [1]}, wk.MockLLM(), cluster=own)
    assert sweep.at(threshold=0).metrics["auto_rate"] == 1
    with pytest.raises(wk.InputError, match="closed"):
        wk.evaluate(flow, tickets, wk.MockLLM(), cluster=own)


def test_the_command_takes_an_address_and_sends_a_workflow_from_the_folder(
    client, make_tickets, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    make_tickets(30).to_csv("tickets.csv", index=False)
    Path("beside.py").write_text(BESIDE_THE_SUITE % os.getpid())
    Path("suite.yaml").write_text(
        "tickets: tickets.csv\nworkflow: beside:flow\ncandidates: [{model: mock}]\n"
    )
    metrics = wk.run_suite("suite.yaml", cluster=client).evaluations["mock"].metrics
    assert metrics["failure_rate"] == 0
    monkeypatch.setattr("wfkit.cli._files.Files.write", lambda *_, **__: [])
    command = ["wfkit", "eval", "suite.yaml", "--json", "--cluster", client.scheduler.address]
    monkeypatch.setattr(sys, "argv", command)
    with pytest.raises(SystemExit):
        main()
    assert json.loads(capsys.readouterr().out)["candidates"][0]["metrics"] == metrics


def test_what_cannot_work_on_a_cluster_is_explained(client, server, flow, make_tickets, tmp_path):
    tickets, mock = make_tickets(4), wk.MockLLM()
    for cluster, words in ((4, "takes a Dask Client"), ("", "looks like tcp://")):
        with pytest.raises(wk.InputError, match=words):
            wk.evaluate(flow, tickets, mock, cluster=cluster)
    with pytest.raises(wk.InputError, match="Leave out the cluster or batch"):
        wk.evaluate(flow, tickets, server.model(batch=True), cluster=client)
    cached = wk.model("mock", cache=tmp_path)
    with pytest.raises(wk.ModelUnavailable, match="itself is given as llm"):
        wk.evaluate(flow, tickets, wk.FunctionLLM(lambda r: cached.complete(r)), cluster=client)
    with pytest.raises(wk.InputError, match='Scorer "odd"'):
        scorers = {"odd": lambda ticket, run, *, world: 1 / 0}
        wk.evaluate(flow, tickets, mock, scorers=scorers, cluster=client)
    flow.world = sqlite3.connect(":memory:")
    with pytest.raises(wk.InputError, match=r"cannot be sent to the workers.*sqlite3"):
        wk.evaluate(flow, tickets, mock, cluster=client)


def test_a_worker_killed_in_the_middle_of_a_call_changes_no_result_and_wastes_no_reply(
    client, flow, make_tickets, tmp_path
):
    log, home = tmp_path / "calls", os.getpid()

    def reply(request):
        number = int(request.messages[-1]["content"].split()[-1].strip("."))
        with log.open("a") as file:
            print(number, file=file)
        if number == 30 and log.read_text().split().count("30") == 1 and os.getpid() != home:
            os.kill(os.getpid(), signal.SIGKILL)
        return json.dumps({"label": "refund", "confidence": number / 60})

    tickets, before = make_tickets(60), set(client.nthreads())
    llm = wk.model(wk.FunctionLLM(reply, price_per_call=1), cache=tmp_path / "cache")
    spread = wk.sweep(flow, tickets, llm=llm, cluster=client)
    assert len(before - set(client.nthreads())) == 1
    assert sorted(map(int, log.read_text().split())) == sorted([*range(60), 30])
    assert_same(spread, wk.sweep(flow, tickets, llm=wk.FunctionLLM(reply, price_per_call=1)))
