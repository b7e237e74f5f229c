import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import wfkit as wk

LOOK = {"tool": "stock", "arguments": {"item": "lamp"}}


@pytest.fixture
def guided(work, server):
    """Runs an agent on a server that replies with these steps, or with this very text."""

    def guided(agent, *steps):
        replies = [s if isinstance(s, str) else json.dumps({"step": s}) for s in steps]
        server.answer = lambda body: server.completion(replies.pop(0))
        return work(agent, server.model(actions="guided"))

    return guided


def choices(body):
    """What the schema allows as the next step."""
    steps = body["response_format"]["json_schema"]["schema"]["properties"]["step"]["anyOf"]
    return [step["properties"]["tool"].get("enum", ["answer"])[0] for step in steps]


def test_a_reply_is_one_call_or_the_answer_under_a_strict_schema(guided, server, shop):
    done = guided(wk.Agent("clerk", "", [shop.stock]), LOOK, {"tool": None, "answer": "Three."})
    assert (done.answer.text, shop.log) == ("Three.", ["stock lamp"])
    first, second = server.requests
    assert first["response_format"]["json_schema"]["strict"] and "tools" not in first
    assert choices(first) == choices(second) == ["stock", "answer"]
    assert "together" not in first["messages"][0]["content"]
    assert second["messages"][:2] == first["messages"]
    assert json.loads(second["messages"][2]["content"]) == {"step": LOOK}
    assert 'Result of stock {"item": "lamp"}: 3' in second["messages"][3]["content"]


def test_a_tool_is_left_out_for_one_round_after_a_repeated_call(guided, server, shop):
    hold = {"tool": "reserve", "arguments": {"item": "lamp"}}
    guided(wk.Agent("clerk", "", [shop.stock, shop.reserve]), LOOK, LOOK, hold, {"answer": "Held."})
    assert ["stock" in choices(body) for body in server.requests] == [True, True, False, True]


def test_an_agent_with_an_output_can_answer_only_by_submitting_it(guided, server, shop):
    agent = wk.Agent("clerk", "", [shop.stock], output={"count": int})
    done = guided(agent, {"tool": "submit", "arguments": {"count": 3}})
    assert (done.answer.value, choices(server.requests[0])) == ({"count": 3}, ["stock", "submit"])


def test_a_broken_step_goes_back_and_is_never_the_answer(guided, shop):
    done = guided(wk.Agent("clerk", "", [shop.stock]), '{"step": {"tool": "st', {"answer": "No."})
    assert (done.answer.text, done.answer.rounds) == ("No.", 2)


class Part(BaseModel):
    code: str = Field(description="As printed")
    parts: "list[Part]"


def test_tools_are_described_by_their_signatures(guided, server):
    @wk.tool()
    def build(part: Part, finish: Literal["matt", "gloss"], count: int | None = None):
        """Build a part."""

    guided(wk.Agent("maker", "", [build]), {"answer": "No."})
    assert (
        '- build(part: {code: string (As printed), parts: [Part]}, finish: "matt" | "gloss", '
        "count?: integer | null): Build a part.\n"
    ) in server.requests[0]["messages"][0]["content"]
