"""TF-IDF over words, pairs of words and runs of characters, for English and Chinese alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from wfkit.tickets._duplicates import HAN

Floats = NDArray[Any]
Rows = NDArray[np.intp]
Sparse = Any


def term_counters(
    vocabularies: Sequence[Sequence[str] | None] = (None, None), most: int | None = None
) -> list[Any]:
    """One for words and one for characters. Each keeps its `most` commonest terms."""
    words, characters = ({"vocabulary": known, "max_features": most} for known in vocabularies)
    return [
        CountVectorizer(token_pattern=rf"[^\W{HAN}]+|\S", ngram_range=(1, 2), **words),
        CountVectorizer(analyzer="char_wb", ngram_range=(1, 4), **characters),
    ]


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
