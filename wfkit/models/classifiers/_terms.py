"""TF-IDF over words, pairs of words and runs of characters, for English and Chinese alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wfkit.tickets._duplicates import HAN

Floats = NDArray[Any]
Rows = NDArray[np.intp]
Sparse = Any


def term_counters(vocabularies: Sequence[Sequence[str] | None] = (None, None)) -> list[Any]:
    """One for words and one for characters."""
    from sklearn.feature_extraction.text import CountVectorizer

    words, characters = vocabularies
    return [
        CountVectorizer(token_pattern=rf"[^\W{HAN}]+|\S", ngram_range=(1, 2), vocabulary=words),
        CountVectorizer(analyzer="char_wb", ngram_range=(1, 4), vocabulary=characters),
    ]


def count_terms(texts: Sequence[str], most: int) -> tuple[list[Any], list[Sparse]]:
    """Counters that know the `most` commonest terms of each kind, and their counts in each text."""
    from sklearn.feature_extraction.text import CountVectorizer

    words, characters = term_counters()
    # A run of characters lies within a word, so each distinct word need be taken apart only once.
    splitter = CountVectorizer(analyzer=str.split)
    occurrences = splitter.fit_transform(texts)
    runs = occurrences @ characters.fit_transform(splitter.get_feature_names_out())
    vocabularies, counts = [], []
    for counter, block in ((words, words.fit_transform(texts)), (characters, runs)):
        commonest = np.sort(np.argsort(-np.ravel(block.sum(axis=0)))[:most])
        vocabularies.append(counter.get_feature_names_out()[commonest])
        counts.append(block[:, commonest])
    return term_counters(vocabularies), counts


def inverse_frequencies(counts: Sparse) -> Floats:
    """Smoothed. A term that none of these texts holds gets 0, as if it had never been counted."""
    texts = counts.getnnz(axis=0)
    return np.where(texts > 0, np.log((1 + counts.shape[0]) / (1 + texts)) + 1, 0.0)


def tf_idf(counts: Sequence[Sparse], idfs: Sequence[Floats]) -> Sparse:
    """Each counter's terms side by side. In each row, each counter's part has length 1."""
    blocks = []
    for block, idf in zip(counts, idfs, strict=True):
        values = (np.log(block.data) + 1) * idf[block.indices]
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        values /= np.sqrt(np.bincount(rows, values**2)).clip(1e-12)[rows]
        blocks.append(sparse.csr_matrix((values, block.indices, block.indptr), block.shape))
    features = sparse.hstack(blocks, format="csr")
    features.eliminate_zeros()
    return features
