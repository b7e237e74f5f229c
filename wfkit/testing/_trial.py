"""One generated case: a ticket, a model, and a reviewer who may say anything."""

from collections.abc import Mapping, Sequence
from typing import Any

from wfkit._errors import printable
from wfkit.engine._run import Run
from wfkit.engine._trace import Event, describe
from wfkit.engine._workflow import Workflow
from wfkit.engine.runtime._environment import Question, RunEnvironment, in_turn
from wfkit.engine.runtime._journal import Journal
from wfkit.engine.runtime._loop import execute
from wfkit.models._clock import Clock
from wfkit.models._protocol import Model, TicketRef

_MOST_LINES = 16
_TOLD = ("llm", "gate", "human", "customer", "decision", "tool", "bypass", "undo", "skip")


class _NoWaits(Clock):
    """A clock that never sleeps, so that retries take no time."""

    def sleep(self, seconds: float) -> None: ...


def asked_a_person(run: Run) -> bool:
    return any(event.kind in ("human", "decision") for event in run.events)


class Trial:
    """What an invariant is given: `.flow`, `.ticket`, `.params` and the `.run` that they gave."""

    def __init__(
        self,
        flow: Workflow,
        ticket: Mapping[str, Any],
        models: Mapping[str, Model],
        params: Mapping[str, Any],
        threshold: str | None,
        picks: Sequence[int],
        answers: Sequence[Any],
    ) -> None:
        self.flow, self.ticket, self.params = flow, ticket, params
        self._models, self._threshold = models, threshold
        self._picks, self._answers = picks, answers
        self._journal, self._asked = Journal(), 0
        self.run = self.rerun()

    def rerun(
        self, params: Mapping[str, Any] | None = None, ticket: Mapping[str, Any] | None = None
    ) -> Run:
        """Another run, in which the same requests get the same replies, results and answers."""
        state = self.ticket if ticket is None else ticket
        known = TicketRef(str(state.get("id", "")), str(state.get("text", "")))
        env = RunEnvironment(
            self._models,
            self._review,
            self._journal,
            known,
            _NoWaits(),
            recorded_time=True,
            side_by_side=in_turn,
        )
        return execute(self.flow, state, {**self.params, **(params or {})}, env, "1")

    @staticmethod
    def automated(run: Run) -> bool:
        """Whether a run completed with no person."""
        return run.status == "completed" and not asked_a_person(run)

    def _review(self, question: Question) -> Any:
        pick, self._asked = self._picks[self._asked % len(self._picks)], self._asked + 1
        # Asking to try again for ever would be the reviewer's loop, and not the workflow's.
        options = (
            ("done", "fail") if question.kind == "doubt" else question.options or self._answers
        )
        return options[pick % len(options)]

    def _story(self) -> str:
        facts = {"ticket": dict(self.ticket), "params": dict(self.params)}
        lines = [f"  {name}: {value!r:.200}" for name, value in facts.items() if value]
        steps = [f"    {e.node}: {_detail(e):.140}" for e in self.run.events if e.kind in _TOLD]
        more = [f"    and {len(steps) - _MOST_LINES} more"] if len(steps) > _MOST_LINES else []
        ending = [f"  {self.run._headline()}", *steps[:_MOST_LINES], *more]
        return printable("\n".join(lines + ending))


def _detail(event: Event) -> str:
    data = event.data
    match event.kind:
        case "llm" if "error" in data:
            return f"the model fails: {data['error']}"
        case "llm":
            how = {"refusal": "refuses", "length": "breaks off"}.get(data["finish_reason"])
            return f"the model {how}" if how else f"the model says {data['reply'] or 'nothing'}"
        case "human":
            return f"a person answers {data['answer']!r}"
        case "customer":
            return f"the customer answers {data['answer']!r}"
        case "bypass":
            return f"{data['tool']} is called directly"
    return describe(event)
