"""The automation that `tune` certifies on public data sets, as means over seeded splits.

Usage: python evals/experiments/tuning.py [ROW ...]
It reads the folder WFKIT_DATA_DIR, which docs/reference/files.md describes, and exits with 1 on a
miss.
"""

import json
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from zipfile import ZipFile

import pandas as pd

import wfkit as wk

SPLITS = 5
MINILM = "Xenova/all-MiniLM-L6-v2"
BEHIND_BASELINE = 0.03


class Setting(NamedTuple):
    """One row of the table."""

    split: Callable[[int], tuple[pd.DataFrame, pd.DataFrame]]
    """From a seed to the learning and the certifying tickets."""
    target: float | None = None
    """The least automation. If None, the baseline's less `BEHIND_BASELINE`."""
    max_error: float = 0.05
    embed: str | None = None
    predicted: str | None = None
    out_of_scope: str | None = None
    most_asked: float = 1.0


def data(file: str) -> Path:
    return Path(os.environ["WFKIT_DATA_DIR"], file)


def banking77(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    return wk.split(wk.load_tickets("banking77:train").sample(3000, random_state=seed), 1 / 3, seed)


def clinc150(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, test = (wk.load_tickets(f"clinc150:{part}") for part in ("train", "test"))
    return train.sample(3000, random_state=seed), test.sample(3000, random_state=seed)


def halves(load: Callable[[], pd.DataFrame]) -> Callable[[int], tuple[pd.DataFrame, pd.DataFrame]]:
    return lambda seed: wk.split(load(), 0.5, seed)


def gpt4() -> pd.DataFrame:
    return wk.load_tickets("banking77-llm")


def cfpb() -> pd.DataFrame:
    return wk.load_tickets("cfpb")


def hint3() -> pd.DataFrame:
    parts = [wk.load_tickets(f"hint3-curekart:{part}") for part in ("train", "test")]
    return wk.load_tickets(pd.concat(parts)[["text", "label"]])


def crosswoz() -> pd.DataFrame:
    """The user's turns that are about one domain."""
    with ZipFile(data("crosswoz/test.json.zip")) as archive:
        dialogues = json.loads(archive.read("test.json")).values()
    rows = []
    for turn in (turn for dialogue in dialogues for turn in dialogue["messages"]):
        domains = {domain for act, domain, *_ in turn["dialog_act"] if act != "General"}
        if turn["role"] == "usr" and len(domains) == 1:
            rows.append((turn["content"], domains.pop()))
    return wk.load_tickets(pd.DataFrame(rows, columns=["text", "label"]))


def xsid() -> pd.DataFrame:
    lines = data("xsid-zh/zh.test.conll").read_text("utf-8").splitlines()
    columns = {
        column: [line.removeprefix(start) for line in lines if line.startswith(start)]
        for column, start in (("text", "# text = "), ("label", "# intent = "))
    }
    return wk.load_tickets(pd.DataFrame(columns))


SETTINGS = {
    "banking77": Setting(banking77, 0.82, embed=MINILM),
    "gpt4": Setting(halves(gpt4), 0.78, predicted="gpt4"),
    "gpt4-minilm": Setting(halves(gpt4), 0.84, embed=MINILM, predicted="gpt4", most_asked=0.35),
    "clinc150": Setting(clinc150, 0.68, embed=MINILM, out_of_scope="oos"),
    "cfpb": Setting(halves(cfpb), max_error=0.1),
    "hint3": Setting(halves(hint3), max_error=0.1, out_of_scope="NO_NODES_DETECTED"),
    "crosswoz": Setting(halves(crosswoz), max_error=0.1),
    "xsid": Setting(halves(xsid), max_error=0.1),
}


def automated(advice: wk.Recommendation) -> float:
    return (advice.auto_rate or 0.0) if advice.certified else 0.0


def measure(setting: Setting, seed: int) -> tuple[float, float, float]:
    """What `tune` certifies, what the baseline does, and the share that the LLM is asked about."""
    learning, test = setting.split(seed)
    outside, llm = setting.out_of_scope, None
    if setting.predicted:
        # At a price of 1 a call, the cost per ticket is the share that is asked.
        both = pd.concat([learning, test])
        llm = wk.classifier(both, predicted=setting.predicted, price_per_call=1)
    tuned = wk.tune(learning, llm, test, setting.embed, outside, setting.max_error)
    flow = wk.recipes.triage(learning["label"], out_of_scope=outside)
    baseline = wk.sweep(flow, test, llm=wk.model("baseline", train=learning), out_of_scope=outside)
    plain = automated(baseline.recommend(setting.max_error))
    return automated(tuned.recommendation), plain, tuned.evaluation.metrics["llm_cost"]


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", UserWarning)  # Rows with no text.
    missed = False
    for name in names or SETTINGS:
        setting = SETTINGS[name]
        results = [measure(setting, seed) for seed in range(SPLITS)]
        tuned, baseline, asked = map(fmean, zip(*results, strict=True))
        target = baseline - BEHIND_BASELINE if setting.target is None else setting.target
        met = tuned >= target and asked <= setting.most_asked
        each = ", ".join(f"{result[0]:.1%}" for result in results)
        print(
            f"{name}: tune {tuned:.1%} ({each}), baseline {baseline:.1%}, asked {asked:.1%}; "
            f"target {target:.1%} {'met' if met else 'MISSED'}",
            flush=True,
        )
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main(sys.argv[1:])
