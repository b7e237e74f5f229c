"""Time as the wrappers see it. It comes with each request, so that a wait can be cut short."""

import random
import time
from collections import Counter
from datetime import UTC, date, datetime


class Clock:
    """Real time. Evaluations and simulations subclass it, to stop a wait or to skip it."""

    calls: Counter[tuple[str, str, date]] | None = None
    """On a virtual clock, where a daily cap counts by model, node and day, in place of the disk."""

    def now(self) -> float:
        """Seconds from some fixed moment."""
        return time.monotonic()

    def today(self) -> date:
        return datetime.now(UTC).date()

    def sleep(self, seconds: float) -> None:
        if seconds > 0:
            time.sleep(seconds)

    def jitter(self) -> float:
        """A random share, from 0 to 1, of a wait. A virtual clock seeds it."""
        return random.random()


CLOCK = Clock()
