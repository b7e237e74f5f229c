"""`wfkit cache`: what the reply cache holds and has saved, and pruning it."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option, Typer

from wfkit._errors import InputError, check_number, counted, printable
from wfkit._paths import cache_folder
from wfkit.cli._flags import AsJson
from wfkit.display._text import money, shorten, text_table

cache_app = Typer(rich_markup_mode=None)
_CacheFolder = Annotated[
    Path | None,
    Option("--cache", metavar="DIR", help="The cache's folder. Default: the user's own."),
]


@cache_app.callback(invoke_without_command=True)
def _show(
    context: Context,
    cache: _CacheFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show the reply cache's size, entries and money saved."""
    from wfkit.models.cache._upkeep import survey

    context.obj = cache
    if context.invoked_subcommand is None:
        found = survey(_folder(cache))
        print(json.dumps({"format": 1} | found) if as_json else printable(_text(found)))


@cache_app.command("prune")
def _prune(
    context: Context,
    cache: _CacheFolder = None,
    older_than: Annotated[
        float | None, Option(metavar="DAYS", help="Replies stored at least this long ago.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Replies of this model.")] = None,
) -> None:
    """Delete damaged entries, and the replies that meet every flag given."""
    from wfkit.models.cache._upkeep import prune, survey

    if older_than is not None:
        check_number("--older-than", older_than, zero=True)
    folder = _folder(cache or context.obj)
    print(f"Deleted: {prune(folder, model, older_than):,}.")
    print(printable(_text(survey(folder))))


def _folder(named: Path | None) -> Path:
    if named is not None and not (named.expanduser() / "cache.db").is_file():
        raise InputError(f"There is no cache in {named}.")
    return named.expanduser() if named else cache_folder("replies")


def _text(found: dict[str, Any]) -> str:
    lines = [
        found["folder"],
        f"Entries: {found['entries']:,}. Size: {found['bytes'] / 1e6:,.1f} MB.",
    ]
    if found["models"]:
        rows = [
            [shorten(m["model"], 50), f"{m['entries']:,}", f"{m['hits']:,}", _saved(m)]
            for m in found["models"]
        ]
        lines += ["", text_table([["model", "entries", "hits", "money saved"], *rows])]
    if found["damaged"]:
        lines += ["", f'Damaged entries: {found["damaged"]:,}. "wfkit cache prune" deletes them.']
    if pending := found["pending_batches"]:
        lines += [
            "",
            f"Pending batches: {pending}. Run their evaluations with --batch to get them.",
        ]
    return "\n".join(lines)


def _saved(model: dict[str, Any]) -> str:
    amount, unpriced = money(model["saved"], model["currency"]), model["unpriced_hits"]
    if unpriced == 0:
        return amount
    return (
        "unknown"
        if unpriced == model["hits"]
        else f"{amount}, and {counted(unpriced, 'hit')} unpriced"
    )
