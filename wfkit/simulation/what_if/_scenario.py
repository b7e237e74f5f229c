"""One what-if: the evaluated tickets and the fitted mock, with some changes made to them."""

from collections.abc import Mapping
from copy import copy
from math import inf
from random import Random
from typing import Any

import pandas as pd

from wfkit._errors import InputError, check_number, listing, suggestion
from wfkit.evaluation.runner._param_region import is_number
from wfkit.models.mocks._fitted import FittedMock, evenly, ranked
from wfkit.models.mocks._response_profile import ProfiledTicket

_CHANGES = ("accuracy", "price", "volume", "new_kind", "like")
_NEW_LABEL = "(a new kind)"
_MOST_GROWTH = 20


class Scenario:
    """The tickets and the mock on which one what-if is evaluated."""

    def __init__(
        self, name: str, changes: Any, tickets: pd.DataFrame, mock: FittedMock, seed: int
    ) -> None:
        if not isinstance(changes, Mapping):
            raise InputError(
                f'Scenario {listing([name])} is a dict such as {{"accuracy": 0.05}}, not '
                f"{changes!r:.60}."
            )
        for change in changes.keys() - _CHANGES:
            hint = suggestion(change, _CHANGES)
            raise InputError(f'Scenario {listing([name])} has no setting "{change}". {hint}')
        if "like" in changes and "new_kind" not in changes:
            raise InputError('"like" says what a "new_kind" is mistaken for, so give both.')
        if changes.keys() & {"accuracy", "new_kind"} and not mock._profile.examples:
            raise InputError(
                "A change of accuracy or a new kind needs a workflow that labels by ctx.classify."
            )
        self._source, self._rng = tickets, Random(int(seed))
        keys = zip(tickets["id"], tickets["text"], strict=True)
        self._matched: list[ProfiledTicket | None] = [mock._matched.get(key) for key in keys]
        """For each evaluated ticket, whose answers it gets. None if no model is asked about it."""
        self._shift_accuracy(changes.get("accuracy", 0))
        self.rows = self._mixed(changes.get("volume", {}))
        """For each of the scenario's tickets, the evaluated one that it is made from."""
        known = len(self.rows)
        self.rows += self._new_kind_rows(changes.get("new_kind", 0), changes.get("like"))
        self.tickets = tickets.iloc[self.rows].reset_index(drop=True)
        self.tickets.loc[known:, "label"] = _NEW_LABEL
        copies = self.tickets.groupby("id").cumcount()
        self.tickets["id"] += (" copy " + copies.astype(str)).where(copies > 0, "")
        self.mock = copy(mock)
        self.mock._price_factor = changes.get("price", 1)
        check_number("price", self.mock._price_factor, zero=True)
        self.mock._learn(self.tickets)
        for id_, text, row in zip(self.tickets["id"], self.tickets["text"], self.rows, strict=True):
            if example := self._matched[row]:
                self.mock._matched[id_, text] = example

    def _rows(self, right: bool | None = None, label: str | None = None) -> list[int]:
        """Tickets that the model is asked about, by confidence."""
        labels = self._source["label"]
        found = [
            (example.confidence, row)
            for row, (example, truth) in enumerate(zip(self._matched, labels, strict=True))
            if example and right in (None, example.right) and label in (None, truth)
        ]
        return [row for _, row in sorted(found)]

    def _shift_accuracy(self, points: Any) -> None:
        """Some mistakes get the answers of right tickets, or the reverse."""
        if not (is_number(points) and -1 < points < 1):
            raise InputError(f"accuracy is a change, such as 0.05 for five points, not {points!r}.")
        count, better = round(abs(points) * len(self._matched)), bool(points > 0)
        changing = self._rows(right=not better)
        models = ranked([e for e in self._matched if e and e.right == better])
        if count > (len(changing) if models else 0):
            raise InputError(
                f"Accuracy cannot change by {100 * points:+g} points: the model got "
                f"{len(self._rows(True)):,} tickets right and {len(self._rows(False)):,} wrong."
            )
        picked = self._source["label"].iloc[evenly(changing, count, self._rng)]
        for label, rows in picked.groupby(picked).groups.items():
            alike = [example for example in models if example.truth == label] or models
            for row, example in zip(rows, evenly(alike, len(rows), self._rng), strict=True):
                self._matched[row] = example

    def _mixed(self, volume: Any) -> list[int]:
        if not isinstance(volume, Mapping):
            raise InputError(
                f'volume maps labels to factors, such as {{"refund": 2}}, not {volume!r:.60}.'
            )
        labels = self._source["label"]
        for label, factor in volume.items():
            self._check_label(label, "volume")
            check_number(f"The volume of {listing([label])}", factor, zero=True)
        if (
            not 1
            <= labels.map(lambda label: volume.get(label, 1)).sum()
            <= _MOST_GROWTH * len(labels)
        ):
            raise InputError(
                f"volume must leave some tickets, and {_MOST_GROWTH} times as many at most."
            )
        rows = list(labels.index[~labels.isin(list(volume))])
        for label, factor in volume.items():
            own = sorted(labels.index[labels == label], key=self._rank)
            rows += evenly(own, round(factor * len(own)), self._rng)
        return sorted(rows)

    def _rank(self, row: int) -> tuple[bool, float]:
        example = self._matched[row]
        return (example.right, example.confidence) if example else (False, -inf)

    def _new_kind_rows(self, share: Any, like: Any) -> list[int]:
        """The model takes them for `like`, or else is as sure of them as of its mistakes."""
        if not (is_number(share) and 0 <= share <= 0.9):
            raise InputError(f"new_kind is a share of all tickets, up to 0.9, not {share!r:.60}.")
        if like is not None:
            self._check_label(like, "like")
        models = self._rows(right=False) if like is None else self._rows(label=like)
        if share and not models:
            raise InputError(
                'No answer shows how sure the model is of a new kind. Name a label as "like".'
            )
        return evenly(models, round(len(self.rows) * share / (1 - share)), self._rng)

    def _check_label(self, label: object, setting: str) -> None:
        if label not in (known := sorted(set(self._source["label"]))):
            hint = suggestion(label, known)
            raise InputError(f"{setting}: there is no label {listing([label])}. {hint}")
