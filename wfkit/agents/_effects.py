"""The side effects of an agent's or a team's work, and what becomes of them if it gives up."""

from collections.abc import Sequence
from dataclasses import dataclass

from wfkit.agents._answer import Step
from wfkit.engine._context import Context
from wfkit.engine.human._ask import APPROVAL, decide
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._journal import key_of
from wfkit.engine.runtime._record import Effect
from wfkit.engine.tools._undo import undo_all

_FAILED = ("error", "rejected", "bad arguments", "unknown tool")


@dataclass
class _FailedCall:
    """A call that went wrong after a side effect."""

    step: Step
    acts: bool
    """Whether it would have had side effects of its own."""


class EffectScope:
    """The side effects that a branch makes from now on. `name` is the agent's or the team's."""

    def __init__(self, ctx: Context, name: str) -> None:
        self._ctx, self._branch, self._name = ctx, ctx._branch, name
        self._start = len(self._branch.effects)
        self._failed: list[_FailedCall] = []
        self._by_step: list[Sequence[Effect]] = []

    @property
    def _effects(self) -> Sequence[Effect]:
        return self._branch.effects[self._start :]

    def add(self, step: Step, acts: bool) -> None:
        """A failed side effect is mended by a success of its tool, and any other by any success."""
        self._by_step.append(self._effects[sum(map(len, self._by_step)) :])
        if step.outcome == "ok":
            self._failed = [f for f in self._failed if f.acts and f.step.tool != step.tool]
        elif step.outcome in _FAILED and self._effects:
            self._failed.append(_FailedCall(step, acts))

    def failure(self) -> str | None:
        """A call that failed after a side effect and was never mended, in words."""
        can_undo = any(effect.undoable for effect in self._effects)
        # Whoever rejected a call knows of the matter, and need not be asked if nothing can change.
        steps = [f.step for f in self._failed if can_undo or f.step.outcome != "rejected"]
        return f"Its call to {steps[-1].tool} failed: {steps[-1].result!s:.200}" if steps else None

    def give_up(self, problem: str) -> None:
        """Undo what can be undone, and tell a person of the rest."""
        if not self._is_to_settle():
            return
        self._undo()
        if lasting := [e for e in self._effects if e.call.slot not in self._branch.reported]:
            done = self._report(lasting)
            self._ctx.ask_human(f'"{self._name}" gave up. {problem}\n\nPlease see to:\n{done}')

    def is_kept(self, problem: str, answer: str) -> bool:
        """Ask a person, since code cannot tell an apology from the report of a partial success."""
        if not self._is_to_settle():
            return True
        text = (
            f'"{self._name}" may have left its work unfinished. {problem}\n\n'
            f"It has done:\n{self._report(self._effects)}\n\nIt answers: {answer:.1000}\n\n"
            "Approve to keep this, or reject to undo it and withdraw the answer."
        )
        question = Question(text, APPROVAL, "", {}, "approval", tool=self._name, arguments={})
        if decide(self._branch, question, text)[0] != "reject":
            return True
        self._undo()
        return False

    def marked(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        """The steps that were added, with the outcome "undone" for those that now are."""
        standing = {effect.call.slot for effect in self._effects}
        return tuple(
            step._replace(outcome="undone")
            if made and standing.isdisjoint(effect.call.slot for effect in made)
            else step
            for step, made in zip(steps, self._by_step, strict=True)
        )

    def _is_to_settle(self) -> bool:
        """A run that an earlier wfkit took past this point must take the same way again."""
        if not self._effects:
            return False
        branch = self._branch
        call = branch.call(f'the end of "{self._name}"', key_of("settle", self._name))
        if branch.record.went_on_without(call):
            return False
        return branch.recall(call, lambda: True)

    def _undo(self) -> None:
        branch, effects = self._branch, self._effects
        undo_all(branch, [effect for effect in effects if effect.undoable], lambda effect: effect)
        lasting = (effect for effect in effects if not effect.undoable)
        branch.effects = (*branch.effects[: self._start], *lasting)

    def _report(self, effects: Sequence[Effect]) -> str:
        self._branch.reported.update(effect.call.slot for effect in effects)
        return "\n".join(
            f"- {effect.call.label}{'' if effect.undoable else ', which has no undo'}"
            for effect in effects
        )
