"""Labelled past tickets, and how similar a new ticket is to each of them."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from wfkit._progress import progress
from wfkit.models._digest import digest
from wfkit.models.classifiers._embeddings import Embeddings
from wfkit.models.classifiers._svm import Corpus
from wfkit.models.classifiers._terms import Floats, Rows, Sparse, inverse_frequencies, tf_idf
from wfkit.tickets._duplicates import normalise, one_of_each
from wfkit.tickets._mask import mask


class PastTickets:
    """Distinct tickets in the order of their labels, with their terms and any embeddings."""

    def __init__(
        self,
        texts: Sequence[str],
        labels: Sequence[str],
        counters: Sequence[Any],
        embeddings: Embeddings | None = None,
        vectors: Floats | None = None,
        counts: Sequence[Sparse] | None = None,
    ) -> None:
        """`counters` know their terms. `vectors` and `counts` are made here unless given."""
        self.texts, self.counters, self.embeddings = list(texts), counters, embeddings
        self.labels = sorted(set(labels))
        self.targets = np.searchsorted(np.array(self.labels, object), np.array(labels, object))
        self._rows: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            self._rows.setdefault(_key(text), []).append(row)
        counts = counts or self._counts(texts)
        self._idfs = [inverse_frequencies(block) for block in counts]
        self._by_term = tf_idf(counts, self._idfs).T.tocsr()
        self.vectors = self._vectors(texts) if vectors is None else vectors

    def encode(self, texts: Sequence[str]) -> tuple[Sparse, Floats | None]:
        """Their TF-IDF features and their embeddings."""
        return tf_idf(self._counts(texts), self._idfs), self._vectors(texts)

    def similarities(self, features: Sparse, vectors: Floats | None) -> dict[str, Floats]:
        """The cosine with each past ticket, by "words" and by any "embeddings"."""
        found = {"words": (features @ self._by_term).toarray() / len(self.counters)}
        if vectors is not None and self.vectors is not None:
            found["embeddings"] = vectors @ self.vectors.T
        return found

    def holds(self, text: str) -> bool:
        own = normalise(text)
        return any(normalise(self.texts[row]) == own for row in self._rows.get(_key(text), ()))

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.texts, self.labels, self.targets.tolist()])

    def ranked(self, text: str, own_texts: Sequence[str]) -> Iterator[int]:
        """The rows from the most similar down, without those that duplicate `own_texts`."""
        own = {row for own_text in own_texts for row in self._rows.get(_key(own_text), ())}
        return (int(row) for row in _by_similarity(self, text) if row not in own)

    def _counts(self, texts: Sequence[str]) -> list[Sparse]:
        normalised = [normalise(text) for text in texts]
        return [counter.transform(normalised) for counter in self.counters]

    def _vectors(self, texts: Sequence[str]) -> Floats | None:
        if self.embeddings is None:
            return None
        if len(texts) == 1:
            return _vector(self.embeddings, texts[0])[None]
        vectors = []
        with progress("Embedding tickets", len(texts)) as step:
            for text in texts:
                vectors.append(_vector(self.embeddings, text))
                step.advance()
        return np.array(vectors)


def _key(text: str) -> str:
    """A ticket is also the duplicate of its masked self."""
    return normalise(mask(text))


@lru_cache(maxsize=20_000)
def _vector(embeddings: Embeddings, text: str) -> Floats:
    """Each field and each prompt of a tuning embeds the same tickets."""
    return embeddings.of(text)


@lru_cache(maxsize=16)
def _by_similarity(past: PastTickets, text: str) -> Rows:
    """A cache, a budget and each vote look at the same ticket, one after the other."""
    similarity = sum(past.similarities(*past.encode([text])).values(), np.zeros(1))[0]
    return np.argsort(-similarity, kind="stable")


def in_label_order(tickets: pd.DataFrame) -> pd.DataFrame:
    """One of each text. The order does not depend on that of the file."""
    distinct = tickets.iloc[one_of_each(tickets["id"].tolist(), tickets["text"].tolist())]
    keys = list(zip(distinct["label"], distinct["text"], strict=True))
    return distinct.iloc[sorted(range(len(keys)), key=keys.__getitem__)].reset_index(drop=True)


def index_tickets(
    tickets: pd.DataFrame, embeddings: Embeddings | None
) -> tuple[PastTickets, Corpus]:
    """For tickets that are `in_label_order`."""
    corpus = Corpus(tickets)
    texts, labels = tickets["text"].tolist(), tickets["label"].tolist()
    return PastTickets(texts, labels, corpus.counters, embeddings, counts=corpus.counts), corpus
