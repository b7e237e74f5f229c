"""What providers do differently: their failures, their bills, and the requests that they take."""

import json
import re
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

import wfkit as wk
from wfkit.models.openai._model import OpenAIModel

HELLO = wk.Request([{"role": "user", "content": "hello"}])
LONG_PROMPT = [{"role": "system", "content": "A rule. " * 600}, *HELLO.messages]


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def closed(**fields):
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


@pytest.mark.parametrize("status", [400, 403, 405, 422, 429, 451])
def test_a_run_of_failures_in_any_words_stops_the_evaluation(server, flow, make_tickets, status):
    failure = error(status, "Guthaben aufgebraucht")
    server.answer = lambda _: server.completion() if len(server.requests) <= 6 else failure
    with pytest.raises(wk.ModelUnavailable, match=r"10 tickets in a row.*Guthaben") as stop:
        wk.evaluate(flow, make_tickets(40), llm=server.model(retries=0), concurrency=1)
    assert (stop.value.partial.partial, len(stop.value.partial.tickets)) == (True, 6)


@pytest.mark.parametrize(
    ("answer", "note"),
    [
        (error(400, "请修改输入", code="1301"), "refusal"),
        (error(403, "Your input was flagged for violence", code=403), "refusal"),
        (error(500, "No", code="sensitive_words_detected"), "refusal"),
        (error(200, "Blocked by moderation"), "refusal"),
        ((400, [{"error": {"message": "PROHIBITED_CONTENT"}}]), "refusal"),
        ({"choices": [{"finish_reason": "content_filter: OTHER"}]}, "refusal"),
        ({"choices": [{"message": {"content": ""}, "finish_reason": "SAFETY"}]}, "refusal"),
        ((403, "<html>Blocked</html>"), "to a person"),
    ],
)
def test_one_flagged_ticket_goes_to_a_person_and_is_counted(
    server, flow, make_tickets, answer, note
):
    server.answer = lambda body: answer if "number 0." in str(body) else server.completion()
    result = wk.evaluate(flow, make_tickets(4), llm=server.model(), concurrency=1)
    assert (result.metrics["failure_rate"], result.metrics["human_rate"]) == (0, 0.25)
    assert any(said.startswith("1 ticket") and note in said for said in result.notes)
    assert ("refusals" in [f.kind for f in result.diagnose(rivals=[])]) == (note == "refusal")


def test_a_flagged_account_is_no_flagged_ticket(server):
    server.answer = lambda _: error(403, "This account was flagged.")
    with pytest.raises(wk.ModelUnavailable, match="API key"):
        server.model().complete(HELLO)


def test_tickets_that_the_provider_failed_do_not_make_a_model_weak(server, flow, make_tickets):
    def answer(body):
        is_odd = int(re.search(r"number (\d+)", str(body))[1]) % 2
        return error(400, "No") if is_odd else server.completion()

    server.answer = answer
    rival = wk.model("keywords", rules={"refund": ["0.", "2.", "4."], "standard": ["1.", "3."]})
    result = wk.evaluate(flow, make_tickets(10), llm=server.model())
    assert "weak_model" not in [fault.kind for fault in result.diagnose(rivals=[rival])]


@pytest.mark.parametrize(
    ("text", "finish"), [("", "network_error"), ('{"la', "error"), ("", None), ("", "unheard_of")]
)
def test_a_failure_with_status_200_is_not_cached(server, text, finish):
    llm = server.model(retries=0)
    server.answer = lambda _: server.completion(text, finish_reason=finish)
    with pytest.raises(wk.ModelError):
        llm.complete(HELLO)
    server.answer = lambda _: server.completion("Mended")
    assert llm.complete(HELLO).text == "Mended"


@pytest.mark.parametrize(
    ("text", "counted", "is_cut"),
    [
        ("some words " * 2000, 2500, True),
        ("some words " * 1000, 2048, True),
        ("请给我退款" * 1500, 2500, True),
        ("some words " * 1000, 2000, False),
        ("-" * 30_000, 600, False),
        ("пожалуйста верните " * 500, 2000, False),
    ],
    ids=["long", "at a limit", "Chinese", "whole", "dashes", "Russian"],
)
def test_a_prompt_that_the_server_cut_is_noted_also_in_a_replay(
    server, flow, make_tickets, tmp_path, text, counted, is_cut
):
    server.answer = lambda _: server.completion(usage={"prompt_tokens": counted})
    tickets, file = make_tickets(1).assign(text=text), tmp_path / "run.jsonl"
    result = wk.evaluate(flow, tickets, llm=server.model())
    result.save_recording(file)
    for each in (result, wk.evaluate(flow, tickets, llm=wk.model(f"replay:{file}"))):
        assert ("context length" in " ".join(each.notes)) == is_cut


def test_another_model_behind_the_name_is_noted(server, flow, make_tickets):
    notes = []
    for name, count in (("small.gguf", 2), ("large.gguf", 4)):
        server.answer = lambda _, name=name: server.completion() | {"model": name}
        notes.append(" ".join(wk.evaluate(flow, make_tickets(count), llm=server.model()).notes))
    assert "gguf" not in notes[0] and '"large.gguf", "small.gguf"' in notes[1]


@pytest.mark.parametrize(("labels", "noted"), [(["0", "1"], True), ({"0": "A", "1": "B"}, False)])
def test_labels_that_are_bare_numbers_are_noted(server, make_tickets, labels, noted):
    server.answer = lambda _: server.completion('{"label": "0"}')
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(label=ctx.classify("Hi", labels).label))
    result = wk.evaluate(flow, make_tickets(2, ["0", "1"]), llm=server.model())
    assert ("bare numbers" in " ".join(result.notes)) == noted


@pytest.mark.parametrize(
    ("usage", "bill"),
    [
        ({"total_tokens": 1000}, 100 + 9000),
        ({"total_tokens": 120, "completion_tokens_details": {"reasoning_tokens": 9}}, 100 + 200),
        ({"prompt_cache_hit_tokens": 40}, 60 + 20 + 200),
        ({"prompt_tokens_details": {"cache_write_tokens": 40}}, 60 + 80 + 200),
        ({"cache_creation_input_tokens": 40, "cache_read_input_tokens": 60}, 80 + 30 + 200),
    ],
)
def test_cost_follows_all_that_the_usage_reports(server, usage, bill):
    usage = {"prompt_tokens": 100, "completion_tokens": 20} | usage
    server.answer = lambda _: server.completion(usage=usage)
    llm = server.model(price=(1, 10, 0.5, 2))
    assert [llm.complete(HELLO).cost for _ in "ab"] == pytest.approx([bill / 1e6] * 2)


@pytest.mark.parametrize(
    ("name", "tier", "day", "hour", "written"),
    [
        ("gpt-6-luna", "flex", (2026, 12, 1), 12, 0),
        ("claude-sonnet-4-5", "default", (2026, 12, 1), 12, 800),
        ("deepseek-chat", "default", (2025, 6, 2), 20, 0),
    ],
)
def test_a_listed_price_is_for_the_replys_own_tier_time_and_cache_writes(
    server, name, tier, day, hour, written
):
    def listed(tier, hour, written):
        usage = Usage(input_tokens=1000, output_tokens=100, cache_write_tokens=written)
        moment, context = datetime(*day, hour, tzinfo=UTC), {"service_tier": tier}
        found = calc_price(usage, name, genai_request_timestamp=moment, price_context=context)
        return pytest.approx(float(found.total_price))

    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "cache_write_tokens": written}
    served = {"service_tier": tier, "created": datetime(*day, hour, tzinfo=UTC).timestamp()}
    server.answer = lambda _: server.completion(usage=usage) | served
    for _ in ("sent", "cached"):
        cost = server.model(name).complete(HELLO).cost
        assert cost == listed(tier, hour, written) and cost != listed("default", 12, 0)


@pytest.mark.parametrize("price", [None, (0, 0)])
def test_a_hosted_price_on_another_server_is_noted(server, flow, make_tickets, price):
    result = wk.evaluate(flow, make_tickets(1), llm=server.model("gpt-4o-mini", price=price))
    assert ("hosted model" in " ".join(result.notes)) == (price is None)


@pytest.mark.parametrize(
    ("message", "options", "hint"),
    [
        ("Function tools with reasoning_effort are not supported", {}, "reasoning_effort to none"),
        ("parameter.enable_thinking must be set to false", {}, "extra_body"),
        ('Unknown name "seed": Cannot find field.', {"seed": 1}, "option seed"),
        ("Unrecognized argument: top_k", {"extra_body": {"top_k": 1}}, "option extra_body"),
        ("cache_control: Extra inputs are not permitted", {}, "cache_mark to off"),
    ],
)
def test_a_refused_setting_stops_the_run_with_a_hint(server, message, options, hint):
    server.answer = lambda _: error(400, message)
    with pytest.raises(wk.ModelUnavailable, match=hint):
        server.model(**options).complete(HELLO)


def test_content_in_parts_is_read_without_its_thinking_and_goes_back_whole(server):
    parts = [{"type": "thinking", "thinking": "Hm"}, *[{"type": "text", "text": "a"}] * 2]
    server.answer = lambda _: server.completion(parts)
    reply = server.model().complete(HELLO)
    assert (reply.text, reply.message["content"]) == ("aa", parts)


def test_reasoning_goes_back_with_a_rewritten_answer_and_is_no_part_of_its_key(server):
    server.answer = lambda _: server.completion(message={"content": "A", "reasoning_content": "Hm"})
    llm, answer = server.model(), {"role": "assistant", "content": "A"}
    for message in (answer | llm.complete(HELLO)._reasoning, answer):
        llm.complete(wk.Request([*HELLO.messages, message, *HELLO.messages]))
    _, later = server.requests
    assert later["messages"][1] == answer | {"reasoning_content": "Hm"}


@pytest.mark.parametrize(
    ("field", "strict"),
    [
        ({"enum": ["退款", "it's"]}, True),
        ({"enum": [f"{n:070}" for n in range(250)]}, True),
        ({"$ref": "#"}, True),
        ({"enum": ['a 5" screen']}, None),
        ({"enum": ["two\nlines"]}, None),
        ({"enum": list(map(str, range(1001)))}, None),
        ({"enum": [f"{n:070}" for n in range(251)]}, None),
        ({"type": "array", "items": {"$ref": "#", "description": "More"}}, None),
    ],
)
def test_strict_mode_is_used_only_within_its_limits(server, field, strict):
    server.model().complete(wk.Request(HELLO.messages, closed(label=field)))
    assert server.requests[0]["response_format"]["json_schema"].get("strict") is strict


def test_tool_names_go_out_in_the_allowed_alphabet_and_come_back_as_they_were(server):
    def answer(body):
        names = [tool["function"]["name"] for tool in body["tools"]]
        calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in names]
        return server.completion(message={"content": None, "tool_calls": calls})

    server.answer, llm = answer, server.model()
    names = ["查订单", "退款", "crm.find", "crm_find", "x" * 70]
    tools = [{"name": name, "parameters": closed()} for name in names]
    message = llm.complete(wk.Request(HELLO.messages, tools=tools)).message
    assert [call["function"]["name"] for call in message["tool_calls"]] == names
    llm.complete(wk.Request([*HELLO.messages, message], tools=tools))
    sent = re.findall(r'"name": "(.*?)"', json.dumps(server.requests[1]))
    assert len(set(sent)) == 5 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in sent)


@pytest.mark.parametrize(
    ("url", "name", "store", "mark"),
    [
        ("https://api.openai.com/v1", "gpt-6-luna", False, "prompt_cache_breakpoint"),
        ("https://eu.api.openai.com/v1", "gpt-5.5", False, None),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini", None, None),
        ("https://openrouter.ai/api/v1", "anthropic/claude-haiku-4.5", None, "cache_control"),
        ("http://localhost:4000", "claude-haiku-4-5", None, "cache_control"),
    ],
)
def test_each_provider_gets_only_the_fields_that_it_knows(url, name, store, mark):
    """The body is built and not sent, since these are other people's servers."""
    body = OpenAIModel(name, base_url=url, api_key="none").body(wk.Request(LONG_PROMPT))
    system, user = body["messages"]
    assert (body.get("store"), user) == (store, LONG_PROMPT[1])
    assert mark in system["content"][0] if mark else system == LONG_PROMPT[0]


def test_an_agent_sends_back_the_reasoning_behind_an_answer(server):
    server.answer = lambda _: server.completion(message={"content": "A", "reasoning_content": "Hm"})
    agent = wk.Agent("clerk", "Answer.", [], output={"count": int}, max_rounds=2)
    wk.Workflow("w").chain(agent).run({"text": "How many?"}, llm=server.model())
    answer = {"role": "assistant", "content": "A", "reasoning_content": "Hm"}
    assert answer in server.requests[1]["messages"]
