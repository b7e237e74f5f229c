"""`what_if`: whether the chosen threshold holds if the model, its price or the tickets change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.display._quantities import figure_text, interval_text
from wfkit.display._text import shorten
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._view import EvaluationView
from wfkit.evaluation.metrics._intervals import wilson
from wfkit.evaluation.recommend._goal import Goal
from wfkit.simulation._simulated import Simulated, records
from wfkit.simulation._source import caveats, one_setting
from wfkit.simulation._verdict import BROKEN, HOLDS, verdict
from wfkit.simulation.what_if._scenario import Scenario

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TODAY = "as evaluated"
_MOST_SCENARIOS = 20
_SHOWN = ("accuracy", "auto_rate", "llm_cost", "total_cost")


def what_if(
    evaluation: Evaluation,
    scenarios: Mapping[str, Mapping[str, Any]],
    *,
    max_error: float = 0.05,
    delta: float = 0.05,
    error: str = "label",
    seed: int = 0,
) -> WhatIf:
    """Run the workflow at the evaluation's parameters in each scenario, on a fitted mock.

    A scenario maps a name to changes: `accuracy` (0.05 is five points better), `price` (a
    factor), `volume` (a factor by label), and `new_kind` (a share of tickets that no label fits,
    which the model may take for the label `like`). `error` says whether a wrong "label" or
    a wrong "route" counts. No model is called.
    """
    evaluation = one_setting(evaluation, "what_if")
    view = EvaluationView(evaluation)
    view.check_live("try a what-if")
    Goal(max_error, delta, error)  # It checks the three.
    if not isinstance(scenarios, Mapping) or not 0 < len(scenarios) <= _MOST_SCENARIOS:
        raise InputError(
            f"scenarios maps from 1 to {_MOST_SCENARIOS} names to changes, such as "
            '{"half the price": {"price": 0.5}}.'
        )
    if _TODAY in scenarios:
        raise InputError(f'The name "{_TODAY}" is taken by the scenario with no change.')
    mock, tickets = view.fitted_mock(seed), view.finished_tickets()
    built = {
        str(name): Scenario(str(name), changes, tickets, mock, seed)
        for name, changes in {_TODAY: {}, **scenarios}.items()
    }
    return WhatIf(evaluation, built, max_error, delta, error)


class WhatIf(Simulated):
    """`.table` has a row for each scenario, with its `verdict` on the error target.

    `.evaluations` holds each scenario's evaluation, which `wk.simulate` takes.
    """

    def __init__(
        self,
        base: Evaluation,
        scenarios: Mapping[str, Scenario],
        max_error: float,
        delta: float,
        error: str,
    ) -> None:
        self._max_error, view = max_error, EvaluationView(base)
        self.evaluations = {
            name: view.evaluated_on(scenario.tickets, scenario.mock._by_role())
            for name, scenario in scenarios.items()
        }
        rows = [
            _row(self.evaluations[name], each, max_error, delta, error)
            for name, each in scenarios.items()
        ]
        self.table = pd.DataFrame(rows, pd.Index(scenarios, name="scenario"))
        self._setting = shorten(", ".join(f"{k} {v!r}" for k, v in base.params.items()), 80)
        self._caption = f"{view.title}, at {self._setting or 'its one setting'}."
        self.notes = [
            f'"{HOLDS}" and "{BROKEN}" are shown by a one-sided exact test at '
            f"{100 * (1 - delta):g}% confidence, as far as the scenario is true. A copied ticket "
            "adds no evidence.",
            "Assumed: right and wrong answers keep their confidences as accuracy changes, and a "
            'new kind gets those of the mistakes, or of the label that it is "like".',
            *(["An error here is a wrong route."] if error == "route" else []),
            view.assumptions,
            *caveats(base),
        ]

    def plot(self) -> Figure:
        """Error, reviews and cost in each scenario."""
        from wfkit.display.plots._what_if import what_if_plot

        caption = f"{self._caption} Lines are 95% intervals."
        return what_if_plot(self.table, self._max_error, self.headline, caption)

    @property
    def _conclusion(self) -> str:
        target, verdicts = f"The {100 * self._max_error:g}% error target", self.table["verdict"]
        for word in (BROKEN, f"probably {BROKEN}"):
            if names := list(verdicts.index[verdicts == word]):
                return f"{target} is {word} in {listing(names, 4)}."
        if not self.table["auto_rate"].any():
            return f"{target} {HOLDS} only because no ticket is automated."
        word = HOLDS if (verdicts == HOLDS).all() else f"probably {HOLDS}"
        return f"{target} {word} in every scenario."

    def _summary(self) -> list[list[str]]:
        head = ["scenario", "verdict", "auto error", "95% interval", "reviews"]
        rows = [[*head, "accuracy", "auto", "LLM cost", "total cost"]]
        for name, row in self.table.iterrows():
            error = [
                figure_text("auto_error", row["auto_error"]),
                interval_text("auto_error", (row["auto_error_low"], row["auto_error_high"])),
            ]
            figures = [figure_text(metric, row[metric]) for metric in ("reviews", *_SHOWN)]
            rows.append([shorten(str(name), 30), row["verdict"], *error, *figures])
        return rows

    def _as_json(self) -> dict[str, Any]:
        return {"max_error": self._max_error, "scenarios": records(self.table.reset_index())}


def _row(
    found: Evaluation, scenario: Scenario, max_error: float, delta: float, error: str
) -> dict[str, Any]:
    auto = (found.tickets["handled"] == "auto").to_numpy()
    copies = np.bincount(np.array(scenario.rows)[auto])
    rate = found.metrics["auto_error" if error == "label" else "misroute_rate"]
    # Kish's effective size: what these tickets are worth, given that some are copies.
    worth = round(copies.sum() ** 2 / (copies @ copies)) if auto.any() else 0
    wrong = round((rate or 0) * worth)
    low, high = wilson(wrong, worth) or (np.nan, np.nan)
    figures = {"auto_error": rate} | {name: found.metrics[name] for name in _SHOWN}
    return {
        "verdict": verdict(wrong, worth, max_error, delta),
        "tickets": len(auto),
        "reviews": int((~auto).sum()),
        "auto_error_low": low,
        "auto_error_high": high,
    } | {name: np.nan if value is None else value for name, value in figures.items()}
