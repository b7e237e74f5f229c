"""`compare`: evaluations on the same tickets, each against the first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import isnan, nan
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import InputError, counted, listing
from wfkit.display._readable_table import ReadableTable
from wfkit.display._shown import Shown
from wfkit.display._text import shorten
from wfkit.evaluation._rescore import ticket_keys
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.analysis._calibration import Calibration, Opinions, opinions
from wfkit.evaluation.analysis._paired import (
    LEVEL,
    accuracy_verdict,
    mcnemar,
    paired_interval,
    swap_test,
)
from wfkit.evaluation.metrics._definitions import Measure, Metric, OutcomeNumbers
from wfkit.evaluation.storage._outcome_table import Selection
from wfkit.tickets._duplicates import normalise

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _Difference(NamedTuple):
    """A row of `Comparison.table`. Its figures are NaN where they are unknown."""

    first: float = nan
    value: float = nan
    difference: float = nan
    low: float = nan
    high: float = nan
    lost: float = nan
    gained: float = nan
    p: float = nan
    significant: bool = False


@runtime_checkable
class Evaluated(Protocol):
    """What a comparison reads of an `Evaluation`, which imports this module for `repeats`."""

    _scored: ScoredRuns
    _rows: OutcomeNumbers
    _outcomes: Selection

    @property
    def tickets(self) -> pd.DataFrame: ...


def compare(*evaluations: Evaluated | Mapping[str, Evaluated]) -> Comparison:
    """Each evaluation against the first, ticket by ticket. Give a dict to name them."""
    named: dict[str, Any] = {}
    for given in evaluations:
        if isinstance(given, Mapping):
            named |= {str(name): evaluation for name, evaluation in given.items()}
            continue
        name = given._scored.subject if isinstance(given, Evaluated) else ""
        named[f"{len(named) + 1}. {name}"] = given
    if len(named) < 2 or not all(isinstance(e, Evaluated) for e in named.values()):
        raise InputError(
            "compare takes two evaluations or more, or a dict of them. From a sweep, take one "
            "with sweep.at(threshold=...)."
        )
    return Comparison(named)


class Comparison(Shown):
    """`.table` has each metric's paired difference, and `.flipped` the tickets behind it."""

    def __init__(self, evaluations: Mapping[str, Evaluated], repeats: bool = False) -> None:
        self.evaluations: dict[str, Any] = dict(evaluations)
        """Each `Evaluation` by its name."""
        self._sides = dict(evaluations)
        self._repeats = repeats
        self._places = _shared_tickets(self.evaluations)
        self._first, *self._others = self.evaluations

    @property
    def _title(self) -> str:
        if self._repeats:
            return f"{len(self.evaluations)} repeats of {self.evaluations[self._first]._title}"
        stamp = " (simulated)" if self.simulated and "(simulated)" not in self._first else ""
        return f"Against {self._first}, on {counted(len(self._places), 'ticket')}{stamp}"

    @property
    def simulated(self) -> bool:
        return any(evaluation.simulated for evaluation in self.evaluations.values())

    def _rows(self, name: str) -> OutcomeNumbers:
        return self._sides[name]._rows[self._places[name].to_numpy()]

    @cached_property
    def _labelled(self) -> NDArray[np.bool_]:
        """For each shared ticket, whether all the evaluations have its true label."""
        sides = self._sides.items()
        known = [side._scored.metric_table().labelled[self._rows(name)] for name, side in sides]
        return np.asarray(np.all(known, axis=0))

    def _counted_for(self, metric: str) -> NDArray[np.bool_]:
        needs_label = self._definitions(self._first)[metric].needs_label
        return self._labelled if needs_label else np.ones(len(self._places), bool)

    def _mean(self, name: str, metric: str) -> float:
        mean = self._measures(name)[metric].mean(self._rows(name)[self._counted_for(metric)])
        return nan if mean is None else mean

    def _definitions(self, name: str) -> dict[str, Metric]:
        return self._sides[name]._scored.metric_table().definitions

    def _measures(self, name: str) -> dict[str, Measure]:
        return self._sides[name]._scored.metric_table().measures

    @cached_property
    def _common(self) -> list[str]:
        first = self._measures(self._first)
        return [m for m in first if all(m in self._measures(name) for name in self._others)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """By evaluation and metric. `p` is from McNemar's test, or else a permutation test."""
        rows = {(name, m): self._paired(name, m) for name in self._others for m in self._common}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["evaluation", "metric"])

    @cached_property
    def _groups(self) -> NDArray[np.intp]:
        """For each shared ticket, the number of its group of duplicates."""
        return pd.factorize(self._tickets(self._first)["text"].map(normalise))[0]

    def _paired(self, name: str, metric: str) -> dict[str, Any]:
        columns, means, binary = [], [], True
        if not (kept := self._counted_for(metric)).any():
            return _Difference()._asdict()
        for side in (self._first, name):
            measure, rows = self._measures(side)[metric], self._rows(side)[kept]
            counts = np.ones(len(rows), bool) if measure.among is None else measure.among[rows]
            columns += [np.where(counts, measure.values[rows], 0), counts]
            means.append(self._mean(side, metric))
            binary &= self._definitions(side)[metric].kind == "rate"
        # Copies of a ticket are no new evidence, so they are resampled and swapped as one.
        groups = pd.factorize(self._groups[kept])[0]
        parts = np.array([np.bincount(groups, column) for column in columns]).T
        low, high = paired_interval(parts) or (nan, nan)
        lost = gained = nan
        if binary and (columns[1] == columns[3]).all():
            lost, gained = (
                int((columns[0] > columns[2]).sum()),
                int((columns[0] < columns[2]).sum()),
            )
            change = parts[:, 2] - parts[:, 0]
            p = mcnemar(int((change < 0).sum()), int((change > 0).sum()))
        else:
            p = swap_test(parts)
        return _Difference(
            means[0], means[1], means[1] - means[0], low, high, lost, gained, p, p < LEVEL
        )._asdict()

    def _tickets(self, name: str) -> pd.DataFrame:
        return self._sides[name].tickets.iloc[self._places[name]].reset_index(drop=True)

    def _labelled_tickets(self, name: str) -> pd.DataFrame:
        return self._tickets(name)[self._labelled].astype({"correct": bool})

    @cached_property
    def flipped(self) -> pd.DataFrame:
        """The tickets whose prediction one gets right and the other wrong, surest first."""
        first, found = self._labelled_tickets(self._first), []
        for name in self._others:
            other = self._labelled_tickets(name)
            table = first[["id", "text", "label"]].assign(
                evaluation=name,
                change=np.where(other["correct"], "fixed", "broken"),
                before=first["predicted"],
                after=other["predicted"],
                confidence=other["confidence"],
            )
            table = table[first["correct"] != other["correct"]]
            found.append(table.sort_values(["change", "confidence"], ascending=[True, False]))
        return ReadableTable(pd.concat(found, ignore_index=True))

    @cached_property
    def spread(self) -> pd.DataFrame:
        """Each metric's mean, standard deviation and range over the evaluations."""
        values = pd.DataFrame(
            [{m: self._mean(name, m) for m in self._common} for name in self.evaluations],
            dtype=float,
        )
        return values.agg(["mean", "std", "min", "max"]).T.rename_axis("metric")

    def calibration(self) -> Calibration:
        """The evaluations' confidences side by side."""
        sources: dict[str, Opinions] = {}
        places = self._places[self._labelled]
        if places.empty:
            raise InputError("calibration needs true labels, and none of these tickets has one.")
        for name, evaluation in self.evaluations.items():
            outcomes = [evaluation._outcomes[place] for place in places[name]]
            kinds = opinions(outcomes, evaluation._scored.truths)
            sources |= {name if len(kinds) == 1 else f"{name}, {k}": v for k, v in kinds.items()}
        title = f"{len(self.evaluations)} evaluations{' (simulated)' if self.simulated else ''}"
        return Calibration(sources, title, len(places))

    @property
    def notes(self) -> list[str]:
        """The verdict on each, and what makes the comparison unfair."""
        notes = [self._unsteady()] if self._repeats else list(map(self._verdict, self._others))
        for name, evaluation in self.evaluations.items():
            if left := len(evaluation._rows) - len(self._places):
                notes.append(f"Left out: {counted(left, 'ticket')} of {name} that another lacks.")
            if evaluation.partial:
                notes.append(f"{name} is partial.")
        if 0 < (labelled := self._labelled.sum()) < len(self._places):
            notes.append(f"Accuracy, errors and total cost are compared on {labelled:,} labelled.")
        if copies := len(self._groups) - len(set(self._groups)):
            notes.append(f"The tests count copies of a ticket as one, which drops {copies:,}.")
        if len({e._scored.assumptions for e in self.evaluations.values()}) > 1:
            notes.append("The assumed costs or currencies differ. rescore() can make them alike.")
        return notes

    def _verdict(self, name: str) -> str:
        if not self._labelled.any():
            differ = self._varied([self._first, name])
            return (
                f"{name} and {self._first} give {counted(differ, 'ticket')} different labels. With "
                "no true label, which is more accurate is unknown."
            )
        row = self._row(name, "accuracy")
        return accuracy_verdict(name, self._first, int(row["gained"]), int(row["lost"]), row["p"])

    def _varied(self, names: Iterable[str]) -> int:
        """How many tickets did not get the same label from all of these."""
        said = pd.DataFrame({name: self._tickets(name)["predicted"] for name in names})
        return int((said.nunique(axis=1, dropna=False) > 1).sum())

    def _unsteady(self) -> str:
        varied = self._varied(self.evaluations)
        share = varied / len(self._places)
        return f"{counted(varied, 'ticket')} ({share:.1%}) did not always get one label."

    def _row(self, name: str, metric: str) -> dict[Any, Any]:
        return dict(self.table.xs(name).loc[metric].items())

    def _summary(self) -> list[list[str]]:
        definitions = self._definitions(self._first)
        shown = {
            m: definitions[m] for m in self._common if "comparison" in definitions[m].summaries
        }
        if self._repeats:
            rows = [[key, *map(metric.text, self.spread.T[key])] for key, metric in shown.items()]
            return [["metric", "mean", "std", "min", "max"], *rows]
        rows = [["", "metric", "first", "this", "difference", "95% interval", ""]]
        for name in self._others:
            for place, (key, metric) in enumerate(shown.items()):
                row = self._row(name, key)
                values = [metric.text(row["first"]), metric.text(row["value"])]
                change, *bounds = (
                    metric.change_text(row[k]) for k in ("difference", "low", "high")
                )
                if not self._counted_for(key).any():
                    values, change = ["unknown", "unknown"], "unknown"
                lead = "" if place else shorten(name, 40)
                interval = "" if isnan(row["low"]) else " to ".join(bounds)
                mark = "significant" if row["significant"] else ""
                rows.append([lead, key, *values, change, interval, mark])
        return rows

    def plot(self, axes: Sequence[Axes] | None = None) -> Figure:
        """The main differences with their intervals. `axes` takes four of your own."""
        from wfkit.display.plots._differences import differences_plot

        definitions = self._definitions(self._first)
        kinds = {name: metric.kind for name, metric in definitions.items()}
        lower = [name for name, metric in definitions.items() if metric.better == "lower"]
        return differences_plot(self.table, kinds, lower, self._title, axes)


def _shared_tickets(evaluations: Mapping[str, Evaluated]) -> pd.DataFrame:
    """For each ticket that all of them have, its place in each."""
    places, labels = {}, {}
    tables = [evaluation.tickets for evaluation in evaluations.values()]
    for name, tickets, keys in zip(evaluations, tables, ticket_keys(tables), strict=True):
        places[name] = pd.Series(range(len(keys)), keys)
        labels[name] = pd.Series(tickets["label"].to_numpy(), keys)
    shared, truths = (pd.concat(parts, axis=1, join="inner") for parts in (places, labels))
    if shared.empty:
        raise InputError("The evaluations share no ticket. Tickets are matched by their text.")
    if (clash := truths.where(truths != "").nunique(axis=1) > 1).any():
        raise InputError(
            f"The true labels differ for ticket {listing(key[0] for key in truths.index[clash])}. "
            "Give both the same with result.rescore(labels=tickets)."
        )
    return shared.reset_index(drop=True)
