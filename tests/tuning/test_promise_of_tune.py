"""A seeded simulation of the whole of `tune`, in a world where the true error is known exactly.

A ticket is one of 96 kinds, which sets its words, a model's answer and the odds of each label. It
also holds a character of its own, so that no two are duplicates. Run with -s to see the rates.
"""

import os
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import wfkit as wk

LABELS = ["billing", "bug", "login"]
TONES = ["plain", "short", "rambling", "angry", "polite", "terse", "muddled", "cryptic"]
TARGET, DELTA = 0.2, 0.05
# The chance that the topic misleads, by tone.
WORLDS = {
    "rising": np.array([0, 0, 0.05, 0.1, 0.15, 0.3, 0.5, 0.65]),
    "just over": np.full(8, 0.21),
}
KINDS = list(product(range(3), range(8), range(4)))


def text_of(kind, character=""):
    topic, tone, hint = KINDS[kind]
    return f"{LABELS[topic]} {TONES[tone]} {'wxyz'[hint] * 3} {character}"


def answer(text):
    """A fully confident model that follows the topic, except under one hint."""
    topic, _, hint = text.split()[:3]
    return LABELS[(LABELS.index(topic) + (hint == "zzz")) % 3], 1.0


def odds(world):
    table = np.array([np.full(3, WORLDS[world][tone] / 2) for _, tone, _ in KINDS])
    table[range(len(KINDS)), [topic for topic, _, _ in KINDS]] = 1 - 2 * table[:, 0]
    return table


def trial(world, random):
    """Whether a threshold was certified, and whether its true error exceeds the target."""
    table, kinds = odds(world), random.integers(len(KINDS), size=400)
    rows = [
        (str(n), text_of(kind, chr(0x4E00 + n)), random.choice(LABELS, p=table[kind]))
        for n, kind in enumerate(kinds)
    ]
    tickets = pd.DataFrame(rows, columns=["id", "text", "label"])
    llm = wk.classifier(answer, price_per_call=0)
    tuned = wk.tune(tickets, llm, max_error=TARGET, delta=DELTA, seed=int(random.integers(999)))
    if not tuned.recommendation.certified:
        return False, False
    flow = tuned.workflow
    runs = [flow.run({"text": text_of(kind)}, tuned.model) for kind in range(len(KINDS))]
    risks = [
        1 - table[kind, LABELS.index(run.state["label"])]
        for kind, run in enumerate(runs)
        if run.status == "completed"
    ]
    return True, np.mean(risks) > TARGET


@pytest.mark.parametrize("world", WORLDS)
def test_tune_keeps_its_promise(world):
    trials, random = int(os.environ.get("WFKIT_TRIALS", 12)) // 2, np.random.default_rng(0)
    certified, broken = np.sum([trial(world, random) for _ in range(trials)], axis=0)
    print(f"\n{world}: {certified} of {trials} certified, {broken} broken")
    # Over few trials, the count must be one that a chance of delta could well give.
    assert broken <= (DELTA * trials if trials >= 100 else binom.ppf(0.95, trials, DELTA))
    assert certified or world == "just over"
