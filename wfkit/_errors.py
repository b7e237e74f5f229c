"""The errors that wfkit raises on purpose, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class WfkitError(Exception):
    """An error whose message says what was found and what to do."""


class InputError(WfkitError, ValueError):
    """A file, workflow or argument is wrong."""


class ModelError(WfkitError):
    """One request got no reply. Its ticket fails, and the others go on.

    `transient` says that asking again may help, after `retry_after` seconds if that is known.
    """

    def __init__(
        self, message: str, *, transient: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after
        self._sent = 1


class ModelUnavailable(ModelError):
    """No request can succeed (a dead endpoint, a bad key), so an evaluation stops."""

    _after_replies = False


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted if they are text, and how many more there are."""
    items = list(values)
    shown = ", ".join(f'"{v[:60]}"' if isinstance(v, str) else str(v) for v in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    if close := get_close_matches(str(name), names, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"There are: {listing(names, 12)}." if names else "There are none."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
