import numpy as np
import pandas as pd
import pytest

import wfkit as wk

LABELS = ["fraud", "billing", "praise"]


@pytest.fixture(scope="module")
def guessed():
    """Tickets with what a model said of each, which is wrong more often when it is unsure."""
    rng, size = np.random.default_rng(0), 120
    label, score = rng.choice(LABELS, size), rng.integers(1, 10, size) / 10
    said = np.where(rng.random(size) < score, label, rng.choice(LABELS, size))
    ids = [f"t{number}" for number in range(size)]
    texts = [f"Ticket {id_}" for id_ in ids]
    return pd.DataFrame({"id": ids, "text": texts, "label": label, "said": said, "score": score})


@pytest.fixture(scope="module")
def flow():
    flow = wk.Workflow("guesses", {"threshold": 0.5})

    @flow.node()
    def classify(ctx):
        ctx.state.update(label=ctx.state["said"], confidence=ctx.state["score"])
        if not ctx.passes(ctx.state["score"], "threshold"):
            ctx.state["label"] = ctx.ask_human("Which?", LABELS)

    return flow


@pytest.fixture(scope="module")
def evaluate(flow, guessed):
    return lambda tickets=guessed, **options: wk.evaluate(
        flow, tickets, columns=["said", "score"], **options
    )


@pytest.fixture(scope="module")
def sweep(flow, guessed):
    return lambda tickets=guessed, **options: wk.sweep(
        flow, tickets, {"threshold": [0, 0.25, 0.5, 0.75, 1]}, columns=["said", "score"], **options
    )
