"""A result that shows itself as a title, a short table and notes, in text and in HTML."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wfkit._errors import printable
from wfkit.display._text import text_table


class Shown(ABC):
    """A result that shows itself as a title, a table and notes, in text and in HTML."""

    if TYPE_CHECKING:

        @property
        def _title(self) -> str: ...

        @property
        def notes(self) -> list[str]: ...

    @abstractmethod
    def _summary(self) -> list[list[str]]:
        """A short table, header first."""

    def _footnotes(self) -> Sequence[str]:
        return self.notes

    def __repr__(self) -> str:
        return printable("\n".join([self._title, text_table(self._summary()), *self._footnotes()]))

    def _repr_html_(self) -> str:
        from wfkit.display._html import summary_html

        return summary_html(self._title, self._summary(), self._footnotes())
