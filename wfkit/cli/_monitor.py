"""`wfkit monitor`: a policy's promises in production, with an exit status for cron."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

import wfkit as wk
from wfkit._errors import InputError, printable
from wfkit.cli._flags import AsJson, flag
from wfkit.cli._run import STORE, Store

_STATUSES = {"holds": 0, "broken": 1, "unknown": 3}


def monitor_command(
    policy: Annotated[
        Path, Argument(metavar="POLICY", help="A policy's JSON file, or a tuned model's file.")
    ],
    store: Store = STORE,
    plot: Annotated[Path | None, flag("FILE", "Save the picture as .png, .svg or .pdf.")] = None,
    as_json: AsJson = False,
) -> None:
    """Test a policy's promises on the audits in a store. It may be run as often as you like.

    The exit status is 0 if they hold, 1 if one is broken, and 3 if that is not yet known.
    """
    from wfkit._paths import writable

    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot takes a .png, .svg or .pdf file, not {plot.name}.")
    found = wk.monitor(store, policy)
    print(json.dumps({"format": 1} | found._as_json()) if as_json else found)
    if plot is not None:
        with writable(plot, "the picture") as draft:
            found.plot().savefig(draft, format=plot.suffix[1:].lower())
        print(printable(f"Picture: {plot}"), file=sys.stderr if as_json else sys.stdout)
    raise Exit(_STATUSES[found.verdict])
