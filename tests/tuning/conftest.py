import json
from random import Random

import pandas as pd
import pytest

import wfkit as wk

CUES = {
    "billing": ["invoice", "charged", "receipt", "overdraft"],
    "bug": ["crash", "freezes", "glitch", "exception"],
    "login": ["password", "locked", "username", "signin"],
    "shipping": ["parcel", "courier", "tracking", "doorstep"],
}
FILLER = ["please", "help", "today", "again", "thanks", "urgent", "my", "the", "order", "account"]


def desk(n, seed=0, vague=0.3):
    """Tickets that name their topic, but for a vague share, which only a reader could place."""
    random, rows = Random(seed), []
    for number in range(n):
        label = random.choice(sorted(CUES))
        cues = [] if random.random() < vague else random.sample(CUES[label], 2)
        words = [*cues, *random.sample(FILLER, 3), f"#{seed}{number:04}"]
        rows.append((f"{seed}-{number}", " ".join(words), label))
    return pd.DataFrame(rows, columns=["id", "text", "label"])


class Reader(wk.Model):
    """Right on nine tickets in ten, vague or not, and always fully confident. It keeps requests."""

    name = "reader"

    def __init__(self, *tables, price=0.01):
        self.truth = {t: label for table in tables for t, label in table[["text", "label"]].values}
        self.price, self.requests = price, []

    def complete(self, request):
        self.requests.append(request)
        text = request.messages[-1]["content"]
        if text not in self.truth:
            return wk.Reply("Thank you.", cost=self.price)
        label, random = self.truth[text], Random(text)
        if random.random() < 0.1:
            label = random.choice(sorted(CUES.keys() - {label}))
        return wk.Reply(json.dumps({"label": label, "confidence": 1.0}), cost=self.price)


@pytest.fixture(scope="session")
def make_desk():
    return desk


@pytest.fixture(scope="session")
def make_reader():
    return Reader
