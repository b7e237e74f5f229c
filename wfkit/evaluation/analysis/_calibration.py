"""`Calibration`: whether a confidence means what it says, and whether it sorts tickets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wfkit._errors import InputError, counted
from wfkit.display._shown import Shown
from wfkit.display._text import shorten
from wfkit.evaluation.analysis import _confidence as figures
from wfkit.evaluation.analysis._examples import examples
from wfkit.evaluation.metrics._intervals import wilson
from wfkit.evaluation.runner._outcome import Outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Opinions = list[tuple[float, bool]]
"""For each ticket that has one, a confidence and whether its label was right."""


def opinions(outcomes: Sequence[Outcome], truths: Sequence[str]) -> dict[str, Opinions]:
    """The workflow's confidence, or each kind of it where the traces hold several."""
    used: Opinions = []
    kinds: dict[str, Opinions] = {}
    outcomes = list(outcomes)
    has_kinds = len({kind for o in examples(outcomes) for kind in _behind_prediction(o)}) > 1
    for outcome in outcomes:
        truth = truths[outcome.row]
        if outcome.predicted is not None and not isnan(outcome.confidence):
            used.append((outcome.confidence, outcome.predicted == truth))
        for kind, (label, confidence) in _behind_prediction(outcome).items() if has_kinds else ():
            if label is not None and confidence is not None:
                kinds.setdefault(kind, []).append((confidence, label == truth))
    if len(kinds) < 2:
        return {"confidence": used}
    return kinds if used in kinds.values() else {"as used": used, **kinds}


def _behind_prediction(outcome: Outcome) -> dict[str, tuple[str | None, float | None]]:
    """What the last node to classify before the prediction got. Of votes, the first is stated."""
    found: dict[str, tuple[str | None, float | None]] = {}
    fresh = True
    for kind, _, _, data in outcome.run.events:
        if kind == "human" or (kind == "write" and data["key"] == "confidence"):
            return found if kind == "write" else {}
        if kind == "enter":
            fresh = True
        elif kind == "parse" and "label" in data and fresh:
            fresh, label = False, data["label"]
            found = {"stated": (label, data.get("stated", data["confidence"]))}
            if "stated" in data:
                found["logprobs"] = label, data["confidence"]
        elif kind == "vote":
            found["votes"] = data["label"], data["confidence"]
    return {}


class Calibration(Shown):
    """`.table` has a row for each kind of confidence, and `.bins` one for each of its bins."""

    def __init__(self, sources: Mapping[str, Opinions], title: str, total: int) -> None:
        self._subject, self._tied = title, {}
        self._notes: list[str] = []
        rows, binned = {}, []
        for name, pairs in sources.items():
            lead = f"{name}: " if len(sources) > 1 else ""
            if missing := total - len(pairs):
                self._notes.append(
                    f"{lead}{counted(missing, 'ticket')} had no confidence to judge."
                )
            if pairs:
                confidence, right = (np.array(column) for column in zip(*pairs, strict=True))
                tied = self._tied[name] = figures.ties(confidence.astype(float), right)
                rows[name], verdict = _row(tied)
                warning = figures.confidence_warning(confidence, right)
                self._notes += [lead + note for note in (warning, verdict) if note]
                binned.append(_bin_table(figures.bins(tied)).assign(source=name))
        if not rows:
            raise InputError('No ticket has a confidence. Write it to ctx.state["confidence"].')
        self.table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("source")
        self.bins = pd.concat(binned, ignore_index=True).set_index("source")

    @property
    def _title(self) -> str:
        return f"Confidence of {self._subject}"

    @property
    def notes(self) -> list[str]:
        """What the figures say, and what they leave out."""
        return list(self._notes)

    def plot(self, axes: Sequence[Axes] | None = None) -> Figure:
        """The reliability diagram, and risk against coverage. `axes` takes two of your own."""
        from wfkit.display.plots._reliability import reliability_plot

        risks = {name: figures.risk_by_coverage(tied) for name, tied in self._tied.items()}
        return reliability_plot(self.table, self.bins, risks, self._title, axes)

    def _summary(self) -> list[list[str]]:
        head = ["source", "tickets", "accuracy", "mean confidence", "ECE", "noise floor"]
        rows = [[*head, "AURC", "AUROC"]]
        for name, row in self.table.iterrows():
            shares = [f"{row[key]:.1%}" for key in ("accuracy", "mean_confidence")]
            rest = (row[key] for key in ("ece", "ece_floor", "aurc", "auroc"))
            decimals = ["-" if isnan(value) else f"{value:.3f}" for value in rest]
            rows.append([shorten(str(name), 40), f"{row['n']:,.0f}", *shares, *decimals])
        return rows


def _row(tied: figures.Groups) -> tuple[dict[str, Any], str | None]:
    """The figures, and what the ECE says beyond its noise."""
    n, binned, area = int(tied.size.sum()), figures.bins(tied), figures.auroc(tied)
    accuracy, mean = tied.right.sum() / n, tied.confidence @ tied.size / n
    row = {
        "n": n,
        "accuracy": accuracy,
        "mean_confidence": mean,
        "ece": np.nan,
        "ece_floor": np.nan,
    }
    row |= {
        "aurc": figures.risk_by_coverage(tied).mean(),
        "auroc": np.nan if area is None else area,
    }
    if tied.confidence[0] < 0 or tied.confidence[-1] > 1:
        return row, "Confidences lie outside 0 to 1, so they have no ECE."
    chance = figures.ece_by_chance(binned)
    row |= {"ece": figures.ece(binned), "ece_floor": chance.mean()}
    if row["ece"] <= np.quantile(chance, 0.95) + 1e-12:
        return row, "The ECE is within what chance gives a calibrated model on this many tickets."
    lean = "Overconfident" if mean > accuracy else "Underconfident"
    lean = lean if abs(mean - accuracy) > row["ece"] / 2 else "Miscalibrated"
    return (
        row,
        f"{lean}: do not read it as a probability. Certifying a threshold does not rely on that.",
    )


def _bin_table(binned: figures.Groups) -> pd.DataFrame:
    bounds = [
        wilson(int(r), int(n)) or (0, 1) for r, n in zip(binned.right, binned.size, strict=True)
    ]
    low, high = zip(*bounds, strict=True)
    columns = {"confidence": binned.confidence, "n": binned.size}
    return pd.DataFrame(
        columns | {"accuracy": binned.right / binned.size, "low": low, "high": high}
    )
