import pickle
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

import wfkit as wk

HELLO = wk.Request([{"role": "user", "content": "hello"}])
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def cached(server, tmp_path):
    def make(name="small", **options):
        return wk.model(f"openai:{name}", **{"base_url": server.url, "cache": tmp_path, **options})

    return make


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / "cache.db")) as database, database:
        return database.execute(statement, values).fetchall()


def test_a_second_run_sends_nothing_and_still_shows_the_cost(server, flow, make_tickets):
    def run():
        llm = wk.model("openai:small", base_url=server.url, price=(1000, 0))
        return wk.evaluate(flow, make_tickets(5), llm=llm)

    first, second = run(), run()
    assert (first.requests_sent, first.spent, second.requests_sent, second.spent) == (5, 5, 0, 0)
    assert first.metrics == second.metrics
    assert (second.metrics["llm_cost"], len(server.requests)) == (1, 5)


def test_the_key_holds_all_that_shapes_a_reply_and_nothing_else(server, cached):
    assert not cached().complete(HELLO).cached
    for same in ({"api_key": "other"}, {"timeout": 99}, {"retries": 0}, {"price": (1, 1)}):
        assert cached(**same).complete(HELLO).cached
    for other in ({"name": "big"}, {"reasoning_effort": "low"}, {"base_url": f"{server.url}/b"}):
        assert not cached(**other).complete(HELLO).cached


def test_repeats_within_a_run_are_separate_replies(server, cached):
    server.answer = lambda _: server.completion(str(len(server.requests)))
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(votes=[ctx.llm("hi").text for _ in "abc"]))
    assert [flow.run(llm=cached()).state["votes"] for _ in "ab"] == [["1", "2", "3"]] * 2


def test_a_repair_attempt_has_its_own_key(server, cached, flow):
    server.answer = lambda _: server.completion(*["junk"] * (len(server.requests) < 3))
    assert [flow.run({"text": "x"}, llm=cached()).state["label"] for _ in "ab"] == ["refund"] * 2
    assert len(server.requests) == 3


def test_duplicate_tickets_in_flight_share_one_request(server, cached, flow, make_tickets):
    result = wk.evaluate(flow, make_tickets(16).assign(text="the same"), llm=cached())
    assert (len(server.requests), result.metrics["llm_calls"]) == (1, 1)


def test_an_error_is_not_cached(server, cached):
    server.answer = lambda _: (400, {}) if len(server.requests) == 1 else server.completion("fine")
    with pytest.raises(wk.ModelError):
        cached().complete(HELLO)
    assert cached().complete(HELLO).text == "fine"


def test_nothing_is_evicted_and_no_key_is_stored(cached, tmp_path):
    cached(api_key="sk-secret").complete(HELLO)
    assert sql(tmp_path, "SELECT value FROM Settings WHERE key = 'eviction_policy'") == [("none",)]
    assert not any(b"sk-secret" in file.read_bytes() for file in tmp_path.glob("cache.db*"))


def test_a_pickled_or_damaged_row_is_a_miss(cached, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    cached().complete(HELLO)
    for mode, value in ((4, pickle.dumps(Trap())), (1, '{"text": "cut o')):
        sql(tmp_path, "UPDATE Cache SET mode = ?, value = ?", mode, value)
        assert [cached().complete(HELLO).cached for _ in "ab"] == [False, True]
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    "damage", ["CAST(x'ff00fe' AS TEXT)", "'[]'", "json_set(value, '$.input_tokens', 'many')"]
)
def test_a_damaged_entry_is_noted_and_spoils_no_other(cached, tmp_path, flow, make_tickets, damage):
    first = wk.evaluate(flow, make_tickets(5), llm=cached())
    sql(tmp_path, f"UPDATE Cache SET value = {damage} WHERE rowid = 2")
    second = wk.evaluate(flow, make_tickets(5), llm=cached())
    assert (second.metrics, second.requests_sent) == (first.metrics, 1)
    assert "1 ticket had this note: The cached reply was damaged" in " ".join(second.notes)


def test_on_a_full_disk_an_evaluation_stops_and_a_live_run_keeps_its_reply(
    cached, tmp_path, flow, make_tickets, server, caplog
):
    server.answer = lambda _: server.completion('{"label": "refund", "confidence": 1}' + " " * 3000)
    cached()
    tickets = make_tickets(30)
    pages = sql(tmp_path, "PRAGMA page_count")[0][0]
    connect = sqlite3.connect

    def nearly_full(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute(f"PRAGMA max_page_count = {pages + 5}")
        return database

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite3, "connect", nearly_full)
        llm = cached()
        with pytest.raises(wk.ModelUnavailable, match=r"disk is full.*Free some space") as stopped:
            wk.evaluate(flow, tickets, llm=llm, concurrency=1)
        assert flow.run({"text": "live"}, llm=llm).status == "completed"
    saved = stopped.value.partial.metrics["n"]
    assert (saved > 0, len(server.requests)) == (True, saved + 2)
    assert "Replies are not being saved" in caplog.text
    assert wk.evaluate(flow, tickets, llm=cached()).requests_sent == 30 - saved


def test_an_unusable_folder_is_explained(cached, tmp_path):
    (tmp_path / "cache.db").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(wk.InputError, match="Name another folder"):
        cached()


def test_the_mock_can_be_cached_too(flow, make_tickets, tmp_path):
    def sent(**options):
        llm = wk.model("mock", cache=tmp_path, **options)
        return wk.evaluate(flow, make_tickets(5), llm=llm).requests_sent

    assert [sent(), sent(), sent(accuracy=0.5)] == [5, 0, 5]


def test_a_cache_of_format_1_still_answers(flow, tmp_path):
    """This pins the key as well, and with it the classification prompt."""
    with closing(sqlite3.connect(tmp_path / "cache.db")) as database:
        database.executescript((FIXTURES / "cache-format-1.sql").read_text(encoding="utf-8"))
    # A name that never resolves: the reply can only come from the cache.
    llm = wk.model("openai:small", "http://model.invalid/v1", cache=tmp_path, confidence="logprobs")
    run = flow.run({"text": "请退款"}, llm=llm)
    assert (run.state["label"], round(run.state["confidence"], 2)) == ("refund", 0.9)


@pytest.mark.parametrize("order", ["stored", "reversed", "shuffled"])
def test_in_any_order_each_request_gets_its_own_reply_and_only_damage_is_asked_again(
    tmp_path, order
):
    asked, texts = [], [f"退款 {n} \ud800" if n % 7 == 0 else str(n) for n in range(300)]

    def answers(texts):
        echo = wk.FunctionLLM(lambda r: asked.append(r.messages[0]["content"]) or asked[-1])
        llm = wk.model(echo, cache=tmp_path)
        return [llm.complete(wk.Request([{"role": "user", "content": t}])).text for t in texts]

    answers(texts)
    sql(tmp_path, "UPDATE Cache SET value = CAST(x'ff' AS TEXT) WHERE rowid = 101")
    sql(tmp_path, "UPDATE Cache SET value = 5 WHERE rowid = 102")
    sql(tmp_path, "DELETE FROM Cache WHERE rowid = 103")
    asked.clear()
    again = {"stored": texts, "reversed": texts[::-1], "shuffled": Random(0).sample(texts, 300)}
    assert answers(again[order] * 2) == again[order] * 2
    assert sorted(asked) == ["100", "101", "102"]
