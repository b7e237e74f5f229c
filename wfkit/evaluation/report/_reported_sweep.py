"""What reports read of a sweep. `Sweep` imports the reports, so they cannot import it."""

from typing import TYPE_CHECKING, Any, Protocol

from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.recommend._goal import Goal
from wfkit.evaluation.recommend._recommendation import Recommendation
from wfkit.evaluation.runner._evaluation_runner import Completion
from wfkit.evaluation.runner._grid import Grid
from wfkit.evaluation.runner._worker_pool import StopCause
from wfkit.evaluation.storage._outcome_table import Selection

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    def _defaults(self) -> dict[str, Any]: ...
    def _is_gate(self, name: str | None) -> bool: ...
    def _advice(self, goal: Goal) -> tuple[Recommendation, StopCause | None]: ...
    def _moved_by(self, advice: Recommendation) -> dict[str, Any]: ...
    def _picture(self, advice: Recommendation) -> "Figure | None": ...
    def _summary(self, most: int) -> list[list[str]]: ...
