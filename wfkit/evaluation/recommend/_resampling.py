"""What a test would find on other samples of tickets like these.

A curve sorts its tickets into cells: those that each lower threshold adds, right or wrong, and
those that none automates. Resampling the tickets is drawing again from those cells.
"""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]
Shares = NDArray[np.float64]
"""By draw: the right cells, then the wrong ones, then the rest."""

DRAWS = 400


def observed_shares(auto: Counts, wrong: Counts, n: int) -> Shares:
    """The same in every draw, as for a bootstrap."""
    cells = _cells(auto, wrong, n)
    return np.tile(cells / cells.sum(), (DRAWS, 1))


def plausible_shares(
    auto: Counts, wrong: Counts, n: int, prior: float, random: np.random.Generator
) -> Shares:
    """Draws of what the true shares may be, given these counts: a Bayesian bootstrap.

    `prior` wrong tickets and as many right ones are spread over the cells, so none is flawless.
    """
    cells = _cells(auto, wrong, n)
    made_up = prior * np.diff(auto, prepend=0).clip(0) / n
    weights = random.gamma(cells + np.r_[made_up, made_up, 0], size=(DRAWS, len(cells)))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def sample_counts(shares: Shares, n: int, random: np.random.Generator) -> tuple[Counts, Counts]:
    """For each draw and threshold, the automatic and the wrong ones among `n` new tickets."""
    auto, wrong = cumulative(random.multinomial(n, shares).astype(float))
    return auto.astype(int), wrong.astype(int)


def cumulative(cells: Shares) -> tuple[Shares, Shares]:
    """From cells back to curves: all that is automatic at each threshold, and all that is wrong."""
    right, wrong = (half.cumsum(axis=1) for half in np.split(cells[:, :-1], 2, axis=1))
    return right + wrong, wrong


def _cells(auto: Counts, wrong: Counts, n: int) -> Shares:
    # In a workflow with several gates, a lower threshold may automate fewer tickets.
    added = [np.diff(counts, prepend=0).clip(0) for counts in (auto - wrong, wrong)]
    return np.concatenate([*added, [n - auto[-1]]], dtype=float)
