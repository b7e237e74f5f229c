"""The baseline as a model: fitted on training tickets, or cross-fitted on those evaluated."""

import pandas as pd

from wfkit._errors import BadSetUp, InputError, counted, listing
from wfkit.models._digest import digest
from wfkit.models._protocol import (
    BaseClassifier,
    Identity,
    LabelChoice,
    Model,
    Prediction,
    Request,
    TicketRef,
)
from wfkit.models.classifiers._svm import Corpus, Svm
from wfkit.models.classifiers._terms import Floats
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets


class Baseline(BaseClassifier):
    """TF-IDF and a linear SVM: the cheap model that any other has to beat."""

    name = "baseline"

    def __init__(self, train: Source | None = None) -> None:
        self._svm: Svm | None = None
        self._trained_on: set[str] = set()
        self._training: str | None = None
        self._cross_fitted_on: str | None = None
        self._held_out: dict[str, Svm] = {}
        self._margins: dict[tuple[Svm, str], Floats] = {}
        if train is not None:
            corpus = Corpus(as_tickets(train))
            self._svm, self._trained_on = corpus.fit(), set(corpus.texts)
            self._training = digest(sorted(zip(corpus.texts, corpus.labels, strict=True)))[:12]

    def _fingerprint(self, request: Request) -> object:
        return [super()._fingerprint(request), self._training or self._cross_fitted_on]

    def _identity(self) -> Identity:
        return Identity(self.name, self._training)

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        twin = Baseline()
        texts = [normalise(text) for text in tickets["text"]]
        if self._svm:
            twin._svm, twin._trained_on = self._svm, self._trained_on
            twin._training = self._training
            twin._score_ahead(self._svm, texts)
            if seen := sum(text in self._trained_on for text in texts):
                twin._notes = (
                    f"The baseline was trained on the text of {counted(seen, 'ticket')} evaluated "
                    "here, which flatters it.",
                )
            return twin
        if len(set(texts)) < 2:
            raise InputError("The baseline needs two different tickets or more, or --train.")
        corpus = Corpus(tickets)
        twin._cross_fitted_on = digest([corpus.texts, corpus.labels.tolist()])
        for rest, fold in corpus.folds():
            svm, unseen = corpus.fit(rest), [texts[row] for row in fold]
            twin._held_out.update(dict.fromkeys(unseen, svm))
            twin._score_ahead(svm, unseen)
        twin._notes = (
            "The baseline is cross-fitted: no ticket is scored by a model that saw it or its "
            "duplicate.",
        )
        return twin

    def _score_ahead(self, svm: Svm, texts: list[str]) -> None:
        """Score in one batch, which is far quicker than ticket by ticket."""
        self._margins.update(zip(((svm, t) for t in texts), svm.margins(texts), strict=True))

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        svm = self._svm or self._held_out.get(normalise(ticket.text))
        if svm is None:
            raise BadSetUp(
                'Outside an evaluation the baseline needs wk.model("baseline", train=tickets).'
            )
        text = normalise(choice.text)
        margins = self._margins.get((svm, text))
        best = svm.best(svm.margins([text])[0] if margins is None else margins, choice.labels)
        if best is None:
            raise BadSetUp(
                f"The baseline knows {listing(svm.labels)}, but the workflow asks for one of "
                f"{listing(choice.labels)}."
            )
        return Prediction(best[0], round(best[1], 4), "Highest SVM margin.")
