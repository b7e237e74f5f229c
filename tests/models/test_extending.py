"""A user's wrappers, classifiers and import paths, written with public names only."""

import sys
from dataclasses import replace
from functools import partial

import pytest

import wfkit as wk

REQUEST = wk.Request([{"role": "user", "content": "hello"}])


class Counted(wk.Wrapper):
    calls = 0

    def complete(self, request):
        self.calls += 1
        return self.inner.complete(request)


class Prefaced(wk.Wrapper):
    def complete(self, request):
        messages = [{"role": "system", "content": "Be brief."}, *request.messages]
        return self.inner.complete(replace(request, messages=messages))


class Suffixed(wk.Wrapper):
    def __init__(self, inner, suffix):
        self.name = "suffixed"
        super().__init__(inner)
        self.suffix = suffix

    def complete(self, request):
        reply = self.inner.complete(request)
        return replace(reply, text=reply.text + self.suffix)


class Fixed(wk.Classifier):
    name = "fixed"

    def __init__(self, answer):
        self.answer = answer

    def predict(self, text, labels):
        return self.answer

    def cache_key(self):
        return self.answer


class Unnamed(wk.Model):
    def __init__(self, text):
        self.text = self.inner = self.settings = self.cache_key = text

    def complete(self, request):
        return wk.Reply(self.text)


def test_a_wrapper_keeps_votes_and_its_own_count(flow, make_tickets):
    llm = Counted(wk.model("mock", votes=5))
    assert wk.evaluate(flow, make_tickets(4), llm).requests_sent == llm.calls == 20


def test_a_wrapped_baseline_is_cross_fitted(flow, make_tickets):
    tickets, llm = make_tickets(12), Counted(wk.model("baseline"))
    wrapped, bare = (wk.evaluate(flow, tickets, each) for each in (llm, llm.inner))
    assert wrapped.tickets.equals(bare.tickets) and wrapped.notes == bare.notes
    assert llm.calls == 12


def test_an_estimate_sees_a_warm_cache_unless_the_wrapper_changes_the_request(
    flow, make_tickets, server, tmp_path
):
    tickets, llm = make_tickets(4), server.model(cache=tmp_path, price=(1, 1))
    wk.evaluate(flow, tickets, llm)
    counted = Counted(llm)
    assert max(wk.estimate(flow, tickets, counted).cost) == counted.calls == 0
    assert min(wk.estimate(flow, tickets, Prefaced(llm)).cost) > 0
    assert wk.evaluate(flow, tickets, counted).requests_sent == 0
    assert wk.evaluate(flow, tickets, Prefaced(llm)).requests_sent == 4


def test_a_budget_holds_through_a_wrapper(flow, make_tickets):
    paid = wk.FunctionLLM(lambda _: '{"label": "refund", "confidence": 1}', price_per_call=1)
    llm = Counted(paid)
    result = wk.evaluate(flow, make_tickets(10), llm, budget=3)
    assert result.partial and result.spent == llm.calls == 3


def test_wrappers_in_one_cache_give_their_own_replies_and_share_the_inner_models(tmp_path):
    inner = wk.FunctionLLM(lambda request: str(len(request.messages)), name="length")
    models = inner, Suffixed(inner, "a"), Suffixed(inner, "b"), Prefaced(inner), Counted(inner)
    replies = [wk.model(llm, cache=tmp_path, daily_cap=2).complete(REQUEST) for llm in models]
    assert [reply.text for reply in replies] == ["1", "1a", "1b", "2", "1"]
    assert [reply.cached for reply in replies] == [False, True, True, False, True]


def test_a_wrapper_keeps_its_own_name_under_more_options(flow, make_tickets, tmp_path):
    llm = wk.model(Suffixed(wk.model("mock"), " "), cache=tmp_path, votes=3)
    assert llm.name == "suffixed" and llm.simulated
    assert [wk.evaluate(flow, make_tickets(2), llm).requests_sent for _ in range(2)] == [6, 0]


def closure(text):
    def reply(request):
        return text

    return wk.FunctionLLM(reply)


@pytest.mark.parametrize(
    "make",
    [
        Unnamed,
        closure,
        lambda text: wk.FunctionLLM(lambda _: text),
        lambda text: wk.FunctionLLM(partial(lambda text, _: text, text)),
        lambda text: wk.ScriptedLLM([text]),
        lambda text: wk.model(Suffixed(wk.FunctionLLM(lambda _: "", name="x"), text), votes=2),
    ],
)
def test_unnamed_models_never_get_each_others_replies(make, tmp_path, caplog):
    models = [wk.model(make(text), cache=tmp_path) for text in "ab"]
    replies = [llm.complete(REQUEST) for llm in models * 2]
    assert [reply.text for reply in replies] == ["a", "b", "a", "b"]
    assert replies[-1].cached and "no name of its own" in caplog.text


def test_a_classifiers_cache_key_keeps_its_versions_apart(flow, make_tickets, tmp_path):
    tickets = make_tickets(2, labels=["refund"])
    models = [wk.model(Fixed((label, 0.9)), cache=tmp_path) for label in ("refund", "standard")]
    assert [wk.evaluate(flow, tickets, llm).metrics["accuracy"] for llm in models] == [1, 0]


@pytest.mark.parametrize("answer", [("refund", 90), 3, ("refund", "high")])
def test_a_wrong_prediction_is_explained(answer, flow):
    assert "Fixed.predict returned" in flow.run({"text": "hi"}, llm=Fixed(answer)).error


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_models.py").write_text(
        "import wfkit as wk\n"
        "def build(text='built'): return wk.FunctionLLM(lambda _: text)\n"
        "ready = build('ready')\n"
        "class Mine(wk.Model):\n"
        "    def complete(self, request): return wk.Reply('mine')\n"
        "def reply(request): return ''\n"
    )
    yield tmp_path
    sys.modules.pop("my_models", None)


@pytest.mark.parametrize(
    ("name", "options", "text"),
    [("ready", {}, "ready"), ("Mine", {"votes": 2}, "mine"), ("build", {"text": "hi"}, "hi")],
)
def test_an_import_path_names_an_instance_a_class_or_a_factory(
    folder, monkeypatch, name, options, text
):
    monkeypatch.chdir(folder)
    assert wk.model(f"my_models:{name}", **options).complete(REQUEST).text == text


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("my_models:redy", {}, 'Did you mean "ready"'),
        ("my_models:build", {"txt": 1}, 'Did you mean "text"'),
        ("my_models:reply", {}, "Cannot build my_models:reply"),
        ("opnai:gpt", {}, 'Did you mean "openai:NAME"'),
        ("mock:ready", {}, 'There is no model "mock:ready"'),
    ],
)
def test_a_wrong_import_path_is_explained(folder, spec, options, message):
    with pytest.raises(wk.InputError, match=message):
        wk.model(spec, import_from=folder, **options)
