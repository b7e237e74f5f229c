"""TF-IDF and a linear SVM, with margins turned into the chance that the top label is right."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from wfkit.tickets._duplicates import HAN, normalise

Margins = NDArray[np.float64]
_Rows = NDArray[np.intp]

_FOLDS = 5
_ENOUGH_TO_CALIBRATE = 1500
# Made-up cases of (top margin, lead over the second, right, weight). They keep the calibration
# rising and away from 0 and 1 when held-out tickets are few, all right or all wrong.
_PRIOR = np.array([[-1, 0, 0, 0.9], [-1, 0, 1, 0.1], [1, 2, 0, 0.05], [1, 2, 1, 0.95]])


class Corpus:
    """Labelled tickets whose terms are counted once, for any number of fits on some of them."""

    def __init__(self, tickets: pd.DataFrame) -> None:
        self.texts = [normalise(text) for text in tickets["text"]]
        self.labels = np.array(tickets["label"].tolist(), dtype=object)
        self.counters = [
            CountVectorizer(token_pattern=rf"[^\W{HAN}]+|\S", ngram_range=(1, 2)),
            CountVectorizer(analyzer="char_wb", ngram_range=(1, 4)),
        ]
        self.counts = [counter.fit_transform(self.texts) for counter in self.counters]

    def folds(self, rows: _Rows | None = None) -> Iterator[tuple[_Rows, _Rows]]:
        """Seeded (rest, fold) pairs that spread each label evenly and keep duplicates together."""
        rows = np.arange(len(self.texts)) if rows is None else rows
        shuffled = np.random.default_rng(0).permutation(rows)
        groups = dict.fromkeys(self.texts[r] for r in sorted(shuffled, key=self.labels.__getitem__))
        dealt = {text: i % _FOLDS for i, text in enumerate(groups)}
        fold_of = np.array([dealt[self.texts[row]] for row in rows])
        for fold in range(min(_FOLDS, len(groups)) if len(groups) > 1 else 0):
            yield rows[fold_of != fold], rows[fold_of == fold]

    def fit(self, rows: _Rows | None = None) -> Svm:
        """An SVM on these rows, calibrated on margins held out from within them."""
        rows = np.arange(len(self.texts)) if rows is None else rows
        cases = _PRIOR
        for rest, fold in self.folds(rows):
            trial = Svm(self, rest)
            # The final fit knows every label, so one that this trial never saw is no fair test.
            fold = fold[np.isin(self.labels[fold], trial.labels)]
            if len(fold):
                margins = trial.margins_of([counts[fold] for counts in self.counts])
                right = trial.labels[margins.argmax(axis=1)] == self.labels[fold]
                cases = np.vstack([cases, np.c_[_lead(margins), right, np.ones(len(fold))]])
            if len(cases) >= _ENOUGH_TO_CALIBRATE:
                break
        # Heavier cases weaken the penalty, whose own argument scikit-learn has renamed.
        curve = LogisticRegression().fit(cases[:, :2], cases[:, 2], sample_weight=30 * cases[:, 3])
        svm = Svm(self, rows)
        svm.slopes, svm.offset = curve.coef_[0], curve.intercept_[0]
        return svm


class Svm:
    """A linear SVM on some rows of a corpus, and the curve that gives its confidence."""

    slopes: NDArray[np.float64]
    offset: float

    def __init__(self, corpus: Corpus, rows: _Rows) -> None:
        self._counters = corpus.counters
        counts = [block[rows] for block in corpus.counts]
        # Only terms of its own rows, as if the other rows had never been counted.
        self._terms = [np.flatnonzero(block.getnnz(axis=0)) for block in counts]
        self._scalers = [
            TfidfTransformer(sublinear_tf=True).fit(block[:, terms])
            for block, terms in zip(counts, self._terms, strict=True)
        ]
        self.labels, targets = np.unique(corpus.labels[rows], return_inverse=True)
        self._column = {label.casefold(): i for i, label in enumerate(self.labels)}
        features = self._features(counts)
        self._weights, self._bias = np.zeros((features.shape[1], 1)), np.zeros(1)
        if len(self.labels) > 1:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                fit = LinearSVC(random_state=0, tol=1e-2).fit(features, targets)
            sides = [-1, 1] if len(self.labels) == 2 else 1
            self._weights = np.ascontiguousarray(fit.coef_.T * sides)
            self._bias = fit.intercept_ * sides

    def _features(self, counts: list[Any]) -> Any:
        blocks = zip(counts, self._terms, self._scalers, strict=True)
        return sparse.hstack([s.transform(c[:, terms]) for c, terms, s in blocks], format="csr")

    def margins_of(self, counts: list[Any]) -> Margins:
        return np.asarray(self._features(counts) @ self._weights + self._bias)

    def margins(self, texts: list[str]) -> Margins:
        """A row for each normalised text, a column for each label."""
        return self.margins_of([counter.transform(texts) for counter in self._counters])

    def best(self, margins: Margins, offered: Iterable[str]) -> tuple[str, float] | None:
        """The best of the offered labels and the chance that it is right; None if it knows none."""
        known = [label for label in offered if label.casefold() in self._column]
        if not known:
            return None
        among = margins[[self._column[label.casefold()] for label in known]]
        chance = expit(_lead(among[None])[0] @ self.slopes + self.offset)
        return known[int(among.argmax())], float(chance)


def _lead(margins: Margins) -> Margins:
    """For each row, the top margin and its lead over the second."""
    ranked = np.sort(margins, axis=1)
    return np.column_stack([ranked[:, -1], ranked[:, -1] - ranked[:, -min(2, ranked.shape[1])]])
