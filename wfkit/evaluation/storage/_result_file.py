"""Results as JSON Lines. docs/results.md gives the format."""

import gzip
import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO, cast

import numpy as np
import pandas as pd

from wfkit._errors import InputError, LimitReached
from wfkit._places import writable
from wfkit._plain import from_plain, to_plain
from wfkit.engine._run import Run
from wfkit.engine._trace import Event
from wfkit.engine.store._values import readable
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._result import Result, reason
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation.metrics._scoring import Score, Scoring
from wfkit.evaluation.runner._evaluation_runner import Completion
from wfkit.evaluation.runner._grid import Grid
from wfkit.evaluation.runner._outcome import read_outcome
from wfkit.evaluation.runner._ticket_runs import records_of
from wfkit.evaluation.storage._loaded import LoadedRunner, describe_runner
from wfkit.evaluation.storage._outcome_table import OutcomeTable, blocks

_FORMAT = 1
_KIND = "wfkit result"
_SCORING = ("routes", "out_of_scope", "human_cost", "error_cost", "prices")
_WRITTEN_AT_ONCE = 2000
_Json = dict[str, Any]


def _open(path: Path, name: str | os.PathLike[str], writing: bool) -> TextIO:
    mode, encoding = ("w", "utf-8") if writing else ("r", "utf-8-sig")
    opener: Any = gzip.open if Path(name).suffix.lower() == ".gz" else open
    errors = "backslashreplace" if writing else "strict"
    return cast(TextIO, opener(path, f"{mode}t", encoding=encoding, errors=errors, newline="\n"))


def save_result(result: Result, path: str | os.PathLike[str]) -> None:
    with writable(path, "the result") as draft, _open(draft, path, True) as file:
        for line in _lines(result):
            file.write(json.dumps(to_plain(line), ensure_ascii=False, separators=(",", ":")) + "\n")


def _lines(result: Result) -> Iterator[_Json]:
    scored, stop, finished = result._scored, result._completion.stop, set(result._completion.rows)
    scored.metric_table()
    yield {
        "format": _FORMAT,
        "kind": _KIND,
        "tickets": len(scored.tickets),
        "columns": list(map(str, scored.tickets.columns)),
        "credit": scored.tickets.attrs.get("credit"),
        "scoring": {name: getattr(scored.scoring, name) for name in _SCORING},
        "scorers": list(scored.scores),
        "stop": stop and reason(stop),
        **result._setting(),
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


def _stored(run: Run, known: dict[str, int], shared: list[object]) -> _Json:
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
    fields = {name: getattr(run, name) for name in ("status", "path", "state", "error")}
    return fields | {"events": events}


def load_result(path: str | os.PathLike[str]) -> Any:
    """The `Evaluation` or `Sweep` that `.save` wrote. It needs no workflow and calls no model."""
    file, number = Path(path).expanduser(), 1
    try:
        with _open(file, file, False) as lines:
            header = _header(lines.readline(), file.name)
            reading = _Reading(header)
            for number, line in enumerate(lines, 2):  # noqa: B007
                if line.strip():
                    reading.take(from_plain(json.loads(line)))
        if len(reading.cells) != header["tickets"]:
            raise EOFError
        number = 0
        return reading.result()
    except InputError:
        raise
    except (EOFError, zlib.error, gzip.BadGzipFile):
        problem = "is cut short or damaged"
    except OSError as error:
        raise InputError(f"Cannot read the result {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error):
        problem = f"is damaged{f' at line {number}' * bool(number)}"
    raise InputError(f"{file.name} {problem}. Restore the file, or save the result again.")


def _header(line: str, name: str) -> _Json:
    try:
        header: _Json = from_plain(json.loads(line))
        version = header["format"] if header["kind"] == _KIND else None
    except (ValueError, KeyError, TypeError):
        version = None
    if version is None:
        raise InputError(f"{name} is no saved result. Make one with result.save() or --save FILE.")
    if version != _FORMAT:
        raise InputError(f"{name} has format {version!r:.20}, which needs a newer wfkit.")
    return header


class _Reading:
    """Takes a file's tickets one by one, and packs their runs as an evaluation does."""

    def __init__(self, header: _Json) -> None:
        self._header, self._runs = header, OutcomeTable()
        self._id, self._nodes = header["columns"].index("id"), tuple(header["workflow"]["exits"])
        self._scores: dict[str, list[Score]] = {name: [] for name in header["scorers"]}
        self._shared: list[Any] = []
        self._lasts: list[int] = []
        self.cells: list[list[Any]] = []

    def take(self, entry: _Json) -> None:
        self._shared += entry["shared"]
        last = -1
        for stored in entry["runs"]:
            run = _run(entry["cells"][self._id], stored, self._shared, self._nodes)
            last = self._runs.add(
                read_outcome(len(self.cells), run).shelved(self._runs.shelf), last
            )
            for place, scores in enumerate(self._scores.values()):
                scores.append(stored["scores"][place])
        self._lasts.append(last)
        self.cells.append(entry["cells"])

    def result(self) -> Evaluation | Sweep:
        header = self._header
        tickets = pd.DataFrame(self.cells, columns=header["columns"])
        if header["credit"]:
            tickets.attrs["credit"] = header["credit"]
        runner = LoadedRunner(header, tickets, self._runs, self._lasts)
        scored = ScoredRuns(runner, Scoring(**header["scoring"]), None, self._scores)
        rows = [row for row, last in enumerate(self._lasts) if last >= 0]
        completion = Completion(rows, header["stop"] and LimitReached(header["stop"]))
        if header["grid"] is None:
            return Evaluation(scored, header["params"], completion)
        return Sweep(scored, Grid(header["grid"]), header["params"], completion)


def _run(id_: str, stored: Mapping[str, Any], shared: list[Any], nodes: tuple[str, ...]) -> Run:
    events = tuple(Event(*event) for event in stored["events"])
    for data in (data for kind, _, _, data in stored["events"] if kind == "llm"):
        data.update(messages=[shared[i] for i in data["messages"]], labels=shared[data["labels"]])
    return Run(
        id_,
        stored["status"],
        stored["path"],
        stored["state"],
        events,
        stored["error"],
        _names=nodes,
    )
