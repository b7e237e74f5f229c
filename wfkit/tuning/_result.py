"""`Tuned`: the chosen model, its certificate, and what it was compared with."""

import os
from collections.abc import Sequence
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING

import pandas as pd

from wfkit._errors import counted, printable
from wfkit.display._text import money, shorten, text_table
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation.recommend._recommendation import OFF, Recommendation
from wfkit.evaluation.report._decision import ReportDecision, decide
from wfkit.evaluation.suite._candidate_result import CandidateResult, shared_notes
from wfkit.models._protocol import Model
from wfkit.tuning._candidates import TunedCandidate
from wfkit.tuning._file import save_tuned
from wfkit.tuning._model import TunedModel
from wfkit.tuning._spending import Spending

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = ("accuracy", "expected_auto", "llm_share", "llm_cost", "llm_tokens")


class Tuned:
    """The result of `tune`.

    model: the chosen model, which is the one that was certified.
    recommendation: its threshold and its promise, from the certifying tickets.
    table: each candidate, as it did on the learning tickets.
    requests_sent, spent: what the tuning took. `spent` is None if a price is unknown.
    """

    def __init__(
        self,
        model: TunedModel,
        recommendation: Recommendation,
        flow: Workflow,
        sweep: Sweep,
        candidates: Sequence[TunedCandidate],
        chosen: Sequence[TunedCandidate],
        spending: Spending,
        notes: list[str],
    ) -> None:
        self.model: Model = model
        self.recommendation = recommendation
        self.requests_sent, self.spent = spending.requests_sent, spending.spent
        self.table = pd.DataFrame(
            {"candidate": candidate.name}
            | {column: getattr(candidate, column) for column in _COLUMNS}
            | {"chosen": any(candidate is each for each in chosen)}
            for candidate in candidates
        )
        self._model, self._flow, self._sweep, self._notes = model, flow, sweep, notes
        self._candidates, self._chosen = candidates, chosen[0]
        self._currency = next((c.llm._traits.currency for c in candidates if c.llm), None)

    @property
    def workflow(self) -> Workflow:
        """The workflow under the certified policy. Run it with `llm=tuned.model`."""
        return self._flow.with_policy(self.recommendation.policy)

    @cached_property
    def evaluation(self) -> Evaluation:
        """The certifying tickets at the recommended threshold, or else at the best-looking one."""
        advice = self.recommendation
        shown = (t for t in (advice.threshold, advice.uncertified_threshold) if t is not None)
        return self._sweep.at(threshold=next(shown, OFF))

    @property
    def notes(self) -> list[str]:
        """What to know about the tickets, the savings and the bill."""
        learnt, tested = len(self._chosen.task.evidence.past.texts), self.recommendation.n
        notes = [f"Learnt from {counted(learnt, 'ticket')}, and tested on {tested:,} others."]
        if self._chosen.design.local and self._chosen.design.asks:
            notes.append(self._savings())
        if any(candidate.llm for candidate in self._candidates):
            bill = money(self.spent, self._currency)
            notes.append(f"Requests sent: {self.requests_sent:,}; spent now: {bill}.")
        return notes + self._notes

    def _savings(self) -> str:
        chosen = self._chosen
        assert chosen.llm
        saved = f"{1000 * (1 - chosen.llm_share):,.0f} calls in every 1,000"
        if chosen.llm_cost > 0:
            always = chosen.llm_cost / chosen.llm_share
            saved += f", worth {money(1000 * (always - chosen.llm_cost), self._currency)}"
        return (
            f"It asks {chosen.llm.name} about {chosen.llm_share:.0%} of tickets, which saves "
            f"{saved}."
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its policy to one file, which holds the learning tickets' text.

        `wk.model("tuned:PATH", llm=...)` loads the model, and `flow.with_policy(PATH)` the policy.
        """
        advice = self.recommendation
        save_tuned(path, self._model, advice.policy if advice.certified else None)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the decision, its reasons and the tickets as one self-contained HTML file."""
        self._write_report(path, self._decision())

    @cached_property
    def _result(self) -> CandidateResult:
        name = f'the tuned model "{self._chosen.name}"'
        sweep, advice = self._sweep, self.recommendation
        return CandidateResult(name, sweep._near(), {}, sweep, advice, has_own_bill=False)

    def _decision(self, saved: os.PathLike[str] | None = None) -> ReportDecision:
        """`saved` is the file that holds the model already."""
        keep = 'Save it with `tuned.save("tuned.zip")`.'
        if saved:
            llm = ", llm=..." if self._chosen.llm else ""
            keep = f'Load it with `wk.model("tuned:{saved}"{llm})`.'
        reason = (
            "It was expected to automate about as much as any candidate, at the lowest cost. It "
            "was chosen on the learning tickets, and then tested on others that it never saw."
        )
        decision = decide([self._result], keep=keep, policy=str(saved or "tuned.zip"))
        return decision._replace(reason=reason)

    def _write_report(self, path: str | os.PathLike[str], decision: ReportDecision) -> None:
        from wfkit.evaluation.report._html import write_report

        title = f"Tuned {self._flow.name}: {self._sweep._size} held out for the test"
        notes = shared_notes(self.notes, [self._result])
        write_report(path, title, decision, [self._result], notes, tried=self._rows())

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """What each candidate was expected to automate, and what the chosen one certified."""
        from wfkit.display.plots._candidates import candidates_plot

        advice = self.recommendation
        certified = advice.auto_rate if advice.certified else 0.0
        title = ("Simulated: " if advice.simulated else "") + advice._headline
        return candidates_plot(self.table, certified or 0.0, title, ax)

    def _rows(self) -> list[list[str]]:
        header = ["candidate", "accuracy", "expected auto", "asks LLM", "LLM cost per 1,000", ""]
        rows = [
            [
                shorten(candidate.name, 70),
                f"{candidate.accuracy:.1%}",
                f"{candidate.expected_auto:.0%}",
                f"{candidate.llm_share:.0%}",
                "unknown" if isnan(candidate.llm_cost) else money(1000 * candidate.llm_cost),
                "chosen" if is_chosen else "",
            ]
            for candidate, is_chosen in zip(self._candidates, self.table["chosen"], strict=True)
        ]
        if not any(candidate.llm for candidate in self._candidates):
            return [[*row[:3], row[-1]] for row in (header, *rows)]
        return [header, *rows]

    @property
    def _headline(self) -> str:
        return f'Chose "{self._chosen.name}". {self.recommendation}'

    def _tables(self) -> list[list[list[str]]]:
        return [self._rows(), *self.recommendation._tables()]

    def __repr__(self) -> str:
        parts = [self._headline, *map(text_table, self._tables()), "\n".join(self.notes)]
        return printable("\n\n".join(parts))

    def _repr_html_(self) -> str:
        from wfkit.display._html import page_html

        return page_html(
            "advice.html", advice=self._headline, tables=self._tables(), notes=self.notes
        )
