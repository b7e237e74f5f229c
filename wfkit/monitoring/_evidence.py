"""The verdict on one promise.

Whether an audit gets answered may depend on the ticket. So an unanswered one counts as right
towards an alarm and as wrong towards "holds", and skipping audits can bring about neither.
"""

from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from wfkit.monitoring._promises import Finding, Promise
from wfkit.monitoring._sequential import first_alarm, lower_bound, trials_needed, upper_bound

HOLDS, BROKEN, UNKNOWN = "holds", "broken", "unknown"
_ERRORS_IN_WINDOW = 5
"""The recent window is as long as has this many errors at the limit."""


class PromiseEvidence:
    """The counts, bounds and verdict of a promise, at its share of delta."""

    def __init__(self, promise: Promise, delta: float) -> None:
        self.promise, self._delta = promise, delta
        self._is_wrong = self._having(Finding.WRONG)
        self._is_answered = self._having(Finding.WRONG, Finding.RIGHT)
        self._is_unanswered = self._having(Finding.UNANSWERED)
        self._may_count = ~self._having(Finding.UNRELATED)
        self.wrong, self.answered = int(self._is_wrong.sum()), int(self._is_answered.sum())
        self.unanswered = int(self._is_unanswered.sum())
        self.rate = self.wrong / self.answered if self.answered else np.nan
        self.low = float(lower_bound(self.wrong, self._may_count.sum(), delta))
        self.high = float(
            upper_bound(self.wrong + self.unanswered, self.answered + self.unanswered, delta)
        )
        self.window = ceil(_ERRORS_IN_WINDOW / promise.limit)
        self.recent = self._is_wrong[self._is_answered][-self.window :]
        self.alarm = None
        if promise.findings:
            self.alarm = first_alarm(self._is_wrong, self._may_count, promise.limit, delta)

    def _having(self, *kinds: Finding) -> NDArray[np.bool_]:
        return np.array([finding in kinds for finding in self.promise.findings], bool)

    @property
    def looks_worse(self) -> bool:
        """Whether the latest answers speak against the promise, as a single test would judge."""
        wrong = self.recent.sum()
        return bool(wrong and bdtrc(wrong - 1, len(self.recent), self.promise.limit) <= self._delta)

    @property
    def verdict(self) -> str:
        if self.alarm:
            return BROKEN
        # A long healthy past keeps the bound low for a while after a change.
        return HOLDS if self.high <= self.promise.limit and not self.looks_worse else UNKNOWN

    def answers_needed(self, rate_if_none: float) -> int | None:
        """Until it holds, if the rate stays as it is. None if it would not."""
        if self.promise.obstacle or self.looks_worse:
            return None
        rate = self.rate if self.answered else rate_if_none
        return trials_needed(self.wrong, self.answered, rate, self.promise.limit, self._delta)

    def since_change(self) -> tuple[int, int]:
        """The wrong and the answered, from where the change most likely began."""
        start = self.alarm.since if self.alarm else 0
        return int(self._is_wrong[start:].sum()), int(self._is_answered[start:].sum())

    def errors(self) -> pd.DataFrame:
        """The wrong runs by true label, with the label most often given. After a change if any."""
        start = self.alarm.since if self.alarm else 0
        runs = zip(self.promise.runs[start:], self._is_wrong[start:], strict=False)
        pairs = pd.DataFrame(
            [(str(r.truth.get("label")), str(r.given["label"])) for r, wrong in runs if wrong],
            columns=["label", "given"],
        )
        given = pairs.groupby("label")["given"]
        commonest = given.agg(lambda labels: labels.mode()[0])
        table = pd.DataFrame({"errors": given.size(), "mostly_given": commonest})
        return table.sort_values("errors", ascending=False, kind="stable")

    def row(self) -> dict[str, Any]:
        names = ("answered", "wrong", "unanswered", "rate", "low", "high", "verdict")
        return {"limit": self.promise.limit} | {name: getattr(self, name) for name in names}

    @cached_property
    def history(self) -> pd.DataFrame:
        wrong, answered = self._is_wrong.cumsum(), self._is_answered.cumsum()
        unanswered = self._is_unanswered.cumsum()
        answers = pd.Series(self._is_wrong, dtype=float)[self._is_answered]
        table = pd.DataFrame(
            {
                "started": pd.to_datetime(list(self.promise.started), utc=True),
                "rate": wrong / np.where(answered, answered, np.nan),
                "low": lower_bound(wrong, self._may_count.cumsum(), self._delta),
                "high": upper_bound(wrong + unanswered, answered + unanswered, self._delta),
            }
        )
        table["recent"] = answers.rolling(self.window).mean()
        table["alarm"] = table.index >= (self.alarm.at if self.alarm else len(table))
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="number"))
