import numpy as np
import pytest

import wfkit as wk


@pytest.fixture(scope="module")
def loose(swept):
    return swept.at(threshold=0.18)


@pytest.fixture(scope="module")
def found(loose):
    scenarios = {
        "better": {"accuracy": 0.05},
        "worse": {"accuracy": -0.7},
        "cheap": {"price": 0.5},
        "refunds": {"volume": {"refund": 2}},
        "twofold": {"volume": {"refund": 2, "standard": 2}},
        "new": {"new_kind": 0.2},
        "lookalike": {"new_kind": 0.2, "like": "refund"},
    }
    return wk.what_if(loose, scenarios, max_error=0.06)


def test_with_no_change_it_is_the_evaluation(found, loose):
    assert found.evaluations["as evaluated"].metrics == loose.metrics
    assert found.table.loc["as evaluated", "verdict"] == "holds"


def test_accuracy_moves_by_the_points_asked_for(found):
    assert list(found.table["accuracy"][:3]) == pytest.approx([0.8, 0.85, 0.1])
    assert found.table.loc["worse", "verdict"] == "broken"


def test_a_price_changes_only_the_cost(found):
    before, after = found.table.loc["as evaluated"], found.table.loc["cheap"]
    assert after["llm_cost"] == pytest.approx(before["llm_cost"] / 2)
    assert after["auto_error"] == before["auto_error"]


def test_more_of_a_label_brings_more_reviews_and_no_more_evidence(found):
    table, doubled = found.table, found.evaluations["refunds"]
    assert doubled.tickets["label"].value_counts().to_dict() == {"refund": 200, "standard": 100}
    assert table.loc["refunds", "reviews"] == 1.5 * table.loc["as evaluated", "reviews"]
    assert table.loc["twofold", "auto_error_high"] == table.loc["as evaluated", "auto_error_high"]
    assert wk.simulate(doubled, 10, 1, hours=1).simulated


def test_a_new_kind_breaks_the_threshold_when_the_model_is_sure_of_it(found):
    new, lookalike = found.table.loc["new"], found.table.loc["lookalike"]
    assert new["tickets"] == 250 and new["accuracy"] == pytest.approx(0.8 * 0.8)
    assert new["verdict"] == "probably holds" and new["reviews"] > 75
    assert lookalike["verdict"] == "broken" and lookalike["auto_error"] > 0.2


def test_it_is_stamped_as_simulated(found):
    for shown in (repr(found), found._repr_html_(), found.plot().get_suptitle()):
        assert "Simulated: The 6% error target is broken" in shown


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (0.05, "is a dict such as"),
        ({"acuracy": 0.05}, 'Did you mean "accuracy"'),
        ({"accuracy": 5}, "such as 0.05 for five points"),
        ({"accuracy": 0.3}, "160 tickets right and 40 wrong"),
        ({"price": -1}, "price is a number from 0 up"),
        ({"volume": 2}, "maps labels to factors"),
        ({"volume": {"refunds": 2}}, 'Did you mean "refund"'),
        ({"volume": {"refund": 0, "standard": 0}}, "must leave some tickets"),
        ({"volume": {"refund": 1e9}}, "at most"),
        ({"new_kind": 1}, "up to 0.9"),
        ({"like": "refund"}, "give both"),
    ],
)
def test_an_impossible_scenario_is_named(half, changes, message):
    with pytest.raises(wk.InputError, match=message):
        wk.what_if(half, {"mine": changes})


def test_a_target_is_not_said_to_hold_by_automating_nothing(gated, tickets, llm):
    manual = wk.evaluate(gated, tickets[:10], llm)
    assert "only because no ticket" in wk.what_if(manual, {"a": {}}, seed=np.int64(1)).headline


def test_a_sweep_has_no_chosen_threshold(swept):
    with pytest.raises(wk.InputError, match=r"sweep\.at"):
        wk.what_if(swept, {"cheap": {"price": 0.5}})


def test_a_scenario_keeps_the_options_of_its_evaluation(gated, tickets, llm):
    cases = tickets[:40].assign(answers=["scripted", None] * 20)
    base = wk.evaluate(
        gated,
        cases,
        llm,
        routes={"refund": "billing"},
        out_of_scope="standard",
        columns=["priority"],
        human_cost=2,
        budget=10,
        scorers={"urgent": lambda ticket, run: run.state["priority"] == "urgent"},
        scripted=True,
        reviewer=lambda ticket, question: "reviewed",
    ).rescore(error_cost=9)
    found = wk.what_if(base, {"dear": {"price": 1000}}).evaluations
    assert found["as evaluated"].metrics == pytest.approx(base.metrics)
    assert list(found["dear"].tickets["outcome"]) == ["scripted", "reviewed"] * 20
    assert found["dear"].metrics["urgent"] == 0.2
    assert not found["dear"].partial  # A mock's costs are not held against the budget.
