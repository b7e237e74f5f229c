"""Thresholds by label: an order of (label, confidence) cells, learnt on some of the tickets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

_STEPS = 20
_OFFSET_VARIANCE = 1.0
"""Of the prior on a label's log odds of error. It draws a rare label towards all the others."""
_UNSHRUNK = 10.0
"""Scaling a feature up frees it from that prior."""


class Gated(NamedTuple):
    """What a ticket brought to the gate."""

    label: str
    score: float
    wrong: bool


def nested_thresholds(
    tuning: Sequence[Gated], testing: Sequence[Gated], labels: Iterable[str]
) -> list[Mapping[str, float]]:
    """Mappings that each pass about 5% more of the `testing` tickets, whose errors go unread."""
    if not testing:
        return []
    names = sorted({*labels, *(g.label for g in (*tuning, *testing))})
    code = {name: number for number, name in enumerate(names)}
    values, counts = np.unique([g.score for g in (*tuning, *testing)], return_counts=True)
    # By rank, so that it does not matter how a model spreads its confidences.
    sureness = ndtri((counts.cumsum() - counts / 2) / counts.sum())

    def cells(tickets: Sequence[Gated]) -> tuple[list[int], list[int]]:
        places = np.searchsorted(values, [g.score for g in tickets]).tolist()
        return [code[g.label] for g in tickets], places

    slope, offsets = -1.0, np.zeros(len(names))
    if len({g.wrong for g in tuning}) == 2:
        from sklearn.linear_model import LogisticRegression

        codes, places = cells(tuning)
        by_label = sparse.eye(len(names), format="csr")[codes]
        features = sparse.hstack([_UNSHRUNK * sureness[places, None], by_label], format="csr")
        # Lighter cases strengthen the penalty, whose own argument scikit-learn has renamed.
        fit = LogisticRegression(max_iter=1000).fit(
            features, [g.wrong for g in tuning], np.full(len(tuning), _OFFSET_VARIANCE)
        )
        weights = fit.coef_[0]
        # Within a label, more confidence must never count as more risk.
        slope, offsets = min(_UNSHRUNK * weights[0], -0.01), weights[1:]
    codes, places = cells(testing)
    risks = np.sort(offsets[codes] + slope * sureness[places])
    levels = np.unique(
        risks[np.ceil(np.arange(1, _STEPS + 1) * len(risks) / _STEPS - 1).astype(int)]
    )
    lowest = (np.searchsorted(-slope * sureness, offsets - level - 1e-9) for level in levels)
    return [
        {name: float(values[i]) for name, i in zip(names, row, strict=True) if i < len(values)}
        for row in lowest
    ]
