"""Noticing a dead endpoint, so that an outage is not measured as the model's accuracy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from wfkit._errors import ModelUnavailable, TooLong
from wfkit.evaluation.runner._budget import Meter, is_own_reply
from wfkit.evaluation.runner._ticket_runs import failure_in
from wfkit.models._protocol import Reply
from wfkit.models._recording import RecordedCall

_IN_A_ROW = 10
_SHARE_AMID_HITS = 0.05

CallStatus = tuple[str, str, str]
"""What a call says of its endpoint: a role, how it went, and an error's message."""
_ANSWERED, _HIT, _FAILED, _TOO_LONG = "answered", "hit", "failed", "too long"


def statuses_of(calls: Iterable[RecordedCall]) -> list[CallStatus]:
    statuses = []
    for role, _, result in calls:
        if isinstance(result, Reply) and is_own_reply(result):
            statuses.append((role, _HIT if result.cached else _ANSWERED, ""))
        error = failure_in(result)
        if error and (error.transient or error._sent):
            statuses.append(
                (role, _TOO_LONG if isinstance(error, TooLong) else _FAILED, str(error))
            )
    return statuses


@dataclass
class _Streak:
    """The tickets that one model has failed since it last answered a request."""

    rows: list[int] = field(default_factory=list)
    since_a_hit: int = 0


class OutageWatch:
    """Spots a run of failures. It reads tickets in the order begun, since failures end late."""

    def __init__(self, rows: Iterable[int], total: int, meter: Meter, whole: bool = True) -> None:
        """`rows` are run, of `total` tickets. Unless `whole`, others are being run elsewhere."""
        self._rows, self._total, self._meter, self._whole = iter(rows), total, meter, whole
        self._next, self._last = next(self._rows, None), ""
        self._streaks: dict[str, _Streak] = {}
        self.unread: dict[int, Sequence[CallStatus]] = {}
        """Where the statuses of a finished ticket go."""
        self.suspects: dict[int, set[int]] = {}
        """Failures that ended a worker's chunk. The next chunk's answers may be older than they."""

    def look(self) -> None:
        """Raise ModelUnavailable if the tickets so far show an outage."""
        while (row := self._next) is not None and row in self.unread:
            self._next = next(self._rows, None)
            self._read(row, self.unread.pop(row))
        if self._next is None and self._whole and not self._meter.has_replies:
            longest = max((len(streak.rows) for streak in self._streaks.values()), default=0)
            if longest > 1:
                raise ModelUnavailable(f"{longest} tickets in a row failed. {self._last}")

    def _read(self, row: int, statuses: Sequence[CallStatus]) -> None:
        failures = dict(self._failures(statuses))
        for role, how, _ in statuses:
            if role in self._streaks and role not in failures and how in (_HIT, _ANSWERED):
                self._streaks[role].since_a_hit = 0
                if how == _ANSWERED:
                    del self._streaks[role]
        for role, failure in failures.items():
            streak = self._streaks.setdefault(role, _Streak())
            streak.rows.append(row)
            streak.since_a_hit += 1
            if self._is_outage(streak):
                raise ModelUnavailable(f"{len(streak.rows)} tickets in a row failed. {failure}")
            self._last = failure

    def _is_outage(self, streak: _Streak) -> bool:
        # In a rerun the few tickets that always fail are the only ones sent. That is no outage.
        amid_hits = max(_IN_A_ROW, _SHARE_AMID_HITS * self._total)
        return streak.since_a_hit >= _IN_A_ROW or len(streak.rows) >= amid_hits

    def failed_by_outage(self) -> set[int]:
        """After an outage, the tickets whose failure belongs to it."""
        later = {row for row, statuses in self.unread.items() if any(self._failures(statuses))}
        streaks = (streak.rows for streak in self._streaks.values())
        return later.union(*streaks, *self.suspects.values())

    def _failures(self, statuses: Sequence[CallStatus]) -> Iterator[tuple[str, str]]:
        """Each role's errors that may say more about the endpoint than about the ticket."""
        for role, how, message in statuses:
            if how == _FAILED or (how == _TOO_LONG and not self._meter.has_replies):
                yield role, message
