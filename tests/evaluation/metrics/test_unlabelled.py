import pandas as pd
import pytest

import wfkit as wk

NEED_LABELS = ["accuracy", "auto_error", "misroute_rate", "total_cost"]
WITH_OUT_OF_SCOPE = ["overall_accuracy", "in_scope_accuracy", "oos_recall", "weighted_f1", "mcc"]
QUEUE = {"arrivals_per_hour": 60, "hours": 10, "replications": 2}


@pytest.fixture
def none(guessed):
    return wk.load_tickets(guessed.assign(label=""), label="label", unlabelled=True)


@pytest.fixture
def some(guessed):
    labels = guessed.label.where(guessed.index % 3 == 0, "")
    return wk.load_tickets(guessed.assign(label=labels), unlabelled=True)


def test_routing_is_measured_and_accuracy_is_unknown(evaluate, guessed, none):
    result, known = evaluate(none, out_of_scope="praise"), evaluate(out_of_scope="praise")
    for name in [*NEED_LABELS, *WITH_OUT_OF_SCOPE]:
        assert result.metrics[name] is None and result.intervals.get(name) is None
        assert f"{name} unknown" in " ".join(str(result).split())
    for name in ("n", "auto_rate", "human_rate", "loop_rate", "llm_cost"):
        assert result.metrics[name] == known.metrics[name]
    assert result.metrics["running_cost"] == pytest.approx(result.metrics["human_rate"])
    assert result.tickets.correct.isna().all()
    assert result.by("said").accuracy.isna().all() and not result.diagnose()


def test_the_reviewer_accepts_the_models_label_and_a_note_says_so(evaluate, guessed, none):
    result = evaluate(none)
    assert result.tickets.outcome.tolist() == guessed.said.tolist()
    assert any("accepts the model's label" in note for note in result.notes)


def test_the_accepted_label_is_that_of_each_setting(none):
    flow = wk.Workflow("two stages", {"threshold": 0.5})

    @flow.node()
    def classify(ctx):
        ctx.state["label"] = "cheap" if ctx.passes(0.5, "threshold") else "strong"
        ctx.state["label"] = ctx.ask_human("Which?", ["cheap", "strong"])

    swept = wk.sweep(flow, none[:3], {"threshold": [0, 1]})
    assert [set(swept.at(threshold=t).tickets.outcome) for t in (0, 1)] == [{"cheap"}, {"strong"}]


def test_what_needs_labels_is_measured_on_the_labelled(evaluate, guessed, some):
    result, alone = (evaluate(t, out_of_scope="praise") for t in (some, guessed[::3]))
    for name in [*NEED_LABELS, *WITH_OUT_OF_SCOPE]:
        assert result.metrics[name] == pytest.approx(alone.metrics[name])
        assert result.intervals.get(name) == pytest.approx(alone.intervals.get(name))
    assert (result.metrics["n"], result.metrics["n_labelled"]) == (120, 40)
    assert any("40 of 120 tickets" in n and "no random sample" in n for n in result.notes)
    pd.testing.assert_frame_equal(result.by_label(), alone.by_label())
    assert result.mistakes().id.tolist() == alone.mistakes().id.tolist()
    pd.testing.assert_frame_equal(result.calibration().table, alone.calibration().table)
    assert result.by("correct").n.sum() == 120


def test_only_labelled_tickets_are_evidence(sweep, guessed, some, none):
    advice, alone = (sweep(t).recommend(0.4) for t in (some, guessed[::3]))
    assert (advice.n, advice.threshold) == (40, alone.threshold)
    assert not sweep(none).recommend().certified


@pytest.mark.parametrize(
    "wish", ["by_label", "confusions", "mistakes", "label_errors", "calibration", "plot_confusion"]
)
def test_an_analysis_of_errors_asks_for_labels(evaluate, none, wish):
    with pytest.raises(wk.InputError, match=f"{wish} needs true labels"):
        getattr(evaluate(none[:10]), wish)()


def test_a_saved_sweep_takes_its_labels_later(sweep, guessed, none, some, tmp_path):
    sweep(none).save(tmp_path / "result.jsonl")
    loaded = wk.load_result(tmp_path / "result.jsonl")
    assert loaded.table.accuracy.isna().all()
    pd.testing.assert_frame_equal(loaded.rescore(labels=some).table, sweep(some).table)
    labelled = loaded.rescore(labels=dict(zip(guessed.id, guessed.label, strict=True)))
    pd.testing.assert_frame_equal(labelled.table, sweep().table)


def test_a_comparison_claims_only_what_labels_show(evaluate, guessed, none, some):
    blind = wk.compare(evaluate(none), evaluate(none.assign(said="fraud")))
    assert blind.table.xs("accuracy", level=1).difference.isna().all() and blind.flipped.empty
    assert f"{(guessed.said != 'fraud').sum()} tickets different labels" in blind.notes[0]
    mixed = wk.compare(evaluate(some), evaluate(guessed.assign(said="fraud")))
    alone = wk.compare(evaluate(guessed[::3]), evaluate(guessed[::3].assign(said="fraud")))
    pd.testing.assert_frame_equal(*(c.table.xs("accuracy", level=1) for c in (mixed, alone)))
    assert mixed.flipped.id.tolist() == alone.flipped.id.tolist()


def test_the_queue_has_its_waits_and_no_error_rate(evaluate, none):
    minutes = {"fraud": 9, "billing": 3, "praise": 1}
    queue = wk.simulate(evaluate(none), reviewers=4, review_minutes=minutes, **QUEUE)
    assert queue.metrics["mean_wait_minutes"] > 0 and queue.metrics["staff_cost"] > 0
    assert [queue.metrics[name] for name in ("error_rate", "error_cost", "total_cost")] == [
        None
    ] * 3
    assert "error_rate unknown" in " ".join(str(queue).split())


def test_the_queue_takes_the_error_of_the_labelled_for_all(evaluate, some):
    result = evaluate(some, params={"threshold": 0})
    queue = wk.simulate(result, reviewers=1, **QUEUE)
    assert queue.metrics["error_rate"] == pytest.approx(result.metrics["auto_error"], abs=0.03)


def test_a_map_without_labels_picks_nothing(sweep, none):
    staffing = wk.simulate(sweep(none), reviewers=[9], thresholds=[0, 0.5, 1], **QUEUE)
    assert staffing.best is None and "errors are unknown" in staffing.headline
    assert staffing.table.meets_error_target.tolist() == [False, False, True]


def test_a_what_if_asks_for_labels(evaluate, some):
    with pytest.raises(wk.InputError, match="80 unlabelled tickets"):
        wk.what_if(evaluate(some), {"cheaper": {"price": 0.5}})


def test_the_baseline_learns_only_from_the_labelled(guessed, some, none):
    tickets = some.assign(text=guessed.text + " about " + guessed.label)
    flow = wk.recipes.triage(guessed.label)
    result = wk.evaluate(flow, tickets, llm=wk.model("baseline"))
    assert result.tickets.predicted.tolist() == guessed.label.tolist()
    assert result.metrics["auto_rate"] > 0.9
    with pytest.raises(wk.InputError, match="have a label, or --train"):
        wk.evaluate(flow, none, llm=wk.model("baseline"))


def test_the_mock_and_stored_predictions_answer_unlabelled_tickets(guessed, none):
    flow = wk.recipes.triage(guessed.label)
    assert set(wk.evaluate(flow, none, llm=wk.MockLLM(none)).tickets.predicted) >= set(
        guessed.label
    )
    stored = wk.evaluate(flow, none, llm=wk.classifier(none, predicted="said"))
    assert stored.tickets.predicted.tolist() == guessed.said.tolist()
