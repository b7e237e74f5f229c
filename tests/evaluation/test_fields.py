import json
from random import Random

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import wfkit as wk

LABELS, PRIORITIES, TAGS = ["billing", "bug", "other"], ["P1", "P2", "P3", "P4"], ["a", "b", "c"]
FIELDS = {"priority": {"ordered": PRIORITIES}, "tags": {"tags": TAGS}}


@pytest.fixture(scope="module")
def tickets():
    rng, rows = Random(0), []
    for n in range(60):
        label, priority = rng.choice(LABELS), rng.choice(PRIORITIES)
        tags = ", ".join(rng.sample(TAGS, rng.randint(1, 3)))
        row = {"id": f"t{n}", "text": f"{label} at {priority}, no. {n}", "label": label}
        rows.append(row | {"priority": "" if n % 6 == 0 else priority, "tags": tags})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def flow():
    return wk.recipes.triage(LABELS, fields=FIELDS, reply=False)


@pytest.fixture(scope="module")
def result(flow, tickets):
    return wk.evaluate(flow, tickets, wk.MockLLM(accuracy=0.6), {"threshold": 0})


def answers(result, tickets, name):
    return [result.run(id_).state[name] for id_ in tickets["id"]]


@pytest.mark.parametrize(
    "grid",
    [
        {"threshold": [0, 0.55, 0.9]},
        {"priority_threshold": [0.3, 0.8], "tags_threshold": [0.5, 1.01]},
        {"threshold": [0.4, 0.8], "priority_threshold": [None, 0.7]},
    ],
)
def test_a_sweep_with_two_gated_fields_equals_separate_evaluations(flow, tickets, grid):
    llm, some = wk.MockLLM(accuracy=0.6), tickets[:25]
    swept = wk.sweep(flow, some, grid, llm)
    for row in swept.table.astype(object).where(swept.table.notna(), None).to_dict("records"):
        params = {name: row.pop(name) for name in grid}
        assert row == pytest.approx(wk.evaluate(flow, some, llm, params).metrics)
    assert swept.table["all_fields"].nunique() > 1
    assert not any("another way" in note for note in swept.notes)


def test_a_field_agrees_with_scikit_learn_where_it_is_known(result, tickets):
    known = tickets[tickets["priority"] != ""]
    true, given = known["priority"], answers(result, known, "priority")
    row = result.by_field().loc["priority"]
    assert (row["n"], row["accuracy"]) == (50, metrics.accuracy_score(true, given))
    assert result.metrics["priority_accuracy"] == row["accuracy"]
    assert any("50 of 60" in note for note in result.notes)

    table = result.by_label(field="priority").loc[PRIORITIES, ["precision", "recall", "f1", "n"]]
    assert np.allclose(table.T, metrics.precision_recall_fscore_support(true, given))
    matrix = metrics.confusion_matrix(true, given)
    pairs = result.confusions(None, field="priority")
    assert pairs["n"].sum() == matrix.sum() - matrix.trace()
    for pair in pairs.itertuples():
        i, j = PRIORITIES.index(pair.priority), PRIORITIES.index(pair.predicted)
        assert (pair.n, pair.distance) == (matrix[i, j], abs(i - j))

    error = metrics.mean_absolute_error(*([int(p[1]) for p in ps] for ps in (true, given)))
    assert result.metrics["priority_distance"] == pytest.approx(error)
    assert row["miss"] == pytest.approx(error / (1 - row["accuracy"]))


def test_tags_are_a_set_and_agree_with_scikit_learn(result, tickets):
    binary = MultiLabelBinarizer(classes=TAGS).fit_transform
    true, given = binary(tickets["tags"].str.split(", ")), binary(answers(result, tickets, "tags"))
    assert 0 < result.metrics["tags_accuracy"] == metrics.accuracy_score(true, given) < 1
    table = result.by_label(field="tags").loc[TAGS, ["precision", "recall", "f1", "n"]]
    assert np.allclose(table.T, metrics.precision_recall_fscore_support(true, given))
    assert len(result.mistakes(None, field="tags")) == (true != given).any(axis=1).sum()


def test_all_fields_is_the_label_and_every_known_field(result):
    table = result.tickets
    assert table["priority"].isna().sum() == 10
    expected = table["correct"] & table["priority"].ne(False) & table["tags"]
    assert table["all_fields"].tolist() == expected.tolist()


def test_the_reviewer_mends_a_field_and_the_first_answer_still_counts(flow, tickets, result):
    params = {"threshold": 0, "priority_threshold": 1.01, "tags_threshold": 1.01}
    reviewed = wk.evaluate(flow, tickets, wk.MockLLM(accuracy=0.6), params)
    assert reviewed.metrics["priority"] == reviewed.metrics["tags"] == 1
    assert reviewed.by_field()["accuracy"].equals(result.by_field()["accuracy"])
    assert reviewed.by_field()["human_rate"].tolist() == [1, 1]
    # Nobody was asked about the label, and an empty cell keeps the model's value.
    assert reviewed.metrics["all_fields"] == result.metrics["accuracy"]
    assert reviewed.run("t0").state["priority"] == result.run("t0").state["priority"]


def test_a_field_can_be_certified_and_recommended_on_its_own(flow, tickets):
    swept = wk.sweep(flow, tickets, {"priority_threshold": [0, 1]}, wk.MockLLM(accuracy=1))
    advice = swept.recommend(0.2, error="priority", parameter="priority_threshold")
    assert advice.certified
    assert advice.params["priority_threshold"] is not None


def test_the_figures_survive_saving_and_loading(result, tmp_path):
    result.save(tmp_path / "result.jsonl")
    loaded = wk.load_result(tmp_path / "result.jsonl")
    assert loaded.metrics == result.metrics
    pd.testing.assert_frame_equal(loaded.by_field(), result.by_field())
    for name in FIELDS:
        for table in ("confusions", "by_label"):
            found, expected = (getattr(r, table)(field=name) for r in (loaded, result))
            pd.testing.assert_frame_equal(found, expected)


def test_the_workflow_cannot_be_shown_a_field(flow, tickets):
    with pytest.raises(wk.InputError, match="must not see"):
        wk.evaluate(flow, tickets, wk.MockLLM(), columns=["priority"])


def test_a_missing_column_is_named(flow, tickets):
    with pytest.raises(wk.InputError, match='no column for the field "tags"'):
        wk.evaluate(flow, tickets.drop(columns="tags"), wk.MockLLM())


def test_the_baseline_is_cross_fitted_on_each_field(tickets):
    noise = tickets.assign(noise=Random(1).choices("xy", k=len(tickets)))
    flow = wk.recipes.triage(LABELS, fields=FIELDS | {"noise": ["x", "y"]})
    result = wk.evaluate(flow, noise, wk.model("baseline"))
    assert result.metrics["priority_accuracy"] > 0.9
    assert result.metrics["noise_accuracy"] < 0.75
    assert any('No model gave a value of "tags"' in note for note in result.notes)


def test_further_label_columns_are_the_fields_of_a_workflow_of_your_own(tickets):
    inner = wk.recipes.triage(LABELS, fields={"Priority": PRIORITIES}, reply=False)
    flow = wk.Workflow("mine", inner.params)

    @flow.node()
    def route(ctx):
        ctx.state.update(ctx.run(inner, ctx.state))

    export = tickets.rename(columns={"label": "Queue", "priority": "Priority"})
    loaded = wk.load_tickets(export, label=["Queue", "Priority"])
    result = wk.evaluate(flow, loaded, wk.MockLLM(accuracy=0.6), {"threshold": 1.01})
    assert 0 < result.metrics["Priority_accuracy"] < result.metrics["Priority"] == 1


def test_a_recording_replays_the_fields(flow, tickets, result, tmp_path):
    result.save_recording(tmp_path / "replies.jsonl")
    replay = wk.model(f"replay:{tmp_path / 'replies.jsonl'}")
    assert wk.evaluate(flow, tickets, replay, {"threshold": 0}).metrics == result.metrics


def test_a_fitted_mock_repeats_the_fields(flow, tickets, result):
    again = wk.evaluate(flow, tickets, wk.MockLLM.fit(result, seed=1), {"threshold": 0})
    pd.testing.assert_frame_equal(again.by_field(), result.by_field())


def test_a_policy_keeps_the_fields_on_its_threshold(flow, tickets, tmp_path):
    swept = wk.sweep(flow, tickets, {"threshold": [0.5]}, wk.MockLLM(accuracy=1))
    swept.recommend(0.2, error="all_fields").save(tmp_path / "policy.json")
    assert flow.with_policy(tmp_path / "policy.json").params["tags_threshold"] is None


def test_the_estimate_counts_one_call_for_all_fields(flow, tickets):
    assert wk.estimate(flow, tickets[:3], wk.MockLLM()).calls.likely == 3


def test_the_reviewer_sees_the_runners_up_first_and_is_not_led_by_them():
    said = {"label": "other", "confidence": 0.1, "alternatives": ["unlisted", "bug"]}
    llm = wk.FunctionLLM(lambda request: json.dumps(said))
    table = pd.DataFrame({"text": ["Hello"], "label": ["not offered"]})
    run = wk.evaluate(wk.recipes.triage(LABELS, reply=False), table, llm).run("1")
    [asked] = [event.data for event in run.events if event.kind == "human"]
    assert (list(asked["options"]), asked["answer"]) == (["other", "bug", "billing"], "billing")
