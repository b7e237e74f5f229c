import logging
import time
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

import wfkit as wk
from wfkit.agents import http_tool

KEY = "k3y/of+the=shop"


@pytest.fixture
def api(server):
    """Builds the tool for a server that gives these answers, and keeps its requests."""

    def build(*answers, address="", **options):
        waiting = list(answers)
        server.route = lambda request, _: server.requests.append(request) or waiting.pop(0)
        options.setdefault("headers", {"Authorization": f"Bearer {KEY}\n"})
        return http_tool(server.url + address, "Read orders/ID.", **options)

    return build


def test_an_agent_reads_from_the_api_and_text_stays_text(work, act, api, server, clock):
    tool = api((503, ""), {"state": "已发货"}, address="/?shop=7")
    call = act("call_api", path="/orders/单 17", query={"note": "a&shop=8#台灯", "page": 2})
    (step,) = work(wk.Agent("clerk", "", [tool]), [call, "It is sent."]).answer.steps
    assert step.result == {"status": 200, "body": {"state": "已发货"}, "truncated": False}
    request = server.requests[1]
    url = urlsplit(request.path)
    assert (request.command, unquote(url.path)) == ("GET", "/v1/orders/单 17")
    assert parse_qs(url.query) == {"shop": ["7"], "note": ["a&shop=8#台灯"], "page": ["2"]}
    assert request.headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    "path",
    ["..", "a/../../b", "%2e%2e/b", "..\\b", "..;/b", "．．/b", "a?shop=8", "a#b", "a\r\nb"],
)
def test_no_path_leaves_the_address(api, server, path):
    with pytest.raises(wk.InputError, match="not a plain path"):
        api()(path)
    assert server.requests == []


def test_no_other_address_is_taken_and_no_fixed_parameter_is_changed(api, server):
    tool = api(address="?shop=7")
    for path in (server.url, server.url.removeprefix("http:")):
        with pytest.raises(wk.InputError, match="not a plain path"):
            tool(path)
    for name in ("Shop", "_method"):
        with pytest.raises(wk.InputError, match="is fixed"):
            tool("orders", {name: "8"})
    assert server.requests == []


def test_a_redirect_is_not_followed(api, server):
    with pytest.raises(wk.WfkitError, match="302"):
        api((302, "", {"Location": "/elsewhere"}))()
    assert [request.path for request in server.requests] == ["/v1"]


@pytest.mark.parametrize("name", ["Authorization", "X-Api-Key", "Cookie"])
@pytest.mark.parametrize("echo", [KEY, quote(KEY, safe=""), f'["{KEY}"]'.replace("/", "\\/")])
def test_a_key_that_comes_back_is_hidden(api, name, echo):
    value = {"Authorization": "Bearer ", "X-Api-Key": "", "Cookie": "id="}[name] + KEY
    result = api((401, echo), headers={name: value})()
    assert result["status"] == 401 and result["body"] in ("[hidden]", ["[hidden]"])


def test_the_key_reaches_no_prompt_store_or_log(work, act, api, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    agent = wk.Agent("clerk", "", [api(f"Bad key {KEY}", max_bytes=12)])
    done = work(agent, [act("call_api"), "No."], store=tmp_path / "runs.db")
    assert done.answer.steps[0].result["body"] == "Bad key [hid"
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("runs.db*"))
    assert KEY not in f"{done.prompts} {done.run.events} {stored} {caplog.text}"


@pytest.mark.parametrize(
    ("answer", "limit", "body", "truncated"),
    [
        ({"orders": [1, 2, 3]}, {"max_rows": 3}, {"orders": [1, 2, 3]}, False),
        ({"orders": [1, 2, 3]}, {"max_rows": 2}, {"orders": [1, 2]}, True),
        ("已经发货", {"max_bytes": 7}, "已经", True),
    ],
)
def test_a_body_past_a_limit_is_cut_and_the_result_says_so(api, answer, limit, body, truncated):
    assert api(answer, **limit)() == {"status": 200, "body": body, "truncated": truncated}


def test_a_huge_or_endless_reply_is_given_up(api):
    with pytest.raises(wk.WfkitError, match="over 1 MB"):
        api(iter(lambda: "x" * 100_000, None))()
    with pytest.raises(TimeoutError, match="took more than"):
        api(iter(lambda: time.sleep(0.01) or "x", None), timeout=0.1)()


def test_a_slip_in_the_set_up_is_named_without_the_key(server):
    for address, headers, message in [
        (server.url.removeprefix("http://"), {}, "must be like"),
        (server.url.replace("//", "//me:s3cret@"), {}, "headers="),
        (server.url + "?api_key=s3cret", {}, "headers="),
        (server.url, {"X-Key": "s3cret\nmore"}, "one line"),
        (server.url, {"X-Key": None}, "one line"),
    ]:
        with pytest.raises(wk.InputError, match=message) as caught:
            http_tool(address, "Orders.", headers=headers)
        assert "s3cret" not in str(caught.value)
