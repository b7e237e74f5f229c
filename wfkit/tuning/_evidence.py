"""Evidence for each label: from past tickets, and from a language model's answer.

Each kind of evidence is a matrix with a row for each ticket and a column for each label. For the
learning tickets it is held out: no ticket's row depends on its own label.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from wfkit._progress import progress
from wfkit.models.classifiers._past_tickets import PastTickets
from wfkit.models.classifiers._svm import FOLDS, Corpus, Svm, margins_of
from wfkit.models.classifiers._terms import Floats, Rows, inverse_frequencies, tf_idf
from wfkit.tuning._kernel_ridge import KernelRidge, fit_kernel_ridge

Evidence = dict[str, Floats]

SVM = ("svm",)
WORDS = (*SVM, "words_nearest", "words_nearest_3")
EMBEDDINGS = ("ridge", "embeddings_nearest", "embeddings_nearest_3")
ANSWER = ("named", "named_confidence", "confusion")

_NEIGHBOURS = 3
_ROWS_AT_ONCE = 250
_SUREST = 0.999
"""A confidence of 1 has no finite logit, so it counts as this."""


class LocalEvidence(NamedTuple):
    """What the past tickets say about a new one. It calls no language model."""

    past: PastTickets
    svm_weights: Floats
    svm_bias: Floats
    ridge: KernelRidge | None

    def of(self, text: str) -> Evidence:
        features, vectors = self.past.encode([text])
        evidence = {"svm": margins_of(features, self.svm_weights, self.svm_bias)}
        if self.ridge and vectors is not None:
            evidence["ridge"] = self.ridge.margins(vectors)
        return evidence | _nearest(self.past, self.past.similarities(features, vectors))


class HeldOut(NamedTuple):
    """The evidence for some of the past tickets, each as if it were new, and their true labels."""

    evidence: Evidence
    truths: Rows

    def of(self, kept: NDArray[np.bool_]) -> "HeldOut":
        return HeldOut(
            {kind: rows[kept] for kind, rows in self.evidence.items()}, self.truths[kept]
        )


def learn_evidence(past: PastTickets, corpus: Corpus, rows: Rows) -> tuple[LocalEvidence, HeldOut]:
    """Fit on all the past tickets, and give the held-out evidence for `rows` of them."""
    margins = np.zeros((len(past.texts), len(past.labels)))
    with progress("Learning from past tickets", FOLDS + 2) as step:
        for rest, fold in corpus.folds():
            svm = Svm(corpus, rest)
            known = corpus.margins(svm, fold)
            # A label whose only ticket is in this fold ranks last.
            margins[fold] = known.min(axis=1, keepdims=True)
            margins[np.ix_(fold, np.searchsorted(past.labels, svm.labels))] = known
            step.advance()
        svm = Svm(corpus, np.arange(len(past.texts)))
        step.advance()
        held_out, ridge = {"svm": margins[rows]} | _held_out_nearest(past, corpus, rows), None
        if past.vectors is not None:
            ridge, held_out["ridge"] = fit_kernel_ridge(past.vectors, past.targets, rows)
    return LocalEvidence(past, svm.weights, svm.bias, ridge), HeldOut(held_out, past.targets[rows])


def _held_out_nearest(past: PastTickets, corpus: Corpus, rows: Rows) -> Evidence:
    # A new ticket's own rare terms are unknown, so a held-out ticket's must not count either.
    idfs = [inverse_frequencies(counts) * (counts.getnnz(axis=0) > 1) for counts in corpus.counts]
    blocks = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[start : start + _ROWS_AT_ONCE]
        vectors = None if past.vectors is None else past.vectors[block]
        features = tf_idf([counts[block] for counts in corpus.counts], idfs)
        similarities = past.similarities(features, vectors)
        for similarity in similarities.values():
            similarity[np.arange(len(block)), block] = 0
        blocks.append(_nearest(past, similarities))
    return {kind: np.vstack([block[kind] for block in blocks]) for kind in blocks[0]}


def _nearest(past: PastTickets, similarities: dict[str, Floats]) -> Evidence:
    """For each label, the similarity of its nearest ticket and the mean of its nearest three."""
    starts = np.searchsorted(past.targets, np.arange(len(past.labels)))
    evidence: Evidence = {}
    for kind, similarity in similarities.items():
        left, nearest = similarity.clip(0), []
        for _ in range(_NEIGHBOURS):
            nearest.append(np.maximum.reduceat(left, starts, axis=1))
            left[left == nearest[-1][:, past.targets]] = 0
        evidence |= {f"{kind}_nearest": nearest[0], f"{kind}_nearest_3": np.mean(nearest, axis=0)}
    return evidence


def label_numbers(said: Sequence[str | None], labels: Sequence[str]) -> Rows:
    """Each answer's place among the labels. One past the last stands for any other answer."""
    places: dict[str | None, int] = {label: place for place, label in enumerate(labels)}
    return np.array([places.get(label, len(labels)) for label in said], np.intp)


def count_confusions(said: Rows, truths: Rows, label_count: int) -> Floats:
    """For each answer of a language model, how often each label was the true one."""
    counts = np.zeros((label_count + 1, label_count))
    np.add.at(counts, (said, truths), 1)
    return counts


def answer_evidence(
    said: Rows, confidence: Floats, confusions: Floats, truths: Rows | None = None
) -> Evidence:
    """What a language model's answers say. `truths` leaves each out of `confusions`."""
    counts, label_count = confusions[said], confusions.shape[1]
    if truths is not None:
        counts[np.arange(len(said)), truths] -= 1
    named = (said[:, None] == np.arange(label_count)).astype(float)
    # Two made-up answers: one that is right, and one that is spread over all the labels.
    smoothed = counts + named + 1 / label_count
    sureness = logit(np.nan_to_num(confidence, nan=0.5).clip(1 - _SUREST, _SUREST))
    return {
        "named": named,
        "named_confidence": named * sureness[:, None],
        "confusion": np.log(smoothed / smoothed.sum(axis=1, keepdims=True)),
    }
