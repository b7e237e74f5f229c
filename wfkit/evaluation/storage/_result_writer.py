"""Writing a result as JSON Lines. docs/reference/formats.md gives the format."""

import gzip
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TextIO, cast

import numpy as np

from wfkit._json_values import to_plain
from wfkit._paths import writable
from wfkit._progress import progress
from wfkit.engine._run import Run
from wfkit.engine.store._values import readable
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.runner._ticket_runs import records_of
from wfkit.evaluation.storage._loaded import describe_runner
from wfkit.evaluation.storage._outcome_table import blocks

FORMAT = 1
KIND = "wfkit result"
_WRITTEN_AT_ONCE = 2000


def open_result(path: Path, name: str | os.PathLike[str], writing: bool) -> TextIO:
    mode, encoding = ("w", "utf-8") if writing else ("r", "utf-8-sig")
    opener: Any = gzip.open if Path(name).suffix.lower() == ".gz" else open
    errors = "backslashreplace" if writing else "strict"
    return cast(TextIO, opener(path, f"{mode}t", encoding=encoding, errors=errors, newline="\n"))


@progress("Saving the result")
def save_result(
    path: str | os.PathLike[str], scored: ScoredRuns, rows: Sequence[int], header: Mapping[str, Any]
) -> None:
    """`rows` are the tickets that finished, and `header` is the result's part of the first line."""
    with writable(path, "the result") as draft, open_result(draft, path, True) as file:
        for line in _lines(scored, set(rows), header):
            file.write(json.dumps(to_plain(line), ensure_ascii=False, separators=(",", ":")) + "\n")


def _lines(scored: ScoredRuns, finished: set[int], header: Mapping[str, Any]) -> Iterator[object]:
    scored.metric_table()
    yield {
        "format": FORMAT,
        "kind": KIND,
        "tickets": len(scored.tickets),
        "columns": list(map(str, scored.tickets.columns)),
        "credit": scored.tickets.attrs.get("credit"),
        "masked": scored.masked,
        "scoring": _stored_scoring(scored),
        "scorers": list(scored.scores),
        **header,
        **describe_runner(scored.runner),
    }
    known: dict[str, int] = {}
    runner = scored.runner
    for rows in blocks(np.arange(len(scored.tickets)), _WRITTEN_AT_ONCE):
        for row, record in zip(rows, records_of(scored.tickets.iloc[rows]), strict=True):
            shared: list[object] = []
            stored = [
                _stored(runner.outcomes[number].run, known, shared)
                | {"scores": [values[number] for values in scored.scores.values()]}
                for number in (runner.regions_of(row) if row in finished else ())
            ]
            yield {"cells": list(record.values()), "shared": shared, "runs": stored}


def _stored_scoring(scored: ScoredRuns) -> dict[str, Any]:
    """The arguments of `Scoring`, without the functions."""
    scoring, costs = scored.scoring, scored.scoring.error_costs
    stored = {f.name: getattr(scoring, f.name) for f in fields(scoring) if f.init}
    del stored["scorers"]
    if costs.flat is None:
        stored["error_cost"] = costs.table(scored.labels | scored.metric_table().given_labels)
    return stored


def _stored(run: Run, known: dict[str, int], shared: list[object]) -> dict[str, Any]:
    """Messages and label lists repeat, so each is stored once, and referred to by its number."""

    def number(value: object) -> int:
        if (key := repr(value)) not in known:
            known[key] = len(known)
            shared.append(value)
        return known[key]

    events = []
    for kind, node, time, data in run.events:
        if kind == "llm":
            numbered = list(map(number, data["messages"]))
            data = {**data, "messages": numbered, "labels": number(data.get("labels"))}
        elif kind == "tool":  # Typed arguments and results are kept field by field.
            data = {key: readable(value) for key, value in data.items()}
        events.append([kind, node, round(time, 6), data])
    kept = {name: getattr(run, name) for name in ("status", "path", "state", "error")}
    return kept | {"events": events}
