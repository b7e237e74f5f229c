"""Kernel ridge regression from embeddings to labels, with exact leave-one-out margins."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from wfkit.models.classifiers._terms import Floats, Rows

_RIDGE = 0.1
_JITTER = 1e-6
"""Keeps the equations solvable when two tickets have one vector."""
_MOST_CENTRES = 4000
"""With more tickets, a sample of them spans the fit (Nyström), so that memory stays bounded."""
_ROWS_AT_ONCE = 2000


class KernelRidge(NamedTuple):
    """A margin for each label, as a weighted sum of a vector's kernel with each centre."""

    centres: Floats
    weights: Floats

    def margins(self, vectors: Floats) -> Floats:
        return _kernel(vectors, self.centres) @ self.weights


def fit_kernel_ridge(vectors: Floats, targets: Rows, rows: Rows) -> tuple[KernelRidge, Floats]:
    """The fit on all vectors, and the margins that each of `rows` gets when it is left out."""
    centres = vectors[np.random.default_rng(0).permutation(len(vectors))[:_MOST_CENTRES]]
    one_hot = np.eye(targets.max() + 1)
    gram = _RIDGE * _kernel(centres, centres) + _JITTER * np.eye(len(centres))
    moments = np.zeros((len(centres), len(one_hot)))
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        kernel = _kernel(vectors[block], centres)
        gram += kernel.T @ kernel
        moments += kernel.T @ one_hot[targets[block]]
    lower = linalg.cholesky(gram, lower=True, overwrite_a=True)
    fit = KernelRidge(centres, linalg.cho_solve((lower, True), moments))

    kernel = _kernel(vectors[rows], centres)
    leverage = np.square(linalg.solve_triangular(lower, kernel.T, lower=True)).sum(axis=0)[:, None]
    return fit, (kernel @ fit.weights - leverage * one_hot[targets[rows]]) / (1 - leverage)


def _kernel(vectors: Floats, centres: Floats) -> Floats:
    """A Gaussian kernel, written with the cosine since the vectors have length 1."""
    return np.asarray(np.exp(2 * (vectors @ centres.T - 1)))
