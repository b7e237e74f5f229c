"""TF-IDF and a linear SVM, with margins turned into the chance that the top label is right.

scikit-learn is imported where it is used: that takes a second, and a rerun does without it.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from wfkit._errors import InputError
from wfkit._progress import progress
from wfkit.models.classifiers._terms import (
    Floats,
    Rows,
    Sparse,
    count_terms,
    inverse_frequencies,
    tf_idf,
)
from wfkit.tickets._duplicates import normalise

FOLDS = 5
_ENOUGH_TO_CALIBRATE = 1500
_MOST_WEIGHTS = 30_000_000
"""An SVM has a weight for each term and label. Past this, the rarest terms are left out."""
_MOST_LABELS = 1000
# Made-up cases of (top margin, lead over the second, right, weight). They keep the calibration
# rising and away from 0 and 1 when held-out tickets are few, all right or all wrong.
_PRIOR = np.array([[-1, 0, 0, 0.9], [-1, 0, 1, 0.1], [1, 2, 0, 0.05], [1, 2, 1, 0.95]])


class Corpus:
    """Labelled tickets whose terms are counted once, for any number of fits on some of them."""

    def __init__(self, tickets: pd.DataFrame) -> None:
        self.texts = [normalise(text) for text in tickets["text"]]
        self.labels = np.array(tickets["label"].tolist(), dtype=object)
        label_count = len(set(self.labels))
        if label_count > _MOST_LABELS:
            raise InputError(
                f"The tickets have {label_count:,} labels, and learning from words takes at most "
                f"{_MOST_LABELS:,}. Group the labels, or use --model embed:NAME."
            )
        with progress("Counting words"):
            self.counters, self.counts = count_terms(self.texts, _MOST_WEIGHTS // label_count // 2)

    def folds(self, rows: Rows | None = None) -> Iterator[tuple[Rows, Rows]]:
        """Seeded (rest, fold) pairs that spread each label evenly and keep duplicates together."""
        rows = np.arange(len(self.texts)) if rows is None else rows
        shuffled = np.random.default_rng(0).permutation(rows)
        groups = dict.fromkeys(self.texts[r] for r in sorted(shuffled, key=self.labels.__getitem__))
        dealt = {text: i % FOLDS for i, text in enumerate(groups)}
        fold_of = np.array([dealt[self.texts[row]] for row in rows])
        for fold in range(min(FOLDS, len(groups)) if len(groups) > 1 else 0):
            yield rows[fold_of != fold], rows[fold_of == fold]

    def margins(self, svm: Svm, rows: Rows) -> Floats:
        return svm.margins_of([counts[rows] for counts in self.counts])

    def trial(self, svm: Svm, rows: Rows) -> HeldOutMargins:
        """To calibrate an SVM that has seen more, so a label that this one lacks is no test."""
        trial = HeldOutMargins.of(svm, self.margins(svm, rows), self.labels[rows])
        return trial.among(np.isin(self.labels[rows], svm.labels))

    def fit(self) -> tuple[Svm, Floats]:
        """An SVM on all the tickets, and its curve, from margins that were held out."""
        trials: list[HeldOutMargins] = []
        with progress("Fitting the baseline"):
            for rest, fold in self.folds():
                trials.append(self.trial(Svm(self, rest), fold))
                if sum(len(trial.right) for trial in trials) + len(_PRIOR) >= _ENOUGH_TO_CALIBRATE:
                    break
            return Svm(self, np.arange(len(self.texts))), calibration_on(trials)


class HeldOutMargins(NamedTuple):
    """How an SVM did on tickets that it never saw: the `lead` of each, and whether it was right."""

    leads: Floats
    right: Floats

    @classmethod
    def of(cls, svm: Svm, margins: Floats, truths: Floats) -> HeldOutMargins:
        return cls(lead(margins), svm.labels[margins.argmax(axis=1)] == truths)

    def among(self, kept: Floats) -> HeldOutMargins:
        return HeldOutMargins(self.leads[kept], self.right[kept])


class Scores(NamedTuple):
    """One text's margin for each label, and the curve that makes a confidence of them."""

    margins: Floats
    curve: Floats

    def confidence(self, top: float, second: float) -> float:
        of_top, of_lead, offset = self.curve.tolist()
        return float(expit(of_top * top + of_lead * (top - second) + offset))


def calibration(leads: Floats, right: Floats) -> tuple[Floats, float]:
    """The slopes and the offset of a logistic curve from held-out `lead`s to being right."""
    from sklearn.linear_model import LogisticRegression

    cases = np.vstack([_PRIOR, np.c_[leads, right, np.ones(len(right))]])
    # Heavier cases weaken the penalty, whose own argument scikit-learn has renamed.
    curve = LogisticRegression().fit(cases[:, :2], cases[:, 2], sample_weight=30 * cases[:, 3])
    return curve.coef_[0], curve.intercept_[0]


def calibration_on(trials: Sequence[HeldOutMargins]) -> Floats:
    """The curve, as its two slopes and its offset."""
    leads = np.vstack([np.zeros((0, 2)), *(trial.leads for trial in trials)])
    right = np.concatenate([np.zeros(0, bool), *(trial.right for trial in trials)])
    return np.append(*calibration(leads, right))


class Svm:
    """A linear SVM on some rows of a corpus."""

    def __init__(self, corpus: Corpus, rows: Rows) -> None:
        from sklearn.svm import LinearSVC

        self._counters = corpus.counters
        counts = [block[rows] for block in corpus.counts]
        self._idfs = [inverse_frequencies(block) for block in counts]
        self.labels, targets = np.unique(corpus.labels[rows], return_inverse=True)
        features = tf_idf(counts, self._idfs)
        self.weights, self.bias = np.zeros((features.shape[1], 1)), np.zeros(1)
        if len(self.labels) > 1:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                fit = LinearSVC(random_state=0, tol=1e-2).fit(features, targets)
            sides = [-1, 1] if len(self.labels) == 2 else 1
            self.weights = np.ascontiguousarray(fit.coef_.T * sides, np.float32)
            self.bias = fit.intercept_ * sides

    def margins_of(self, counts: list[Sparse]) -> Floats:
        return margins_of(tf_idf(counts, self._idfs), self.weights, self.bias)

    def margins(self, texts: list[str]) -> Floats:
        """A row for each normalised text, a column for each label."""
        return self.margins_of([counter.transform(texts) for counter in self._counters])


def margins_of(features: Sparse, weights: Floats, bias: Floats) -> Floats:
    # In the weights' own precision, or scipy would convert them all for each ticket.
    return np.asarray(features.astype(weights.dtype) @ weights + bias)


def lead(margins: Floats) -> Floats:
    """For each row, the top margin and its lead over the second."""
    ranked = np.sort(margins, axis=1)
    return np.column_stack([ranked[:, -1], ranked[:, -1] - ranked[:, -min(2, ranked.shape[1])]])
