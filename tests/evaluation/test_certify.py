import numpy as np
import pandas as pd
import pytest

import wfkit as wk


def sweep_scores(confidence, correct, texts=None, grid=None, read=False):
    flow = wk.Workflow("scores", {"threshold": 0.5, "spare": 0})

    @flow.node()
    def gate(ctx):
        score = ctx.state["score"]
        ctx.state.update(label=ctx.state["guess"], confidence=score)
        if not (score >= ctx.params["threshold"] if read else ctx.passes(score, "threshold")):
            ctx.ask_human("Which?")

    texts = texts or [f"ticket {i}" for i in range(len(confidence))]
    guess = np.where(correct, "a", "b")
    tickets = pd.DataFrame({"text": texts, "label": "a", "score": confidence, "guess": guess})
    return wk.sweep(flow, tickets, grid, columns=["score", "guess"])


def calibrated(n, seed=0):
    random = np.random.default_rng(seed)
    confidence = random.beta(4, 0.5, n)
    return confidence, random.random(n) < confidence


def test_59_flawless_tickets_certify_five_percent_and_58_do_not():
    assert wk.certify([0.9] * 59, [True] * 59).threshold == 0.9
    short = wk.certify([0.9] * 58, [True] * 58)
    assert (short.certified, short.threshold, short.uncertified_threshold) == (False, None, 0.9)
    assert 59 <= short.labels_needed <= 65
    assert "Uncertified" in str(short)


@pytest.mark.parametrize(("max_error", "start"), [(0.05, 124), (0.1, 61)])
def test_the_walk_starts_where_two_errors_can_pass_and_stops_at_the_first_failure(max_error, start):
    confidence = np.linspace(1, 0, 300)
    correct = np.arange(300) < start
    correct[:2] = False
    assert wk.certify(confidence, correct, max_error).threshold == confidence[start - 1]
    # A third early error fails the first test, and a clean rest does not reopen it.
    assert not wk.certify(confidence, np.arange(300) >= 3, max_error).certified


def test_a_tie_is_never_split():
    found = wk.certify([0.9] * 200 + [0.8] * 200, [True] * 300 + [False] * 100)
    assert (found.threshold, found.auto_rate, found.auto_error) == (0.9, 0.5, 0)


@pytest.mark.parametrize("confidence", [[], [np.nan] * 99, [None] * 99])
def test_without_confidences_nothing_is_certified(confidence):
    found = wk.certify(confidence, [True] * len(confidence))
    assert (found.certified, found.threshold, found.labels_needed) == (False, None, None)


@pytest.mark.parametrize(
    "arguments", [([0.9], [True, True]), ([0.9], ["yes"]), ([0.9], [None]), ([0.9], [True], 5)]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(wk.InputError):
        wk.certify(*arguments)


@pytest.mark.parametrize("seed", range(4))
def test_on_a_plain_gate_recommend_equals_certify_whatever_the_grid(seed):
    confidence, correct = calibrated(800, seed)
    bare = wk.certify(confidence, correct, 0.08)
    found = sweep_scores(confidence, correct, grid={"threshold": [0.5]}).recommend(0.08)
    assert bare.certified
    assert (found.threshold, found.auto_rate) == (bare.threshold, bare.auto_rate)
    shown = float(str(found).split()[2].rstrip("."))
    assert (confidence >= shown).mean() == found.auto_rate


def test_a_workflow_that_reads_the_threshold_is_certified_too():
    confidence, correct = calibrated(400)
    swept = sweep_scores(confidence, correct, grid={"threshold": [0.5]}, read=True)
    found = swept.recommend(0.1)
    assert found.certified
    assert swept.at(**found.params).metrics["auto_rate"] == found.auto_rate


def test_duplicates_count_once():
    texts = [f"{prefix} {i}" for prefix in ("ticket", " TICKET ") for i in range(40)]
    found = sweep_scores([0.9] * 80, [True] * 80, texts).recommend()
    assert (found.certified, found.n) == (False, 40)


def test_other_parameters_share_delta_unless_fixed():
    swept = sweep_scores([0.9] * 60, [True] * 60, grid={"threshold": [0.5], "spare": [0, 1, 2]})
    assert not swept.recommend().certified
    assert swept.recommend(delta=0.15).certified
    assert swept.recommend(fixed={"spare": 2}).params == {"threshold": 0.9, "spare": 2}
