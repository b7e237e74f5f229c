"""The OpenAI client against a real server. The model is tiny, so nothing here is about accuracy."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import wfkit as wk
from wfkit.cli._main import main

SCRIPT = ["sh", str(Path(__file__).parents[2] / "evals" / "setup" / "llama.sh")]
LABELS = ["refund", "standard"]
TICKETS = [
    ("I was charged twice. Please refund me.", "refund"),
    ("How do I change my password?", "standard"),
    ("请给我退款。", "refund"),
]


@pytest.fixture(scope="module")
def url(need, tmp_path_factory):
    """The address of a llama.cpp server that lives as long as this module's tests."""
    need(subprocess.call([*SCRIPT, "check"]) == 0, "llama.cpp and SmolLM2")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("llama") / "server.log"
    # Its threads wait for each other by spinning, which crawls beside other tests.
    env = os.environ | {"LLAMA_ARG_THREADS": "1"}
    with log.open("wb") as out:
        server = subprocess.Popen([*SCRIPT, "serve", str(port)], stdout=out, stderr=out, env=env)
    try:
        deadline = time.monotonic() + 120
        while b"listening on" not in log.read_bytes():
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def llama(url):
    """Builds clients of that server."""
    usual = {
        "base_url": url,
        "confidence": "logprobs",
        "temperature": 0,
        "max_completion_tokens": 120,
        "timeout": 120,
        "price": (2, 10, 1),
        "cache": False,
    }
    return lambda **options: wk.model("openai:smollm2-135m", **usual | options)


class Recorded(wk.Model):
    def __init__(self, inner):
        self.inner, self.replies = inner, []

    def complete(self, request):
        self.replies.append(self.inner.complete(request))
        return self.replies[-1]


def evaluate(llm, rows=TICKETS, instructions=lambda text: None):
    flow = wk.Workflow("classify")

    @flow.node()
    def classify(ctx):
        guess = ctx.classify(
            ctx.state["text"], LABELS, instructions=instructions(ctx.state["text"])
        )
        ctx.state.update(label=guess.label, confidence=guess.confidence)

    return wk.evaluate(flow, pd.DataFrame(rows, columns=["text", "label"]), llm=llm)


@pytest.fixture(scope="module")
def first(llama, tmp_path_factory):
    """The first evaluation, the replies that it got, and its cache."""
    cache = tmp_path_factory.mktemp("cache")
    llm = Recorded(llama(cache=cache))
    return SimpleNamespace(result=evaluate(llm), replies=llm.replies, cache=cache)


def test_a_finished_reply_follows_the_schema_and_is_parsed(first):
    answers = [json.loads(r.text) for r in first.replies if r.finish_reason == "stop"]
    assert answers
    for answer in answers:
        assert list(answer) == ["label", "confidence", "reason"]
        assert answer["label"] in LABELS
        assert isinstance(answer["confidence"], int | float)
    assert first.result.tickets["predicted"].dropna().tolist() == [a["label"] for a in answers]
    assert first.result.metrics["failure_rate"] == 0


def test_confidence_comes_from_logprobs(first):
    assert all(reply.logprobs for reply in first.replies)
    confidences = first.result.tickets.dropna(subset="predicted")["confidence"]
    assert len(confidences) > 0
    assert confidences.between(0, 1, inclusive="right").all()


def test_usage_is_counted_and_priced(first):
    for reply in first.replies:
        assert reply.input_tokens > reply.cached_tokens >= 0
        assert 0 < reply.output_tokens <= 120
        fresh = reply.input_tokens - reply.cached_tokens
        bill = 2 * fresh + reply.cached_tokens + 10 * reply.output_tokens
        assert reply.cost == pytest.approx(bill / 1e6)
    assert first.result.spent == pytest.approx(sum(reply.cost for reply in first.replies))


def test_a_second_run_sends_nothing(first, llama):
    again = evaluate(llama(cache=first.cache))
    assert first.result.requests_sent >= len(TICKETS)
    assert (again.requests_sent, again.spent) == (0, 0)
    assert again.tickets.equals(first.result.tickets)


def test_a_tiny_cap_cuts_the_reply_off(llama):
    llm = Recorded(llama(max_completion_tokens=2))
    result = evaluate(llm, TICKETS[:1])
    assert {(reply.finish_reason, reply.output_tokens) for reply in llm.replies} == {("length", 2)}
    assert result.tickets["predicted"].isna().all()


def test_a_prompt_that_is_too_long_is_shortened_and_then_fails_only_its_ticket(first, llama):
    """The instructions are what overflows, since reading a full context takes this model long."""
    long = "refund " * 200
    result = evaluate(
        llama(cache=first.cache),
        [(long, "refund"), *TICKETS],
        lambda text: "Classify. " * 5000 if text == long else None,
    )
    assert result.tickets["status"].tolist() == ["failed", *["completed"] * len(TICKETS)]
    assert "answered 400" in result.tickets["error"][0]
    assert result.requests_sent == 2


def test_an_agent_makes_a_real_tool_call_through_json_actions(llama):
    """Whether it is the right call is measured by evals/experiments/agent_llama.py."""
    asked = []

    @wk.tool()
    def order_status(order_id: str):
        """The status of an order."""
        asked.append(order_id)

    agent = wk.Agent("clerk", "Use a tool to answer the question.", [order_status], max_rounds=1)
    flow = wk.Workflow("clerk").chain(agent)
    flow.run({"text": "Status of order B42 please"}, llm=llama(actions="json"))
    assert asked


def test_wfkit_check_finds_that_everything_works(url, monkeypatch, capsys):
    options = ["temperature=0", "max_completion_tokens=120", "timeout=120", "price=[0,0]"]
    flags = ["--model", "openai:smollm2-135m", "--base-url", url, "--json"]
    monkeypatch.setattr(
        sys, "argv", ["wfkit", "check", *flags, *(f"--option={o}" for o in options)]
    )
    with pytest.raises(SystemExit) as leaving:
        main()
    found = json.loads(capsys.readouterr().out)
    assert leaving.value.code == 0
    assert all(found[name]["works"] for name in ("output", "logprobs", "tools", "price")), found
