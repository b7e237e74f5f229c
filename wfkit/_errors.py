"""The errors that wfkit raises on purpose, and the wording they share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from math import inf
from numbers import Integral, Real
from typing import Any

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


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
        self._to_person = False
        """Whether `ctx` hands the request to a person, and does not fail the run."""


class TooLong(ModelError):
    """The prompt does not fit the model's context."""


class ModelUnavailable(ModelError):
    """No request can succeed (a dead endpoint, a bad key), so an evaluation stops.

    `partial` then holds the result for the tickets that had finished, if any had.
    """

    partial: Any = None
    _after_replies = False
    _has_cache = False
    """Whether a rerun finds the replies so far in a cache."""

    @property
    def _resumable(self) -> bool:
        """Whether the same command may succeed later."""
        return self._after_replies


class LimitReached(ModelUnavailable):
    """The user's own budget or daily cap is spent."""

    _resumable = True


class BadSetUp(ModelUnavailable):
    """A fault that shows only once a model is asked, and that no rerun mends."""

    _resumable = False


def printable(text: str) -> str:
    """The text without what drives a terminal, reorders a line or breaks XML."""
    return _CONTROL.sub("\ufffd", text)


def _quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 60 else f'"{text[:59]}…"'


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted if they are text, and how many more there are."""
    items = list(values)
    shown = ", ".join(_quoted(v) if isinstance(v, str) else str(v) for v in items[:most])
    shown = printable(re.sub("[\r\n]+", " ", shown))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    if close := get_close_matches(str(name), names, n=1):
        return f"Did you mean {listing(close)}?"
    return f"There are: {listing(names, 12)}." if names else "There are none."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_number(name: str, value: object, *, whole: bool = False, zero: bool = False) -> None:
    """Raise InputError unless the setting is a finite number above 0, or 0 if that is allowed."""
    if not isinstance(value, bool) and isinstance(value, Integral if whole else Real):
        number = float(value)
        if 0 < number < inf or (zero and number == 0):
            return
    kind = f"a {'whole number' if whole else 'number'} {'from 0 up' if zero else 'above 0'}"
    raise InputError(f"{name} is {kind}, not {value!r:.60}.")


def check_format(source: object, found: object, newest: int) -> None:
    """Raise InputError unless `found` is a version of a stored format that this wfkit reads."""
    if found not in range(1, newest + 1):
        raise InputError(f"{source} has format {found!r:.20}, which needs a newer wfkit.")


def require_extra(feature: str, extra: str, *modules: str) -> None:
    """Raise InputError unless the modules are installed. It does not import them."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"{feature} needs {listing(missing)}. In wfkit's clone, run: pip install '.[{extra}]'"
        )
