import numpy as np
import pandas as pd
import pytest

import wfkit as wk


class Desk:
    """Unlabelled tickets, their true labels, and a model that errs only below confidence 0.6."""

    labels = ("billing", "bug", "退款")

    def __init__(self, path, n=600, risk=lambda confidence: 0.5 * (confidence < 0.6), seed=0):
        random = np.random.default_rng(seed)
        confidence, truth = random.random(n).round(4), random.integers(3, size=n)
        said = (truth + (random.random(n) < risk(confidence))) % 3
        ids, texts = [f"{i:04}" for i in range(n)], [f"工单 number {i}" for i in range(n)]
        self.path, self.flow = path, wk.recipes.triage(self.labels, reply=False)
        self.truth = {id_: self.labels[t] for id_, t in zip(ids, truth, strict=True)}
        self.confidence = dict(zip(ids, confidence.tolist(), strict=True))
        self.said = {id_: self.labels[s] for id_, s in zip(ids, said, strict=True)}
        self.tickets = pd.DataFrame({"id": ids, "text": texts, "label": ""})
        self.opinions = {
            text: (self.said[id_], self.confidence[id_])
            for id_, text in zip(ids, texts, strict=True)
        }
        self.llm = wk.classifier(lambda text: self.opinions[text], name="mine")

    def open(self, **changes):
        usual = {"flow": self.flow, "tickets": self.tickets, "llm": self.llm, "path": self.path}
        return wk.label(**usual | {"max_error": 0.1, "sample": 270} | changes)

    def finish(self, labelling):
        """Answer truly until it says to stop, and give the ids that were asked."""
        asked = []
        while len(batch := labelling.next()):
            labelling.answer({id_: self.truth[id_] for id_ in batch["id"]})
            asked += batch["id"].tolist()
        return asked


@pytest.fixture
def make_desk(tmp_path):
    return lambda name="labels.jsonl", **settings: Desk(tmp_path / name, **settings)


@pytest.fixture
def desk(make_desk):
    return make_desk()
