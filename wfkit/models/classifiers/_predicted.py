"""Predictions that another system already made, in columns of the tickets."""

from collections.abc import Sequence
from copy import copy
from math import nan
from typing import NamedTuple

import pandas as pd

from wfkit._errors import BadSetUp, InputError, listing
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
from wfkit.tickets._columns import cell_text, find_column
from wfkit.tickets._load import Source, as_tickets, keeps_unlabelled

_MISSING = ("", "-", "na", "n/a", "nan", "null", "none")


class _TicketKey(NamedTuple):
    """What tells a ticket in a subset or another order of its table."""

    id: str
    text: str


def read_predictions(
    source: Source, predicted: str, confidence: str | None, name: str | None, price: float
) -> "Predicted":
    tickets = as_tickets(source, unlabelled=keeps_unlabelled(source))
    columns = list(map(str, tickets.columns))
    predicted = find_column(predicted, columns, "The table", "predicted=")
    if confidence is not None:
        confidence = find_column(confidence, columns, "The table", "confidence=")
    return Predicted(tickets, predicted, confidence, name, price)


class Predicted(BaseClassifier):
    """Gives each ticket its stored prediction. One text may have two of them, in two rows."""

    def __init__(
        self,
        tickets: pd.DataFrame,
        label_column: str,
        confidence_column: str | None,
        name: str | None = None,
        price: float = 0.0,
    ) -> None:
        """`price` is what each answer once cost. Giving it again spends nothing."""
        self.name, self._price = name or f"predicted:{label_column}", price
        self._label_column, self._confidence_column = label_column, confidence_column
        self._in_percent = False
        if confidence_column is not None and _mostly_over_one(_cells(tickets, confidence_column)):
            self._in_percent = True
            self._notes = (f'Column "{confidence_column}" was read as percentages.',)
        self._by_ticket: dict[_TicketKey, set[Prediction]] = {}
        self._by_text: dict[str, set[Prediction]] = {}
        for key, answer in zip(_keys(tickets), self._read(tickets), strict=True):
            self._by_ticket.setdefault(key, set()).add(answer)
            self._by_text.setdefault(key.text, set()).add(answer)
        self._by_row: dict[tuple[int | None, _TicketKey], Prediction] = {}
        """What the columns of the tickets under evaluation say."""

    def _read(self, tickets: pd.DataFrame) -> list[Prediction]:
        labels = _cells(tickets, self._label_column)
        return [
            Prediction(label or None, score, "Recorded." if label else "No prediction.")
            for label, score in zip(labels, self._scores(tickets), strict=True)
        ]

    def _scores(self, tickets: pd.DataFrame) -> list[float | None]:
        if (column := self._confidence_column) is None:
            return [None] * len(tickets)
        scores = []
        for cell, id_ in zip(_cells(tickets, column), tickets["id"], strict=True):
            score = None if cell.casefold() in _MISSING else _number(cell)
            if score and (self._in_percent or cell.endswith("%")):
                score = round(score / 100, 12)
            if score is not None and not 0 <= score <= 1:
                raise InputError(
                    f'Column "{column}" holds "{cell[:40]}" for ticket {id_}. '
                    "Confidences must all run from 0 to 1, or all from 0 to 100."
                )
            scores.append(score)
        return scores

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        twin = copy(self)
        twin._by_row = {}
        if {self._label_column, self._confidence_column} <= {*tickets.columns, None}:
            twin._by_row = dict(zip(enumerate(_keys(tickets)), self._read(tickets), strict=True))
        return twin

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        key = _TicketKey(ticket.id, ticket.text)
        recorded = self._by_ticket.get(key, set())
        # Its own table comes first, since another system's column may have the same name.
        if len(recorded) != 1 and (in_row := self._by_row.get((ticket.row, key))):
            return in_row
        answers = recorded or self._by_text.get(ticket.text, set())
        if len(answers) == 1:
            return next(iter(answers))
        found = "several different answers" if answers else "no answer"
        raise BadSetUp(
            f"{self.name} has {found} for the ticket {listing([ticket.id or ticket.text])}. It "
            f'only repeats the column "{self._label_column}", so evaluate tickets that have that '
            "column. For new tickets, give wk.classifier a function that asks the system itself."
        )

    def _cost_of(self, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        return self._price

    def _fingerprint(self, request: Request) -> object:
        """The answer itself, so that a cache cannot give one ticket that of its duplicate."""
        choice = request._choice
        said = choice and self._predict(choice, request._ticket)
        return [self.name, said and [said.label, said.confidence, said.reason, said.shortened]]

    def _identity(self) -> Identity:
        """As for any model of this name, which is what saved policies hold."""
        probe = Request([{"role": "user", "content": ""}], {})
        return Identity(self.name, digest(super()._fingerprint(probe))[:12])


def _keys(tickets: pd.DataFrame) -> list[_TicketKey]:
    return list(map(_TicketKey, tickets["id"], tickets["text"]))


def _cells(tickets: pd.DataFrame, column: str) -> list[str]:
    return [cell_text(cell).strip() for cell in tickets[column]]


def _mostly_over_one(cells: Sequence[str]) -> bool:
    """Judged on the whole column, so that one stray value cannot rescale the rest."""
    stated = (cell for cell in cells if cell.casefold() not in _MISSING and not cell.endswith("%"))
    numbers = [number for number in map(_number, stated) if number]
    return 2 * sum(number > 1 for number in numbers) > len(numbers)


def _number(cell: str) -> float:
    try:
        # No confidence reaches a thousand, so a comma can only be a decimal one.
        return float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        return nan
