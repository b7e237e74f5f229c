"""The options of `tune`, whose docstring explains them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wfkit._errors import InputError, suggestion
from wfkit.engine._workflow import Workflow
from wfkit.evaluation._options import EvaluationOptions
from wfkit.evaluation.fields._scorers import ALL_FIELDS
from wfkit.evaluation.recommend._goal import Goal
from wfkit.models.fields._field import TicketField
from wfkit.tickets._load import Source

PROMPTS = ("standard", "label", "examples")
"""The usual prompt; one for the label alone; and that with past tickets and a shortlist."""


@dataclass(frozen=True)
class TuningOptions:
    """All arguments of `tune` but the tickets and the models."""

    test: Source | float | None = None
    embed: str | None = None
    max_error: float = 0.05
    delta: float = 0.05
    error: str | None = None
    max_miss: Mapping[str, float] | None = None
    max_wrong_arrivals: Mapping[str, float] | None = None
    seed: int = 0
    by_time: str | None = None
    day_first: bool | None = None
    flow: Workflow | None = None
    params: Mapping[str, object] | None = None
    labels: Mapping[str, str | None] | Sequence[str] | None = None
    instructions: str | None = None
    prompts: Sequence[str] = PROMPTS
    evaluation: EvaluationOptions = field(default_factory=EvaluationOptions)

    def __post_init__(self) -> None:
        self.goal([])  # Making it checks the targets.
        if isinstance(self.prompts, str) or not self.prompts:
            raise InputError(f"prompts is a list of one or more of {PROMPTS}.")
        for prompt in set(self.prompts) - set(PROMPTS):
            raise InputError(f'There is no prompt "{prompt}". {suggestion(prompt, PROMPTS)}')
        if not isinstance(self.embed, str | None):
            raise InputError(f"embed is an embedding model's name, not {self.embed!r:.60}.")
        if self.flow is not None and (self.labels or self.instructions):
            raise InputError("Your workflow's own ctx.classify gives the labels and instructions.")

    def goal(self, fields: Sequence[TicketField]) -> Goal:
        error = self.error or (ALL_FIELDS if fields else "label")
        return Goal(
            self.max_error,
            self.delta,
            error,
            max_miss=self.max_miss,
            max_wrong_arrivals=self.max_wrong_arrivals,
        )

    @property
    def out_of_scope(self) -> str | None:
        return self.evaluation.out_of_scope
