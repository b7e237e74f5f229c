"""`monitor`: whether a policy keeps its promises in production, by the audits in a store."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from math import ceil
from typing import TYPE_CHECKING, Any

import pandas as pd

from wfkit._errors import counted, listing
from wfkit._progress import progress
from wfkit.display._shown import Shown
from wfkit.display._text import shorten
from wfkit.engine._policy import Policy
from wfkit.engine.store._audit_tables import all_terms, drawn_runs, monitored_runs
from wfkit.engine.store._database import RunDatabase, open_file
from wfkit.monitoring._early_signs import LATEST_RUNS, early_signs
from wfkit.monitoring._evidence import BROKEN, HOLDS, UNKNOWN, PromiseEvidence
from wfkit.monitoring._promises import TO_PEOPLE, promises

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORST_FIRST = (BROKEN, UNKNOWN, HOLDS)
_RUN_COLUMNS = ["started", "automatic", "predicted", "confidence"]
_ROUGH_ESTIMATE = 10
_LABELS_NAMED = 5
_AFTER_ALARM = (
    "Next: send more tickets to people, and tune again on what people have labelled: "
    "wk.tune(pd.concat([tickets, runs.labelled(sample=False)]), test=runs.labelled(sample=True)), "
    "where runs = wk.Runs(store). Keep only the rows since the change in `test`. The alarm stays "
    "on for this policy, and a new policy starts afresh."
)


@progress("Testing the audits")
def monitor(store: str | os.PathLike[str], policy: Policy | str | os.PathLike[str]) -> Monitoring:
    """Test a policy's promises on the audits of `flow.with_policy(policy, audit=0.05)`.

    `policy` is a Policy, its JSON file or a tuned model's file. Call this as often as you like:
    the chance of ever getting a false "broken" is at most the policy's `delta`. It only reads.
    """
    return Monitoring(open_file(store), Policy._of(policy))


class Monitoring(Shown):
    """The `.verdict` on a policy in production: "holds", "broken" or "unknown".

    table: a row for each promise, with its counts, its bounds and its own verdict.
    audits, unanswered: how many audits there are, and how many of them are open.
    audits_needed: about how many more answers would show that it holds. None if no number would.
    errors: the wrong runs by true label. After an alarm, those since the change.
    early_signs: the latest runs against the tickets of tuning. They never decide the verdict.
    """

    def __init__(self, file: RunDatabase, policy: Policy) -> None:
        self._policy, key = policy, policy._fingerprint()
        drawn, rows = drawn_runs(file, key), monitored_runs(file, key, _RUN_COLUMNS)
        self._audits = [run for run in drawn if run.automatic]
        self._other_policies = len({terms.policy for terms in all_terms(file).values()} - {key})
        self.runs, self.audits = len(rows), len(self._audits)
        self.unanswered = sum(bool(run.missing) for run in self._audits)
        found = list(promises(policy, drawn, [(start, auto) for start, auto, *_ in rows]))
        # The promises share delta, so that a false alarm stays as rare as with one.
        self._evidence = [PromiseEvidence(each, policy.delta / len(found)) for each in found]
        self._worst = min(self._evidence, key=lambda e: _WORST_FIRST.index(e.verdict), default=None)
        self.verdict: str = self._worst.verdict if self._worst else UNKNOWN
        names = pd.Index([promise.name for promise in found], name="promise")
        self.table = pd.DataFrame([each.row() for each in self._evidence], names)
        self.errors = self._worst.errors() if self._worst else pd.DataFrame()
        self.audits_needed = self._audits_needed()
        latest = pd.DataFrame(rows[-LATEST_RUNS:], columns=_RUN_COLUMNS)
        self.early_signs = early_signs(policy, latest)

    def _audits_needed(self) -> int | None:
        if self.verdict != UNKNOWN:
            return 0
        needs = [self._needed_for(each) for each in self._evidence if each.verdict == UNKNOWN]
        known = [need for need in needs if need is not None]
        return max(known) if known and len(known) == len(needs) else None

    def _needed_for(self, evidence: PromiseEvidence) -> int | None:
        """A promise about one label or route learns from only a part of the audits."""
        answered = self.audits - self.unanswered
        is_of_error = self._policy.max_error is not None and evidence is self._evidence[0]
        if not (is_of_error or (evidence.answered and answered)):
            return None
        needed = evidence.answers_needed(self._policy.observed.get("auto_error") or 0)
        if needed is None:
            return None
        if not is_of_error:
            needed = ceil(needed * answered / evidence.answered)
        if evidence.answered and evidence.unanswered:
            # Answers to only some may do, but then more new audits are needed.
            return max(needed, evidence.unanswered)
        return needed

    @property
    def history(self) -> pd.DataFrame:
        """For the promise that decides the verdict, the rate and its bounds after each audit."""
        return self._worst.history if self._worst else pd.DataFrame()

    @property
    def headline(self) -> str:
        """The verdict in a sentence."""
        worst = self._worst
        if worst is None:
            return "Unknown: this policy promises nothing. Recommend one with max_error."
        name, limit = worst.promise.name, f"a limit of {100 * worst.promise.limit:g}%"
        if worst.promise.obstacle:
            return f"Unknown: {worst.promise.obstacle}"
        if not self.runs:
            return "Unknown: the store has no monitored run of this policy."
        if worst.alarm:
            wrong, answered = worst.since_change()
            day = worst.promise.started[worst.alarm.since][:10]
            figure = f"{wrong / answered:.1%} ({wrong:,} of {answered:,})"
            return f"Broken: {name} is {figure} since about {day}, against {limit}."
        if not worst.answered:
            return f"Unknown: no answered audit tells about {name} yet."
        figure = f"{worst.rate:.1%} ({worst.wrong:,} of {worst.answered:,})"
        return (
            f"{self.verdict.capitalize()}: {name} is {figure} and at most {worst.high:.1%}, "
            f"against {limit}."
        )

    @property
    def notes(self) -> list[str]:
        """What to know about the verdict, and what to do next."""
        return [*self._on_verdict(), *self._on_audits(), *self._on_signs()]

    def _on_verdict(self) -> Iterator[str]:
        if not self.runs:
            yield "Run flow.with_policy(policy, audit=0.05) with store=, at its own parameters."
        elif self.verdict == BROKEN:
            if len(self.errors):
                most = self.errors[:_LABELS_NAMED].itertuples(name=None)
                named = (f"{listing([a])} ({n:,}, mostly as {listing([b])})" for a, n, b in most)
                yield f"The true labels with most errors: {', '.join(named)}."
            yield _AFTER_ALARM
        elif self.audits_needed:
            needed = counted(self.audits_needed, "more answered audit")
            error = "present" if self.audits > self.unanswered else "tested"
            yield f"At the {error} error, about {needed} would show that it holds."
            if self.audits_needed > _ROUGH_ESTIMATE * self.audits:
                yield "That rests on few audits so far, and will change much as more come in."
        for each in self._evidence:
            promise = each.promise
            if promise.obstacle and each is not self._worst:
                yield promise.obstacle
            elif each.verdict == UNKNOWN and each.looks_worse:
                recent = f"{each.recent.sum():,} of the latest {len(each.recent):,}"
                yield f"{recent} count against {promise.name}. That is high, but no alarm yet."
            elif each.verdict == UNKNOWN and each.rate >= promise.limit:
                more = "runs" if promise.name == TO_PEOPLE else "audits"
                yield f'At its present rate, more {more} will not show that "{promise.name}" holds.'
        if not self._policy.certified:
            yield "The policy was not certified when it was made."
        if self._policy.simulated:
            yield "The policy was tuned on a simulated model."

    def _on_audits(self) -> Iterator[str]:
        if self.unanswered:
            yield (
                f"Unanswered audits: {self.unanswered:,} of {self.audits:,}. They count as wrong "
                'towards "holds" and as right towards an alarm, so answer them all: '
                "wk.Runs(store).audits(), or `wfkit runs audits`."
            )
        if disputed := sum(run.has_other_answers for run in self._audits):
            yield f"{counted(disputed, 'audit')} got answers that differ."
        if self._other_policies:
            yield f"Other policies in this store, which do not count: {self._other_policies:,}."

    def _on_signs(self) -> Iterator[str]:
        if not self.runs:
            return
        latest = f"the latest {counted(min(self.runs, LATEST_RUNS), 'run')}"
        changed = self.early_signs[self.early_signs["changed"]]
        for name, sign in changed.iterrows():
            yield (
                f"Early sign, not evidence: the {name} has changed, from {sign['then']:.1%} at "
                f"tuning to {sign['now']:.1%} in {latest}."
            )
        if changed.empty:
            yield f"No early sign of a change in {latest}."
        if self._policy._reference is None:
            yield "This policy keeps no labels or confidences from tuning to compare with."

    def plot(self) -> Figure:
        """The error with its bounds over time, and the labels that the errors belong to."""
        from wfkit.display.plots._monitor import monitor_plot

        worst, confidence = self._worst, f"{100 * (1 - self._policy.delta):g}%"
        caption = (
            f"Audits: {self.audits:,}, of which {self.unanswered:,} unanswered. Runs: "
            f"{self.runs:,}. Each bound holds at all times at once, with {confidence} confidence."
        )
        return monitor_plot(
            self.history,
            self.errors,
            name=worst.promise.name if worst else "error",
            limit=worst.promise.limit if worst else None,
            window=worst.window if worst else 0,
            headline=self.headline,
            caption=caption,
        )

    @property
    def _title(self) -> str:
        return self.headline

    def _summary(self) -> list[list[str]]:
        rows = [["promise", "limit", "counted", "unanswered", "rate", "bounds", "verdict"]]
        for each in self._evidence:
            rows.append(
                [
                    shorten(each.promise.name, 40),
                    f"{100 * each.promise.limit:g}%",
                    f"{each.answered:,}",
                    f"{each.unanswered:,}",
                    f"{each.rate:.1%}" if each.answered else "",
                    f"{each.low:.1%} to {each.high:.1%}",
                    each.verdict,
                ]
            )
        return rows

    def _as_json(self) -> dict[str, Any]:
        names = ("verdict", "headline", "runs", "audits", "unanswered", "audits_needed", "notes")
        tables = {"promises": self.table, "errors": self.errors, "early_signs": self.early_signs}
        return {name: getattr(self, name) for name in names} | {
            name: json.loads(table.reset_index().to_json(orient="records"))
            for name, table in tables.items()
        }
