"""How well a scorer, such as one that asks a judge, agrees with people's verdicts."""

from dataclasses import dataclass
from math import isfinite

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import InputError, counted, listing
from wfkit.display._shown import Shown
from wfkit.evaluation.metrics._intervals import Interval, wilson
from wfkit.tickets._columns import cell_text

_YES = ("true", "yes", "y", "pass", "是", "通过")
_NO = ("false", "no", "n", "fail", "否", "不通过")
_BLANK = ("", "-", "n/a")
_MOST_GRADES = 20
_DRAWS = 4000


@dataclass(frozen=True, repr=False)
class Agreement(Shown):
    """A scorer against people, on the `n` tickets where both gave a verdict."""

    n: int
    agreement: float
    """The share of those tickets with the same verdict."""
    kappa: float | None
    """Cohen's kappa: 0 is chance and 1 is perfect. None if all verdicts are the same."""
    intervals: dict[str, Interval | None]
    """At 95%, for "agreement" and "kappa"."""
    disagreements: pd.DataFrame
    notes: list[str]
    _title: str

    def _summary(self) -> list[list[str]]:
        rows = [["", "value", "95% interval"]]
        for name, value, form in (
            ("agreement", self.agreement, ".1%"),
            ("kappa", self.kappa, ".2f"),
        ):
            interval = self.intervals[name]
            ends = " to ".join(format(end, form) for end in interval) if interval else "-"
            rows.append([name, "-" if value is None else format(value, form), ends])
        return rows


def measure_agreement(table: pd.DataFrame, scorer: str, column: str, simulated: bool) -> Agreement:
    """`table` has the columns to show for a disagreement, the two verdicts among them."""
    scores = table[scorer].astype(float).to_numpy()
    cells = zip(table[column], table["id"], strict=True)
    verdicts = np.array([_verdict(cell, column, id_) for cell, id_ in cells], float)
    both = ~np.isnan(scores) & ~np.isnan(verdicts)
    if not (n := int(both.sum())):
        raise InputError(f'No ticket has both a score "{scorer}" and a verdict in "{column}".')
    grades, codes = np.unique(np.concatenate([scores[both], verdicts[both]]), return_inverse=True)
    if len(grades) > _MOST_GRADES:
        raise InputError(
            f'"{scorer}" and "{column}" have {len(grades):,} different values, and agreement is '
            f"for at most {_MOST_GRADES}. Round them to grades, or to true and false."
        )
    counts = np.zeros((len(grades), len(grades)))
    np.add.at(counts, (codes[:n], codes[n:]), 1)
    same = int(counts.trace())
    kappa = float(_kappa(counts / n)) if len(grades) > 1 else None
    intervals = {
        "agreement": wilson(same, n),
        "kappa": None if kappa is None else _kappa_interval(counts, kappa),
    }
    notes = ["These figures are simulated: a mock answered."] if simulated else []
    for name, values in ((scorer, scores), (column, verdicts)):
        if missing := int(np.isnan(values).sum()):
            notes.append(f'Left out: {counted(missing, "ticket")} with no verdict in "{name}".')
    title = f"{scorer} against {column}, {counted(n, 'ticket')}"
    differing = table[both & (scores != verdicts)]
    return Agreement(n, same / n, kappa, intervals, differing, notes, title)


def _verdict(cell: object, column: str, id_: str) -> float | None:
    text = cell_text(cell).strip().casefold()
    if text in _BLANK:
        return None
    if text in _YES + _NO:
        return float(text in _YES)
    if isfinite(number := float(pd.to_numeric(text, errors="coerce"))):
        return number
    raise InputError(
        f'Column "{column}" holds {listing([text])} for ticket {id_}. A verdict is true or false, '
        "yes or no, pass or fail, a number, or empty."
    )


def _kappa(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of a square table of shares, or of each in a stack of them."""
    chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    return np.asarray((shares.trace(axis1=-2, axis2=-1) - chance) / (1 - chance))


def _kappa_interval(counts: NDArray[np.float64], kappa: float) -> Interval:
    """A seeded Bayesian bootstrap. Its prior of two tickets keeps doubt where none disagreed."""
    draws = np.random.default_rng(0).dirichlet(counts.ravel() + 2 / counts.size, _DRAWS)
    low, high = np.quantile(_kappa(draws.reshape(-1, *counts.shape)), [0.025, 0.975])
    return min(float(low), kappa), max(float(high), kappa)
