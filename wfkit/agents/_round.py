"""The calls of one round: checked, run side by side where that is safe, and reported back."""

import json
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from wfkit._errors import InputError, ModelUnavailable, suggestion
from wfkit.agents._answer import Answer, Step, StepOutcome
from wfkit.agents._conversation import Conversation
from wfkit.agents._decision import Decision, RequestedCall
from wfkit.agents._guards import masked, pinned
from wfkit.agents._offered_tools import AgentSpec, Offer
from wfkit.agents._spans import attributed
from wfkit.engine._context import Context
from wfkit.engine.runtime._signals import Rejected, explained
from wfkit.engine.store._values import Unstorable, readable
from wfkit.models.wrappers._json_actions import PROBLEM, Json

_Result = tuple[StepOutcome, Any]
_Delegate = Callable[[Context, AgentSpec, str], Answer]
_REPEATED = "You have made this very call before. Use its result, do something else, or answer."


class _Job(NamedTuple):
    """A call that has passed its checks and is ready to run."""

    offer: Offer
    arguments: Json
    key: str


class Round:
    """Runs the calls of one reply, and adds their results to the conversation."""

    def __init__(self, conversation: Conversation, decision: Decision, delegate: _Delegate) -> None:
        self._delegate = delegate
        self._conversation, self._decision = conversation, decision
        self._agent, self._offers = conversation.agent.name, conversation.offers
        self._failed = ""
        """A call of this round that went wrong. A later side effect may have counted on it."""

    def run(self) -> None:
        """Every call gets a result, so that the conversation stays one that a server accepts."""
        for in_order, group in groupby(self._decision.calls, self._is_in_order):
            calls = list(group)
            for batch in [[call] for call in calls] if in_order else [calls]:
                for call, result in zip(batch, self._together(batch), strict=True):
                    self._report(call, *result)

    def _is_in_order(self, call: RequestedCall) -> bool:
        offer, placeholders = self._offers.get(call.tool), self._conversation.placeholders
        # Side by side, two agents would number their placeholders in no fixed order.
        is_numbered = bool(placeholders and placeholders.numbered)
        return offer is not None and (offer.in_order or (offer.kind == "delegate" and is_numbered))

    def _together(self, calls: list[RequestedCall]) -> list[_Result]:
        conversation = self._conversation
        if conversation.value or conversation.offers is not self._offers or conversation.is_late():
            return [("not run", "It was not run, because your turn was over.")] * len(calls)
        admitted = [self._admit(call) for call in calls]
        jobs = [job for job in admitted if isinstance(job, _Job)]
        work = [partial(self._perform, job) for job in jobs]
        done = iter(
            conversation.ctx.parallel(*work)
            if len(work) > 1
            else [do(conversation.ctx) for do in work]
        )
        return [next(done) if isinstance(job, _Job) else job for job in admitted]

    def _admit(self, call: RequestedCall) -> _Job | _Result:
        conversation, offer = self._conversation, self._offers.get(call.tool)
        if offer and offer.in_order and self._failed:
            return "not run", f"It was not run, because {self._failed} before it failed."
        arguments, problem = call.arguments, None
        try:
            arguments = conversation.with_real_values(offer, arguments) if offer else arguments
        except InputError as error:
            problem = str(error)
        key = json.dumps([call.tool, readable(arguments)], sort_keys=True)
        if key in conversation.made:
            conversation.ctx.note("loop", agent=self._agent, tool=call.tool)
            return "repeated", _REPEATED
        conversation.made[key] = False
        if offer is None:
            hint = suggestion(call.tool, self._offers)
            return "unknown tool", f'There is no tool "{call.tool:.80}". {hint}'
        return ("bad arguments", problem) if problem else _Job(offer, arguments, key)

    def _perform(self, job: _Job, ctx: Context) -> _Result:
        conversation, reason = self._conversation, self._decision.reason
        with attributed(ctx, self._agent, masked(reason) if conversation.placeholders else reason):
            outcome, result = self._dispatch(job, ctx)
        if job.offer.in_order and outcome in ("ok", "rejected"):
            if outcome == "ok" and job.offer.kind != "handoff":
                # Things have changed, so looking again, or trying again what failed, is no loop.
                conversation.made = {
                    key: barred for key, barred in conversation.made.items() if barred
                }
            conversation.made[job.key] = True
        return outcome, result

    def _dispatch(self, job: _Job, ctx: Context) -> _Result:
        conversation, (offer, arguments, _) = self._conversation, job
        match offer.kind:
            case "delegate":
                work = partial(self._delegate, ctx, offer.target, arguments["task"])
                answer = ctx._branch.with_hooks("agent", offer.target.name, work)
                return ("ok", answer.value) if answer else ("error", answer.problem)
            case "handoff":
                hand_off = partial(conversation.take_over, offer.target)
                ctx._branch.with_hooks("handoff", offer.target.name, hand_off)
                return "ok", f"The conversation is now with {offer.target.name}."
            case "person":
                return "ok", ctx.ask_human(arguments["question"])
            case "submit":
                problem = conversation.submit(arguments)
                return ("bad arguments", problem) if problem else ("ok", "Accepted.")
        try:
            return "ok", ctx.call(pinned(offer.target, conversation.bound, arguments), **arguments)
        except (ModelUnavailable, Unstorable):
            raise  # No other call of the model's could mend these.
        except Rejected as error:
            # Not the error's own words, which hold the bound arguments.
            return "rejected", f"A person said no to this call. {error.reason}".strip()
        except Exception as error:
            return "error", explained(error)

    def _report(self, call: RequestedCall, outcome: StepOutcome, result: Any) -> None:
        conversation = self._conversation
        step = Step(
            self._agent,
            conversation.rounds,
            self._decision.reason,
            call.tool,
            call.arguments,
            outcome,
            result,
        )
        conversation.steps.append(step)
        offer = self._offers.get(call.tool)
        conversation.effects.add(step, bool(offer and offer.acts))
        # The result of a call that ran is in the trace already.
        shown = {name: value for name, value in step._asdict().items() if name != "result"}
        conversation.ctx.note("step", **shown, problem=None if outcome == "ok" else result)
        if outcome != "ok":
            result = f"{PROBLEM}{result}"
            if outcome != "repeated":
                self._failed = self._failed or call.tool
        conversation.tell("tool", result, tool_call_id=call.id)
