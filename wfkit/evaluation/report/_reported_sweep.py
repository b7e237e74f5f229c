"""What reports read of a sweep. `Sweep` imports the reports, so they cannot import it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.runner._evaluation_runner import Completion
from wfkit.evaluation.runner._grid import Grid
from wfkit.evaluation.storage._outcome_table import Selection


class ReportedSweep(Protocol):
    """The members of `Sweep` that reports use. They are described there."""

    _scored: ScoredRuns
    _outcomes: Selection
    _completion: Completion
    _grid: Grid
    _metrics: list[dict[str, Any]]

    @property
    def notes(self) -> list[str]: ...
    @property
    def _plotted(self) -> str | None: ...
    def _near(self, **params: Any) -> Evaluation: ...
    def _defaults(self) -> dict[str, Any]: ...
    def _summary(self, most: int) -> list[list[str]]: ...
    def _rows_of(
        self, points: Sequence[Mapping[str, Any]], metrics: Sequence[Mapping[str, Any]]
    ) -> list[list[str]]: ...
