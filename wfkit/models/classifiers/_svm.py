"""TF-IDF and a linear SVM, with margins turned into the chance that the top label is right."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from wfkit._errors import InputError
from wfkit.models._protocol import Prediction, runners_up
from wfkit.models.classifiers._terms import (
    Floats,
    Rows,
    Sparse,
    inverse_frequencies,
    term_counters,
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
        self.counters = term_counters(most=_MOST_WEIGHTS // label_count // 2)
        self.counts = [counter.fit_transform(self.texts) for counter in self.counters]

    def folds(self, rows: Rows | None = None) -> Iterator[tuple[Rows, Rows]]:
        """Seeded (rest, fold) pairs that spread each label evenly and keep duplicates together."""
        rows = np.arange(len(self.texts)) if rows is None else rows
        shuffled = np.random.default_rng(0).permutation(rows)
        groups = dict.fromkeys(self.texts[r] for r in sorted(shuffled, key=self.labels.__getitem__))
        dealt = {text: i % FOLDS for i, text in enumerate(groups)}
        fold_of = np.array([dealt[self.texts[row]] for row in rows])
        for fold in range(min(FOLDS, len(groups)) if len(groups) > 1 else 0):
            yield rows[fold_of != fold], rows[fold_of == fold]

    def fit(self, rows: Rows | None = None) -> Svm:
        """An SVM on these rows, calibrated on margins held out from within them."""
        rows = np.arange(len(self.texts)) if rows is None else rows
        held_out, right = [np.zeros((0, 2))], [np.zeros(0, bool)]
        for rest, fold in self.folds(rows):
            trial = Svm(self, rest)
            # The final fit knows every label, so one that this trial never saw is no fair test.
            fold = fold[np.isin(self.labels[fold], trial.labels)]
            if len(fold):
                margins = trial.margins_of([counts[fold] for counts in self.counts])
                held_out.append(lead(margins))
                right.append(trial.labels[margins.argmax(axis=1)] == self.labels[fold])
            if sum(map(len, right)) + len(_PRIOR) >= _ENOUGH_TO_CALIBRATE:
                break
        svm = Svm(self, rows)
        svm.slopes, svm.offset = calibration(np.vstack(held_out), np.concatenate(right))
        return svm


def calibration(leads: Floats, right: Floats) -> tuple[Floats, float]:
    """The slopes and the offset of a logistic curve from held-out `lead`s to being right."""
    cases = np.vstack([_PRIOR, np.c_[leads, right, np.ones(len(right))]])
    # Heavier cases weaken the penalty, whose own argument scikit-learn has renamed.
    curve = LogisticRegression().fit(cases[:, :2], cases[:, 2], sample_weight=30 * cases[:, 3])
    return curve.coef_[0], curve.intercept_[0]


class Svm:
    """A linear SVM on some rows of a corpus, and the curve that gives its confidence."""

    slopes: Floats
    offset: float

    def __init__(self, corpus: Corpus, rows: Rows) -> None:
        self._counters = corpus.counters
        counts = [block[rows] for block in corpus.counts]
        self._idfs = [inverse_frequencies(block) for block in counts]
        self.labels, targets = np.unique(corpus.labels[rows], return_inverse=True)
        self._column = {label.casefold(): i for i, label in enumerate(self.labels)}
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

    def predict(self, margins: Floats, offered: Iterable[str]) -> Prediction | None:
        """The best of the offered labels and the chance that it is right; None if it knows none."""
        known = [label for label in offered if label.casefold() in self._column]
        if not known:
            return None
        among = margins[[self._column[label.casefold()] for label in known]]
        chance = expit(lead(among[None])[0] @ self.slopes + self.offset)
        best = known[int(among.argmax())]
        others = runners_up(zip(known, among.tolist(), strict=True), best)
        return Prediction(best, round(float(chance), 4), "Highest SVM margin.", alternatives=others)


def margins_of(features: Sparse, weights: Floats, bias: Floats) -> Floats:
    # In the weights' own precision, or scipy would convert them all for each ticket.
    return np.asarray(features.astype(weights.dtype) @ weights + bias)


def lead(margins: Floats) -> Floats:
    """For each row, the top margin and its lead over the second."""
    ranked = np.sort(margins, axis=1)
    return np.column_stack([ranked[:, -1], ranked[:, -1] - ranked[:, -min(2, ranked.shape[1])]])
