"""From several kinds of evidence to one label and the chance that it is right.

There are three steps, each with few weights, so that 150 labels need no more tickets than 4:
1. A softmax over the labels, with one weight for each kind of evidence, picks the label.
2. A logistic regression corrects its confidence by how strong that label's evidence is, and by its
   lead. A softmax alone cannot tell that a ticket is unlike all past ones.
3. Each label's confidence is shifted by how reliable that label has been.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from wfkit.models.classifiers._svm import calibration, lead
from wfkit.models.classifiers._terms import Floats, Rows
from wfkit.tuning._evidence import SVM, Evidence

# Penalties on the squared weights of standardised evidence. With few tickets, the last two keep
# the confidence near the softmax's own.
_SOFTMAX_PENALTY, _CORRECTION_PENALTY, _SHIFT_PENALTY = 1.0, 10.0, 3.0


class Opinions(NamedTuple):
    """For each ticket, the number of a label and the confidence in it, which may be NaN."""

    label: Rows
    confidence: Floats


class Combiner(NamedTuple):
    """The weights of the three steps, for these kinds of evidence."""

    kinds: Sequence[str]
    weights: Floats
    correction: Floats
    """For each column of `_leader`'s features."""
    shifts: Floats

    def scores(self, evidence: Evidence) -> Floats:
        return _stacked(evidence, self.kinds) @ self.weights

    def predict(self, evidence: Evidence) -> Opinions:
        label, features = _leader(_stacked(evidence, self.kinds), self.weights)
        return Opinions(label, expit(features @ self.correction + self.shifts[label]))


def fit_combiner(
    evidence: Evidence, kinds: Sequence[str], truths: Rows
) -> tuple[Combiner, Opinions]:
    """The combiner for this held-out evidence, and its opinions on the same tickets."""
    stacked = _stacked(evidence, kinds)
    weights = _fit_softmax(stacked, truths)
    label, features = _leader(stacked, weights)
    right = label == truths
    correction, bias = _fit_correction(features, right)

    # One Newton step for each label. A ticket's own share is left out of its opinion.
    score = features @ correction + bias
    residual, variance = right - expit(score), expit(score) * expit(-score)
    residuals = np.bincount(label, residual, stacked.shape[1])
    variances = np.bincount(label, variance, stacked.shape[1]) + _SHIFT_PENALTY
    held_out = (residuals[label] - residual) / (variances[label] - variance)
    combiner = Combiner(kinds, weights, correction, bias + residuals / variances)
    return combiner, Opinions(label, expit(score + held_out))


def fit_baseline(evidence: Evidence, truths: Rows) -> tuple[Combiner, Opinions]:
    """The SVM alone, with the confidence that the model "baseline" gives it."""
    margins = evidence["svm"]
    slopes, offset = calibration(lead(margins), margins.argmax(axis=1) == truths)
    shifts = np.full(margins.shape[1], offset)
    combiner = Combiner(SVM, np.ones(1), np.array([0, *slopes]), shifts)
    return combiner, combiner.predict(evidence)


def _stacked(evidence: Evidence, kinds: Sequence[str]) -> Floats:
    """By ticket, label and kind."""
    return np.stack([evidence[kind] for kind in kinds], axis=2)


def _leader(stacked: Floats, weights: Floats) -> tuple[Rows, Floats]:
    """The best label, and as features: its log odds, its evidence, and its lead in each kind."""
    tickets, scores = np.arange(len(stacked)), stacked @ weights
    label = scores.argmax(axis=1)
    others = np.arange(stacked.shape[1]) != label[:, None]
    log_odds = scores[tickets, label] - np.logaddexp.reduce(np.where(others, scores, -np.inf), 1)
    own = stacked[tickets, label]
    leads = own - stacked.max(axis=1, where=others[:, :, None], initial=-np.inf)
    return label, np.column_stack([log_odds, own, leads])


def _fit_softmax(stacked: Floats, truths: Rows) -> Floats:
    centred = stacked - stacked.mean(axis=1, keepdims=True)
    scale = np.sqrt(np.square(centred).mean(axis=(0, 1))) + 1e-6
    standard = centred / scale
    of_truths = standard[np.arange(len(truths)), truths].sum(axis=0)
    flat = standard.reshape(-1, len(scale))

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = (flat @ weights).reshape(stacked.shape[:2])
        highest = scores.max(axis=1, keepdims=True)
        odds = np.exp(scores - highest)
        total = odds.sum(axis=1, keepdims=True)
        value = (np.log(total) + highest).sum() - of_truths @ weights
        slope = (odds / total).ravel() @ flat - of_truths
        return value + _SOFTMAX_PENALTY * weights @ weights / 2, slope + _SOFTMAX_PENALTY * weights

    return np.asarray(minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B").x / scale)


def _fit_correction(features: Floats, right: Floats) -> tuple[Floats, float]:
    """Weights and a bias. They are drawn towards the log odds alone, which is the first feature."""
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    standard = np.column_stack([(features - mean) / scale, np.ones(len(features))])

    def loss(weights: Floats) -> tuple[float, Floats]:
        score = features[:, 0] + standard @ weights
        value = np.logaddexp(0, score).sum() - score @ right
        slope = (expit(score) - right) @ standard
        penalty = _CORRECTION_PENALTY * weights
        return value + penalty @ weights / 2, slope + penalty

    fitted = minimize(loss, np.zeros(standard.shape[1]), jac=True, method="L-BFGS-B").x
    weights = fitted[:-1] / scale
    bias = float(fitted[-1] - weights @ mean)
    weights[0] += 1
    return weights, bias
