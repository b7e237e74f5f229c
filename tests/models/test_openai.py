import math
import threading

import pytest

import wfkit as wk

HELLO = wk.Request([{"role": "user", "content": "hello"}])
KEY = "sk-secret-0123456789"
AT_ONCE = {"Retry-After": "0"}


def model(server, name="small", **options):
    return wk.model(f"openai:{name}", **{"base_url": server.url, "cache": False, **options})


def test_a_classification_sends_a_schema_and_no_setting_that_was_not_given(server, flow):
    run = flow.run({"text": "pay me"}, llm=model(server))
    (body,) = server.requests
    assert run.state["label"] == "refund"
    assert set(body) == {"model", "messages", "response_format"}
    schema = body["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["label"]["enum"] == ["refund", "standard"]


@pytest.mark.parametrize(
    ("output", "sent"), [("json_object", {"type": "json_object"}), ("text", None)]
)
def test_the_output_mode_is_a_setting(server, flow, output, sent):
    flow.run({"text": "x"}, llm=model(server, output=output, temperature=0))
    assert (server.requests[0].get("response_format"), server.requests[0]["temperature"]) == (
        sent,
        0,
    )


def test_logprob_confidence_survives_characters_split_over_tokens_and_the_cache(server, tmp_path):
    text = '{"label": "退款", "confidence": 1}'.encode()
    pieces = [(text[:11], -1), (text[11:13], -0.2), (text[13:14], -0.1), (text[14:], -5)]
    content = [{"token": "?", "bytes": list(part), "logprob": value} for part, value in pieces]
    server.answer = lambda _: server.completion(text.decode(), logprobs={"content": content})
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(guess=ctx.classify("钱", ["退款", "账号"])))
    for _ in range(2):
        run = flow.run(llm=model(server, confidence="logprobs", cache=tmp_path))
        assert run.state["guess"].confidence == pytest.approx(math.exp(-0.3))
    assert [body["top_logprobs"] <= 5 for body in server.requests] == [True]


def test_cached_and_reasoning_tokens_are_not_added_twice(server):
    usage = {
        "prompt_tokens": 1000,
        "completion_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 400},
        "completion_tokens_details": {"reasoning_tokens": 60},
    }
    server.answer = lambda _: server.completion(usage=usage)
    assert model(server, price=(2, 10, 1)).complete(HELLO).cost == pytest.approx(2600e-6)


def test_a_price_is_listed_or_unknown_but_never_zero(server, flow, make_tickets):
    assert model(server, "gpt-4o-mini").complete(HELLO).cost == pytest.approx(210e-6)
    result = wk.evaluate(flow, make_tickets(2), llm=model(server))
    assert (result.metrics["llm_cost"], result.metrics["total_cost"], result.spent) == (None,) * 3
    assert any("price=" in note for note in result.notes)


@pytest.mark.parametrize(
    "fault",
    [
        (429, {}, AT_ONCE),
        (503, "busy", AT_ONCE),
        (200, "<html>proxy</html>", {"Content-Type": "text/html"}),
        (200, '{"choices": [{"mess'),
        (200, {"error": {"message": "upstream"}, "choices": None}),
        (200, {"choices": [{"message": {"content": ""}, "finish_reason": "error"}]}),
    ],
)
def test_a_transient_fault_is_retried(server, flow, make_tickets, fault):
    server.answer = lambda _: fault if len(server.requests) == 1 else server.completion()
    result = wk.evaluate(flow, make_tickets(1), llm=model(server))
    assert (result.metrics["accuracy"], result.metrics["llm_calls"]) == (1, 1)
    assert result.requests_sent == len(server.requests) == 2


@pytest.mark.parametrize(("status", "requests"), [(500, 3), (400, 1)])
def test_one_failing_ticket_is_counted_and_retries_do_not_multiply(
    server, flow, make_tickets, status, requests
):
    server.answer = lambda b: (
        (status, {}, AT_ONCE) if "number 0." in str(b) else server.completion()
    )
    result = wk.evaluate(flow, make_tickets(4), llm=model(server))
    assert (result.metrics["failure_rate"], result.metrics["accuracy"]) == (0.25, 0.25)
    assert len(server.requests) == 3 + requests


@pytest.mark.parametrize(
    ("status", "error", "advice"),
    [
        (401, {"message": f"Bad key {KEY}"}, "API key"),
        (404, {"message": "No model"}, "openai:small"),
        (429, {"message": "Pay", "code": "insufficient_quota"}, "quota"),
        (400, {"message": "This response_format type is unavailable"}, "json_object"),
    ],
)
def test_a_hopeless_error_stops_at_once_without_the_key(
    server, flow, make_tickets, status, error, advice
):
    server.answer = lambda _: (status, {"error": error})
    llm = model(server, api_key=KEY)
    with pytest.raises(wk.ModelUnavailable, match=advice):
        wk.evaluate(flow, make_tickets(30), llm=llm, concurrency=1)
    assert len(server.requests) == 1
    run = flow.run({"text": "x"}, llm=llm)
    assert run.status == "failed"
    assert KEY not in repr(run.events) + run.error


def test_an_outage_stops_the_evaluation_rather_than_being_measured(server, flow, make_tickets):
    server.answer = lambda _: server.completion() if len(server.requests) < 5 else (503, {})
    with pytest.raises(wk.ModelUnavailable, match="10 tickets in a row"):
        wk.evaluate(flow, make_tickets(99), llm=model(server, retries=0), concurrency=1)
    assert len(server.requests) == 14


def test_tickets_that_ask_no_model_do_not_hide_an_outage(server, make_tickets):
    server.answer = lambda _: (503, {})
    tickets = make_tickets(12).assign(sender_verified=[True, False] * 6)
    flow, llm = wk.recipes.triage(tickets.label), model(server, retries=0)
    with pytest.raises(wk.ModelUnavailable, match="6 tickets in a row"):
        wk.sweep(flow, tickets, llm=llm, columns=["sender_verified"])


def test_a_node_cannot_hide_a_dead_endpoint(server, make_tickets):
    flow = wk.Workflow("w")

    @flow.node()
    def hopeful(ctx):
        try:
            ctx.llm("hi")
        except Exception:
            ctx.state["label"] = "standard"

    server.stop()
    with pytest.raises(wk.ModelUnavailable, match="Cannot connect"):
        wk.evaluate(flow, make_tickets(3), llm=model(server, retries=0))


def test_a_time_out_names_its_option(server):
    release = threading.Event()
    server.answer = lambda _: release.wait(30) and server.completion()
    with pytest.raises(wk.ModelError, match="option timeout"):
        model(server, timeout=0.05, retries=0).complete(HELLO)
    release.set()


@pytest.mark.parametrize(
    ("choice", "calls"),
    [
        ({"finish_reason": "content_filter"}, 1),
        ({"message": {"content": None, "refusal": "No."}}, 1),
        ({"finish_reason": "length"}, 3),
    ],
)
def test_a_refused_or_cut_reply_is_paid_for_and_goes_to_a_person(
    server, flow, make_tickets, choice, calls
):
    server.answer = lambda _: server.completion(**choice)
    metrics = wk.evaluate(flow, make_tickets(1), llm=model(server, price=(1000, 0))).metrics
    assert (metrics["human_rate"], metrics["llm_calls"], metrics["llm_cost"]) == (1, calls, calls)


def test_a_real_model_gets_tickets_concurrently(server, flow, make_tickets):
    together = threading.Barrier(8, timeout=30)
    server.answer = lambda _: (together.wait(), server.completion())[1]
    llm = model(server, retries=0, timeout=60)
    assert wk.evaluate(flow, make_tickets(16), llm=llm).metrics["auto_rate"] == 1


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("openai:gpt-4o-mini", {}, "OPENAI_API_KEY"),
        ("gpt-4o", {}, '"openai:gpt-4o"'),
        ("openai:x", {"api_key": "k", "temprature": 0}, 'Did you mean "temperature"'),
        ("openai:x", {"base_url": "localhost:80"}, "must look like"),
        ("openai:x", {"base_url": "http://localhost/v1?key=k"}, "extra_query"),
        ("mock", {"confusable": 3}, "pairs of labels"),
        ("openai:x", {"api_key": "k", "price": 3}, "per million"),
        ("mock", {"acuracy": 1}, 'Did you mean "accuracy"'),
        ("mock", {"accuracy": 85}, "between 0 and 1"),
    ],
)
def test_bad_set_up_is_explained(spec, options, message):
    with pytest.raises(wk.InputError, match=message):
        wk.model(spec, **options)
