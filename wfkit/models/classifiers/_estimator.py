"""A user's fitted scikit-learn estimator as a model."""

from dataclasses import replace
from math import exp
from typing import Any
from uuid import uuid4

import numpy as np

from wfkit._errors import BadSetUp, InputError, listing
from wfkit.models._protocol import (
    BaseClassifier,
    LabelChoice,
    Prediction,
    Reply,
    Request,
    TicketRef,
    Traits,
    runners_up,
)
from wfkit.tickets._columns import cell_text
from wfkit.tickets._duplicates import normalise


class FittedEstimator(BaseClassifier):
    """The label is from `predict`, and the confidence from `predict_proba` or the margin."""

    def __init__(self, estimator: Any, name: str | None, price: float) -> None:
        self._estimator, self._is_named, self._price = estimator, name is not None, price
        self.name = name or type(estimator).__name__
        self._traits = Traits(free=price == 0, longest_reply=1)
        try:
            estimator.predict(["a ticket"])
        except Exception as error:
            problem = str(error).partition("\n")[0][:200]
            raise InputError(
                f"{self.name} cannot predict from a list of texts ({type(error).__name__}: "
                f"{problem}). Fit it first, in a pipeline that begins with a vectoriser such as "
                "TfidfVectorizer."
            ) from error
        self._classes = [_label(value) for value in getattr(estimator, "classes_", ())]
        self._known = set(map(normalise, self._classes))

    def complete(self, request: Request) -> Reply:
        return replace(super().complete(request), cost=self._price, _sent=int(self._price > 0))

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        if self._known and self._known.isdisjoint(map(normalise, choice.labels)):
            raise BadSetUp(
                f"{self.name} knows {listing(self._classes)}, but the workflow asks for one of "
                f"{listing(choice.labels)}. Fit it on those labels, or give wk.classifier a "
                "function that translates its answer."
            )
        label = _label(self._estimator.predict([choice.text])[0])
        if not hasattr(self._estimator, "predict_proba"):
            return Prediction(label, self._margin_confidence(choice.text), "Predicted.")
        shares = np.asarray(self._estimator.predict_proba([choice.text]))[0]
        own = shares[self._classes.index(label)] if self._classes else shares.max()
        possible = (pair for pair in zip(self._classes, shares, strict=False) if pair[1] > 0)
        others = runners_up(possible, label)
        return Prediction(label, min(float(own), 1.0), "Predicted.", alternatives=others)

    def _margin_confidence(self, text: str) -> float | None:
        if hasattr(self._estimator, "decision_function"):
            scores = np.sort(np.ravel(self._estimator.decision_function([text])))
            # With two classes there is one score, whose sign gives the class.
            lead = abs(scores[0]) if len(scores) == 1 else scores[-1] - scores[-2]
            return 1 / (1 + exp(-lead))
        return None

    def _free_reply(self, request: Request) -> Reply | None:
        return self.complete(request) if self._traits.free else None

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        return self._price

    def _cache_scope(self) -> str | None:
        return None if self._is_named else uuid4().hex


def _label(value: Any) -> str:
    """A class as `load_tickets` would spell it."""
    return cell_text(value.item() if isinstance(value, np.generic) else value).strip()
