import re

import pandas as pd
import pytest

import wfkit as wk


def cost(true, given):
    if true == "fraud":
        return 100 if given == "praise" else 40
    return 2


FORMS = {
    "function": cost,
    "pairs": {("fraud", "praise"): 100, ("fraud", "billing"): 40, "*": 2},
    "nested": {"fraud": {"praise": 100, "*": 40}, "*": 2},
    "by true label": {"fraud": 40, ("fraud", "praise"): 100, "billing": 2, "praise": 2},
    "matrix": pd.DataFrame(
        [[0, 40, 100], [2, 0, 2], [2, 2, 0]],
        index=["fraud", "billing", "praise"],
        columns=["fraud", "billing", "praise"],
    ),
}


def by_hand(tickets, threshold):
    auto = tickets[tickets.score >= threshold]
    errors = sum(cost(t.label, t.said) for t in auto.itertuples() if t.label != t.said)
    return (len(tickets) - len(auto) + errors) / len(tickets)


@pytest.mark.parametrize("form", FORMS)
def test_each_error_costs_what_its_labels_say(evaluate, guessed, form):
    result = evaluate(error_cost=FORMS[form])
    assert result.metrics["total_cost"] == pytest.approx(by_hand(guessed, 0.5))
    low, high = result.intervals["total_cost"]
    assert low < result.metrics["total_cost"] < high
    assert "2 to 100 (by label)" in str(result)


def test_an_error_that_is_not_listed_has_the_usual_cost(evaluate):
    assert evaluate(error_cost={"fraud": 5}).metrics == evaluate().metrics


def test_least_cost_follows_the_labels(sweep, guessed):
    flat = sweep(error_cost=2)
    advice = flat.rescore(error_cost=cost).recommend(least_cost=True)
    assert advice.total_cost == pytest.approx(min(by_hand(guessed, t) for t in set(guessed.score)))
    assert advice.threshold > flat.recommend(least_cost=True).threshold


def test_a_function_is_saved_as_its_table(sweep, guessed, tmp_path):
    live = sweep(error_cost=cost)
    live.save(tmp_path / "result.jsonl")
    loaded = wk.load_result(tmp_path / "result.jsonl")
    pd.testing.assert_frame_equal(loaded.table, live.table)
    labels = dict.fromkeys(guessed.id[:30], "fraud")
    pd.testing.assert_frame_equal(*(each.rescore(labels=labels).table for each in (loaded, live)))


def test_a_made_up_label_is_priced_only_as_the_given_one(evaluate, guessed, tmp_path):
    by_true = {"fraud": 9, "billing": 2, "praise": 2}
    tickets = guessed.assign(said="Sorry!", score=1.0)
    result = evaluate(tickets, error_cost=lambda true, given: by_true[true])
    assert result.metrics["total_cost"] == pytest.approx(guessed.label.map(by_true).mean())
    assert "2 to 9 (by label)" in str(result)
    result.save(tmp_path / "result.jsonl")
    assert wk.load_result(tmp_path / "result.jsonl").metrics == result.metrics


def test_the_interval_allows_for_a_dear_error_that_was_not_seen(evaluate, guessed):
    tickets = guessed[(guessed.label != "fraud") | (guessed.said == "fraud")]
    flat, unequal = (evaluate(tickets, error_cost=each) for each in (2, cost))
    assert flat.metrics == unequal.metrics
    assert unequal.intervals["total_cost"][1] > flat.intervals["total_cost"][1] + 2


def test_a_comparison_prices_each_side_by_its_labels(evaluate, guessed):
    low, high = (evaluate(error_cost=cost, params={"threshold": t}) for t in (0.2, 0.8))
    table = wk.compare({"low": low, "high": high}).table
    expected = by_hand(guessed, 0.8) - by_hand(guessed, 0.2)
    assert table.loc[("high", "total_cost"), "difference"] == pytest.approx(expected)


def test_the_queue_prices_the_errors_of_the_model_and_of_reviewers(evaluate, guessed):
    result = evaluate(error_cost=cost)
    setting = {"arrivals_per_hour": 60, "reviewers": 4, "hours": 10, "replications": 1}
    queue = wk.simulate(result, **setting)
    came = guessed.set_index("id").loc[queue.tickets.id]
    reviews = (came.score < 0.5).sum()
    assert queue.metrics["error_cost"] == pytest.approx(by_hand(came, 0.5) * len(came) - reviews)
    careless = wk.simulate(result, reviewer_error=1, **setting)
    slips = sum(70 if label == "fraud" else 2 for label in came.label[came.score < 0.5])
    assert careless.metrics["error_cost"] == pytest.approx(queue.metrics["error_cost"] + slips)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fruad": 9}, 'no label "fruad". Did you mean "fraud"?'),
        ({("fraud", "prase"): 9}, 'Did you mean "praise"?'),
        ({"default": 9}, 'The key for all other labels is "*"'),
        ({"fraud": {"praise": -1}}, '"fraud" taken as "praise" is a number from 0 up, not -1'),
        ({("fraud", "fraud"): 3}, "that is no error"),
        ({("fraud", "praise"): 3, "fraud": {"praise": 4}}, "given twice"),
        ({("a", "b", "c"): 3}, "A pair is (true, given)"),
        (lambda true, given: {}[true], "raised KeyError"),
        (lambda true, given: None, "is a number from 0 up, not None"),
    ],
)
def test_a_bad_cost_is_refused_with_its_cause(evaluate, guessed, given, message):
    with pytest.raises(wk.InputError, match=re.escape(message)):
        evaluate(error_cost=given)
    with pytest.raises(wk.InputError, match=re.escape(message)):
        evaluate(guessed[:20]).rescore(error_cost=given)
