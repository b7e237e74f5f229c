"""`drift`: whether a saved policy still keeps its promise on new labelled tickets."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from wfkit._errors import InputError, counted, listing
from wfkit.display._quantities import figure_text, interval_text
from wfkit.engine._policy import Policy, first_requests
from wfkit.engine._state import same
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._view import EvaluationView
from wfkit.evaluation.metrics._intervals import wilson
from wfkit.simulation._simulated import Simulated, records
from wfkit.simulation._source import caveats, one_setting
from wfkit.simulation._verdict import BROKEN, HOLDS, verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORST_FIRST = (BROKEN, f"probably {BROKEN}", f"probably {HOLDS}", HOLDS)
_RUNS_COMPARED = 50


def drift(
    evaluation: Evaluation | str | os.PathLike[str], policy: Policy | str | os.PathLike[str]
) -> Drift:
    """Test a policy's promise on an evaluation of new tickets, made at the policy's parameters.

    Make it with `wk.evaluate(flow.with_policy(policy), new_tickets, llm=llm)`. `.drifted` is true
    if an exact test shows the error, or the share to people, to be over the policy's limit.
    """
    evaluation = one_setting(evaluation, "drift")
    if not isinstance(policy, Policy | str | os.PathLike):
        raise InputError(
            "drift takes a saved policy's path, or a recommendation's .policy, not a "
            f"{type(policy).__name__}."
        )
    policy = policy if isinstance(policy, Policy) else Policy.load(policy)
    for name, value in policy.params.items():
        if not same(used := evaluation.params.get(name), value):
            raise InputError(
                f"The policy has {name} {value!r:.60}, but the evaluation has {used!r:.60}. "
                "Evaluate flow.with_policy(policy) on the new tickets."
            )
    if policy.max_error is None and policy.max_human is None:
        raise InputError(
            "This policy promises nothing, so it cannot drift. Recommend one with max_error."
        )
    return Drift(evaluation, policy)


class Drift(Simulated):
    """`.drifted`, the `.verdict`, a `.table` of then and now, and the `.errors` by true label."""

    def __init__(self, evaluation: Evaluation, policy: Policy) -> None:
        self.simulated = evaluation.simulated or policy.simulated
        view = EvaluationView(evaluation)
        self._policy, self._caption = policy, f"{view.title}."
        flags = view.flags()
        kept = flags["distinct"].to_numpy()
        auto = flags["auto"].to_numpy()[kept]
        wrong = flags["misrouted" if policy.error == "route" else "wrong"].to_numpy()[kept]
        size, share = policy.observed["n"], policy.observed["auto_rate"] or 0
        were_auto = round(size * share)
        were_wrong = round(were_auto * (policy.observed["auto_error"] or 0))
        self._error = "misroute_rate" if policy.error == "route" else "auto_error"
        counts = {
            self._error: (policy.max_error, (were_wrong, were_auto), (wrong.sum(), auto.sum())),
            "human_rate": (policy.max_human, (size - were_auto, size), ((~auto).sum(), len(auto))),
        }
        # Two promises share delta, so that a false alarm stays as rare as with one.
        delta = policy.delta / sum(limit is not None for limit, _, _ in counts.values())
        self.table = pd.DataFrame(
            [_row(*each, delta) for each in counts.values()], pd.Index(counts, name="metric")
        )
        self.verdict: str = min(self.table["verdict"].dropna(), key=_WORST_FIRST.index)
        self.drifted = self.verdict == BROKEN
        self.errors = evaluation.tickets["label"][kept][wrong].value_counts().rename("errors")
        self.notes = self._notes(evaluation, int((~kept).sum())) + caveats(evaluation)

    def _notes(self, evaluation: Evaluation, duplicates: int) -> list[str]:
        policy, people = self._policy, self.table.loc["human_rate"]
        notes = [
            f'"{HOLDS}" and "{BROKEN}" are shown by a one-sided exact test at '
            f"{100 * (1 - policy.delta):g}% confidence. More tickets turn a probable verdict into "
            "one of them. human_rate includes failed runs."
        ]
        if duplicates:
            notes.append(f"{counted(duplicates, 'duplicate')} did not count.")
        if len(self.errors):
            most = (f"{listing([label])} ({count:,})" for label, count in self.errors[:3].items())
            notes.append(f"The true labels with most errors: {', '.join(most)}.")
        if people["p_change"] <= policy.delta:
            notes.append(
                f"The share that goes to people has moved from {people['then']:.1%} to "
                f"{people['now']:.1%}, which is more than chance."
            )
        if not policy.certified:
            notes.append("The policy was not certified when it was made.")
        view, texts = EvaluationView(evaluation), evaluation.tickets["text"]
        models = view.identities()
        for outcome, text in zip(view.outcomes[:_RUNS_COMPARED], texts, strict=False):
            notes += policy._differences(first_requests(outcome.run.events, text), models)
        return list(dict.fromkeys(notes))

    def plot(self) -> Figure:
        """Then against now, and where the errors are."""
        from wfkit.display.plots._drift import drift_plot

        caption = f"{self._caption} Lines are 95% intervals."
        return drift_plot(self.table, self.errors, self.headline, caption)

    @property
    def _conclusion(self) -> str:
        name = self.table.index[self.table["verdict"] == self.verdict][0]
        row = self.table.loc[name]
        if np.isnan(row["now"]):
            return "The policy automated none of these tickets, so it got none wrong."
        state = {BROKEN: "has drifted out of", HOLDS: "keeps", _WORST_FIRST[2]: "probably keeps"}
        what = (
            "of tickets go to people" if name == "human_rate" else "of automated tickets are wrong"
        )
        return (
            f"The policy {state.get(self.verdict, 'may have drifted out of')} its promise: "
            f"{row['now']:.1%} {what}, against a limit of {100 * row['limit']:g}%."
        )

    def _summary(self) -> list[list[str]]:
        rows = [["metric", "limit", "when tuned", "now", "95% interval", "verdict"]]
        for name, row in self.table.fillna({"verdict": ""}).iterrows():
            figures = [figure_text(str(name), row[column]) for column in ("limit", "then", "now")]
            interval = interval_text(str(name), (row["now_low"], row["now_high"]))
            rows.append([str(name), *figures, interval, row["verdict"]])
        return rows

    def _as_json(self) -> dict[str, Any]:
        return {
            "drifted": self.drifted,
            "verdict": self.verdict,
            "metrics": records(self.table.reset_index()),
            "errors": records(self.errors.reset_index()),
        }


def _row(
    limit: float | None, then: tuple[int, int], now: tuple[int, int], delta: float
) -> dict[str, Any]:
    """`then` and `now` are hits and totals."""
    row: dict[str, Any] = {"limit": np.nan if limit is None else limit}
    for name, (hits, total) in (("then", then), ("now", now)):
        low, high = wilson(hits, total) or (np.nan, np.nan)
        row |= {name: hits / total if total else np.nan, f"{name}_low": low, f"{name}_high": high}
    return row | {
        "p_change": fisher_exact([[hits, total - hits] for hits, total in (then, now)]).pvalue,
        "verdict": None if limit is None else verdict(*now, limit, delta),
    }
