import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score, matthews_corrcoef

import wfkit as wk


@pytest.fixture
def told():
    """A workflow that does what each ticket's columns tell it to."""
    flow = wk.Workflow("told", {"threshold": 0.5}, max_steps=4)

    @flow.node(to=["act", wk.END])
    def act(ctx):
        state = ctx.state
        ctx.llm("hi")
        if state["text"] == "crash":
            raise RuntimeError("boom")
        if state["text"] == "ask first":
            ctx.ask_human("Which?")
        again = state["text"] == "spin" or (state["text"] == "twice" and "label" not in state)
        state.update(label=state["guess"], confidence=state["score"])
        if not ctx.passes(state["score"], "threshold"):
            state["label"] = ctx.ask_human("Which?")
        return "act" if again else wk.END

    def evaluate(rows, **options):
        tickets = pd.DataFrame(rows, columns=["text", "label", "guess", "score"])
        llm = wk.FunctionLLM(lambda _: "", price_per_call=0.5)
        return wk.evaluate(flow, tickets, llm=llm, columns=["guess", "score"], **options)

    return evaluate


def test_every_metric_on_a_case_worked_by_hand(told):
    rows = [
        ("right", "a", "a", 0.9),
        ("same route", "a", "b", 0.9),
        ("wrong route", "a", "c", 0.9),
        ("unsure", "a", "b", 0.1),
        ("ask first", "a", "a", 0.9),
        ("twice", "a", "a", 0.9),
        ("spin", "a", "a", 0.9),
        ("crash", "a", "a", 0.9),
    ]
    result = told(rows, routes={"a": "x", "b": "x"}, human_cost=2, error_cost=10)
    assert result.metrics == {
        "n": 8,
        "accuracy": 3 / 8,
        "auto_rate": 4 / 8,
        "human_rate": 2 / 8,
        "failure_rate": 2 / 8,
        "auto_error": 2 / 4,
        "misroute_rate": 1 / 4,
        "loop_rate": 2 / 8,
        "max_steps_rate": 1 / 8,
        "llm_calls": 12 / 8,
        "llm_cost": 6 / 8,
        "total_cost": (6 + 4 * 2 + 2 * 10) / 8,
    }
    unsure = result.tickets.iloc[3]
    assert (unsure.predicted, unsure.outcome, unsure.handled) == ("b", "a", "human")
    assert "boom" in result.run("8").error
    assert "Assumed costs: 2" in repr(result)
    assert any("2 tickets did not complete" in note for note in result.notes)


def test_error_rates_are_null_with_no_automatic_ticket(told):
    result = told([("unsure", "a", "b", None)])
    assert (result.metrics["auto_error"], result.metrics["misroute_rate"]) == (None, None)
    assert result.intervals["auto_error"] is None


def test_out_of_scope_metrics_and_intervals_agree_with_sklearn_and_scipy(told):
    random = np.random.default_rng(0)
    truth, guess = random.choice(["a", "b", "oos"], 200), random.choice(["a", "b", "z", "oos"], 200)
    score = random.random(200)
    result = told(list(zip(["t"] * 200, truth, guess, score, strict=True)), out_of_scope="oos")
    given, metrics = np.where(score >= 0.5, guess, "oos"), result.metrics
    assert metrics["auto_rate"] == (given != "oos").mean()
    assert metrics["overall_accuracy"] == (given == truth).mean()
    assert metrics["in_scope_accuracy"] == (given == truth)[truth != "oos"].mean()
    assert metrics["oos_recall"] == (given == truth)[truth == "oos"].mean()
    assert metrics["weighted_f1"] == pytest.approx(f1_score(truth, given, average="weighted"))
    assert metrics["mcc"] == pytest.approx(matthews_corrcoef(truth, given))
    wilson = binomtest(int((truth == guess).sum()), 200).proportion_ci(method="wilson")
    assert result.intervals["accuracy"] == pytest.approx(tuple(wilson))


def test_the_cost_interval_covers_the_true_mean_about_95_times_in_100(told):
    random, true_cost, covered = np.random.default_rng(0), 0.5 + 0.15 * 5, 0
    for _ in range(150):
        rows = [("t", "a", "b" if wrong else "a", 1.0) for wrong in random.random(80) < 0.15]
        low, high = told(rows).intervals["total_cost"]
        covered += low <= true_cost <= high
    assert 0.9 <= covered / 150 < 1


def test_a_workflow_sees_only_the_named_columns(make_tickets):
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: None)
    tickets = make_tickets(1).assign(amount=np.nan, team="refunds")
    seen = wk.evaluate(flow, tickets, columns=["amount"]).run("t0").state
    assert seen == {"id": "t0", "text": "ticket number 0.", "amount": None}
    with pytest.raises(wk.InputError, match="must not see the answer"):
        wk.evaluate(flow, tickets, columns=["label"])


def test_constant_and_rescaled_confidence_are_noted(flow, make_tickets):
    llm = wk.FunctionLLM(lambda _: '{"label": "refund", "confidence": 85}')
    notes = " ".join(wk.evaluate(flow, make_tickets(3), llm=llm).notes)
    assert "3 tickets got a confidence as a percentage" in notes
    assert "Every confidence is 0.85" in notes
