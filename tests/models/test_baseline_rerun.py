"""The cross-fitted baseline: what it fits, and what it keeps for a rerun."""

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC

import wfkit as wk

LABELS = ["bug", "refund", "sales"]


@pytest.fixture
def tickets():
    random = np.random.default_rng(0)
    labels = [LABELS[n % 3] for n in range(45)]
    texts = [f"{random.choice([label, *LABELS])} secret{n}" for n, label in enumerate(labels)]
    return pd.DataFrame({"text": texts, "label": labels})


@pytest.fixture
def fits(monkeypatch):
    """The number of tickets in each fit of an SVM."""
    sizes, fit = [], LinearSVC.fit
    monkeypatch.setattr(LinearSVC, "fit", lambda svm, x, y: sizes.append(len(y)) or fit(svm, x, y))
    return sizes


def answers(tickets, prefix="", **options):
    flow = wk.Workflow("classify")

    @flow.node()
    def classify(ctx):
        guess = ctx.classify(prefix + ctx.state["text"], LABELS)
        ctx.state.update(label=guess.label, confidence=guess.confidence)

    rows = wk.evaluate(flow, tickets, wk.model("baseline", **options)).tickets
    return list(zip(rows.predicted, rows.confidence, strict=True))


def test_a_rerun_fits_nothing_and_answers_alike(tickets, fits, tmp_path):
    tickets.loc[:2, "label"] = ""
    tickets = wk.load_tickets(tickets, unlabelled=True)
    first = answers(tickets)
    fits.clear()
    assert answers(tickets) == first
    assert fits == []
    (file,) = tmp_path.rglob("*.npz")
    assert b"secret" not in file.read_bytes()


def test_a_rerun_scores_a_text_that_the_workflow_changed_as_the_first_run_did(tickets):
    first = answers(tickets, "sales sales ")
    assert answers(tickets, "sales sales ") == first != answers(tickets)


def test_a_changed_label_or_text_is_fitted_again(tickets, fits):
    answers(tickets)
    for column, value in (("label", "sales"), ("text", "hello")):
        fits.clear()
        tickets.loc[0, column] = value
        answers(tickets)
        assert fits


def test_the_scores_go_where_the_cache_setting_says(tickets, tmp_path):
    answers(tickets[:6], cache=False)
    assert not list(tmp_path.iterdir())
    answers(tickets[:6], cache=tmp_path / "mine")
    assert [file.parent for file in tmp_path.rglob("*.npz")] == [tmp_path / "mine" / "baseline"]


def test_a_damaged_or_unwritable_cache_only_costs_time(tickets, tmp_path):
    first = answers(tickets[:6])
    (file,) = tmp_path.rglob("*.npz")
    whole = file.read_bytes()
    for damaged in (b"", b"text", whole[:300], whole[:200] + b"\xff" * 8 + whole[208:]):
        file.write_bytes(damaged)
        assert answers(tickets[:6]) == first
    assert answers(tickets[:6], cache=file) == first


def test_old_scores_make_room_for_new_ones(tickets, tmp_path):
    folder = tmp_path / "baseline"
    folder.mkdir()
    old, foreign = folder / f"1-{'0' * 64}.npz", folder / "mine.npz"
    for path in (old, foreign):
        with path.open("wb") as file:
            file.truncate(200_000_000)
    answers(tickets[:6], cache=tmp_path)
    assert (old.exists(), foreign.exists(), len(list(folder.iterdir()))) == (False, True, 2)


def test_no_ticket_is_predicted_or_calibrated_by_way_of_its_own_label(tickets):
    """The folds follow the labels' order, which stays if the only ticket of "c" moves to "bug2"."""
    twins = pd.DataFrame({"text": ["bug refund", "BUG  refund"]})
    tickets = tickets.assign(label=tickets.label.replace("sales", "refund"))

    def of_twins(label):
        return answers(pd.concat([tickets, twins.assign(label=label)], ignore_index=True))[-2:]

    assert of_twins("c") == of_twins("bug2")
