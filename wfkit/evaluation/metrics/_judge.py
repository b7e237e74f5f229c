"""What a scorer gets as `judge`: a model's verdict, under the evaluation's cache and budget."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

import pandas as pd

from wfkit._errors import InputError, ModelError, ModelUnavailable
from wfkit.engine._context import Context
from wfkit.engine._workflow import Workflow
from wfkit.models._digest import digest
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request, TicketRef

JUDGE_ROLE = "judge"
_INSTRUCTIONS = "Judge the work in the message by this requirement: {requirement}"
_VERDICTS = {"pass": "the work meets the requirement", "fail": "it does not"}


class NoVerdict(Exception):
    """The judge failed, refused or gave no usable reply, so the scorer gives no score."""


def takes_judge(scorer: Callable[..., object]) -> bool:
    """A parameter `judge` with a default is the scorer's own business."""
    try:
        found = signature(scorer).parameters.get("judge")
    except ValueError:  # Some built-ins have no signature.
        return False
    return found is not None and found.kind is found.KEYWORD_ONLY and found.default is found.empty


def judging_model(models: Mapping[str, Model], scorer: str) -> Model:
    """The model for the role "judge", or else the default one."""
    model = models.get(JUDGE_ROLE) or models.get("default")
    if model is None or not (model.can_write or JUDGE_ROLE in models):
        raise InputError(
            f'Scorer "{scorer}" takes judge, but there is no language model to judge with. Pass '
            'llm={"default": MODEL, "judge": MODEL}, or add "judge: SPEC" to the suite.'
        )
    if model._traits.defers:
        raise InputError(
            f'A judge cannot wait for a batch. Give the role "judge" {model.name} without batch.'
        )
    return model


class Judges:
    """Makes a `Judge` for each ticket of an evaluation. They share their replies."""

    def __init__(self, model: Model, tickets: pd.DataFrame) -> None:
        """`model` is metered, and belongs to this evaluation alone."""
        self._model, self._replies = model, dict[str, Reply]()
        keys = zip(tickets["id"], tickets["text"], strict=True)
        self._rows = {key: row for row, key in enumerate(keys)}
        self._own_notes, self._unjudged = model._notes, set[tuple[str, str]]()

    def of(self, ticket: Mapping[str, Any]) -> "Judge":
        key = ticket["id"], ticket["text"]
        return Judge(_AskedOnce(self._model, self._replies, TicketRef(*key, self._rows[key])))

    def note_no_verdict(self, ticket: Mapping[str, Any], cause: NoVerdict) -> None:
        """Results show their models' notes, and save them."""
        self._unjudged.add((ticket["id"], ticket["text"]))
        self._model._notes = (
            *self._own_notes,
            f"The judge gave no verdict for {len(self._unjudged):,} of the tickets, which its "
            f"scores leave out. One cause: {cause!s:.300}",
        )


class Judge:
    """Asks a model about one ticket's run."""

    def __init__(self, model: "_AskedOnce") -> None:
        self._model = model

    def __call__(
        self, work: str, requirement: str, labels: Iterable[str] | Mapping[str, str] | None = None
    ) -> bool | str:
        """Whether `work` meets `requirement`, or with `labels` the one that fits it."""
        if not isinstance(work, str):
            raise InputError(f"The work to judge is a text, not {work!r:.60}.")
        flow = Workflow("judge")

        @flow.node(name=JUDGE_ROLE)
        def ask(ctx: Context) -> None:
            instructions = _INSTRUCTIONS.format(requirement=requirement)
            guess = ctx.classify(work, labels or _VERDICTS, instructions=instructions)
            ctx.state.update(label=guess.label, reason=guess.reason)

        run = flow.run(llm=self._model)
        if self._model.stop:
            raise self._model.stop
        if run.exception and not isinstance(run.exception, ModelError):
            raise run.exception
        if (label := run.state.get("label")) is None:
            raise NoVerdict(run.error or run.state["reason"])
        return str(label) if labels else bool(label == "pass")


class _AskedOnce(BaseWrapper):
    """Repeats its reply to a request that the evaluation has made before, with or without cache."""

    def __init__(self, inner: Model, replies: dict[str, Reply], ticket: TicketRef) -> None:
        super().__init__(inner)
        self._replies, self._ticket = replies, ticket
        self.stop: ModelUnavailable | None = None
        """What must stop the evaluation, which `ctx.classify` or a fallback may have covered."""

    def complete(self, request: Request) -> Reply:
        key = digest(request._key)
        if key not in self._replies:
            try:
                reply = self.inner.complete(replace(request, _ticket=self._ticket))
                if isinstance(reply._failure, ModelUnavailable):
                    raise reply._failure
            except ModelUnavailable as stop:
                self.stop = stop
                raise
            self._replies[key] = reply
        return self._replies[key]
