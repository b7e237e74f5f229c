import pytest

import wfkit as wk

LABELS = ("billing", "login", "bug", "praise")


@pytest.fixture
def mocked(make_tickets):
    def run(n=1500, threshold=0.0, **options):
        tickets = make_tickets(n, LABELS)
        llm = wk.MockLLM(tickets, **options)
        return wk.evaluate(wk.recipes.triage(LABELS, threshold=threshold), tickets, llm=llm)

    return run


@pytest.mark.parametrize("accuracy", [0, 0.6, 0.9, 1])
def test_the_mock_has_its_set_accuracy_and_is_calibrated(mocked, accuracy):
    tickets = mocked(accuracy=accuracy).tickets
    assert tickets.correct.mean() == pytest.approx(accuracy, abs=0.03)
    assert tickets.confidence.mean() == pytest.approx(accuracy, abs=0.03)


def test_overconfidence_raises_confidence_but_not_accuracy(mocked):
    plain, bold = (mocked(300, accuracy=0.7, overconfidence=x).tickets for x in (0, 0.5))
    assert plain.predicted.equals(bold.predicted)
    assert bold.confidence.mean() == pytest.approx((1 + plain.confidence.mean()) / 2, abs=0.01)


def test_errors_go_to_the_confusable_partner(mocked):
    wrong = mocked(300, accuracy=0.5, confusable=[("login", "bug")]).tickets.query("not correct")
    assert set(wrong[wrong.label == "login"].predicted) == {"bug"}
    assert set(wrong[wrong.label == "praise"].predicted) == {"billing", "login", "bug"}


def test_the_quality_of_checks_is_settable(mocked):
    sharp = mocked(300, accuracy=0.7, qa_catch=1, qa_false_alarm=0).metrics
    assert sharp["auto_error"] == 0
    assert sharp["loop_rate"] == pytest.approx(1 - sharp["accuracy"])
    fussy = mocked(qa_catch=0, qa_false_alarm=0.3).metrics
    assert fussy["loop_rate"] == pytest.approx(0.3, abs=0.03)


def test_malformed_replies_cost_more_calls(mocked):
    metrics = mocked(20, malformed=1).metrics
    assert (metrics["accuracy"], metrics["human_rate"], metrics["llm_calls"]) == (0, 1, 7)


def test_cost_follows_the_price_and_results_are_stamped(mocked):
    cheap, dear = mocked(20, price=(1, 2)), mocked(20, price=(3, 6))
    assert dear.metrics["llm_cost"] == pytest.approx(3 * cheap.metrics["llm_cost"])
    assert cheap.metrics["llm_cost"] > 0
    assert "simulated" in repr(cheap)


def test_replies_depend_on_the_seed_and_not_on_call_order(make_tickets):
    tickets, flow = make_tickets(100, LABELS), wk.recipes.triage(LABELS)

    def rows(order, seed, concurrency=1):
        llm = wk.MockLLM(tickets, seed=seed, malformed=0.2)
        result = wk.evaluate(flow, order, llm=llm, concurrency=concurrency)
        return result.tickets.sort_values("id", ignore_index=True)

    assert rows(tickets, 1).equals(rows(tickets[::-1], 1, concurrency=4))
    assert not rows(tickets, 1).equals(rows(tickets, 2))


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ([], "no reply is left"),
        ([("other words", "refund")], "expected 'other words'"),
        (["refund", "spare"], "Unused reply: 'spare'"),
    ],
)
def test_a_script_complains(flow, script, complaint):
    with pytest.raises(AssertionError, match=complaint), wk.ScriptedLLM(script) as llm:
        flow.run({"text": "x"}, llm=llm)
