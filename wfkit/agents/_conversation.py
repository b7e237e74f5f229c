"""What an agent's loop and its rounds share."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from math import inf
from typing import Any

from wfkit._errors import InputError
from wfkit.agents._answer import Step
from wfkit.agents._effects import EffectScope
from wfkit.agents._offered_tools import AgentSpec, Offer, offers_of
from wfkit.agents._placeholders import Placeholders
from wfkit.engine._context import Context
from wfkit.engine.llm._extract import adapter_of
from wfkit.engine.llm._repair import broken_rule
from wfkit.engine.store._values import as_text
from wfkit.engine.tools._calls import is_to_be_replayed
from wfkit.models.wrappers._json_actions import SUBMIT, Json

WITH_OUTPUT = f"Give your final answer by calling {SUBMIT}."


class Conversation:
    """The messages and steps of one task, from the agent that takes it to the one that answers."""

    def __init__(
        self,
        ctx: Context,
        agent: AgentSpec,
        caller: Conversation | None = None,
        placeholders: Placeholders | None = None,
    ) -> None:
        self.ctx, self.first, self.agent = ctx, agent, agent
        self.above: tuple[AgentSpec, ...] = (*caller.above, caller.agent) if caller else ()
        self.bound: Json = dict(caller.bound) if caller else {}
        self.placeholders: Placeholders | None = caller.placeholders if caller else placeholders
        """None while nothing is masked."""
        self._is_masked_already = self.placeholders is not None
        """Whether the placeholders in the task and the history are those of `placeholders`."""
        self.ends_at: float = caller.ends_at if caller else inf
        self.messages: list[Json] = []
        self.steps: list[Step] = []
        self.effects = EffectScope(ctx, agent.name)
        self.made: dict[str, bool] = {}
        """Each call so far, and whether it stays barred after the world has changed."""
        self.rounds = self._bad_answers = 0
        self._reason = self._problem = ""
        self._stuck = False
        """Whether it has been given a last round, with no tools, to get out of a loop."""
        self.value: list[Any] = []
        """The answer, once there is one."""
        self.take_over(agent)

    def take_over(self, agent: AgentSpec) -> None:
        self.agent = agent
        if agent.mask and self.placeholders is None:
            self.placeholders = Placeholders(numbered=agent.mask == "numbered")
            self.placeholders.mask([message.get("content") for message in self.messages])
        for name, key in agent.bind.items():
            if self.ctx.state.get(key) in (None, ""):
                raise InputError(
                    f'Agent "{agent.name}" binds "{name}" to "{key}", which the state lacks.'
                )
            self.bound.setdefault(name, self.ctx.state[key])
        if agent.deadline is not None:
            self.ends_at = min(self.ends_at, self.ctx.elapsed() + agent.deadline)
        self.offers: dict[str, Offer] = offers_of(agent, self.bound, self.above)

    def tell(self, role: str, content: Any, **more: str) -> Json:
        self.messages.append(self._screened({"role": role, "content": content, **more}))
        return self.messages[-1]

    def masked(self, value: Any) -> Any:
        """What a model wrote, or has read before."""
        return self.placeholders._mask_again(value) if self.placeholders else value

    def with_real_values(self, offer: Offer, arguments: Any) -> Json:
        """The checked arguments of a call. Only a tool gets what the placeholders stand for."""
        if self.placeholders and offer.kind == "tool" and isinstance(arguments, dict):
            # A stored run may be from a version that passed placeholders on as they were.
            with suppress(InputError):
                as_written = offer.checked(arguments, self.bound)
                if is_to_be_replayed(self.ctx._branch, offer.target, as_written):
                    return as_written
            arguments = self.placeholders._restored(arguments, within_text=offer.target.effects)
        return offer.checked(arguments, self.bound)

    def is_late(self) -> bool:
        return self.ends_at < inf and self.ctx.elapsed() >= self.ends_at

    def submit(self, given: Any) -> str | None:
        """Take an answer, or say what is wrong with it."""
        from pydantic import ValidationError

        from wfkit.engine.tools._schema import faults

        shape, value = self.agent.output, self.masked(given)
        try:
            if shape is not None:
                value = adapter_of(shape)[0].validate_python(value)
                value = value.model_dump(by_alias=True) if isinstance(shape, Mapping) else value
        except ValidationError as error:
            problem: str | None = f"{faults(error)}. {WITH_OUTPUT}"
        else:
            # A hand-off is no way round the first agent's rules, if they fit the answer.
            inherited = self.first.rules if self.first.output == shape else ()
            rules = dict.fromkeys((*self.agent.rules, *inherited))
            problem = broken_rule(rules, value)
        if problem:
            self._bad_answers += 1
            self._problem = problem
            self.ctx.note("guard", agent=self.agent.name, problem=problem)
        else:
            self.value.append(value)
        return problem

    def _screened(self, message: Json) -> Json:
        if (content := message.get("content")) is None and message.get("role") != "tool":
            return message
        if message.get("role") == "tool":
            result = self.placeholders.mask(content) if self.placeholders else content
            return message | {"content": as_text(result)}
        return message | {"content": self.masked(content)}
