"""The monitor's false alarms and delays in simulation, and its alarm on CLINC150.

Usage: python evals/experiments/monitoring.py [simulated] [clinc]
It reads the folder WFKIT_DATA_DIR, which docs/reference/files.md describes, and exits with 1 on a
miss.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import wfkit as wk
from wfkit.monitoring._sequential import first_alarm

LIMIT, DELTA = 0.05, 0.05
TRIALS = 1000
HEALTHY_AUDITS, HEALTHY_ERROR = 2000, 0.03
MOST_DELAY = {0.15: 150, 0.33: 40}
KNOWN_INTENTS, NEW_INTENTS, AUDIT_RATE = 20, 10, 0.5


def alarm_at(rates: np.ndarray, random: np.random.Generator) -> float:
    """After how many audits with these chances of an error. Infinite if there is no alarm."""
    alarm = first_alarm(random.random(len(rates)) < rates, np.ones(len(rates)), LIMIT, DELTA)
    return alarm.at + 1 if alarm else np.inf


def simulated() -> bool:
    random = np.random.default_rng(0)
    false = np.isfinite([alarm_at(np.full(10_000, LIMIT), random) for _ in range(TRIALS)]).mean()
    print(f"False alarms over 10,000 audits at the limit: {false:.1%}")
    met = false <= DELTA
    for error, most in MOST_DELAY.items():
        for healthy in (HEALTHY_ERROR, LIMIT):
            rates = np.repeat([healthy, error], [HEALTHY_AUDITS, 600])
            delays = np.array([alarm_at(rates, random) for _ in range(TRIALS)]) - HEALTHY_AUDITS
            median = np.median(delays[delays > 0])
            print(f"From {healthy:.0%} to {error:.0%} error: a median of {median:g} more audits")
            met &= median <= most
    return bool(met)


def clinc() -> bool:
    train, validation, test = (
        wk.load_tickets(f"clinc150:{split}") for split in ("train", "val", "test")
    )
    intents = np.random.default_rng(0).permutation(sorted(set(train["label"]) - {"oos"}))
    known, new = intents[:KNOWN_INTENTS], intents[KNOWN_INTENTS:][:NEW_INTENTS]
    tuned = wk.tune(
        train[train["label"].isin(known)], test=validation[validation["label"].isin(known)]
    )
    print(tuned.recommendation)
    policy = tuned.recommendation.policy
    live = tuned.workflow.with_policy(policy, audit=AUDIT_RATE, seed=0)
    usual = test[test["label"].isin(known)].sample(frac=1, random_state=0)
    half = len(usual) // 2
    mixed = pd.concat(
        [usual[half:], test[test["label"].isin(new)].sample(half // 2, random_state=0)]
    )
    verdicts = []
    with TemporaryDirectory() as folder:
        store = Path(folder, "runs.db")
        for tickets in (usual[:half], mixed.sample(frac=1, random_state=0)):
            for id_, text in zip(tickets["id"], tickets["text"], strict=True):
                live.run({"text": text}, tuned.model, store=store, run_id=id_)
            runs, truth = wk.Runs(store), tickets.set_index("id")["label"]
            for run_id in runs.audits()["run_id"]:
                runs.correct(run_id, truth[run_id], new_label=True)
            found = wk.monitor(store, policy)
            verdicts.append(found.verdict)
            print(f"\n{found}")
    print(f"The alarm came at audit {found.history['alarm'].idxmax()} of {found.audits}.")
    return verdicts[0] != "broken" and verdicts[1] == "broken"


if __name__ == "__main__":
    parts = {"simulated": simulated, "clinc": clinc}
    results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(0 if all(results) else 1)
