"""The base classes for a user's own wrappers and classifiers.

docs/guides/extending.md shows them.
"""

from abc import abstractmethod
from collections.abc import Mapping
from copy import copy
from numbers import Real
from typing import Any
from uuid import uuid4

from wfkit._errors import InputError
from wfkit.models._protocol import (
    BaseClassifier,
    BaseWrapper,
    Identity,
    LabelChoice,
    Model,
    Prediction,
    Reply,
    Request,
    TicketRef,
)


class _FromInner:
    """An attribute that is the inner model's until a subclass or an instance sets its own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: BaseWrapper | None, owner: type) -> Any:
        return getattr(Model if wrapper is None else wrapper.inner, self._name)


class _NotFree(BaseException):
    """Leaves a wrapper's `complete`. It is no Exception, so that the wrapper does not catch it."""


class _FreeOnly(BaseWrapper):
    """Gives a model's free replies, and never sends a request."""

    def complete(self, request: Request) -> Reply:
        if (reply := self._free_reply(request)) is None:
            raise _NotFree
        return reply


class Wrapper(BaseWrapper):
    """A model around another, which is `self.inner`. Subclass it and write `complete`.

    Votes, cache, prices, batches and cross-fitting stay those of the inner model. So do `name`,
    `simulated`, `can_write` and `concurrency`, unless you set them. Change a request or a reply
    with `dataclasses.replace`, which keeps its other fields.
    """

    # An evaluation puts a wrapper around another inner model, such as a cross-fitted one. With
    # `inner` outside `__dict__`, that copy can share every other attribute with the user's object.
    __slots__ = ("inner",)

    name: Any = _FromInner()
    simulated: Any = _FromInner()
    can_write: Any = _FromInner()
    concurrency: Any = _FromInner()
    _notes: Any = _FromInner()
    _traits: Any = _FromInner()

    def __init__(self, inner: Model) -> None:
        if not isinstance(inner, Model):
            raise InputError(f"A wrapper takes a model, such as wk.model(SPEC), not {inner!r:.60}.")
        self.inner = inner

    def _around(self, inner: Model) -> Model:
        twin = copy(self)
        twin.__dict__, twin.inner = self.__dict__, inner
        return twin

    def _cache_scope(self) -> str:
        """Nothing says what it does to a reply, so `wk.model` caches the inner model instead."""
        return uuid4().hex

    def _identity(self) -> Identity:
        inner = self.inner._identity()
        return inner if self.name == self.inner.name else inner._replace(name=self.name)

    def _writes_as(self, role: str) -> bool:
        if self.can_write == self.inner.can_write:
            return self.inner._writes_as(role)
        return bool(self.can_write)

    def _free_reply(self, request: Request) -> Reply | None:
        """Only `complete` knows what is asked of the inner model, so a copy tries it."""
        trial = copy(self)
        for name, value in {**vars(self), "inner": self.inner}.items():
            if isinstance(value, Model):
                setattr(trial, name, _FreeOnly(value))
        try:
            return trial.complete(request)
        except _NotFree:
            return None


class Classifier(BaseClassifier):
    """A free, local model that only chooses a label. Subclass it and write `predict`."""

    @abstractmethod
    def predict(self, text: str, labels: Mapping[str, str]) -> tuple[str, float] | str | None:
        """`(label, confidence from 0 to 1)`, a label alone, or None to abstain.

        `labels` maps each label on offer to its description, which may be empty.
        """

    def cache_key(self) -> object:
        """What shapes the predictions besides `name`, as JSON values, for caches and policies."""
        return None

    def _fingerprint(self, request: Request) -> object:
        return [super()._fingerprint(request), self.cache_key()]

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        answer: object = self.predict(choice.text, dict(choice.labels))
        match answer:
            case str(label) | (str(label), _) if choice.field and label not in choice.labels:
                return Prediction(None, None, f'No prediction of "{choice.field}".')
            case None | (None, _):
                return Prediction(None, None, "No prediction.")
            case str(label) | (str(label), None):
                return Prediction(label, None, "Predicted.")
            case (str(label), Real() as confidence) if 0 <= float(confidence) <= 1:
                return Prediction(label, float(confidence), "Predicted.")
        raise InputError(
            f"{type(self).__name__}.predict returned {answer!r:.60}. Return (label, confidence "
            "from 0 to 1), a label or None."
        )
