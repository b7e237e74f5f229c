"""Reading a saved result. docs/reference/formats.md gives the format."""

import gzip
import json
import os
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wfkit._errors import InputError, LimitReached, check_format
from wfkit._json_values import from_plain
from wfkit._progress import progress
from wfkit.engine._run import Run
from wfkit.engine._trace import Event
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation._sweep import Sweep
from wfkit.evaluation.metrics._scoring import Score, Scoring
from wfkit.evaluation.runner._evaluation_runner import Completion
from wfkit.evaluation.runner._grid import Grid
from wfkit.evaluation.runner._outcome import read_outcome
from wfkit.evaluation.storage._loaded import LoadedRunner
from wfkit.evaluation.storage._outcome_table import OutcomeTable
from wfkit.evaluation.storage._result_writer import FORMAT, KIND, open_result


@progress("Loading the result")
def load_result(path: str | os.PathLike[str]) -> Any:
    """The `Evaluation` or `Sweep` that `.save` wrote. It needs no workflow and calls no model."""
    file, number = Path(path).expanduser(), 1
    try:
        with open_result(file, file, False) as lines:
            header = _header(lines.readline(), file.name)
            reader = _ResultReader(header)
            for number, line in enumerate(lines, 2):  # noqa: B007
                if line.strip():
                    reader.take(from_plain(json.loads(line)))
        if len(reader.cells) != header["tickets"]:
            raise EOFError
        number = 0
        return reader.result()
    except InputError:
        raise
    except (EOFError, zlib.error, gzip.BadGzipFile):
        problem = "is cut short or damaged"
    except OSError as error:
        raise InputError(f"Cannot read the result {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error):
        problem = f"is damaged at line {number}" if number else "is damaged"
    raise InputError(f"{file.name} {problem}. Restore the file, or save the result again.")


def _header(line: str, name: str) -> dict[str, Any]:
    try:
        header: dict[str, Any] = from_plain(json.loads(line))
        version = header["format"] if header["kind"] == KIND else None
    except (ValueError, KeyError, TypeError):
        version = None
    if version is None:
        raise InputError(f"{name} is no saved result. Make one with result.save() or --save FILE.")
    check_format(name, version, FORMAT)
    return header


class _ResultReader:
    """Takes a file's tickets one by one, and packs their runs as an evaluation does."""

    def __init__(self, header: dict[str, Any]) -> None:
        self._header, self._runs = header, OutcomeTable()
        self._id, self._nodes = header["columns"].index("id"), tuple(header["workflow"]["exits"])
        self._scores: dict[str, list[Score]] = {name: [] for name in header["scorers"]}
        self._shared: list[Any] = []
        self._lasts: list[int] = []
        self.cells: list[list[Any]] = []

    def take(self, entry: dict[str, Any]) -> None:
        self._shared += entry["shared"]
        last = -1
        for stored in entry["runs"]:
            run = _run(entry["cells"][self._id], stored, self._shared, self._nodes)
            outcome = read_outcome(len(self.cells), run).stored_in(self._runs.traces)
            last = self._runs.add(outcome, last)
            for place, scores in enumerate(self._scores.values()):
                scores.append(stored["scores"][place])
        self._lasts.append(last)
        self.cells.append(entry["cells"])

    def result(self) -> Evaluation | Sweep:
        header = self._header
        tickets = pd.DataFrame(self.cells, columns=header["columns"])
        tickets.attrs = {name: header[name] for name in ("credit", "masked") if header.get(name)}
        if (tickets["label"] == "").any():
            tickets.attrs["unlabelled"] = True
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
    status, path, state, error = (stored[name] for name in ("status", "path", "state", "error"))
    return Run(id_, status, path, state, events, error, _names=nodes)
