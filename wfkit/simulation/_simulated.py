"""What the results of all simulations share: a stamped headline, a table, a plot and JSON."""

import json
from abc import abstractmethod
from textwrap import fill
from typing import Any

import pandas as pd

from wfkit._errors import printable
from wfkit.display._shown import Shown
from wfkit.display._text import text_table


class Simulated(Shown):
    """A simulation's result."""

    simulated: bool = True
    notes: list[str]
    """The assumptions, and what else to know before trusting the figures."""
    _caption: str
    """What was simulated."""

    @property
    @abstractmethod
    def _conclusion(self) -> str: ...

    @abstractmethod
    def _as_json(self) -> dict[str, Any]: ...

    @abstractmethod
    def plot(self) -> Any: ...

    @property
    def headline(self) -> str:
        """The conclusion in a sentence, with its stamp."""
        return f"Simulated: {self._conclusion}" if self.simulated else self._conclusion

    @property
    def _title(self) -> str:
        return self.headline

    def _footnotes(self) -> list[str]:
        return [self._caption, *self.notes]

    def __repr__(self) -> str:
        head, *notes = (
            fill(line, 100, break_on_hyphens=False) for line in (self.headline, *self._footnotes())
        )
        return printable("\n".join([head, "", text_table(self._summary()), "", *notes]))


def records(table: pd.DataFrame) -> Any:
    """The rows as JSON values, with null for a gap."""
    return json.loads(table.to_json(orient="records", double_precision=15))
