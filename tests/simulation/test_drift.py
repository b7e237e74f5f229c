import json
from dataclasses import replace

import pandas as pd
import pytest

import wfkit as wk


@pytest.fixture(scope="module")
def policy(swept):
    return swept.recommend(max_error=0.1).policy


@pytest.fixture
def checked(gated, llm, policy):
    def check(tickets, policy=policy, llm=llm):
        return wk.drift(wk.evaluate(gated.with_policy(policy), tickets, llm), policy)

    return check


def relabelled(tickets, every):
    return tickets.assign(label=tickets["label"].where(tickets.index % every > 0, "fraud"))


def test_a_saved_policy_holds_on_tickets_like_its_own(gated, llm, swept, tickets, tmp_path):
    swept.recommend(max_error=0.1).save(path := tmp_path / "policy.json")
    new = tickets.assign(text=tickets["text"] + " Again.")
    found = wk.drift(wk.evaluate(gated.with_policy(path), new, llm), path)
    assert (found.drifted, found.verdict, found.simulated) == (False, "holds", False)
    assert found.headline.startswith("The policy keeps its promise")


def test_a_new_kind_of_ticket_is_a_drift_and_is_named(checked, tickets):
    found = checked(relabelled(tickets, 5))
    assert found.drifted and found.errors.index[0] == "fraud"
    for shown in (repr(found), found._repr_html_(), found.plot().get_suptitle()):
        assert "has drifted out of its promise" in shown


def test_a_few_tickets_prove_nothing_however_often_they_are_copied(checked, tickets):
    few = relabelled(tickets[50:62], 5)
    found = checked(pd.concat([few] * 20))
    assert (found.drifted, found.verdict) == (False, "probably broken")
    assert "228 duplicates did not count." in found.notes


def test_a_cap_on_people_is_a_promise_too(checked, policy, tickets):
    unsure = tickets[tickets.index % 100 < 10]
    with pytest.warns(UserWarning, match="automates 0%"):
        found = checked(unsure, replace(policy, max_human=0.3))
    assert found.drifted and "100.0% of tickets go to people" in found.headline
    assert "more than chance" in " ".join(found.notes)


def test_reviewers_tickets_show_nothing_and_get_a_warning(checked, tickets):
    with pytest.warns(UserWarning, match="the ones that reviewers labelled"):
        found = checked(tickets[tickets.index % 100 < 10])
    assert (found.verdict, found.drifted) == ("unknown", False) and "is unknown" in repr(found)


def test_a_bound_on_a_label_is_a_promise_too(checked, policy, tickets):
    bounded = replace(policy, bounds=({"kind": "miss", "name": "fraud", "limit": 0.05},))
    assert checked(tickets, bounded).verdict == "unknown"
    found = checked(relabelled(tickets, 25), bounded)
    assert found.drifted and "miss_rate of fraud" in found.headline and "5.0%" in repr(found)


def test_a_scorer_that_was_not_scored_is_refused(checked, policy, tickets):
    with pytest.raises(wk.InputError, match="did not score"):
        checked(tickets, replace(policy, error="polite"))


def test_a_promise_about_routes_forgives_a_wrong_label(gated, llm, policy, tickets):
    routes = dict.fromkeys(["refund", "standard", "fraud"], "support")
    seen = wk.evaluate(gated.with_policy(policy), relabelled(tickets, 3), llm, routes=routes)
    assert wk.drift(seen, policy).drifted
    assert wk.drift(seen, replace(policy, error="route")).verdict == "holds"


def test_another_model_is_named_and_a_mock_is_stamped(checked, tickets):
    found = checked(tickets, llm=wk.MockLLM(tickets))
    assert found.headline.startswith("Simulated: ")
    assert 'now uses "mock"' in json.dumps(found.notes).replace("\\", "")


def test_the_evaluation_must_be_at_the_policy(half, policy, swept):
    with pytest.raises(wk.InputError, match=r"but the evaluation has 0\.5"):
        wk.drift(half, policy)
    with pytest.raises(wk.InputError, match="promises nothing"):
        wk.drift(swept.at(**policy.params), replace(policy, max_error=None))


def test_a_saved_evaluation_is_checked_by_its_path(swept, tmp_path):
    advice = swept.recommend()
    swept.at(**advice.params).save(tmp_path / "new.jsonl")
    assert wk.drift(tmp_path / "new.jsonl", advice.policy).verdict == "holds"
    with pytest.raises(wk.InputError, match=r"recommendation's \.policy"):
        wk.drift(tmp_path / "new.jsonl", advice)
