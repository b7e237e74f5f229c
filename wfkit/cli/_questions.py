"""From the flags of `wfkit simulate` to one call of the library."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

import wfkit as wk
from wfkit._errors import InputError, LimitReached
from wfkit._places import suite_path
from wfkit.engine.runtime._environment import by_role
from wfkit.evaluation.suite._format import checked_suite, read_suite
from wfkit.evaluation.suite._plan import plan_suite
from wfkit.simulation._simulated import Simulated
from wfkit.simulation._source import is_saved, unpaid_budget

_Flags = dict[str, Any]

_COMMAND = "wfkit simulate"
_TICKETS = ("text", "label", "id", "sheet", "limit")
_MODEL = ("base_url", "cache", "train")
_SETTING = ("threshold", "policy")
_SUITE = ("workflow", "out_of_scope", *_SETTING)
_STRUCTURED = ("arrivals_per_hour", "reviewers", "review_minutes", "target_minutes", "thresholds")
_TAKES = {
    "trouble": ("compare", "arrivals_per_hour", "minutes", "reply_seconds", "seed"),
    "what_if": ("max_error", "seed"),
    "drift": (),
}
"""The flag that asks each question but the queue's, and the others that go with it."""
_BAD_DAY_ONLY = ("compare", "minutes", "reply_seconds")
_DEMO = {"timestamps": "created_at", "arrivals_per_hour": "60"}


def flag_for(name: str) -> str:
    return "--shift" if name == "shifts" else f"--{name.replace('_', '-')}"


def answer(flags: _Flags) -> Simulated:
    source = flags.pop("source", None)
    reading = {n: flags.pop(n) for n in (*_TICKETS, "model", *_MODEL, *_SUITE) if n in flags}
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


def _question(flags: _Flags) -> str | None:
    """A flag that does not go with the question is never quietly ignored."""
    question = next((name for name in _TAKES if name in flags), None)
    if question is None:
        for name in flags.keys() & _BAD_DAY_ONLY:
            raise InputError(f"{flag_for(name)} goes with --trouble.")
    else:
        for name in flags.keys() - {question, *_TAKES[question]}:
            raise InputError(f"{flag_for(name)} does not go with {flag_for(question)}.")
    return question


def _value(name: str, texts: Iterable[str]) -> Any:
    """A number, a list or a mapping, written as YAML without its outer brackets."""
    items = []
    for text in texts:
        try:
            items += YAML(typ="safe", pure=True).load(f"[{text}]")
        except (YAMLError, ValueError, TypeError, RecursionError):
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


def _promise(path: str | None) -> _Flags:
    policy = wk.Policy.load(path) if path else None
    if policy is None or policy.max_error is None:
        return {}
    return {"max_error": policy.max_error, "delta": policy.delta, "error": policy.error}


def _result(source: str | None, reading: _Flags, *, swept: bool) -> Any:
    if source is not None and is_saved(source):
        return _saved(source, reading, swept)
    path = suite_path("triage" if source is None else source)
    is_suite = path.suffix.lower() in (".yaml", ".yml")
    suite = read_suite(path) if is_suite else checked_suite({"tickets": source}, _COMMAND)
    suite = checked_suite(_laid_over(suite.model_dump(exclude_none=True), reading), _COMMAND)
    plan = plan_suite(suite, path.parent if is_suite and "workflow" not in reading else Path())
    for note in plan.notes:
        warnings.warn(note, stacklevel=1)
    name, llm, *_ = plan.entrants[0]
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
        raise InputError(
            f"The cache lacks replies of {name}, and a simulation pays for none. Run wfkit eval "
            "on these tickets first."
        )
    return result


def _saved(source: str, reading: _Flags, swept: bool) -> Any:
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


def _laid_over(settings: _Flags, reading: _Flags) -> _Flags:
    """The suite with the flags, and with one candidate: the named one, or else its first."""

    def given(names: Iterable[str]) -> _Flags:
        return {name: reading[name] for name in names if name in reading}

    candidates = settings["candidates"]
    if "model" in reading:
        candidates = [c for c in candidates if reading["model"] in (c.get("model"), c.get("name"))]
    candidate = (candidates[0] if candidates else given(["model"])) | given(_MODEL)
    tickets = settings["tickets"] | given(_TICKETS)
    return settings | given(_SUITE) | {"tickets": tickets, "candidates": [candidate]}
