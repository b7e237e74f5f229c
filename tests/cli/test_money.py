"""Estimates, budgets, recordings and the cache, from the command line."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.report
def test_estimate_sends_nothing_and_writes_no_report(on_server, server):
    flags = ["--estimate", "--price", "2,8", "--currency", "CNY"]
    text, estimate = on_server(*flags).out, on_server(*flags, "--json").first["estimate"]
    assert (server.requests, Path("wfkit-out").exists()) == ([], False)
    assert estimate["calls"] == {"low": 40, "likely": 40, "high": 120}
    assert estimate["currency"] == "CNY"
    assert all(words in text for words in ("likely", "CNY", "Nothing was sent"))


def test_a_stop_promises_no_cache_to_a_model_without_one(wfkit):
    stopped = wfkit("tickets.csv", "--model", "mock", "--price", "1000,0", "--budget", 0.01)
    assert stopped.status == 3 and "cache" not in stopped.out + stopped.err
    assert stopped.err.endswith("A rerun starts from the beginning.\n")


@pytest.mark.report
def test_a_spent_budget_gives_a_partial_result_and_3(on_server):
    flags = ["--price", "1000,0", "--budget", 25, "--concurrency", 1, "--thresholds", "0.5,0.9"]
    stopped = on_server(*flags, "--json")
    assert (stopped.status, stopped.json["partial"], stopped.first["partial"]) == (3, True, True)
    assert (stopped.first["metrics"]["n"], stopped.first["spent"]) == (25, 25)
    assert stopped.err.splitlines()[-1].startswith("Stopped early: The budget is spent.")
    assert "25 of 40 tickets" in Path("wfkit-out/report.html").read_text("utf-8")
    done = on_server(*flags, "--json")
    assert (done.status, done.json["partial"], done.first["requests_sent"]) == (0, False, 15)


def test_candidates_share_the_budget_and_a_stop_keeps_the_earlier_ones(on_server, server):
    more = ["--model", "openai:second", "--model", "openai:third", "--concurrency", 1]
    result = on_server(*more, "--price", "1000,0", "--budget", 50)
    assert (result.status, len(server.requests)) == (3, 50)
    assert "openai:small\n" in result.out
    assert "openai:second (partial)" in result.out
    assert 'no figures for "openai:third"' in result.out


def test_a_fallback_is_counted_and_a_dead_endpoint_still_gives_2(on_server, server):
    healthy = server.answer
    server.answer = lambda body: (400, {}) if "number 7." in str(body) else healthy(body)
    assert on_server("--fallback", "keywords", "--json").first["metrics"]["fallback_rate"] == 1 / 40
    server.stop()
    flags = ["--fallback", "keywords", "--cache", "empty", "--option", "retries=0"]
    assert on_server(*flags).status == 2


def test_a_recording_replays_from_a_suite_and_a_miss_gives_2(on_server, wfkit, server):
    real = on_server("--record", "kept/run.jsonl", "--json").first
    server.stop()
    Path("kept/s.yaml").write_text("tickets: ../tickets.csv\ncandidates: [replay:run.jsonl]")
    again = wfkit("kept/s.yaml", "--workflow", "my_flow:flow", "--json").first
    assert (again["thresholds"], again["requests_sent"]) == (real["thresholds"], 0)
    with Path("tickets.csv").open("a") as file:
        file.write("t40,new,bug\n")
    missed = wfkit("kept/s.yaml", "--workflow", "my_flow:flow")
    assert (missed.status, 'node "classify"' in missed.err) == (2, True)


@pytest.fixture
def cache(wfkit):
    return lambda *arguments: wfkit(*arguments, "--cache", "cache", command="cache")


def edit(statement, file="cache/cache.db"):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(statement)


def test_cache_shows_size_entries_and_money_saved(on_server, cache):
    for flags in (["--limit", 10], [], ["--estimate"]):
        on_server("--price", "1000,0", "--currency", "EUR", *flags)
    found = cache("--json").json
    assert (found["entries"], found["bytes"] > 0) == (40, True)
    (small,) = found["models"]
    assert (small["model"], small["hits"], small["saved"]) == ("openai:small", 10, 10)
    assert "10.000 EUR" in cache().out


def test_prune_deletes_only_what_is_named_or_damaged(on_server, cache):
    on_server("--model", "openai:other")
    edit("UPDATE Cache SET value = 'x' WHERE rowid = 1")
    edit("UPDATE Cache SET store_time = store_time - 40 * 86400 WHERE rowid % 8 = 0")
    assert "Damaged entries: 1" in cache().out
    for flags, left in (
        ([], 79),
        (["--older-than", 30, "--model", "openai:other"], 74),
        (["--older-than", 30], 69),
        (["--model", "openai:other"], 34),
    ):
        assert (cache("prune", *flags).status, cache("--json").json["entries"]) == (0, left)
    assert 'Did you mean "openai:small"' in cache("prune", "--model", "openai:smal").err
    assert on_server("--json").first["requests_sent"] == 6


def test_a_cache_and_its_counts_of_format_1_are_shown(cache):
    assert "There is no cache in cache" in cache().err
    edit((FIXTURES / "cache-format-1.sql").read_text("utf-8"))
    edit((FIXTURES / "usage-format-1.sql").read_text("utf-8"), "cache/usage/cache.db")
    found = cache("--json").json
    assert (found["entries"], found["damaged"]) == (1, 0)
    assert [(m["hits"], m["saved"]) for m in found["models"] if m["currency"]] == [(2, 2)]


def test_damaged_counts_do_not_condemn_the_replies(on_server, cache):
    on_server(), on_server()
    for file in Path("cache/usage").glob("cache.db*"):
        file.unlink()
    Path("cache/usage/cache.db").write_text("no database " * 99)
    assert "Delete that folder, which holds only counts" in cache().err
    assert on_server("--json").first["requests_sent"] == 0


def test_an_estimate_needs_no_key(wfkit, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    flags = ["--limit", "2"]
    result = wfkit("tickets.csv", "--model", "openai:gpt-6-luna", "--estimate", "--json", *flags)
    assert result.first["estimate"]["cost"]["likely"] > 0
