"""From the flags of `wfkit simulate` to one call of the library."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import wfkit as wk
from wfkit._errors import InputError, LimitReached, check_number
from wfkit._yaml_file import parse_yaml
from wfkit.cli._flags import flag_for
from wfkit.cli._overlay import TICKET_FLAGS, overlay
from wfkit.engine.runtime._environment import by_role
from wfkit.evaluation.suite._plan import plan_suite
from wfkit.simulation._simulated import Simulated
from wfkit.simulation._source import is_saved, unpaid_budget

_FlagValues = dict[str, Any]

_SETTING = ("threshold", "policy")
_READING = (
    *TICKET_FLAGS,
    *_SETTING,
    *("workflow", "out_of_scope", "model", "base_url", "cache", "train"),
)
"""The flags that say which runs are simulated."""
_STRUCTURED = ("arrivals_per_hour", "reviewers", "review_minutes", "target_minutes", "thresholds")
_TAKES = {
    "trouble": ("compare", "arrivals_per_hour", "minutes", "reply_seconds", "seed"),
    "what_if": ("max_error", "seed"),
    "drift": (),
}
"""The flag that asks each question but the queue's, and the others that go with it."""
_BAD_DAY_ONLY = ("compare", "minutes", "reply_seconds")
_DEMO = {"timestamps": "created_at", "arrivals_per_hour": "60"}


def answer(flags: _FlagValues) -> Simulated:
    source = flags.pop("source", None)
    reading = {n: flags.pop(n) for n in _READING if n in flags}
    if source is None:
        reading.setdefault("model", "baseline")
    question, setting = _question(flags), reading.keys() & _SETTING
    if question is None and not flags.keys() & _DEMO:
        if source is not None:
            raise InputError("Say when tickets come, with --arrivals-per-hour or --timestamps.")
        flags |= _DEMO
    if len(setting) > 1:
        raise InputError("A policy has its own threshold, so leave --threshold out.")
    if question == "drift" and "policy" not in setting:
        raise InputError("--drift tests a saved policy. Name it with --policy FILE.")
    flags |= {name: _value(name, [flags[name]]) for name in _STRUCTURED if name in flags}
    _check_queue_flags(flags)
    script = [_value("trouble", [each]) for each in flags.pop("trouble", ())]
    named = {n: _value(n, flags.pop(n)) for n in ("compare", "what_if") if n in flags}

    result = _result(source, reading, swept=question is None and not setting)
    if question == "trouble":
        return wk.bad_day(result, script, named.get("compare"), **flags)
    if question == "what_if":
        return wk.what_if(result, named["what_if"], **_promise(reading.get("policy")) | flags)
    if question == "drift":
        return wk.drift(result, reading["policy"])
    if isinstance(result, wk.Evaluation) and not isinstance(flags.get("reviewers", []), int | dict):
        raise InputError(
            "At one setting, --reviewers takes one whole number. For a map, give tickets or a "
            "saved sweep, and --thresholds in place of --threshold or --policy."
        )
    queue: Simulated = wk.simulate(result, **flags)
    return queue


def _question(flags: _FlagValues) -> str | None:
    """A flag that does not go with the question is never quietly ignored."""
    question = next((name for name in _TAKES if name in flags), None)
    if question is None:
        for name in flags.keys() & _BAD_DAY_ONLY:
            raise InputError(f"{flag_for(name)} goes with --trouble.")
    else:
        for name in flags.keys() - {question, *_TAKES[question]}:
            raise InputError(f"{flag_for(name)} does not go with {flag_for(question)}.")
    return question


def _check_queue_flags(flags: _FlagValues) -> None:
    """These slips are found before any ticket is run, and named by their flags."""
    if not isinstance(rate := flags.get("arrivals_per_hour", []), list):
        check_number("--arrivals-per-hour", rate)
    if flags.keys() & {"day_first", "timezone"} and "timestamps" not in flags:
        raise InputError("--day-first and --timezone say how to read --timestamps COL. Name it.")
    if ("priority" in flags) != isinstance(flags.get("target_minutes"), dict):
        raise InputError(
            "--priority and a target for each of its values go together, as in "
            '--priority COL --target-minutes "P0: 15, P1: 60".'
        )


def _value(name: str, texts: Iterable[str]) -> Any:
    """A number, a list or a mapping, written as YAML without its outer brackets."""
    items = []
    for text in texts:
        try:
            items += parse_yaml(f"[{text}]", flag_for(name), "a flag").document
        except InputError:
            raise InputError(
                f'{flag_for(name)} cannot read {text!r:.60}. Write "1,2,3", "a: 1, b: 2" or '
                '"name: {a: 1}", with a space after each colon.'
            ) from None
    if items and all(isinstance(item, dict) for item in items):
        merged = {key: value for item in items for key, value in item.items()}
        if len(merged) < sum(map(len, items)):
            raise InputError(f"{flag_for(name)} gives one name twice.")
        return merged
    return items[0] if len(items) == 1 else items


def _promise(path: str | None) -> _FlagValues:
    policy = wk.Policy.load(path) if path else None
    if policy is None or policy.max_error is None:
        return {}
    return {"max_error": policy.max_error, "delta": policy.delta, "error": policy.error}


def _result(source: str | None, reading: _FlagValues, *, swept: bool) -> Any:
    if source is not None and is_saved(source):
        return _saved(source, reading, swept)
    suite, _, folder = overlay(source, reading, "wfkit simulate", one_model=True)
    plan = plan_suite(suite, folder)
    for note in plan.notes:
        warnings.warn(note, stacklevel=1)
    name, llm, *_ = plan.candidates[0]
    options = replace(
        plan.options.in_process(), budget=unpaid_budget(by_role(llm).values()), scorers=None
    )
    try:
        result = (wk.sweep if swept else wk.evaluate)(
            plan.flow, plan.tickets, llm=llm, params=plan.params, **vars(options)
        )
    except LimitReached:
        result = None
    if result is None or result.partial:
        if result and isinstance(result._completion.stop, KeyboardInterrupt):
            raise KeyboardInterrupt
        if not all(m._traits.caches or m._traits.free for m in by_role(llm).values()):
            raise InputError(
                f"{name} keeps no replies, and a simulation pays for none. Run wfkit eval on these "
                "tickets with --save FILE, and simulate that file."
            )
        raise InputError(
            f"The cache lacks replies of {name}, and a simulation pays for none. Run wfkit eval "
            "on these tickets first."
        )
    return result


def _saved(source: str, reading: _FlagValues, swept: bool) -> Any:
    for name in reading.keys() - _SETTING:
        raise InputError(f"{flag_for(name)} does not go with a saved result.")
    saved = wk.load_result(source)
    params = wk.Policy.load(reading["policy"]).params if "policy" in reading else reading
    if isinstance(saved, wk.Sweep):
        return saved if swept else saved.at(**params)
    if any(saved.params.get(name) != value for name, value in params.items()):
        raise InputError(
            f"The saved evaluation is for {saved.params!r:.80} alone. Save a sweep to try others."
        )
    return saved
