import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import wfkit as wk


def sample(n, risk, seed=0):
    random = np.random.default_rng(seed)
    confidence = random.random(n)
    return confidence, random.random(n) >= risk(confidence)


def swept(truths, said, confidence, texts=None):
    ids = [str(number) for number in range(len(truths))]
    tickets = pd.DataFrame({"id": ids, "text": texts or ids, "label": truths})
    tickets = tickets.assign(said=said, score=confidence)
    llm = wk.classifier(tickets, predicted="said", confidence="score")
    flow = wk.recipes.triage({*truths, *said})
    return flow, tickets, llm, wk.sweep(flow, tickets, {"threshold": [0, 1]}, llm)


def test_three_targets_are_shown_together_each_as_if_asked_for():
    confidence, correct = sample(3000, lambda c: 0.3 * (1 - c) ** 2)
    advice = wk.certify(confidence, correct, 0.04)
    assert advice.targets["max_error"].tolist() == [0.02, 0.04, 0.05, 0.1]
    for row in advice.targets.itertuples():
        alone = wk.certify(confidence, correct, row.max_error)
        assert (row.threshold, row.auto_rate) == (alone.threshold, alone.auto_rate)
        assert row.auto_low <= row.auto_rate <= row.auto_high
    assert "10%" in repr(advice) and "10%" in advice._repr_html_()
    assert "fragile" not in str(advice)


def test_stability_is_that_of_resampling_the_tickets():
    correct = np.arange(1000) % 32 != 31
    correct[230:] = np.arange(770) % 3 > 0
    confidence, random = 1 - np.arange(1000) / 1000, np.random.default_rng(1)
    correct[31] = correct[63] = True
    advice = wk.certify(confidence, correct)
    picks = [random.integers(1000, size=1000) for _ in range(150)]
    share = np.mean([wk.certify(confidence[rows], correct[rows]).certified for rows in picks])
    assert advice.certified and share < 0.8
    assert advice.targets["certified_share"][1] == pytest.approx(share, abs=0.12)
    assert "fragile" in str(advice)


def test_few_tickets_of_a_good_model_are_never_told_that_labels_cannot_help():
    risk = lambda c: 0.02 + 0.25 * (1 - c) ** 2  # noqa: E731
    assert wk.certify(*sample(3000, risk)).certified
    advice = [str(wk.certify(*sample(150, risk, seed))) for seed in range(15)]
    assert not any("will help only" in text for text in advice)
    assert any("cannot tell whether more labels" in text for text in advice)


def test_labels_needed_is_a_range_around_a_number_that_certifies():
    advice = wk.certify(np.linspace(0, 1, 50), np.ones(50, bool))
    low, high = (
        int(x.replace(",", "")) for x in re.findall(r"About (\S+) to (\S+)", str(advice))[0]
    )
    assert 50 < low <= advice.labels_needed <= high


def test_a_hopeless_model_is_called_so():
    assert "will help only a model that learns" in str(wk.certify(*sample(2000, lambda c: 0.2)))


def test_saturated_confidence_is_named_with_the_next_command():
    confidence = np.r_[np.ones(680), np.linspace(0.3, 0.9, 320)]
    advice = str(wk.certify(confidence, np.arange(1000) % 13 > 0))
    assert "saturated: 68% of tickets get 1.00, and 7.8% of those are wrong" in advice
    assert "confidence=logprobs" in advice and "wfkit tune" in advice


def test_no_confidence_is_named():
    assert "no confidence" in str(wk.certify([np.nan] * 100, [True] * 100))


@pytest.mark.parametrize("noisy", [True, False])
def test_label_noise_is_named_only_if_similar_tickets_side_with_the_model(noisy):
    topics = ["invoice", "password"] * 200
    slips = [
        {"invoice": "password"}.get(t, "invoice") if n % 7 == 0 else t for n, t in enumerate(topics)
    ]
    truths, said = (slips, topics) if noisy else (topics, slips)
    texts = [f"my {topic} {topic} again {n}" for n, topic in enumerate(topics)]
    advice = str(swept(truths, said, np.linspace(0, 1, 400), texts)[3].recommend())
    assert ("Label noise is likely" in advice) == noisy
    assert "saturated" not in advice


def test_it_warns_when_a_majority_class_guess_would_do_as_well():
    truths = ["spam"] * 390 + ["bug"] * 10
    advice = swept(truths, ["spam"] * 400, [0.9] * 400)[3].recommend()
    assert advice.certified
    assert 'majority-class guess would do as well: giving "spam"' in str(advice)

    truths = ["spam"] * 200 + ["bug", "bill"] * 100
    said = ["spam"] * 200 + ["bug"] * 200
    advice = swept(truths, said, [0.9] * 200 + [0.5] * 200)[3].recommend()
    assert '100% of the automatic tickets are "spam"' in str(advice)

    balanced = ["spam", "bug"] * 200
    assert "majority" not in str(swept(balanced, balanced, [0.9] * 400)[3].recommend())


def test_using_the_params_of_an_uncertified_recommendation_warns():
    flow, tickets, llm, sweep = swept(["a", "b"] * 10, ["a"] * 20, [0.9] * 20)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        params = sweep.recommend().params
        assert params == {} and not params and json.dumps(params) == "{}"
        sweep.plot()
    uses = [
        lambda: flow.run({"text": "1"}, llm, params),
        lambda: flow.run({"text": "1"}, llm, {**params, "refund_limit": 5}),
        lambda: wk.evaluate(flow, tickets, llm, params),
        lambda: sweep.at(**params),
    ]
    for use in uses:
        with pytest.warns(UserWarning, match="no threshold was certified"):
            use()


def test_a_policy_remembers_masking_also_through_a_saved_result(flow, make_tickets, tmp_path):
    tickets = wk.load_tickets(make_tickets(100).assign(phone="1", unseen="x"), mask=True)
    llm = wk.MockLLM(tickets, accuracy=1)
    wk.sweep(flow, tickets, llm=llm, columns=["phone"]).save(tmp_path / "r.jsonl")
    policy = wk.sweep(flow, tickets, llm=llm, columns=["phone"]).recommend().policy
    assert policy.masked == ("text", "phone")
    assert wk.load_result(tmp_path / "r.jsonl").recommend().policy.masked == policy.masked

    seen = []
    spy = wk.FunctionLLM(lambda request: seen.append(request.messages[-1]["content"]) or "refund")
    state = {"id": "13800138000", "text": "I am a@b.com", "phone": 13800138000}
    with pytest.warns(UserWarning, match="now uses"):
        run = flow.with_policy(policy).run(state, spy)
    wk.evaluate(flow.with_policy(policy), pd.DataFrame([state | {"label": "refund"}]), spy)
    assert seen == ["I am [EMAIL]"] * 2
    assert (run.state["id"], run.state["phone"]) == ("13800138000", "[PHONE]")


def test_accepting_the_models_own_suggestions_certifies_nothing_more():
    said = ["a", "b"] * 150
    noisy = [{"a": "b"}.get(label, "a") if n % 9 == 0 else label for n, label in enumerate(said)]
    _, tickets, _, sweep = swept(noisy, said, [0.9] * 300)
    accepted = sweep.rescore(labels=dict(zip(tickets["id"], said, strict=True)))
    assert accepted.table["accuracy"][0] == 1
    assert not accepted.recommend().certified
    assert "every correction sides with the model" in str(accepted.recommend())
