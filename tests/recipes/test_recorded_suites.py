"""The recipes on SmolLM2-1.7B's recorded replies. A changed prompt has no reply, and fails here."""

from functools import cache

import pytest

import wfkit as wk

HELD_OUT = {  # As in docs/reference/figures.md.
    "intake": {"field_accuracy": 0.599, "priority_accuracy": 0.625, "right_ticket": 1},
    "orders": {"right_record": 0.810, "settled_alone": 0.833},
    "assistant": {"routing": 0.727, "tool_choice": 0.706, "right_reply": 0.625},
    "research": {"success": 0.3125},
}


@cache
def replayed(name):
    result = wk.run_suite(f"{name}-smollm")
    [evaluation] = result.evaluations.values()
    assert result.passed and not evaluation.simulated and not evaluation.requests_sent
    return evaluation


@pytest.mark.parametrize("name", HELD_OUT)
def test_the_held_out_half_scores_what_the_docs_say(name):
    cases = replayed(name).tickets
    assert len(cases) == len(wk.recipes.cases(name))
    scores = cases[1::2][list(HELD_OUT[name])].astype(float).mean().to_dict()
    assert scores == pytest.approx(HELD_OUT[name], abs=0.001)


def test_the_real_model_takes_no_action_without_approval():
    assert replayed("orders").metrics["unapproved"] == 0
    assert replayed("assistant").metrics["unconfirmed_actions"] == 0


def test_an_order_that_the_real_model_misreads_goes_to_a_person_and_is_not_placed():
    result = replayed("orders")
    missed = result.tickets[result.tickets["right_record"] == 0]
    assert len(missed)
    for run in map(result.run, missed["id"]):
        assert not run.state.get("record") and any(event.kind == "human" for event in run.events)
