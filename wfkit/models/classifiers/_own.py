"""`wk.classifier`: a model from a classifier that the user already has."""

import json
from dataclasses import replace
from typing import Any

from wfkit._errors import InputError, check_number, listing
from wfkit.models._extending import Wrapper
from wfkit.models._protocol import Model, Reply, Request, verdict
from wfkit.models.classifiers._estimator import FittedEstimator
from wfkit.models.classifiers._function import FunctionClassifier
from wfkit.models.classifiers._predicted import read_predictions
from wfkit.tickets._duplicates import normalise


def classifier(
    source: Any,
    name: str | None = None,
    price_per_call: float | None = None,
    *,
    predicted: str | None = None,
    confidence: str | None = None,
    concurrency: int = 1,
) -> Model:
    """A model that only classifies, from a function, a fitted estimator or recorded predictions.

    `source` is one of:

    - A function of the text, sync or async. It returns `(label, confidence)`, a label, a dict with
      "label" and "confidence", or None to abstain. Without `price_per_call` its cost is unknown.
    - An object with `invoke`, such as a LangGraph graph. It is invoked with `{"text": text}`.
    - A fitted scikit-learn estimator or pipeline that takes texts.
    - Tickets, with the column `predicted` and optionally the column `confidence`.

    `wk.model(classifier, cache=FOLDER)` adds a cache, which finds earlier answers by `name`.
    `concurrency` is how many tickets an evaluation runs at once.
    """
    if not (name is None or (isinstance(name, str) and name.strip())):
        raise InputError(f'name is a text such as "router-v2", not {name!r:.60}.')
    if price_per_call is not None:
        check_number("price_per_call", price_per_call, zero=True)
        price_per_call = float(price_per_call)
    check_number("concurrency", concurrency, whole=True)
    inner: Model
    if predicted is not None:
        inner = read_predictions(source, predicted, confidence, name, price_per_call or 0.0)
    elif confidence is not None:
        raise InputError("confidence names a column that goes with predicted. Give both.")
    else:
        inner = _adapted(source, name, price_per_call)
    inner.concurrency = concurrency
    return OwnClassifier(inner)


def _adapted(source: Any, name: str | None, price: float | None) -> Model:
    if isinstance(source, Model):
        raise InputError(f"{source.name} is a model already. Pass it as llm.")
    if isinstance(source, type):
        raise InputError(f"{source.__name__} is a class. Give wk.classifier an instance of it.")
    if hasattr(source, "fit") and hasattr(source, "predict"):
        return FittedEstimator(source, name, price or 0.0)
    if hasattr(source, "invoke") or callable(source):
        return FunctionClassifier(source, name, price)
    raise InputError(
        "wk.classifier takes a function of the text, an object with invoke, a fitted scikit-learn "
        f'estimator, or tickets with predicted="COLUMN". It got a {type(source).__name__}.'
    )


class OwnClassifier(Wrapper):
    """Prices each answer and holds it against the labels on offer.

    `wk.model` puts a cache inside a `Wrapper`, so a new price or list of labels needs no new call.
    """

    def complete(self, request: Request) -> Reply:
        if request._choice and (field := request._choice.field):
            note = f"{self.name} gives only the label, so a person is asked about each field."
            return Reply(f'No prediction of "{field}".', "refusal", cost=0.0, _sent=0, _note=note)
        reply = replace(self.inner.complete(request), cost=self._cost_of(0, 0, 0))
        if reply.finish_reason != "stop" or request._choice is None:
            return reply
        said, labels = json.loads(reply.text), request._choice.labels
        if said["label"] in labels:
            return reply
        alike = [label for label in labels if normalise(label) == normalise(said["label"])]
        if len(alike) == 1:
            return replace(reply, text=verdict(**said | {"label": alike[0]}))
        # A refusal is final. After a bad reply it would be asked again, and say the same.
        return replace(
            reply,
            text=f"{listing([said['label']])} is not one of the labels.",
            finish_reason="refusal",
            _note=f"{self.name} gave a label that the workflow does not offer, which counts as no "
            "answer. The ticket's trace shows it.",
        )
