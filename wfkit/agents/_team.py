"""`Team`: agents that share a goal, by your plan or by a model's."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

from wfkit._errors import InputError, WfkitError, check_number, listing
from wfkit.agents._agent import Agent, list_of
from wfkit.agents._answer import Answer
from wfkit.agents._effects import EffectScope
from wfkit.agents._guards import masked
from wfkit.agents._offered_tools import purpose
from wfkit.agents._plan import Plan, Subtask, waves
from wfkit.engine._context import Context

_PLAN = (
    "Split the request into the fewest subtasks that answer it, at most {most}. Give each a short "
    "id, one of the agents below, and a task that is clear without the request. In `after`, list "
    "the ids whose results it needs: it gets those as inputs. Subtasks that do not need each "
    "other run at the same time.\n\nAgents:\n{agents}"
)


@dataclass(frozen=True)
class Teamwork:
    """It is true if every subtask, and the writer, gave an answer."""

    value: Any = None
    """The writer's answer, or without a writer each subtask's by its id."""
    problem: str | None = None
    plan: tuple[Subtask, ...] = ()
    answers: dict[str, Answer] = field(default_factory=dict, repr=False)
    """By the subtask's id."""
    seconds_saved: float = 0.0
    """How much longer the same subtasks would have taken one after the other."""

    def __bool__(self) -> bool:
        return self.problem is None


@dataclass(eq=False)
class Team:
    """Runs subtasks in the order of their dependencies. Call `run` in a node, or use it as a node.

    plan: the subtasks. Without one, the model for the role "planner" splits the goal.
    writer: an agent that merges the results.
    parallel: whether subtasks that are ready run at once. Those with side effects never do.
    max_subtasks: the most that a model may plan.
    keep_effects: whether finished subtasks keep their side effects when the team has no result.
    """

    agents: Sequence[Agent]
    _: KW_ONLY
    plan: Sequence[Subtask] | None = None
    writer: Agent | None = None
    parallel: bool = True
    max_subtasks: int = 8
    name: str = "team"
    keep_effects: bool = False

    def __post_init__(self) -> None:
        self.__name__ = self.name
        self.agents = list_of("A team", self.agents, (Agent,), "Each member is an Agent.")
        self._members = {agent.name: agent for agent in self.agents}
        if not self.agents or len(self._members) < len(self.agents):
            raise InputError("A team needs one or more agents, each with a name of its own.")
        if not isinstance(self.writer, Agent | None):
            raise InputError(f"A team's writer is an Agent, not {self.writer!r:.60}.")
        check_number("max_subtasks", self.max_subtasks, whole=True)
        if self.plan is not None:
            self.plan = tuple(self.plan)
            waves(self.plan, self._members)

    def run(self, ctx: Context, goal: str) -> Teamwork:
        """Plan, work and merge. A subtask whose input is missing is not begun."""
        effects = EffectScope(ctx, self.name)
        work = self._work(ctx, goal)
        if work.problem and not self.keep_effects:
            effects.give_up(work.problem)
        return work

    def _work(self, ctx: Context, goal: str) -> Teamwork:
        plan = self._planned(ctx, goal) if self.plan is None else tuple(self.plan)
        if isinstance(plan, str):
            return Teamwork(problem=f"The planner gave no usable plan. {plan}")
        ctx.note("plan", subtasks=[vars(subtask) for subtask in plan])
        answers: dict[str, Answer] = {}
        saved = 0.0
        for batch in self._batches(plan):
            jobs = [partial(self._do, subtask, goal, dict(answers)) for subtask in batch]
            done = ctx.parallel(*jobs) if len(jobs) > 1 else [jobs[0](ctx)]
            answers |= {s.id: answer for s, (answer, _) in zip(batch, done, strict=True)}
            saved += sum(sorted(seconds for _, seconds in done)[:-1])
        ended = partial(Teamwork, plan=plan, answers=answers, seconds_saved=saved)
        for id_, answer in answers.items():
            if not answer:
                return ended(problem=f"Subtask {listing([id_])} has no answer. {answer.problem}")
        if self.writer is None:
            return ended({subtask.id: answers[subtask.id].value for subtask in plan})
        results = {s.id: {"task": s.task, "result": answers[s.id].value} for s in plan}
        merged = self.writer.run(ctx, goal, inputs=results)
        return ended(merged.value, None if merged else f"The writer failed. {merged.problem}")

    def __call__(self, ctx: Context) -> None:
        """As a node it takes `text` from the state and writes `answer`. Without one it fails."""
        if not (work := self.run(ctx, ctx.state["text"])):
            raise WfkitError(work.problem)
        ctx.state["answer"] = work.value

    def _planned(self, ctx: Context, goal: str) -> tuple[Subtask, ...] | str:
        """A checked plan, or what was wrong with the last one."""

        def sound(found: Plan) -> None:
            if len(found.subtasks) > self.max_subtasks:
                raise InputError(f"The plan has more than {self.max_subtasks} subtasks.")
            waves(found.subtasks, self._members)

        roster = "\n".join(f"- {agent.name}: {purpose(agent)}" for agent in self.agents)
        checked = ctx.extract(
            masked(goal) if any(agent.mask for agent in self.agents) else goal,
            Plan,
            instructions=_PLAN.format(most=self.max_subtasks, agents=roster),
            role="planner",
            rules=[sound],
            alike=1,  # Mending a plan often changes one word.
        )
        return tuple(checked.value.subtasks) if checked else str(checked.problem)

    def _batches(self, plan: Sequence[Subtask]) -> Iterator[list[Subtask]]:
        for wave in waves(plan, self._members):
            alone = [s for s in wave if not self.parallel or self._members[s.agent]._acts]
            if together := [subtask for subtask in wave if subtask not in alone]:
                yield together
            yield from ([subtask] for subtask in alone)

    def _do(
        self, subtask: Subtask, goal: str, earlier: dict[str, Answer], ctx: Context
    ) -> tuple[Answer, float]:
        agent, start = self._members[subtask.agent], ctx.elapsed()
        # Once the goal is out of reach, nothing more is done to the world.
        needed = earlier if agent._acts else subtask.after
        if failed := [id_ for id_ in needed if not earlier[id_]]:
            answer = Answer(agent.name, stopped="needs", problem=f"It needs {listing(failed)}.")
        else:
            inputs = {id_: earlier[id_].value for id_ in subtask.after}
            # A fixed plan's tasks cannot hold the goal, as those of a model do.
            task = subtask.task if self.plan is None else f"{subtask.task}\n\nRequest: {goal}"
            answer = agent.run(ctx, task, inputs=inputs)
        seconds = ctx.elapsed() - start
        ctx.note("subtask", id=subtask.id, agent=agent.name, stopped=answer.stopped)
        return answer, seconds
