"""The `wfkit` command, and the one place where errors become messages and exit statuses."""

import io
import logging
import os
import sys
import threading
import traceback
import warnings
from typing import Annotated, NoReturn

import typer

from wfkit import __version__
from wfkit._errors import ModelUnavailable, WfkitError, printable
from wfkit.cli._cache import cache_app
from wfkit.cli._check import check_command
from wfkit.cli._eval import eval_command
from wfkit.cli._inspect import inspect_command
from wfkit.cli._label import label_command
from wfkit.cli._monitor import monitor_command
from wfkit.cli._notebooks import notebooks_command
from wfkit.cli._run import run_command
from wfkit.cli._runs import runs_app
from wfkit.cli._simulate import simulate_command
from wfkit.cli._tune import tune_command

_GATE_FAILED, _BAD_INPUT, _STOPPED_EARLY, _UNEXPECTED = 1, 2, 3, 4
_RESUME = "Run the same command again: it sends only what the cache lacks."

_app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # Pretty tracebacks can show local variables, and so API keys.
    pretty_exceptions_enable=False,
)
_app.command("check")(check_command)
_app.command("eval")(eval_command)
_app.command("inspect")(inspect_command)
_app.command("label")(label_command)
_app.command("monitor")(monitor_command)
_app.command("notebooks")(notebooks_command)
_app.command("run")(run_command)
_app.command("simulate")(simulate_command)
_app.command("tune")(tune_command)
_app.add_typer(runs_app, name="runs")
_app.add_typer(cache_app, name="cache")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"wfkit {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Show the version and exit.", callback=_show_version)


@_app.callback()
def _describe(_: Annotated[bool, _VERSION] = False) -> None:
    """Replay labelled tickets through an LLM workflow, and find a safe confidence threshold."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console that cannot show Chinese must not lose the results over it.
        sys.stdout.reconfigure(errors="backslashreplace")
    # What the library logs, the command says in its own words.
    logging.getLogger("wfkit").addHandler(logging.NullHandler())
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _app(prog_name="wfkit")
    except WfkitError as error:
        if isinstance(error, ModelUnavailable) and error._resumable:
            advice = _RESUME if error._has_cache else "A rerun starts from the beginning."
            _leave(f"Stopped early: {error} {advice}", _STOPPED_EARLY)
        _leave(f"Error: {error}", _BAD_INPUT)
    except SystemExit as leaving:
        if leaving.code == 130:  # How typer reports Ctrl-C.
            _leave("Interrupted. Run the same command again to finish.", _STOPPED_EARLY)
        # Typer also leaves with 1 on a closed pipe or input, and so may the user's own code.
        is_one = leaving.code == _GATE_FAILED or isinstance(leaving.code, str)
        if is_one and not isinstance(leaving.__context__, typer.Exit):
            _leave(f"Ended unexpectedly: {leaving.__context__ or leaving!r}", _UNEXPECTED)
        raise
    except MemoryError:
        _leave("Error: out of memory. Use fewer tickets or fewer columns.", _UNEXPECTED)
    except Exception:
        _leave(f"{traceback.format_exc()}This error was not expected.", _UNEXPECTED)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(printable(f"Note: {message}"), file=sys.stderr)


def _leave(message: str, status: int) -> NoReturn:
    print(printable(message), file=sys.stderr)
    if any(thread.name.startswith("wfkit_") for thread in threading.enumerate()):
        # A second Ctrl-C has given up the calls in flight, which Python would wait for.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
