"""`wfkit tune`: its flags, which are laid over a suite."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfkit.cli import _flags as flags
from wfkit.cli._flags import flag
from wfkit.cli._ticket_flags import TicketFlags, with_ticket_flags


@with_ticket_flags
def tune_command(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A file of labelled tickets, a data set or a suite.")
    ],
    *,
    ticket_flags: TicketFlags,
    model: Annotated[
        list[str] | None, flag("SPEC", "A model to try, such as openai:NAME. Repeat for more.")
    ] = None,
    predicted: flags.Predicted = None,
    confidence: flags.Confidence = None,
    embed: Annotated[
        str | None, flag("NAME", "An embedding model, such as Xenova/all-MiniLM-L6-v2.")
    ] = None,
    max_error: flags.MaxError = None,
    error: flags.ErrorKind = None,
    max_miss: flags.MaxMiss = None,
    max_wrong_arrivals: flags.MaxWrongArrivals = None,
    out_of_scope: flags.OutOfScope = None,
    test: Annotated[
        str | None, flag("FILE", "The tickets to certify on, or their share, such as 0.3.")
    ] = None,
    by_time: Annotated[str | None, flag("COL", "Certify on the latest tickets.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2026.")
    ] = None,
    seed: Annotated[int, flag("N", "The seed of the split. Default: 0.")] = 0,
    workflow: flags.Flow = None,
    column: flags.Columns = None,
    instructions: flags.Instructions = None,
    prompt: Annotated[
        list[str] | None, flag("NAME", "Try only this prompt: standard, label or examples.")
    ] = None,
    base_url: flags.BaseUrl = None,
    option: flags.ModelOptions = None,
    price: flags.Price = None,
    currency: flags.Currency = None,
    estimate: flags.Estimate = False,
    budget: flags.Budget = None,
    batch: flags.Batch = False,
    limit: flags.Limit = None,
    concurrency: flags.Concurrency = None,
    cache: flags.CacheDir = None,
    out: Annotated[Path, flag("DIR", "Where the files go. Default: wfkit-out.")] = Path(
        "wfkit-out"
    ),
    save: Annotated[
        Path | None, flag("FILE", "Where the model and its policy go. Default: OUT/tuned.zip.")
    ] = None,
    as_json: flags.AsJson = False,
) -> None:
    """Find the most automation that can be certified, and save the model that gives it.

    It learns from some of the tickets, tries any models that you name with them, and certifies
    the best system on the other tickets. It needs no key unless a model does.
    """
    given = dict(locals()) | ticket_flags
    from wfkit.cli._overlay import overlay
    from wfkit.cli._tune_output import show_tuning

    suite, _, folder = overlay(source, given, "wfkit tune")
    stream = sys.stdout
    with redirect_stdout(sys.stderr):  # What a node prints must not end up inside the JSON.
        lines = show_tuning(suite, folder, given)
    print(lines, file=stream)
