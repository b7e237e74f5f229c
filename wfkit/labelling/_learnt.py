"""The tickets that a model has learnt from, which cannot certify it."""

from collections.abc import Iterable, Iterator

import pandas as pd

from wfkit._errors import InputError
from wfkit.models._protocol import BaseWrapper, Model
from wfkit.models.classifiers._baseline import Baseline
from wfkit.models.classifiers._embed import Embedder
from wfkit.models.wrappers._fallback import WithFallback
from wfkit.models.wrappers._prompted import Prompted
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._mask import mask
from wfkit.tuning._model import TunedModel


def learnt_by(models: Iterable[Model], tickets: pd.DataFrame) -> "pd.Series[bool]":
    """For each ticket, whether wfkit gave its text to one of these models to learn from."""
    texts = {normalise(text) for model in models for text in _learnt_texts(model)}
    learnt = tickets["text"].map(normalise).isin(texts)
    if texts:  # It may have learnt from the masked text.
        learnt |= tickets["text"].map(mask).map(normalise).isin(texts)
    return learnt


def _learnt_texts(model: Model) -> Iterator[str]:
    if isinstance(model, Baseline):
        if not model._trained_on:
            raise InputError(
                "A model cannot be certified on tickets that it learns from. Give the baseline "
                "other tickets to learn from, with train= or --train."
            )
        yield from model._trained_on
    elif isinstance(model, Embedder) and model._train is not None:
        yield from model._train["text"]
    elif isinstance(model, TunedModel):
        yield from model.system.label.task.evidence.past.texts
    elif isinstance(model, Prompted) and model._past:
        yield from model._past.texts
    elif isinstance(model, WithFallback):
        yield from _learnt_texts(model._fallback)
    if isinstance(model, BaseWrapper):
        yield from _learnt_texts(model.inner)
