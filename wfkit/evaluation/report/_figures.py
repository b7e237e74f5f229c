"""What a setting automates, gets wrong and costs, in the words that every view uses."""

from typing import NamedTuple

import numpy as np

from wfkit._errors import counted
from wfkit.display._quantities import error_text, figure_text
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation.fields._scorers import ALL_FIELDS
from wfkit.evaluation.recommend._mistakes import errors_of

_WRONG = {"label": "wrong", "route": "misrouted", ALL_FIELDS: "wrong in some field"}


def wrong_words(error: str) -> str:
    """What a ticket is that counts against the recommendation's kind of error."""
    return _WRONG.get(error, f"wrong by {error}")


class KeyFigure(NamedTuple):
    """A figure of the first screen, which reads as "52.1% automated", and what is behind it."""

    value: str
    name: str
    detail: str


class Tally:
    """The counts and costs of one evaluation. `error` is what counts as wrong."""

    def __init__(self, evaluation: Evaluation, error: str) -> None:
        scored, rows = evaluation._scored, evaluation._rows
        table, errors = scored.metric_table(), errors_of(scored, error)
        self._scored, self._error = scored, error
        self.tickets, self.auto = len(rows), int(table.auto[rows].sum())
        self.failed = int((~table.completed[rows]).sum())
        labelled = rows[table.labelled[rows]]
        self.judged, self.wrong = (int(flags[labelled].sum()) for flags in errors)
        self.is_priced = not np.isnan(table.llm_cost[rows]).any()
        self.cost = None
        """Per ticket, without the model's part if that is unknown."""
        if len(labelled):
            costs = np.nan_to_num(table.llm_cost[labelled]) + table.handling_cost[labelled]
            self.cost = float(costs.mean())

    @property
    def automated(self) -> str:
        return f"{self.auto / self.tickets:.1%}"

    @property
    def error(self) -> str:
        return error_text(self.wrong / self.judged if self.judged else None, self.auto)

    @property
    def cost_of_thousand(self) -> str:
        return "unknown" if self.cost is None else self._amount(1000 * self.cost)

    def _amount(self, amount: float) -> str:
        return f"{figure_text('total_cost', amount)} {self._scored.runner.currency or ''}".strip()

    @property
    def sentence(self) -> str:
        automates = f"automates {self.automated} of tickets"
        if not self.judged:
            return automates
        return f"{automates}, and {self.error} of those are {wrong_words(self._error)}"

    def key_figures(self) -> list[KeyFigure]:
        rest = f"People handle {self.tickets - self.auto - self.failed:,}"
        rest += f", and {self.failed:,} did not complete." if self.failed else "."
        detail = f"{self.auto:,} of {counted(self.tickets, 'ticket')}. {rest}"
        return [KeyFigure(self.automated, "automated", detail), self._wrong(), self._saving()]

    def _wrong(self) -> KeyFigure:
        among = "automatic ticket"
        if not self.auto:
            detail = "No ticket is automated."
        elif not self.judged:
            detail = "No automatic ticket has a true label to check."
        else:
            detail = f"{self.wrong:,} of the {counted(self.judged, among)}"
            detail += "." if self.judged == self.auto else " that can be checked."
        name = f"of those {wrong_words(self._error)}" if self.judged else "error"
        return KeyFigure(self.error, name, detail)

    def _saving(self) -> KeyFigure:
        by_people = self._scored.scoring.human_cost
        if self.cost is None:
            reviews = f"{1000 * self.auto / self.tickets:,.0f}"
            return KeyFigure(reviews, "reviews saved", "Per 1,000 tickets, before any mistakes.")
        detail = (
            f"1,000 tickets cost {self.cost_of_thousand}, against "
            f"{self._amount(1000 * by_people)} with people alone, at {self._amount(by_people)} "
            "a review."
        )
        if not self.is_priced:
            detail += " The model's own price is unknown and left out."
        if not by_people:
            return KeyFigure("-", "lower cost", detail)
        saved = 1 - self.cost / by_people
        return KeyFigure(f"{abs(saved):.0%}", "higher cost" if saved < 0 else "lower cost", detail)
