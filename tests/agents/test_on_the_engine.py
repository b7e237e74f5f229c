"""Agents have no code for any of this: it comes from `ctx`."""

import json
import subprocess
import sys

import pytest

import wfkit as wk

PROGRAM = """
import json, os, sys, wfkit as wk

def log(line):
    with open("log", "a") as file:
        print(line, file=file)

@wk.tool(effects=True)
def reserve(item: str):
    log("reserve")

@wk.tool()
def price(item: str):
    if sys.argv[1] == "start":
        os._exit(9)
    return 30

@wk.tool(risky=True)
def charge(amount: int):
    log("charge")

def think(request):
    log("think")
    done = sum(message["role"] == "assistant" for message in request.messages)
    calls = [("reserve", {"item": "lamp"}), ("price", {"item": "lamp"}), ("charge", {"amount": 30})]
    return json.dumps(dict(zip(["tool", "arguments"], calls[done]))) if done < 3 else "Sold."

flow = wk.Workflow("shop").chain(wk.Agent("clerk", "", [reserve, price, charge]))
llm = wk.FunctionLLM(think)
if sys.argv[1] == "start":
    flow.run({"text": "A lamp"}, llm=llm, store="runs.db", run_id="r1")
assert flow.resume("r1", "runs.db", llm=llm).status == "waiting"
flow.resume("r1", "runs.db", "approve", llm)
print(flow.replay("r1", "runs.db").state["answer"])
"""


def test_an_agent_goes_on_in_a_new_process_after_a_crash_and_repeats_nothing(tmp_path):
    def start(mode):
        command = [sys.executable, "-c", PROGRAM, mode]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert start("start").returncode == 9
    assert start("resume").stdout == "Sold.\n"
    log = (tmp_path / "log").read_text().split()
    assert log == ["think", "reserve", "think", "think", "charge", "think"]


def native(server, *calls, **more):
    listed = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": None, "tool_calls": listed, **more}
    return server.completion(message=message, finish_reason="tool_calls")


@pytest.fixture
def clerk(server, shop):
    """An agent whose server looks up the lamp, and then answers."""

    def answer(body):
        if body["messages"][-1]["role"] == "tool":
            return server.completion("Three.")
        return native(server, ("stock", '{"item": "lamp"}'), reasoning_content="I must look.")

    server.answer = answer
    return wk.Agent("clerk", "", [shop.stock])


def test_native_calls_are_offered_run_and_echoed_whole(work, server, clerk):
    done = work(clerk, server.model())
    assert (done.answer.text, done.answer.steps[0].reason) == ("Three.", "I must look.")
    first, second = server.requests
    assert first["tools"][0]["function"]["parameters"]["required"] == ["item"]
    assert second["messages"][2]["reasoning_content"] == "I must look."
    assert second["messages"][3] == {"role": "tool", "content": "3", "tool_call_id": "c0"}


def test_native_calls_work_through_the_responses_api(work, server, shop):
    call = {"type": "function_call", "call_id": "c0", "name": "stock"}
    call |= {"arguments": '{"item": "lamp"}'}
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    said = {"type": "message", "content": [{"type": "output_text", "text": "Three."}]}
    outputs = [[thought, call], [said]]
    server.answer = lambda body: {"output": outputs.pop(0)}
    done = work(wk.Agent("clerk", "", [shop.stock]), server.model(api="responses"))
    assert (done.answer.text, server.requests[0]["tools"][0]["name"]) == ("Three.", "stock")
    result = {"type": "function_call_output", "call_id": "c0", "output": "3"}
    assert server.requests[1]["input"][2:] == [thought, call, result]


def test_json_actions_send_a_schema_and_only_plain_messages(work, server, shop, act):
    replies = [*[json.dumps(act("stock", item="lamp"))] * 3, "Three."]
    server.answer = lambda body: server.completion(replies.pop(0))
    done = work(wk.Agent("clerk", "", [shop.stock]), server.model(actions="json"))
    assert (done.answer.text, shop.log) == ("Three.", ["stock lamp"])
    assert server.requests[0]["response_format"]["json_schema"]["strict"]
    assert 'Result of stock {"item": "lamp"}: 3' in server.requests[1]["messages"][-1]["content"]
    for body in server.requests:
        assert "tools" not in body and "tool_call" not in str(body["messages"])


def test_a_schema_with_an_optional_field_is_not_sent_as_strict(work, server):
    server.answer = lambda body: server.completion("Hello.")
    tool = wk.tool(name="look")(lambda item="lamp": 0)
    work(wk.Agent("clerk", "", [tool]), server.model(actions="json"))
    assert "strict" not in server.requests[0]["response_format"]["json_schema"]


def test_a_server_without_tool_calls_gets_an_error_that_names_the_option(work, server, clerk):
    server.answer = lambda body: (400, {"error": {"message": "small does not support tools"}})
    assert "option actions to json" in work(clerk, server.model()).run.error


def test_a_second_run_comes_from_the_cache_unless_the_tools_differ(work, server, shop, clerk):
    for _ in range(2):
        assert work(clerk, server.model()).outcomes == ["ok"]
    assert len(server.requests) == 2
    work(wk.Agent("clerk", "", [shop.stock, shop.reserve]), server.model())
    assert len(server.requests) == 4


def test_hooks_see_each_model_call_and_tool_call(server, clerk):
    spans = []
    flow = wk.Workflow("shop", hooks=spans.append).chain(clerk)
    flow.run({"text": "Lamps?"}, llm=server.model())
    assert [span.kind for span in spans] == ["llm", "tool", "llm", "node", "run"]


def test_a_sweep_over_an_agents_limit_shares_its_calls_and_has_no_effects(shop, act, make_tickets):
    flow, asked = wk.Workflow("shop", {"rounds": 3}), []

    @flow.node()
    def serve(ctx):
        wk.Agent("clerk", "", [shop.stock, shop.reserve], max_rounds=ctx.params["rounds"])(ctx)

    def think(request):
        asked.append(request)
        steps = [json.dumps(act(tool, item="lamp")) for tool in ("stock", "reserve")]
        return [*steps, "Held."][len(request.messages) // 2 - 1]

    llm = wk.FunctionLLM(think, price_per_call=0.01)
    table = wk.sweep(flow, make_tickets(2), llm=llm, grid={"rounds": [1, 2, 3, 4]}).table
    assert table["failure_rate"].tolist() == [1, 1, 0, 0]
    assert table["llm_cost"].tolist() == pytest.approx([0.01, 0.02, 0.03, 0.03])
    assert table["loop_rate"].tolist() == [0, 0, 0, 0]
    assert (len(asked), shop.log) == (6, ["stock lamp"] * 2)


def test_a_repeated_call_counts_as_a_loop_and_rounds_do_not(shop, act, make_tickets):
    lamp, desk = (act("stock", item=item) for item in ("lamp", "desk"))
    llm = wk.ScriptedLLM([lamp, desk, "Done.", lamp, lamp, "Done."])
    flow = wk.Workflow("shop").chain(wk.Agent("clerk", "", [shop.stock]))
    assert wk.evaluate(flow, make_tickets(2), llm=llm).tickets["looped"].tolist() == [False, True]
