"""The baseline as a model: fitted on training tickets, or cross-fitted on those evaluated."""

from threading import Lock

import pandas as pd

from wfkit._errors import BadSetUp, InputError, counted, listing
from wfkit.models._digest import digest
from wfkit.models._protocol import (
    BaseClassifier,
    Identity,
    LabelChoice,
    Prediction,
    Request,
    TicketRef,
)
from wfkit.models.classifiers._svm import Corpus, Svm
from wfkit.models.classifiers._terms import Floats
from wfkit.models.fields._field import TicketField
from wfkit.models.fields._truths import column_of, labelled_by
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Source, as_tickets

_LEARNING_A_FIELD = Lock()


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
        self._train = None if train is None else as_tickets(train)
        self._evaluated: pd.DataFrame | None = None
        self._by_field: dict[str, Baseline | None] = {}
        self._traits = self._traits._replace(cross_fitted=train is None)
        if self._train is not None:
            corpus = Corpus(self._train)
            self._svm, self._trained_on = corpus.fit(), set(corpus.texts)
            self._training = digest(sorted(zip(corpus.texts, corpus.labels, strict=True)))[:12]

    def _fingerprint(self, request: Request) -> object:
        choice = request._choice
        model = self._for_field(choice) if choice and choice.field else self
        learnt = model and (model._training or model._cross_fitted_on)
        return [super()._fingerprint(request), learnt]

    def _identity(self) -> Identity:
        return Identity(self.name, self._training)

    def _for_tickets(self, tickets: pd.DataFrame) -> "Baseline":
        twin = Baseline()
        twin._train, twin._evaluated = self._train, tickets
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
        labelled = tickets[tickets["label"] != ""]
        if labelled["text"].map(normalise).nunique() < 2:
            raise InputError(
                "The baseline needs two different tickets or more that have a label, or --train."
            )
        corpus = Corpus(labelled)
        twin._cross_fitted_on = digest([corpus.texts, corpus.labels.tolist()])
        for rest, fold in corpus.folds():
            svm, unseen = corpus.fit(rest), [corpus.texts[row] for row in fold]
            twin._held_out.update(dict.fromkeys(unseen, svm))
            twin._score_ahead(svm, unseen)
        # No fold has seen the text of an unlabelled ticket, so the last one may score it.
        if unlabelled := sorted(set(texts) - twin._held_out.keys()):
            twin._held_out.update(dict.fromkeys(unlabelled, svm))
            twin._score_ahead(svm, unlabelled)
        twin._notes = (
            "The baseline is cross-fitted: no ticket is scored by a model that saw it or its "
            "duplicate.",
        )
        return twin

    def _score_ahead(self, svm: Svm, texts: list[str]) -> None:
        """Score in one batch, which is far quicker than ticket by ticket."""
        self._margins.update(zip(((svm, t) for t in texts), svm.margins(texts), strict=True))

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
        return Baseline()._for_tickets(tickets)

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        if choice.field:
            if model := self._for_field(choice):
                return model._predict(choice._replace(field=None), ticket)
            return Prediction(None, None, f'Too few tickets have a value of "{choice.field}".')
        svm = self._svm or self._held_out.get(normalise(ticket.text))
        if svm is None:
            raise BadSetUp(
                'Outside an evaluation the baseline needs wk.model("baseline", train=tickets).'
            )
        text = normalise(choice.text)
        margins = self._margins.get((svm, text))
        best = svm.predict(svm.margins([text])[0] if margins is None else margins, choice.labels)
        if best is None:
            raise BadSetUp(
                f"The baseline knows {listing(svm.labels)}, but the workflow asks for one of "
                f"{listing(choice.labels)}."
            )
        return best
