"""An embedding model, which chooses the label nearest in meaning to the ticket."""

from copy import copy
from math import exp
from threading import Lock

import numpy as np
import pandas as pd

from wfkit._errors import BadSetUp, counted, listing
from wfkit._progress import progress
from wfkit.models._protocol import (
    BaseClassifier,
    LabelChoice,
    Model,
    Prediction,
    Request,
    TicketRef,
    runners_up,
)
from wfkit.models.classifiers._embeddings import Embeddings
from wfkit.models.classifiers._encoder import MOST_TOKENS, Encoder, Vector, unit
from wfkit.models.classifiers._model_files import (
    UNREADABLE,
    check_labels,
    in_words,
)
from wfkit.models.fields._field import TicketField
from wfkit.models.fields._truths import column_of, labelled_by
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets

_MARGIN_SCALE = 0.05
"""The lead in cosine similarity that gives a confidence of 1 - 1/e."""

_Labels = tuple[tuple[str, str], ...]


class Embedder(BaseClassifier):
    """A label stands for the mean vector of its name with its description, and of its examples."""

    def __init__(self, name: str, /, train: Source | None = None) -> None:
        self.name = f"embed:{name}"
        self._embeddings = Embeddings(name)
        self._train = None if train is None else as_tickets(train)
        self._examples = {} if self._train is None else _by_label(self._train)
        self._centres: dict[str | None, _Centres] = {
            None: _Centres(self.name, self._embeddings, self._examples)
        }
        """By field, with None for the label."""

    def _fingerprint(self, request: Request) -> object:
        examples = self._centres_for(request._choice).examples
        return [super()._fingerprint(request), {k: sorted(v) for k, v in examples.items()}]

    def _centres_for(self, choice: LabelChoice | None) -> "_Centres":
        """A field has examples if the training tickets have its column."""
        if choice is None or choice.field is None:
            return self._centres[None]
        if choice.field not in self._centres:
            examples = {}
            if self._train is not None and column_of(self._train, choice.field):
                field = TicketField(choice.field, choice.labels)
                examples = _by_label(labelled_by(self._train, field))
            self._centres.setdefault(choice.field, _Centres(self.name, self._embeddings, examples))
        return self._centres[choice.field]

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
        source = self._centres_for(choice)
        if source.examples and source.examples.keys().isdisjoint(map(str.casefold, choice.labels)):
            raise BadSetUp(
                f"{self.name} has examples of {listing(source.examples)}, but the workflow asks "
                f"for one of {listing(choice.labels)}. Spell them alike, or leave out train."
            )
        labels = tuple(sorted(choice.labels.items()))
        encoder, centres = source.of(labels)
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
            len(tokens) == MOST_TOKENS,
            runners_up(zip(dict(labels), similarity.tolist(), strict=True), labels[best][0]),
        )


def _by_label(tickets: pd.DataFrame) -> dict[str, list[str]]:
    examples: dict[str, list[str]] = {}
    for text, label in zip(tickets["text"], tickets["label"], strict=True):
        if label:
            examples.setdefault(label.casefold(), []).append(text)
    return examples


class _Centres:
    """Each label's vector, made on first use and then shared between threads."""

    def __init__(self, spec: str, embeddings: Embeddings, examples: dict[str, list[str]]) -> None:
        self._spec, self._embeddings, self.examples = spec, embeddings, examples
        self._learnt: dict[str, Vector | None] = {}
        self._by_labels: dict[_Labels, Vector] = {}
        self._lock = Lock()

    def of(self, labels: _Labels) -> tuple[Encoder, Vector]:
        """The encoder, and a row for each label."""
        encoder = self._embeddings.encoder()
        with self._lock:
            if labels not in self._by_labels:
                self._by_labels[labels] = self._rows(encoder, dict(labels))
            return encoder, self._by_labels[labels]

    def _rows(self, encoder: Encoder, labels: dict[str, str]) -> Vector:
        named = {
            label: encoder.tokens(f"{words}: {labels[label]}" if labels[label] else words)
            for label, words in in_words(labels).items()
        }
        learnt = {}
        with progress("Embedding each label's examples", len(labels)) as step:
            for label in labels:
                learnt[label] = self._sum_of_examples(encoder, label.casefold())
                step.advance()
        check_labels(self._spec, {k: ids for k, ids in named.items() if learnt[k] is None})
        rows = []
        for label, ids in named.items():
            parts = [encoder.vector(ids) if ids else None, learnt[label]]
            rows.append(unit(np.sum([part for part in parts if part is not None], axis=0)))
        return np.array(rows)

    def _sum_of_examples(self, encoder: Encoder, label: str) -> Vector | None:
        if label not in self._learnt:
            readable = filter(None, map(encoder.tokens, sorted(set(self.examples.get(label, ())))))
            vectors = [encoder.vector(tokens) for tokens in readable]
            self._learnt[label] = np.sum(vectors, axis=0) if vectors else None
        return self._learnt[label]
