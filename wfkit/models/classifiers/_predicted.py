"""Predictions that another system already made, in two columns of the tickets."""

from math import nan

import pandas as pd

from wfkit._errors import InputError
from wfkit.models._protocol import BaseClassifier, LabelChoice, Prediction, TicketRef
from wfkit.tickets._columns import cell_text

_MISSING = ("", "-", "na", "n/a", "nan", "null", "none")


class Predicted(BaseClassifier):
    """Gives each ticket's stored prediction by row, since one text may have two of them."""

    def __init__(self, tickets: pd.DataFrame, label_column: str, confidence_column: str) -> None:
        self.name = f"predicted:{label_column}"
        self._labels = [cell_text(cell).strip() for cell in tickets[label_column]]
        cells = [cell_text(cell).strip() for cell in tickets[confidence_column]]
        numbers = [None if cell.casefold() in _MISSING else _number(cell) for cell in cells]
        percent = [cell.endswith("%") for cell in cells]
        bare = [x for x, signed in zip(numbers, percent, strict=True) if x and not signed]
        # Judged on the whole column, so that one stray value cannot rescale the rest.
        if 2 * sum(x > 1 for x in bare) > len(bare):
            percent = [True] * len(cells)
            self._notes = (f'Column "{confidence_column}" was read as percentages.',)
        self._scores = [
            round(x / 100, 12) if x and scaled else x
            for x, scaled in zip(numbers, percent, strict=True)
        ]
        for score, cell, id_ in zip(self._scores, cells, tickets["id"], strict=True):
            if score is not None and not 0 <= score <= 1:
                raise InputError(
                    f'Column "{confidence_column}" holds "{cell[:40]}" for ticket {id_}. '
                    "Confidences must all run from 0 to 1, or all from 0 to 100."
                )

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        assert ticket.row is not None
        label = self._labels[ticket.row]
        return Prediction(
            label or None, self._scores[ticket.row], "Recorded." if label else "No prediction."
        )


def _number(cell: str) -> float:
    try:
        # No confidence reaches a thousand, so a comma can only be a decimal one.
        return float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        return nan
