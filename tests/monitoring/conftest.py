import json
from dataclasses import replace
from itertools import count

import pytest

import wfkit as wk

LABELS = ["bug", "fraud", "refund"]


class Desk:
    """A workflow whose model reads its answer from the ticket, with a store and a policy."""

    def __init__(self, store):
        self.store, self._numbers = store, count()
        routes = {"bug": "tech", "fraud": "money", "refund": "money"}
        self.flow = wk.Workflow("desk", {"threshold": 0.9}, routes=routes)
        self.flow.chain(classify, gate)
        self.llm = wk.FunctionLLM(as_written)
        observed = {"n": 1000, "auto_rate": 0.9, "auto_error": 0.02}
        requests = {"classify": {"models": [self.llm._identity()], "labels": None, "prompt": []}}
        self.policy = wk.Policy(
            "desk",
            {"threshold": 0.5},
            True,
            "",
            0.2,
            0.05,
            "label",
            None,
            observed,
            False,
            requests,
        )

    @property
    def runs(self):
        return wk.Runs(self.store)

    def promise(self, **changes):
        self.policy = replace(self.policy, **changes)

    def run(self, times=1, given="bug", confidence=0.9, truth=None, audit=1, **options):
        live = self.flow.with_policy(self.policy, audit=audit, seed=0)
        ids = [f"r{next(self._numbers)}" for _ in range(times)]
        for run_id in ids:
            state = {"text": f"{given} {confidence} {run_id}"}
            live.run(state, self.llm, store=self.store, run_id=run_id, **options)
            if truth:
                self.runs.correct(run_id, truth)
        return ids

    def monitor(self):
        return wk.monitor(self.store, self.policy)


def as_written(request):
    label, confidence, _ = request.messages[-1]["content"].split()
    return json.dumps({"label": label, "confidence": float(confidence)})


def classify(ctx):
    guess = ctx.classify(ctx.state["text"], LABELS)
    ctx.state.update(label=guess.label, confidence=guess.confidence, priority="P2", tags=["a", "b"])


def gate(ctx):
    if not ctx.passes(ctx.state["confidence"]):
        ctx.state["label"] = ctx.ask_human("Which?", LABELS)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "runs.db")
