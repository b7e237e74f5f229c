"""From the flags of `wfkit tune` to a tuning, and what it prints and writes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wfkit._errors import InputError, printable
from wfkit._paths import writable
from wfkit.cli import _decision_output as printed
from wfkit.cli._decision_output import bullets, section, wrapped
from wfkit.cli._output import estimate_json
from wfkit.display._text import text_table
from wfkit.evaluation.suite._candidate_result import advice_json
from wfkit.evaluation.suite._format import Suite
from wfkit.evaluation.suite._plan import SuitePlan, plan_suite
from wfkit.tickets._load import Source, load
from wfkit.tuning._estimate import estimate_with
from wfkit.tuning._options import PROMPTS, TuningOptions
from wfkit.tuning._tune import run_tuning, tuning_options

_FORMAT = 1


def show_tuning(suite: Suite, folder: Path, flags: Mapping[str, Any]) -> str:
    """Tune or estimate, write the files, and give the text to print."""
    if suite.of_cases or suite.cheap:
        raise InputError("tune takes a suite with tickets, and builds its own cascades.")
    plan = plan_suite(suite.ungated(), folder)
    llms = [candidate.llm["default"] for candidate in plan.candidates]
    options = _options(plan, flags)
    document: dict[str, Any] = {"format": _FORMAT, "tickets": plan.counts, "labels": plan.labels}
    if flags["estimate"]:
        estimate = estimate_with(plan.tickets, llms, options)
        document |= {"estimate": estimate_json(estimate), "notes": plan.notes}
        lines = [*map(wrapped, plan.notes), "", text_table(estimate._summary()), ""]
        lines += [*map(wrapped, estimate.notes), "", "This is an estimate. Nothing was sent."]
    else:
        report, saved = flags["out"] / "report.html", flags["save"] or flags["out"] / "tuned.zip"
        _check_writable(report, saved, [suite.tickets.source, flags["source"], flags["test"]])
        tuned = run_tuning(plan.tickets, llms, options)
        tuned.save(saved)
        decision = tuned._decision(saved)
        tuned._write_report(report, decision)
        document |= {
            "candidates": json.loads(tuned.table.to_json(orient="records")),
            "recommendation": advice_json(tuned.recommendation),
            "requests_sent": tuned.requests_sent,
            "spent": tuned.spent,
            "notes": [*plan.notes, *tuned.notes],
            "model": str(saved),
            "report": str(report),
        }
        what = "Model and policy" if tuned.recommendation.certified else "Model, with no policy"
        lines = [
            *printed.decision_lines(decision),
            *section("What was tried", text_table(tuned._rows()), wrapped(decision.reason)),
            *printed.evidence_lines(decision.candidate),
            *section("Notes", *bullets(document["notes"])),
            f"\n{what}: {saved} (it holds the text of your tickets)\nReport: {report}",
        ]
    if flags["as_json"]:
        return json.dumps(document, allow_nan=False)
    return printable("\n".join([plan.title, *lines]))


def _options(plan: SuitePlan, flags: Mapping[str, Any]) -> TuningOptions:
    suite = plan.suite
    settings = vars(plan.options) | {
        "test": _test(flags["test"], plan),
        "max_error": plan.goal.max_error or TuningOptions.max_error,
        "delta": suite.delta,
        "error": flags["error"] or (None if plan.goal.error == "label" else plan.goal.error),
        "max_miss": plan.goal.max_miss,
        "max_wrong_arrivals": plan.goal.max_wrong_arrivals,
        "prompts": flags["prompt"] or PROMPTS,
        "params": suite.params,
        "budget": suite.budget,
    }
    if suite.workflow == "triage":
        settings |= {"labels": suite.labels, "instructions": suite.instructions}
    else:
        settings["flow"] = plan.flow
    own = ("embed", "seed", "by_time", "day_first")
    return tuning_options(settings | {name: flags[name] for name in own})


def _test(given: str | None, plan: SuitePlan) -> Source | float | None:
    if given is None:
        return None
    try:
        return float(given)
    except ValueError:
        wanted = plan.suite.tickets
    loaded = load(given, wanted.for_training())
    plan.notes.extend(loaded.notes)
    tickets = loaded.tickets
    return tickets[tickets["label"].isin(wanted.only)] if wanted.only else tickets


def _check_writable(report: Path, saved: Path, read: list[str | None]) -> None:
    """Before any money is spent."""
    taken = {Path(path).expanduser().resolve() for path in filter(None, [*read, str(report)])}
    if saved.expanduser().resolve() in taken:
        raise InputError(f"{saved} is in use, so it cannot take the tuned model.")
    for path, what in ((report, "the report"), (saved, "the tuned model")):
        with writable(path, what):
            pass
