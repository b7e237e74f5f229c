"""How the latest runs differ from the tickets of tuning. None of this needs a label."""

from collections.abc import Mapping, Sequence
from math import exp
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, fisher_exact

from wfkit.engine._policy import Policy

LATEST_RUNS = 500
_LEVEL = 0.001
"""Strict, because the signs are looked at daily and each look has this chance to mislead."""
_FEWEST_EXPECTED = 5


class EarlySign(NamedTuple):
    """A figure at tuning and now, with the p-value of the change."""

    sign: str
    then: float
    now: float
    p_change: float


def early_signs(policy: Policy, runs: pd.DataFrame) -> pd.DataFrame:
    """`runs` has the columns `automatic`, `predicted` and `confidence`."""
    signs, size = [], policy.observed.get("n")
    labels, scores = runs["predicted"].dropna(), runs["confidence"].dropna()
    if size and len(runs):
        signs.append(_automatic_share(policy.observed.get("auto_rate") or 0, size, runs))
    reference = policy._reference or {}
    if reference.get("labels") and len(labels):
        signs.append(_label_mix(reference["labels"], labels))
    if size and reference.get("confidence") and len(scores):
        signs.append(_confidences(reference["confidence"], size, scores))
    table = pd.DataFrame(signs, columns=list(EarlySign._fields)).set_index("sign")
    return table.assign(changed=table["p_change"] <= _LEVEL)


def _automatic_share(share: float, size: int, runs: pd.DataFrame) -> EarlySign:
    then, now = round(share * size), int(runs["automatic"].sum())
    test = fisher_exact([[then, size - then], [now, len(runs) - now]])
    return EarlySign("automatic share", share, now / len(runs), test.pvalue)


def _label_mix(reference: Mapping[str, int], labels: "pd.Series[str]") -> EarlySign:
    """The test is of the whole mix. The figures are of the label whose share moved most."""
    counts = pd.DataFrame({"then": pd.Series(reference), "now": labels.value_counts()}).fillna(0)
    shares = counts / counts.sum()
    label = str((shares["now"] - shares["then"]).abs().idxmax())
    # The test needs a few expected tickets in each cell, so rare labels are pooled.
    is_rare = counts.sum(axis=1) * counts.sum().min() / counts.sum().sum() < _FEWEST_EXPECTED
    cells = np.vstack([counts[~is_rare], counts[is_rare].sum()])
    test = chi2_contingency(cells[cells.any(axis=1)])
    name = f"label mix (share of {label})"
    return EarlySign(name, shares["then"][label], shares["now"][label], test.pvalue)


def _confidences(quantiles: Sequence[float], size: int, scores: "pd.Series[float]") -> EarlySign:
    """A Kolmogorov-Smirnov test at the stored quantiles, which allows for tied confidences.

    The figures are of the quantile that moved most.
    """
    shares, ordered = np.linspace(0, 1, len(quantiles)), np.sort(scores)
    under = np.searchsorted(ordered, quantiles, "left") / len(ordered)
    up_to = np.searchsorted(ordered, quantiles, "right") / len(ordered)
    gaps = np.maximum(under - shares, shares - up_to).clip(0)
    at, weight = int(gaps.argmax()), size * len(ordered) / (size + len(ordered))
    p_value = min(1, 2 * exp(-2 * gaps[at] ** 2 * weight))
    now = np.clip(shares[at], under[at], up_to[at])
    name = f"confidence (share under {quantiles[at]:.4g})"
    return EarlySign(name, float(shares[at]), float(now), p_value)
