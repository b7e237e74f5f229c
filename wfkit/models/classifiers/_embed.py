"""An embedding model on onnxruntime, which chooses the label nearest in meaning to the ticket."""

import json
import unicodedata
from bisect import bisect_left
from copy import copy
from math import exp
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import BadSetUp, counted, listing, require_extra
from wfkit.models._protocol import (
    BaseClassifier,
    LabelChoice,
    Model,
    Prediction,
    Request,
    TicketRef,
)
from wfkit.models.classifiers._model_files import (
    UNREADABLE,
    ModelFiles,
    check_labels,
    in_words,
    loading,
    without_surrogates,
)
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets

_MOST_TOKENS = 256
_TRUNCATION = {
    "max_length": _MOST_TOKENS,
    "direction": "Right",
    "strategy": "LongestFirst",
    "stride": 0,
}
_MARGIN_SCALE = 0.05
"""The lead in cosine similarity that gives a confidence of 1 - 1/e."""

NEEDED = ("tokenizer.json", "onnx/model.onnx")
OPTIONAL = ("onnx/model.onnx_data", "1_Pooling/config.json")

_Vector = NDArray[np.float64]
_Labels = tuple[tuple[str, str], ...]


class Embedder(BaseClassifier):
    """A label stands for the mean vector of its name with its description, and of its examples."""

    def __init__(self, name: str, /, train: Source | None = None) -> None:
        self.name = f"embed:{name}"
        require_extra(self.name, "embed", "onnxruntime", "tokenizers", "huggingface_hub")
        self._examples: dict[str, list[str]] = {}
        if train is not None:
            tickets = as_tickets(train)
            for text, label in zip(tickets["text"], tickets["label"], strict=True):
                self._examples.setdefault(label.casefold(), []).append(text)
        self._centres = _Centres(self.name, ModelFiles(self.name, name), self._examples)

    def _fingerprint(self, request: Request) -> object:
        return [super()._fingerprint(request), {k: sorted(v) for k, v in self._examples.items()}]

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        trained_on = {normalise(text) for texts in self._examples.values() for text in texts}
        twin = copy(self)
        if seen := sum(normalise(text) in trained_on for text in tickets["text"]):
            twin._notes = (
                f"{self.name} was trained on the text of {counted(seen, 'ticket')} evaluated "
                "here, which flatters it.",
            )
        return twin

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        if self._examples and self._examples.keys().isdisjoint(map(str.casefold, choice.labels)):
            raise BadSetUp(
                f"{self.name} has examples of {listing(self._examples)}, but the workflow asks "
                f"for one of {listing(choice.labels)}. Spell them alike, or leave out train."
            )
        labels = tuple(sorted(choice.labels.items()))
        encoder, centres = self._centres.of(labels)
        if (tokens := encoder.tokens(choice.text)) is None:
            return Prediction(None, None, UNREADABLE)
        if len(labels) == 1:
            return Prediction(labels[0][0], 1.0, "The only label.")
        similarity = centres @ encoder.vector(tokens)
        best, second = np.argsort(-similarity, kind="stable")[:2]
        margin = float(similarity[best] - similarity[second])
        reason = f'Nearer than "{labels[second][0]}" by {margin:.3f}.'
        return Prediction(
            labels[best][0],
            round(1 - exp(-margin / _MARGIN_SCALE), 6),
            reason,
            len(tokens) == _MOST_TOKENS,
        )


class _Encoder:
    """Text to tokens, and tokens to a vector of length 1."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        # Set in the definition, since tokenizers 1.0 has other methods for it than 0.x.
        definition = json.loads((folder / "tokenizer.json").read_bytes())
        tokenizer = Tokenizer.from_str(
            json.dumps(definition | {"padding": None, "truncation": _TRUNCATION})
        )
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        vocabulary = definition["model"]
        self._unknown = vocabulary.get("unk_id")
        if vocabulary.get("unk_token"):
            self._unknown = self._tokenizer.token_to_id(vocabulary["unk_token"])
        pooling = folder / "1_Pooling" / "config.json"
        modes = json.loads(pooling.read_bytes()) if pooling.is_file() else {}
        self._pooled = slice(None)
        if modes.get("pooling_mode_cls_token"):
            self._pooled = slice(1)
        elif modes.get("pooling_mode_lasttoken"):
            self._pooled = slice(-1, None)
        options = onnxruntime.SessionOptions()
        # Idle threads that spin would take the cores from the rest of the workflow.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            folder / "onnx" / "model.onnx", options, providers=["CPUExecutionProvider"]
        )
        self.vector(self._encode("a"))  # Another kind of model fails here, at once.

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A cluster's worker gets None, and loads its own."""
        return type(None), ()

    def tokens(self, text: str) -> list[int] | None:
        """None if over half of the letters and digits that it reads are outside its vocabulary."""
        text = without_surrogates(text)
        ids = self._encode(text)
        if self._unknown not in ids:
            return ids
        if len(ids) == _MOST_TOKENS:
            read = bisect_left(
                range(len(text)), _MOST_TOKENS, key=lambda end: len(self._encode(text[:end]))
            )
            text = text[:read]
        known = self._tokenizer.decode(
            [token for token in ids if token != self._unknown], skip_special_tokens=True
        )
        return ids if 2 * _letters(known) >= _letters(text) else None

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def vector(self, tokens: list[int]) -> _Vector:
        """One text at a time: in a batch, its neighbours' lengths would change its rounding."""
        ids = np.array([tokens], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        feed = {port.name: known[port.name] for port in self._session.get_inputs()}
        states = np.atleast_2d(self._session.run(None, feed)[0][0])
        return _unit(states[self._pooled].mean(axis=0, dtype=np.float64))


class _Centres:
    """The encoder and each label's vector, made on first use and then shared between threads."""

    def __init__(self, spec: str, files: ModelFiles, examples: dict[str, list[str]]) -> None:
        self._spec, self._files, self._examples = spec, files, examples
        self._encoder: _Encoder | None = None
        self._learnt: dict[str, _Vector | None] = {}
        self._by_labels: dict[_Labels, _Vector] = {}
        self._lock = Lock()

    def of(self, labels: _Labels) -> tuple[_Encoder, _Vector]:
        """The encoder, and a row for each label."""
        with self._lock:
            if self._encoder is None:
                with loading(self._spec, "embed: takes a sentence embedding model in ONNX."):
                    self._encoder = _Encoder(self._files.fetch(NEEDED, OPTIONAL))
            if labels not in self._by_labels:
                self._by_labels[labels] = self._rows(self._encoder, dict(labels))
            return self._encoder, self._by_labels[labels]

    def _rows(self, encoder: _Encoder, labels: dict[str, str]) -> _Vector:
        named = {
            label: encoder.tokens(f"{words}: {labels[label]}" if labels[label] else words)
            for label, words in in_words(labels).items()
        }
        learnt = {label: self._sum_of_examples(encoder, label.casefold()) for label in labels}
        check_labels(self._spec, {k: ids for k, ids in named.items() if learnt[k] is None})
        rows = []
        for label, ids in named.items():
            parts = [encoder.vector(ids) if ids else None, learnt[label]]
            rows.append(_unit(np.sum([part for part in parts if part is not None], axis=0)))
        return np.array(rows)

    def _sum_of_examples(self, encoder: _Encoder, label: str) -> _Vector | None:
        if label not in self._learnt:
            readable = filter(None, map(encoder.tokens, sorted(set(self._examples.get(label, ())))))
            vectors = [encoder.vector(tokens) for tokens in readable]
            self._learnt[label] = np.sum(vectors, axis=0) if vectors else None
        return self._learnt[label]


def _letters(text: str) -> int:
    return sum(map(str.isalnum, unicodedata.normalize("NFKC", text)))


def _unit(vector: _Vector) -> _Vector:
    return vector / float(np.linalg.norm(vector))
