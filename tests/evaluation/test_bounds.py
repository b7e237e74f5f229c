import json
import os

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import wfkit as wk

LABELS = np.array(["fraud", "billing", "praise"])
FLOW = wk.recipes.triage(LABELS.tolist(), reply=False)


def draw(n, random):
    """Fraud is missed more often than the others, and always ends up in billing."""
    truth, score = random.choice(3, n, p=[0.3, 0.35, 0.35]), random.random(n).round(2)
    slips = random.random(n) < np.where(truth == 0, 0.5, 0.1) * (1 - score)
    said = np.where(slips, (truth + 1) % 3, truth)
    ids = [str(number) for number in range(n)]
    columns = {"label": LABELS[truth], "said": LABELS[said], "score": score}
    return pd.DataFrame({"id": ids, "text": ids, **columns})


def swept(tickets, **options):
    llm = wk.classifier(tickets, predicted="said", confidence="score")
    return wk.sweep(FLOW, tickets, {"threshold": [0, 1.01]}, llm, **options)


def shares(tickets, threshold):
    auto = tickets[tickets["score"] >= threshold]
    wrong = auto[auto["said"] != auto["label"]]
    return (
        len(wrong) / len(auto),
        (wrong["label"] == "fraud").sum() / (tickets["label"] == "fraud").sum(),
        (wrong["said"] == "billing").sum() / (auto["said"] == "billing").sum(),
    )


@pytest.fixture(scope="module")
def tickets():
    return draw(1500, np.random.default_rng(0))


@pytest.fixture(scope="module")
def sweep(tickets):
    scorers = {
        "no_missed_fraud": lambda t, run: t["label"] != "fraud" or run.state["label"] == "fraud",
        "on_even": lambda t, run: None if int(t["id"]) % 2 else run.state["label"] == t["label"],
        "length": lambda t, run: 1.5,
    }
    return swept(tickets, scorers=scorers)


def test_each_bound_tightens_the_threshold_and_is_in_the_advice_and_the_policy(sweep, tmp_path):
    plain = sweep.recommend(0.15)
    missing = sweep.recommend(0.15, max_miss={"fraud": 0.05})
    both = sweep.recommend(0.15, max_miss={"fraud": 0.2}, max_wrong_arrivals={"billing": 0.12})
    assert plain.auto_rate > max(missing.auto_rate, both.auto_rate)
    assert 'at most 5% of "fraud" tickets go astray' in str(missing)
    assert 'at most 12% of automatic arrivals at "billing" are wrong' in str(both)
    both.save(tmp_path / "p.json")
    assert [bound["kind"] for bound in wk.Policy.load(tmp_path / "p.json").bounds] == [
        "miss",
        "arrival",
    ]


def test_by_queue_counts_arrivals_and_mistakes(sweep, tickets):
    advice = sweep.recommend(0.1)
    auto = tickets[tickets["score"] >= advice.threshold]
    wrong = auto[auto["said"] != auto["label"]]
    expected = [tickets["label"], auto["said"], wrong["said"], wrong["label"]]
    for column, values in zip(advice.by_queue, expected, strict=True):
        assert advice.by_queue[column].to_dict() == values.value_counts().to_dict()
    assert "arrive automatically" in repr(advice)


def test_the_advice_says_when_one_queue_takes_nearly_all(tickets):
    sure = tickets.assign(said=tickets["label"], score=(tickets["label"] == "praise") * 0.9)[:400]
    sure.loc[sure["score"] == 0, "said"] = "praise"
    assert 'automatic tickets go to one queue, "praise"' in str(swept(sure).recommend())


def test_a_scorer_is_certified_on_the_tickets_that_it_judges(sweep, tickets):
    advice = sweep.recommend(0.05, error="no_missed_fraud")
    assert advice.certified and not sweep.recommend(0.05).certified
    assert advice.policy.error == "no_missed_fraud"

    advice = sweep.recommend(0.1, error="on_even")
    judged = tickets[::2].query(f"score >= {advice.threshold}")
    assert advice.auto_error == pytest.approx((judged["said"] != judged["label"]).mean())


def test_a_label_with_too_few_tickets_is_told_how_many_it_needs(sweep):
    advice = sweep.recommend(0.15, max_miss={"fraud": 0.005})
    assert not advice.certified
    assert '"fraud" tickets, and a bound of 0.5% needs 598 even with no mistake' in str(advice)


def test_the_bound_that_fails_is_named(sweep):
    advice = sweep.recommend(0.15, max_wrong_arrivals={"billing": 0.02})
    assert not advice.certified
    assert 'at "billing" are wrong, which does not certify 2%' in str(advice)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_miss": {"frad": 0.1}}, 'Did you mean "fraud"'),
        ({"max_miss": {"fraud": 5}}, "shares between 0 and 1"),
        ({"max_wrong_arrivals": {"bills": 0.1}}, 'no route "bills"'),
        ({"max_miss": {"fraud": 0.1}, "max_human": 0.5}, "not with max_human"),
        ({"error": "length"}, "gives numbers"),
        ({"error": "on_evn"}, 'Did you mean "on_even"'),
    ],
)
def test_a_bad_bound_is_named(sweep, options, message):
    with pytest.raises(wk.InputError, match=message):
        sweep.recommend(**options)


def test_several_bounds_keep_their_promise_together():
    random, trials = np.random.default_rng(0), int(os.environ.get("WFKIT_TRIALS", 12))
    population = draw(200_000, random)
    # All three bounds are reached at the same threshold, which is the hardest case.
    limits = [round(share, 3) for share in shares(population, 0.3)]
    certified = broken = 0
    for _ in range(trials):
        advice = swept(draw(400, random)).recommend(
            limits[0], max_miss={"fraud": limits[1]}, max_wrong_arrivals={"billing": limits[2]}
        )
        certified += advice.certified
        broken += advice.certified and any(np.greater(shares(population, advice.threshold), limits))
    print(f"\nThree bounds: {certified} of {trials} certified, {broken} broken")
    assert certified
    assert broken <= (0.05 * trials if trials >= 100 else binom.ppf(0.95, trials, 0.05))


def test_a_wrong_label_is_a_miss_although_a_person_saw_another_field(tickets):
    class Unsure(wk.Model):
        """Sure of the wrong label for all fraud, and never sure of its priority."""

        def complete(self, request):
            truth = truths[request.messages[-1]["content"]]
            label, sure = ("billing", 0.1) if truth == "fraud" else (truth, 1.0)
            said = {
                "label": label,
                "confidence": 1.0,
                "priority": "P1",
                "priority_confidence": sure,
            }
            return wk.Reply(json.dumps(said), cost=0.0)

    some = tickets[:300].assign(priority="P1")
    truths = dict(zip(some["text"], some["label"], strict=True))
    flow = wk.recipes.triage(LABELS.tolist(), reply=False, fields={"priority": ["P1", "P2"]})
    sweep = wk.sweep(flow, some, {"threshold": [0.5]}, Unsure())
    assert sweep.recommend().policy.fields == ("priority",)
    assert not sweep.recommend(max_miss={"fraud": 0.1}).certified
