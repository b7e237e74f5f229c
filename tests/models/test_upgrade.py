"""Requests whose bodies have changed since the first release keep their keys."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import wfkit as wk

FIXTURES = Path(__file__).parents[1] / "fixtures"
URL = "http://127.0.0.1:47113/v1"
"""Where the server was when the fixtures were written. A budget of 0 lets no request out."""
TICKETS = pd.DataFrame({"text": ["请给我退款"], "label": ["退款"]})

flow = wk.Workflow("every kind of request")


@flow.node()
def ask(ctx):
    guess = ctx.classify(ctx.state["text"], ["退款", 'a 5" screen'], instructions="Rule. " * 400)
    open_schema = {"type": "object", "properties": {"note": {"type": "string"}}}
    ctx.llm("Take a note.", schema=open_schema)
    tools = [{"name": "查订单", "description": "Finds an order.", "parameters": open_schema}]
    messages = [{"role": "user", "content": "Where is it?"}]
    messages.append(ctx.llm(messages, tools=tools).message)
    messages.append({"role": "tool", "tool_call_id": "c", "content": "Shipped"})
    ctx.llm(messages, tools=tools)
    ctx.state.update(label=guess.label, confidence=guess.confidence)


def claude(cache, api):
    return wk.model("openai:claude", URL, cache=cache, api=api, confidence="logprobs", price=(1, 1))


def assert_replays(llm):
    result = wk.evaluate(flow, TICKETS, llm=llm, budget=0)
    assert (result.requests_sent, result.metrics["llm_calls"]) == (0, 4)
    assert result.metrics["accuracy"] == 1
    assert result.tickets.confidence[0] == pytest.approx(0.5)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_cache_from_the_first_release_answers_every_request(tmp_path, api):
    with closing(sqlite3.connect(tmp_path / "cache.db")) as database:
        database.executescript((FIXTURES / "cache-format-1-requests.sql").read_text("utf-8"))
    assert_replays(claude(tmp_path, api))


def test_a_recording_from_the_first_release_answers_every_request():
    assert_replays(wk.model(f"replay:{FIXTURES / 'recording-format-1-requests.jsonl'}"))
