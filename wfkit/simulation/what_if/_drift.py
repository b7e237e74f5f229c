"""`drift`: whether a saved policy still keeps its promise on new labelled tickets."""

from __future__ import annotations

import os
import warnings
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
from wfkit.evaluation.recommend._bounds import Bound, Routed
from wfkit.evaluation.recommend._mistakes import errors_of, routed
from wfkit.simulation._simulated import Simulated, records
from wfkit.simulation._source import caveats, one_setting
from wfkit.simulation._verdict import BROKEN, HOLDS, UNKNOWN, verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORST_FIRST = (BROKEN, f"probably {BROKEN}", UNKNOWN, f"probably {HOLDS}", HOLDS)
_RUNS_COMPARED = 50
_ERROR_METRICS = {"label": "auto_error", "route": "misroute_rate"}


def drift(
    evaluation: Evaluation | str | os.PathLike[str], policy: Policy | str | os.PathLike[str]
) -> Drift:
    """Test a policy's promise on an evaluation of new tickets, made at the policy's parameters.

    Make it with `wk.evaluate(flow.with_policy(policy), new_tickets, llm=llm)`. `.drifted` is true
    if an exact test shows the error, or the share to people, to be over the policy's limit.
    """
    evaluation = one_setting(evaluation, "drift")
    policy = Policy._of(policy)
    for name, value in policy.params.items():
        if not same(used := evaluation.params.get(name), value):
            raise InputError(
                f"The policy has {name} {value!r:.60}, but the evaluation has {used!r:.60}. "
                "Evaluate flow.with_policy(policy) on the new tickets."
            )
    if policy.max_error is None and policy.max_human is None and not policy.bounds:
        raise InputError(
            "This policy promises nothing, so it cannot drift. Recommend one with max_error."
        )
    if policy.error not in (*_ERROR_METRICS, *evaluation._scored.scores):
        raise InputError(
            f"The policy bounds {listing([policy.error])}, which this evaluation did not score. "
            "Evaluate the new tickets with the same fields and scorers."
        )
    found = Drift(evaluation, policy)
    if found._selection_warning:
        warnings.warn(found._selection_warning, stacklevel=2)
    return found


class Drift(Simulated):
    """`.drifted`, the `.verdict`, a `.table` of then and now, and the `.errors` by true label."""

    def __init__(self, evaluation: Evaluation, policy: Policy) -> None:
        self.simulated = evaluation.simulated or policy.simulated
        view = EvaluationView(evaluation)
        self._policy, self._caption = policy, f"{view.title}."
        flags = view.flags()
        kept = flags["distinct"].to_numpy()
        auto = flags["auto"].to_numpy()[kept]
        numbers = np.asarray(evaluation._rows)[kept]
        runs = Routed(*(values[numbers] for values in routed(evaluation._scored)))
        judged, wrong = (each[numbers] for each in errors_of(evaluation._scored, policy.error))
        if policy.error in _ERROR_METRICS:
            judged = judged & (runs.true_label != "")
        size, share = policy.observed["n"], policy.observed["auto_rate"] or 0
        were_auto = round(size * share)
        were_wrong = round(were_auto * (policy.observed["auto_error"] or 0))
        self._error = _ERROR_METRICS.get(policy.error, "auto_error")
        counts = {
            self._error: (policy.max_error, (were_wrong, were_auto), (wrong.sum(), judged.sum())),
            "human_rate": (policy.max_human, (size - were_auto, size), ((~auto).sum(), len(auto))),
        }
        for bound in (Bound(**each) for each in policy.bounds):
            among, against = (each & (runs.true_label != "") for each in bound.flags(runs))
            now = against.sum(), among.sum()
            counts[f"{bound.kind}_rate of {bound.name}"] = (bound.limit, (0, 0), now)
        # The promises share delta, so that a false alarm stays as rare as with one.
        delta = policy.delta / sum(limit is not None for limit, _, _ in counts.values())
        self.table = pd.DataFrame(
            [_row(*each, delta) for each in counts.values()], pd.Index(counts, name="metric")
        )
        self.verdict: str = min(self.table["verdict"].dropna(), key=_WORST_FIRST.index)
        self.drifted = self.verdict == BROKEN
        self.errors = evaluation.tickets["label"][kept][wrong].value_counts().rename("errors")
        self.notes = self._notes(evaluation, int((~kept).sum())) + caveats(evaluation)

    @property
    def _selection_warning(self) -> str | None:
        """Reviewers see the tickets that a policy does not automate, so few of theirs are."""
        people = self.table.loc["human_rate"]
        then, now = 1 - people["then"], 1 - people["now"]
        if now > 0 and not (now < then / 2 and people["p_change"] <= self._policy.delta):
            return None
        return (
            f"The policy automates {now:.0%} of these tickets, against {then:.0%} when it was "
            "tuned. If they are the ones that reviewers labelled, they say nothing about the "
            "automatic ones. Use a random sample of all tickets, or audits and wk.monitor."
        )

    def _notes(self, evaluation: Evaluation, duplicates: int) -> list[str]:
        policy, people = self._policy, self.table.loc["human_rate"]
        notes = [
            f'"{HOLDS}" and "{BROKEN}" are shown by a one-sided exact test at '
            f"{100 * (1 - policy.delta):g}% confidence. More tickets turn a probable verdict into "
            "one of them. human_rate includes failed runs."
        ]
        if self._selection_warning:
            notes.insert(0, self._selection_warning)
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
        return drift_plot(self.table[:2], self.errors, self.headline, caption)

    @property
    def _conclusion(self) -> str:
        name = self.table.index[self.table["verdict"] == self.verdict][0]
        row = self.table.loc[name]
        if self.verdict == UNKNOWN:
            lacking = "was automated and labelled" if name == self._error else f"tests the {name}"
            return f"Whether the policy keeps its promise is unknown: no ticket here {lacking}."
        state = {BROKEN: "has drifted out of", HOLDS: "keeps", _WORST_FIRST[2]: "probably keeps"}
        what = {
            "human_rate": "of tickets go to people",
            self._error: "of automated tickets are wrong",
        }.get(name, f"is the {name}")
        return (
            f"The policy {state.get(self.verdict, 'may have drifted out of')} its promise: "
            f"{row['now']:.1%} {what}, against a limit of {100 * row['limit']:g}%."
        )

    def _summary(self) -> list[list[str]]:
        rows = [["metric", "limit", "when tuned", "now", "95% interval", "verdict"]]
        for name, row in self.table.fillna({"verdict": ""}).iterrows():
            # Every row is a share, and is written as the error is.
            figures = [figure_text(self._error, row[column]) for column in ("limit", "then", "now")]
            interval = interval_text(self._error, (row["now_low"], row["now_high"]))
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
