"""`wfkit simulate`: its flags, and which question they ask."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from wfkit._errors import InputError
from wfkit.cli import _flags as flags
from wfkit.cli._flags import flag
from wfkit.cli._ticket_flags import TicketFlags, with_ticket_flags

_DRIFTED, _NO_EVIDENCE = 1, 3


@with_ticket_flags
def simulate_command(
    source: Annotated[
        str | None,
        Argument(metavar="SOURCE", help="A saved result, tickets, a data set or a SUITE.yaml."),
    ] = None,
    *,
    ticket_flags: TicketFlags,
    limit: flags.Limit = None,
    workflow: flags.Flow = None,
    model: Annotated[str | None, flag("SPEC", "A paid model answers from its cache only.")] = None,
    base_url: Annotated[str | None, flag("URL", "The server that its replies came from.")] = None,
    cache: flags.CacheDir = None,
    train: flags.Train = None,
    out_of_scope: flags.OutOfScope = None,
    threshold: Annotated[float | None, flag("T", "Simulate this one, and draw no map.")] = None,
    policy: Annotated[str | None, flag("FILE", "Simulate a saved policy's parameters.")] = None,
    arrivals_per_hour: Annotated[
        str | None, flag("N[,N...]", "One rate, or 24 or 168 hourly ones.")
    ] = None,
    timestamps: Annotated[
        str | None, flag("COL", "When tickets came. With a rate, it gives the pattern.")
    ] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 03/04/2026.")
    ] = None,
    timezone: Annotated[
        str | None, flag("ZONE", "The team's, such as Asia/Shanghai. Default: as written.")
    ] = None,
    reviewers: Annotated[
        str | None, flag("N[,N...]", 'On each shift, or by shift: "9-17: 3, 17-22: 1".')
    ] = None,
    shifts: Annotated[
        list[str] | None,
        Option("--shift", metavar="HOURS", help='Such as "Mon-Fri 9-17". Repeat for more.'),
    ] = None,
    review_minutes: Annotated[
        str | None, flag("M[,M...]", "A mean (default: 5), or real times to draw from.")
    ] = None,
    reviewer_error: Annotated[float | None, flag("E", "The share of wrong reviews.")] = None,
    hourly_cost: Annotated[float | None, flag("MONEY", "The cost of a reviewer's hour.")] = None,
    priority: Annotated[str | None, flag("COL", "The column of priorities.")] = None,
    target_minutes: Annotated[
        str | None, flag("M", 'The longest wait (default: 60), or "P0: 15, P1: 60".')
    ] = None,
    max_missed: Annotated[float | None, flag("S", "The late share. Default: 0.05.")] = None,
    max_error: Annotated[float | None, flag("E", "The error target. Default: 0.05.")] = None,
    thresholds: Annotated[str | None, flag("T,T,...", "The columns of the map.")] = None,
    hours: Annotated[float | None, flag("H", "How long to simulate. Default: a week.")] = None,
    warm_up_hours: Annotated[float | None, flag("H", "0 starts with an empty queue.")] = None,
    replications: Annotated[int | None, flag("N", "Default: 30, and 10 in a map.")] = None,
    trouble: Annotated[
        list[str] | None, flag("YAML", 'A bad day: "kind: outage, start: 5, minutes: 10".')
    ] = None,
    compare: Annotated[
        list[str] | None, flag("YAML", 'A policy for the bad day: "patient: {retries: 8}".')
    ] = None,
    minutes: Annotated[float | None, flag("M", "How long the bad day lasts.")] = None,
    reply_seconds: Annotated[float | None, flag("S", "The model's latency on that day.")] = None,
    what_if: Annotated[
        list[str] | None, flag("YAML", 'A scenario: "better: {accuracy: 0.05}".')
    ] = None,
    drift: Annotated[
        bool, Option("--drift", help="Test --policy on these tickets. Exit with 1 if it drifted.")
    ] = False,
    seed: Annotated[int | None, flag("N", "Default: 0.")] = None,
    plot: Annotated[Path | None, flag("FILE", "Save the picture as .png, .svg or .pdf.")] = None,
    as_json: flags.AsJson = False,
) -> None:
    """Simulate the review queue, a bad day or a what-if, or test a policy for drift.

    With no argument it maps a week of the bundled tickets. It makes no paid call.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    given |= given.pop("ticket_flags")
    from wfkit._paths import writable
    from wfkit.cli._questions import answer

    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot takes a .png, .svg or .pdf file, not {plot.name}.")
    for name in ("plot", "as_json") if drift else ("plot", "as_json", "drift"):
        given.pop(name, None)
    with redirect_stdout(sys.stderr):  # What a node prints must not end up inside the JSON.
        found = answer(given)
    if as_json:
        head = {"format": 1, "simulated": found.simulated, "headline": found.headline}
        print(json.dumps(head | found._as_json() | {"notes": found._footnotes()}, allow_nan=False))
    else:
        print(found)
    if plot is not None:
        with writable(plot, "the picture") as draft:
            found.plot().savefig(draft, format=plot.suffix[1:].lower())
        print(f"Picture: {plot}", file=sys.stderr if as_json else sys.stdout)
    if getattr(found, "drifted", False):
        raise Exit(_DRIFTED)
    if drift and getattr(found, "verdict", None) == "unknown":
        raise Exit(_NO_EVIDENCE)
