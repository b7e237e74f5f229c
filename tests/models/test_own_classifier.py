import asyncio
import enum
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import wfkit as wk

LABELS = ["billing", "login", "shipping"]
TICKETS = pd.DataFrame(
    {"id": f"t{n}", "text": f"{LABELS[n % 3]} question {n}", "label": LABELS[n % 3]}
    for n in range(30)
)
FLOW = wk.recipes.triage(LABELS)


class Router:
    """Answers rightly, and remembers what it was asked."""

    def __init__(self, answer=lambda label: (label, 0.9)):
        self.answer, self.asked = answer, []

    def __call__(self, text):
        self.asked.append(text)
        return self.answer(text.split()[0])


def guess(llm, text="login question", **state):
    state = FLOW.run({"text": text, **state}, llm=llm).state
    return state["label"], state["confidence"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (("login", 0.9), ("login", 0.9)),
        (["login", "0.9"], ("login", 0.9)),
        (" Login", ("login", None)),
        (("login", float("nan")), ("login", None)),
        ((np.str_("login"), np.float32(1.0000001)), ("login", 1.0)),
        (np.array(["login"]), ("login", None)),
        ({"label": "login", "confidence": 0.9, "text": "more"}, ("login", 0.9)),
        ([{"label": "login", "score": 0.9}], ("login", 0.9)),
        (SimpleNamespace(label=enum.Enum("Queue", {"A": "login"}).A), ("login", None)),
        (None, (None, None)),
        (("", 0.2), (None, None)),
    ],
)
def test_a_function_may_answer_in_any_usual_form(answer, expected):
    assert guess(wk.classifier(lambda text: answer)) == expected


@pytest.mark.parametrize("answer", [("login", 85), ("login", "high"), {"queue": "login"}])
def test_an_answer_in_no_known_form_stops_the_evaluation_with_the_forms(answer):
    with pytest.raises(wk.ModelUnavailable, match=r"returned .* Return \(label, confidence"):
        wk.evaluate(FLOW, TICKETS, wk.classifier(lambda text: answer))


def test_an_object_with_invoke_gets_the_text_in_a_state():
    graph = SimpleNamespace(invoke=lambda state: state | {"label": state["text"].split()[0]})
    assert guess(wk.classifier(graph)) == ("login", None)


def test_an_async_function_runs_concurrently_on_one_loop_even_inside_another():
    loops, together = set(), asyncio.Barrier(3)

    async def route(text):
        loops.add(asyncio.get_running_loop())
        await asyncio.wait_for(together.wait(), 20)
        return text.split()[0], 0.9

    async def notebook_cell():
        return wk.evaluate(FLOW, TICKETS[:3], wk.classifier(route, concurrency=3))

    assert asyncio.run(notebook_cell()).metrics["accuracy"] == 1
    assert len(loops) == 1


def test_tickets_run_at_once_when_concurrency_is_given():
    together = threading.Barrier(3, timeout=20)
    llm = wk.classifier(Router(lambda label: (label, 0.9 + 0 * together.wait())), concurrency=3)
    assert wk.evaluate(FLOW, TICKETS[:3], llm).metrics["accuracy"] == 1


def test_a_function_without_a_price_has_an_unknown_cost():
    result = wk.evaluate(FLOW, TICKETS, wk.classifier(Router()))
    assert (result.metrics["llm_cost"], result.spent, result.requests_sent) == (None, None, 30)
    assert any("price_per_call" in note for note in result.notes)
    with pytest.raises(wk.ModelUnavailable, match="price_per_call"):
        wk.evaluate(FLOW, TICKETS, wk.classifier(Router()), budget=1)


def test_the_budget_stops_a_priced_function():
    router = Router()
    result = wk.evaluate(FLOW, TICKETS, wk.classifier(router, price_per_call=0.1), budget=1)
    assert result.partial
    assert (len(router.asked), result.spent) == (10, pytest.approx(1))


@pytest.mark.parametrize("price", [None, 0, 0.1])
def test_an_estimate_never_calls_the_function(price):
    router = Router()
    cost = wk.estimate(FLOW, TICKETS, wk.classifier(router, price_per_call=price)).cost
    assert router.asked == []
    assert cost is None if price is None else cost.likely == pytest.approx(30 * price)


def test_cached_answers_outlive_a_new_price_and_new_labels(tmp_path):
    router = Router()
    wk.evaluate(FLOW, TICKETS, wk.model(wk.classifier(router, "v1", 0.1), cache=tmp_path))
    llm, flow = wk.classifier(router, "v1", 0.2), wk.recipes.triage([*LABELS, "other"])
    again = wk.evaluate(flow, TICKETS, wk.model(llm, cache=tmp_path), budget=0)
    assert (len(router.asked), again.spent, again.partial) == (30, 0, False)
    assert again.tickets.llm_cost.tolist() == [0.2] * 30
    assert wk.estimate(flow, TICKETS, wk.model(llm, cache=tmp_path)).calls.high == 0


def test_unnamed_functions_share_no_cached_answer(tmp_path):
    for label in LABELS:
        llm = wk.model(wk.classifier(lambda text, label=label: label), cache=tmp_path)
        assert guess(llm) == (label, None)


def test_a_label_outside_the_list_goes_to_a_person_after_one_call():
    router = Router(lambda label: (label.replace("login", "account"), 0.9))
    result = wk.evaluate(FLOW, TICKETS, wk.classifier(router, price_per_call=0.1))
    assert (len(router.asked), result.spent) == (30, pytest.approx(3))
    assert set(result.tickets.query("label == 'login'").handled) == {"human"}
    assert result.run("t1").state["reason"] == '"account" is not one of the labels.'
    assert any(note.startswith("10 tickets") and "not offer" in note for note in result.notes)


def test_an_exception_fails_its_ticket_once_and_the_others_go_on():
    router = Router({"billing": "billing", "login": "login"}.__getitem__)
    result = wk.evaluate(FLOW, TICKETS, wk.model(wk.classifier(router, "v1")))
    assert len(router.asked) == 30
    assert set(result.tickets.query("handled == 'failed'").label) == {"shipping"}
    assert "v1 raised KeyError: 'shipping'" in result.tickets.error[2]


def test_a_service_that_goes_down_stops_the_evaluation():
    def route(text):
        if int(text.split()[-1]) >= 5:
            raise RuntimeError("no answer") from ConnectionRefusedError()
        return text.split()[0]

    with pytest.raises(wk.ModelUnavailable, match="in a row") as stop:
        wk.evaluate(FLOW, TICKETS, wk.classifier(route))
    assert stop.value.partial.metrics["accuracy"] == 1


def fitted(last, tickets=TICKETS, labels=None):
    labels = tickets.label if labels is None else labels
    return make_pipeline(TfidfVectorizer(), last).fit(tickets.text, labels)


def test_a_pipeline_gives_its_own_probability_for_free():
    pipeline = fitted(LogisticRegression())
    result = wk.evaluate(FLOW, TICKETS, wk.classifier(pipeline), budget=0)
    assert (result.metrics["accuracy"], result.metrics["llm_cost"]) == (1, 0)
    expected = pipeline.predict_proba(TICKETS.text).max(axis=1)
    assert result.tickets.confidence.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("tickets", [TICKETS, TICKETS[TICKETS.label != "shipping"]])
def test_a_margin_becomes_a_confidence(tickets):
    llm = wk.classifier(fitted(LinearSVC(), tickets))
    for label in ("billing", "login"):
        (said, sure), (_, unsure) = guess(llm, label), guess(llm, "billing login")
        assert said == label
        assert 0.5 <= unsure < sure < 1


def test_an_estimator_with_no_scores_gives_no_confidence():
    last = OutputCodeClassifier(LinearSVC(), code_size=4, random_state=0)
    assert guess(wk.classifier(fitted(last))) == ("login", None)


@pytest.mark.parametrize("kind", [int, float])
def test_numeric_classes_match_numeric_labels(kind):
    numbers = TICKETS.label.map(LABELS.index).astype(kind)
    llm = wk.classifier(fitted(LogisticRegression(), labels=numbers))
    flow = wk.recipes.triage(["0", "1", "2"])
    assert wk.evaluate(flow, TICKETS.assign(label=numbers), llm).metrics["accuracy"] == 1
    with pytest.raises(wk.ModelUnavailable, match='knows "0", "1", "2", but'):
        wk.evaluate(FLOW, TICKETS, llm)


SCORED = pd.DataFrame(
    {
        "id": ["a", "b", "c", "c", "d", "e"],
        "text": ["same", "same", "twice", "twice", "mail me at jo@example.com", "blank"],
        "label": "login",
        "old": ["login", "Billing", "login", "shipping", "billing", None],
        "score": [90, 80, 70, 60, 1, None],
    }
)
SAID = ["login", "billing", "login", "shipping", "billing", ""]


@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4, 5], [3, 1, 2, 0], [4], [3]])
def test_a_column_answers_any_subset_in_any_order(rows, tmp_path):
    llm = wk.model(wk.classifier(SCORED, predicted="old", confidence="score"), cache=tmp_path)
    found = wk.evaluate(FLOW, SCORED.iloc[rows], llm).tickets
    assert found.predicted.fillna("").tolist() == [SAID[row] for row in rows]
    assert found.confidence.tolist() == pytest.approx(list(SCORED.score[rows] / 100), nan_ok=True)


def test_a_column_answers_masked_tickets_and_others_that_have_the_column():
    llm = wk.classifier(SCORED[:1], predicted="old")
    masked = SCORED.assign(text=SCORED.text.map(wk.mask))
    assert wk.evaluate(FLOW, masked, llm).tickets.predicted.fillna("").tolist() == SAID


def test_a_column_is_not_mistaken_for_another_of_its_name():
    llm = wk.classifier(TICKETS.assign(old=TICKETS.label), predicted="old")
    for tickets in (TICKETS.assign(old="login"), TICKETS[::-1]):
        assert wk.evaluate(FLOW, tickets, llm).metrics["accuracy"] == 1


def test_a_column_says_when_it_has_no_answer():
    llm = wk.classifier(SCORED, predicted="old")
    assert guess(llm, "same", id="b") == ("billing", None)
    assert "several different answers" in FLOW.run({"text": "same"}, llm=llm).error
    assert "no answer for the ticket" in FLOW.run({"text": "new"}, llm=llm).error
    with pytest.raises(wk.ModelUnavailable, match='no answer for the ticket "t0"'):
        wk.evaluate(FLOW, TICKETS, llm)


def test_recorded_answers_show_their_price_and_spend_nothing():
    llm = wk.classifier(SCORED, predicted="old", price_per_call=0.01)
    result = wk.evaluate(FLOW, SCORED, llm, budget=0)
    assert result.tickets.llm_cost.tolist() == [0.01] * 6
    assert (result.spent, result.requests_sent) == (0, 0)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (SCORED, {}, 'tickets with predicted="COLUMN"'),
        (SCORED, {"predicted": "olde"}, 'Did you mean "old"'),
        (SCORED, {"confidence": "score"}, "goes with predicted"),
        (LogisticRegression(), {}, "Fit it first"),
        (Router, {}, "is a class"),
        (len, {"price_per_call": -1}, "price_per_call is a number"),
        (len, {"name": ""}, "name is a text"),
    ],
)
def test_a_wrong_argument_is_explained(source, options, message):
    with pytest.raises(wk.InputError, match=message):
        wk.classifier(source, **options)
