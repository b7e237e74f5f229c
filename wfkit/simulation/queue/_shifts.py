"""Who is on duty when. Time is in minutes from a Monday's midnight."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from math import floor, inf

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wfkit._errors import InputError, check_number, counted

DAY, WEEK = 1440, 10_080
Reviewers = int | Mapping[str, int]
Shifts = str | Iterable[str] | None

_MOST_REVIEWERS = 10_000
_AFTERNOON = 13 * 60
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SHIFT = re.compile(r"(?:([a-z,\- ]+?) +)?(\d\d?)(?::([0-5]\d))? *- *(\d\d?)(?::([0-5]\d))?")


class Shift:
    """Hours that repeat each week, such as "Mon-Fri 9-17". None is round the clock."""

    def __init__(self, text: str | None) -> None:
        self.starts, self.length = _parsed("0-24" if text is None else text)
        self.always = self.length * len(self.starts) == WEEK

    def __str__(self) -> str:
        if self.always:
            return "round the clock"
        days = _days_in_words([start // DAY for start in self.starts])
        begin = self.starts[0] % DAY
        end = (begin + self.length - 1) % DAY + 1
        return f"{days} from {begin // 60}:{begin % 60:02} to {end // 60}:{end % 60:02}"

    def spells(self, since: float) -> Iterator[tuple[float, float]]:
        """The begin and end of each spell on duty, for ever."""
        if self.always:
            yield since, inf
            return
        for week in count(floor(since / WEEK) - 1):
            for start in self.starts:
                begin = week * WEEK + start
                if begin + self.length > since:
                    yield max(begin, since), begin + self.length

    def minutes_until(self, moments: ArrayLike) -> NDArray[np.float64]:
        """Minutes on duty since some fixed moment."""
        weeks, rest = np.divmod(np.asarray(moments, dtype=float), WEEK)
        # Last week's starts too, since a Sunday night's shift runs into Monday.
        starts = np.array([*(start - WEEK for start in self.starts), *self.starts])
        this_week = np.clip(rest[..., None] - starts, 0, self.length).sum(axis=-1)
        return np.asarray(weeks * self.length * len(self.starts) + this_week)


class Rota:
    """`reviewers` people on each of `shifts`, or a mapping from each shift to its people."""

    def __init__(self, reviewers: Reviewers, shifts: Shifts) -> None:
        people: dict[str | None, int]
        if isinstance(reviewers, Mapping):
            if shifts is not None:
                raise InputError("reviewers already names its shifts, so leave shifts out.")
            people = {shift: heads for shift, heads in reviewers.items()}  # noqa: C416
        elif isinstance(shifts, Iterable) and not isinstance(shifts, str | Mapping):
            check_number("reviewers", reviewers, whole=True)
            people = {text: n * reviewers for text, n in Counter(map(str, shifts)).items()}
        elif shifts is None or isinstance(shifts, str):
            people = {shifts: reviewers}
        else:
            raise InputError(
                f'shifts is text such as "Mon-Fri 9-17", or a list of such, not {shifts!r:.60}. '
                'For teams of different sizes, write reviewers={"Mon-Fri 9-17": 3, "Sat 9-13": 1}.'
            )
        if not people:
            raise InputError('Nobody is ever on duty. Name a shift, such as "Mon-Fri 9-17".')
        for heads in people.values():
            check_number("reviewers", heads, whole=True)
        if sum(people.values()) > _MOST_REVIEWERS:
            raise InputError(f"A simulation takes {_MOST_REVIEWERS:,} reviewers at most.")
        self.teams = [(Shift(text), int(heads)) for text, heads in people.items()]

    @property
    def steady(self) -> bool:
        return all(shift.always for shift, _ in self.teams)

    def minutes_between(self, moments: ArrayLike) -> NDArray[np.float64]:
        """The reviewer-minutes on duty from each moment to the next."""
        return np.diff(sum(heads * shift.minutes_until(moments) for shift, heads in self.teams))

    def __str__(self) -> str:
        return " and ".join(f"{counted(heads, 'reviewer')} {shift}" for shift, heads in self.teams)


def _days_in_words(days: list[int]) -> str:
    names = [_DAYS[day].capitalize() for day in days]
    if len(days) == len(_DAYS):
        return "every day"
    if len(days) > 2 and days[-1] - days[0] == len(days) - 1:
        return f"{names[0]} to {names[-1]}"
    return "on " + " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _parsed(text: object) -> tuple[list[int], int]:
    """The minutes of the week at which it starts, and its length."""
    found = _SHIFT.fullmatch(re.sub("[–—]", "-", str(text)).strip().lower())
    if found:
        begin, end = (60 * int(found[at]) + int(found[at + 1] or 0) for at in (2, 4))
        days = _days(found[1] or "mon-sun")
        if 0 < end < begin < _AFTERNOON and len(found[4]) == 1:
            raise InputError(
                f"{text!r:.60} would last {(end - begin) % DAY / 60:g} hours. Use the 24-hour "
                f"clock: end it at {end // 60 + 12}, or at {end // 60:02} for the next morning."
            )
        if days and begin < DAY and end <= DAY and begin != end:
            return [day * DAY + begin for day in days], (end - begin) % DAY or DAY
    raise InputError(
        f'{text!r:.60} is no shift. Write days and hours, such as "Mon-Fri 9-17", '
        '"Sat,Sun 9:30-13" or, for every night, "22-6".'
    )


def _days(text: str) -> list[int]:
    """Empty if some name is no day's."""
    days: set[int] = set()
    for part in text.split(","):
        names = [name.strip() for name in part.split("-")]
        ends = [n for name in names for n, day in enumerate(_DAYS) if name in (day, day[:3])]
        if len(ends) != len(names) or len(ends) > 2:
            return []
        days |= {(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)}
    return sorted(days)
