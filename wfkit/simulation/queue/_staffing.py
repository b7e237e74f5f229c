"""Threshold against head count, and the cheapest pair that meets both targets."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice, product
from math import floor, inf
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wfkit._errors import InputError, LimitReached, counted
from wfkit._progress import progress
from wfkit.display._quantities import cell_text, cost_text, error_text, figure_text, period
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation._view import SweepView
from wfkit.evaluation.recommend._recommendation import Recommendation
from wfkit.evaluation.runner._param_region import is_number
from wfkit.simulation._simulated import Simulated, records
from wfkit.simulation._source import caveats, unpaid
from wfkit.simulation.queue._queue import ReviewQueue
from wfkit.simulation.queue._result import Simulation
from wfkit.simulation.queue._settings import QueueSettings
from wfkit.simulation.queue._shifts import Rota, Shifts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_THRESHOLDS, _USUAL_HEADS, _USUAL_REPLICATIONS = 9, 7, 10
_MOST_PAIRS = 2000


class Staffing(Simulated):
    """`.table` has a row for each threshold and head count, and `.best` is the pair to take.

    `.best` is that pair's whole simulation, or None if no pair meets both targets. `.threshold`
    and `.reviewers` name it, and `.certified` says whether its error target is certified.
    """

    def __init__(
        self,
        sweep: Sweep,
        setting: QueueSettings,
        reviewers: Iterable[int] | None,
        shifts: Shifts,
        thresholds: Iterable[float] | None,
        max_error: float,
    ) -> None:
        view = SweepView(sweep)
        self._name, self._max_error = view.parameter, max_error
        self._labelled, self._currency = view.labelled, view.currency
        with unpaid(view):
            advice = sweep.recommend(max_error)
            at = {
                value: view.near({**(advice.params or {}), self._name: value})
                for value in self._thresholds(sweep, advice, thresholds)
            }
            if advice.partial != sweep.partial:
                raise LimitReached("A run needed a new reply.")
        safe = {value: self._is_safe(value, each, advice) for value, each in at.items()}
        pick_heads = reviewers is None
        if reviewers is None:
            first = next((at[value] for value in at if safe[value]), at[max(at)])
            reviewers = _heads_around(ReviewQueue(first, setting, Rota(1, shifts)).load)
        teams = [(Rota(heads, shifts), heads) for heads in islice(reviewers, _MOST_PAIRS + 1)]
        rotas = {int(heads): rota for rota, heads in teams}
        if not 0 < len(at) * len(rotas) <= _MOST_PAIRS:
            raise InputError(
                f"A map takes from 1 to {_MOST_PAIRS:,} pairs. With {counted(len(at), 'threshold')}"
                f", that is from 1 to {_MOST_PAIRS // len(at):,} head counts in reviewers."
            )
        self._pairs: dict[tuple[float, int], Simulation] = {}
        while rotas:
            self._add(at, setting, rotas)
            self.table = pd.DataFrame(self._row(*key, safe[key[0]]) for key in self._pairs)
            self._choose(advice)
            rotas = {heads: Rota(heads, shifts) for heads in self._skipped()} if pick_heads else {}
        sample = self.best or next(iter(self._pairs.values()))
        one_each = Rota(1, shifts)
        self._period = period(setting.window[1] - setting.window[0])
        self._hours_each = float(one_each.minutes_between(setting.window)[0]) / 60
        self._on_duty = _on_duty(one_each)
        self._caption = (
            f"{view.subject}: {setting.arrivals}, with reviewers {self._on_duty}. "
            f"{self._cost_note(sample)}"
        )
        self.notes = [self._error_note(advice), *sample._assumptions(), *caveats(sweep)]

    def _add(
        self, at: dict[float, Evaluation], setting: QueueSettings, rotas: dict[int, Rota]
    ) -> None:
        with progress("Simulating queues", len(at) * len(rotas)) as step:
            for (value, evaluation), (heads, rota) in product(at.items(), rotas.items()):
                self._pairs[value, heads] = Simulation(
                    evaluation, setting, rota, _USUAL_REPLICATIONS
                )
                step.advance()
        self._pairs = dict(sorted(self._pairs.items()))

    def _skipped(self) -> list[int]:
        """A head count halfway between the best and the next below it, which may be enough too."""
        best = self.reviewers or 0
        below = max((heads for _, heads in self._pairs if heads < best), default=0)
        return [(below + best) // 2] if best - below > 1 else []

    def _thresholds(
        self, sweep: Sweep, advice: Recommendation, given: Iterable[float] | None
    ) -> list[float]:
        if given is not None:
            values = list(
                islice(given if isinstance(given, Iterable) else [given], _MOST_PAIRS + 1)
            )
            if not values or not all(map(is_number, values)):
                raise InputError(f"thresholds lists one or more numbers, not {given!r:.60}.")
            if len(values) > _MOST_PAIRS:
                raise InputError(f"A map takes {_MOST_PAIRS:,} thresholds at most.")
            # 0.7000000000000001 must not turn a confidence of 0.7 away. The advice is exact.
            exact = (advice.threshold, advice.uncertified_threshold)
            return sorted({v if v in exact else round(v, 12) for v in map(float, values)})
        if not SweepView(sweep).is_varied:
            raise InputError(
                f'The sweep does not vary "{self._name}". Simulate one setting, with sweep.at().'
            )
        # Thresholds at even steps of the share automated, wherever the confidences lie.
        rates = sweep.table.groupby(self._name)["auto_rate"].mean()
        steps = np.linspace(rates.min(), rates.max(), _USUAL_THRESHOLDS)
        picks: set[Any] = {(rates - step).abs().idxmin() for step in steps}
        picks |= {advice.threshold, advice.uncertified_threshold}
        return sorted(map(float, picks - {None}))

    def _is_safe(self, value: float, evaluation: Evaluation, advice: Recommendation) -> bool:
        if advice.threshold is not None and value <= advice.threshold:
            return bool(value == advice.threshold)
        error = evaluation.metrics["auto_error"]
        if error is None:
            return not evaluation.metrics["auto_rate"]
        return bool(error <= self._max_error)

    def _row(self, value: float, heads: int, safe: bool) -> dict[str, Any]:
        pair = self._pairs[value, heads]
        figures = {name: pair._evaluation.metrics[name] for name in ("auto_rate", "auto_error")}
        figures |= pair.metrics | {"missed_rate_bound": pair._worst_missed}
        return {
            self._name: value,
            "reviewers": heads,
            "meets_error_target": safe,
            "meets_service_target": pair.meets_service_target,
            "overloaded": pair.overloaded,
            "load": pair.load,
        } | {name: np.nan if figure is None else figure for name, figure in figures.items()}

    def _choose(self, advice: Recommendation) -> None:
        table = self.table
        known = table["llm_cost"].notna().all()
        self._costs = table["total_cost"] if known else table["staff_cost"] + table["error_cost"]
        costs = self._costs[table["meets_error_target"] & table["meets_service_target"]]
        if not self._labelled:  # Automating nothing would be the only pair known to be safe.
            costs = costs.iloc[:0]
        self.best: Simulation | None = None
        self.threshold: float | None = None
        self.reviewers: int | None = None
        self._best_row = int(costs.index[int(costs.argmin())]) if len(costs) else None
        if self._best_row is not None:
            (self.threshold, self.reviewers), self.best = list(self._pairs.items())[self._best_row]
        self.certified = advice.certified and self.threshold == advice.threshold
        self._standing = " (uncertified)"
        if advice.certified:
            self._standing = (
                "" if self.certified else f" (above the certified {advice.threshold:.4g})"
            )
        if self.best and not self.best._evaluation.metrics["auto_rate"]:
            self._standing = " (which automates nothing)"

    def at(self, threshold: float, reviewers: int) -> Simulation:
        """The whole simulation of one pair in the table."""
        for value in (threshold, round(threshold, 12) if is_number(threshold) else threshold):
            if (value, reviewers) in self._pairs:
                return self._pairs[value, reviewers]
        raise InputError(f"The map has no pair {threshold!r}, {reviewers!r}. See .table.")

    def plot(self) -> Figure:
        """The map: each pair's cost, or why it will not do."""
        from wfkit.display.plots._staffing import staffing_plot

        return staffing_plot(
            self._cells,
            self._name,
            self._best_row,
            period=self._period,
            headline=self.headline,
            caption=f"{self._caption} {self.notes[1]}",
        )

    @property
    def _cells(self) -> pd.DataFrame:
        table = self.table
        return table.assign(
            cost=self._costs,
            currency=self._currency,
            staff_hours=table["reviewers"] * self._hours_each,
            running_cost=table["staff_cost"] + table["llm_cost"].fillna(0),
            error_too_high=table["auto_error"] > self._max_error,
            error_unknown=table["auto_error"].isna() & (table["auto_rate"] > 0),
        )

    @property
    def _conclusion(self) -> str:
        if self._best_row is not None:
            cost = cost_text(self._costs[self._best_row], self._currency)
            return (
                f"{self._name.capitalize()} {self.threshold:.4g}{self._standing} with "
                f"{counted(self.reviewers or 0, 'reviewer')} {self._on_duty} is the cheapest way "
                f"to meet both the error and the service target. It costs {cost} for "
                f"{self._period}."
            )
        if not self._labelled:
            return "With no labels the errors are unknown, so no pair is picked."
        if not self.table["meets_error_target"].any():
            return "No threshold here meets the error target."
        return "No pair meets both targets: try more reviewers, longer shifts or looser targets."

    def _cost_note(self, sample: Simulation) -> str:
        hour = cost_text(sample._queue.hourly_cost, self._currency)
        parts = (
            "staff and errors"
            if sample.metrics["llm_cost"] is None
            else "staff, errors and model calls"
        )
        money = f"{self._currency}, where" if self._currency else "the currency in which"
        return (
            f"A cost is that of {parts} for {self._period}, in {money} a reviewer's hour costs "
            f"{hour}."
        )

    def _error_note(self, advice: Recommendation) -> str:
        target = f"The error target: at most {100 * self._max_error:g}% of automated tickets wrong."
        if not self._labelled:
            return f'{target} A cost with "+ ?" lacks that of the errors.'
        if not advice.certified:
            return f"{target} No threshold is certified for it, so the observed error is used."
        return (
            f"{target} {self._name.capitalize()} {advice.threshold:.4g} is certified. A lower one "
            "does not count, and a higher one counts by its observed error."
        )

    def _summary(self) -> list[list[str]]:
        heads = sorted(set(self.table["reviewers"]))[:12]
        rows = [[self._name, "auto", "auto error", *(counted(n, "reviewer") for n in heads)]]
        shown = self._cells[self.table["reviewers"].isin(heads)]
        for value, pairs in list(shown.groupby(self._name))[:40]:
            auto, error = pairs[["auto_rate", "auto_error"]].iloc[0]
            rates = [figure_text("auto_rate", auto), error_text(error, auto)]
            cells = [
                f"* {cell_text(pair)}" if number == self._best_row else cell_text(pair)
                for number, pair in pairs.to_dict("index").items()
            ]
            rows.append([f"{value:.4g}", *rates, *cells])
        return rows

    def _as_json(self) -> dict[str, Any]:
        best = {"threshold": self.threshold, "reviewers": self.reviewers}
        return {
            "best": self.best and best | {"certified": self.certified} | self.best._as_json(),
            "pairs": records(self.table),
        }


def _heads_around(needed: float) -> list[int]:
    """From just too few for the work to enough for most peaks."""
    if needed == inf:
        raise InputError("No shift falls on the days of the timestamps, so no team is enough.")
    fewest = max(floor(min(needed, 1000)), 1)
    heads = np.geomspace(fewest, max(3 * fewest, fewest + _USUAL_HEADS - 1), _USUAL_HEADS).round()
    return [max(int(count), fewest + step) for step, count in enumerate(heads)]


def _on_duty(rota: Rota) -> str:
    """When the reviewers work. A map's head count is for each shift."""
    shifts = [str(shift) for shift, times in rota.teams for _ in range(times)]
    return shifts[0] if len(shifts) == 1 else f"on each shift ({'; '.join(shifts)})"
