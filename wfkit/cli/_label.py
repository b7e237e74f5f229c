"""`wfkit label`: sheets go out, answers come back, and it says when to stop."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wfkit._errors import InputError, counted, printable
from wfkit.cli import _flags as flags
from wfkit.cli._flags import flag
from wfkit.cli._ticket_flags import TicketFlags, with_ticket_flags

if TYPE_CHECKING:
    from wfkit.labelling._labelling import Labelling


@with_ticket_flags
def label_command(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A file of tickets, a data set or a suite.")
    ],
    *,
    answers: Annotated[list[Path] | None, flag("FILE", "A filled sheet. Repeat for more.")] = None,
    add_round: Annotated[
        bool, Option("--add-round", help="Double the sample, and try the failed test again.")
    ] = False,
    add_random: Annotated[
        int | None, flag("N", "Also ask for a plain random sample, to certify other models on.")
    ] = None,
    at_least: Annotated[int, flag("N", "Fill the sheet with later batches, up to N or so.")] = 1,
    csv: Annotated[bool, Option("--csv", help="Write the sheet as .csv, not as .xlsx.")] = False,
    trust_labels: Annotated[
        bool, Option("--trust-labels", help="Count the tickets' own labels as evidence.")
    ] = False,
    sample: Annotated[
        int | None, flag("N", "Tickets in the first round. Default: 50 / the error.")
    ] = None,
    seed: Annotated[int, flag("N", "The seed of the sample. Default: 0.")] = 0,
    ticket_flags: TicketFlags,
    labels: Annotated[
        str | None, flag("A,B,...", "The labels to choose from, beyond those of the tickets.")
    ] = None,
    model: Annotated[str | None, flag("SPEC", "The model, such as openai:NAME.")] = None,
    predicted: flags.Predicted = None,
    confidence: flags.Confidence = None,
    train: flags.Train = None,
    workflow: flags.Flow = None,
    column: flags.Columns = None,
    instructions: flags.Instructions = None,
    no_reply: Annotated[bool, Option("--no-reply", help="Only route, and draft no reply.")] = False,
    max_error: flags.MaxError = None,
    error: Annotated[str | None, flag("KIND", "What counts as wrong: label or route.")] = None,
    out_of_scope: flags.OutOfScope = None,
    base_url: flags.BaseUrl = None,
    option: flags.ModelOptions = None,
    price: flags.Price = None,
    currency: flags.Currency = None,
    budget: flags.Budget = None,
    concurrency: flags.Concurrency = None,
    cache: flags.CacheDir = None,
    out: Annotated[Path, flag("DIR", "Where the files go. Default: wfkit-labels.")] = Path(
        "wfkit-labels"
    ),
) -> None:
    """Write a sheet of the tickets that people should label next, and certify on their answers.

    Run the same command again with --answers and the filled sheet, until it says to stop. Labels
    that the tickets already have get a blind second look, unless you pass --trust-labels.
    """
    given = dict(locals()) | ticket_flags | {"unlabelled": True, "model": model and [model]}
    from wfkit.cli._decision_output import wrapped

    labelling = _open(given)
    for sheet in answers or ():
        print(printable(f"{sheet}: {counted(labelling.read_sheet(sheet), 'new answer')}."))
    if add_round:
        labelling.add_round()
    if add_random is not None:
        labelling.add_random(add_random)
    print(printable("\n".join(map(wrapped, labelling._paragraphs))))
    print(printable("\n".join(["", *_write_files(labelling, out, at_least, csv)])))


def _open(given: Mapping[str, Any]) -> Labelling:
    from wfkit.cli._decision_output import wrapped
    from wfkit.cli._overlay import overlay
    from wfkit.evaluation.suite._plan import plan_suite
    from wfkit.labelling._label import label

    suite, _, folder = overlay(given["source"], given, "wfkit label")
    goals = suite.recommend.model_dump(exclude_defaults=True, exclude={"error"})
    if suite.of_cases or suite.cheap or goals or len(suite.candidates) > 1:
        raise InputError(
            "label certifies one threshold of one model on tickets, with no other goal than "
            "max_error. Name the model with --model, and leave any other goal out of the suite."
        )
    plan = plan_suite(suite.ungated(), folder)
    print(printable("\n".join([plan.title, *map(wrapped, plan.notes)])))
    return label(
        plan.flow,
        plan.tickets,
        plan.candidates[0].llm,
        given["out"] / "labels.jsonl",
        max_error=plan.goal.max_error or 0.05,
        delta=suite.delta,
        error=plan.goal.error,
        sample=given["sample"],
        trust_labels=given["trust_labels"],
        seed=given["seed"],
        params=plan.params,
        routes=plan.options.routes,
        out_of_scope=plan.options.out_of_scope,
        columns=plan.options.columns,
        concurrency=suite.concurrency,
        budget=suite.budget,
    )


def _write_files(labelling: Labelling, out: Path, at_least: int, csv: bool) -> list[str]:
    """A line for each file."""
    from wfkit.tickets._save import save_tickets

    lines, answered = [], len(labelling._file.answers)
    if not labelling.done:
        # Named by the answers so far, so that it replaces no sheet that has come back.
        sheet = out / f"to-label-{answered:04}.{'csv' if csv else 'xlsx'}"
        size = counted(labelling.save_sheet(sheet, at_least), "ticket")
        lines.append(f"To label: {sheet} ({size}). Then run this again with --answers FILE.")
    if (advice := labelling.recommendation).certified:
        advice.save(out / "policy.json")
        lines.append(f"Policy: {out / 'policy.json'}")
    if answered:
        save_tickets(labelling.tickets, out / "labelled.csv")
        lines.append(f"All tickets, with the answers as labels: {out / 'labelled.csv'}")
    if labelling._file.random and labelling.done:
        for name, table in zip(("learning", "certifying"), labelling.split(), strict=True):
            save_tickets(table, out / f"{name}.csv")
        lines.append(f"To tune: wfkit tune {out}/learning.csv --test {out}/certifying.csv")
    return lines
