import asyncio
import itertools
import json
from email import message_from_bytes
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from openai.types import Batch

import wfkit as wk
from wfkit.evaluation.runner._worker_pool import WorkerPool
from wfkit.models.openai import _batched

FIXTURES = Path(__file__).parents[1] / "fixtures"
FULL = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}


class BatchApi:
    """The Files and Batch APIs. A batch ends at the second look, with its results reversed."""

    def __init__(self, server):
        self.server, self.direct, server.route = server, server.route, self.route
        self.files, self.batches, self.sizes = {}, {}, []
        self.ending = lambda lines: ("completed", len(lines))
        """The status, and how many of the requests are run."""
        self.before = lambda method, path: None
        self.after = lambda method, path, answer: answer

    def route(self, request, content):
        method, path = request.command, urlsplit(request.path).path.split("/")[2:]
        if path[0] not in ("files", "batches"):
            return self.direct(request, content)
        return self.before(method, path) or self.after(
            method, path, self.serve(request, path, content)
        )

    def serve(self, request, path, content):
        match request.command, *path:
            case "POST", "files":
                head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
                parts = {
                    part.get_param("name", header="content-disposition"): part.get_payload()
                    for part in message_from_bytes(head + content).get_payload()
                }
                assert parts["purpose"] == "batch"
                return {"id": self.store(map(json.loads, parts["file"].splitlines()))}
            case "GET", "files", name, "content":
                return "".join(json.dumps(line) + "\n" for line in self.files[name])
            case "POST", "batches":
                name = f"batch_{len(self.batches)}"
                fields = {"id": name, "object": "batch", "created_at": 0, "status": "validating"}
                self.batches[name] = json.loads(content) | fields
                self.sizes.append(len(self.files[self.batches[name]["input_file_id"]]))
                return self.batches[name]
            case "GET", "batches":
                return {"data": list(self.batches.values())[::-1], "has_more": False}
            case "GET", "batches", name:
                return self.look(self.batches[name]) if name in self.batches else (404, {})
        raise AssertionError(path)

    def store(self, lines):
        name = f"file-{len(self.files)}"
        self.files[name] = list(lines)
        return name

    def look(self, batch):
        if batch["status"] == "in_progress":
            self.finish(batch, self.files[batch["input_file_id"]])
        elif batch["status"] == "validating":
            batch["status"] = "in_progress"
        Batch.model_validate(batch)
        return batch

    def finish(self, batch, lines):
        assert len({line["custom_id"] for line in lines}) == len(lines)
        assert {(line["method"], line["url"]) for line in lines} == {("POST", batch["endpoint"])}
        batch["status"], run = self.ending(lines)
        if batch["status"] == "failed":
            batch["errors"] = {"data": [run]}
            return
        good, bad = [], []
        for number, line in enumerate(lines):
            result = {"custom_id": line["custom_id"], "response": None, "error": None}
            if number >= run:
                bad.append(result | {"error": {"code": f"batch_{batch['status']}"}})
                continue
            answer = self.server.answer(line["body"])
            status, body = answer if type(answer) is tuple else (200, answer)
            result["response"] = {"status_code": status, "body": body}
            (good if status == 200 else bad).append(result)
        for name, results in (("output_file_id", good), ("error_file_id", bad)):
            batch[name] = self.store(results[::-1]) if results else None


@pytest.fixture
def api(server, monkeypatch):
    sleep = WorkerPool.sleep
    monkeypatch.setattr(WorkerPool, "sleep", lambda crew, seconds: sleep(crew, 0))
    server.answer = server.classify
    return BatchApi(server)


@pytest.fixture
def run(server, flow, make_tickets, tmp_path):
    def evaluate(n=20, budget=None, **options):
        llm = server.model(**{"batch": True, "price": (1000, 0), "cache": tmp_path, **options})
        return wk.evaluate(flow, make_tickets(n), llm=llm, budget=budget)

    return evaluate


def test_a_batch_gives_the_same_figures_at_half_the_price_and_fills_the_cache(api, run, server):
    batched = run()
    assert (api.sizes, server.requests, batched.requests_sent, batched.spent) == ([20], [], 20, 10)
    assert (run().requests_sent, run(batch=False).requests_sent) == (0, 0)
    assert batched.tickets.equals(run(batch=False, cache=False).tickets)


def test_each_wave_of_a_workflow_is_one_batch_and_duplicates_go_once(api, server, make_tickets):
    flow = wk.Workflow("w")

    @flow.node()
    def talk(ctx):
        try:
            ctx.llm(ctx.llm(ctx.state["text"]).text + " number 1")
        except Exception:
            raise AssertionError("A node saw the batch.") from None

    tickets = make_tickets(10).assign(text=[f"number {n % 5}" for n in range(10)])
    llm = server.model(batch=True, extra_body={"enable_thinking": False})
    assert wk.evaluate(flow, tickets, llm=llm).metrics["failure_rate"] == 0
    assert api.sizes == [5, 5]
    assert set(api.files["file-0"][0]["body"]) == {"model", "messages", "enable_thinking"}


def test_a_live_run_does_not_wait_for_a_batch(api, server, flow):
    assert flow.run({"text": "number 2"}, llm=server.model(batch=True)).status == "completed"
    assert api.sizes == []


def test_a_restart_picks_up_the_pending_batch(api, run, server, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("wfkit.models.openai._jobs.BatchJobs.wait", interrupt)
        with pytest.warns(UserWarning, match="batch_0 goes on"), pytest.raises(KeyboardInterrupt):
            run()
    with pytest.warns(UserWarning, match="paid for twice"):
        server.model(cache=tmp_path)
    resumed = run()
    assert (api.sizes, resumed.metrics["n"], resumed.requests_sent) == ([20], 20, 0)
    assert not list(tmp_path.glob("batches/*"))


def test_a_batch_whose_id_never_arrived_is_found_and_not_sent_twice(api, run):
    api.after = lambda method, path, answer: (
        None if (method, path) == ("POST", ["batches"]) else answer
    )
    assert (run().metrics["failure_rate"], api.sizes) == (0, [20])


def test_an_outage_while_waiting_keeps_the_batch(api, run):
    api.before = lambda method, path: (
        (200, "<html>", {"Content-Type": "text/html"}) if path[1:] else None
    )
    with pytest.raises(wk.ModelUnavailable, match="batch_0 is out of reach"):
        run()
    api.before = lambda *_: None
    assert (run().metrics["n"], api.sizes) == (20, [20])


def test_the_error_file_is_read_and_only_transient_errors_go_again(api, run, server):
    errors = {"3": (400, {"error": {"message": "Too long"}}), "4": (500, {})}
    errors["6"] = (400, {"error": {"code": "content_filter"}})
    server.answer = lambda body: (
        errors.get(body["messages"][1]["content"][14:-1]) or server.classify(body)
    )
    tickets = run().tickets.set_index("id")
    assert api.sizes == [20, 1, 1]
    assert list(tickets.query("handled == 'failed'").index) == ["t3", "t4"]
    assert ("Too long" in tickets.error["t3"], tickets.handled["t6"]) == (True, "human")


def test_what_expired_goes_out_again(api, run):
    api.ending = lambda lines: ("expired", 12) if len(lines) > 12 else ("completed", len(lines))
    result = run()
    assert (api.sizes, result.metrics["failure_rate"], result.spent) == ([20, 8], 0, 10)


def test_a_cancelled_batch_stops_the_run_and_keeps_what_was_done(api, run):
    api.ending = lambda lines: ("cancelled", 12) if len(lines) > 12 else ("completed", len(lines))
    with pytest.raises(wk.ModelUnavailable, match="was cancelled"):
        run()
    assert (run().metrics["n"], api.sizes) == (20, [20, 8])


def test_a_batch_that_is_turned_down_says_why(api, run):
    api.ending = lambda _: ("failed", {"code": "model_not_found", "message": "No such model"})
    with pytest.raises(wk.ModelUnavailable, match="No such model"):
        run()


def test_a_server_with_no_batch_api_says_so(api, run):
    api.before = lambda *_: (404, {})
    with pytest.raises(wk.ModelUnavailable, match="Batch API cannot be used"):
        run()


def test_a_file_keeps_to_the_limits_on_requests_and_bytes(api, run, monkeypatch):
    monkeypatch.setattr(_batched, "MOST_REQUESTS", 8)
    run()
    assert api.sizes == [8, 8, 4]
    line = len(json.dumps(api.files["file-0"][0]))
    monkeypatch.setattr(_batched, "MOST_BYTES", 3.5 * line)
    run(n=27)
    assert api.sizes[3:] == [3, 3, 1]


def test_a_batch_over_the_queue_limit_is_halved(api, run):
    api.ending = lambda lines: ("failed", FULL) if len(lines) > 6 else ("completed", len(lines))
    assert (run().requests_sent, api.sizes) == (20, [20, 10, 5, 5, 5, 5])


def test_a_batch_holds_only_what_the_budget_is_likely_to_buy(api, run, server):
    usage = {"prompt_tokens": 90, "completion_tokens": 20}
    server.answer = lambda _: server.completion(usage=usage)
    result = run(n=100, budget=1)
    assert (result.partial, result.metrics["n"]) == (True, sum(api.sizes))
    assert 1 <= result.spent < 1.2


def test_long_replies_and_a_paid_fallback_keep_to_the_budget_too(api, run, server):
    usage = {"prompt_tokens": 90, "completion_tokens": 800}
    server.answer = lambda _: server.completion(usage=usage)
    assert run(n=100, budget=8, price=(0, 1000), max_tokens=1000).spent < 8.5
    server.answer = lambda body: (
        (400, {}) if "0." in str(body["messages"][1]) else server.classify(body)
    )
    dear = wk.FunctionLLM(lambda _: '{"label": "refund"}', price_per_call=1)
    result = run(n=100, budget=1, price=(1, 0), fallback=dear)
    assert (result.partial, result.metrics["n"] > 90, result.spent < 9.1) == (True, True, True)


def test_a_prompt_that_changes_from_run_to_run_stops_the_batches(api, server, make_tickets):
    flow, clock = wk.Workflow("w"), itertools.count()
    flow.node(name="n")(lambda ctx: ctx.llm(f"number {next(clock)}") and None)
    with pytest.raises(wk.ModelUnavailable, match='Node "n" asks something else each time'):
        wk.evaluate(flow, make_tickets(5), llm=server.model(batch=True))
    assert api.sizes == [5]


def test_calls_in_a_task_group_are_batched(api, server, make_tickets):
    flow = wk.Workflow("w")

    @flow.node()
    async def both(ctx):
        async with asyncio.TaskGroup() as tasks:
            for ending in "ab":
                tasks.create_task(asyncio.to_thread(ctx.llm, ctx.state["text"] + ending))

    result = wk.evaluate(flow, make_tickets(5), llm=server.model(batch=True))
    assert (result.metrics["failure_rate"], sum(api.sizes)) == (0, 10)


def test_a_pending_batch_of_format_1_is_collected(api, run, tmp_path):
    """Its request's key holds the server's port, so the test puts today's in."""
    run(n=1, cache=tmp_path / "other")
    stored = (FIXTURES / "batch-format-1.json").read_text()
    (tmp_path / "batches").mkdir()
    path = tmp_path / "batches" / "pending.json"
    path.write_text(stored.replace("0" * 64, api.files["file-0"][0]["custom_id"]))
    assert (run(n=1).metrics["n"], api.sizes, path.exists()) == (1, [1], False)


def test_a_users_wrapper_keeps_batches(api, server, flow, make_tickets, tmp_path):
    llm = wk.Wrapper(server.model(batch=True, cache=tmp_path))
    assert not wk.evaluate(flow, make_tickets(5), llm).partial
    assert api.sizes == [5]
