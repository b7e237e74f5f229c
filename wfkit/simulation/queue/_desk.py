"""The review desk on simpy: a process for each reviewer, and one event for each review."""

from collections.abc import Generator, Iterator
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

import numpy as np
import simpy

from wfkit.simulation.queue._arrivals import Floats, Indices
from wfkit.simulation.queue._shifts import Rota


class Reviews(NamedTuple):
    """When each review began, and who did it."""

    started: Floats
    reviewer: Indices


def review(
    arrived: Floats, rank: Indices, work: Floats, rota: Rota, since: float, wanted: int
) -> Reviews:
    """Serve the lowest rank first, then the oldest, until the first `wanted` tickets have begun.

    Tickets come in order of arrival, and those of one moment in order of rank.
    """
    desk = _Desk(arrived, rank, work, since, wanted)
    shifts = [shift for shift, heads in rota.teams for _ in range(heads)]
    for number, shift in enumerate(shifts):
        desk.clock.process(desk.reviewer(number, shift.spells(since)))
    desk.clock.run()
    return Reviews(np.array(desk.started[:wanted]), np.array(desk.taken_by[:wanted], dtype=np.intp))


class _Desk:
    """The waiting tickets, from which each reviewer takes the next."""

    def __init__(
        self, arrived: Floats, rank: Indices, work: Floats, since: float, wanted: int
    ) -> None:
        size = len(arrived)
        self.clock = simpy.Environment(since)
        self.started, self.taken_by = [np.nan] * size, [-1] * size
        self._arrived: list[float] = [*arrived.tolist(), inf]
        self._work: list[float] = work.tolist()
        # Rank and age in one number, which a heap compares far quicker than a pair.
        self._turns: list[int] = (rank * size + np.arange(size)).tolist()
        self._waiting: list[int] = []
        self._next, self._wanted, self._left = 0, wanted, wanted

    def reviewer(
        self, number: int, spells: Iterator[tuple[float, float]]
    ) -> Generator[simpy.Timeout, None, None]:
        """A review that outlasts a shift is finished, and the next shift starts that much later."""
        clock, arrived, waiting, size = self.clock, self._arrived, self._waiting, len(self._work)
        overtime = 0.0
        for begin, end in spells:
            free = begin + overtime
            while free < end:
                yield clock.timeout(max(free - clock.now, 0))
                if not self._left:
                    return
                while arrived[self._next] <= free:
                    heappush(waiting, self._turns[self._next])
                    self._next += 1
                if waiting:
                    ticket = heappop(waiting) % size
                elif arrived[self._next] < end:
                    # An idle reviewer books the next ticket, so that arrivals need no events.
                    ticket, free = self._next, arrived[self._next]
                    self._next += 1
                else:
                    break
                self.started[ticket], self.taken_by[ticket] = free, number
                if ticket < self._wanted:
                    self._left -= 1
                free += self._work[ticket]
            overtime = max(free - end, 0)
