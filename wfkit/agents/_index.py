"""Finding the texts that fit a query: by BM25, by the vectors of a local model, or by both."""

from __future__ import annotations

import re
import sqlite3
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import zip_longest
from threading import Lock
from typing import TYPE_CHECKING, Any
from weakref import finalize

from wfkit._errors import InputError
from wfkit.models.classifiers._model_files import require_embed_extra

if TYPE_CHECKING:
    from wfkit.models.classifiers._embeddings import Embeddings

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_RUNS = re.compile(rf"([{_HAN}]+)|[^\W_{_HAN}]+")
_COMMON = re.compile(
    "an?|and|are|as|at|be|by|can|did|do|does|for|how|i|in|is|it|me|my|of|on|or|s|that|the|this|to|"
    "was|what|when|which|who|with|you|your|[的了是吗呢吧我你在有和么什]"
)
_MOST_TERMS = 256
_PIECE = 750
"""UTF-8 bytes that an embedding model reads whole, in English or Chinese."""


def _terms(text: str) -> list[str]:
    """Chinese has no spaces, so each character and each pair of neighbours is a term."""
    terms: list[str] = []
    for run in _RUNS.finditer(unicodedata.normalize("NFKC", text).casefold()):
        word = run[0]
        terms += [*word, *(word[n : n + 2] for n in range(len(word) - 1))] if run[1] else [word]
    return [term for term in terms if not _COMMON.fullmatch(term)]


class KeywordIndex:
    """SQLite's full-text search, in memory. English words are stemmed."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._db, self._lock = sqlite3.connect(":memory:", check_same_thread=False), Lock()
        finalize(self, self._db.close)
        self._db.execute("CREATE VIRTUAL TABLE texts USING fts5(terms, tokenize=porter)")
        rows = ((place, " ".join(_terms(text))) for place, text in enumerate(texts))
        self._db.executemany("INSERT INTO texts (rowid, terms) VALUES (?, ?)", rows)

    def best(self, query: str, most: int) -> list[int]:
        """The places of texts that share a term with the query. Ties go to the earlier text."""
        terms = list(dict.fromkeys(_terms(query)))[:_MOST_TERMS]
        with self._lock:
            found = terms and self._db.execute(
                "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY bm25(texts), rowid LIMIT ?",
                (" OR ".join(f'"{term}"' for term in terms), most),
            )
            return [int(row[0]) for row in found]


class HybridIndex:
    """Search by meaning and by words, whose hits take turns.

    Adding up their ranks would let texts that share some chance word with the query push out the
    one that fits by meaning alone.
    """

    def __init__(self, texts: Sequence[str], model: str) -> None:
        import numpy as np

        self._model, self._keywords = model, KeywordIndex(texts)
        vectors = [
            (place, vector)
            for place, text in enumerate(texts)
            for piece in _pieces(text)
            if (vector := _vector(model, piece)) is not None
        ]
        self._places = [place for place, _ in vectors]
        self._vectors = np.array([vector for _, vector in vectors])

    def best(self, query: str, most: int) -> list[int]:
        """The places of the best texts. What the model cannot read is found by its words."""
        turns = zip_longest(self._by_meaning(query)[:most], self._keywords.best(query, most))
        places = (place for turn in turns for place in turn if place is not None)
        return list(dict.fromkeys(places))[:most]

    def _by_meaning(self, query: str) -> list[int]:
        if not (self._places and query.strip()) or (wanted := _vector(self._model, query)) is None:
            return []
        nearest_first = (-(self._vectors @ wanted)).argsort(kind="stable")
        return list(dict.fromkeys(self._places[row] for row in nearest_first))


def _pieces(text: str) -> list[str]:
    count = 1 + len(text.encode(errors="replace")) // _PIECE
    size = 1 + len(text) // count
    return [text[start : start + size] for start in range(0, len(text), size)]


def check_embedder(name: str) -> None:
    if not isinstance(name, str):
        raise InputError(
            f'embed is the name of a model, such as "Xenova/all-MiniLM-L6-v2", not {name!r:.60}.'
        )
    require_embed_extra(f"embed={name!r}")


def nearest(model: str, texts: Sequence[str], query: str, most: int) -> list[int]:
    """By cosine similarity. Texts that the model cannot read are found by their words."""
    wanted = _vector(model, query)
    by_words = KeywordIndex(texts).best(query, len(texts))
    if wanted is None:
        return by_words[:most]
    vectors = {place: _vector(model, text) for place, text in enumerate(texts)}
    scores = {place: float(v @ wanted) for place, v in vectors.items() if v is not None}
    unread = [place for place in by_words if place not in scores]
    return [*unread, *sorted(scores, key=lambda place: -scores[place])][:most]


@cache
def _embeddings(model: str) -> Embeddings:
    from wfkit.models.classifiers._embeddings import Embeddings

    return Embeddings(model)


@lru_cache(maxsize=20_000)
def _vector(model: str, text: str) -> Any:
    vector = _embeddings(model).of(text)
    return vector if vector.any() else None
