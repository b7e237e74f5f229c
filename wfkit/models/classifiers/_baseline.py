"""The baseline as a model: fitted on training tickets, or cross-fitted on those evaluated."""

from copy import copy
from functools import lru_cache
from itertools import compress
from math import isnan
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd

from wfkit._errors import BadSetUp, InputError, counted, listing
from wfkit._progress import progress
from wfkit.models._digest import digest
from wfkit.models._protocol import (
    MOST_ALTERNATIVES,
    BaseClassifier,
    Identity,
    LabelChoice,
    Prediction,
    Request,
    TicketRef,
)
from wfkit.models.classifiers._cross_fit import CrossFit
from wfkit.models.classifiers._svm import Corpus, Scores
from wfkit.models.classifiers._terms import Floats, Rows
from wfkit.models.fields._field import TicketField
from wfkit.models.fields._truths import column_of, labelled_by
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets

_LEARNING_A_FIELD = Lock()


class _TrainedSvm:
    """An SVM that was fitted on training tickets, and scores any text."""

    def __init__(self, tickets: pd.DataFrame) -> None:
        corpus = Corpus(tickets)
        self._svm, self._curve = corpus.fit()
        self.labels, self.texts = tuple(self._svm.labels), set(corpus.texts)
        self.fingerprint = digest(sorted(zip(corpus.texts, corpus.labels, strict=True)))[:12]
        self._margins: dict[str, Floats] = {}

    def ready_for(self, texts: list[str]) -> "_TrainedSvm":
        """A copy that has scored these in one batch, which is far quicker than one by one."""
        twin = copy(self)
        with progress("Scoring tickets"):
            twin._margins = dict(zip(texts, self._svm.margins(texts), strict=True))
        return twin

    def scores(self, ticket_text: str, text: str) -> Scores:
        margins = self._margins.get(text)
        return Scores(self._svm.margins([text])[0] if margins is None else margins, self._curve)


class Baseline(BaseClassifier):
    """TF-IDF and a linear SVM: the cheap model that any other has to beat."""

    name = "baseline"

    def __init__(self, train: Source | None = None, cache: Path | None = None) -> None:
        """Cross-fitted scores are kept for a rerun in a folder of their own inside `cache`."""
        self._train, self._cache = None if train is None else as_tickets(train), cache
        self._scorer: _TrainedSvm | CrossFit | None = None
        self._evaluated: pd.DataFrame | None = None
        self._by_field: dict[str, Baseline | None] = {}
        self._traits = self._traits._replace(cross_fitted=train is None)
        if self._train is not None:
            self._scorer = _TrainedSvm(self._train)

    @property
    def _trained_on(self) -> set[str]:
        return self._scorer.texts if isinstance(self._scorer, _TrainedSvm) else set()

    def _fingerprint(self, request: Request) -> object:
        choice = request._choice
        model = self._for_field(choice) if choice and choice.field else self
        learnt = model and model._scorer and model._scorer.fingerprint
        return [super()._fingerprint(request), learnt]

    def _identity(self) -> Identity:
        training = self._scorer.fingerprint if isinstance(self._scorer, _TrainedSvm) else None
        return Identity(self.name, training)

    def _for_tickets(self, tickets: pd.DataFrame) -> "Baseline":
        twin = Baseline(cache=self._cache)
        twin._train, twin._evaluated = self._train, tickets
        texts, labels = [normalise(text) for text in tickets["text"]], tickets["label"].tolist()
        if isinstance(self._scorer, _TrainedSvm):
            twin._scorer = self._scorer.ready_for(texts)
            if seen := sum(text in self._scorer.texts for text in texts):
                twin._notes = (
                    f"The baseline was trained on the text of {counted(seen, 'ticket')} evaluated "
                    "here, which flatters it.",
                )
            return twin
        if len({text for text, label in zip(texts, labels, strict=True) if label}) < 2:
            raise InputError(
                "The baseline needs two different tickets or more that have a label, or --train."
            )
        twin._scorer = CrossFit(texts, labels, self._cache and self._cache / "baseline")
        twin._notes = (
            "The baseline is cross-fitted: no ticket is scored by a model that saw it or its "
            "duplicate.",
        )
        return twin

    def _for_field(self, choice: LabelChoice) -> "Baseline | None":
        """A baseline that has the field's column for its label, fitted when it is first needed."""
        assert choice.field
        with _LEARNING_A_FIELD:
            if choice.field not in self._by_field:
                self._by_field[choice.field] = self._learn(TicketField(choice.field, choice.labels))
            return self._by_field[choice.field]

    def _learn(self, field: TicketField) -> "Baseline | None":
        """None if too few tickets have a value to learn from."""
        source = self._evaluated if self._train is None else self._train
        if source is None or column_of(source, field.name) is None:
            raise BadSetUp(
                f'The baseline learns the field "{field.name}" from a column of that name. Give '
                "it training tickets that have one, with train= or --train."
            )
        tickets = labelled_by(source, field)
        known = tickets[tickets["label"] != ""]
        if known["text"].map(normalise).nunique() < 2:
            return None
        if self._train is not None:
            model = Baseline(known)
            return model if self._evaluated is None else model._for_tickets(self._evaluated)
        return Baseline(cache=self._cache)._for_tickets(tickets)

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        if choice.field:
            if model := self._for_field(choice):
                return model._predict(choice._replace(field=None), ticket)
            return Prediction(None, None, f'Too few tickets have a value of "{choice.field}".')
        own_text = normalise(ticket.text)
        text = own_text if choice.text == ticket.text else normalise(choice.text)
        if not (self._scorer and (scores := self._scorer.scores(own_text, text))):
            raise BadSetUp(
                'Outside an evaluation the baseline needs wk.model("baseline", train=tickets).'
            )
        return _best(scores, self._scorer.labels, tuple(choice.labels))


def _best(scores: Scores, known: tuple[str, ...], offered: tuple[str, ...]) -> Prediction:
    """The best of the offered labels, and the chance that it is right."""
    names, columns = _columns(known, offered)
    margins = scores.margins[columns]
    places = (-margins).argsort(kind="stable")[: 1 + MOST_ALTERNATIVES].tolist()
    ranked = [place for place in places if not isnan(margins.item(place))]
    if not ranked:
        learnt = compress(known, ~np.isnan(scores.margins))
        raise BadSetUp(
            f"The baseline knows {listing(learnt)}, but the workflow asks for one of "
            f"{listing(offered)}."
        )
    leaders = [margins.item(place) for place in ranked[:2]]
    best, *others = (names[place] for place in ranked)
    confidence = round(scores.confidence(leaders[0], leaders[-1]), 4)
    return Prediction(best, confidence, "Highest SVM margin.", alternatives=tuple(others))


@lru_cache(maxsize=64)
def _columns(known: tuple[str, ...], offered: tuple[str, ...]) -> tuple[list[str], Rows]:
    """The offered labels that are known, whatever their case, and the column of each."""
    column = {label.casefold(): place for place, label in enumerate(known)}
    names = [label for label in offered if label.casefold() in column]
    return names, np.array([column[name.casefold()] for name in names], np.intp)
