import json


def check(wfkit, server, *flags):
    return wfkit("--model", "openai:small", "--base-url", server.url, *flags, command="check")


def refused(message):
    return 400, {"error": {"message": message}}


def test_it_finds_the_options_that_a_server_needs(wfkit, server):
    def answer(body):
        if body.get("response_format", {}).get("type") == "json_schema":
            return refused("This response_format type is unavailable")
        if "tools" not in body:
            tokens = [{"token": '{"label": "refund"}', "logprob": -0.1}]
            return server.completion(logprobs={"content": tokens})
        if body.get("reasoning_effort") != "none":
            return refused("Function tools with reasoning_effort are not supported")
        if body["messages"][-1]["role"] == "tool":
            return server.completion("It has shipped.")
        function = {"name": "order_status", "arguments": '{"order_id": "B42"}'}
        return server.completion(message={"tool_calls": [{"id": "c", "function": function}]})

    server.answer = answer
    done = check(wfkit, server)
    assert done.status == 0
    flags = (
        "--option output=json_object --option confidence=logprobs --option reasoning_effort=none"
    )
    assert flags in done.out and "--price IN,OUT" in done.out


def test_a_missing_feature_is_reported_and_is_no_error(wfkit, server):
    done = check(wfkit, server, "--json", "--option", "price=[1,1]")
    found = json.loads(done.out)
    works = [found[name]["works"] for name in ("output", "logprobs", "tools", "price")]
    assert (done.status, works, found["options"]) == (0, [True, False, False, True], {})


def test_a_bad_key_ends_it_after_one_request(wfkit, server):
    server.answer = lambda _: (401, {"error": {"message": "Who are you?"}})
    done = check(wfkit, server)
    assert (done.status, "API key" in done.err, len(server.requests)) == (2, True, 1)


def test_a_model_that_calls_tools_and_never_answers_has_tools(wfkit, server):
    function = {"name": "order_status", "arguments": '{"order_id": "B42"}'}
    call = server.completion(message={"tool_calls": [{"id": "c", "function": function}]})
    server.answer = lambda body: call if "Status of order" in str(body) else server.completion()
    assert check(wfkit, server, "--json").json["tools"]["works"]
