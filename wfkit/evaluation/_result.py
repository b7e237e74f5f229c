"""The part of the API that `Evaluation` and `Sweep` have in common."""

import logging
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd

from wfkit._errors import InputError, LimitReached, ModelUnavailable, counted
from wfkit.display._shown import Shown
from wfkit.evaluation._caveats import caveats
from wfkit.evaluation._rescore import rescored
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.analysis._diagnose import Diagnosis, faults, rival_hits
from wfkit.evaluation.metrics._error_cost import ErrorCost
from wfkit.evaluation.metrics._scoring import Scorer
from wfkit.evaluation.runner._evaluation_runner import Completion
from wfkit.evaluation.runner._outcome import Outcome
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.evaluation.storage._outcome_table import Selection
from wfkit.evaluation.storage._result_writer import save_result
from wfkit.models._protocol import Model
from wfkit.models._recording import write_recording


def reason(stop: StopCause) -> str:
    return "Interrupted." if isinstance(stop, KeyboardInterrupt) else str(stop)


def raise_or_warn(stop: StopCause | None, partial: object) -> None:
    """A stop that the user chose gives a partial result. Any other is an error that holds it."""
    if isinstance(stop, ModelUnavailable) and not isinstance(stop, LimitReached):
        stop.partial = partial
        raise stop
    if stop:
        logging.getLogger("wfkit").warning("%s The result is partial.", reason(stop))


class Result(Shown):
    """Figures for the tickets that finished, which can be saved, rescored and diagnosed."""

    _scored: ScoredRuns
    _outcomes: Selection
    _completion: Completion

    @property
    def simulated(self) -> bool:
        """Whether a mock answered."""
        return self._scored.simulated

    @property
    def partial(self) -> bool:
        """Whether the run stopped early, so that the figures are for some of the tickets only."""
        return self._completion.stop is not None

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        notes = caveats(self._scored, self._outcomes)
        if not any(outcome.llm_calls for outcome in self._scored.runner.outcomes):
            notes.append(
                "No model call was seen through ctx. What a node spends with a client of its own "
                "is in no cost and under no budget."
            )
        if unsound := self._scored.runner.unsound:
            notes.insert(0, unsound)
        if self._completion.stop:
            order = "in random order" if self._scored.runner.shuffled else "in the file's order"
            notes.insert(
                0,
                f"Partial: {self._size} finished, taken {order}. {reason(self._completion.stop)} "
                f"{self._scored.runner.rerun_note()}",
            )
        return notes

    @property
    def requests_sent(self) -> int:
        """Requests that reached a model, with retries and without cache hits."""
        return self._scored.runner.meter.requests_sent

    @property
    def spent(self) -> float | None:
        """What those requests cost, or None if that is unknown. `llm_cost` ignores the cache."""
        return self._scored.runner.meter.spent

    def save_recording(self, path: str | os.PathLike[str], *, prompts: bool = False) -> None:
        """Write the replies of all runs so far as JSON Lines, for `wk.model("replay:PATH")`.

        With `prompts` the file holds the tickets' text. Without, a reply may still quote it.
        """
        runner = self._scored.runner
        runner.check_live("make a recording")
        calls = (
            call for row in self._completion.rows for call in runner.journal_of(row).answered()
        )
        write_recording(path, runner.models, calls, prompts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tickets and all their runs for `wk.load_result`. A `.gz` is compressed."""
        rows, stop = self._completion
        save_result(path, self._scored, rows, {"stop": stop and reason(stop), **self._setting()})

    def rescore(
        self,
        *,
        human_cost: float | None = None,
        error_cost: ErrorCost | None = None,
        price: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
        routes: Mapping[str, str] | None = None,
        out_of_scope: str | None = None,
        labels: Mapping[str, str] | pd.DataFrame | None = None,
        scorers: Mapping[str, Scorer] | None = None,
    ) -> Self:
        """The same runs under other assumptions, with no model call. What is left out stays.

        `price` is per million tokens, for all models or by a model's name or role. `labels` are
        corrections by ticket id, or a table of tickets. `scorers` are added.
        """
        given = {name: value for name, value in locals().items() if value is not None}
        fresh = rescored(self._scored, given, price, labels, scorers or {})
        if error_cost is not None:
            fresh.check_error_cost()
        return self._on(fresh)

    def diagnose(
        self, max_error: float = 0.05, *, rivals: Sequence[str | Model] = ("keywords", "baseline")
    ) -> Diagnosis:
        """The faults that the traces show, each with its evidence and a next step.

        `rivals` are free classifiers that the model should beat, and are run here. The baseline is
        fitted for that, which takes a minute on thousands of long tickets.
        """
        scored, current = self._scored, self._current()
        hits = rival_hits(scored, current, [rivals] if isinstance(rivals, str | Model) else rivals)
        return Diagnosis(faults(scored, self._outcomes, current, max_error, hits), self._title)

    def _delivered(self) -> Self:
        raise_or_warn(self._completion.stop, self)
        return self

    @property
    def _size(self) -> str:
        whole = counted(len(self._scored.truths), "ticket")
        return f"{len(self._completion.rows):,} of {whole}" if self.partial else whole

    @property
    def _title(self) -> str:
        return f"{self._scored.subject}, {self._size}{' (partial)' if self.partial else ''}"

    @cached_property
    def _labelled(self) -> int:
        """How many of the finished tickets have a true label."""
        return int((self._finished["label"] != "").sum())

    @property
    def _labelled_title(self) -> str:
        if self._labelled == len(self._completion.rows):
            return self._title
        return f"{self._title}, {self._labelled:,} labelled"

    def _check_some_labelled(self, wish: str) -> None:
        if not self._labelled:
            raise InputError(
                f"{wish} needs true labels, and none of these tickets has one. Label a random "
                "sample of them, and add those labels with .rescore(labels={id: label})."
            )

    @property
    def _finished(self) -> pd.DataFrame:
        return self._scored.tickets.iloc[list(self._completion.rows)]

    def _footnotes(self) -> list[str]:
        scored = self._scored
        return self.notes if scored.needs_no_labels else [scored.assumptions, *self.notes]

    @abstractmethod
    def _on(self, scored: ScoredRuns) -> Self:
        """This result for another scoring of the same runs."""

    @abstractmethod
    def _current(self) -> Sequence[Outcome]:
        """One outcome for each finished ticket."""

    @abstractmethod
    def _setting(self) -> dict[str, Any]:
        """Its `params`, and its `grid` or None."""
