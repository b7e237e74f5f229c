"""What the world answered, so that running a ticket again asks nothing twice."""

from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")


class Journal:
    """Results and errors, keyed by the request and by how often the run had made it before."""

    def __init__(self) -> None:
        self.entries: dict[tuple[str, int], Any] = {}

    def recall(self, request: str, repeat: int, perform: Callable[[], _T]) -> _T:
        """The recorded result, or else that of `perform`. A recorded error is raised again."""
        key = request, repeat
        if key not in self.entries:
            try:
                self.entries[key] = perform()
            except Exception as error:
                self.entries[key] = error
        result: _T = self.entries[key]
        if isinstance(result, Exception):
            raise result
        return result
