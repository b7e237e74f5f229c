"""Flags laid over a suite, for the commands that take tickets or a suite's file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wfkit._errors import InputError
from wfkit._paths import suite_path
from wfkit.cli._flags import flag_for, names, numbers, pairs, shares
from wfkit.evaluation.suite._format import OWN_MODEL, Suite, checked_suite, read_suite, spec_kind
from wfkit.models._registry import trainable_kinds
from wfkit.tickets._options import ReadOptions

_Settings = dict[str, Any]
_MOCKS = ["mock", "mock-agent"]

TICKET_FLAGS = (*ReadOptions.model_fields, "limit")
_SUITE_FLAGS = (
    *("workflow", "out_of_scope", "threshold", "policy", "max_error", "concurrency", "budget"),
)
_RECOMMEND_FLAGS = ("error", "least_cost", "max_human", "per_class")


class OverlaidSuite(NamedTuple):
    """A suite with the flags applied, and where it came from."""

    suite: Suite
    source: Path
    folder: Path
    """Where its workflow and scorers are looked for."""


def overlay(
    source: str | None, flags: Mapping[str, Any], command: str, *, one_model: bool = False
) -> OverlaidSuite:
    """The suite or tickets at `source`, or else triage without its gates, under these flags.

    `flags` are named as the parameters of `eval_command`, and any others are ignored. `one_model`
    keeps only the candidate that --model names, or else the first.
    """
    # False is a switch that was left out, except that it is how --no-header is given.
    flags = {n: v for n, v in flags.items() if v is not None and (v is not False or n == "header")}
    path = suite_path("triage" if source is None else source)
    is_suite = path.suffix.lower() in (".yaml", ".yml")
    suite = read_suite(path) if is_suite else checked_suite({"tickets": source}, command)
    settings = (suite.ungated() if source is None else suite).model_dump(exclude_none=True)
    settings |= _among(flags, *_SUITE_FLAGS)
    settings["tickets"] |= _among(flags, *TICKET_FLAGS)
    settings["recommend"] |= _among(flags, *_RECOMMEND_FLAGS)
    for name, given in _among(flags, "max_miss", "max_wrong_arrivals").items():
        bounds = settings["recommend"].get(name, {})
        settings["recommend"][name] = bounds | shares(given, flag_for(name))
    settings["labels"] = dict.fromkeys(names(flags.get("labels", ""))) | settings["labels"]
    settings["arguments"] |= pairs(flags.get("argument"), "--argument")
    settings |= _among(flags, "instructions")
    if "no_reply" in flags:
        settings["reply"] = False
    if "field" in flags:
        settings["fields"] = dict(map(_field, flags["field"]))
    if "column" in flags:
        settings["columns"] = flags["column"]
    if "thresholds" in flags:
        settings["thresholds"] = numbers(flags["thresholds"], "--thresholds")
    if "cheap" in flags:
        settings["cheap"] = {"model": flags["cheap"]}
    settings["candidates"] = _candidates(settings["candidates"], flags, one_model)
    candidates = [*settings["candidates"], *filter(None, [settings.get("cheap")])]
    _set_model_options(candidates, flags)
    if "judge" in settings:  # The other flags are for the models under test.
        _set_model_options([settings["judge"]], _among(flags, "cache", "estimate"))
    for gates in filter(None, [settings["gates"], *(c.get("gates") for c in candidates)]):
        if "against" in flags:
            gates["no_regression"] = gates.get("no_regression", {}) | _among(flags, "against")
    folder = path.parent if is_suite and "workflow" not in flags else Path()
    return OverlaidSuite(checked_suite(settings, command), path, folder)


def _field(text: str) -> tuple[str, object]:
    """NAME[:ordered|:tags][=A,B,C], as a suite spells it."""
    head, _, listed = text.partition("=")
    name, _, kind = head.rpartition(":")
    values = names(listed) or None
    return (name, {kind: values}) if name and kind in ("ordered", "tags") else (head, values)


def _among(flags: _Settings, *names: str) -> _Settings:
    return {name: flags[name] for name in names if name in flags}


def _candidates(listed: list[_Settings], flags: _Settings, one_model: bool) -> list[_Settings]:
    """A model that the suite lists keeps its settings there."""
    if one_model:
        spec = flags.get("model")
        named = (c for c in listed if spec is None or spec in (c.get("model"), c.get("name")))
        return [next(named, {"model": spec})]
    chosen = []
    for spec in flags.get("model", ()):
        chosen += [c for c in listed if c.get("model") == spec] or [{"model": spec}]
    if columns := _among(flags, "predicted", "confidence"):
        if "predicted" not in columns:
            raise InputError("--confidence goes with --predicted. Give a column for each.")
        chosen.append(columns)
    return chosen or listed


def _set_model_options(candidates: list[_Settings], flags: _Settings) -> None:
    for name, value in _among(flags, "base_url", "fallback", "batch").items():
        _apply(candidates, flag_for(name), {name: value}, ["openai"])
    _apply(candidates, "--train", _among(flags, "train"), trainable_kinds())
    priced = _among(flags, "currency")
    if "price" in flags:
        priced["price"] = numbers(flags["price"], "--price")
    _apply(candidates, "--price" if "price" in flags else "--currency", priced, ["openai"], _MOCKS)
    options = pairs(flags.get("option"), "--option")
    _apply(candidates, "--option", options, ["openai"], _MOCKS, ["hf"], ["embed"])
    for candidate in candidates:
        candidate |= _among(flags, "cache")
        if "estimate" in flags and candidate.get("model", "").startswith("openai:"):
            candidate["api_key"] = "unused"  # Nothing is sent, so the bill can come before a key.


def _apply(candidates: list[_Settings], flag: str, values: _Settings, *groups: list[str]) -> None:
    """Give a flag's values to the first group of models present. It is never quietly ignored.

    The last group is always the user's own models, which refuse an option that they do not take.
    """
    for kinds in (*groups, [OWN_MODEL]):
        takers = [c for c in candidates if spec_kind(c.get("model")) in kinds]
        for candidate in takers:
            candidate |= values
        if takers:
            return
    if values:
        spec = "openai:NAME" if groups[0][0] == "openai" else groups[0][0]
        raise InputError(f"{flag} applies to none of the models. It is for --model {spec}.")
