"""Cross-fitting: each ticket gets its margins and its confidence from fits that never saw it.

The tickets are dealt into five folds, and an SVM on four of them scores the fifth. A ticket's
calibration curve is fitted on other tickets of its own fold, as that same SVM scores them. Where
those are too few, it also takes other folds, each scored by an SVM that left out both folds.
The other folds' own margins would not do, since their SVMs have learnt from this ticket.
"""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import pandas as pd

from wfkit._progress import progress
from wfkit.models._digest import digest
from wfkit.models.classifiers._score_files import read_arrays, write_arrays
from wfkit.models.classifiers._svm import Corpus, HeldOutMargins, Scores, Svm, calibration_on
from wfkit.models.classifiers._terms import Floats, Rows

_FORMAT = 1
"""Raise it with any change to the terms, the SVM or the calibration: it is in the stored key."""
_ENOUGH_TO_CALIBRATE = 800
"""A curve has three numbers. More tickets than this improve it too little to fit more SVMs."""
_REFITTING = Lock()


class _OutOfFold(NamedTuple):
    """A row for each text, which is all that a rerun needs."""

    folds: Rows
    margins: Floats
    """A column for each label. NaN if the fold's SVM has seen no ticket of that label."""
    curves: Floats


class CrossFit:
    """The scores of the tickets under evaluation. With a `folder`, they are kept for a rerun."""

    def __init__(self, texts: Sequence[str], labels: Sequence[str], folder: Path | None) -> None:
        """`texts` are normalised. An unlabelled ticket has the label ""."""
        labelled = [(text, label) for text, label in zip(texts, labels, strict=True) if label]
        self._tickets = pd.DataFrame(labelled, columns=["text", "label"], dtype=object)
        own_texts, own_labels = self._tickets["text"].tolist(), self._tickets["label"].tolist()
        unlabelled = sorted(set(texts) - set(own_texts))
        self.labels = tuple(sorted(set(own_labels)))
        self.fingerprint = digest([own_texts, own_labels])
        self._rows = {text: row for row, text in enumerate([*own_texts, *unlabelled])}
        self._svms: list[Svm] = []
        libraries = [version(name) for name in ("numpy", "scipy", "scikit-learn")]
        key = digest([libraries, self.fingerprint, unlabelled])
        file = folder and folder / f"{_FORMAT}-{key}.npz"
        if file and (stored := read_arrays(file, _OutOfFold._fields)):
            self._out_of_fold = _OutOfFold(*stored)
        else:
            self._out_of_fold = self._fit(unlabelled)
            if file:
                write_arrays(file, self._out_of_fold._asdict())

    def scores(self, ticket_text: str, text: str) -> Scores | None:
        """Of `text`, which the workflow made from the ticket. None for an unknown ticket."""
        if (row := self._rows.get(ticket_text)) is None:
            return None
        folds, margins, curves = self._out_of_fold
        if text == ticket_text:
            return Scores(margins[row], curves[row])
        svm = self._fold_svms()[folds[row]]
        return Scores(self._by_label(svm, svm.margins([text]))[0], curves[row])

    def _fold_svms(self) -> list[Svm]:
        """They are too large to store, so a rerun that needs them fits them again."""
        with _REFITTING:
            if not self._svms:
                with progress("Fitting the baseline"):
                    corpus = Corpus(self._tickets)
                    folds = self._out_of_fold.folds[: len(corpus.texts)]
                    rests = (np.flatnonzero(folds != fold) for fold in np.unique(folds))
                    self._svms = [Svm(corpus, rest) for rest in rests]
            return self._svms

    def _by_label(self, svm: Svm, margins: Floats) -> Floats:
        spread = np.full((len(margins), len(self.labels)), np.nan, np.float32)
        spread[:, np.isin(np.array(self.labels, object), svm.labels)] = margins
        return spread

    def _fit(self, unlabelled: list[str]) -> _OutOfFold:
        known, size = len(self._tickets), len(self._tickets) + len(unlabelled)
        found = _OutOfFold(
            np.zeros(size, np.intp),
            np.zeros((size, len(self.labels)), np.float32),
            np.zeros((size, 3)),
        )
        with progress("Fitting the baseline") as step:
            corpus = Corpus(self._tickets)
            rests, folds = zip(*corpus.folds(), strict=True)
            pairs = _pairs_to_leave_out(folds)
            step.total = len(pairs) + len(folds)
            trials: list[list[HeldOutMargins]] = [[] for _ in folds]
            for first, second in pairs:
                svm = Svm(corpus, np.intersect1d(rests[first], rests[second]))
                trials[first].append(corpus.trial(svm, folds[second]))
                trials[second].append(corpus.trial(svm, folds[first]))
                step.advance()
            for number, (rest, fold) in enumerate(zip(rests, folds, strict=True)):
                svm = Svm(corpus, rest)
                self._svms.append(svm)
                margins = corpus.margins(svm, fold)
                found.folds[fold], found.margins[fold] = number, self._by_label(svm, margins)
                own = HeldOutMargins.of(svm, margins, corpus.labels[fold])
                for others, part in list(corpus.folds(fold)) or [(fold[:0], fold)]:
                    curve = calibration_on([own.among(np.isin(fold, others)), *trials[number]])
                    found.curves[part] = curve
                step.advance()
            if unlabelled:  # No fold has seen their text, so the last one may score them.
                found.folds[known:], found.curves[known:] = number, curve
                found.margins[known:] = self._by_label(svm, svm.margins(unlabelled))
        return found


def _pairs_to_leave_out(folds: Sequence[Rows]) -> list[tuple[int, int]]:
    """Few pairs of folds that give each fold enough tickets to calibrate on. Each serves both."""
    count = len(folds)
    if count < 3:
        return []
    tickets = [len(fold) * (count - 1) // count for fold in folds]
    pairs: list[tuple[int, int]] = []
    for distance in range(1, count // 2 + 1):
        for first in range(count):
            second = (first + distance) % count
            if tickets[first] < _ENOUGH_TO_CALIBRATE and (second, first) not in pairs:
                pairs.append((first, second))
                tickets[first] += len(folds[second])
                tickets[second] += len(folds[first])
    return pairs
