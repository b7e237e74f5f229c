"""`wfkit eval`: its flags, which are laid over a suite."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from wfkit._errors import InputError
from wfkit._places import suite_path
from wfkit.cli._flags import Id, Json, Label, Mask, Sheet, Text, flag

_MOCKS = ["mock", "mock-agent"]


def eval_command(
    source: Annotated[
        str | None,
        Argument(
            metavar="SOURCE", help="A file of tickets, a data set, a SUITE.yaml or a bundled suite."
        ),
    ] = None,
    text: Text = None,
    label: Label = None,
    id: Id = None,
    sheet: Sheet = None,
    mask: Mask = False,
    column: Annotated[
        list[str] | None, flag("COL", "Another column that the workflow may see.")
    ] = None,
    workflow: Annotated[str | None, flag("MODULE:NAME", "The workflow. Default: triage.")] = None,
    model: Annotated[
        list[str] | None,
        flag(
            "SPEC",
            "openai:NAME, baseline (the default), keywords, hf:NAME, embed:NAME, replay:FILE, "
            "mock or mock-agent. Repeat to compare.",
        ),
    ] = None,
    base_url: Annotated[str | None, flag("URL", "An OpenAI-compatible server.")] = None,
    option: Annotated[
        list[str] | None,
        flag("KEY=VALUE", "A model option, such as confidence=logprobs or timeout=60."),
    ] = None,
    price: Annotated[str | None, flag("IN,OUT", "The price per million tokens.")] = None,
    currency: Annotated[str | None, flag("CODE", "The currency of --price, such as CNY.")] = None,
    fallback: Annotated[
        str | None, flag("SPEC", "A model for the requests that fail, such as keywords.")
    ] = None,
    estimate: Annotated[
        bool, Option("--estimate", help="Show calls, tokens and money, and send nothing.")
    ] = False,
    budget: Annotated[float | None, flag("MONEY", "Stop once this much is spent.")] = None,
    batch: Annotated[
        bool, Option("--batch", help="Use the Batch API: half price, but it may take days.")
    ] = False,
    record: Annotated[Path | None, flag("FILE", "Save the replies, for replay:FILE.")] = None,
    record_prompts: Annotated[
        bool, Option("--record-prompts", help="Save the prompts with them.")
    ] = False,
    train: Annotated[str | None, flag("FILE", "Examples for baseline and embed:NAME.")] = None,
    predicted: Annotated[str | None, flag("COL", "Score another system's predictions.")] = None,
    confidence: Annotated[str | None, flag("COL", "The confidences of --predicted.")] = None,
    out_of_scope: Annotated[str | None, flag("LABEL", "A label that goes to a person.")] = None,
    threshold: Annotated[
        float | None, flag("T", "Where to show all metrics. Default: 0.6.")
    ] = None,
    thresholds: Annotated[str | None, flag("T,T,...", "The grid. Default: 0 to 1 by 0.01.")] = None,
    max_error: Annotated[float | None, flag("E", "The error to certify. Default: 0.05.")] = None,
    error: Annotated[str | None, flag("KIND", "What counts as wrong: label or route.")] = None,
    least_cost: Annotated[
        bool, Option("--least-cost", help="Recommend the least total cost.")
    ] = False,
    max_human: Annotated[
        float | None, flag("SHARE", "Recommend the least error with at most this for people.")
    ] = None,
    per_class: Annotated[
        bool, Option("--per-class", help="Recommend a threshold for each label.")
    ] = False,
    cheap: Annotated[str | None, flag("SPEC", "A model to ask first, in a cascade.")] = None,
    policy: Annotated[str | None, flag("FILE", "Show the metrics under a saved policy.")] = None,
    save_policy: Annotated[Path | None, flag("FILE", "Save the recommendation.")] = None,
    save: Annotated[Path | None, flag("FILE", "Save the result, as .jsonl or .jsonl.gz.")] = None,
    against: Annotated[
        str | None, flag("FILE", "Fail on a significant regression from a saved result.")
    ] = None,
    junit: Annotated[Path | None, flag("FILE", "Write the gates as JUnit XML.")] = None,
    markdown: Annotated[Path | None, flag("FILE", "Write a summary for a pull request.")] = None,
    limit: Annotated[int | None, flag("N", "Use a seeded random sample of N tickets.")] = None,
    concurrency: Annotated[
        int | None, flag("N", "Tickets at once. Default: 8 on a server.")
    ] = None,
    cluster: Annotated[
        str | None, flag("ADDRESS", "A Dask scheduler, whose workers run the tickets.")
    ] = None,
    cache: Annotated[str | None, flag("DIR", "The folder for cached replies.")] = None,
    out: Annotated[Path, flag("DIR", "Where report.html goes. Default: wfkit-out.")] = Path(
        "wfkit-out"
    ),
    export: Annotated[
        Path | None, flag("FILE", "Save each ticket's result as .csv, .xlsx or .jsonl.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show accuracy, routing, loops and cost by threshold, and recommend one.

    The bundled suites are triage, intake, assistant, orders and research. With no argument it
    runs triage without its gates. Flags override a suite's settings.
    """
    from wfkit.cli._files import Files
    from wfkit.cli._output import Output, show_estimates, show_findings
    from wfkit.evaluation.suite._format import checked_suite, read_suite
    from wfkit.evaluation.suite._plan import plan_suite

    path = suite_path("triage" if source is None else source)
    is_suite = path.suffix.lower() in (".yaml", ".yml")
    suite = read_suite(path) if is_suite else checked_suite({"tickets": source}, "wfkit eval")
    settings = (suite.ungated() if source is None else suite).model_dump(exclude_none=True)
    settings["tickets"] |= _given(
        text=text, label=label, id=id, sheet=sheet, mask=mask or None, limit=limit
    )
    settings |= _given(
        workflow=workflow,
        columns=column,
        out_of_scope=out_of_scope,
        threshold=threshold,
        thresholds=_numbers(thresholds, "--thresholds"),
        max_error=max_error,
        concurrency=concurrency,
        budget=budget,
        policy=policy,
        cheap=cheap and {"model": cheap},
    )
    settings["recommend"] |= _given(
        error=error, least_cost=least_cost or None, max_human=max_human, per_class=per_class or None
    )
    if (predicted is None) != (confidence is None):
        raise InputError("--predicted and --confidence go together: give a column for each.")
    if model or predicted is not None:
        known, settings["candidates"] = settings["candidates"], []
        for spec in model or ():
            listed = [candidate for candidate in known if candidate.get("model") == spec]
            settings["candidates"] += listed or [{"model": spec}]
        if predicted is not None:
            settings["candidates"].append({"predicted": predicted, "confidence": confidence})
    candidates = [*settings["candidates"], *filter(None, [settings.get("cheap")])]
    for gates in filter(None, [settings["gates"], *(c.get("gates") for c in candidates)]):
        if against is not None:
            gates["no_regression"] = gates.get("no_regression", {}) | {"against": against}
    served = _given(base_url=base_url, fallback=fallback, batch=batch or None)
    for name, value in served.items():
        _apply(candidates, f"--{name.replace('_', '-')}", {name: value}, ["openai"])
    _apply(candidates, "--train", _given(train=train), ["baseline", "embed"])
    priced = _given(price=_numbers(price, "--price"), currency=currency)
    _apply(candidates, "--price" if price else "--currency", priced, ["openai"], _MOCKS)
    options = dict(map(_option, option or ()))
    _apply(candidates, "--option", options, ["openai"], _MOCKS, ["hf"], ["embed"])
    for candidate in candidates:
        candidate |= _given(cache=cache)
        if estimate and candidate.get("model", "").startswith("openai:"):
            candidate["api_key"] = "unused"  # Nothing is sent, so the bill can come before a key.

    if record_prompts and record is None:
        raise InputError("--record-prompts goes with --record FILE.")
    for name, file in (("--record", record), ("--save", save), ("--save-policy", save_policy)):
        if file is not None and len(settings["candidates"]) > 1:
            raise InputError(f"{name} is for one model at a time. Name that one with --model.")

    checked = checked_suite(settings, "wfkit eval")
    files = Files(out / "report.html", record, export, save, save_policy, junit, markdown)
    output = Output(sys.stdout, as_json, files, record_prompts, path)
    with redirect_stdout(sys.stderr):  # What a node prints must not end up inside the JSON.
        plan = plan_suite(checked, path.parent if is_suite and workflow is None else Path())
        if estimate:
            show_estimates(plan, output)
        else:
            show_findings(plan, output, cluster)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _numbers(text: str | None, flag: str) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise InputError(f'{flag} takes numbers such as 0.5,0.7, not "{text}".') from None


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError("--option takes KEY=VALUE, such as timeout=60.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _apply(
    candidates: list[dict[str, Any]], flag: str, values: dict[str, Any], *groups: list[str]
) -> None:
    """Give a flag's values to the first group of models present. It is never quietly ignored."""
    for kinds in groups:
        takers = [c for c in candidates if c.get("model", "").partition(":")[0] in kinds]
        for candidate in takers:
            candidate |= values
        if takers:
            return
    if values:
        spec = groups[0][0].replace("openai", "openai:NAME")
        raise InputError(f"{flag} applies to none of the models. It is for --model {spec}.")
