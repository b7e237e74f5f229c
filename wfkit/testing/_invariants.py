"""What should hold for every run of a workflow. Each raises AssertionError if it does not."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from wfkit._errors import ModelError, listing
from wfkit.engine._run import Run
from wfkit.engine._thresholds import threshold_for
from wfkit.engine.runtime._signals import UndeclaredExit
from wfkit.testing._trial import Trial, asked_a_person

Invariant = Callable[[Trial], object]
_ADDRESS = re.compile(" at 0x[0-9a-fA-F]+")


def every_run_ends(trial: Trial) -> None:
    """No loop goes on until the step limit cuts it off."""
    if trial.run.status == "max_steps":
        raise AssertionError(f"The run did not end by itself. {trial.run.error}")


def only_declared_edges(trial: Trial) -> None:
    """No node returns anything but one of its exits. The engine would fail that run."""
    if isinstance(trial.run.exception, UndeclaredExit):
        raise AssertionError(trial.run.error)


def low_confidence_reaches_a_person(trial: Trial) -> None:
    """A ticket whose label has a confidence under the threshold, or none, gets to a person.

    The confidence is the model's own, whatever the state says. If the first classification is
    repeated, as in a cascade, the last one counts.
    """
    run, opinion = trial.run, _opinion(trial.run)
    if opinion is None or trial._threshold is None:
        return
    threshold = threshold_for(trial.params[trial._threshold], opinion.get("label"))
    confidence = opinion.get("confidence")
    if threshold is None or (confidence is not None and confidence >= threshold):
        return
    # A run that the model's outage failed was not the routing's to save.
    if not (asked_a_person(run) or isinstance(run.exception, ModelError)):
        doubt = (
            "no confidence" if confidence is None else f"confidence {confidence:g} < {threshold:g}"
        )
        raise AssertionError(f"With {doubt}, no person was asked. {run.error or ''}".strip())


def _opinion(run: Run) -> Mapping[str, Any] | None:
    first = asked = opinion = None
    for kind, _, _, data in run.events:
        if kind == "llm":
            asked = data["labels"]
            first = first or asked
        elif kind in ("parse", "vote") and asked == first:
            opinion = data
    return opinion


def higher_threshold_never_automates_more(trial: Trial) -> None:
    """A ticket that is not automated at one threshold is not automated at a higher one."""
    name = trial._threshold
    if name is None or trial.automated(trial.run) or trial.run.exception is not None:
        return
    if isinstance(low := trial.params[name], Mapping):
        return
    scores = {e.data["score"] for e in trial.run.events if e.kind == "gate"} - {None}
    for high in sorted({round(x, 12) for x in (*(s + 0.01 for s in scores), (low + 1) / 2, 1.01)}):
        if high > low and trial.automated(other := trial.rerun({name: high})):
            raise AssertionError(
                f"It is not automated at {name} {low:g}, but at {high:g} it is {other._headline()}."
            )


def no_risky_tool_runs_unapproved(trial: Trial) -> None:
    """No node calls a risky tool, or any with effects, other than through `ctx.call`.

    `ctx.call` always asks first, and the engine refuses the direct call, even if it is caught.
    """
    for kind, node, _, data in trial.run.events:
        if kind == "bypass":
            raise AssertionError(f'Node "{node}" calls {data["tool"]} without ctx.call.')


def runs_share_no_state(trial: Trial) -> None:
    """A ticket goes the same way, to the same state, after another ticket has been run."""
    first = trial.run
    before = {key: _content(value) for key, value in first.state.items()}
    other = {key: f"{trial.ticket[key]} 2" for key in ("id", "text") if key in trial.ticket}
    trial.rerun(ticket={**trial.ticket, **other})
    second = trial.rerun()
    if (first.status, first.path) != (second.status, second.path):
        raise AssertionError(f"After another ticket, the same one is {second._headline()}.")
    after = {key: _content(value) for key, value in second.state.items()}
    if keys := [key for key in before | after if before.get(key) != after.get(key)]:
        raise AssertionError(
            f"After another ticket, the same one ends with another {listing(keys)}: "
            f"{before.get(keys[0])!s:.80}, then {after.get(keys[0])!s:.80}."
        )


def _content(value: Any) -> Any:
    """A copy that a later run cannot change, and that compares by what is inside."""
    if isinstance(value, Mapping):
        return {key: _content(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, set):
        return set(value)
    # As text, NaN equals itself and an array has one truth value.
    return _ADDRESS.sub("", repr(value))


INVARIANTS: tuple[Invariant, ...] = (
    every_run_ends,
    only_declared_edges,
    low_confidence_reaches_a_person,
    higher_threshold_never_automates_more,
    no_risky_tool_runs_unapproved,
    runs_share_no_state,
)
