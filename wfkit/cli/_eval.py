"""`wfkit eval`: its flags, which are laid over a suite."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfkit._errors import InputError
from wfkit.cli import _flags as flags
from wfkit.cli._flags import flag
from wfkit.cli._ticket_flags import TicketFlags, with_ticket_flags


@with_ticket_flags
def eval_command(
    source: Annotated[
        str | None,
        Argument(
            metavar="SOURCE", help="A file of tickets, a data set, a SUITE.yaml or a bundled suite."
        ),
    ] = None,
    *,
    ticket_flags: TicketFlags,
    labels: Annotated[
        str | None, flag("A,B,...", "The labels to choose from, beyond those of the tickets.")
    ] = None,
    field: Annotated[
        list[str] | None,
        flag(
            "COL[:KIND]",
            "Another column to predict: Type, Labels:tags or Priority:ordered=P1,P2,P3. Repeat.",
        ),
    ] = None,
    column: flags.Columns = None,
    workflow: flags.Flow = None,
    argument: Annotated[
        list[str] | None,
        flag("KEY=VALUE", "For the function that builds the workflow, such as kinds=kinds.yaml."),
    ] = None,
    instructions: flags.Instructions = None,
    no_reply: Annotated[
        bool, Option("--no-reply", help="Only route: draft and check no reply.")
    ] = False,
    model: Annotated[
        list[str] | None,
        flag(
            "SPEC",
            "openai:NAME, baseline (the default), keywords, hf:NAME, embed:NAME, replay:FILE, "
            "mock, mock-agent or your own MODULE:NAME. Repeat to compare.",
        ),
    ] = None,
    base_url: flags.BaseUrl = None,
    option: flags.ModelOptions = None,
    price: flags.Price = None,
    currency: flags.Currency = None,
    fallback: Annotated[
        str | None, flag("SPEC", "A model for the requests that fail, such as keywords.")
    ] = None,
    estimate: flags.Estimate = False,
    budget: flags.Budget = None,
    batch: flags.Batch = False,
    record: Annotated[Path | None, flag("FILE", "Save the replies, for replay:FILE.")] = None,
    record_prompts: Annotated[
        bool, Option("--record-prompts", help="Save the prompts with them.")
    ] = False,
    train: flags.Train = None,
    predicted: flags.Predicted = None,
    confidence: flags.Confidence = None,
    out_of_scope: flags.OutOfScope = None,
    threshold: Annotated[
        float | None,
        flag(
            "T",
            "Where to show the details. Default: the recommended one; 0.6 for gates and --json.",
        ),
    ] = None,
    thresholds: Annotated[str | None, flag("T,T,...", "The grid. Default: 0 to 1 by 0.01.")] = None,
    max_error: flags.MaxError = None,
    error: flags.ErrorKind = None,
    max_miss: flags.MaxMiss = None,
    max_wrong_arrivals: flags.MaxWrongArrivals = None,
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
    limit: flags.Limit = None,
    concurrency: flags.Concurrency = None,
    cluster: Annotated[
        str | None, flag("ADDRESS", "A Dask scheduler, whose workers run the tickets.")
    ] = None,
    cache: flags.CacheDir = None,
    out: Annotated[Path, flag("DIR", "Where report.html goes. Default: wfkit-out.")] = Path(
        "wfkit-out"
    ),
    export: Annotated[
        Path | None, flag("FILE", "Save each ticket's result as .csv, .xlsx or .jsonl.")
    ] = None,
    as_json: flags.AsJson = False,
) -> None:
    """Recommend a model and a threshold, and show what that automates, gets wrong and saves.

    The bundled suites are triage, intake, assistant, orders and research. The last four replay a
    real model as NAME-smollm. With no argument it runs triage without its gates. Flags override a
    suite's settings.
    """
    given = dict(locals()) | ticket_flags
    from wfkit.cli._files import Files
    from wfkit.cli._output import Output, show_estimates, show_results
    from wfkit.cli._overlay import overlay
    from wfkit.evaluation.suite._plan import plan_suite

    suite, path, folder = overlay(source, given, "wfkit eval")
    if record_prompts and record is None:
        raise InputError("--record-prompts goes with --record FILE.")
    for name, file in (("--record", record), ("--save", save), ("--save-policy", save_policy)):
        if file is not None and len(suite.candidates) > 1:
            raise InputError(f"{name} is for one model at a time. Name that one with --model.")
    files = Files(out / "report.html", record, export, save, save_policy, junit, markdown)
    output = Output(sys.stdout, as_json, files, record_prompts, path)
    with redirect_stdout(sys.stderr):  # What a node prints must not end up inside the JSON.
        plan = plan_suite(suite, folder)
        if estimate:
            show_estimates(plan, output)
        else:
            show_results(plan, output, cluster)
