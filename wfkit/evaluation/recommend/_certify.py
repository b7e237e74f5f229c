"""`certify`: a threshold with a guarantee, for a bare classifier."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wfkit._errors import InputError
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._recommendation import Recommendation, recommendation
from wfkit.evaluation.recommend._threshold_tests import Curve


def certify(
    confidence: ArrayLike, correct: ArrayLike, max_error: float = 0.05, delta: float = 0.05
) -> Recommendation:
    """The lowest threshold at which a classifier's error is certified to be within `max_error`.

    The promise fails with probability `delta` at most. Give one entry per distinct ticket. A
    missing confidence is never automated.
    """
    goal = Goal(max_error, delta)
    try:
        scores, right = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=float)
    except (ValueError, TypeError) as error:
        raise InputError(f"confidence and correct must hold numbers: {error}.") from None
    if scores.ndim != 1 or scores.shape != right.shape or not np.isin(right, (0, 1)).all():
        raise InputError(
            "confidence and correct must be flat and equally long, and correct must hold only "
            f"True and False. Their shapes are {scores.shape} and {right.shape}."
        )
    known = ~np.isnan(scores)
    values, group = np.unique(scores[known], return_inverse=True)
    auto, wrong = (
        np.bincount(rows, minlength=len(values))[::-1].cumsum()
        for rows in (group, group[right[known] == 0])
    )
    advice = recommendation([Curve(values[::-1].tolist(), auto, wrong, {})], len(scores), goal)
    return replace(advice, _opinions=pd.DataFrame({"confidence": scores, "correct": right == 1}))
