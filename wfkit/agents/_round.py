"""The calls of one round: checked, run side by side where that is safe, and reported back."""

from __future__ import annotations

import json
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from wfkit._errors import InputError, ModelUnavailable, suggestion
from wfkit.agents._answer import Outcome, Step
from wfkit.agents._decision import Decision, RequestedCall
from wfkit.agents._guards import pinned
from wfkit.agents._offer import Offer
from wfkit.engine._context import Context
from wfkit.engine.runtime._signals import Rejected, explained
from wfkit.engine.store._values import Unstorable, readable
from wfkit.models.wrappers._json_actions import PROBLEM, Json

if TYPE_CHECKING:
    from wfkit.agents._loop import Conversation

_Result = tuple[Outcome, Any]
_REPEATED = "You have made this very call before. Use its result, do something else, or answer."


class _Job(NamedTuple):
    offer: Offer
    arguments: Json
    key: str


class Round:
    def __init__(self, talk: Conversation, decision: Decision) -> None:
        self._talk, self._decision = talk, decision
        self._agent, self._menu = talk.agent.name, talk.menu
        self._failed = ""
        """A call of this round that went wrong. A later side effect may have counted on it."""

    def play(self) -> None:
        """Every call gets a result, so that the conversation stays one that a server accepts."""
        for in_order, group in groupby(self._decision.wishes, self._is_in_order):
            wishes = list(group)
            for batch in [[wish] for wish in wishes] if in_order else [wishes]:
                for wish, result in zip(batch, self._together(batch), strict=True):
                    self._report(wish, *result)

    def _is_in_order(self, wish: RequestedCall) -> bool:
        return wish.tool in self._menu and self._menu[wish.tool].in_order

    def _together(self, wishes: list[RequestedCall]) -> list[_Result]:
        talk = self._talk
        if talk.value or talk.menu is not self._menu or talk.is_late():
            return [("not run", "It was not run, because your turn was over.")] * len(wishes)
        admitted = [self._admit(wish) for wish in wishes]
        jobs = [job for job in admitted if isinstance(job, _Job)]
        work = [partial(self._perform, job) for job in jobs]
        done = iter(talk.ctx.parallel(*work) if len(work) > 1 else [do(talk.ctx) for do in work])
        return [next(done) if isinstance(job, _Job) else job for job in admitted]

    def _admit(self, wish: RequestedCall) -> _Job | _Result:
        talk, offer = self._talk, self._menu.get(wish.tool)
        if offer and offer.in_order and self._failed:
            return "not run", f"It was not run, because {self._failed} before it failed."
        arguments, problem = wish.arguments, None
        try:
            arguments = offer.checked(arguments, talk.bound) if offer else arguments
        except InputError as error:
            problem = str(error)
        key = json.dumps([wish.tool, readable(arguments)], sort_keys=True)
        if key in talk.made:
            talk.ctx.note("loop", agent=self._agent, tool=wish.tool)
            return "repeated", _REPEATED
        talk.made[key] = False
        if offer is None:
            hint = suggestion(wish.tool, self._menu)
            return "unknown tool", f'There is no tool "{wish.tool:.80}". {hint}'
        return ("bad arguments", problem) if problem else _Job(offer, arguments, key)

    def _perform(self, job: _Job, ctx: Context) -> _Result:
        talk, (outcome, result) = self._talk, self._dispatch(job, ctx)
        if job.offer.in_order and outcome in ("ok", "rejected"):
            if outcome == "ok" and job.offer.kind != "handoff":
                # Things have changed, so looking again, or trying again what failed, is no loop.
                talk.made = {key: barred for key, barred in talk.made.items() if barred}
            talk.made[job.key] = True
        return outcome, result

    def _dispatch(self, job: _Job, ctx: Context) -> _Result:
        talk, (offer, arguments, _) = self._talk, job
        match offer.kind:
            case "delegate":
                answer = talk.delegate(ctx, offer.target, arguments["task"])
                return ("ok", answer.value) if answer else ("error", answer.problem)
            case "handoff":
                talk.take_over(offer.target)
                return "ok", f"The conversation is now with {offer.target.name}."
            case "person":
                return "ok", ctx.ask_human(arguments["question"])
            case "submit":
                problem = talk.submit(arguments)
                return ("bad arguments", problem) if problem else ("ok", "Accepted.")
        try:
            return "ok", ctx.call(pinned(offer.target, talk.bound, arguments), **arguments)
        except (ModelUnavailable, Unstorable):
            raise  # No other call of the model's could mend these.
        except Rejected as error:
            # Not the error's own words, which hold the bound arguments.
            return "rejected", f"A person said no to this call. {error.reason}".strip()
        except Exception as error:
            return "error", explained(error)

    def _report(self, wish: RequestedCall, outcome: Outcome, result: Any) -> None:
        talk = self._talk
        step = Step(self._agent, talk.rounds, self._decision.reason, *wish[1:], outcome, result)
        talk.steps.append(step)
        # The result of a call that ran is in the trace already.
        shown = {name: value for name, value in step._asdict().items() if name != "result"}
        talk.ctx.note("step", **shown, problem=None if outcome == "ok" else result)
        if outcome != "ok":
            result = f"{PROBLEM}{result}"
            if outcome != "repeated":
                self._failed = self._failed or wish.tool
        talk.tell("tool", result, tool_call_id=wish.id)
